import signal
import subprocess
import sys
import threading
import time

import pytest

import corewatt
from tests.support.powermetrics_stand_in import install, uptime_ns
from tests.support.processes import Job

SIMULATED = "simulate:m4-pro"


def test_a_mark_covers_the_windows_in_which_its_code_drew_power(tmp_path):
    edges = tmp_path / "edges"
    stand_in = install(tmp_path, edges_file=str(edges), idle_mw=200, busy_mw=8000)
    with corewatt.record(tmp_path / "rec", powermetrics=stand_in, interval_s=0.05) as r, r.mark("inference"):
        edges.write_text(f"{uptime_ns()}\n{uptime_ns() + 10**9}\n")
        time.sleep(1)
    samples = r.recording.samples
    assert samples[samples.label == "inference"].cpu_power_mw.median() == 8000
    assert samples.cpu_power_mw.iloc[[0, -1]].tolist() == [200, 200]


def test_a_recording_without_a_path_runs_specs_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with corewatt.record(source=SIMULATED, seed=3) as r:
        r.idle(1)
        with r.mark("both"):
            r.run("float:threads=2,seconds=1", "neon:qos=background,seconds=1")
        assert r.recording.status == "recording"
    assert list(tmp_path.iterdir()) == []
    assert (r.recording.simulated, r.recording.status) == (True, "complete")
    assert r.recording.runs.role.tolist() == ["idle", "load", "load", "mark"]
    assert r.recording.runs.trial[1] == r.recording.runs.trial[2]
    assert len(r.recording.dvfs) > 0


def test_an_exception_passes_through_and_the_recording_is_kept(tmp_path):
    with (
        pytest.raises(ZeroDivisionError),
        corewatt.record(tmp_path / "rec", source="none") as r,
        r.mark("bad"),
    ):
        raise ZeroDivisionError
    assert (r.recording.status, r.recording.runs.interrupted.tolist()) == ("interrupted", [True])


def test_a_change_of_directory_does_not_lose_the_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with corewatt.record("rec", source=SIMULATED) as r:
        monkeypatch.chdir(tmp_path.parent)
        r.wait(2)
    assert corewatt.open(tmp_path / "rec").status == r.recording.status == "complete"


def test_recording_works_outside_the_main_thread(tmp_path):
    def work():
        with corewatt.record(tmp_path / "rec", source=SIMULATED) as r:
            r.idle(1)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert corewatt.open(tmp_path / "rec").status == "complete"


@pytest.mark.parametrize("repeat", ["first", 0.5, -1, 2**40])
def test_a_repeat_that_no_table_could_hold_is_refused(repeat):
    with corewatt.record(source="simulate:m1") as r, pytest.raises(corewatt.CorewattError, match="repeat"):
        r.run("float:seconds=0.1", repeat=repeat)


def test_a_mark_after_the_end_is_refused():
    with corewatt.record(source=SIMULATED) as r:
        pass
    with pytest.raises(corewatt.CorewattError, match="inside the `with` block"), r.mark("late"):
        pass


def test_python_code_on_a_simulated_machine_gets_a_warning():
    with corewatt.record(source=SIMULATED) as r, r.mark("real code"):
        sum(range(1000))
    assert "mark-not-simulated" in [each.code for each in r.recording.warnings]


def test_sigterm_finishes_the_recording_and_then_ends_the_script(tmp_path):
    script = """
import corewatt, time
with corewatt.record("rec", source="none") as r, r.mark("work"):
    print("ready", flush=True)
    time.sleep(100)
"""
    with Job("-c", script, launcher=[sys.executable], cwd=tmp_path) as job:
        job.expect("ready")
        job.process.terminate()
        assert job.finish() == -signal.SIGTERM
    assert corewatt.open(tmp_path / "rec").runs.label.tolist() == ["work"]


def test_a_forked_worker_still_dies_quietly_of_sigterm():
    script = """
import corewatt, multiprocessing, time
fork = multiprocessing.get_context("fork")
started = fork.Event()
with corewatt.record(source="none") as r:
    worker = fork.Process(target=lambda: (started.set(), time.sleep(100)))
    worker.start()
    started.wait()
    worker.terminate()
    worker.join()
print(worker.exitcode, r.recording.status)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("-15 complete\n", "")


def test_recording_does_not_load_pandas_into_the_measured_program():
    script = "import sys, corewatt\nwith corewatt.record(source='none'): print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.chdir(tmp_path)
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "corewatt")
    yield shell
    InteractiveShell.clear_instance()


def test_the_magic_runs_the_cell_in_the_notebook_and_shows_its_energy(shell, capsys):
    cell = 'r.run("float:threads=4,seconds=2")\nanswer = 42\nanswer + 1'
    done = shell.run_cell(f"%%corewatt --source {SIMULATED} --as r -o kept.cw --label 'four threads'\n{cell}")
    assert (done.result, shell.user_ns["answer"]) == (43, 42)
    assert "four threads" in corewatt.open("kept.cw").runs.label.tolist()
    shown = capsys.readouterr().out
    assert "Energy of each run" in shown
    assert "SIMULATED" in shown


def test_the_magic_passes_on_the_cells_own_error(shell):
    done = shell.run_cell("%%corewatt --source none --idle 0\n1 / 0")
    assert isinstance(done.error_in_exec, ZeroDivisionError)
    assert shell.user_ns["cw"].recording.status == "interrupted"


def test_the_magic_reports_a_wrong_option_without_running_the_cell(shell, capsys):
    shell.run_cell("%%corewatt -i 100\nran = True")
    assert "needs a unit" in capsys.readouterr().err
    assert "ran" not in shell.user_ns
