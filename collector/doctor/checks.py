"""Everything that recording needs, each tried for real."""

import os
import platform
import pwd
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from corewatt.collector.loads.runner import availability
from corewatt.collector.loads.spec import parse_spec
from corewatt.collector.model import installation
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.recorder.spool import check_space
from corewatt.collector.sources.choose import why_not_recordable
from corewatt.collector.sources.machine import Machine
from corewatt.collector.sources.powermetrics import machine as powermetrics
from corewatt.collector.store.outputs import writable_place
from corewatt.collector.system import invoking_user, macos, sudo

_POWER_COLUMNS = ("cpu_power_mw", "package_power_mw")


@dataclass(frozen=True)
class Check:
    name: str
    #: `failed` means that recording will not work; `warning`, that something is limited.
    status: Literal["ok", "warning", "failed"]
    #: What was found and, unless all is well, the remedy.
    detail: str


def run_checks(machine: Machine, interval_s: float) -> Iterator[Check]:
    yield Check("corewatt", "ok", f"{installation.version()} on Python {platform.python_version()}")
    yield _machine(machine)
    if macos.IS_MAC and not machine.simulated:
        yield from _mac_settings(machine)
    yield _disk()
    can_start = True
    if isinstance(machine, powermetrics.PowermetricsMachine):
        yield (found := _powermetrics(machine))
        if can_start := found.status != "failed":
            yield _root(machine)
    if can_start:
        yield from _telemetry(machine, interval_s)
    if not machine.simulated:
        yield from _loads(machine)


def _machine(machine: Machine) -> Check:
    tiers = " + ".join(map(str, machine.cores_by_tier()))
    described = f"{machine.describe()}; {tiers} cores"
    if machine.simulated:
        return Check("machine", "ok", f"{described}; SIMULATED")
    if reason := why_not_recordable():
        remedy = "Analysis of a Mac's logs works here, and --source simulate:m4-pro models one."
        return Check("machine", "warning", f"{described}. No Apple silicon to measure: {reason}. {remedy}")
    if platform.machine() == "x86_64":
        return Check(
            "machine",
            "warning",
            f"{described}. This Python is built for Intel, so it and the loads run translated by Rosetta. "
            "Install corewatt with an arm64 Python.",
        )
    return Check("machine", "ok", described)


def _mac_settings(machine: Machine) -> Iterator[Check]:
    info = machine.describe()
    found = f"source {info.power_source or 'unknown'}, mode {info.power_mode or 'unknown'}"
    if info.power_mode == "low":
        remedy = "Low Power mode caps frequency. Turn it off in System Settings, unless you are studying it."
        yield Check("power", "warning", f"{found}. {remedy}")
    elif info.power_source == "battery":
        yield Check("power", "warning", f"{found}. Plug the Mac in for results that compare with others.")
    else:
        yield Check("power", "ok", found)
    if macos.CAFFEINATE.is_file():
        yield Check("sleep", "ok", "held off by caffeinate; keep the lid open")
    else:
        yield Check("sleep", "warning", f"{macos.CAFFEINATE} is missing. Turn sleep off in System Settings.")


def _disk() -> Check:
    try:
        free = check_space(writable_place(Path.cwd()))
    except CorewattError as error:
        return Check("disk", "warning", str(error))
    return Check("disk", "ok", f"{free / 1e9:,.1f} GB free in this folder")


def _powermetrics(machine: powermetrics.PowermetricsMachine) -> Check:
    try:
        executable = powermetrics.find_executable(machine.named)
        listed = supported_samplers(executable)
    except (CorewattError, OSError) as error:
        return Check("powermetrics", "failed", str(error))
    if not listed:
        return Check("powermetrics", "warning", f"{executable} -h lists no samplers. Check the path.")
    if missing := [name for name in powermetrics.SAMPLERS if name not in listed]:
        return Check(
            "powermetrics",
            "failed",
            f"{executable} lacks the sampler {', '.join(missing)}. Run it by hand with the samplers that it "
            "has, and use `corewatt import` on its log.",
        )
    return Check("powermetrics", "ok", f"{executable}, with {', '.join(powermetrics.SAMPLERS)}")


