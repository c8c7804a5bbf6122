import fcntl
import gc
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.processes import Job
from tests.support.warm_python import CAN_FORK, WarmPython, limit_files, serving

os.environ.setdefault("MPLBACKEND", "agg")
# Each core has a worker already, and idle BLAS threads spin. Arrow reads the second.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("COREWATT_JOBS", "1")
# Containers often set these and a user's shell does not. The first hides a missing flush, and the second
# makes every command compile its modules again.
for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)
sys.dont_write_bytecode = False
# Under `sudo make test`, every command would otherwise act as a user who cannot enter the tests' folders.
for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

CORES = os.cpu_count() or 1
ROOT = Path(__file__).parent.parent
CAPTURES = Path(os.environ.get("COREWATT_CAPTURES", ROOT.parent / "shared" / "captures"))
STUDIES = CAPTURES.parent / "studies"
#: These mostly wait for real time to pass. Each list has a worker, while the others keep the cores busy.
WAITING_FILES = [
    [
        *("test_ioreport", "test_linux_source", "test_marks", "test_recorder", "test_record_command"),
        *("test_load", "test_load_commands", "test_watch", "test_harness", "test_load_workloads"),
        *("test_interrupts", "test_macos", "test_macos_terminal"),
    ],
    [
        *("test_storage", "test_pytest_plugin", "test_doctor", "test_manual", "test_on_macos"),
        *("test_sweep_command", "test_pauses", "test_measure_command", "test_recording_api"),
        *("test_watch_for_programs", "test_gate_commands", "test_nothing_is_lost", "test_measure_counts"),
    ],
]
LONGEST_FILES = [
    *("test_truth", "test_report", "test_calibration", "test_every_analysis", "test_disk_images"),
    *("test_answers", "test_gate", "test_log_damage", "test_damaged_recordings", "test_recipes"),
    *("test_report_commands", "test_explore", "test_figures", "test_dataset", "test_checksums"),
    *("test_standard_output", "test_magic_await", "test_drawing", "test_public_api", "test_batches"),
    *("test_real_logs", "test_kept_logs", "test_log_dialects", "test_sweep", "test_simulator_machine"),
    *("test_timeline", "test_sheets", "test_selection", "test_frequency", "test_groups", "test_per_thread"),
    *("test_processes", "test_scaling", "test_published", "test_sentences", "test_storage_analysis"),
]
NO_CAPTURES = "real logs are not at ../shared/captures or $COREWATT_CAPTURES"


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(CORES, 4) + len(WAITING_FILES)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class WaitingTogether(LoadFileScheduling):
        def _split_scope(self, nodeid):
            file = super()._split_scope(nodeid)
            return next((names[0] for names in WAITING_FILES if Path(file).stem in names), file)

        def _assign_work_unit(self, node):
            # Busy workers that share a core slow each other, so the extra ones stop after their lists.
            waited = any(names[0] in self.assigned_work.get(node, ()) for names in WAITING_FILES)
            if waited and sum(not each.shutting_down for each in self.nodes) > CORES:
                node.shutdown()
            else:
                super()._assign_work_unit(node)

    return WaitingTogether(config, log) if config.getoption("dist") == "loadfile" else None


def pytest_configure(config):
    if CAN_FORK and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        # The workers inherit it.
        os.environ["COREWATT_WARM_PYTHON"] = stack.enter_context(serving())


def pytest_sessionstart():
    # The garbage collector would otherwise search all the imported libraries again and again.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Long files start early, and short ones fill in at the end."""
    places = {name: place for place, name in enumerate(chain(*WAITING_FILES, LONGEST_FILES))}
    items.sort(
        key=lambda item: (not item.get_closest_marker("alone"), places.get(item.path.stem, len(places)))
    )


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests marked `thorough`")


def pytest_generate_tests(metafunc):
    """A test that takes `capture` runs once for each capture. `real_log` adds the logs of the studies."""
    if "capture" in metafunc.fixturenames:
        metafunc.parametrize("capture", _cases(_captures()))
    if "real_log" in metafunc.fixturenames:
        of_studies = sorted(path for path in STUDIES.rglob("*") if path.suffix in (".txt", ".gz"))
        last_of_each = {log.relative_to(STUDIES).parts[0]: log for log in of_studies}.values()
        others = set(of_studies) - set(last_of_each)
        metafunc.parametrize("real_log", _cases(_captures() + of_studies, others), scope="module")


