"""A trace for ui.perfetto.dev: counter tracks for the samples, slices for runs and threads.

The format is Perfetto's protobuf `Trace` of `TrackEvent` packets. It is encoded here, a track at a time
with numpy, because an hour's recording has millions of packets.
"""

import heapq
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corewatt.analysis.dataset import wide
from corewatt.analysis.export import check_tables
from corewatt.analysis.inputs.opening import files_read
from corewatt.analysis.stats.stretches import Floats
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stages import OnStage, unreported
from corewatt.collector.store import outputs
from corewatt.collector.store.recording import Recording

ENDINGS = (".pftrace", ".perfetto-trace")
TABLES = ["samples", "clusters", "cores", "runs", "threads", "placements"]
_UNITS = {"mw": "mW", "mhz": "MHz", "pct": "%", "c": "°C", "rpm": "rpm"}
_RUN_FACTS = ["run", "role", "experiment", "spec", "threads", "qos", "repeat", "loops", "bytes", "exit_code"]

# Field numbers and enum values, from perfetto_trace.proto.
_TRACE_PACKET = 1
_PACKET_TIMESTAMP, _PACKET_SEQUENCE, _PACKET_EVENT, _PACKET_TRACK = 8, 10, 11, 60
_TRACK_UUID, _TRACK_NAME, _TRACK_PARENT, _TRACK_COUNTER, _TRACK_CHILD_ORDER, _TRACK_RANK = 1, 2, 5, 8, 11, 12
_COUNTER_UNIT_NAME = 6
_EVENT_ANNOTATION, _EVENT_TYPE, _EVENT_TRACK, _EVENT_NAME, _EVENT_VALUE = 4, 9, 11, 23, 44
_ANNOTATION_INTEGER, _ANNOTATION_TEXT, _ANNOTATION_NAME = 4, 6, 10
_SLICE_BEGIN, _SLICE_END, _COUNTER = 1, 2, 4
_ORDER_BY_RANK = 3

#: Protobuf lets a varint be padded, so a packet with the widest number is a mould for any other.
_WIDEST, _PADDED_BYTES = 2**63 - 1, 9
_RUNS_AT_A_TIME = 1 << 16


def export(
    recordings: Sequence[Recording],
    path: Path,
    tables: Sequence[str],
    force: bool,
    progress: OnStage = unreported,
) -> None:
    check_tables(tables, TABLES, "perfetto")
    with outputs.new_file(path, force, files_read([], recordings)) as draft, draft.open("wb") as file:
        trace = _Trace(file)
        for number, recording in enumerate(recordings):
            runs = recording.read("runs", ["label", "start_s", "end_s", *_RUN_FACTS])
            # Timestamps are unsigned, and a mark can begin before the first sample.
            trace.zero_s = float(np.nanmin(runs.start_s.to_numpy(), initial=0.0))
            label = "SIMULATED " if recording.simulated else ""
            root = trace.track(f"{label}{recording.name} ({recording.machine})")
            progress("Writing runs", 2 * number, 2 * len(recordings))
            _add_runs(trace, root, recording, runs, tables or TABLES)
            progress("Writing counters", 2 * number + 1, 2 * len(recordings))
            _add_counters(trace, root, recording, tables or TABLES)


def _add_counters(trace: "_Trace", root: int, recording: Recording, tables: Sequence[str]) -> None:
    measures = [name for name in SCHEMAS["samples"].names if _unit(name)]
    samples = recording.read("samples", ["sample", "start_s", "elapsed_s", *measures]).set_index("sample")
    samples = samples[samples.elapsed_s > 0]
    start_s, end_s = samples.start_s.to_numpy(), (samples.start_s + samples.elapsed_s).to_numpy()
    if len(before_gap := np.flatnonzero(start_s[1:] - end_s[:-1] > 1e-6)):
        track = trace.track("Gaps", root)
        for position in before_gap:
            trace.begin(track, end_s[position], "no samples")
            trace.end(track, start_s[position + 1])

    def add(group: str, series: pd.DataFrame, unit: str | None = None, name: str = "{}") -> None:
        parent = trace.track(group, root) if not series.empty else 0
        for column in series.columns:
            track = trace.track(name.format(column), parent, unit or _unit(column))
            trace.counter(track, start_s, end_s, series[column].to_numpy(float))

    if "samples" in tables:
        add("Machine", samples[measures].dropna(axis=1, how="all"))
    if "clusters" in tables:
        for group, column in [
            ("frequency", "freq_mhz"),
            ("residency", "total_active_pct"),
            ("power", "power_mw"),
        ]:
            add(
                f"Cluster {group}",
                wide.by_cluster(recording, column, samples.index),
                _unit(column),
                f"{{}} {column}",
            )
    if "cores" in tables:
        for group, column in [("residency", "active_pct"), ("frequency", "freq_mhz")]:
            add(
                f"Core {group}",
                wide.by_core(recording, column, samples.index),
                _unit(column),
                f"cpu{{}} {column}",
            )


