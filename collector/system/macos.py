"""What macOS's own tools say about the machine. None of this needs root."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import MachineInfo

IS_MAC = sys.platform == "darwin"

SYSCTL = Path("/usr/sbin/sysctl")
PMSET = Path("/usr/bin/pmset")
CAFFEINATE = Path("/usr/bin/caffeinate")
POWERMETRICS = Path("/usr/bin/powermetrics")

_HELPER_LIMIT_S = 20

#: In the order of pmset's numbers.
POWER_MODES = ("automatic", "low", "high")
_POWER_SOURCES = {"AC Power": "ac", "Battery Power": "battery", "UPS Power": "ups"}


class PowerSetting(NamedTuple):
    #: `powermode` where High Power exists, else `lowpowermode`.
    key: str
    mode: str


def helper_environment() -> dict[str, str]:
    """For programs whose output corewatt reads: no translations and no decimal commas."""
    return {**os.environ, "LC_ALL": "C"}


def output_of(tool: Path, *arguments: str) -> str:
    """What it prints, whatever its status: sysctl fails if one name is unknown, and still prints the rest."""
    try:
        return subprocess.run(
            [tool, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_HELPER_LIMIT_S,
            env=helper_environment(),
            encoding="utf-8",
            errors="replace",
            check=False,
        ).stdout
    except subprocess.TimeoutExpired:
        called = " ".join([str(tool), *arguments])
        raise CorewattError(f"`{called}` gave no answer in {_HELPER_LIMIT_S} s. Try it by hand.") from None


def sysctl(*names: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w.]+): (.*)$", output_of(SYSCTL, *names), re.MULTILINE))


def power_setting() -> PowerSetting | None:
    found = re.search(r"^\s*((?:low)?powermode)\s+([012])\s*$", output_of(PMSET, "-g"), re.MULTILINE)
    return PowerSetting(found[1], POWER_MODES[int(found[2])]) if found else None


def power_source() -> str | None:
    found = re.search(r"drawing from '(.+?)'", output_of(PMSET, "-g", "batt"))
    return _POWER_SOURCES.get(found[1], found[1]) if found else None


def describe() -> MachineInfo:
    values = sysctl("hw.model", "machdep.cpu.brand_string", "kern.osversion")
    setting = power_setting()
    return MachineInfo(
        model=values.get("hw.model"),
        chip=values.get("machdep.cpu.brand_string", "").removeprefix("Apple ") or None,
        os_build=values.get("kern.osversion"),
        power_mode=setting.mode if setting else None,
        power_source=power_source(),
    )


def cores_by_tier() -> list[int]:
    """Performance level 0 is the fastest."""
    values = sysctl("hw")
    if levels := int(values.get("hw.nperflevels", 0)):
        return [int(values[f"hw.perflevel{level}.logicalcpu"]) for level in range(levels)]
    cpus = int(values["hw.logicalcpu"])
    # macOS 11 has no performance levels. Every chip that it runs on and has tiers is the base M1.
    return [4, 4] if values.get("hw.optional.arm64") == "1" and cpus == 8 else [cpus]


def is_apple_silicon() -> bool:
    """True under Rosetta too, where Python takes the machine for an Intel one."""
    return sysctl("hw.optional.arm64").get("hw.optional.arm64") == "1"


def is_virtual() -> bool:
    values = sysctl("kern.hv_vmm_present", "hw.model")
    return values.get("kern.hv_vmm_present") == "1" or values.get("hw.model", "").startswith("VirtualMac")


def hold_off_sleep() -> "subprocess.Popen[bytes]":
    """Keep the Mac awake until the returned process is ended, or this one is."""
    return subprocess.Popen(
        [CAFFEINATE, "-i", "-w", str(os.getpid())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )
