"""Builds a recording's tables from its raw streams and its events, or only a live one's last few samples."""

import pickle
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa

from corewatt.collector.ingest.noted import Noted
from corewatt.collector.ingest.run_tables import (
    coverage_warnings,
    event_warnings,
    interrupt_paused_runs,
    run_tables,
)
from corewatt.collector.ingest.stamp_times import Repeats, StampTimes
from corewatt.collector.ingest.timeaxis import SampleMarks, StreamClock, TimeAxis, build_axis, read_clocks
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Cluster, MachineInfo, Manifest
from corewatt.collector.model.plausibility import Wrong, residency_warnings, what_is_wrong
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stream import Batch, Coded, Columns, Findings, Floats, StreamReader
from corewatt.collector.sources import registry
from corewatt.collector.sources.powermetrics.identity import beside_a_missing_cpu
from corewatt.collector.store.tables import Tables, Writer, to_table

_LEAST_SHARE = 0.9
#: The first sample never has any, and one late reading costs two more.
_SPARE_SAMPLES = 3

T = TypeVar("T")

#: These wait for the end of the log, which settles the time axis and the topology.
_DEFERRED = ("samples", "clusters", "cores")
_DEFERRED_IN_MEMORY = 4 << 20

_WRONG_NAMES = [wrong.name.lower() for wrong in Wrong]


class AddedPower:
    """Analyses prefer reported power to their estimate, so a few samples of it would cost them the rest."""

    def __init__(self) -> None:
        self._samples = self._covered = 0

    def note(self, samples: Columns, clusters: Columns) -> None:
        self._samples += len(samples["sample"])
        if "power_is_added" in clusters:
            self._covered += len(np.unique(clusters["sample"][clusters["power_is_added"]]))

    @property
    def _is_patchy(self) -> bool:
        return 0 < self._covered < _LEAST_SHARE * (self._samples - _SPARE_SAMPLES)

    def settled(self, clusters: Columns) -> Columns:
        if not self._is_patchy or "power_is_added" not in clusters:
            return clusters
        return clusters | {"power_mw": np.where(clusters["power_is_added"], np.nan, clusters["power_mw"])}

    def warnings(self) -> list[Notice]:
        message = (
            f"IOReport gave each cluster's power for only {self._covered:,} of {self._samples:,} samples. "
            "That is kept in the raw log alone, and analyses estimate it, as they do without IOReport."
        )
        return [Notice("patchy-cluster-power", message)] if self._is_patchy else []


def build(
    reader: StreamReader,
    streams: Mapping[int, Iterable[bytes]],
    noted: Noted,
    manifest: Manifest,
    tables: Tables,
) -> Manifest:
    interrupt_paused_runs(noted)
    clocks = read_clocks(noted.events)
    timing = _ArrivalTimes(clocks) if clocks else StampTimes()
    with (
        tables.writer(manifest.id) as writer,
        SpooledTemporaryFile(_DEFERRED_IN_MEMORY, dir=str(tables.folder) if tables.folder else None) as spill,
    ):
        sample_count, added, repeats, deferred = 0, AddedPower(), Repeats(), _Deferred(spill)
        for stream, chunks in streams.items():
            with closing(_ahead(reader.read(chunks, sample_count))) as batches:
                for batch in batches:
                    if samples := batch.get("samples"):
                        timing.note(stream, samples)
                        if not clocks:
                            repeats.note(samples)
                        added.note(samples, batch.get("clusters", {}))
                        sample_count += len(samples["sample"])
                    _store(batch, writer, deferred)
        found, axis = reader.findings(), timing.settle()
        verdicts = np.zeros(len(Wrong), int)
        for batch in deferred:
            if samples := batch.get("samples"):
                writer.add("samples", samples | timing.times(samples))
            if samples and "clusters" in batch:
                clusters = _checked(with_topology(batch["clusters"], found.clusters), samples, found.clusters)
                verdicts += np.bincount(
                    np.nan_to_num(clusters["wrong"].codes).astype(int), minlength=len(Wrong)
                )
                writer.add("clusters", added.settled(clusters))
            if "cores" in batch:
                writer.add("cores", with_tier(batch["cores"], found.clusters))
        for table, rows in run_tables(noted, axis, manifest.id):
            writer.add_table(table, rows)
    timing_warnings = [*_gap_warnings(axis), *axis.warnings, *coverage_warnings(noted.runs, axis)]
    return _described(
        manifest,
        found,
        [
            *event_warnings(noted.events),
            *found.warnings,
            *added.warnings(),
            *repeats.warnings(),
            *residency_warnings(verdicts),
            *timing_warnings,
        ],
    )


def with_tier(cores: Columns, topology: Sequence[Cluster]) -> Columns:
    if "cluster" not in cores:
        return cores
    (codes, names), tiers = cores["cluster"], {each.name: each.tier for each in topology}
    # The last is for a core in no cluster.
    by_code = np.array([*(tiers.get(name, np.nan) for name in names), np.nan])
    return {**cores, "tier": by_code[np.nan_to_num(codes, nan=-1).astype(np.intp)]}


def with_topology(clusters: Columns, topology: Sequence[Cluster]) -> Columns:
    """Add `tier`, and withdraw any total that is not over all of a cluster's cores."""
    codes, names = clusters["cluster"]
    partial = beside_a_missing_cpu({each.name: each.cpus for each in topology})
    known = {each.name: (each.tier, np.nan if each.name in partial else len(each.cpus)) for each in topology}
    facts = np.array([known.get(name, (np.nan, np.nan)) for name in names], np.float64).reshape(-1, 2)
    tier, core_count = facts[codes.astype(np.intp)].T
    settled = {**clusters, "tier": tier}
    if "core_count" in clusters and "total_active_pct" in clusters:
        whole = clusters["core_count"] == core_count
        settled["total_active_pct"] = np.where(whole, clusters["total_active_pct"], np.nan)
    return settled


