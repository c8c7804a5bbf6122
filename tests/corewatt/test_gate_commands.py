"""`--baseline`, `--fail-if` and `--per`, as typed."""

import csv
import json
import sys

import pytest

import corewatt
from corewatt.analysis.analyses.measure import output

SIMULATED = ["-n", "job", "--runs", 4, "--source", "simulate:m1"]
LIGHT, HEAVY = "float:loops=2e8", "float:loops=3e8"
GATE = ["--fail-if", "energy_j>+10%"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    for name, load in [("main", LIGHT), ("branch", HEAVY)]:
        result = corewatt.measure(load, names="job", runs=4, source="simulate:m1", seed=1, path=folder / name)
        (folder / f"{name}.json").write_text(output.as_json(result), encoding="utf-8")
    return folder


def test_a_regression_exits_with_3_and_is_in_every_output(cli, saved, tmp_path):
    (tmp_path / "summary").touch()
    exports = ["--json", "--export-markdown", "summary"]
    done = cli("measure", HEAVY, *SIMULATED, "--baseline", saved / "main.json", *GATE, *exports, status=3)
    gate = json.loads(done.stdout)["gate"]
    assert gate["outcome"] == "failed"
    assert gate["checks"][0]["ratio"]["value"] == pytest.approx(1.5, rel=0.05)
    assert "Gate FAILED" in done.stderr
    assert (tmp_path / "summary").read_text(encoding="utf-8").startswith("**Gate FAILED")


@pytest.mark.parametrize("analysis", ["measure", "compare"])
def test_kept_recordings_are_judged_again(cli, saved, analysis):
    worse = [analysis, saved / "branch", "--baseline", saved / "main", *GATE]
    assert cli("analyze", *worse, "--export-markdown", "-", status=3).stdout.startswith("**Gate FAILED")
    better = [analysis, saved / "main", "--baseline", saved / "branch.json", *GATE]
    assert "Gate passed" in cli("analyze", *better).stdout


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--fail-if", "seconds"], 2, "in quotes"),
        (["--fail-if", "second>1"], 2, "Did you mean seconds"),
        (["--fail-if", "energy_j>1"], 2, "only times"),
        (["--fail-if", "seconds>+5%"], 2, "nothing to compare"),
        (["--baseline", "absent.json"], 1, "cannot be read"),
        (["--baseline", "main.json"], 1, "unlike machine"),
        (["--baseline", "main.json", "--export-json", "main.json", "--force"], 2, "replace the baseline"),
    ],
)
def test_a_mistake_costs_no_runs(cli, saved, tmp_path, options, status, said):
    (tmp_path / "main.json").write_bytes((saved / "main.json").read_bytes())
    assert (
        said in cli("measure", "touch ran", "-n", "job", "--source", "none", *options, status=status).stderr
    )
    assert not (tmp_path / "ran").exists()


def test_python_has_the_gate_and_keeps_its_baseline(saved):
    asked = {"names": "job", "runs": 4, "source": "simulate:m1", "baseline": saved / "main"}
    assert corewatt.measure(LIGHT, fail_if="energy_j>+20%", **asked).gate.outcome == "passed"
    with pytest.raises(corewatt.CorewattError, match="not even --force"):
        corewatt.measure(LIGHT, path=saved / "main", force=True, **asked)


def test_the_cost_of_a_unit_is_in_every_format(cli, tmp_path):
    exports = ["--export-csv", "a.csv", "--export-markdown", "a.md"]
    done = cli("measure", LIGHT, HEAVY, *SIMULATED, "--per", "loops", *exports)
    first, second = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines())
    assert float(first["energy_per_unit_j"]) == pytest.approx(float(first["energy_j"]) / 2e8)
    assert float(second["units_per_s_ratio"]) == pytest.approx(1, rel=0.05)
    assert second["energy_per_unit_j_verdict"]
    for text in (done.stdout, (tmp_path / "a.md").read_text(encoding="utf-8")):
        assert "Energy for each loop" in text


def test_an_unknown_count_does_not_lose_the_measurement(cli):
    done = cli("measure", LIGHT, *SIMULATED, "--per", "tokens", "--json", status=1)
    assert "energy_j" in json.loads(done.stdout)["results"][0]["estimates"]
    assert "no count 'tokens'" in done.stderr


def test_a_count_from_the_output_is_the_default_unit(cli):
    count = ["--count", r"tokens=(\d+) tokens", "--source", "none", "--runs", 2]
    [group] = json.loads(cli("measure", "echo made 40 tokens", *count, "--json").stdout)["results"]
    assert group["details"]["per"] == "tokens"
    for run in group["details"]["runs"]:
        assert run["units_per_s"] == pytest.approx(40 / run["seconds"])


def test_python_chooses_among_counts():
    counts = {"tokens": r"(\d+) tokens", "images": r"(\d+) images"}
    result = corewatt.measure("echo 40 tokens 3 images", counts=counts, per="images", source="none", runs=2)
    assert result.table.units.tolist() == [3, 3]


def test_a_count_that_the_command_writes_is_the_default_unit():
    result = corewatt.measure('echo count rows=7 >> "$COREWATT_MARKS"', source="none", runs=2)
    assert result.results[0].estimates["units_per_s"].unit == "rows/s"
    assert result.table.units.tolist() == [7, 7]


def test_counts_within_marks_are_the_commands_work():
    marked = ["begin a", "count rows=3", "end a", "begin b", "begin c", "end c rows=4", "end b rows=4"]
    commands = [
        "; ".join(f'echo {line} >> "$COREWATT_MARKS"; sleep 0.04' for line in lines)
        for lines in (marked, ["begin a", "end a rows=3", "count rows=9"])
    ]
    result = corewatt.measure(commands, names=["in", "both"], source="none", runs=1, warmup=0)
    assert result.table.units.tolist() == [7, 9]
    [said] = [each.message for each in result.warnings if each.code == "count-ambiguous"]
    assert said.startswith("both: a run counted 9 rows outside its marks, and 3 in them.")


@pytest.mark.parametrize(("limit", "status"), [("cpu_s>1ms", 3), ("cpu_s>100s", 0)])
def test_cpu_time_is_gated_without_power_readings(cli, limit, status):
    work = f"{sys.executable} -c 'sum(range(10**6))'"
    cli("measure", "--source", "none", "--runs", 4, work, "--fail-if", limit, status=status)
