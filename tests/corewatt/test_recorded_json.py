"""`--json` of import, record and sweep."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support import logs
from tests.support.processes import until

SIMULATED = ["--source", "simulate:m1"]
SLEEPER = """gap_s = 0
warmup = 0
[[experiment]]
load = {kernel = "command", run = "echo chatter; touch begun; sleep 60", output = "show"}
"""


def test_an_import_is_described_as_info_describes_it(cli, tmp_path):
    (tmp_path / "log").write_bytes(logs.log("text")[:-200])
    printed = json.loads(cli("import", "log", "-o", "a.cw", "--json").stdout)
    (described,) = json.loads(cli("info", "a.cw", "--json").stdout)["inputs"]
    assert printed.pop("schema_version") == 1
    assert printed == {key: described[key] for key in printed}
    assert (printed["path"], printed["status"], printed["simulated"]) == ("a.cw", "complete", False)
    assert printed["rows"]["samples"] == 3
    assert "truncated" in [warning["code"] for warning in printed["warnings"]]


def test_a_failure_never_describes_the_recording_that_was_there_before(cli, tmp_path):
    record = ["record", *SIMULATED, "--samples", 3, "--json", "-o"]
    printed = json.loads(cli(*record, "a.cw").stdout)
    assert (printed["simulated"], printed["rows"]["samples"], printed["exit_code"]) == (True, 3, None)
    (tmp_path / "log").write_text("no log\n")
    assert cli(*record, "a.cw", status=1).stdout == ""
    assert cli("import", "log", "-o", "a.cw", "--force", "--json", status=1).stdout == ""
    assert cli(*record, "-", status=2).stdout == ""


def test_a_recorded_command_keeps_its_status_and_prints_to_standard_error(cli):
    done = cli(
        "record", "-o", "a.cw", "--source", "none", "--json", "sh", "-c", "echo $((6*7)); exit 5", status=5
    )
    printed = json.loads(done.stdout)
    assert (printed["status"], printed["exit_code"], printed["rows"]["runs"]) == ("complete", 5, 1)
    assert "42" in done.stderr.splitlines()


@pytest.mark.parametrize("words", [["sweep", "plan.toml"], ["record", "sh", "-c", "touch begun; sleep 60"]])
def test_an_interrupted_recording_is_described_too(tmp_path, words):
    (tmp_path / "plan.toml").write_text(SLEEPER)
    name, *rest = words
    command = [sys.executable, "-m", "corewatt", name, "-o", "a.cw", "--source", "none", "--json", *rest]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        until(lambda: process.poll() is not None or (tmp_path / "begun").exists())
        process.send_signal(signal.SIGTERM)
        printed = json.loads(process.communicate()[0])
    assert (process.returncode, printed["path"], printed["status"]) == (1, "a.cw", "interrupted")


def test_a_sweep_records_the_steps_that_its_dry_run_lists(cli, tmp_path):
    sweep = ["sweep", "quick", "-o", "a.cw", *SIMULATED, "--seed", 7, "--json"]
    preview = json.loads(cli(*sweep, "--dry-run").stdout)
    assert preview["simulated"] and not (tmp_path / "a.cw").exists()
    printed = json.loads(cli(*sweep).stdout)
    assert (printed["plan"], printed["seed"], printed["status"]) == ("quick", 7, "complete")
    assert printed["rows"]["runs"] == len(preview["steps"]) == 10
    assert json.loads(cli(*sweep, "--resume").stdout) == printed


def test_plans_are_listed_and_printed_as_json(cli):
    plans = {plan["name"]: plan for plan in json.loads(cli("sweep", "--list", "--json").stdout)["plans"]}
    text = json.loads(cli("sweep", "quick", "--print", "--json").stdout)["toml"]
    assert text == cli("sweep", "quick", "--print").stdout
    assert plans["quick"]["description"] in text


def test_a_dry_run_of_storage_says_in_json_what_it_would_write(cli, tmp_path):
    sizes = ["--test", "speed", "--files", 2, "--smallest", "1MiB", "--largest", "1MiB"]
    printed = json.loads(cli("storage", ".", *sizes, "--dry-run", "--json").stdout)
    assert (printed["tests"], printed["written_bytes"]) == (["speed"], 2 * 2**20)
    assert list(tmp_path.iterdir()) == []
