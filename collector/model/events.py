"""`events.jsonl`: everything a recording knows that is not in the source's bytes.

Each line is an object with an `event` key. docs/format.md lists the kinds.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.results import RunResult
from corewatt.collector.system.clock import Instant

FILE_NAME = "events.jsonl"

Event = dict[str, Any]

_KEYS = {
    "start": {"stream", *Instant._fields},
    "arrivals": {"stream", "rows"},
    "trial": {"stream", "runs"},
    "begin": {"stream", "runs", "serial"},
    "pause": {"stream", "cause", "from_ns", "until_ns"},
    "warning": {"code", "message"},
}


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
    # `asdict` would copy every visit of every thread.
    nested = {name: [vars(each) for each in getattr(run, name)] for name in ("threads", "files", "warnings")}
    return vars(run) | nested


def declared(**columns: object) -> Event:
    """What a user says was running throughout an imported log, as columns of `runs`."""
    return {"event": "declared", **columns}


def warning(notice: Notice) -> Event:
    return {"event": "warning", **asdict(notice)}


class EventWriter:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / FILE_NAME).open("ab")
        if self._file.tell():
            # A killed writer may have left half a line.
            self._file.write(b"\n")

    def write(self, event: Event) -> None:
        line = json.dumps(event, separators=(",", ":"), ensure_ascii=False)
        # A command or a label may hold bytes that are not UTF-8, and a table cannot.
        self._file.write(line.encode(errors="replace") + b"\n")
        self._file.flush()

    def close(self) -> None:
        # Each event was flushed, so only a write that has already been reported can fail here.
        with suppress(OSError):
            self._file.close()


def read_events(folder: Path, unread: list[int] | None = None) -> Iterator[Event]:
    """Every whole event. The numbers of the lines that hold none are added to `unread`.

    A kill may leave half a line, and a resumed recording then starts after it. That one is not counted.
    """
    path, unread = folder / FILE_NAME, [] if unread is None else unread
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if event := _parsed(line):
                if event["event"] == "start" and unread[-1:] in ([number - 1], [number - 2]):
                    unread.pop()
                yield event
            elif line.strip():
                unread.append(number)


def _parsed(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    if not isinstance(event, dict) or "event" not in event:
        return None
    return event if _KEYS.get(str(event["event"]), set()) <= event.keys() else None


def with_cut_trials(events: Sequence[Event]) -> list[Event]:
    """The events, with `interrupted` set on the trials that a kill cut short.

    One that only began ends with the last sample. A plan's trial whose last window never arrived has no
    energy, so it counts as cut too, and `--resume` runs it again.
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

    # A trial with no runs says that what began could not be started.
    return [each for each in map(judged, events) if each["event"] != "begin" and each.get("runs", True)]
