"""One time axis for samples, runs and threads.

Within a segment, time is the sum of measured elapsed times. Each segment is anchored by the arrival
times of its samples (for an imported log, see `stamp_times`). Zero is the start of the first sample.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import Event
from corewatt.collector.model.stream import Floats

Flags = NDArray[np.bool_]

SLEEP_SLACK_S = 0.05
#: Late delivery makes up its delay and a gap does not, but it takes this many samples to tell.
SAMPLES_TO_CONFIRM_A_GAP = 4
_FEWEST_TO_JUDGE_DRIFT, _DRIFT_SLACK_S = 15, 0.1


@dataclass(frozen=True)
class SampleMarks:
    """What the parser knows of when each sample of one stream happened."""

    #: NaN where the log does not say.
    elapsed_s: Floats
    #: Offset of the sample's first byte in the stream.
    offset: NDArray[np.int64]
    #: True where a sample was lost, or a new log began, just before this one.
    after_gap: Flags


@dataclass(frozen=True)
class StreamClock:
    """One recorder's clocks. Its own seconds count from its start, sleep included."""

    wall_s: float
    first_uptime_ns: int
    offsets: NDArray[np.int64]
    uptime_s: Floats
    slept_s: Floats

    def seconds(self, uptime_ns: NDArray[np.int64]) -> Floats:
        awake = (uptime_ns - self.first_uptime_ns) / 1e9
        reading = np.maximum(np.searchsorted(self.uptime_s, awake, side="right") - 1, 0)
        return np.asarray(awake + self.slept_s[reading])

    def slept_s_between(self, start_ns: int, end_ns: int) -> float:
        start_s, end_s = self.seconds(np.array([start_ns, end_ns]))
        slept_s = float(end_s - start_s) - (end_ns - start_ns) / 1e9
        return slept_s if slept_s > SLEEP_SLACK_S / 2 else 0.0


_NO_CLOCK = StreamClock(np.nan, 0, np.array([-1]), np.zeros(1), np.zeros(1))


@dataclass(frozen=True)
class TimeAxis:
    """The samples of all streams, in order."""

    segment: NDArray[np.int32]
    start_s: Floats
    end_s: Floats
    #: Start of each sample in Unix seconds, or NaN.
    unix_s: Floats
    clocks: Mapping[int, StreamClock]
    #: Where each recorder's own zero lies on the axis.
    shifts: Mapping[int, float]
    warnings: Sequence[Notice] = ()
    #: Where each recorder's last sample ends.
    reached_s: Mapping[int, float] = field(default_factory=dict)

    def place(self, stream: int, uptime_ns: Sequence[int] | NDArray[np.int64]) -> Floats:
        return self.clocks[stream].seconds(np.asarray(uptime_ns, np.int64)) + self.shifts[stream]

    def segments_at(self, seconds: Floats) -> NDArray[np.int32]:
        if not len(self.segment):
            return np.zeros(len(seconds), np.int32)
        return self.segment[np.maximum(np.searchsorted(self.start_s, seconds, side="right") - 1, 0)]


def read_clocks(events: Iterable[Event]) -> dict[int, StreamClock]:
    readings: dict[int, list[NDArray[np.int64]]] = {}
    for event in events:
        if event["event"] == "start":
            first = [-1, event["uptime_ns"], event["continuous_ns"], event["wall_ns"]]
            readings[event["stream"]] = [np.array([first], np.int64)]
        elif event["event"] == "arrivals" and len(event["rows"]) and event["stream"] in readings:
            readings[event["stream"]].append(np.array(event["rows"], np.int64))
    return {stream: _clock(np.concatenate(rows)) for stream, rows in readings.items()}


def _clock(rows: NDArray[np.int64]) -> StreamClock:
    offsets, uptime, continuous, wall = rows.T
    slept = ((continuous - continuous[0]) - (uptime - uptime[0])) / 1e9
    # The two clocks are read one after the other, so small differences are not sleep.
    steps = np.diff(slept, prepend=0.0)
    slept = np.cumsum(np.where(steps > SLEEP_SLACK_S, steps, 0.0))
    return StreamClock(wall[0] / 1e9, int(uptime[0]), offsets, (uptime - uptime[0]) / 1e9, slept)


