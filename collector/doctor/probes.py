"""Short runs of powermetrics that settle what its manual leaves open."""

import os
import re
import resource
import select
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corewatt.collector.sources.powermetrics.machine import PowermetricsMachine, find_executable
from corewatt.collector.system import sudo
from corewatt.collector.system.child import Child, with_password

_DOCUMENT = re.compile(rb"<\?xml.*?</plist>", re.DOTALL)
_LIMIT_S = 15.0


@dataclass(frozen=True)
class Probe:
    #: Seconds since the launch, and what arrived then.
    reads: list[tuple[float, bytes]]
    #: None if it was still running at the time limit.
    exit_status: int | None
    cpu_s: float

    @property
    def output(self) -> bytes:
        return b"".join(data for _, data in self.reads)

    @property
    def documents(self) -> list[bytes]:
        return _DOCUMENT.findall(self.output)

    @property
    def lengths_s(self) -> list[float]:
        found = (re.search(rb"<key>elapsed_ns</key>\s*<integer>(\d+)", each) for each in self.documents)
        return [int(each[1]) / 1e9 for each in found if each]

    def arrival_s(self, offset: int) -> float:
        for moment_s, data in self.reads:
            if (offset := offset - len(data)) < 0:
                return moment_s
        raise IndexError(offset)


def _children_cpu_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _run(executable: Path, through_sudo: bool, flags: str, limit_s: float) -> Probe:
    cpu_before_s, began = _children_cpu_s(), time.monotonic()
    command = [str(executable), "-f", "plist", "-b", "0", "-s", "cpu_power", *flags.split()]
    child = Child(command, through_sudo=through_sudo)
    reads, status = [], None
    try:
        child.guard()
        while (left_s := began + limit_s - time.monotonic()) > 0:
            if select.select([child.output], [], [], left_s)[0]:
                if not (data := os.read(child.output.fileno(), 1 << 16)):
                    child.how_it_ended()
                    status = child.process.returncode
                    break
                reads.append((time.monotonic() - began, data))
        if sudo.wants_password(child.said()):
            raise sudo.PasswordNeeded
    finally:
        child.stop()
    return Probe(reads, status, _children_cpu_s() - cpu_before_s)


def answer_open_questions(machine: PowermetricsMachine) -> dict[str, Any]:
    """Numbers and key names only. Standard error is left out, since it may name users and processes."""
    executable = find_executable(machine.named)

    def probe(flags: str, limit_s: float = _LIMIT_S) -> Probe:
        return with_password(
            lambda: _run(executable, machine.through_sudo, flags, limit_s),
            "The self-test",
            machine.askpass,
            "run corewatt itself with sudo",
        )

    short, long = probe("-i 100 -n 2 -a 0"), probe("-i 100 -n 17 -a 0")
    first_s = short.reads[0][0] if short.reads else 1.0
    endless = probe("-i 100 -n 0", first_s + 1)
    averaged = probe("-i 100 -n 5 -a 2")
    framed = probe("-i 100 -n 2 --show-initial-usage --show-usage-summary")
    extra_s = sum(long.lengths_s) - sum(short.lengths_s)
    return {
        "start_up_delay_s": round(first_s - short.lengths_s[0], 3) if short.lengths_s else None,
        "nul_is_written": _when_nul_is_written(long),
        "nul_follows_last_sample": long.output.rstrip(b"\n").endswith(b"\0") if long.documents else None,
        "count_0_is_endless": endless.exit_status is None,
        "poweravg_adds": {
            "exit_status": averaged.exit_status,
            "documents": len(averaged.documents) - 5,
            "keys": sorted(_keys(averaged) - _keys(long)),
            "bytes_between_documents": len(_DOCUMENT.sub(b"", averaged.output).translate(None, b"\0\n")),
        },
        "is_delta_with_initial_and_summary": [_is_delta(each) for each in framed.documents],
        "median_window_ms_by_interval": {
            str(ms): _median_ms(long if ms == 100 else probe(f"-i {ms} -n 10")) for ms in (10, 20, 50, 100)
        },
        # The difference between two runs leaves out the cost of starting.
        "cpu_power_cost_ms_per_s": round(1e3 * (long.cpu_s - short.cpu_s) / extra_s, 1) if extra_s else None,
    }


def _when_nul_is_written(probe: Probe) -> str | None:
    found = re.finditer(rb"</plist>\s*\0", probe.output)
    waits_s = [probe.arrival_s(each.end() - 1) - probe.arrival_s(each.start()) for each in found]
    if not waits_s:
        return None
    return "with the next sample" if statistics.median(waits_s) > 0.05 else "with the sample before"


def _keys(probe: Probe) -> set[str]:
    return {key.decode() for key in re.findall(rb"<key>(\w+)</key>", probe.output)}


def _is_delta(document: bytes) -> bool | None:
    found = re.search(rb"<key>is_delta</key>\s*<(true|false)", document)
    return found[1] == b"true" if found else None


def _median_ms(probe: Probe) -> float | None:
    return round(1e3 * statistics.median(probe.lengths_s), 1) if probe.lengths_s else None
