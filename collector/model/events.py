"""Events: everything a recording knows that is not in the source's bytes.

Each is an object with an `event` key. docs/format.md lists the kinds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.instant import Instant
from corewatt.collector.model.results import RunResult, ThreadResult
from corewatt.collector.model.written_marks import with_written_marks

Event = dict[str, Any]


def start(stream: int, instant: Instant, **manifest: object) -> Event:
    """A recorder began. Its uptimes mean something only beside this reading of the other clocks.

    `manifest` repeats those fields of recording.json that a repair could not find in the raw log.
    """
    return {"event": "start", "stream": stream, **instant._asdict(), **manifest}


def arrivals(stream: int, rows: Sequence[tuple[int, Instant]]) -> Event:
    """Each row says that the stream's bytes from that offset on arrived at that instant."""
    return {"event": "arrivals", "stream": stream, "rows": [[offset, *instant] for offset, instant in rows]}


def trial(stream: int, runs: Sequence[RunResult], **labels: object) -> Event:
    """Runs that began together. `labels` are columns of `runs`, or a plan's own notes."""
    return {"event": "trial", "stream": stream, **labels, "runs": [_run(run) for run in runs]}


def begin(stream: int, runs: Sequence[RunResult], **labels: object) -> Event:
    """A trial that is starting. The `trial` event with the same stream and `serial` replaces it."""
    return trial(stream, runs, **labels) | {"event": "begin"}


def _run(run: RunResult) -> dict[str, Any]:
    # `asdict` would copy every stay of every thread.
    nested = {name: [vars(each) for each in getattr(run, name)] for name in ("files", "warnings")}
    return vars(run) | nested | {"threads": [_thread(each) for each in run.threads]}


def _thread(thread: ThreadResult) -> dict[str, Any]:
    stored = dict(vars(thread))
    stored["visits"] = stored.pop("stays")
    return stored


def counts(stream: int, serial: int, found: Mapping[str, float]) -> Event:
    """Counts that became known after their trial was stored. They replace its own of the same names."""
    return {"event": "counts", "stream": stream, "serial": serial, "counts": dict(found)}


def declared(**columns: object) -> Event:
    """What a user says was running throughout an imported log, as columns of `runs`."""
    return {"event": "declared", **columns}


def warning(notice: Notice) -> Event:
    return {"event": "warning", **asdict(notice)}


def _with_late_counts(events: Sequence[Event]) -> Sequence[Event]:
    late: dict[tuple[int, int | None], dict[str, float]] = {}
    for event in events:
        if event["event"] == "counts":
            late.setdefault((event["stream"], event["serial"]), {}).update(event["counts"])

    def counted(event: Event) -> Event:
        if event["event"] != "trial" or not (found := late.get((event["stream"], event.get("serial")))):
            return event
        [run] = event["runs"]
        details = run["details"] | {"counts": run["details"].get("counts", {}) | found}
        return event | {"runs": [run | {"details": details}]}

    return list(map(counted, events)) if late else events


def with_cut_trials(events: Sequence[Event]) -> list[Event]:
    """The events, with each trial in its final form: with its marks and counts, or cut short by a kill.

    One that only began is `interrupted`, and ends with the last sample. A plan's trial whose last sample
    never arrived has no energy, so it counts as cut too, and `--resume` runs it again.
    """
    ended = {(each["stream"], each.get("serial")) for each in events if each["event"] == "trial"}
    arrived = (each for each in events if each["event"] == "arrivals" and len(each["rows"]))
    last_ns = {each["stream"]: int(each["rows"][-1][1]) for each in arrived}

    def judged(event: Event) -> Event:
        if event["event"] == "begin" and (event["stream"], event["serial"]) not in ended:
            end_ns = last_ns.get(event["stream"], 0)
            cut = [run | {"end_ns": max(end_ns, run["start_ns"])} for run in event["runs"]]
        elif (
            event["event"] == "trial"
            and "plan_trial" in event
            and any(run["end_ns"] > last_ns.get(event["stream"], math.inf) for run in event["runs"])
        ):
            cut = event["runs"]
        else:
            return event
        return event | {"event": "trial", "runs": [run | {"interrupted": True} for run in cut]}

    events = _with_late_counts(with_written_marks(events, last_ns))
    # A trial with no runs says that what began could not be started.
    return [each for each in map(judged, events) if each["event"] != "begin" and each.get("runs", True)]