def _unit(column: str) -> str | None:
    return _UNITS.get(column.rpartition("_")[2])


def _add_runs(
    trace: "_Trace", root: int, recording: Recording, runs: pd.DataFrame, tables: Sequence[str]
) -> None:
    if runs.empty:
        return
    runs = runs.sort_values("start_s", kind="stable")
    runs = runs.assign(label=runs.label.fillna(runs.role), lane=_lanes(runs))
    if "runs" in tables:
        names = [f"Runs {lane + 1}" if lane else "Runs" for lane in range(runs.lane.max() + 1)]
        tracks = np.array([trace.track(name, root) for name in names])
        for first in range(0, len(runs), _RUNS_AT_A_TIME):
            piece = runs.iloc[first : first + _RUNS_AT_A_TIME]
            trace.runs(piece.assign(track=tracks[piece.lane]))
    if "threads" not in tables or recording.threads.empty:
        return
    threads = recording.threads.sort_values("start_s", kind="stable")
    threads = threads.join(runs.set_index("run")[["lane", "label"]], on="run")
    stays = recording.placements if "placements" in tables else recording.placements.iloc[:0]
    positions, moves = (
        stays.groupby(["run", "thread"]).indices,
        stays[["cpu", "start_s", "end_s"]].to_numpy(),
    )
    parent = trace.track("Threads", root)
    for _, same in threads.groupby(["lane", "thread"]):
        lane, number = same.lane.iloc[0], same.thread.iloc[0]
        track = trace.track(f"Thread {number}" + (f" of runs {lane + 1}" if lane else ""), parent)
        for thread in same.to_dict("records"):
            trace.begin(
                track,
                thread["start_s"],
                thread["label"],
                {key: thread[key] for key in ["run", "loops"]},
            )
            cpus, *span = moves[positions.get((thread["run"], number), [])].T
            trace.stays(track, cpus, *np.clip(span, thread["start_s"], thread["end_s"]))
            trace.end(track, thread["end_s"])


