"""Where a Mac's terminals differ from Linux's."""

import sys
import termios

import corewatt
from tests.support.macos.python import as_on_a_mac
from tests.support.powermetrics_stand_in import install
from tests.support.processes import Job, until

WATCH = ["watch", "--source", "simulate:m4-pro"]


def test_a_hang_up_is_a_clean_ending_though_the_terminal_still_counts_as_one(tmp_path):
    arguments = ["record", "--powermetrics", install(tmp_path), "-o", tmp_path / "rec", "--duration", "200"]
    # Buffered, as for a user: output that cannot be flushed at the end turns the status into 120.
    environment = as_on_a_mac(tmp_path / "mac") | {"PYTHONUNBUFFERED": ""}
    with Job(*arguments, terminal=True, env=environment) as job:
        job.expect("Recording to")
        job.look()
        job.hang_up()
        assert job.finish() == 1
    assert corewatt.open(tmp_path / "rec").status == "interrupted"


def test_watch_leaves_every_flag_of_the_terminal_as_it_was(tmp_path):
    # The shell keeps the terminal open, so that its settings can still be read.
    shell = ["sh", "-c", 'read go; "$@"; echo ended $?; read done', "sh", sys.executable, "-m", "corewatt"]
    with Job(*WATCH, launcher=shell, terminal=True, env=as_on_a_mac(tmp_path / "mac")) as job:
        before = termios.tcgetattr(job.terminal)
        job.type(b"\n")
        until(lambda: job.output() is None or not termios.tcgetattr(job.terminal)[3] & termios.ICANON)
        job.type(b"q")
        job.expect("ended 0")
        assert termios.tcgetattr(job.terminal) == before