def _checked(clusters: Columns, samples: Columns, topology: Sequence[Cluster]) -> Columns:
    """With `suspect` and `wrong`."""
    (codes, names), by_name = clusters["cluster"], {each.name: each for each in topology}
    rows = {
        name: clusters.get(name, np.full(len(codes), np.nan))
        for name in ("sample", "freq_mhz", "active_pct", "down_pct", "total_active_pct")
    }
    rows |= {"cluster": codes.astype(np.intp), "suspect": clusters["suspect"]}
    power_mw = samples.get("cpu_power_mw", np.full(len(samples["sample"]), np.nan))
    own_sample = np.searchsorted(samples["sample"], rows["sample"])
    wrong = what_is_wrong(rows, list(map(by_name.get, names)), power_mw[own_sample])
    named = Coded(np.where(wrong > 0, wrong, np.nan), _WRONG_NAMES)
    return clusters | {"suspect": wrong > 0, "wrong": named}


class _ArrivalTimes:
    """As `StampTimes`, for a recorder's streams, whose samples are timed by when they arrived."""

    def __init__(self, clocks: Mapping[int, StreamClock]) -> None:
        self._clocks = clocks
        self._marks: defaultdict[int, list[Floats]] = defaultdict(list)

    def note(self, stream: int, samples: Columns) -> None:
        null = np.full(len(samples["sample"]), np.nan)
        names = ("elapsed_s", "offset", "after_gap")
        self._marks[stream].append(np.stack([samples.get(name, null) for name in names]))

    def settle(self) -> TimeAxis:
        marks = {}
        for stream, batches in self._marks.items():
            elapsed_s, offset, after_gap = np.hstack(batches)
            marks[stream] = SampleMarks(elapsed_s, offset.astype(np.int64), after_gap > 0)
        self._axis = build_axis(marks, self._clocks)
        return self._axis

    def times(self, samples: Columns) -> Columns:
        rows, axis = samples["sample"].astype(np.intp), self._axis
        return {"segment": axis.segment[rows], "start_s": axis.start_s[rows], "time": axis.unix_s[rows] * 1e6}


class _Deferred:
    """Batches that wait, in a file. The last stays as it is, so a short log's only one is never copied."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._last: Batch = {}

    def add(self, batch: Batch) -> None:
        if self._last:
            pickle.dump(self._last, self._file, pickle.HIGHEST_PROTOCOL)
        self._last = batch

    def __iter__(self) -> Iterator[Batch]:
        end = self._file.tell()
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)
        yield self._last


def _store(batch: Batch, writer: Writer, deferred: _Deferred) -> None:
    deferred.add({name: batch[name] for name in _DEFERRED if name in batch})
    for table, columns in batch.items():
        if table not in _DEFERRED:
            writer.add(table, columns)


def _ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next item on another core while the caller works on this one."""
    first = list(islice(items, 2))
    if len(first) < 2:
        # A short log is parsed in less time than it takes to start a thread.
        yield from first
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while first:
            yield first.pop(0)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _gap_warnings(axis: TimeAxis) -> list[Notice]:
    after = np.flatnonzero(np.diff(axis.segment)) + 1
    if not len(after):
        return []
    missing_s = float((axis.start_s[after] - axis.end_s[after - 1]).sum())
    message = (
        f"The samples fall into {len(after) + 1:,} segments, with {missing_s:,.1f} s unrecorded between them "
        f"(the first gap is at {axis.end_s[after[0] - 1]:,.1f} s). Nothing is integrated over a gap."
    )
    return [Notice("gaps", message)]


def _described(manifest: Manifest, found: Findings, warnings: list[Notice]) -> Manifest:
    known = {name: value for name, value in vars(manifest.machine).items() if value is not None}
    return replace(
        manifest,
        simulated=manifest.simulated or found.simulated,
        machine=replace(found.machine, **known),
        clusters=found.clusters or manifest.clusters,
        warnings=list(dict.fromkeys(warnings)),
        passed_over=found.passed_over,
        utc_offset_s=found.utc_offset_s,
    )


@dataclass(frozen=True)
class Recent:
    """Tables with the schema's columns. `segment`, `start_s`, `time` and `recording_id` are null."""

    samples: pa.Table
    clusters: pa.Table
    cores: pa.Table
    machine: MachineInfo
    topology: list[Cluster]
    warnings: list[Notice]


def read_recent(source: str, data: bytes, last: int | None = None) -> Recent:
    """Whole samples, or only the `last` so many. An unfinished one at the end is left out."""
    reader = registry.reader_for(source)
    batches = list(reader.read([data], 0))
    found = reader.findings()
    count = sum(len(batch["samples"]["sample"]) for batch in batches if "samples" in batch)
    first = 0 if last is None else count - last

    def table(name: str) -> pa.Table:
        parts = [batch[name] for batch in batches if name in batch]
        if name == "clusters":
            parts = [with_topology(part, found.clusters) for part in parts]
        elif name == "cores":
            parts = [with_tier(part, found.clusters) for part in parts]
        tables = [
            to_table(name, part, None, dictionaries=False).slice(int((part["sample"] < first).sum()))
            for part in parts
        ]
        return pa.concat_tables(tables) if tables else pa.Table.from_batches([], SCHEMAS[name])

    return Recent(
        table("samples"), table("clusters"), table("cores"), found.machine, found.clusters, found.warnings
    )
