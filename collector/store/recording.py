"""The read side: a recording as DataFrames, and as a zoomable timeline."""

import html
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from corewatt.collector.model import hooks
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.factors import Given
from corewatt.collector.model.manifest import Cluster, MachineInfo, Manifest, Status, repair_command
from corewatt.collector.model.masking import masked, with_tilde
from corewatt.collector.model.paths import expanded
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.wording import plain
from corewatt.collector.store import outputs
from corewatt.collector.store.moments import Clock, Moment, clock_span, seconds_on
from corewatt.collector.store.tables import ColumnTables, Tables, fields_of, real_columns, to_frame
from corewatt.collector.store.upgrade import UNCHECKED, upgraded_batches

_BATCH_ROWS = 1 << 19
_RUN_LABELS = ["run", "label", "kernel", "threads", "qos"]


@dataclass(frozen=True, repr=False)
class Explorer:
    #: The recording or log that it shows.
    source: Path
    #: The whole page.
    html: str

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the page. `force` replaces an earlier timeline."""
        output = expanded(path)
        outputs.protect_inputs(output, [self.source])
        with outputs.new_file(output, force, [self.source]) as draft:
            draft.write_text(self.html, encoding="utf-8")
        return output

    def __repr__(self) -> str:
        return f"The timeline of {self.source.name!r}. A notebook shows it, and .save(PATH) writes it."

    def _repr_html_(self) -> str:
        # A frame keeps the page's scripts and styles apart from the notebook's.
        return (
            '<iframe title="Timeline" sandbox="allow-scripts" style="width:100%;height:900px;border:0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A recording or a log, or the part of one that `select` chose.

    The frames `samples`, `clusters`, `cores` and `tasks` also have each sample's time, and its run's `run`,
    `label`, `kernel`, `threads` and `qos`. A sample belongs to the last run to start that covers its middle.
    """

    #: Its folder, or the log's file.
    path: Path
    manifest: Manifest
    _tables: Tables
    _kept_samples: NDArray[np.int32] | None = None
    _kept_runs: NDArray[np.int32] | None = None
    _whole: "Recording | None" = None
    #: The time that `select` chose, from one edge of a sample to another.
    bounds_s: tuple[float, float] = (-np.inf, np.inf)
    #: The times that were asked for, before they were moved to the edges of samples.
    asked_s: tuple[float, float] = (-np.inf, np.inf)
    #: What chose this part, in words.
    selection: tuple[str, ...] = ()
    #: Warnings about the inputs that were given along with this one, and left out.
    left_out: tuple[Notice, ...] = ()
    #: What a run sheet or a pattern said about it.
    given: Given = field(default_factory=Given)

    @property
    def whole(self) -> "Recording":
        """The recording from which this part was selected. A part's energy needs the samples around it."""
        return self._whole or self

    @property
    def contents(self) -> object:
        """Equal for the same data. Two selections from one recording share its id, and are not that."""
        parts = (self._kept_samples, self._kept_runs)
        return self.id, *(None if each is None else each.tobytes() for each in parts)

    @property
    def name(self) -> str:
        """What results call it."""
        # A file's name need not be UTF-8, and text in a table must be.
        return with_tilde(self.given.name or self.path.name.encode(errors="replace").decode())

    @property
    def id(self) -> str:
        """32 hexadecimal digits, which every row has as `recording_id`."""
        return self.manifest.id

    @property
    def source(self) -> str:
        """Where the samples came from, such as `powermetrics` or `ioreport`."""
        return self.manifest.source

    @property
    def simulated(self) -> bool:
        """Whether a model made the data."""
        return self.manifest.simulated

    @property
    def status(self) -> Status:
        """`recording`, `complete`, `interrupted` or `damaged`."""
        return self.manifest.status

    @property
    def machine(self) -> MachineInfo:
        """Its `model`, `chip`, `os_build`, `power_mode` and `power_source`."""
        return self.manifest.machine

    @property
    def warnings(self) -> list[Notice]:
        """What is doubtful about the data. Each has a `code` and a `message`."""
        return [*self.manifest.warnings, UNCHECKED] if self._has_unchecked_qos else self.manifest.warnings

    @property
    def topology(self) -> list[Cluster]:
        """The clusters, each with its `name`, `tier`, `cpus` and `steps_mhz`."""
        return self.manifest.clusters

    @property
    def kinds(self) -> dict[int, str]:
        """A label, such as `P`, for each tier, fastest first."""
        kinds = {each.tier: each.kind for each in sorted(self.topology, key=lambda each: each.tier)}
        labels = list(kinds.values())
        return {t: kind if labels.count(kind) == 1 else f"{kind} (tier {t})" for t, kind in kinds.items()}

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each sample."""
        return self.read("samples").join(self._labels[_RUN_LABELS], on="sample")

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each sample and cluster."""
        return self.read("clusters").join(self._labels, on="sample")

    @cached_property
    def cores(self) -> pd.DataFrame:
        """A row for each sample and core."""
        return self.read("cores").join(self._labels, on="sample")

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each sample and process."""
        return self.read("tasks").join(self._labels, on="sample")

    @cached_property
    def dvfs(self) -> pd.DataFrame:
        """Hundreds of rows a sample: for a long recording, reduce `batches("dvfs")` instead."""
        return self.read("dvfs")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each load, command or mark."""
        return self.read("runs")

    @cached_property
    def threads(self) -> pd.DataFrame:
        """A row for each thread of a run."""
        return self.read("threads")

    @cached_property
    def placements(self) -> pd.DataFrame:
        """A row for each stay of a thread on one core."""
        return self.read("placements")

    @cached_property
    def files(self) -> pd.DataFrame:
        """A row for each timed write or read of a storage test."""
        return self.read("files")

    def read(self, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Any table as stored, with only those columns."""
        return to_frame(self.arrow(table, columns))

    def arrow(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.Table.from_batches(self.batches(table, columns), _schema(table, columns))

    def arrays(self, table: str, columns: Sequence[str]) -> dict[str, NDArray[Any]]:
        """As numpy arrays. A column of numbers has NaN for null."""
        is_whole = self._kept_samples is None
        if isinstance(self._tables, ColumnTables) and is_whole and real_columns(table).issuperset(columns):
            return {name: self._tables.reals(table, name) for name in columns}
        read = self.arrow(table, columns)
        return {name: read[name].to_numpy() for name in columns}

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The table in pieces of bounded size. One sample's rows may lie in two of them."""
        schema = _schema(table, columns)
        key, kept = self._selection(table)
        with self._reading(table):
            if kept is None:
                yield from upgraded_batches(self._tables, table, schema, _BATCH_ROWS)
            elif table == "samples":
                yield self.whole._take_samples(kept, schema)
            else:
                keyed = _schema(table, list(dict.fromkeys([*schema.names, key])))
                for batch in upgraded_batches(self._tables, table, keyed, _BATCH_ROWS):
                    yield batch.filter(np.isin(batch[key].to_numpy(), kept)).select(schema.names)

    @contextmanager
    def _reading(self, table: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise CorewattError(
                f"{self.path / table}.parquet cannot be read ({error}). Run: {repair_command(self.path)}"
            ) from error

    def count(self, table: str, column: str | None = None) -> int:
        """The number of rows, or of those in which `column` has a value."""
        if (
            column is None
            and (kept := self._selection(table)[1]) is not None
            and table in ("samples", "runs")
        ):
            return len(kept)
        if (table, column) not in self._counts:
            self._counts[table, column] = self._count(table, column)
        return self._counts[table, column]

    def _count(self, table: str, column: str | None) -> int:
        _schema(table, None)  # Refuses an unknown table.
        # Only reading shows damage in a file that has no checksum.
        is_sound = self._tables.folder is None or bool(self.manifest.checksums)
        if is_sound and column is None and self._selection(table)[1] is None:
            with self._reading(table):
                return self._tables.row_count(table)
        batches = self.batches(table, [column or next(iter(fields_of(table)))])
        return sum(len(batch) - batch[0].null_count for batch in batches)

    def has_values(self, table: str, columns: Sequence[str]) -> bool:
        """Whether any of those columns has one. It reads no further than it must."""
        batches = self.batches(table, columns)
        return any(column.null_count < len(batch) for batch in batches for column in batch.columns)

    def select(
        self, start_s: Moment | None = None, end_s: Moment | None = None, label: str | None = None
    ) -> "Recording":
        """The samples centred between two times, or within runs of one label, and the runs inside them.

        A time is seconds from the start, or text such as `"1m30s"` or `"14:02:10"`.
        """
        chosen = self if start_s is None and end_s is None else self._between(start_s, end_s)
        if label is not None:
            label = masked(label)
            if not (self.runs.label == label).any():
                known = ", ".join(map(repr, self.runs.label.dropna().unique()[:20])) or "none"
                raise CorewattError(f"{self.name} has no run labelled {label!r}. Its labels: {known}.")
            labelled = self.runs.run[self.runs.label == label]
            chosen = chosen.with_runs(labelled, labelled, f"label={label}")
        if chosen is not self and not chosen.count("samples") and not chosen.count("runs"):
            raise CorewattError(
                f"{self.name} holds nothing in that selection. "
                f"It spans {self.span_s[0]:.1f} to {self.span_s[1]:.1f} s{clock_span(self._clock)}."
            )
        return chosen

    def with_runs(self, kept: Collection[int], sampled: Collection[int], why: str) -> "Recording":
        """The runs numbered `kept`, any runs inside those that are marks, and the samples of `sampled`."""
        every, runs = self.whole.runs, self.runs
        marks = every[every.run.isin(kept) & (every.role == "mark")]
        ordered = marks.sort_values("start_s")
        reach_s = np.append(-np.inf, ordered.end_s.cummax())[
            np.searchsorted(ordered.start_s, runs.start_s, "right")
        ]
        in_runs = (runs.run.isin(kept) | (runs.end_s <= reach_s)).to_numpy()
        return self._part(_covering_run(self._middles_s, every[every.run.isin(sampled)]) >= 0, in_runs, why)

    def _between(self, start: Moment | None, end: Moment | None) -> "Recording":
        low = -np.inf if start is None else seconds_on(self._clock, start)
        high = np.inf if end is None else seconds_on(self._clock, end)
        if not low < high:
            raise UsageError(f"The selection starts at {low:g} s, which is not before its end, {high:g} s.")
        middles_s = self._middles_s.to_numpy()
        in_samples = np.arange(np.searchsorted(middles_s, low), np.searchsorted(middles_s, high, "right"))
        start_s, end_s, may_be_cut = self._run_edges
        overlapping = (end_s > low) & (start_s < high)
        # A timed run that is cut in two would pair its whole work with part of its energy.
        whole = (start_s >= low) & (end_s <= high)
        part = self._part(in_samples, overlapping & (whole | may_be_cut))
        first_s, last_s = part.span_s if len(in_samples) else (low, high)
        told = (*self.selection, f"{first_s:,.1f} to {last_s:,.1f} s")
        return replace(part, bounds_s=(first_s, last_s), asked_s=(low, high), selection=told)

    def _part(self, in_samples: NDArray[Any], in_runs: NDArray[np.bool_], *why: str) -> "Recording":
        """`in_samples` holds positions, or a flag for each sample."""
        return replace(
            self,
            _kept_samples=self._labels.index.to_numpy()[in_samples],
            _kept_runs=self.runs.run.to_numpy()[in_runs],
            _whole=self.whole,
            selection=(*self.selection, *map(masked, why)),
        )

    def _take_samples(self, numbers: NDArray[np.int32], schema: pa.Schema) -> pa.RecordBatch:
        """Each column is read once, since a run sheet may cut thousands of parts from one recording."""
        held = self._sample_columns
        if missing := [name for name in dict.fromkeys(["sample", *schema.names]) if name not in held]:
            read = self.arrow("samples", missing)
            held.update({name: read[name].combine_chunks() for name in missing})
        rows = pa.array(np.searchsorted(held["sample"].to_numpy(), numbers))
        return pa.RecordBatch.from_arrays([held[name].take(rows) for name in schema.names], schema=schema)

    @cached_property
    def _counts(self) -> dict[tuple[str, str | None], int]:
        """Kept, since every analysis begins by asking."""
        return {}

    @cached_property
    def _sample_columns(self) -> dict[str, pa.Array]:
        return {}

    @cached_property
    def _run_edges(self) -> tuple[NDArray[Any], ...]:
        """Each run's start and end, and whether a selection may cut through it."""
        runs = self.runs
        return runs.start_s.to_numpy(), runs.end_s.to_numpy(), runs.role.isin(["declared", "mark"]).to_numpy()

    @cached_property
    def _middles_s(self) -> "pd.Series[float]":
        """They ascend, as samples never overlap."""
        return self._labels.start_s + self._labels.elapsed_s.fillna(0) / 2

    @cached_property
    def _clock(self) -> Clock:
        known = self.whole.read("samples", ["start_s", "elapsed_s", "time"]).dropna(subset="time")
        lacks_zone = any(warning.code == "no-time-zone" for warning in self.manifest.warnings)
        return Clock(self.name, known, self.manifest.utc_offset_s, lacks_zone)

    @cached_property
    def span_s(self) -> tuple[float, float]:
        """From the first sample (or run, where there is none) to the last, gaps included."""
        start_s, elapsed_s = self.arrays("samples", ["start_s", "elapsed_s"]).values()
        moments = np.concatenate([start_s, start_s + elapsed_s] if len(start_s) else self._run_edges[:2])
        return (float(np.nanmin(moments)), float(np.nanmax(moments))) if len(moments) else (0.0, 0.0)

    @property
    def duration_s(self) -> float:
        """The length of `span_s`."""
        return self.span_s[1] - self.span_s[0]

    def explore(self) -> Explorer:
        """A timeline that zooms. A notebook shows it inline, and its `save` writes it as one offline page."""
        return Explorer(self.path, hooks.timeline_page(self))

    def summary(self) -> dict[str, str]:
        layout = ", ".join(f"{each.name} ({len(each.cpus)} cores)" for each in self.topology)
        return {
            "Machine": str(self.machine),
            "Source": self.source + (" (SIMULATED: not a measurement)" if self.simulated else ""),
            "Status": self.status,
            "Samples": f"{self.count('samples'):,} over {self.duration_s:,.1f} s",
            "Clusters": layout or "none reported",
            "Runs": f"{self.count('runs'):,}",
            **({"Selected": "; ".join(self.selection)} if self.selection else {}),
        }

    def __repr__(self) -> str:
        lines = [f"  {key}: {value}" for key, value in self.summary().items()]
        lines += [f"  Warning {each.code}: {each.message}" for each in self.warnings]
        return plain("\n".join([f"Recording {self.name}", *lines]))

    def _repr_html_(self) -> str:
        rows = [*self.summary().items(), *((f"Warning: {w.code}", w.message) for w in self.warnings)]
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        body = "".join(f"<tr>{cell('th', html.escape(k))}{cell('td', html.escape(v))}</tr>" for k, v in rows)
        # The two classes stop Jupyter from setting a `$` in a name as mathematics.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>Recording {html.escape(self.name)}'
            f"</caption>{body}</table>"
        )

    @cached_property
    def _has_unchecked_qos(self) -> bool:
        """Whether a Mac ran threads above its default QoS before corewatt checked what held."""
        if not self.has_values("runs", ["qos"]):
            return False
        runs = self.read("runs", ["qos", "qos_requested", "details"])
        unchecked = runs.details[runs.qos_requested.isna() & (runs.qos > 21)].dropna()
        return any('"qos_applied_as": "class"' in details for details in unchecked)

    @cached_property
    def _labels(self) -> pd.DataFrame:
        """By sample: its time, and the labels of the run that covers its middle."""
        samples = self.read("samples", ["sample", "segment", "start_s", "elapsed_s", "time"])
        runs = self.read("runs", [*_RUN_LABELS, "start_s", "end_s"])
        covering = _covering_run(samples.start_s + samples.elapsed_s.fillna(0) / 2, runs)
        labels = runs[_RUN_LABELS].astype(dict.fromkeys(["run", "threads", "qos"], "Int32"))
        return samples.join(labels.reindex(covering).reset_index(drop=True)).set_index("sample")

    def _selection(self, table: str) -> tuple[str, NDArray[np.int32] | None]:
        by_sample = "sample" in fields_of(table)
        return ("sample", self._kept_samples) if by_sample else ("run", self._kept_runs)


def _covering_run(moments: "pd.Series[float]", runs: pd.DataFrame) -> NDArray[np.int64]:
    """For each moment, the index of the run around it that started last, or -1."""
    order = np.argsort(moments.to_numpy(), kind="stable")
    ordered = moments.to_numpy()[order]
    covering = np.full(len(moments), -1)
    runs = runs[["start_s", "end_s"]].sort_values("start_s", kind="stable")
    firsts, lasts = np.searchsorted(ordered, runs.start_s), np.searchsorted(ordered, runs.end_s, "right")
    covers = firsts < lasts
    for index, first, last in zip(runs.index[covers], firsts[covers], lasts[covers], strict=True):
        covering[order[first:last]] = index
    return covering


def _schema(table: str, columns: Sequence[str] | None) -> pa.Schema:
    return _checked_schema(table, None if columns is None else tuple(columns))


@lru_cache(maxsize=256)
def _checked_schema(table: str, columns: tuple[str, ...] | None) -> pa.Schema:
    if table not in SCHEMAS:
        raise UsageError(f"There is no table {table!r}. The tables are {', '.join(SCHEMAS)}.")
    schema = SCHEMAS[table]
    if unknown := [name for name in columns or () if name not in schema.names]:
        raise UsageError(f"{table} has no column {unknown[0]!r}. It has {', '.join(schema.names)}.")
    return schema if columns is None else pa.schema([schema.field(name) for name in columns])
