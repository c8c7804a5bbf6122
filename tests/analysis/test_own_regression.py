"""`corewatt.table`, `analyze fit`, and `--by` on every analysis."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import corewatt
from corewatt import CorewattError, analyze
from tests.support import planted
from tests.support.study_logs import write_log


@pytest.fixture(scope="module")
def chips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chips")
    return [
        corewatt.sweep("quick", folder / f"{chip}.cw", source=f"simulate:{chip}", seed=1)
        for chip in ("m1", "m1-pro")
    ]


def runs(count=40, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"prompt": random.integers(10, 500, count), "answer": random.integers(10, 500, count)}
    )
    return frame.assign(energy_j=20 + 0.1 * frame.prompt + 2 * frame.answer + random.normal(0, 5, count))


def test_the_geekbench_logs_slope_is_that_of_frequency(cli, captures):
    log = captures / "m1-macos11-text-1000ms-geekbench.txt"
    done = cli(
        "analyze", "fit", log, "--formula", "freq_mhz ~ total_active_pct", "--where", "kind=P", "--json"
    )
    (group,) = json.loads(done.stdout)["results"]
    built_in = analyze.frequency(log, degree=1)["P"]
    slope = group["estimates"]["total_active_pct"]
    assert (group["group"], group["n"], round(slope["value"], 2)) == ("all", 32, -0.72)
    assert [slope[key] for key in ("value", "low")] == pytest.approx(
        [built_in.values["slope"], built_in.estimates["slope"].low]
    )
    rows = corewatt.table(log, rows="clusters", where={"kind": "P", "busy": True})
    assert smf.ols("freq_mhz ~ total_active_pct", rows).fit().params.iloc[1] == pytest.approx(slope["value"])


def test_a_prompts_tokens_and_an_answers_have_no_one_cost(studies):
    (table,) = (studies / "prompt-and-output").glob("*.csv")
    inputs, outputs = "number_of_input_tokens", "number_of_output_tokens"
    crossed, plain = (
        analyze.fit(table, formula=f"Q('GPU Energy (J)') ~ {inputs} {sign} {outputs}", where=f"{inputs}>0")
        for sign in "*+"
    )
    assert list(crossed["all"].values.values()) == pytest.approx([530.09, -0.707, 3.089, 0.0891], rel=1e-3)
    assert (crossed["all"].n, round(crossed["all"].r2, 3), round(plain["all"].r2, 2)) == (89, 0.903, 0.39)
    assert "The fit is poor" in plain.answers[0].caveat


def test_intervals_over_runs_are_statsmodels_hc2_and_predictions_are_its_own():
    frame, formula = runs(), "energy_j ~ prompt + np.log(answer)"
    group, truth = analyze.fit(frame, formula=formula)["all"], smf.ols(formula, frame).fit(cov_type="HC2")
    assert group.values == pytest.approx(truth.params.to_dict())
    assert [estimate.se for estimate in group.estimates.values()] == pytest.approx(list(truth.bse))
    new = pd.DataFrame({"prompt": [50, 300], "answer": [400, 20]}, index=["a", "b"])
    copy = pickle.loads(pickle.dumps(group))
    pd.testing.assert_series_equal(copy.predict(new), truth.predict(new), check_names=False)
    band = group.predict(new, interval=True)
    assert ((band.low < band.value) & (band.value < band.high)).all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("energy_j ~ promt", "no column promt. Did you mean prompt.*answer"),
        ("energy_j ~ prompt ** 2", r"I\(x \*\* 2\)"),
        ("energy_j ~ I(prompt ^ 2)", r"I\(x \*\* 2\)"),
        ("energy_j", "a column, ~ and the terms"),
        ("energy_j ~ log(prompt - prompt)", "no value for some rows"),
        ("energy_j ~ (prompt", "cannot be worked out"),
    ],
)
def test_a_slip_in_a_formula_is_named(formula, message):
    with pytest.raises(CorewattError, match=message):
        analyze.fit(runs(), formula=formula)


def test_terms_that_cannot_be_told_apart_are_named():
    frame = runs().assign(total=lambda rows: rows.prompt + rows.answer)
    exact = analyze.fit(frame, formula="energy_j ~ prompt + answer + total")
    assert not exact.supported
    assert "prompt, answer and total cannot be told apart" in exact.findings[0]
    nearly = analyze.fit(
        frame.assign(words=frame.answer + np.arange(40) % 3), formula="energy_j ~ prompt + answer + words"
    )
    assert "answer and words move together" in nearly.answers[0].caveat
    assert not analyze.fit(frame, formula="energy_j ~ prompt * answer").answers[0].caveat


def test_text_in_a_table_is_never_run(tmp_path):
    trap = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    frame = runs().assign(**{"model": ["a", trap] * 20, trap: 1})
    result = analyze.fit(frame, formula="energy_j ~ answer + model")
    assert len(result["all"].estimates) == 3
    assert not (tmp_path / "ran").exists()


def test_a_sheets_factors_and_counts_are_columns_and_never_replace_a_measurement(tmp_path):
    logs = [write_log(tmp_path / f"{power}.txt", power) for power in (1000, 2000, 3000)]
    sheet = pd.DataFrame(
        {
            "log": logs,
            "Model Name": list("aab"),
            "tokens": [10, 20, 30],
            "energy_j": 99,
            "python": ["3.9", "3.10", "3.1"],
        }
    )
    table = corewatt.table(sheet)
    assert table[["model_name", "tokens", "energy_j", "given_energy_j", "python"]].to_numpy().tolist() == [
        ["a", 10, 4, 99, "3.9"],
        ["a", 20, 8, 99, "3.10"],
        ["b", 30, 12, 99, "3.1"],
    ]
    samples = corewatt.table(sheet, rows="samples", where={"model_name": "a"})
    assert samples.groupby("tokens").cpu_power_mw.mean().to_dict() == {10: 1000, 20: 2000}


def test_warm_ups_are_left_out_and_a_parameter_is_a_number(tmp_path):
    corewatt.measure(
        "float:loops={n}e8", parameters={"n": [1, 2, 4]}, runs=3, source="simulate:m1", path=tmp_path / "m.cw"
    )
    assert corewatt.table(tmp_path / "m.cw").n.value_counts().to_dict() == {1: 3, 2: 3, 4: 3}
    assert set(corewatt.table(tmp_path / "m.cw", rows="samples").role.dropna()) == {"command", "idle"}
    group = analyze.fit(tmp_path / "m.cw", formula="log(seconds) ~ log(n)")["all"]
    assert group.values["log(n)"] == pytest.approx(1, abs=0.1)
    assert (group.details["independent_unit"], group.details["independent_units"]) == ("repeats", 3)


@pytest.mark.parametrize("rows", ["runs", "samples", "clusters", "cores"])
def test_every_table_has_plain_types_and_the_factors(chips, rows):
    table = corewatt.table(chips, rows=rows)
    assert {dtype.kind for dtype in table.dtypes} <= set("ifbOM")
    assert all(isinstance(dtype, np.dtype) for dtype in table.drop(columns="time", errors="ignore").dtypes)
    assert table.groupby("chip").threads.max().to_dict() == {"M1": 8, "M1 Pro": 10}
    assert not table.duplicated(
        [name for name in ("input", "run", "sample", "cluster", "cpu") if name in table]
    ).any()


def test_processes_come_with_their_samples_power(captures):
    log = next(log for log in captures.glob("*tasks*") if corewatt.open(log).count("tasks"))
    assert len(corewatt.table(log, rows="processes")) == corewatt.open(log).count("tasks")


def test_a_fit_for_each_chip_agrees_with_the_built_in_one(chips):
    result = analyze.fit(chips, formula="freq_mhz ~ total_active_pct", by="chip", where={"kind": "P"})
    built_in = analyze.frequency(chips, by="chip", degree=1)
    for chip in ("M1", "M1 Pro"):
        assert result[chip].values["total_active_pct"] == pytest.approx(
            built_in[f"{chip}: P"].values["slope"]
        )
        assert result[chip].model.nobs == len(result[chip].data)
    assert set(result.chart().table.chip) == {"M1", "M1 Pro"}
    assert result.chart("residuals").render(["svg"], "column")["svg"]
    with pytest.raises(CorewattError, match="--by chip"):
        analyze.fit(chips, formula="freq_mhz ~ total_active_pct")
    assert (
        "mix kinds of core" in analyze.fit(chips[0], formula="freq_mhz ~ total_active_pct").answers[0].caveat
    )


@pytest.mark.parametrize(
    ("name", "rows", "keys"),
    [
        ("frequency", "clusters", ["input", "sample", "cluster"]),
        ("per_thread", "runs", ["input", "run"]),
        ("scaling", "runs", ["input", "run"]),
    ],
)
def test_a_built_in_regression_has_its_model_and_rows_that_join_the_table(chips, name, rows, keys):
    result = getattr(analyze, name)(chips[1])
    fitted = next(candidate for candidate in result.results if candidate.fit)
    assert (
        len(fitted.data.merge(corewatt.table(chips[1], rows=rows), on=keys)) == fitted.model.nobs == fitted.n
    )
    assert fitted.predict(fitted.data).to_numpy() == pytest.approx(fitted.model.fittedvalues.to_numpy())


@pytest.mark.parametrize("name", ["frequency", "per_thread", "steps", "timeline", "cluster_power"])
def test_by_chip_gives_each_machines_own_result_in_one_figure(chips, name):
    analysis = getattr(analyze, name)
    both, alone = analysis(chips, by="chip"), analysis(chips[1])
    of_the_second = [group for group in both.results if group.details["by"] == {"chip": "M1 Pro"}]
    assert [group.values for group in of_the_second] == [group.values for group in alone.results]
    assert set(both.chart().table.iloc[:, 0]) == {"M1", "M1 Pro"}
    assert both.chart().simulated


def test_a_table_of_simulated_runs_is_still_labelled_when_it_is_fitted(chips, tmp_path):
    runs = corewatt.table(chips[0]).assign(joules=lambda runs: runs.energy_j)
    runs.to_csv(tmp_path / "runs.csv", index=False)
    for table in (runs, tmp_path / "runs.csv"):
        assert "SIMULATED" in repr(analyze.fit(table, formula="joules ~ seconds"))
    assert not analyze.fit(runs.drop(columns="corewatt_simulated"), formula="joules ~ seconds").simulated


def test_a_mean_is_not_called_a_poor_fit():
    result = analyze.fit(pd.DataFrame({"energy_j": [4.0, 5.0, 9.0]}), formula="energy_j ~ 1")
    assert result["all"].values["Intercept"] == pytest.approx(6)
    assert not any("poor" in sentence or "explains" in sentence for sentence in result.findings)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """Three marks `parse` with one load each, and three `crunch` with two, of which one is in a `step`."""
    path = tmp_path_factory.mktemp("marked") / "marked.cw"
    with corewatt.record(path, source="simulate:m1") as session:
        for size in (1, 2, 3):
            with session.mark("parse") as mark:
                session.run(f"float:seconds={size}")
                mark.count(items=100 * size)
            with session.mark("crunch") as mark:
                session.run("float:seconds=1")
                with session.mark("step"):
                    session.run(f"float:seconds={size}")
                mark.count(items=10 * size)
    return path


@pytest.mark.parametrize(
    ("where", "seconds", "inner"),
    [
        (None, [1, 2, 2, 3, 3, 4], 12),
        ("role=mark", [1, 2, 2, 3, 3, 4], 3),
        ("role=load", [1, 1, 1, 1, 1, 2, 2, 3, 3], 0),
        ("label=step", [1, 2, 3], 0),
    ],
)
def test_of_the_chosen_runs_only_the_outermost_are_fitted(marked, where, seconds, inner):
    result = analyze.fit(marked, formula="energy_j ~ seconds", where=where)
    assert sorted(result["all"].data.seconds) == pytest.approx(seconds)
    assert [f"twice: {inner} runs within another" in note for note in result.notes] == [True] * bool(inner)


def test_a_run_within_one_of_another_group_is_fitted(marked):
    result = analyze.fit(marked, formula="energy_j ~ seconds", by="role")
    assert {group.group: group.n for group in result.results} == {"load": 9, "mark": 6}


def test_a_mark_within_its_namesake_is_not_fitted(tmp_path):
    with corewatt.record(tmp_path / "a.cw", source="simulate:m1") as session, session.mark("walk"):
        session.run("float:seconds=1")
        with session.mark("walk"):
            session.run("float:seconds=1")
    assert analyze.fit(tmp_path / "a.cw", formula="energy_j ~ 1")["all"].n == 1


def test_values_whose_runs_lack_a_column_are_left_out_with_one_remark(marked):
    result = analyze.fit(marked, formula="energy_j ~ items", by="label")
    assert [group.group for group in result.results] == ["parse", "crunch"]
    assert len(result.notes) == 1
    assert "Left out, with no runs that have items: float" in repr(result)
    nothing = analyze.fit(marked, formula="energy_j ~ items", by="label", where="role=load")
    assert nothing.findings == ["There are no runs that have items, so there is nothing to fit."]


def test_a_command_is_fitted_without_its_marks_and_beside_a_plain_log():
    marks = [{"role": "mark", "label": "a", "kernel": None, "start_s": at, "end_s": at + 2} for at in (1, 4)]
    command = {"role": "command", "label": "chat", "kernel": "command", "start_s": 0, "end_s": 9}
    inputs = [
        planted.planted(
            samples=planted.samples(10, 1.0, cpu_power_mw=1000.0), runs=planted.runs(command, *marks)
        ),
        planted.planted(samples=planted.samples(5, 1.0, cpu_power_mw=1000.0)),
    ]
    assert list(analyze.fit(inputs, formula="energy_j ~ 1")["all"].data.energy_j) == pytest.approx([9, 5])
