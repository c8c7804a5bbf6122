"""What `import corewatt` offers, at run time and to a type checker."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import corewatt
from corewatt.analysis import analyses
from tests.support import logs

ROOT = Path(__file__).parents[2]
USE = """
import corewatt

result: corewatt.Result = corewatt.analyze.frequency("log.txt", degree=1, where={"kernel": "float"})
slope: corewatt.Estimate = result["P"].estimates["slope"]
chart: corewatt.Chart = result.chart()
corewatt.report(corewatt.open("log.txt"), "report")
corewatt.analyze.frequency("log.txt", degre=1)
corewatt.analyze.frequncy("log.txt")
corewatt.measure("true", runs="many")
"""


def test_every_exported_name_exists_and_has_a_docstring_for_the_manual():
    assert [name for name in corewatt.__all__ if not getattr(corewatt, name).__doc__] == []


def test_the_analyses_do_not_take_the_place_of_the_packages_own_names():
    assert corewatt.analyze.measure is not corewatt.measure
    assert corewatt.analyze.energy and not hasattr(corewatt, "energy")


def test_an_editor_is_told_of_every_analysis():
    told = re.findall(r" import (\w+) as \1", (ROOT / "corewatt" / "analyze.pyi").read_text(encoding="utf-8"))
    assert [name.replace("_", "-") for name in told] == analyses.names()


@pytest.mark.ci_only
def test_mypy_accepts_the_api_and_rejects_a_slip(tmp_path):
    (tmp_path / "use.py").write_text(USE)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"use\.py:(\d+): error", said) == ["8", "9", "10"], said


def test_a_log_is_imported_and_reported(tmp_path, undrawn):
    (tmp_path / "log").write_bytes(logs.log("text"))
    recording = corewatt.import_log(tmp_path / "log", tmp_path / "a.cw", run="float:threads=4")
    assert (recording.count("samples"), recording.runs.threads.tolist()) == (4, [4])
    page = corewatt.report(recording, tmp_path / "report", formats=["SVG"])
    assert "a.cw" in page.read_text()
    assert {each.suffix for each in (page.parent / "figures").iterdir()} == {".svg", ".csv"}
    with pytest.raises(corewatt.CorewattError, match="'gif' is not one of"):
        corewatt.report(recording, tmp_path / "other", formats=["gif"])


def test_measure_gives_what_the_command_does(cli):
    result = corewatt.measure(
        "float:loops={n}", parameters={"n": ["1e8", "2e8"]}, runs=3, source="simulate:m1", seed=1
    )
    flags = ["-L", "n", "1e8,2e8", "-r", 3, "--source", "simulate:m1", "--seed", 1, "--json"]
    assert result.to_dict() == json.loads(cli("measure", *flags, "float:loops={n}").stdout)
    assert result["float:loops=2e8"].estimates["time_ratio"].value == pytest.approx(2, rel=0.05)