def supported_samplers(executable: Path) -> list[str]:
    listing = macos.output_of(executable, "-h").partition("supported by --samplers:")[2]
    return re.findall(r"^[ \t]+(\w+)", listing.strip("\n").partition("\n\n")[0], re.MULTILINE)


def _root(machine: powermetrics.PowermetricsMachine) -> Check:
    if not machine.through_sudo:
        return Check("root", "ok", "corewatt is root" if os.getuid() == 0 else "not asked for")
    if sudo.has_terminal():
        return Check("root", "ok", "through sudo, which can ask on this terminal")
    if os.environ.get("SUDO_ASKPASS"):
        return Check("root", "ok", "through sudo, which can ask through SUDO_ASKPASS")
    needs = "through sudo, with no terminal or SUDO_ASKPASS: this needs a sudoers rule"
    return Check("root", "warning", f"{needs}. Or {powermetrics.WITHOUT_ROOT}.")


def _telemetry(machine: Machine, interval_s: float) -> Iterator[Check]:
    """A real recording, from the first byte to the tables."""
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            Recorder(Path(folder, "doctor.cw"), machine, interval_s=interval_s, temporary=True) as recorder,
        ):
            recorder.wait(min(3 * interval_s, 1.0))
            recent = recorder.recent(4)
    except CorewattError as error:
        yield Check("recording", "failed", str(error))
        return
    if recent is None:
        yield Check("recording", "ok", f"source {machine.source}: timings only")
        return
    if not len(recent.samples):
        yield Check("recording", "failed", "No sample could be read. Report it: corewatt doctor --self-test")
        return
    layout = ", ".join(f"{each.name} ({len(each.cpus)} cores)" for each in recorder.manifest.clusters)
    yield Check("recording", "ok", f"source {machine.source}; clusters {layout or 'not reported'}")
    if any(value for column in _POWER_COLUMNS for value in recent.samples[column].to_pylist()):
        yield Check("power readings", "ok", "reported")
    elif machine.source == "linux":
        remedy = "They need RAPL counters, which most kernels show only to root and virtual machines lack."
        yield Check("power readings", "warning", f"None, so there is no energy to analyse. {remedy}")
    elif machine.source == "ioreport":
        yield Check("power readings", "warning", "None for the CPU. Leave --source out to try powermetrics.")
    else:
        yield Check("power readings", "warning", "None, or 0 mW. Some macOS betas do this: update macOS.")
    for notice in recorder.manifest.warnings:
        yield Check("data", "warning", f"({notice.code}) {notice.message}")


def _loads(machine: Machine) -> Iterator[Check]:
    try:
        specs = [parse_spec("float:seconds=0.05")]
        machine.check(specs)
        machine.run(specs)
    except CorewattError as error:
        yield Check("loads", "failed", str(error))
        return
    ready: list[str] = []
    by_reason: dict[str, list[str]] = {}
    for name, available, _, reason in availability():
        (ready if available else by_reason.setdefault(str(reason), [])).append(name)
    yield Check("loads", "ok", ", ".join(ready))
    for reason, names in by_reason.items():
        yield Check("loads", "warning", f"{', '.join(names)} unavailable: {reason}")


def sudoers_rule(named: Path | None, interval_s: float) -> str:
    executable = powermetrics.find_executable(named) if named else macos.POWERMETRICS
    if named and (loose := _changeable_part(executable)):
        raise CorewattError(
            f"{loose} can be changed without root, so a rule for {executable} would give root away. "
            "Move the program to a folder that only root can write."
        )
    uid = (invoking_user.sudo_ids() or (os.getuid(), 0))[0]
    return sudo.rule(pwd.getpwuid(uid).pw_name, powermetrics.command_line(executable, interval_s))


def _changeable_part(executable: Path) -> Path | None:
    for part in (executable, *executable.parents, *executable.resolve().parents):
        found = part.stat()
        sticky = part.is_dir() and found.st_mode & 0o1000
        if found.st_uid != 0 or (found.st_mode & 0o022 and not sticky):
            return part
    return None
