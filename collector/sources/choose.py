"""From `--source` and its companions to a machine."""

import platform
import sys
from pathlib import Path

from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.sources.machine import Machine
from corewatt.collector.sources.native import NativeMachine
from corewatt.collector.sources.powermetrics.machine import PowermetricsMachine
from corewatt.collector.system import macos

_SOURCES = "powermetrics, linux, simulate:CHIP (such as simulate:m4-pro) and none"


def default_source() -> str:
    return "powermetrics" if macos.IS_MAC else "linux" if sys.platform == "linux" else "none"


def choose_machine(
    source: str | None = None,
    *,
    powermetrics: Path | None = None,
    sudo: bool = False,
    seed: int | None = None,
    askpass: Path | None = None,
) -> Machine:
    """Nothing is started, and no password asked for, until the machine's `start`."""
    name = (source or ("powermetrics" if powermetrics else default_source())).strip().lower()
    if name == "powermetrics":
        return PowermetricsMachine(powermetrics, sudo=sudo, askpass=askpass)
    if name not in ("linux", "none") and not name.startswith("simulate:"):
        raise UsageError(f"There is no source {source!r}. The sources are {_SOURCES}.")
    if powermetrics or sudo:
        flag = "--powermetrics" if powermetrics else "--sudo"
        raise UsageError(f"{flag} belongs to the source powermetrics, not to {name}. Leave it out.")
    if name == "none":
        return NativeMachine(askpass)
    if name == "linux":
        if platform.system() != "Linux":
            raise CorewattError("The source linux works only on Linux. Leave --source out.")
        from corewatt.collector.sources.linux.machine import LinuxMachine

        return LinuxMachine()
    from corewatt.collector.sources.simulator import simulated_machine

    return simulated_machine(name.removeprefix("simulate:"), seed=seed or 0)


def why_not_recordable() -> str | None:
    """None on an Apple silicon Mac whose power can be recorded; otherwise the reason, as a clause."""
    if not macos.IS_MAC:
        return f"this is {platform.system()}, not macOS"
    if macos.is_virtual():
        return "this Mac is a virtual machine, where powermetrics reports no power"
    if not macos.is_apple_silicon():
        return "this Mac has an Intel processor, not Apple silicon"
    if not macos.POWERMETRICS.is_file():
        return f"{macos.POWERMETRICS} is missing"
    return None
