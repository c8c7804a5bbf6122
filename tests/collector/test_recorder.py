"""The recorder in this process, against the stand-in and the simulator."""

import json
import plistlib
import shlex
import shutil
import sys
import threading
import time

import pytest

import corewatt
from corewatt.collector.loads.spec import command_spec, parse_spec
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.recorder import spool
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.sources.choose import choose_machine
from corewatt.collector.sources.powermetrics import machine as powermetrics
from corewatt.collector.store import raw
from corewatt.collector.system import child
from tests.support.powermetrics_stand_in import install, read_truth
from tests.support.processes import is_running, until

pytestmark = pytest.mark.usefixtures("quick_to_give_up")

TEXT_WRITER = """
import itertools, time
last = time.monotonic()
for power in itertools.count(1):
    time.sleep(0.05)
    began, last = last, time.monotonic()
    print(f"*** Sampled system activity ({time.ctime()} +0000) ({1e3 * (last - began):.2f}ms elapsed) ***"
          f"\\n\\n**** Processor usage ****\\n\\nCPU Power: {power} mW\\n\\n", end="", flush=True)
"""


@pytest.fixture
def quick_to_give_up(monkeypatch):
    monkeypatch.setattr(child, "POLITE_S", 0.5)


def recorder_on(tmp_path, interval_s=0.05, force=False, **settings):
    machine = choose_machine(powermetrics=install(tmp_path, **settings))
    return Recorder(tmp_path / "rec", machine, interval_s=interval_s, force=force)


def simulated(path, seed=0, **keywords):
    return Recorder(path, choose_machine("simulate:m4-pro", seed=seed), **keywords)


def stand_in_is_gone(tmp_path):
    started, _ = read_truth(tmp_path)
    return started and not any(is_running(each["pid"]) for each in started)


def codes(recording):
    return [each.code for each in recording.warnings]


def test_one_process_serves_every_run_and_its_bytes_are_kept_exactly(tmp_path):
    with recorder_on(tmp_path, stderr_noise=True) as recorder:
        for repeat in range(2):
            recorder.run([parse_spec("float:seconds=0.1")], repeat=repeat)

    (started,), written = read_truth(tmp_path)
    assert " ".join(started["arguments"]) == "-f plist -b 0 -i 50 -s cpu_power,gpu_power,thermal"
    assert started["lc_all"] == "C"
    assert stand_in_is_gone(tmp_path)
    stream = b"".join(raw.read_stream(raw.stream_path(tmp_path / "rec", 0)))
    documents = [plistlib.loads(each) for each in stream.split(b"\0")[: len(written)]]
    assert [each["elapsed_ns"] for each in documents] == [w["end_ns"] - w["start_ns"] for w in written]
    recording = corewatt.open(tmp_path / "rec")
    assert recording.status == "complete"
    assert len(recording.samples) == recorder.samples_seen >= len(written)
    assert recording.machine.model == "StandIn1,1" or powermetrics.macos.IS_MAC


def test_windows_land_late_by_no_more_than_the_quickest_delivery(tmp_path):
    with recorder_on(tmp_path, start_delay_s=0.3, jitter_s=0.02, late_s=0.04, late_share=0.4) as recorder:
        began_ns = recorder.machine.now().uptime_ns
        with recorder.mark("origin"):
            until(lambda: recorder.samples_seen > 12)

    recording = corewatt.open(tmp_path / "rec")
    _, written = read_truth(tmp_path)
    lines = (tmp_path / "rec" / "events.jsonl").read_text().splitlines()
    found = [json.loads(line) for line in lines]
    arrivals = [row[1] for each in found if each["event"] == "arrivals" for row in each["rows"]]
    (marked_ns,) = [each["runs"][0]["start_ns"] for each in found if each["event"] == "trial"]
    assert began_ns <= marked_ns
    least_delay_s = min(a - w["end_ns"] for a, w in zip(arrivals, written, strict=False)) / 1e9
    true_s = recording.runs.start_s[0] + (written[0]["start_ns"] - marked_ns) / 1e9
    assert 0 < recording.samples.start_s[0] - true_s <= least_delay_s + 1e-6


def test_recent_gives_the_last_samples_parsed(tmp_path):
    with simulated(tmp_path / "rec") as recorder:
        recorder.wait(3)
        recent, seen = recorder.recent(5), recorder.samples_seen
    stored = corewatt.open(tmp_path / "rec").samples.cpu_power_mw
    assert recent.samples["cpu_power_mw"].to_pylist() == stored[seen - 5 : seen].tolist()


def test_without_telemetry_there_are_runs_and_nothing_recent(tmp_path):
    with Recorder(tmp_path / "rec", choose_machine("none")) as recorder:
        recorder.run([parse_spec("int:threads=2,seconds=0.05")])
        assert recorder.recent(3) is None
    recording = corewatt.open(tmp_path / "rec")
    assert (len(recording.samples), len(recording.runs), len(recording.threads)) == (0, 1, 2)


