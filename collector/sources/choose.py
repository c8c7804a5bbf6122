"""From `--source` and its companions to a machine."""

import platform
import sys
from pathlib import Path

from corewatt.collector.model.errors import UsageError
from corewatt.collector.sources import registry
from corewatt.collector.sources.machine import Machine
from corewatt.collector.sources.source import Request
from corewatt.collector.system import macos


def default_source() -> str:
    return "powermetrics" if macos.IS_MAC else "linux" if sys.platform == "linux" else "none"


def choose_machine(
    source: str | None = None,
    *,
    powermetrics: Path | None = None,
    sudo: bool = False,
    seed: int | None = None,
    askpass: Path | None = None,
    tasks: bool = False,
) -> Machine:
    """Nothing is started, and no password asked for, until the machine's `start`."""
    name = (source or ("powermetrics" if powermetrics else default_source())).strip().lower()
    found, (_, colon, argument) = registry.find(name), name.partition(":")
    if found is None or found.machine is None or bool(colon) != bool(found.argument):
        raise UsageError(f"There is no source {source!r} to record from. Choose {registry.choices()}.")
    runs_powermetrics = "powermetrics" in name.split("+")
    if not runs_powermetrics and (powermetrics or sudo):
        flag = "--powermetrics" if powermetrics else "--sudo"
        raise UsageError(f"{flag} belongs to the source powermetrics, not to {name}. Leave it out.")
    if not runs_powermetrics and tasks:
        raise UsageError(
            f"The source {name} cannot sample processes: only powermetrics can, on a Mac. Leave out --tasks."
        )
    return found.machine(Request(argument, powermetrics, sudo, seed, askpass, tasks))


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