def _captures():
    return sorted(path for path in CAPTURES.glob("*") if path.suffix in (".txt", ".plist"))


def _cases(logs, only_thorough=()):
    return [
        pytest.param(log, id=log.name, marks=pytest.mark.thorough if log in only_thorough else [])
        for log in logs
    ] or [pytest.param(None, marks=pytest.mark.skip(reason=NO_CAPTURES), id="absent")]


# First, so that the wait does not count against the test's timeout.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """While a test marked `alone` runs, the other workers wait."""
    if not hasattr(item.config, "workerinput"):
        return (yield)
    queue, cores = (_lock_file(item.config, name) for name in ("queue", "cores"))
    alone = item.get_closest_marker("alone")
    # Without the queue, overlapping tests could keep the cores from it for ever.
    fcntl.flock(queue, fcntl.LOCK_EX)
    fcntl.flock(cores, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
    # Such tests follow each other. Any other test between two of them would have the cores to itself.
    if not (alone and nextitem and nextitem.get_closest_marker("alone")):
        fcntl.flock(queue, fcntl.LOCK_UN)
    try:
        return (yield)
    finally:
        fcntl.flock(cores, fcntl.LOCK_UN)


@cache
def _lock_file(config, name):
    return os.open(Path(config.option.basetemp).parent / f"{name}.lock", os.O_CREAT | os.O_WRONLY)


def pytest_runtest_setup(item):
    # Not $CI, which a user's shell or another service may set.
    if item.get_closest_marker("ci_only") and not os.environ.get("COREWATT_CI"):
        pytest.skip("runs only under .ci/run")
    if item.get_closest_marker("thorough") and not item.config.getoption("thorough"):
        pytest.skip("runs with --thorough")


@pytest.fixture(scope="session")
def captures():
    if not CAPTURES.is_dir():
        pytest.skip(NO_CAPTURES)
    return CAPTURES


@pytest.fixture(scope="session", name="studies")
def real_studies():
    if not STUDIES.is_dir():
        pytest.skip("real studies are not at ../shared/studies, or beside $COREWATT_CAPTURES")
    return STUDIES


@pytest.fixture
def undrawn(monkeypatch):
    """For a test of a report that never looks at its figures, which take most of its time."""
    from corewatt.analysis.figures.chart import DrawnChart

    monkeypatch.setattr(DrawnChart, "render", lambda chart, formats, size: dict.fromkeys(formats, b""))


@pytest.fixture(scope="session", autouse=True)
def warm_python(pytestconfig):
    with closing(WarmPython(os.environ.get("COREWATT_WARM_PYTHON"))) as python:
        # A forked job skips Python's own start and end, where a signal may also land.
        Job.warm_python = None if pytestconfig.getoption("thorough") else python
        yield python


@pytest.fixture
def cli(tmp_path, warm_python):
    """Run the real command in the test's own folder, and check its exit status.

    With `fresh=True`, a changed variable other than `PATH` and `TMPDIR`, or a keyword for `subprocess.run`
    other than `stdin` and `text`, it gets a new interpreter. `largest_file` is a limit in bytes, as a full
    disk would set.
    """

    def run(*arguments, status=0, fresh=False, largest_file=None, **keywords):
        words = list(map(str, arguments))
        if fresh or keywords.keys() - {"stdin", "text"} or not warm_python.can_run():
            keywords = {"cwd": tmp_path, "text": True, **keywords}
            if largest_file:
                keywords["preexec_fn"] = partial(limit_files, largest_file)
            if "input" not in keywords:
                keywords.setdefault("stdin", subprocess.DEVNULL)
            command = [sys.executable, "-m", "corewatt", *words]
            done = subprocess.run(command, capture_output=True, check=False, **keywords)
        else:
            done = warm_python.run(words, tmp_path, largest_file=largest_file, **keywords)
        assert "Traceback" not in str(done.stderr), done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
