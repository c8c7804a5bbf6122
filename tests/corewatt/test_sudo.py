"""Recording as an unprivileged user under the real sudo, and on a disk that really fills."""

import os
import subprocess
import termios

import psutil
import pytest

import corewatt
from corewatt.collector.recorder import spool
from tests.support.powermetrics_stand_in import install, read_truth, uptime_ns
from tests.support.processes import Job, until
from tests.support.throwaway_user import throwaway_user

pytestmark = pytest.mark.ci_only

PROMPT = "powermetrics needs root. Password for"


@pytest.fixture(scope="module")
def account():
    with throwaway_user() as user:
        yield user


class Desk:
    """One test's folders: the user's own, and root's, which holds the stand-in."""

    def __init__(self, user):
        self.user, self.home, self.tools = user, user.new_folder(), user.new_folder(owned=False)
        self.rec = self.home / "rec"
        self.corewatt = [user.python, "-m", "corewatt"]
        self.anything = f"{user.name} ALL = (root) ALL"

    def stand_in(self, **settings):
        return install(self.tools, python=self.user.python, needs_root=True, **settings)

    def start(self, *arguments, launcher=None, terminal=False, **environment):
        identity = self.user.identity(self.home, **environment)
        return Job(*arguments, launcher=launcher or self.corewatt, terminal=terminal, **identity)

    def record(self, *arguments, settings=None, **keywords):
        stand_in = self.stand_in(**(settings or {}))
        return self.start("record", "-o", "rec", "--powermetrics", stand_in, "--sudo", *arguments, **keywords)

    def give_password(self, job, prompt=PROMPT):
        job.expect(prompt)
        job.type(self.user.password.encode() + b"\n")

    def let_it_record(self, job, samples):
        job.expect("Recording to")
        until(lambda: len(read_truth(self.tools)[1]) >= samples)
        job.look()

    def owners(self):
        return {(path.stat().st_uid, path.stat().st_gid) for path in self.home.rglob("*")}


@pytest.fixture
def desk(account):
    desk = Desk(account)
    account.allow(desk.anything)
    return desk


@pytest.fixture(params=["use_pty", "!use_pty"])
def either_desk(desk, request):
    desk.user.allow(f"Defaults:{desk.user.name} {request.param}", desk.anything)
    return desk


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "closed terminal", "kill -9"])
def test_any_ending_keeps_the_samples_and_leaves_no_root_process(either_desk, ending):
    desk = either_desk
    with desk.record("--load", "float:seconds=200", terminal=True) as job:
        desk.give_password(job)
        desk.let_it_record(job, 14)
        (started,), _ = read_truth(desk.tools)
        assert started["euid"] == 0
        assert started["pid"] in [each.pid for each in job.family]
        # In raw mode, which use_pty can set, a progress bar or `watch` would be garbled.
        _, output_modes, _, local_modes, *_ = termios.tcgetattr(job.terminal)
        assert output_modes & termios.OPOST
        assert local_modes & termios.ECHO
        ended_ns = uptime_ns()
        job.end(ending)
        job.finish()
    assert job.output().count(PROMPT) == 1
    recording = corewatt.open(desk.rec)
    due = [each for each in read_truth(desk.tools)[1] if each["written_ns"] < ended_ns - 1e9]
    assert len(recording.samples) >= len(due) > 0
    assert recording.status == "interrupted"
    assert desk.owners() == {(desk.user.uid, desk.user.gid)}


@pytest.mark.parametrize("ending", ["ctrl-c", "kill -9", "noticed"])
def test_a_hung_root_process_that_ignores_signals_is_still_ended(either_desk, ending):
    desk = either_desk
    with desk.record(settings={"fault": "hang-deaf", "fault_after": 2}, terminal=True) as job:
        desk.give_password(job)
        desk.let_it_record(job, 2)
        until(lambda: len(corewatt.open(desk.rec).samples) == 2)
        if ending != "noticed":
            job.end(ending)
        assert job.finish() == {"ctrl-c": 0, "kill -9": -9, "noticed": 1}[ending]
    assert ("stopped answering" in job.output()) == (ending == "noticed")
    assert len(corewatt.open(desk.rec).samples) == 2


