"""Reads the Linux source's raw form: a header line, then one JSON line for each sample.

    {"corewatt_linux": 1, "clusters": {"P": [0, 1], "E": [2, 3]}}
    {"elapsed_ns": ..., "wall_ns": ..., "cores": [[cpu, busy ticks, idle ticks, kHz], ...], "package_uj": ...}

A CPU that a sample leaves out was offline for some of it.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.manifest import Cluster
from corewatt.collector.model.stream import Batch, Coded, Findings, Floats
from corewatt.collector.sources.linux import VERSION, VERSION_KEY

_BATCH_SAMPLES = 2048


class _Sample(NamedTuple):
    offset: int
    after_gap: bool
    elapsed_s: float
    stamp_s: float
    package_uj: float
    #: For each CPU of the topology: busy ticks, idle ticks and kHz.
    cores: Floats


class LinuxReader:
    def __init__(self) -> None:
        self._clusters: list[Cluster] = []
        self._positions: dict[int, int] = {}
        self._damaged = 0

    def read(self, chunks: Iterable[bytes], first_sample: int) -> Iterator[Batch]:
        samples = self._samples(chunks)
        while some := list(islice(samples, _BATCH_SAMPLES)):
            yield self._batch(some, first_sample)
            first_sample += len(some)

    def findings(self) -> Findings:
        lost = Notice("lost-samples", f"Damaged lines of the raw log, left out: {self._damaged:,}.")
        return Findings(clusters=self._clusters, warnings=[lost] if self._damaged else [])

    def _samples(self, chunks: Iterable[bytes]) -> Iterator[_Sample]:
        after_gap = False
        for offset, line in whole_lines(chunks):
            try:
                stored = json.loads(line)
                if VERSION_KEY in stored:
                    self._take_header(stored)
                    continue
                sample = self._sample(stored, offset, after_gap)
            except (ValueError, KeyError, TypeError):
                self._damaged += 1
                after_gap = True
            else:
                after_gap = False
                yield sample

    def _take_header(self, header: dict[str, Any]) -> None:
        if header[VERSION_KEY] != VERSION:
            raise CorewattError(
                f"The Linux raw log has version {header[VERSION_KEY]!r}, and this corewatt reads version "
                f"{VERSION}. Upgrade corewatt."
            )
        self._clusters = [
            Cluster(name, tier, tuple(cpus)) for tier, (name, cpus) in enumerate(header["clusters"].items())
        ]
        cpus = [cpu for cluster in self._clusters for cpu in cluster.cpus]
        self._positions = {cpu: position for position, cpu in enumerate(cpus)}

    def _sample(self, stored: dict[str, Any], offset: int, after_gap: bool) -> _Sample:
        cores = np.full((len(self._positions), 3), np.nan)
        for cpu, *counters in stored["cores"]:
            cores[self._positions[cpu]] = counters
        energy = np.nan if stored["package_uj"] is None else float(stored["package_uj"])
        return _Sample(offset, after_gap, stored["elapsed_ns"] / 1e9, stored["wall_ns"] / 1e9, energy, cores)

    def _batch(self, samples: list[_Sample], first_sample: int) -> Batch:
        offset, after_gap, elapsed_s, stamp_s, package_uj, cores = map(np.array, zip(*samples, strict=True))
        number = first_sample + np.arange(len(samples))
        busy, idle, khz = cores.transpose(2, 0, 1)
        active_pct, freq_mhz = 100 * _ratio(busy, busy + idle), khz / 1000
        names = [cluster.name for cluster in self._clusters]
        sizes = [len(cluster.cpus) for cluster in self._clusters]
        firsts = np.cumsum([0, *sizes[:-1]])
        total_pct = np.add.reduceat(active_pct, firsts, axis=1)
        return {
            "samples": {
                "sample": number,
                "offset": offset,
                "after_gap": after_gap,
                "elapsed_s": elapsed_s,
                "stamp_s": stamp_s,
                "package_power_mw": _ratio(package_uj / 1000, elapsed_s),
            },
            "clusters": {
                "sample": number.repeat(len(names)),
                "cluster": Coded(np.tile(np.arange(len(names)), len(samples)), names),
                # Linux has no cluster counters. A cluster was active at least as long as its busiest core.
                "active_pct": np.maximum.reduceat(active_pct, firsts, axis=1).ravel(),
                "total_active_pct": total_pct.ravel(),
                "freq_mhz": _ratio(np.add.reduceat(freq_mhz * active_pct, firsts, axis=1), total_pct).ravel(),
                "suspect": np.zeros(total_pct.size, bool),
            },
            "cores": {
                "sample": number.repeat(len(self._positions)),
                "cluster": Coded(np.tile(np.arange(len(names)).repeat(sizes), len(samples)), names),
                "cpu": np.tile(list(self._positions), len(samples)),
                "freq_mhz": freq_mhz.ravel(),
                "active_pct": active_pct.ravel(),
                "idle_pct": 100 - active_pct.ravel(),
            },
        }


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def whole_lines(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    offset, unfinished = 0, b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield offset, line
            offset += len(line) + 1