@pytest.mark.parametrize("interval_s", [0.01, 0.1, 5])
def test_a_whole_window_precedes_and_follows_a_run(tmp_path, interval_s):
    with simulated(tmp_path / "rec", interval_s=interval_s) as recorder:
        recorder.run([parse_spec("float:seconds=0.3")])
    recording = corewatt.open(tmp_path / "rec")
    assert recording.samples.elapsed_s[0] <= recording.runs.start_s[0] + 1e-9
    assert recording.samples.start_s.iloc[-1] >= recording.runs.end_s[0]


def test_a_simulation_is_the_same_to_the_byte_and_other_work_gets_another_id(tmp_path):
    for name, threads in (("a", 2), ("b", 2), ("c", 3)):
        with simulated(tmp_path / name) as recorder:
            recorder.run([parse_spec(f"float:threads={threads},seconds=0.5")])

    def files(name):
        return {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*") if path.is_file()}

    assert files("a") == files("b")
    assert corewatt.open(tmp_path / "a").id != corewatt.open(tmp_path / "c").id


def test_resuming_adds_a_segment_and_keeps_the_id(tmp_path):
    ids = []
    for resume in (False, True):
        with simulated(tmp_path / "rec", resume=resume) as recorder:
            recorder.run([parse_spec("float:seconds=0.3")])
        ids.append(recorder.manifest.id)
    assert ids[0] == ids[1]
    assert corewatt.open(tmp_path / "rec").runs.segment.tolist() == [0, 1]


def test_a_long_interval_saves_each_sample_as_it_comes(tmp_path):
    with simulated(tmp_path / "rec", interval_s=5) as recorder:
        recorder.wait(12)
        live = corewatt.open(tmp_path / "rec")
        assert (live.status, len(live.samples)) == ("recording", recorder.samples_seen)


def test_when_powermetrics_falls_silent_what_came_before_is_saved(tmp_path):
    with recorder_on(tmp_path, fault="hang-mid-sample", fault_after=3):
        until(lambda: len(corewatt.open(tmp_path / "rec").samples) == 3, patience_s=8)


FAILURES_AT_THE_START = {
    "unrecognized sampler: thermal": {"lacks_sampler": "thermal"},
    "virtual machine.*--source none.*IODeviceTree": {"virtual_machine": True},
    "status 70 before its first sample.*told to fail": {"fault": "exit"},
    "gave no sample": {"fault": "hang"},
}


@pytest.mark.parametrize("message", FAILURES_AT_THE_START)
def test_a_failure_before_the_first_sample_makes_nothing_and_destroys_nothing(tmp_path, monkeypatch, message):
    settings = FAILURES_AT_THE_START[message]
    if settings.get("fault") == "hang":
        monkeypatch.setattr(powermetrics, "PATIENCE_S", 0.5)
    with pytest.raises(CorewattError, match=message), recorder_on(tmp_path, **settings):
        pass
    assert not (tmp_path / "rec").exists()

    with simulated(tmp_path / "rec") as old:
        old.wait(1)
    with pytest.raises(CorewattError, match=message), recorder_on(tmp_path, force=True, **settings):
        pass
    kept = corewatt.open(tmp_path / "rec")
    assert (kept.id, kept.status, len(kept.samples)) == (old.manifest.id, "complete", old.samples_seen)
    assert not any(is_running(each["pid"]) for each in read_truth(tmp_path)[0])


def test_when_powermetrics_dies_the_load_is_stopped_and_the_rest_is_kept(tmp_path):
    recorder = recorder_on(tmp_path, fault="exit", fault_after=12)
    with pytest.raises(CorewattError, match=r"status 70 while recording.*told to fail"), recorder:
        recorder.run([parse_spec("float:seconds=200")])
    recording = corewatt.open(tmp_path / "rec")
    assert (recording.status, len(recording.samples)) == ("interrupted", 12)
    assert recording.runs.interrupted.tolist() == [True]
    assert "recording-failed" in codes(recording)


@pytest.mark.parametrize("fault", ["hang", "hang-mid-sample", "hang-deaf"])
def test_when_powermetrics_hangs_it_is_ended_and_every_whole_sample_is_kept(tmp_path, monkeypatch, fault):
    recorder = recorder_on(tmp_path, fault=fault, fault_after=4)
    with pytest.raises(CorewattError, match="stopped answering"), recorder:
        # The wait that has already begun keeps the usual patience.
        monkeypatch.setattr(powermetrics, "PATIENCE_S", 1.0)
        recorder.wait(60)
    assert len(corewatt.open(tmp_path / "rec").samples) == 4
    assert stand_in_is_gone(tmp_path)


def refuse_signals(monkeypatch):
    """As sudo 1.8 does."""
    monkeypatch.setattr(child.Child, "_send", lambda self, number: None)


def test_a_process_that_takes_no_signal_is_ended_by_closing_its_pipe(tmp_path, monkeypatch):
    refuse_signals(monkeypatch)
    with recorder_on(tmp_path) as recorder:
        pass
    assert recorder.manifest.status == "complete"
    assert stand_in_is_gone(tmp_path)


def test_a_hung_process_that_cannot_be_ended_is_reported_with_its_pid(tmp_path, monkeypatch):
    refuse_signals(monkeypatch)
    monkeypatch.setattr(child, "FORCEFUL_S", 0.1)
    with (
        pytest.raises(CorewattError) as raised,
        recorder_on(tmp_path, fault="hang", fault_after=1) as recorder,
    ):
        process = recorder.machine._child.process
    process.kill()
    process.wait()
    assert f"sudo kill -9 {read_truth(tmp_path)[0][0]['pid']}" in str(raised.value)
    assert len(corewatt.open(tmp_path / "rec").samples) == 1


def test_recording_stops_at_the_reserve_and_still_publishes_its_tables(tmp_path, monkeypatch):
    with pytest.raises(CorewattError, match="is full"), recorder_on(tmp_path) as recorder:
        monkeypatch.setattr(spool, "RESERVE_BYTES", shutil.disk_usage(tmp_path).total)
        recorder.wait(60)
    recording = corewatt.open(tmp_path / "rec")
    assert (recording.status, len(recording.samples)) == ("interrupted", recorder.samples_seen)
    assert (tmp_path / "rec" / "samples.parquet").exists()
    assert stand_in_is_gone(tmp_path)


def test_a_disk_that_is_already_full_is_refused_before_anything_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "RESERVE_BYTES", shutil.disk_usage(tmp_path).total)
    with pytest.raises(CorewattError, match="is full"), recorder_on(tmp_path):
        pass
    assert read_truth(tmp_path) == ([], [])


