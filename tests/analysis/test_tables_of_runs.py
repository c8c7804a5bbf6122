"""A table of runs that has joules and no logs."""

import json

import pandas as pd
import pytest

import corewatt
from corewatt import CorewattError, analyze
from tests.support.sound_results import assert_sound
from tests.support.study_logs import means, write_log

TABLE = (
    "Model Name,GPU Energy (J),Runtime (s),Tokens\nq4,10.5,2,100\nq4,11.5,2,110\nq6,20,4,100\nq6,22,4,100\n"
)


def saved(folder, text=TABLE):
    (folder / "runs.csv").write_text(text)
    return folder / "runs.csv"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "Our results\n\n" + TABLE.replace(",", ";").replace(".", ","),
        TABLE.upper().replace("Q", "q").replace("\n", "\r\n") + ",,,\n",
    ],
)
@pytest.mark.parametrize("by", ["model_name", "Model Name"])
def test_its_one_column_in_joules_is_the_energy(tmp_path, text, by):
    result = analyze.energy(saved(tmp_path, text), by=by, per="tokens")
    assert means(result) == {"q4": 11, "q6": 21}
    assert means(result, "mean_power_mw") == {"q4": 5500, "q6": 5250}
    assert means(result, "energy_per_unit_j")["q6"] == 0.21
    assert result["q4"].details["factors"] == {"model_name": "q4"}


def test_a_choice_among_columns_is_asked_for_and_other_units_are_converted():
    runs = pd.DataFrame({"side": ["a", "a"], "CPU (J)": [1, 3], "GPU (J)": [10, 30], "Wall (Wh)": [1, 2]})
    with pytest.raises(CorewattError, match=r"several columns in joules: cpu_j and gpu_j.*--energy"):
        analyze.energy(runs, by="side")
    assert means(analyze.energy(runs, by="side", energy="GPU (J)")) == {"a": 20}
    assert means(analyze.energy(runs, by="side", energy="wall_wh")) == {"a": 5400}
    assert means(analyze.energy(runs.assign(energy_j=7, tokens_per_j=2), by="side")) == {"a": 7}


