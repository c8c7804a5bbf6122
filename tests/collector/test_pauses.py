"""Sleep and Ctrl-Z in the middle of a run."""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager

import pytest

import corewatt
from corewatt.collector.experiments.measure import record_measurement
from corewatt.collector.ingest import build
from corewatt.collector.loads.spec import parse_spec
from corewatt.collector.model.events import Instant
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.recorder.spool import Spool
from corewatt.collector.sources.choose import choose_machine
from tests.support.powermetrics_stand_in import install
from tests.support.processes import Job, until

SLEEP_S = 1200
ONE_SECOND = "float:seconds=1"


def codes(holder):
    return [each.code for each in holder.warnings]


def paused_by(recording):
    return [json.loads(text).get("paused_by") for text in recording.runs.details.fillna("{}")]


@contextmanager
def suspended(job):
    """What Ctrl-Z and `fg` do. With no shell above it, the job would ignore SIGTSTP."""
    os.killpg(job.process.pid, signal.SIGSTOP)
    yield
    os.killpg(job.process.pid, signal.SIGCONT)


def sleepy_machine(monkeypatch, during_run):
    """A simulated machine that sleeps half a second into that call of `run`, counted from 0."""
    machine, starts_ns = choose_machine("simulate:m4-pro"), []
    run, feed = machine.run, Recorder.feed

    def noting_run(specs):
        starts_ns.append(machine.now().uptime_ns)
        return run(specs)

    def late_feed(recorder, data, began):
        if began and len(starts_ns) > during_run and began.uptime_ns > starts_ns[during_run] + 5e8:
            began = began._replace(continuous_ns=began.continuous_ns + SLEEP_S * 10**9)
        feed(recorder, data, began)

    monkeypatch.setattr(machine, "run", noting_run)
    monkeypatch.setattr(Recorder, "feed", late_feed)
    return machine


def test_ctrl_z_across_the_end_of_a_load_does_not_end_the_recording_before_it(tmp_path):
    load = 'command:run="touch began; sleep 1; touch ended"'
    with Job("record", "-o", "rec", "--powermetrics", install(tmp_path), "--load", load, cwd=tmp_path) as job:
        until((tmp_path / "began").exists)
        with suspended(job):
            until((tmp_path / "ended").exists)
            time.sleep(0.3)
        assert job.finish() == 0
    recording = corewatt.open(tmp_path / "rec")
    last, (run,) = recording.samples.iloc[-1], recording.runs.itertuples()
    assert last.start_s + last.elapsed_s > run.end_s
    assert not run.interrupted
    assert codes(recording) == ["suspended"]
    assert "was suspended" in job.output()


def test_samples_that_waited_in_the_pipe_do_not_count_as_new():
    spool, counts = Spool(0, 0.1), []
    for arrival_ms in (100, 5000, 5001, 5002, 5100, 5200):
        spool.feed(b"sample", Instant(*[arrival_ms * 10**6] * 3))
        counts.append(spool.samples_since(10**9))
    assert counts == [0, 1, 0, 0, 1, 2]


def test_a_recording_that_ends_before_a_run_does_says_by_how_much(tmp_path):
    with Recorder(tmp_path / "rec", choose_machine("simulate:m4-pro"), sample_limit=5) as recorder:
        recorder.run([parse_spec("float:seconds=3")])
    recording = corewatt.open(tmp_path / "rec")
    missing_s = recording.runs.end_s[0] - recording.samples.elapsed_s.sum()
    (notice,) = recording.warnings
    assert notice.code == "run-not-covered"
    assert f"end {missing_s:.2f} s before" in notice.message


def test_a_command_that_was_suspended_with_measure_is_left_out(tmp_path):
    first_waits = "test -e began || { touch began; until test -e go; do sleep 0.02; done; }"
    flags = ["--source", "none", "--show-output", "-w", 0, "-r", 3, "-o", "rec"]
    with Job("measure", *flags, first_waits, cwd=tmp_path) as job:
        until((tmp_path / "began").exists)
        with suspended(job):
            (tmp_path / "go").touch()
        assert job.finish() == 0
    assert paused_by(corewatt.open(tmp_path / "rec")) == ["suspension", None, None]
    (group,) = corewatt.analyze.measure(tmp_path / "rec").results
    assert [run["repeat"] for run in group.details["runs"]] == [1, 2]
    assert "corewatt was suspended" in job.output()


def test_measure_fails_plainly_if_its_only_run_was_suspended(tmp_path):
    waits = "touch began; until test -e go; do sleep 0.02; done"
    with Job("measure", "--source", "none", "--show-output", "-w", 0, "-r", 1, waits, cwd=tmp_path) as job:
        until((tmp_path / "began").exists)
        with suspended(job):
            (tmp_path / "go").touch()
        assert job.finish() == 1
    assert "Every run was paused" in job.output()


def test_only_the_marks_around_a_suspension_are_paused_and_a_programs_handler_still_runs(tmp_path):
    script = """
import corewatt, pathlib, signal, time
def own(*_): pathlib.Path("continued").touch()
signal.signal(signal.SIGCONT, own)
with corewatt.record("rec", source="none") as session:
    with session.mark("before"): pass
    with session.mark("outer"), session.mark("inner"):
        print("ready", flush=True)
        while not pathlib.Path("continued").exists(): time.sleep(0.01)
    with session.mark("after"): pass
assert signal.getsignal(signal.SIGCONT) is own
"""
    with Job("-c", script, launcher=[sys.executable], cwd=tmp_path) as job:
        job.expect("ready")
        with suspended(job):
            pass
        assert job.finish() == 0
    runs = corewatt.open(tmp_path / "rec").runs
    assert runs.label[runs.interrupted].tolist() == ["inner", "outer"]


@pytest.mark.parametrize("stored_unnoticed", [False, True])
def test_measure_leaves_out_the_run_in_which_the_machine_slept(tmp_path, monkeypatch, stored_unnoticed):
    with monkeypatch.context() as patch:
        if stored_unnoticed:
            patch.setattr(build, "interrupt_paused_runs", lambda noted: None)
        record_measurement([ONE_SECOND], tmp_path / "rec", sleepy_machine(patch, 1), runs=3, warmup=0)
    (group,) = corewatt.analyze.measure(tmp_path / "rec").results
    assert group.estimates["seconds"].value == pytest.approx(1, abs=0.02)
    assert [run["repeat"] for run in group.details["runs"]] == [0, 2]
    assert "paused-runs" in codes(group)


def test_an_only_run_that_slept_is_never_given_the_sleep_as_its_time(tmp_path, monkeypatch):
    record_measurement([ONE_SECOND], tmp_path / "rec", sleepy_machine(monkeypatch, 0), runs=1, warmup=0)
    measured = corewatt.analyze.measure(tmp_path / "rec")
    assert not measured.supported
    assert "no result" in measured.findings[0]
    (group,) = corewatt.analyze.energy(tmp_path / "rec").results
    assert group.estimates["seconds"].value == pytest.approx(1, abs=0.02)
    assert "unfinished-runs" in codes(group)


def test_sleep_is_noticed_without_telemetry(tmp_path, monkeypatch):
    machine, slept_ns = choose_machine("none"), 0
    now = machine.now
    monkeypatch.setattr(machine, "now", lambda: (at := now())._replace(continuous_ns=at[1] + slept_ns))
    with Recorder(tmp_path / "rec", machine) as recorder:
        for sleep_s in (0, SLEEP_S, 0):
            with recorder.mark("work"):
                slept_ns += sleep_s * 10**9
    assert paused_by(corewatt.open(tmp_path / "rec")) == [None, "sleep", None]