def test_sleep_starts_a_segment_and_a_warning(tmp_path):
    class Sleeper(Recorder):
        def feed(self, data, began):
            slept_ns = 3600 * 10**9 * (self.samples_seen >= 10)
            super().feed(data, began._replace(continuous_ns=began.continuous_ns + slept_ns))

    with Sleeper(tmp_path / "rec", choose_machine("simulate:m4-pro")) as recorder:
        recorder.wait(2)
    recording = corewatt.open(tmp_path / "rec")
    samples = recording.samples
    assert samples.segment[9:11].tolist() == [0, 1]
    assert samples.start_s[10] - samples.start_s[9] - samples.elapsed_s[9] == pytest.approx(3600, abs=0.01)
    assert samples.elapsed_s.sum() < 3
    assert "slept" in codes(recording)


def test_marks_from_many_threads_are_all_stored(tmp_path):
    def work(name):
        for _ in range(25):
            with recorder.mark(name):
                time.sleep(0.002)

    with recorder_on(tmp_path) as recorder:
        threads = [threading.Thread(target=work, args=[name]) for name in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert corewatt.open(tmp_path / "rec").runs.label.value_counts().to_dict() == dict.fromkeys("abcd", 25)


def test_a_wrapper_that_gives_text_in_spite_of_the_flags_is_recorded_and_ended(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f"#!/bin/sh\n{shlex.join([sys.executable, '-IS', '-c', TEXT_WRITER])}\nexit\n")
    wrapper.chmod(0o755)
    with Recorder(tmp_path / "rec", choose_machine(powermetrics=wrapper)) as recorder:
        family = recorder.machine._child._family()
        recorder.run([parse_spec("float:seconds=0.2")])
    recording = corewatt.open(tmp_path / "rec")
    assert recording.samples.cpu_power_mw.tolist() == list(range(1, recorder.samples_seen + 1))
    assert recording.samples.start_s.iloc[-1] >= recording.runs.end_s[0]
    assert len(family) == 2
    assert not any(map(is_running, family))


def test_bytes_that_are_not_utf_8_in_a_label_or_command_do_not_cost_the_tables(tmp_path):
    with Recorder(tmp_path / "rec", choose_machine("none")) as recorder, recorder.mark("caf\udce9 é"):
        recorder.run([command_spec(["true", "\udcff"])])
    assert corewatt.open(tmp_path / "rec").runs.label.tolist() == ["true '?'", "caf? é"]


def test_a_mark_under_way_at_a_kill_is_kept_up_to_the_last_sample(tmp_path):
    with simulated(tmp_path / "rec") as recorder, recorder.mark("training"):
        recorder.run([parse_spec("float:seconds=3")])
        shutil.copytree(tmp_path / "rec", tmp_path / "killed")
    killed = corewatt.open(tmp_path / "killed")
    (mark,) = killed.runs.query("label == 'training'").itertuples()
    assert mark.interrupted
    assert 2 < mark.end_s == pytest.approx(killed.duration_s)
    assert corewatt.open(tmp_path / "rec").runs.interrupted.tolist() == [False, False]


def test_a_load_that_cannot_start_leaves_no_run(tmp_path):
    with simulated(tmp_path / "rec") as recorder:
        with pytest.raises(CorewattError, match="real commands"):
            recorder.run([command_spec("true")])
        recorder.idle(1)
    assert corewatt.open(tmp_path / "rec").runs[["trial", "label"]].to_numpy().tolist() == [[0, "idle"]]
