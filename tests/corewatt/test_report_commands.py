import json
import re
import shutil

import pandas as pd
import pytest

from corewatt.analysis import analyses
from corewatt.collector.sources import choose
from tests.support import logs
from tests.support.in_process import invoke
from tests.support.simulated import record_trials


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    trials = ["float:seconds=1,label=first", "float:threads=2,seconds=1"]
    return record_trials(tmp_path_factory.mktemp("commands") / "run.cw", trials, "m1", idle_s=0).path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return invoke


@pytest.mark.usefixtures("undrawn")
def test_the_demo_says_why_it_simulates_and_gives_the_answer_and_the_report(run, tmp_path, monkeypatch):
    monkeypatch.setattr(choose, "why_not_recordable", lambda: "this Mac is a virtual machine")
    done = run("demo")
    assert "simulated, because this Mac is a virtual machine" in done.stderr
    assert done.stdout.startswith("P cores running float ran at 4.51 GHz")
    assert re.fullmatch(r"Report \(SIMULATED.*\): corewatt-demo/index.html", done.stdout.splitlines()[-1])
    assert (tmp_path / "corewatt-demo/figures/frequency-fit.svg").is_file()
    assert "--force" in run("demo", status=1).stderr
    run("report", "corewatt-demo/quick.cw", "--to", 0.5, "-o", "corewatt-demo", "--force")
    assert (tmp_path / "corewatt-demo/quick.cw/recording.json").is_file()


def test_the_demo_measures_a_mac_that_can_be_measured(run, tmp_path, monkeypatch):
    monkeypatch.setattr(choose, "why_not_recordable", lambda: None)
    failed = run("demo", "--powermetrics", tmp_path / "absent", status=1)
    assert "absent" in failed.stderr and "simulated" not in failed.output


def test_report_writes_the_chosen_formats_at_the_chosen_size(run, recording, tmp_path, monkeypatch):
    monkeypatch.setattr(analyses, "names", lambda: ["timeline"])
    done = run("report", recording, "--to", 0.3, "--format", "PDF", "--size", "column", "-o", "out")
    assert done.stdout.endswith("Report (SIMULATED data, not measured on a Mac): out/index.html\n")
    assert {path.suffix for path in tmp_path.glob("out/figures/*")} == {".pdf", ".csv"}
    assert re.search(rb"/MediaBox \[ 0 0 252 ", (tmp_path / "out/figures/timeline-overview.pdf").read_bytes())
    assert len(pd.read_csv(tmp_path / "out/figures/timeline-overview.csv")) == 3


@pytest.mark.usefixtures("undrawn")
def test_json_gives_the_answers_and_exactly_the_files_that_were_written(run, recording, tmp_path):
    done = run("report", recording, "--label", "first", "--format", "png", "--json", "-o", "out")
    told = json.loads(done.stdout)
    assert (told["page"], told["simulated"]) == ("out/index.html", True) and "SIMULATED" in done.stderr
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert set(told["files"]) == written
    cost = told["answers"][0]
    assert cost["question"].endswith("?") and " J" in cost["headline"] and "no memory" in cost["caveat"]
    assert cost["figure"].endswith(".png") and cost["figure"] in written


def test_one_figure_of_one_stretch_takes_one_command(run, recording, tmp_path):
    run("analyze", "timeline", recording, "--label", "first", "--chart", "power", "--plot", "f.svg")
    svg = (tmp_path / "f.svg").read_text(encoding="utf-8")
    assert ">Power (W)<" in svg and ">first<" in svg and ">float<" not in svg


def test_export_writes_only_the_selected_stretch(run, recording, tmp_path):
    done = run("export", recording, "--format", "csv", "--label", "first", "-o", "wide.csv")
    assert "SIMULATED" in done.stderr
    assert set(pd.read_csv(tmp_path / "wide.csv").label) == {"first"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("report absent.txt -o out", 1, "absent.txt"),
        ("report REC -o out --format svg,gif", 2, "'gif' is not one of"),
        ("report REC -o out --from 900", 1, "holds nothing in that selection"),
        ("report REC -o - --json", 2, "would both go to standard output"),
        ("report REC -o REC --force", 1, "not even --force"),
        ("export REC --format perfetto -o REC --force", 2, "is an input"),
        ("export REC --format perfetto -o REC/events.jsonl --force", 1, "is part of a recording"),
        ("export REC --format csv --table runs --table cores -o out.csv", 2, "can hold one table"),
    ],
)
def test_a_wrong_call_gets_one_message_and_writes_nothing(
    run, recording, tmp_path, arguments, status, message
):
    typed = [each.replace("REC", str(recording)) for each in arguments.split()]
    assert message in run(*typed, status=status).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("undrawn")
def test_a_report_made_above_the_home_folder_does_not_name_the_user(run, recording, tmp_path, monkeypatch):
    shutil.copytree(recording, tmp_path / "alice" / "a.cw")
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    (tmp_path / "log.txt").write_bytes(logs.log("text"))
    run("report", "~/a.cw", "log.txt", "-o", "out")
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert "~/a.cw" in page and "alice" not in page
