"""The commands down their macOS branches, Python and C, as an ordinary user under the real sudo."""

import json
import os

import pytest

import corewatt
from corewatt.collector.loads.checks import MAX_LOADS_AT_ONCE
from tests.support import powermetrics_stand_in
from tests.support.macos import native, python
from tests.support.macos.tools import M4_PRO
from tests.support.powermetrics_stand_in import read_truth, uptime_ns
from tests.support.processes import Job, is_running, until
from tests.support.throwaway_user import throwaway_user

pytestmark = pytest.mark.ci_only

#: As a Mac's shell starts a program.
SHELL = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"]


class Mac:
    """A user whose Python and harness take Linux for macOS. The tools keep their files in `state`."""

    def __init__(self, user):
        self.user, self.packages = user, user.root / "packages"
        native.build(self.packages / "native")
        for link in filter(os.path.islink, list((self.packages / "native").iterdir())):
            link.unlink()
            link.symlink_to(self.packages / "corewatt" / "native" / link.name)
        # On a Mac it is long, and behind the link from /var to /private/var.
        (user.root / "var").symlink_to(user.new_folder())
        self.temporary = user.root / "var" / "folders" / "zz" / ("x" * 30) / "T"
        self.temporary.mkdir(parents=True)
        os.chown(self.temporary, user.uid, user.gid)
        self.home = user.new_folder()

    def begin_test(self):
        self.folder, self.state = self.user.new_folder(), self.user.new_folder()
        self.tools = python.install(self.packages, self.state)
        (self.tools / "truth.jsonl").unlink(missing_ok=True)
        powermetrics_stand_in.install(self.tools, python=self.user.python, needs_root=True)
        self.user.allow(f"Defaults:{self.user.name} use_pty", f"{self.user.name} ALL = (root) ALL")

    def start(self, *arguments, sudo=False):
        """On a terminal."""
        identity = self.user.identity(self.home, TMPDIR=f"{self.temporary}/") | {"cwd": self.folder}
        launcher = [*SHELL, *(["sudo"] if sudo else []), self.user.python, "-m", "corewatt"]
        return Job(*arguments, launcher=launcher, terminal=True, **identity)

    def give_password(self, job):
        job.expect("assword for")
        job.type(self.user.password.encode() + b"\n")

    def run(self, *arguments, password=True, sudo=False):
        with self.start(*arguments, sudo=sudo) as job:
            if password:
                self.give_password(job)
            assert job.finish() == 0, job.output()
        return job.output()


@pytest.fixture(scope="module")
def installed():
    with throwaway_user() as user:
        yield Mac(user)


@pytest.fixture
def mac(installed):
    installed.begin_test()
    return installed


def json_in(screen):
    return json.JSONDecoder().raw_decode(screen[screen.index("{\r\n") :])[0]


def warning_codes(recording):
    return {each.code for each in recording.warnings}


def test_doctor_finds_a_mac_that_can_record(mac):
    checks = json_in(mac.run("doctor", "--json"))["checks"]
    passed = {each["name"]: each["detail"] for each in checks if each["status"] == "ok"}
    assert {"power", "sleep", "powermetrics", "recording", "power readings", "loads"} <= set(passed)
    assert "M4 Pro" in passed["machine"]
    assert "through sudo" in passed["root"]
    assert list(mac.temporary.iterdir()) == []


def test_the_demo_records_the_machine_and_reports(mac):
    # Two cores, since the demo runs a trial for each.
    (mac.state / "sysctl.txt").write_text(M4_PRO.replace("cpu: 10", "cpu: 1").replace("cpu: 4", "cpu: 1"))
    assert "The demo is simulated" not in mac.run("demo")
    recording = corewatt.open(mac.folder / "corewatt-demo" / "quick.cw")
    assert (recording.source, recording.status) == ("powermetrics", "complete")
    assert sorted(recording.runs.threads.dropna()) == [1, 2]
    assert (mac.folder / "corewatt-demo" / "index.html").exists()


def test_measure_gives_the_time_and_energy_of_a_command(mac):
    (result,) = json_in(mac.run("measure", "sleep 0.3", "--runs", "2", "-w", "0", "--json"))["results"]
    assert result["estimates"]["seconds"]["value"] >= 0.3
    assert "energy_j" in result["estimates"]


def test_storage_bypasses_the_cache_and_sets_a_policy(mac):
    tests = ["--test=speed", "--files=4", "--largest=3MB", "--test=task", "--task-size=2MB"]
    mac.run("storage", ".", *tests, "--policy=utility", "-o", "rec", password=False)
    recording = corewatt.open(mac.folder / "rec")
    assert recording.runs.kernel.tolist() == ["storage", "storage", "compress"]
    written = json.loads(recording.runs.details[0])
    assert (written["cache_bypassed"], written["policy"]) == (True, "utility")
    assert not warning_codes(recording) & {"io-policy-mapped", "drive-not-flushed"}
    assert [path.name for path in mac.folder.iterdir()] == ["rec"]


@pytest.mark.parametrize("sudo", [False, True], ids=["corewatt", "sudo corewatt"])
def test_a_recording_that_runs_its_course_holds_a_macs_details(mac, sudo):
    loads = ["--load", "float:seconds=0.6,qos=utility,dispatch=gcd", "--load", "int:seconds=0.6,demote=0.1"]
    mac.run("record", "-o", "rec", *loads, sudo=sudo)
    recording = corewatt.open(mac.folder / "rec")
    assert (recording.status, recording.machine.power_source) == ("complete", "ac")
    assert recording.runs.qos.tolist() == [17, 33]
    assert not warning_codes(recording) & {"qos-as-nice", "qos-differs", "demote-failed", "sleep-not-held"}
    assert (mac.state / "policies").read_text().startswith("-b -p ")
    assert {path.stat().st_uid for path in mac.folder.rglob("*")} == {mac.user.uid}


@pytest.mark.parametrize(
    ("ending", "status"), [("ctrl-c", 1), ("sigterm", 1), ("closed terminal", 1), ("kill -9", -9)]
)
def test_any_other_ending_keeps_the_samples_and_leaves_no_process(mac, ending, status):
    with mac.start("record", "-o", "rec", "--load", "float:seconds=200,duty=0.1") as job:
        mac.give_password(job)
        job.expect("Recording to")
        until(lambda: len(read_truth(mac.tools)[1]) >= 14)
        job.look()
        (powermetrics,), _ = read_truth(mac.tools)
        caffeinate = int((mac.state / "awake").read_text().split()[0])
        assert powermetrics["euid"] == 0
        assert {powermetrics["pid"], caffeinate} <= {each.pid for each in filter(is_running, job.family)}
        ended_ns = uptime_ns()
        job.end(ending)
        assert job.finish() == status
    recording = corewatt.open(mac.folder / "rec")
    due = [each for each in read_truth(mac.tools)[1] if each["written_ns"] < ended_ns - 1e9]
    assert len(recording.samples) >= len(due) > 0
    assert (recording.status, recording.runs.interrupted.tolist()) == ("interrupted", [True])


def test_as_many_loads_as_are_allowed_fit_a_macs_limit_on_open_files(mac):
    runs = json_in(mac.run("load", *["empty:loops=1"] * MAX_LOADS_AT_ONCE, "--json", password=False))["runs"]
    assert [run["loops"] for run in runs] == [1] * MAX_LOADS_AT_ONCE