def build_axis(marks: Mapping[int, SampleMarks], clocks: Mapping[int, StreamClock]) -> TimeAxis:
    """Place the samples of every stream. One whose clock was lost simply follows the one before."""
    segments, starts, ends, unix = [np.empty(0, np.int32)], [np.empty(0)], [np.empty(0)], [np.empty(0)]
    shifts: dict[int, float] = {}
    reached: dict[int, float] = {}
    zero_unix_s: float | None = None
    reached_s = drift_s = 0.0
    for stream in sorted({*marks, *clocks}):
        clock, found = clocks.get(stream, _NO_CLOCK), marks.get(stream)
        pieces = [] if found is None or not len(found.offset) else _anchored_segments(found, clock)
        first_s = pieces[0][0] if pieces else 0.0
        shifts[stream] = reached_s - first_s
        if zero_unix_s is not None:
            # The wall clock is all that two recorders share, and it may have been set back.
            shifts[stream] = float(np.fmax(clock.wall_s - zero_unix_s, shifts[stream]))
        elif clock is not _NO_CLOCK:
            zero_unix_s = clock.wall_s - shifts[stream]
        for anchor_s, elapsed, own_drift_s in pieces:
            drift_s = max(drift_s, own_drift_s)
            start_s = max(anchor_s + shifts[stream], reached_s)
            edges = np.concatenate([[0.0], np.cumsum(elapsed)])
            segments.append(np.full(len(elapsed), len(segments) - 1, np.int32))
            starts.append(start_s + edges[:-1])
            ends.append(start_s + edges[1:])
            unix.append(clock.wall_s + anchor_s + edges[:-1])
            reached_s = reached[stream] = start_s + edges[-1]
    join = np.concatenate
    message = (
        f"The reported lengths of the samples do not add up to the time in which they arrived, so samples "
        f"and runs are out of step by up to {drift_s:,.1f} s. Check the program after --powermetrics, if any."
    )
    warnings = [Notice("clock-drift", message)] if drift_s > _DRIFT_SLACK_S else []
    return TimeAxis(join(segments), join(starts), join(ends), join(unix), clocks, shifts, warnings, reached)


def _anchored_segments(marks: SampleMarks, clock: StreamClock) -> list[tuple[float, Floats, float]]:
    """Each segment's start on the clock, its samples' lengths, and its drift."""
    elapsed = np.nan_to_num(marks.elapsed_s)
    total = np.cumsum(elapsed)
    reading = np.searchsorted(clock.offsets, marks.offset, side="right") - 1
    # Bytes are saved before their arrival is, so a killed recorder's last samples may have none.
    timed = (reading > 0) & (np.diff(reading, prepend=0) > 0)
    lag = np.where(timed, clock.uptime_s[reading] + clock.slept_s[reading] - total, np.nan)
    slept = np.diff(clock.slept_s[reading], prepend=clock.slept_s[reading[0]])
    awake = np.diff(clock.uptime_s[reading], prepend=0.0)
    # Whether a reported length counts sleep is undocumented. A sample that does is a segment alone.
    ends_segment = np.isnan(marks.elapsed_s) | ((slept > 0) & (elapsed > awake + slept / 2))
    gaps = marks.after_gap | (slept > 0) | np.roll(ends_segment, 1)
    gaps |= _gaps_in_arrivals(lag, gaps, float(np.median(elapsed)))
    segments: list[tuple[float, Floats, float]] = []
    least_lag = 0.0
    for first, last in _spans(gaps):
        if np.isfinite(lag[first:last]).any():
            # A sample never arrives before it ends.
            least_lag = float(np.nanmin(lag[first:last]))
        start_s = float(least_lag + total[first] - elapsed[first])
        segments.append((start_s, elapsed[first:last], _drift_s(lag[first:last])))
    return segments


def _drift_s(lag: Floats) -> float:
    """How far the least delay moves over a segment, judged from its first and last quarters."""
    known = lag[np.isfinite(lag)]
    if (count := len(known) // 4) < _FEWEST_TO_JUDGE_DRIFT:
        return 0.0
    return abs(float(known[-count:].min() - known[:count].min())) * len(known) / (len(known) - count)


def _spans(gaps: Flags) -> list[tuple[int, int]]:
    return list(pairwise([0, *(np.flatnonzero(gaps[1:]) + 1).tolist(), len(gaps)]))


def _gaps_in_arrivals(lag: Floats, known_gaps: Flags, sample_s: float) -> Flags:
    """Time that no sample covers shows as a rise in the least delay that lasts."""
    gaps = np.zeros(len(lag), bool)
    slack_s = max(sample_s / 2, SLEEP_SLACK_S)
    for first, last in _spans(known_gaps):
        floor = np.fmin.accumulate(lag[first:last][::-1])[::-1]
        rises = np.flatnonzero(np.diff(floor) > slack_s) + 1
        # After a real gap several samples share the new least delay. In a backlog, each has less delay.
        near_floor = np.cumsum((lag[first:last] - floor < slack_s / 2)[::-1])[::-1]
        gaps[first + rises[near_floor[rises] >= SAMPLES_TO_CONFIRM_A_GAP]] = True
    return gaps
