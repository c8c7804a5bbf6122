"""Reads powermetrics output, text or plist, with the C scanner.

On macOS 12, its CPU power is that of the clusters and the Neural Engine together.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.stream import Batch, Coded, Columns, Findings, Floats
from corewatt.collector.sources.powermetrics.altered_logs import as_plists, as_written, lacks_headings
from corewatt.collector.sources.powermetrics.identity import Identity, Topology
from corewatt.collector.sources.powermetrics.quality import (
    Quality,
    contradicts_cores,
    with_dead_sensors_flagged,
)
from corewatt.collector.sources.powermetrics.scanning import Count, NameList, Output, Scanner

#: How the names of their builds begin.
MACOS_11, MACOS_12 = "20", "21"

#: A batch ends when any of these is reached. They set both the peak memory and the Parquet row groups.
_BATCH_ROWS = {
    Output.DVFS_SAMPLE: 200_000,
    Output.TASKS: 20_000,
    Output.CORES: 50_000,
    Output.SAMPLES: 10_000,
    Output.MACHINES: 50_000,
}
_TIME_ZONE = re.compile(rb"Sampled system activity \([^)\n]* ([+-])(\d\d)(\d\d)\)")
_HEADING_BYTES = 100
#: So much of a log shows what was done to it. It holds a sample with every task.
_TELLING_BYTES = 1 << 18
_NO_HEADINGS = (
    "The log has powermetrics' readings, but the `*** Sampled system activity` lines are missing, and only "
    "they say when each sample was taken and how long it lasted. Keep them when you filter a log, as in "
    "`grep -E 'Sampled|Power'`."
)


def without_ane_in_cpu(samples: Columns, clusters: Columns, os_build: str) -> Columns:
    """The samples, with the CPU's power and energy those of its clusters alone."""
    if not {"cpu_power_mw", "ane_power_mw"} <= samples.keys() or os_build.startswith(MACOS_11):
        return samples
    null = np.full(len(samples["sample"]), np.nan)
    cpu_mw, ane_mw = samples["cpu_power_mw"], samples["ane_power_mw"]
    # A log may have lost its header. From macOS 13, combined power took the place of the package's.
    has_old_lines = "power_mw" in clusters or "package_power_mw" in samples
    is_macos_12 = np.isnan(samples.get("combined_power_mw", null)) & (
        os_build.startswith(MACOS_12) or has_old_lines
    )
    # If the clusters leave no room for the Neural Engine, it was not counted.
    counted = is_macos_12 & (cpu_mw - _clusters_mw(samples, clusters) > ane_mw / 2)
    corrected = dict(samples)
    for cpu, ane in (("cpu_power_mw", "ane_power_mw"), ("cpu_energy_mj", "ane_energy_mj")):
        if cpu in samples:
            own_share = np.maximum(samples[cpu] - samples.get(ane, null), 0)
            corrected[cpu] = np.where(counted, own_share, samples[cpu])
    return corrected


def _clusters_mw(samples: Columns, clusters: Columns) -> Floats:
    """For each sample, the sum over the clusters that report their power."""
    count = len(samples["sample"])
    if "power_mw" not in clusters:
        return np.zeros(count)
    rows = np.searchsorted(samples["sample"], clusters["sample"])
    return np.bincount(rows, np.nan_to_num(clusters["power_mw"]), count).astype(np.float64)


def _with_head(chunks: Iterable[bytes]) -> tuple[bytes, Iterable[bytes]]:
    """How a stream begins, and all of it."""
    rest, first, head = iter(chunks), [], bytearray()
    while len(head) < _TELLING_BYTES and (chunk := next(rest, None)) is not None:
        first.append(chunk)
        head += chunk[: _TELLING_BYTES - len(head)]
    return bytes(head), chain(first, rest)