def test_a_root_powermetrics_that_dies_is_quoted(either_desk):
    desk = either_desk
    with desk.record(settings={"fault": "exit", "fault_after": 5}, terminal=True) as job:
        desk.give_password(job)
        assert job.finish() == 1
    assert "told to fail" in job.output()
    assert len(corewatt.open(desk.rec).samples) == 5


def test_a_hung_root_process_whose_sudo_was_killed_is_named_with_the_remedy(desk):
    desk.user.allow(f"Defaults:{desk.user.name} !use_pty", desk.anything)
    with desk.record(settings={"fault": "hang", "fault_after": 2}, terminal=True) as job:
        desk.give_password(job)
        desk.let_it_record(job, 2)
        pid = read_truth(desk.tools)[0][0]["pid"]
        psutil.Process(pid).parent().kill()
        job.end("ctrl-c")
        job.expect(f"sudo kill -9 {pid}")
        assert job.process.wait(60) == 1
    assert len(corewatt.open(desk.rec).samples) == 2


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm"])
def test_giving_up_at_the_prompt_restores_the_terminal_and_leaves_nothing(desk, ending):
    with desk.record(terminal=True) as job:
        job.expect(PROMPT)
        job.look()
        job.end(ending)
        assert job.finish() == 1
        assert termios.tcgetattr(job.terminal)[3] & termios.ECHO
    assert "Interrupted." in job.output()
    assert not desk.rec.exists()


def test_a_mistyped_password_is_asked_for_again(desk):
    with desk.record("--samples", "2", terminal=True) as job:
        job.expect(PROMPT)
        job.type(b"wrong\n")
        until(lambda: job.output().count(PROMPT) == 2)
        assert "try again" in job.output()
        desk.give_password(job)
        assert job.finish() == 0


def test_the_recording_outlives_sudos_ticket(desk):
    with desk.record("--samples", "12", terminal=True) as job:
        desk.give_password(job)
        job.expect("Recording to")
        desk.user.forget_password()
        assert job.finish() == 0
    assert job.output().count(PROMPT) == 1


def test_without_a_terminal_it_fails_with_the_remedy_and_makes_nothing(desk):
    with desk.record() as job:
        assert job.finish() == 1
    assert "SUDO_ASKPASS" in job.output()
    assert "doctor --sudoers" in job.output()
    assert not desk.rec.exists()


@pytest.mark.parametrize("right", [True, False])
def test_an_askpass_helper_serves_where_there_is_no_terminal(desk, right):
    helper = desk.tools / "askpass"
    helper.write_text(f"#!/bin/sh\necho {desk.user.password if right else 'wrong'}\n")
    helper.chmod(0o755)
    desk.user.allow(f"Defaults:{desk.user.name} passwd_tries=1", desk.anything)
    with desk.record("--samples", "2", SUDO_ASKPASS=str(helper)) as job:
        assert job.finish() == (0 if right else 1)
    assert ("sudo refused" in job.output()) != right
    assert desk.rec.exists() == right


def test_python_takes_the_helper_as_an_argument(desk):
    helper = desk.tools / "askpass"
    helper.write_text(f"#!/bin/sh\necho {desk.user.password}\n")
    helper.chmod(0o755)
    keywords = f"powermetrics={str(desk.stand_in())!r}, sudo=True, askpass={str(helper)!r}"
    script = f"import corewatt\nwith corewatt.record('rec', {keywords}): pass"
    with desk.start("-c", script, launcher=[desk.user.python]) as job:
        assert job.finish() == 0
    assert len(corewatt.open(desk.rec).samples) > 0


def test_the_printed_rule_lets_corewatt_record_with_those_arguments_only(desk):
    with desk.start("doctor", "--sudoers", "--powermetrics", desk.stand_in()) as job:
        assert job.finish() == 0
    desk.user.allow(desk.anything, job.output().splitlines()[0])
    with desk.record("--samples", "2") as job:
        assert job.finish() == 0
    with desk.record("--samples", "2", "--force", "-i", "0.2") as job:
        assert job.finish() == 1
    assert "needs root" in job.output()
    assert len(corewatt.open(desk.rec).samples) == 2


