import errno
import json
import os
import runpy
import shutil
import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import zstandard

import corewatt
from corewatt.collector.experiments.storage import system, volume
from corewatt.collector.experiments.storage.settings import MB, Settings, random_sizes, study_sizes
from corewatt.collector.experiments.storage.volume import Volume
from tests.support import powermetrics_stand_in
from tests.support.in_process import invoke
from tests.support.processes import Job, until

SMALL = ["--test", "speed", "--files", "6", "--smallest", "64KB", "--largest", "1MB"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Linux's own calls")


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk" / "0").write_text("the user's own")
    return (tmp_path / "disk").resolve()


def storage(*arguments, status=0):
    return invoke("storage", *arguments, status=status)


def assert_untouched(disk):
    assert [path.read_text() for path in disk.iterdir()] == ["the user's own"]


def speed_test(folder, sizes=(16384,), **settings):
    volume = Volume(folder, folder, Settings(("speed",), sizes, **settings))
    worker = threading.Thread(target=volume.run, args=("speed", 0, threading.Event()))
    worker.start()
    worker.join()
    return volume.take_runs()


def test_every_test_is_announced_stored_analysed_and_cleaned_up(disk, tmp_path):
    others = ["--test=probe", "--test=sustained", "--sustained-size=10MB", "--test=task", "--task-size=2MB"]
    done = storage(disk, *SMALL, *others, "-o", tmp_path / "a.cw", "--json")
    assert "write, then read, 6 files" in done.stderr
    assert "short-rest" in done.stderr
    groups = [each["group"].removeprefix(f"{disk} ") for each in json.loads(done.stdout)["results"]]
    assert groups == ["write", "read", "sustained", "task", "probe"]
    recording = corewatt.open(tmp_path / "a.cw")
    files = recording.files
    counts = {"probe-large": 1, "probe-small": 500, "speed": 12, "sustained": 10}
    assert files.test.value_counts().to_dict() == counts
    assert (files.end_s > files.start_s).all()
    assert recording.runs.set_index("kernel")["bytes"]["compress"] == 2 * MB
    assert (recording.status, recording.source) == ("complete", "none")
    assert_untouched(disk)


def test_telemetry_is_recorded_around_the_files(disk, tmp_path):
    storage(disk, *SMALL, "--powermetrics", powermetrics_stand_in.install(tmp_path), "-o", tmp_path / "a.cw")
    recording = corewatt.open(tmp_path / "a.cw")
    assert recording.source == "powermetrics"
    assert recording.samples.start_s.min() < recording.files.start_s.min()
    assert recording.samples.start_s.max() > recording.files.start_s.max()


def test_a_seed_fixes_sizes_and_order_and_each_repeat_is_shuffled_anew(disk, tmp_path):
    orders = []
    for name in "ab":
        storage(disk, *SMALL, "--seed=4", "--repeats=2", "-o", tmp_path / name)
        orders.append(corewatt.open(tmp_path / name).files.groupby("run")["bytes"].agg(tuple).tolist())
    assert orders[0] == orders[1]
    assert len(set(orders[0])) == 4
    assert len({tuple(sorted(order)) for order in orders[0]}) == 1


def test_folders_run_in_turn_or_at_once_and_rest_between_repeats(disk, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    storage(disk, tmp_path / "other", *SMALL, "--repeats=2", "--rest=1", "-o", tmp_path / "turn")
    runs = corewatt.open(tmp_path / "turn").runs
    gaps = runs.start_s.to_numpy()[1:] - runs.end_s.to_numpy()[:-1]
    assert (gaps > 0).all()
    assert gaps[3] >= 1
    # Neither volume can write unless the other is writing too.
    both, fresh = threading.Barrier(2, timeout=30), volume.Payload.fresh
    monkeypatch.setattr(volume.Payload, "fresh", lambda self, size: (both.wait(), fresh(self, size))[1])
    assert "(at once) write" in storage(disk, tmp_path / "other", *SMALL, "--together").stdout


def test_what_is_written_neither_compresses_nor_repeats_a_block(tmp_path):
    sizes = (volume.CHUNK_BYTES + (1 << 20), 1 << 20)
    speed_test(tmp_path, sizes)
    data = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert len(data) == sum(sizes)
    assert len({data[start : start + 4096] for start in range(0, len(data), 4096)}) == len(data) // 4096
    assert len(zstandard.compress(data[: sizes[0]])) >= sizes[0]
    for path in tmp_path.iterdir():
        path.unlink()


def test_making_the_data_is_not_timed(tmp_path, monkeypatch):
    clock, fresh = SimpleNamespace(ns=0), volume.Payload.fresh

    def slow_fresh(self, size):
        clock.ns += 1000
        return fresh(self, size)

    monkeypatch.setattr("corewatt.collector.experiments.storage.volume.uptime_ns", lambda: clock.ns)
    monkeypatch.setattr(volume.Payload, "fresh", slow_fresh)
    monkeypatch.setattr(os, "fsync", lambda descriptor: setattr(clock, "ns", clock.ns + 7))
    (written,) = speed_test(tmp_path, flush="system")[0].files
    assert written.end_ns - written.start_ns == 7


@linux_only
@pytest.mark.parametrize("direct", [True, False])
def test_reads_reach_the_drive_even_where_the_cache_cannot_be_bypassed(tmp_path, monkeypatch, direct):
    if system.file_system(tmp_path.resolve()) not in ("ext4", "xfs", "btrfs"):
        pytest.skip("the temporary folder is not on a local drive")
    if direct:
        monkeypatch.setattr(system.NativeSystem, "evict", lambda self, descriptor: None)
    else:
        monkeypatch.setattr(system.NativeSystem, "bypass_cache", lambda self, descriptor: False)
    before = psutil.Process().io_counters().read_bytes
    _, read = speed_test(tmp_path, (4 << 20,))
    assert psutil.Process().io_counters().read_bytes - before >= 4 << 20
    assert read.details["cache_bypassed"] is direct
    assert [each.code for each in read.warnings] == ([] if direct else ["cache-not-bypassed"])


def test_a_volume_in_memory_is_named_in_the_results(disk, monkeypatch):
    monkeypatch.setattr(system, "file_system", lambda folder: "tmpfs")
    assert "is in memory (tmpfs)" in " ".join(storage(disk, *SMALL).stderr.split())


@linux_only
def test_a_policy_holds_for_the_writing_thread_alone(tmp_path, monkeypatch):
    seen, before = [], psutil.Process().ionice()
    monkeypatch.setattr(
        os, "fsync", lambda _: seen.append(psutil.Process(threading.get_native_id()).ionice())
    )
    write, _ = speed_test(tmp_path, policy="throttle")
    assert seen[0].ioclass == psutil.IOPRIO_CLASS_IDLE
    assert psutil.Process().ionice() == before
    assert (write.details["policy"], write.warnings[0].code) == ("throttle", "io-policy-mapped")


@pytest.mark.parametrize("refuses", [False, True])
def test_a_mac_is_asked_in_apples_numbers_and_a_refusal_is_reported(tmp_path, monkeypatch, refuses):
    calls = []

    def fcntl(descriptor, *arguments):
        calls.append(arguments)
        if refuses:
            raise OSError(errno.ENOTSUP, "not supported")

    library = SimpleNamespace(setiopolicy_np=lambda *arguments: calls.append(arguments) or -refuses)
    monkeypatch.setattr(system, "NativeSystem", system.MacSystem)
    monkeypatch.setattr(system, "fcntl", SimpleNamespace(fcntl=fcntl))
    monkeypatch.setattr(system.ctypes, "CDLL", lambda *_, **__: library)
    write, _ = speed_test(tmp_path, policy="utility")
    assert calls[:3] == [(0, 1, 4), (48, 1), (51, 0)]
    warned = {each.code for each in write.warnings if "in memory" not in each.message}
    assert warned - {"cache-not-bypassed"} == (
        {"io-policy-not-set", "drive-not-flushed"} if refuses else set()
    )
    assert write.details["policy"] == (None if refuses else "utility")


def test_both_of_a_macs_numbers_for_not_supported_are_understood(monkeypatch):
    def refuse(*_):
        raise OSError(102, "Operation not supported on socket")

    monkeypatch.setattr(errno, "EOPNOTSUPP", 102)
    monkeypatch.setattr(system.fcntl, "fcntl", refuse)
    assert runpy.run_path(system.__file__)["MacSystem"]().flush_drive(0) is False


def test_the_sizes_are_small_by_default_and_the_studys_on_request(disk):
    assert (len(study_sizes()), round(sum(study_sizes()) / 1e9)) == (160, 53)
    sizes = random_sizes(1000, 2 * MB, 200 * MB, seed=1)
    assert np.percentile(sizes, [0, 50, 100]) == pytest.approx([2 * MB, 20 * MB, 200 * MB], rel=0.01)
    assert " MB, and holds at most" in storage(disk, "--dry-run").stdout
    assert_untouched(disk)


def test_too_little_space_is_refused_before_anything_is_written(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=500e9, free=60e9))
    assert "53.3 GB" in storage(disk, tmp_path, "--study", "--dry-run").stdout
    refused = storage(disk, tmp_path, "--study", "--together", "-o", tmp_path / "a.cw", status=1)
    assert "has 60 GB free. The test needs 107 GB" in refused.stderr
    assert not (tmp_path / "a.cw").exists()


def test_a_volume_that_fills_up_is_cleaned_and_keeps_its_timings(disk, tmp_path, monkeypatch):
    written = []

    def write_all(descriptor, data):
        written.append(len(data))
        if len(written) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("corewatt.collector.experiments.storage.volume._write_all", write_all)
    assert "No space left on device" in storage(disk, *SMALL, "-o", tmp_path / "a.cw", status=1).stderr
    assert corewatt.open(tmp_path / "a.cw").files["bytes"].tolist() == written[:3]
    assert_untouched(disk)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_removes_the_files_and_keeps_the_timings(disk, tmp_path, number):
    arguments = ["--test=speed", "--files=10000", "--smallest=16KiB", "--largest=16KiB", "--repeats=100"]
    with Job("storage", disk, *arguments, "-o", tmp_path / "a.cw") as job:
        until(lambda: job.process.poll() is not None or len(list(disk.glob("*/*"))) >= 3)
        job.process.send_signal(number)
        assert job.finish() == 1
    assert_untouched(disk)
    recording = corewatt.open(tmp_path / "a.cw")
    assert recording.status == "interrupted"
    assert len(recording.files) >= 2


def test_what_a_killed_test_left_is_named_and_not_deleted(disk):
    (left := disk / "corewatt-storage-old.noindex").mkdir()
    assert str(left) in storage(disk, *SMALL).stderr
    assert left.exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["/no/such/folder"], 1, "is not a folder"),
        (["."], 2, "named twice"),
        (["--together"], 2, "at least two"),
        (["--source=simulate:m1"], 2, "simulator has no drives"),
        (["--powermetrics=/bin/sh"], 2, "Keep it with -o"),
        (["--sudo"], 2, "--sudo belongs to the source powermetrics"),
        (["--smallest=1GB"], 2, "larger than the largest"),
        (["--largest=100"], 2, "unit"),
        (["--largest=big"], 2, "'--largest': 'big' is not a size from 1 byte"),
        (["--sustained-size=1GB"], 2, "Add --test sustained"),
        (["--study", "--files=3"], 2, "--study sets"),
        (["-o", "0"], 1, "already exists"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(disk, monkeypatch, arguments, status, message):
    monkeypatch.chdir(disk)
    assert message in storage(disk, *arguments, status=status).stderr
    assert_untouched(disk)
