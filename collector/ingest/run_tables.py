"""The tables that come from events: `runs`, `threads`, `counters`, `placements` and `files`.

A run or a mark is paused if the machine slept during it, or if it was suspended together with corewatt.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corewatt.collector.ingest.noted import Noted
from corewatt.collector.ingest.timeaxis import StreamClock, TimeAxis, read_clocks
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import Event, warning
from corewatt.collector.model.noted_runs import NotedRun, Trial
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stream import Coded, Columns, Floats
from corewatt.collector.store.tables import to_table
from corewatt.collector.store.upgrade import spec_as_held

_CAUSES = {"sleep": "The machine slept", "suspension": "corewatt was suspended"}

#: Samples and runs are not lined up more closely than this.
_COVERAGE_SLACK_S = 0.02
_TRIALS_IN_A_PIECE = 1 << 16


class Pause(NamedTuple):
    """It began and ended somewhere between these two uptimes."""

    cause: Literal["sleep", "suspension"]
    from_ns: int
    until_ns: int

    def event(self, stream: int) -> Event:
        return {"event": "pause", "stream": stream, **self._asdict()}


def interrupt_paused_runs(noted: Noted) -> None:
    """Set such runs as `interrupted`, and add a warning for each cause.

    Their `details` get `paused_by`, and `slept_s` if their span on the time axis includes sleep.
    """
    clocks = read_clocks(noted.events)
    pauses = {stream: _sleeps(clock) for stream, clock in clocks.items()}
    for event in noted.events:
        if event["event"] == "pause" and event["stream"] in pauses:
            pauses[event["stream"]].append(Pause(event["cause"], event["from_ns"], event["until_ns"]))
    paused: dict[str, list[str]] = {}
    for run in noted.runs if any(pauses.values()) else ():
        stream = run.fields["stream"]
        cause = next((pause.cause for pause in pauses.get(stream, ()) if _held_up(run, pause)), None)
        # A baseline's length is no result, and its samples are as good as any.
        if cause and run.fields.get("role") != "idle":
            paused.setdefault(cause, []).append(run.label or run.fields["spec"])
            run.interrupted = True
            run.add_details({"paused_by": cause})
            if slept_s := clocks[stream].slept_s_between(run.start_ns, run.end_ns):
                run.add_details({"slept_s": slept_s})
    noted.events += [warning(_notice(cause, labels)) for cause, labels in paused.items()]


def _sleeps(clock: StreamClock) -> list[Pause]:
    """Each lies between the arrivals of two samples."""
    uptime_ns = clock.first_uptime_ns + np.round(clock.uptime_s * 1e9).astype(np.int64)
    before = np.flatnonzero(np.diff(clock.slept_s))
    return [Pause("sleep", int(uptime_ns[at]), int(uptime_ns[at + 1])) for at in before]


def _held_up(run: NotedRun, pause: Pause) -> bool:
    if not (run.start_ns < pause.until_ns and pause.from_ns < run.end_ns):
        return False
    if pause.cause == "sleep":
        return True
    # A load goes on by itself, unless it shares the terminal's process group or corewatt has to demote it.
    spec = run.fields.get("spec")
    depends_on_corewatt = not spec or "output=show" in spec or "demote=" in spec
    return depends_on_corewatt and not run.interrupted


def _notice(cause: str, labels: Sequence[str]) -> Notice:
    if len(labels) == 1:
        which, fate = f"a run of {labels[0]}", "It counts as interrupted"
    else:
        which, fate = f"{len(labels):,} runs, the first of {labels[0]}", "They count as interrupted"
    return Notice(
        "paused-runs",
        f"{_CAUSES[cause]} during or right beside {which}. {fate}, since a pause spoils both time and "
        "energy. Run that work again.",
    )


def event_warnings(events: Iterable[Event]) -> list[Notice]:
    """What the recorder and the loads warned of, each once."""
    warned = (event for event in events if event["event"] == "warning")
    return list(dict.fromkeys(Notice(event["code"], event["message"]) for event in warned))


def coverage_warnings(runs: Iterable[NotedRun], axis: TimeAxis) -> list[Notice]:
    """Says so if the samples end before a finished run does."""
    ends_ns: defaultdict[int, list[int]] = defaultdict(list)
    for run in runs:
        if not run.interrupted:
            ends_ns[run.fields["stream"]].append(run.end_ns)
    beyond_s = [
        float(axis.place(stream, [max(ends)])[0]) - axis.reached_s[stream]
        for stream, ends in ends_ns.items()
        if stream in axis.reached_s
    ]
    if (most_s := max(beyond_s, default=0.0)) <= _COVERAGE_SLACK_S:
        return []
    message = (
        f"The samples end {most_s:,.2f} s before a run does. Its time is known, but nothing was measured "
        "in that last part of it."
    )
    return [Notice("run-not-covered", message)]


def run_tables(noted: Noted, axis: TimeAxis, recording_id: str) -> Iterator[tuple[str, pa.Table]]:
    """Pieces of bounded size, each with the name of its table."""
    for table, columns in _pieces(noted, axis):
        # Table.from_pylist would load pandas, which `import` must not pay for.
        yield table, to_table(table, columns, recording_id, dictionaries=False)


def _pieces(noted: Noted, axis: TimeAxis) -> Iterator[tuple[str, Columns]]:
    run_count = 0
    for first in range(0, len(noted.trials), _TRIALS_IN_A_PIECE):
        trials = noted.trials[first : first + _TRIALS_IN_A_PIECE]
        yield "runs", _runs(trials, first, run_count, axis)
        rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for run in chain.from_iterable(trials):
            if run.fields.get("threads") or run.fields.get("files"):
                _add_parts(rows, run_count, run.fields, axis)
            run_count += 1
        stays = rows.pop("placements", [])
        yield from ((table, _columns(table, table_rows)) for table, table_rows in rows.items())
        if stays:
            yield "placements", {name: np.concatenate([part[name] for part in stays]) for name in stays[0]}
    for event in noted.events:
        if event["event"] == "declared" and len(axis.start_s):
            span = {"segment": 0, "start_s": float(axis.start_s[0]), "end_s": float(axis.end_s[-1])}
            fixed = {"run": run_count, "trial": 0, "role": "declared", "repeat": 0, "interrupted": False}
            yield "runs", _columns("runs", [{**event, **span, **fixed}])
            run_count += 1


def _runs(trials: Sequence[Trial], first_trial: int, first_run: int, axis: TimeAxis) -> Columns:
    runs = [run for trial in trials for run in trial]
    # Fields that many marks share are read once, and then repeated.
    firsts = [at for at, run in enumerate(runs) if not at or run.fields is not runs[at - 1].fields]
    repeats = np.diff([*firsts, len(runs)])
    shared = [{**runs[at].fields, "threads": runs[at].fields.get("thread_count")} for at in firsts]
    columns: Columns = {
        name: Coded(values.codes.repeat(repeats), values.names)
        if isinstance(values, Coded)
        else values.repeat(repeats)
        for name, values in _columns("runs", shared).items()
    }
    streams = np.repeat([fields["stream"] for fields in shared], repeats)
    start_s = _placed([run.start_ns for run in runs], streams, axis)
    labels = [run.label or spec_as_held(run.fields["spec"], run.fields["qos"]) for run in runs]
    return columns | {
        "run": first_run + np.arange(len(runs)),
        "trial": first_trial + np.arange(len(trials)).repeat([len(trial) for trial in trials]),
        "segment": axis.segments_at(start_s),
        "start_s": start_s,
        "end_s": _placed([run.end_ns for run in runs], streams, axis),
        "label": _coded(labels),
        "interrupted": np.array([run.interrupted for run in runs], bool),
        "details": _coded([run.details_json for run in runs]),
    }


def _placed(moments_ns: Sequence[int], streams: NDArray[np.int64], axis: TimeAxis) -> Floats:
    uptime_ns, seconds = np.array(moments_ns, np.int64), np.empty(len(moments_ns))
    for stream in set(streams.tolist()):
        seconds[streams == stream] = axis.place(stream, uptime_ns[streams == stream])
    return seconds


def _columns(table: str, rows: Sequence[Mapping[str, Any]]) -> Columns:
    columns: Columns = {}
    for field in SCHEMAS[table]:
        values: list[Any] = [row.get(field.name) for row in rows]
        if field.type == pa.string():
            columns[field.name] = _coded(values)
        else:
            columns[field.name] = np.array(values, bool if field.type == pa.bool_() else np.float64)
    return columns


def _coded(texts: Sequence[str | None]) -> Coded:
    names = [text for text in dict.fromkeys(texts) if text is not None]
    codes = {None: np.nan} | {name: code for code, name in enumerate(names)}
    return Coded(np.array([codes[text] for text in texts], np.float64), names or [""])


def _add_parts(
    rows: Mapping[str, list[dict[str, Any]]], number: int, run: Mapping[str, Any], axis: TimeAxis
) -> None:
    """The rows of a run's files, threads, counters and placements, which are columns for each thread."""

    def span(timed: dict[str, Any]) -> dict[str, float]:
        start_s, end_s = axis.place(run["stream"], (timed["start_ns"], timed["end_ns"])).tolist()
        return {"start_s": start_s, "end_s": end_s}

    for file in run.get("files", ()):
        rows["files"].append({**file, **span(file), "run": number})
    for index, thread in enumerate(run.get("threads", ())):
        key = {"run": number, "thread": index}
        rows["threads"].append({**thread, **span(thread), **key})
        for tier, counted in enumerate(thread.get("counters", ())):
            rows["counters"].append({**counted, **key, "tier": tier})
        moments = [moment for moment, _ in thread["visits"]] + [thread["end_ns"]]
        edges = axis.place(run["stream"], moments)
        cpus = np.array([cpu for _, cpu in thread["visits"]], np.float64)
        keys = {name: np.full(len(cpus), value) for name, value in key.items()}
        rows["placements"].append({**keys, "cpu": cpus, "start_s": edges[:-1], "end_s": edges[1:]})
