"""corewatt works for somebody who has no checkout, and in a fresh clone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.ci_only, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv") or ROOT / ".tools" / "bin" / "uv"


def run(*command, cwd):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "VIRTUAL"))
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_demo_ended_well(printed, folder):
    assert "slope" in printed
    last = printed.splitlines()[-1]
    assert "SIMULATED" in last
    assert "SIMULATED" in (folder / last.split()[-1]).read_text(encoding="utf-8")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_and_a_load_run_outside_the_checkout(tmp_path, origin):
    if origin == "wheel":
        # With neither --wheel nor --sdist, the wheel is built from the sdist, which checks that too.
        run(UV, "build", "--python", sys.executable, "-o", tmp_path, ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(UV, "pip", "install", "--python", "env", package, cwd=tmp_path)
    corewatt = tmp_path / "env" / "bin" / "corewatt"
    assert_demo_ended_well(run(corewatt, "demo", cwd=tmp_path), tmp_path)
    assert "float" in run(corewatt, "load", "float:loops=1000", cwd=tmp_path)


def test_make_demo_works_in_a_fresh_clone_and_leaves_it_clean(tmp_path):
    run("git", "clone", "--quiet", ROOT, ".", cwd=tmp_path)
    assert_demo_ended_well(run("make", "demo", cwd=tmp_path), tmp_path)
    assert run("git", "status", "--porcelain", cwd=tmp_path) == ""