def _lanes(runs: pd.DataFrame) -> list[int]:
    """Slices on one track must nest, so runs that overlap go on different tracks."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    lanes = []
    for start_s, end_s in zip(runs.start_s, runs.end_s, strict=True):
        while busy and busy[0][0] <= start_s:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (end_s, lanes[-1]))
    return lanes


class _Trace:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._tracks = file, 0
        self.zero_s = 0.0

    def track(self, name: str, parent: int | None = None, unit: str | None = None) -> int:
        """A track of slices or, with a unit, of a counter. Tracks are shown in the order of their making."""
        self._tracks += 1
        fields = (
            _field(_TRACK_UUID, self._tracks) + _field(_TRACK_NAME, name) + _field(_TRACK_RANK, self._tracks)
        )
        if parent:
            fields += _field(_TRACK_PARENT, parent)
        if unit:
            fields += _field(_TRACK_COUNTER, _field(_COUNTER_UNIT_NAME, unit))
        else:
            fields += _field(_TRACK_CHILD_ORDER, _ORDER_BY_RANK)
        self._file.write(_packet(_field(_PACKET_TRACK, fields)))
        return self._tracks

    def begin(
        self, track: int, moment_s: float, name: str, facts: Mapping[str, str | float] | None = None
    ) -> None:
        self._file.write(_begin(round((moment_s - self.zero_s) * 1e9), track, name, facts or {}))

    def end(self, track: int, moment_s: float) -> None:
        self._file.write(_event(round((moment_s - self.zero_s) * 1e9), _SLICE_END, track, b""))

    def runs(self, runs: pd.DataFrame) -> None:
        """A slice for each, on its `track`. Runs that differ only in number and time share a mould."""
        alike = ["track", "label", *(fact for fact in _RUN_FACTS if fact != "run")]
        groups = runs.groupby(alike, dropna=False, sort=False).ngroup().to_numpy()
        moulds = [
            _slice_mould(run["track"], run["label"], {key: run[key] for key in _RUN_FACTS} | {"run": _WIDEST})
            for run in runs.iloc[np.unique(groups, return_index=True)[1]].to_dict("records")
        ]
        numbers = (self._nanoseconds(runs.start_s), runs.run.to_numpy(), self._nanoseconds(runs.end_s))
        self._fill([moulds[group] for group in groups], numbers)

    def stays(self, track: int, cpus: Floats, start_s: Floats, end_s: Floats) -> None:
        moulds = [_stay_mould(track, cpu) for cpu in cpus.tolist()]
        self._fill(moulds, (self._nanoseconds(start_s), self._nanoseconds(end_s)))

    def _fill(self, moulds: Sequence[bytes], numbers: Sequence[NDArray[np.int64]]) -> None:
        varints = np.hstack([_padded_varints(column) for column in numbers]).view(f"V{_PADDED_BYTES}")
        self._file.write(b"".join(moulds) % tuple(varints.ravel().tolist()))

    def _nanoseconds(self, moments_s: ArrayLike) -> NDArray[np.int64]:
        return np.asarray(np.round((np.asarray(moments_s, float) - self.zero_s) * 1e9), np.int64)

    def counter(
        self,
        track: int,
        start_s: Floats,
        end_s: Floats,
        values: Floats,
    ) -> None:
        """Perfetto holds a value until the next, so the counter drops to zero wherever nothing is known."""
        known = np.isfinite(values)
        start_s, end_s, values = start_s[known], end_s[known], values[known]
        last = np.flatnonzero(np.append(start_s[1:], np.inf) - end_s > 1e-6)
        moments_s, values = np.insert(start_s, last + 1, end_s[last]), np.insert(values, last + 1, 0)
        mould = _event(_WIDEST, _COUNTER, track, _field(_EVENT_VALUE, 0.0))
        packets = np.tile(np.frombuffer(mould, np.uint8), (len(values), 1))
        at = mould.index(_varint(_WIDEST))
        packets[:, at : at + _PADDED_BYTES] = _padded_varints(self._nanoseconds(moments_s))
        packets[:, -8:] = values.astype("<f8").view(np.uint8).reshape(-1, 8)
        self._file.write(packets.tobytes())


def _begin(moment_ns: int, track: int, name: str, facts: Mapping[str, str | float]) -> bytes:
    fields = _field(_EVENT_NAME, name)
    for key, fact in facts.items():
        if pd.notna(fact):
            value = (
                _field(_ANNOTATION_TEXT, fact)
                if isinstance(fact, str)
                else _field(_ANNOTATION_INTEGER, int(fact))
            )
            fields += _field(_EVENT_ANNOTATION, _field(_ANNOTATION_NAME, key) + value)
    return _event(moment_ns, _SLICE_BEGIN, track, fields)


def _slice_mould(track: int, name: str, facts: Mapping[str, str | float]) -> bytes:
    """Its two packets, with `%b` for its start, for any fact that is `_WIDEST`, and for its end."""
    packets = _begin(_WIDEST, track, name, facts) + _event(_WIDEST, _SLICE_END, track, b"")
    return packets.replace(b"%", b"%%").replace(_varint(_WIDEST), b"%b")


@lru_cache(maxsize=1024)
def _stay_mould(track: int, cpu: float) -> bytes:
    return _slice_mould(track, f"cpu{cpu:.0f}", {})


def _padded_varints(numbers: NDArray[np.int64]) -> NDArray[np.uint8]:
    """A row of bytes for each."""
    rows = (numbers[:, None] >> 7 * np.arange(_PADDED_BYTES) & 0x7F).astype(np.uint8)
    rows[:, :-1] |= 0x80
    return rows


def _event(moment_ns: int, kind: int, track: int, fields: bytes) -> bytes:
    event = _field(_EVENT_TYPE, kind) + _field(_EVENT_TRACK, track) + fields
    return _packet(_field(_PACKET_TIMESTAMP, moment_ns) + _field(_PACKET_EVENT, event))


def _packet(fields: bytes) -> bytes:
    return _field(_TRACE_PACKET, _field(_PACKET_SEQUENCE, 1) + fields)


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode(errors="replace") if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