class PowermetricsReader:
    def __init__(self, *, imported: bool) -> None:
        """A log that was not `imported` is a recorder's, which may well end within a sample."""
        self._identity, self._topology, self._quality = Identity(), Topology(), Quality(imported)
        self._passed_over: set[str] = set()
        self._zone: re.Match[bytes] | None = None
        self._imported = imported
        self._findings: Findings | None = None

    def read(self, chunks: Iterable[bytes], first_sample: int) -> Iterator[Batch]:
        head = cut_heading = b""
        # A recorder's bytes are as they were written, and are timed by their offsets.
        if self._imported:
            head, chunks = _with_head(chunks)
            chunks = as_plists(head, as_written(head, chunks))
        with Scanner(first_sample) as scanner:
            for chunk in chunks:
                # Any amount of other text may come before the first heading, as in a CI log.
                if self._zone is None and not scanner.count(Count.BEGUN) and not chunk.startswith(b"<?xml"):
                    self._zone = _TIME_ZONE.search(cut_heading + chunk)
                    cut_heading = (cut_heading + chunk[-_HEADING_BYTES:])[-_HEADING_BYTES:]
                scanner.feed(chunk)
                self._quality.add_bytes(chunk)
                if any(scanner.rows(output) >= most for output, most in _BATCH_ROWS.items()):
                    yield self._take(scanner)
            scanner.feed(b"", is_last=True)
            if not scanner.count(Count.BEGUN) and lacks_headings(head):
                raise CorewattError(_NO_HEADINGS)
            self._quality.counts.update({counter: scanner.count(counter) for counter in Count})
            self._passed_over.update(scanner.texts(NameList.PASSED_OVER))
            yield self._take(scanner)

    def findings(self) -> Findings:
        self._findings = self._findings or self._find()
        return self._findings

    def _find(self) -> Findings:
        machine = self._identity.machine()
        return Findings(
            machine,
            self._topology.clusters(),
            [*self._quality.warnings(machine), *self._identity.warnings(), *self._topology.warnings()],
            sorted(self._passed_over),
            simulated=self._quality.counts[Count.SIMULATED] > 0,
            recognised=self._quality.counts[Count.RECOGNISED] > 0,
            utc_offset_s=self._utc_offset_s(),
        )

    def _utc_offset_s(self) -> int | None:
        if (zone := self._zone) is None:
            return None
        seconds = int(zone[2]) * 3600 + int(zone[3]) * 60
        return -seconds if zone[1] == b"-" else seconds

    def _take(self, scanner: Scanner) -> Batch:
        self._findings = None
        labels, processes = scanner.texts(NameList.LABELS), scanner.texts(NameList.PROCESSES)
        outputs = (Output.SAMPLES, Output.CLUSTERS, Output.CORES, Output.TASKS, Output.COALITIONS)
        batch: Batch = {
            output.name.lower(): scanner.table(output) for output in outputs if scanner.rows(output)
        }
        self._identity.add(scanner.table(Output.MACHINES), labels)
        if clusters := batch.get("clusters"):
            clusters["suspect"] = contradicts_cores(clusters)
            self._topology.add(clusters, scanner.names(NameList.LAYOUTS), labels)
        if samples := batch.get("samples"):
            samples = without_ane_in_cpu(samples, clusters or {}, self._identity.os_build or "")
            batch["samples"] = with_dead_sensors_flagged(samples)
        self._quality.add(batch)
        for columns in batch.values():
            for name, names in (("cluster", labels), ("thermal_pressure", labels), ("name", processes)):
                if name in columns:
                    columns[name] = Coded(columns[name], names)
        if scanner.rows(Output.DVFS_SAMPLE):
            batch["dvfs"] = {
                "sample": scanner.column(Output.DVFS_SAMPLE, np.int32),
                "unit": Coded(scanner.column(Output.DVFS_UNIT, np.int32), scanner.texts(NameList.UNITS)),
                "step": scanner.column(Output.DVFS_STEP, np.int32),
                "freq_mhz": scanner.column(Output.DVFS_FREQ, np.float64),
                "time_pct": scanner.column(Output.DVFS_TIME, np.float64),
            }
        scanner.clear()
        return batch
