"""`import --run` with the user's own factors and counts."""

import json
import subprocess
from pathlib import Path

import pytest

import corewatt
from corewatt.collector.loads.spec import declared_run
from corewatt.collector.model.errors import UsageError
from tests.support.in_process import invoke
from tests.support.powermetrics_stand_in import install


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "kernel", "threads", "factors"),
    [
        ("model=llama3:8b, tokens=512", None, None, {"model": "llama3:8b", "tokens": 512}),
        ("size=7b,threads=4", None, 4, {"size": "7b"}),
        ("decode:size=large,python=3.10", "decode", None, {"size": "large", "python": "3.10"}),
        ("float:threads=4,batch=8,tokens=2", "float", 4, {"batch": 8, "tokens": 2}),
    ],
)
def test_an_imported_run_takes_the_users_own_factors(text, kernel, threads, factors):
    run = declared_run(text)
    assert (run["kernel"], run["threads"], json.loads(run["details"])["factors"]) == (
        kernel,
        threads,
        factors,
    )


@pytest.mark.parametrize(
    "text",
    [
        "float:thread=4",
        "float:qso=9",
        "float:secs=2",
        "x:threads=many",
        "float threads=4",
        "a=1,A=2",
        "a=",
        "=1",
    ],
)
def test_slips_in_an_imported_run_are_caught(text):
    with pytest.raises(UsageError):
        declared_run(text)


def test_imported_factors_and_counts_survive_a_repair(tmp_path):
    for log in ("first", "second"):
        subprocess.run([install(tmp_path), "-f", "plist", "-i", "20", "-n", "5", "-o", log], check=True)
    corewatt.import_log("first", "q4.cw", run="model=q4,tokens=512")
    corewatt.import_log("second", "q8.cw", run="decode:model=q8,tokens=256")
    Path("q4.cw/runs.parquet").unlink()
    invoke("repair", "q4.cw")
    result = corewatt.analyze.energy("q4.cw", "q8.cw", by="model", per="tokens")
    assert [corewatt.open(each).runs.label.item() for each in ("q4.cw", "q8.cw")] == ["model=q4", "decode"]
    for model, tokens in [("q4", 512), ("q8", 256)]:
        energy_j = result[model].estimates["energy_j"].value
        assert result[model].estimates["energy_per_unit_j"].value == pytest.approx(energy_j / tokens)
