import signal

import pytest

import corewatt
from corewatt.collector.experiments.plans import builtin_names
from corewatt.collector.store.event_file import read_events
from tests.support.processes import Job, until

SIMULATED = ["--source", "simulate:m1"]
TIMINGS = """gap_s = 0
[wait]
[[experiment]]
load = {kernel = ["int", "float", "empty"], threads = [1, 2], seconds = 0.3, duty = 0.1}
"""


def test_a_printed_plan_previews_as_the_built_in_one_and_nothing_is_written(cli, tmp_path):
    assert set(builtin_names()) <= set(cli("sweep", "--list").stdout.split())
    (tmp_path / "quick.toml").write_text(cli("sweep", "quick", "--print").stdout)
    preview = cli("sweep", "quick.toml", "--dry-run", "-o", "rec", *SIMULATED).stdout
    assert preview == cli("sweep", "quick", "--dry-run", *SIMULATED, fresh=True).stdout
    assert preview.count("float:threads=") == 8
    assert "Time: about 0:00:" in preview
    assert not (tmp_path / "rec").exists()


def test_a_sweep_shows_progress_and_never_overwrites_unasked(cli):
    done = cli("sweep", "quick", "-o", "rec", *SIMULATED)
    assert "SIMULATED" in done.stderr
    assert "[1/10" in done.stderr
    assert "--resume" in cli("sweep", "quick", "-o", "rec", *SIMULATED, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["quick"], "-o"),
        (["quik", "-o", "r"], "quick"),
        (["quick", "-o", "r", "--resume", "--force"], "only one"),
    ],
)
def test_a_wrong_call_gets_one_message(cli, arguments, said):
    assert said in cli("sweep", *arguments, status=2).stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_real_timings_survive_a_signal_and_resume(cli, tmp_path, ending):
    (tmp_path / "timings.toml").write_text(TIMINGS)
    arguments, path = ["sweep", "timings.toml", "-o", "rec", "--source", "none"], tmp_path / "rec"
    with Job(*arguments, cwd=tmp_path) as job:
        until(
            lambda: job.process.poll() is not None or any("plan_trial" in each for each in read_events(path))
        )
        job.process.send_signal(ending)
        job.finish()
    assert ("--resume" in job.output()) == (ending == signal.SIGTERM)
    assert corewatt.open(path).status == "interrupted"
    assert " left] " in cli(*arguments, "--resume").stderr
    recording = corewatt.open(path)
    runs = recording.runs[~recording.runs.interrupted]
    assert len(runs) == runs.spec.nunique() == 6
    assert (runs.end_s - runs.start_s > 0.29).all()
    assert (recording.status, len(recording.samples)) == ("complete", 0)
