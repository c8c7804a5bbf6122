"""The macOS side, against scripts that answer in the formats of sysctl, pmset and caffeinate."""

import os
import platform
import subprocess
import sys

import pytest

from corewatt.collector.doctor.checks import run_checks
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import MachineInfo
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.sources.choose import choose_machine, why_not_recordable
from corewatt.collector.system import macos, sudo
from tests.support.loads import install_tool
from tests.support.macos.tools import M4_PRO, install_tools
from tests.support.processes import is_running, until


@pytest.fixture
def mac(tmp_path, monkeypatch):
    tools = install_tools(tmp_path / "bin", state=tmp_path)
    (tools / "powermetrics").touch()
    for name in ("sysctl", "pmset", "caffeinate", "powermetrics"):
        monkeypatch.setattr(macos, name.upper(), tools / name)
    install_tool(monkeypatch, tmp_path, "sudo", 'shift 2; exec "$@"')
    monkeypatch.setattr(macos, "IS_MAC", True)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    return tmp_path


def test_machine_power_mode_and_power_source_are_recorded(mac):
    (mac / "mode").write_text("lowpowermode 1")
    (mac / "source").write_text("Battery")
    with Recorder(mac / "rec", choose_machine("none")) as recorder:
        pass
    assert recorder.manifest.machine == MachineInfo("Mac16,11", "M4 Pro", "24F74", "low", "battery")


@pytest.mark.parametrize(
    ("sysctl", "tiers", "reason"),
    [
        (M4_PRO, [10, 4], None),
        (M4_PRO.replace("present: 0", "present: 1"), [10, 4], "virtual machine"),
        ("hw.logicalcpu: 8\nhw.optional.arm64: 1\n", [4, 4], None),
        ("hw.logicalcpu: 8\n", [8], "Intel"),
    ],
)
def test_tiers_and_whether_a_mac_can_be_recorded(mac, sysctl, tiers, reason):
    (mac / "sysctl.txt").write_text(sysctl)
    assert choose_machine().cores_by_tier() == tiers
    assert reason in why_not_recordable() if reason else why_not_recordable() is None


def test_sleep_is_held_off_for_as_long_as_the_recording_lasts(mac):
    with Recorder(mac / "rec", choose_machine("none")):
        pid, *arguments = until(lambda: (mac / "awake").exists() and (mac / "awake").read_text().split())
        assert arguments == ["-i", "-w", str(os.getpid())]
        assert is_running(int(pid))
    assert not is_running(int(pid))


def test_without_caffeinate_there_is_a_warning_and_a_recording(mac):
    macos.CAFFEINATE.unlink()
    with Recorder(mac / "rec", choose_machine("none")) as recorder:
        pass
    assert "sleep-not-held" in [each.code for each in recorder.manifest.warnings]


def test_unplugging_is_reported(mac):
    with Recorder(mac / "rec", choose_machine("none")) as recorder:
        (mac / "source").write_text("Battery")
    (message,) = [each.message for each in recorder.manifest.warnings if each.code == "power-changed"]
    assert "from ac to battery" in message


def test_the_power_mode_is_restored_after_an_error_and_only_for_the_source_in_use(mac):
    (mac / "source").write_text("Battery")
    recorder = Recorder(mac / "rec", choose_machine("none"), power_modes=["high"])
    with pytest.raises(ZeroDivisionError), recorder, recorder.power_mode("high"):
        assert macos.power_setting().mode == "high"
        raise ZeroDivisionError
    assert macos.power_setting().mode == "automatic"
    assert set((mac / "changes").read_text().splitlines()) == {"-b powermode 2", "-b powermode 0"}


def test_the_power_mode_is_restored_after_kill_9(mac):
    script = f"""
import os, pathlib
from corewatt.collector.system import macos
from corewatt.collector.system import power_mode
macos.PMSET = pathlib.Path({str(macos.PMSET)!r})
switch = power_mode.PowerModeSwitch(None)
switch.switch("low")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    until(lambda: (mac / "changes").read_text().splitlines() == ["-c powermode 1", "-c powermode 0"])


def test_a_mode_that_the_mac_lacks_is_refused_before_anything_is_changed(mac):
    (mac / "mode").write_text("lowpowermode 0")
    machine = choose_machine("none")
    assert machine.power_modes() == ["low", "automatic"]
    with (
        pytest.raises(CorewattError, match="no high power"),
        Recorder(mac / "r", machine, power_modes=["high"]),
    ):
        pass
    assert not (mac / "changes").exists()


def test_a_switch_that_does_not_take_is_an_error_not_a_wrong_label(mac):
    (mac / "stuck").touch()
    recorder = Recorder(mac / "rec", choose_machine("none"))
    with pytest.raises(CorewattError, match="did not switch"), recorder, recorder.power_mode("low"):
        pass


def test_doctor_warns_of_low_power_mode(mac):
    (mac / "mode").write_text("powermode 1")
    checks = {each.name: each.status for each in run_checks(choose_machine("none"), 0.1)}
    assert (checks["machine"], checks["power"], checks["sleep"]) == ("ok", "warning", "ok")


def test_doctor_warns_of_an_intel_python_on_apple_silicon(mac, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    machine = next(each for each in run_checks(choose_machine("none"), 0.1) if each.name == "machine")
    assert (machine.status, "Rosetta" in machine.detail) == ("warning", True)


def test_a_sudoers_rule_escapes_what_sudoers_would_misread():
    rule = sudo.rule("Jo Bloggs", ["/opt/my tools/pm", "-s", "a,b", "c:d=e"])
    assert rule == r'"Jo Bloggs" ALL = (root) NOPASSWD: /opt/my\ tools/pm -s a\,b c\:d\=e'
