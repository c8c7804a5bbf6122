"""Readings as the bytes of `powermetrics -f plist`."""

import re
import time
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.stream import Floats
from corewatt.collector.sources.simulator.chip import Chip
from corewatt.collector.sources.simulator.sampler import Readings, Residency

#: In every sample, so that a log stays labelled wherever it goes.
BOOT_ARGUMENTS = "corewatt-simulated"

_INTEGER, _REAL = "<integer>%d</integer>", "<real>%g</real>"

#: A document's lines. Those with places for values come with them, a row for each sample.
_Lines = Iterator[str | tuple[str, Floats]]


class PlistWriter:
    def __init__(self, chip: Chip, boot_unix_s: int) -> None:
        self._chip, self._boot_unix_s = chip, boot_unix_s
        self._pieces = np.empty(0, dtype=object)
        self._template = lru_cache(maxsize=256)(self._build_template)

    def documents(self, readings: Readings) -> Iterator[bytes]:
        lines = list(self._body(readings))
        if not self._pieces.size:
            texts = (line if isinstance(line, str) else line[0] for line in lines)
            self._pieces = _cut_after_each_value("\n".join(texts).encode() + b"\n")
        values = np.column_stack([line[1] for line in lines if not isinstance(line, str)])
        stamps = (readings.end_ns // 10**9 + self._boot_unix_s).tolist()
        # Most values are zero, and the same ones from sample to sample. Formatting only the rest is
        # several times quicker.
        for row, present, stamp, hot in zip(values, values != 0, stamps, readings.throttled, strict=True):
            date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(stamp)).encode()
            elapsed, *rest = row[present].tolist()
            document = self._template(present.tobytes()) % (elapsed, date, *rest)
            yield document.replace(b">Nominal<", b">Heavy<") if hot else document

    def _build_template(self, present: bytes) -> bytes:
        return b"".join(
            np.where(np.frombuffer(present + b"\1", bool), self._pieces[1], self._pieces[0]).tolist()
        )

    def _body(self, readings: Readings) -> _Lines:
        chip, elapsed_ns = self._chip, readings.elapsed_ns.astype(float)
        yield '<?xml version="1.0" encoding="UTF-8"?>'
        yield (
            '<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" '
            '"http://www.apple.com/DTDs/PropertyList-1.0.dtd">'
        )
        yield '<plist version="1.0">\n<dict>\n<key>is_delta</key><true/>'
        yield f"<key>elapsed_ns</key>{_INTEGER}", elapsed_ns
        yield f"<key>hw_model</key><string>{chip.model}</string>"
        yield f"<key>kern_osversion</key><string>{chip.os_build}</string>"
        yield f"<key>kern_bootargs</key><string>{BOOT_ARGUMENTS}</string>"
        yield f"<key>kern_boottime</key><integer>{self._boot_unix_s}</integer>"
        yield "<key>timestamp</key><date>{date}</date>"
        yield "<key>processor</key>\n<dict>\n<key>clusters</key>\n<array>"
        for name, cpus, cluster in zip(chip.cluster_names, chip.cluster_cpus, readings.clusters, strict=True):
            steps = chip.e_steps_mhz if name == "E" else chip.p_steps_mhz
            yield f"<dict>\n<key>name</key><string>{name}-Cluster</string>"
            yield "<key>hw_resid_counters</key><true/>"
            yield from _residency(cluster, steps, elapsed_ns, 1e6, chip.p_powers_down)
            yield f"<key>online_ratio</key>{_REAL}", (1 - cluster.down).round(9)
            yield "<key>cpus</key>\n<array>"
            for cpu in cpus:
                yield f"<dict>\n<key>cpu</key><integer>{cpu}</integer>"
                yield from _residency(readings.cores[cpu], steps, elapsed_ns, 1e6, chip.p_powers_down)
                yield "</dict>"
            yield "</array>\n</dict>"
        yield "</array>"
        rails = {"cpu": readings.cpu_mj, "gpu": readings.gpu_mj, "ane": np.zeros(len(elapsed_ns))}
        for rail, energy_mj in rails.items():
            yield f"<key>{rail}_energy</key>\n{_INTEGER}", energy_mj.round()
            yield f"<key>{rail}_power</key>\n{_REAL}", energy_mj * 1e9 / elapsed_ns
        yield f"<key>combined_power</key>\n{_REAL}", sum(rails.values()) * 1e9 / elapsed_ns
        yield "</dict>\n<key>thermal_pressure</key><string>Nominal</string>\n<key>gpu</key>\n<dict>"
        # The GPU's `freq_hz` is really in MHz.
        yield from _residency(readings.gpu, chip.gpu_steps_mhz, elapsed_ns, 1.0, False)
        yield f"<key>gpu_energy</key>{_INTEGER}", readings.gpu_mj.round()
        yield "</dict>\n</dict>\n</plist>"


def _residency(
    unit: Residency, steps_mhz: tuple[int, ...], elapsed_ns: Floats, per_mhz: float, with_down: bool
) -> _Lines:
    active = unit.used.sum(axis=1)
    yield f"<key>freq_hz</key>{_REAL}", unit.used @ steps_mhz * per_mhz / np.where(active > 0, active, 1)
    states = {"idle": np.maximum(1 - active - unit.down, 0).round(9), "down": unit.down}
    for state in ["idle", "down"] if with_down else ["idle"]:
        yield f"<key>{state}_ns</key>{_INTEGER}", (states[state] * elapsed_ns).round()
        yield f"<key>{state}_ratio</key>{_REAL}", states[state]
    used_ns = (unit.used * elapsed_ns[:, None]).round()
    yield _step_table(steps_mhz), np.dstack([used_ns, unit.used]).reshape(len(elapsed_ns), -1)


@cache
def _step_table(steps_mhz: tuple[int, ...]) -> str:
    steps = "".join(
        f"<dict>\n<key>freq</key><integer>{mhz}</integer>\n<key>used_ns</key>{_INTEGER}\n"
        f"<key>used_ratio</key>{_REAL}\n</dict>\n"
        for mhz in steps_mhz
    )
    return f"<key>dvfm_states</key>\n<array>\n{steps}</array>"


def _cut_after_each_value(document: bytes) -> NDArray[np.object_]:
    """Row 0 has each piece with a zero for its value, row 1 with the place for one. The last has no value."""
    pieces = re.split(rb"(?<=%[dg])", document.replace(b"{date}", b"%b"))
    return np.array([[piece[:-2] + b"0" for piece in pieces], pieces], dtype=object)
