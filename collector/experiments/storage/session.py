"""A whole storage test: check, run on each volume, store, clean up."""

import errno
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path

from corewatt.collector.experiments.storage.settings import CACHE_REST_S, GB, Settings, size_text
from corewatt.collector.experiments.storage.volume import Volume
from corewatt.collector.loads.spec import MAX_THREADS, make_spec
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.progress import OnProgress, Progress
from corewatt.collector.model.results import RunResult
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.system import interrupts

#: Spotlight leaves a folder with this ending alone.
_PREFIX, _SUFFIX = "corewatt-storage-", ".noindex"
_TICK_S = 0.1


def check_folders(given: Sequence[Path], settings: Settings) -> list[Path]:
    """The folders in full, once it is known that each can take the test."""
    folders = [folder.expanduser().resolve() for folder in given]
    for folder in folders:
        if not folder.is_dir():
            raise CorewattError(f"{folder} is not a folder. Name a folder on each volume to be tested.")
        if folders.count(folder) > 1:
            raise UsageError(f"{folder} is named twice. To test it twice, use --repeats 2.")
        if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
            raise CorewattError(f"{folder} cannot be written to. Name a folder of your own on that volume.")
    if settings.together and len(folders) < 2:
        raise UsageError("--together tests several folders at once. Name at least two.")
    sharing = Counter(folder.stat().st_dev for folder in folders)
    for folder in folders:
        usage = shutil.disk_usage(folder)
        needed = settings.peak_bytes * (sharing[folder.stat().st_dev] if settings.together else 1)
        reserve = min(GB, usage.total // 20)
        if needed + reserve > usage.free:
            raise CorewattError(
                f"{folder} has {size_text(usage.free)} free. The test needs {size_text(needed)}, and leaves "
                f"{size_text(reserve)} spare. Free some space, or choose smaller sizes."
            )
    return folders


def cautions(folders: Sequence[Path], settings: Settings) -> list[Notice]:
    """What a user should know before the test starts."""
    notices = [
        Notice(
            "leftover-files", f"{left} is from a test that was killed or still runs. If none runs, delete it."
        )
        for folder in folders
        for left in sorted(folder.glob(f"{_PREFIX}*{_SUFFIX}"))
    ]
    follows_writes = settings.repeats > 1 or len(settings.tests) > 1
    if "sustained" in settings.tests and follows_writes and settings.rest_s < CACHE_REST_S:
        message = (
            f"The sustained write starts {settings.rest_s:g} s after other writes, so the drive's cache may "
            f"look smaller than it is. Add --rest {CACHE_REST_S}."
        )
        notices.append(Notice("short-rest", message))
    return notices


def run_storage(
    recorder: Recorder, folders: Sequence[Path], settings: Settings, progress: OnProgress
) -> None:
    """Run and store every test. However it ends, finished files are stored and the test files removed."""
    with ExitStack() as stack:
        volumes = [Volume(folder, stack.enter_context(_scratch(folder)), settings) for folder in folders]
        steps = list(_steps(volumes, settings))
        for done, (repeat, test, group) in enumerate(steps):
            what = (
                f"{test} on {', '.join(str(each.folder) for each in group)}"
                if group
                else f"{settings.rest_s:g} s of rest"
            )
            progress(Progress(done, len(steps), what))
            if test == "rest":
                recorder.wait(settings.rest_s)
            elif test == "task":
                _run_task(recorder, group[0], settings, repeat)
            else:
                _run_test(recorder, group, test, repeat)


def _steps(volumes: list[Volume], settings: Settings) -> Iterator[tuple[int, str, list[Volume]]]:
    for repeat in range(settings.repeats):
        for test in settings.tests:
            if settings.rest_s and (repeat > 0 if test == settings.tests[0] else test == "sustained"):
                yield repeat, "rest", []
            # Tasks run in turn: at once they would compete for the cores, not for the drives.
            at_once = settings.together and test != "task"
            for group in [volumes] if at_once else [[volume] for volume in volumes]:
                yield repeat, test, group


def _run_test(recorder: Recorder, volumes: Sequence[Volume], test: str, repeat: int) -> None:
    cancel = threading.Event()
    pool = ThreadPoolExecutor(len(volumes))
    try:
        with interrupts.postponed():
            working = [pool.submit(volume.run, test, repeat, cancel) for volume in volumes]
        # A signal that lands on another thread is acted on only when this one wakes.
        while (state := wait(working, _TICK_S)).not_done and not any(each.exception() for each in state.done):
            recorder.wait(0)
    finally:
        with interrupts.postponed():
            cancel.set()
            pool.shutdown()
            _store(recorder, volumes, repeat)
    for volume, each in zip(volumes, working, strict=True):
        try:
            each.result()
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            raise CorewattError(
                f"The {test} test on {volume.folder} failed: {error.strerror}. "
                + ("Choose smaller sizes." if full else "Check the volume and its connection.")
            ) from error


def _store(recorder: Recorder, volumes: Sequence[Volume], repeat: int) -> None:
    trials: dict[tuple[str, str], list[RunResult]] = {}
    for volume in volumes:
        # First, because the recording may be on a volume that has filled up.
        volume.clear()
        for run in volume.take_runs():
            trials.setdefault((run.details["test"], run.details["operation"]), []).append(run)
    for runs in trials.values():
        recorder.add(runs, repeat=repeat, experiment="storage")


def _run_task(recorder: Recorder, volume: Volume, settings: Settings, repeat: int) -> None:
    threads = min(sum(recorder.machine.cores_by_tier()), MAX_THREADS)
    spec = make_spec("compress", {"threads": threads, "size": settings.task_bytes, "dir": volume.scratch})
    (run,) = recorder.machine.run([spec])
    run.label = str(volume.folder)
    run.details |= {"volume": str(volume.folder), "test": "task"}
    recorder.add([run], repeat=repeat, experiment="storage")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    made = None
    try:
        with interrupts.postponed():
            try:
                made = tempfile.TemporaryDirectory(_SUFFIX, _PREFIX, folder)
            except OSError as error:
                raise CorewattError(
                    f"No folder can be made in {folder}: {error.strerror}. Name a folder of your own."
                ) from error
        yield Path(made.name)
    finally:
        with interrupts.postponed():
            if made:
                made.cleanup()
