import pytest

from tests.fuzz import run


@pytest.mark.ci_only
def test_a_short_fuzzing_run_finds_nothing(tmp_path):
    built = run.build(tmp_path)
    assert built.returncode == 0, built.stderr
    done = run.fuzz(tmp_path, ["-seed=1", "-runs=20000"], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Done 20000 runs" in done.stderr
