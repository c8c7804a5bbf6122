"""Marks, factors and counts from the user's own programs, end to end."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

import corewatt
from corewatt.collector.model.errors import UsageError
from tests.support.in_process import invoke
from tests.support.processes import Job, is_running, until

SIMULATED = "simulate:m4-pro"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)


def runs_of(path, role="mark"):
    runs = corewatt.open(path).runs
    runs = runs[runs.role == role]
    return runs.assign(details=[json.loads(each) if isinstance(each, str) else {} for each in runs.details])


def record(*command):
    invoke("record", "-o", "rec", "--source", "none", "--", *command)
    assert not list(Path().glob("corewatt-marks-*"))
    return runs_of("rec")


def test_no_line_of_concurrent_shells_is_lost_whether_they_append_or_truncate():
    script = """
    for job in a b c; do
        (for n in $(seq 200); do
            echo "begin job $job" > "$COREWATT_MARKS"; echo "end job $job n=$n" >> "$COREWATT_MARKS"
        done) &
    done
    wait; printf 'count jobs=3' > "$COREWATT_MARKS"
    """
    marks = record("sh", "-c", script)
    for job in "abc":
        assert [each["counts"]["n"] for each in marks.details[marks.label == f"job {job}"]] == list(
            range(1, 201)
        )
    assert runs_of("rec", "command").details.item()["counts"] == {"jobs": 3}
    # On a busy machine, one read may bring every line.
    assert {each.code for each in corewatt.open("rec").warnings} <= {"marks-untimed"}


@pytest.mark.alone
def test_marks_are_timed_when_they_are_written():
    program = """
import os, time
with open(os.environ["COREWATT_MARKS"], "a", buffering=1) as marks:
    for seconds in (0.05, 0.15, 0.1):
        began = time.monotonic()
        print("begin nap", file=marks)
        time.sleep(seconds)
        print(f"end nap own_s={time.monotonic() - began}", file=marks)
"""
    marks = record(sys.executable, "-c", program)
    own_s = [each["counts"]["own_s"] for each in marks.details]
    assert len(own_s) == 3
    assert (marks.end_s - marks.start_s).tolist() == pytest.approx(own_s, abs=0.04)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_marks():
    program = """
    const mark = line => require("fs").appendFileSync(process.env.COREWATT_MARKS, line + "\\n");
    mark("begin request"); setTimeout(() => mark("end request rows=3"), 20);
    """
    assert record("node", "-e", program).details.tolist() == [{"counts": {"rows": 3}}]


@contextmanager
def waiting_job():
    """A recording whose command has ended one mark and is within another; and what its variable names."""
    script = r"""
    printf 'begin done\nend done n=1\nbegin open\n' >> "$COREWATT_MARKS"
    echo "$COREWATT_MARKS" > draft; mv draft path; while [ ! -e go ]; do sleep 0.05; done
    """
    with Job("record", "-o", "rec", "--source", "none", "--", "sh", "-c", script) as job:
        until(lambda: Path("path").exists() and 'begin open"}' in Path("rec/events.jsonl").read_text())
        job.look()
        yield job, Path("path").read_text().strip()


def flood(path, held):
    """Write far more than a pipe holds, through a descriptor that is open already and through new ones."""
    script = 'yes "count n=1" | head -n 30000 && echo "count n=1" >> "$0" && echo "count n=1" > "$0"'
    subprocess.run(["sh", "-c", script, path], stdout=held, check=True, timeout=30)
    os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))


@pytest.mark.parametrize("victims", ["corewatt", "reader", "both"])
def test_writing_goes_on_after_a_kill_and_earlier_marks_are_kept(victims):
    with waiting_job() as (job, path), Path(path).open("w") as held:
        [reader] = [each for each in job.family if each.ppid() == job.process.pid and path in each.cmdline()]
        top = psutil.Process(job.process.pid)
        for victim in {"corewatt": [top], "reader": [reader], "both": [reader, top]}[victims]:
            victim.kill()
        until(lambda: not is_running(reader))
        flood(path, held)
        Path("go").touch()
        job.finish()
        flood(path, held)
    marks = runs_of("rec")
    assert list(zip(marks.label, marks.interrupted, strict=True)) == [("done", False), ("open", True)]
    assert ("marks-lost" in [each.code for each in corewatt.open("rec").warnings]) == (victims == "reader")


def test_marks_are_read_while_corewatt_is_suspended():
    with waiting_job() as (job, path), Path(path).open("w") as held:
        os.killpg(job.process.pid, signal.SIGSTOP)
        flood(path, held)
        Path("go").touch()
        os.killpg(job.process.pid, signal.SIGCONT)
        assert job.finish() == 0
    assert runs_of("rec").details.iloc[1]["counts"] == {"n": 30002}


def test_under_measure_marks_carry_their_command_and_only_measured_runs_count():
    mark = 'echo "begin {0}" >> "$COREWATT_MARKS"; sleep 0.02; echo "end {0} tokens={1}" >> "$COREWATT_MARKS"'
    helper = mark.format("helper", 1)
    arguments = ["--source", "none", "--runs", 2, "-o", "m.cw", "--prepare", helper, "--cleanup", helper]
    scan = ["--parameter-list", "size", "3,5", "--command-name", "run {size}"]
    invoke("measure", *arguments, *scan, mark.format("decode", "{size}"))
    marks = runs_of("m.cw")
    assert marks.label.tolist() == ["decode"] * 4
    assert marks.repeat.tolist() == [0, 0, 1, 1]
    assert marks.details.tolist() == [
        {"counts": {"tokens": size}, "factors": {"command": f"run {size}"}, "parameters": {"size": str(size)}}
        for size in (3, 5, 5, 3)
    ]
    measured = corewatt.analyze.measure("m.cw")
    assert (measured["run 3"].n, measured["run 5"].n) == (2, 2)


def test_python_marks_give_joules_for_each_token_by_model():
    with corewatt.record("rec", source=SIMULATED) as session:
        for model, tokens in [("q4", 100), ("q8", 50)]:
            with session.mark(label="decode", model=model, batch=np.int8(2), gpu=np.True_, x=None) as mark:
                assert isinstance(mark, corewatt.Mark)
                session.wait(1)
                mark.count(tokens=np.int64(tokens - 10))
                mark.count(tokens=np.array(4, np.float32))
            mark.count(tokens=6)
    with pytest.raises(UsageError, match="not being recorded"):
        mark.count(tokens=1)
    first = {"factors": {"model": "q4", "batch": 2, "gpu": True}, "counts": {"tokens": 100}}
    assert runs_of("rec").details.iloc[0] == first
    q8 = corewatt.analyze.energy("rec", by="model", per="tokens")["q8"].estimates
    assert q8["energy_per_unit_j"].value == pytest.approx(q8["energy_j"].value / 50)


def test_a_bad_count_is_refused_and_adds_nothing():
    with corewatt.record("rec", source="none") as session, session.mark("a") as mark:
        for bad in ["12", None, True, -1, float("nan"), float("inf"), 10**400, np.arange(3), [1], 1j]:
            with pytest.raises(UsageError, match="count tokens must be"):
                mark.count(good=1, tokens=bad)
    assert runs_of("rec").details.item() == {}