def test_the_stand_in_gets_no_sudo_unless_asked(desk):
    with desk.start("record", "-o", "rec", "--powermetrics", desk.stand_in()) as job:
        assert job.finish() == 1
    assert "superuser" in job.output()
    assert "Add --sudo" in job.output()


def test_under_sudo_only_powermetrics_is_root(either_desk):
    desk = either_desk
    command = ["--", "sh", "-c", "id -u > who; id -ru >> who"]
    with desk.record(*command, launcher=["sudo", *desk.corewatt], terminal=True) as job:
        desk.give_password(job, "password for")
        assert job.finish() == 0, job.output()
    assert read_truth(desk.tools)[0][0]["euid"] == 0
    assert (desk.home / "who").read_text().split() == [str(desk.user.uid)] * 2
    assert desk.owners() == {(desk.user.uid, desk.user.gid)}


def test_under_sudo_any_command_or_script_writes_the_users_files(desk):
    desk.user.allow(f"{desk.user.name} ALL = (root) NOPASSWD: ALL")
    log = [desk.stand_in(), "-f", "plist", "-i", "10", "-n", "2", "-o", desk.tools / "log.plist"]
    subprocess.run(log, check=True)
    with desk.start("import", log[-1], "-o", "imported", launcher=["sudo", *desk.corewatt]) as job:
        assert job.finish() == 0, job.output()
    script = "import corewatt\nwith corewatt.record('rec', source='none'): pass"
    with desk.start("-c", script, launcher=["sudo", desk.user.python]) as job:
        assert job.finish() == 0, job.output()
    assert {path.name for path in desk.home.iterdir()} == {"imported", "rec"}
    assert desk.owners() == {(desk.user.uid, desk.user.gid)}


@pytest.mark.parametrize("ending", ["ctrl-c", "closed terminal", "kill -9"])
def test_the_power_mode_is_restored_after_sudos_ticket_has_gone(either_desk, ending):
    desk = either_desk
    mode, pmset = desk.tools / "mode", desk.tools / "pmset"
    mode.write_text("powermode 0\n")
    pmset.write_text(f'#!/bin/sh\nif [ "$1" = -g ]; then cat {mode}; else echo "$2 $3" > {mode}; fi\n')
    pmset.chmod(0o755)
    script = f"""
import pathlib, time
from corewatt.collector.system import macos
from corewatt.collector.system import power_mode
macos.PMSET = pathlib.Path({str(pmset)!r})
switch = power_mode.PowerModeSwitch(None)
try:
    input("ready")
    switch.switch("low")
    print("switched")
    time.sleep(100)
except KeyboardInterrupt:
    switch.close()
"""
    with desk.start("-c", script, launcher=[desk.user.python], terminal=True) as job:
        desk.give_password(job, "Changing the power mode needs root")
        job.expect("ready")
        desk.user.forget_password()
        job.type(b"\n")
        job.expect("switched")
        assert mode.read_text() == "powermode 1\n"
        job.look()
        job.end(ending)
        job.finish()
    assert mode.read_text() == "powermode 0\n"


@pytest.fixture
def small_disk(either_desk):
    home, size = either_desk.home, spool.RESERVE_BYTES + (4 << 20)
    options = f"size={size},uid={either_desk.user.uid}"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "corewatt-test", home], check=True)
    yield either_desk
    subprocess.run(["umount", home], check=True)


@pytest.mark.parametrize("left_bytes", [spool.RESERVE_BYTES, 0], ids=["to the reserve", "to the last byte"])
def test_a_disk_that_fills_leaves_a_recording_that_opens(small_disk, left_bytes):
    desk = small_disk
    with desk.record("--load", "float:seconds=200", terminal=True) as job:
        desk.give_password(job)
        desk.let_it_record(job, 14)
        filled_ns = uptime_ns()
        free = os.statvfs(desk.home)
        size = free.f_bavail * free.f_frsize - left_bytes
        subprocess.run(f"head -c {size} /dev/zero > filler", shell=True, cwd=desk.home, check=False)
        assert job.finish() == 1
    assert "Free some space" in job.output()
    recording = corewatt.open(desk.rec)
    due = [each for each in read_truth(desk.tools)[1] if each["written_ns"] < filled_ns - 1e9]
    assert (recording.status, len(recording.samples) >= len(due)) == ("interrupted", True)
