"""The tables that come from events: `runs`, `threads`, `counters`, `placements` and `files`."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from corewatt.collector.ingest.timeaxis import TimeAxis
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import Event
from corewatt.collector.model.held_qos import spec_as_held
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stream import Coded, Columns
from corewatt.collector.store.arrow import to_table

#: Samples and runs are not lined up more closely than this.
_COVERAGE_SLACK_S = 0.02


class _Rows:
    """Kept as columns, since a dict for each of a million marks would take gigabytes."""

    def __init__(self, table: str) -> None:
        self.columns: dict[str, list[Any]] = {field.name: [] for field in SCHEMAS[table]}
        self.count = 0

    def add(self, row: dict[str, Any]) -> None:
        for name, values in self.columns.items():
            values.append(row.get(name))
        self.count += 1


Rows = dict[str, _Rows]


def run_tables(events: Iterable[Event], axis: TimeAxis, recording_id: str) -> dict[str, pa.Table]:
    rows: Rows = {name: _Rows(name) for name in ("runs", "threads", "counters", "placements", "files")}
    trials = (event for event in events if event["event"] in ("trial", "declared"))
    for number, event in enumerate(trials):
        if event["event"] == "trial":
            for run in event["runs"]:
                _add_run(rows, {**event, "trial": number}, run, axis)
        elif len(axis.start_s):
            span = {"segment": 0, "start_s": float(axis.start_s[0]), "end_s": float(axis.end_s[-1])}
            fixed = {"run": rows["runs"].count, "trial": 0, "role": "declared", "repeat": 0}
            rows["runs"].add({**event, **span, **fixed, "interrupted": False})
    return {table: _table(table, found, recording_id) for table, found in rows.items()}


def event_warnings(events: Iterable[Event]) -> list[Notice]:
    """What the recorder and the loads warned of, each once."""
    found: list[dict[str, str]] = []
    for event in events:
        if event["event"] == "warning":
            found.append(event)
        elif event["event"] == "trial":
            found += [warning for run in event["runs"] for warning in run.get("warnings", ())]
    return list(dict.fromkeys(Notice(each["code"], each["message"]) for each in found))


def coverage_warnings(events: Iterable[Event], axis: TimeAxis) -> list[Notice]:
    """Says so if the samples end before a finished run does."""
    ends_ns: dict[int, list[int]] = {stream: [] for stream in axis.reached_s}
    for event in events:
        if event["event"] == "trial" and event["stream"] in ends_ns:
            ends_ns[event["stream"]] += [run["end_ns"] for run in event["runs"] if not run["interrupted"]]
    beyond_s = [
        float(axis.place(stream, ends).max()) - axis.reached_s[stream]
        for stream, ends in ends_ns.items()
        if ends
    ]
    if (most_s := max(beyond_s, default=0.0)) <= _COVERAGE_SLACK_S:
        return []
    message = (
        f"The samples end {most_s:,.2f} s before a run does. Its time is known, but nothing was measured "
        "in that last part of it."
    )
    return [Notice("run-not-covered", message)]


def _table(table: str, rows: _Rows, recording_id: str) -> pa.Table:
    # Table.from_pylist would load pandas, which `import` must not pay for.
    columns: Columns = {}
    for field in SCHEMAS[table]:
        values = rows.columns[field.name]
        if field.type == pa.string():
            codes = np.array([None if each is None else at for at, each in enumerate(values)], np.float64)
            columns[field.name] = Coded(codes, [each or "" for each in values])
        else:
            columns[field.name] = np.array(values, bool if field.type == pa.bool_() else np.float64)
    return to_table(table, columns, recording_id, dictionaries=False)


def _add_run(rows: Rows, trial: Event, run: dict[str, Any], axis: TimeAxis) -> None:
    def span(timed: dict[str, Any]) -> dict[str, float]:
        start_s, end_s = axis.place(trial["stream"], (timed["start_ns"], timed["end_ns"])).tolist()
        return {"start_s": start_s, "end_s": end_s}

    number = rows["runs"].count
    run_span = span(run)
    rows["runs"].add(
        {
            **trial,
            **run,
            **run_span,
            "run": number,
            "segment": axis.segment_at(run_span["start_s"]),
            "label": run["label"] or trial.get("label") or spec_as_held(run["spec"], run["qos"]),
            "threads": run.get("thread_count"),
            "details": json.dumps(run["details"]) if run["details"] else None,
        }
    )
    for file in run.get("files", ()):
        rows["files"].add({**file, **span(file), "run": number})
    for index, thread in enumerate(run.get("threads", ())):
        key = {"run": number, "thread": index}
        rows["threads"].add({**thread, **span(thread), **key})
        for tier, counted in enumerate(thread.get("counters", ())):
            rows["counters"].add({**counted, **key, "tier": tier})
        moments = [moment for moment, _ in thread["visits"]] + [thread["end_ns"]]
        edges = axis.place(trial["stream"], moments).tolist()
        for (_, cpu), start_s, end_s in zip(thread["visits"], edges, edges[1:], strict=False):
            rows["placements"].add({**key, "cpu": cpu, "start_s": start_s, "end_s": end_s})