def test_a_row_with_no_energy_is_left_out_and_named(tmp_path):
    result = analyze.energy(saved(tmp_path, TABLE + "q6,NA,4,100\nq6,,4,100\n"), by="model_name")
    assert (means(result)["q6"], result["q6"].n) == (21, 2)
    assert "2 runs (line 6; line 7)" in " ".join(warning.message for warning in result.warnings)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE + "q6,failed,4,100\n", {}, "line 6, gpu_energy_j: 'failed' is not a number"),
        ("model_name;energy_j\na;987\na;1.234\n", {}, "decimals or thousands"),
        ("model_name,score\na,1\n", {}, "no column in joules"),
        (TABLE, {"idle": "1W"}, "need logs"),
        (TABLE, {"energy": "watts"}, "no column 'watts'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, text, options, message):
    with pytest.raises(CorewattError, match=message):
        analyze.compare(saved(tmp_path, text), by="model_name", **options)


def test_tables_and_logs_are_not_mixed(tmp_path):
    with pytest.raises(CorewattError, match="tables and logs apart"):
        analyze.energy(saved(tmp_path), write_log(tmp_path / "a.txt", 1000), by="input")


def test_it_is_compared_gated_and_reported_from_the_command_line(cli, tmp_path):
    saved(tmp_path)
    assert "--by" in cli("analyze", "compare", "runs.csv", status=2).stderr
    gated = cli(
        "analyze",
        "compare",
        "runs.csv",
        "--by",
        "model_name",
        "--fail-if",
        "energy_j>+5%",
        "--json",
        status=3,
    )
    assert json.loads(gated.stdout)["results"][1]["estimates"]["energy_j_typical_ratio"][
        "value"
    ] == pytest.approx(21 / 11)
    cli("report", "runs.csv", "--by", "model_name", "--format", "svg", "-o", "report")
    assert "q6 takes 1.9 times as much energy" in (tmp_path / "report" / "index.html").read_text()


TIMES = pd.DataFrame(
    {
        "machine": ["host"] * 5 + ["guest"] * 4,
        "threads": [1, 2, 3, 4, 5, 2, 3, 4, 5],
        "seconds": [60, 30, 20, 15, 12, 36.3, 23.8, 18, 14.4],
    }
)


def test_a_table_of_times_alone_is_compared_by_time_like_for_like():
    result = analyze.compare(TIMES, by="machine")
    assert result.findings[0] == "guest takes 20% more time than host."
    assert (result["guest"].n, result["guest"].details["matched_by"]) == (4, ["threads"])
    assert "The table has no column in joules, so there are only times." in result.findings[-2]
    assert_sound(result)


@pytest.mark.parametrize(("columns", "options"), [({"energy": 5}, {}), ({"tokens": 5}, {"per": "tokens"})])
def test_times_do_not_stand_in_where_energy_seems_meant(columns, options):
    with pytest.raises(CorewattError, match="no column in joules"):
        analyze.compare(TIMES.assign(**columns), by="machine", **options)


def test_a_workload_that_is_named_for_its_factor_is_not_named_twice():
    result = analyze.scaling(TIMES, by="machine")
    assert [group.group for group in result.results] == ["host", "guest"]
    assert result.findings[0] == "machine=host ran 5.0 times as fast on 5 threads as on 1."


@pytest.mark.parametrize("analysis", [analyze.energy, analyze.compare])
def test_the_table_for_people_has_numbers_rising_and_the_groups_stay_as_they_came(analysis):
    result = analysis(pd.DataFrame({"items": [800, 100, 1000], "energy_j": [8, 1, 10]}), by="items")
    assert [(row[0], row[2]) for row in result.shown.rows] == [("100", "1"), ("800", "8"), ("1000", "10")]
    assert [group.group for group in result.results] == ["800", "100", "1000"]


@pytest.mark.parametrize(("sides", "amounts"), [("ab", "21.8 to 22"), ("abc", "21.8 to 41")])
def test_no_group_is_said_to_take_the_least_where_that_is_not_clear(sides, amounts):
    energy_j = {"a": [21, 22, 23, 22], "b": [21.5, 21.8, 23, 21.8], "c": [40, 41, 42, 41]}
    runs = pd.DataFrame({side: energy_j[side] for side in sides}).melt(var_name="side", value_name="energy_j")
    findings = analyze.compare(runs, by="side").findings
    assert "The runs show no clear difference in energy for each run between a and b." in findings
    assert f"A typical run took {amounts} J." in findings
    assert "least" not in " ".join(findings)


@pytest.mark.parametrize(
    ("term", "unit"),
    [
        ("threads", "s/thread"),
        ("I(1 / threads)", "s·thread"),
        ("I(threads ** 2)", "s/thread²"),
        ("np.minimum(threads, 4)", "s/thread"),
        ("np.log(threads)", ""),
    ],
)
def test_a_coefficient_has_the_unit_of_its_term(term, unit):
    assert analyze.fit(TIMES, formula=f"seconds ~ {term}")["all"].estimates[term].unit == unit


def test_a_slope_over_a_count_is_told_for_each_added_one():
    assert analyze.fit(TIMES, formula="seconds ~ threads").findings[0].endswith("for each added thread.")


def test_a_users_own_column_called_simulated_is_a_factor_like_any_other():
    sheet = pd.DataFrame({"Simulated": [True, True, False, False], "energy_j": [1.0, 1.1, 2.0, 2.1]})
    assert not corewatt.analyze.energy(sheet, by="simulated").simulated
    with corewatt.record(source="simulate:m1") as session:
        for part in ("net", "disk"):
            with session.mark("work", simulated=part):
                session.wait(1)
    runs = corewatt.table(session.recording)
    assert runs.simulated.tolist() == ["net", "disk"]
    assert corewatt.analyze.energy(runs, energy="energy_j").simulated
