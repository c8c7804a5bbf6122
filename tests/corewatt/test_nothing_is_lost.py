"""--force, a full disk and a kill cost a user nothing of their own."""

import gzip
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import corewatt
from corewatt.collector.store import raw

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.cw"
LOG = b"".join(raw.read_stream(FIXTURE / "raw" / "000.zst"))
SIMULATED = ["--source", "simulate:m1"]
RECORDERS = {
    "record": ["record", *SIMULATED, "--duration", "1"],
    "import": ["import", "log.plist"],
    "sweep": ["sweep", "quick", *SIMULATED],
    "measure": ["measure", *SIMULATED, "-r", "2", "float:loops=1e7"],
    "watch": ["watch", "log.plist", "--speed", "1000"],
}
MINE = ["notes.md", ".git/HEAD", "raw/readme.txt", "mine.parquet", "export/wide.csv"]


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "log.plist").write_bytes(LOG)


def contents(folder):
    return {str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def add_my_files(folder):
    for name in MINE:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


@pytest.mark.parametrize("command", RECORDERS)
def test_another_programs_recording_json_does_not_make_a_folder_replaceable(cli, tmp_path, command):
    add_my_files(tmp_path / "proj")
    (tmp_path / "proj/recording.json").write_text('{"take": 3}')
    before = contents(tmp_path / "proj")
    assert "not even --force" in cli(*RECORDERS[command], "-o", "proj", "--force", status=1).stderr
    assert contents(tmp_path / "proj") == before


@pytest.mark.parametrize("command", RECORDERS)
def test_force_replaces_a_recording_and_spares_the_files_kept_in_it(cli, tmp_path, command):
    old = shutil.copytree(FIXTURE, tmp_path / "v.cw")
    shutil.copy(old / "raw/000.zst", old / "raw/001.zst")
    add_my_files(old)
    cli(*RECORDERS[command], "-o", "v.cw", "--force")
    new = corewatt.open(old)
    assert (new.status, new.id == corewatt.open(FIXTURE).id) == ("complete", False)
    assert not (old / "raw/001.zst").exists()
    assert [(old / name).read_text() for name in MINE] == ["mine"] * len(MINE)


def test_force_does_not_follow_a_link_into_another_recording(cli, tmp_path):
    other = shutil.copytree(FIXTURE, tmp_path / "other.cw")
    linked = shutil.copytree(FIXTURE, tmp_path / "v.cw", ignore=shutil.ignore_patterns("raw"))
    (linked / "raw").symlink_to(other / "raw")
    cli(*RECORDERS["record"], "-o", "v.cw", "--force")
    assert contents(other) == contents(FIXTURE)


@pytest.mark.parametrize(
    "arguments",
    [
        "import v.cw/raw/000.zst -o v.cw",
        "import link.zst -o v.cw",
        "import - -o v.cw",
        "watch v.cw/raw/000.zst -o v.cw",
        "export v.cw --format perfetto -o v.cw/events.jsonl",
        "analyze energy v.cw --csv v.cw/tasks.parquet",
    ],
)
def test_no_command_replaces_its_own_input(cli, tmp_path, arguments):
    stored = shutil.copytree(FIXTURE, tmp_path / "v.cw")
    (tmp_path / "link.zst").symlink_to(stored / "raw/000.zst")
    with (stored / "raw/000.zst").open("rb") as stream:
        status = 1 if arguments.startswith(("export", "analyze")) else 2
        assert "not even --force" in cli(*arguments.split(), "--force", stdin=stream, status=status).stderr
    assert contents(stored) == contents(FIXTURE)


def test_nor_does_a_pipe_or_a_load_hide_that_it_is_the_input(cli, tmp_path):
    stored = shutil.copytree(FIXTURE, tmp_path / "v.cw")
    cli("import", "-", "-o", "v.cw", "--force", input=LOG, text=False, status=2)
    cli(
        "record",
        "-o",
        "v.cw",
        "--force",
        "--source",
        "none",
        "--load",
        "hash:file=v.cw/raw/000.zst",
        status=2,
    )
    assert contents(stored) == contents(FIXTURE)


def test_a_log_kept_inside_the_recording_outlives_its_own_import(cli, tmp_path):
    stored = shutil.copytree(FIXTURE, tmp_path / "v.cw")
    (stored / "log.plist").write_bytes(LOG)
    cli("import", "v.cw/log.plist", "-o", "v.cw", "--force")
    assert (stored / "log.plist").read_bytes() == LOG


def test_an_export_counts_the_same_log_once(cli, tmp_path):
    (tmp_path / "same.gz").write_bytes(gzip.compress(LOG))
    done = cli("export", "log.plist", "same.gz", "--format", "csv", "-o", "wide.csv")
    assert "duplicate-input" in done.stderr
    assert len(pd.read_csv(tmp_path / "wide.csv")) == 11


@pytest.mark.parametrize(
    "arguments",
    [
        "import log.plist -o out.cw",
        "export log.plist --format csv -o out.csv",
        "export log.plist --format csv -o out.tables",
        "export log.plist --format perfetto -o out.pftrace",
    ],
)
def test_a_disk_without_room_is_named_by_the_output(cli, tmp_path, arguments):
    done = cli(*arguments.split(), largest_file=500, status=1)
    assert f"{arguments.split()[-1]} cannot be written: File too large" in done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["log.plist"]


def test_the_next_import_removes_a_killed_ones_draft_but_not_a_running_ones(cli, tmp_path):
    def drafts():
        return list(tmp_path.glob(".corewatt-*/recording/raw"))

    command = [sys.executable, "-m", "corewatt", "import", "-", "-o", "killed.cw"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as running:
        running.stdin.write(LOG[:100])
        running.stdin.flush()
        while not drafts():
            time.sleep(0.02)
        cli("import", "log.plist", "-o", "a.cw")
        assert drafts()
        running.send_signal(signal.SIGKILL)
    cli("import", "log.plist", "-o", "b.cw")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.cw", "b.cw", "log.plist"]
