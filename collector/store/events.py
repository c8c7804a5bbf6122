"""`events.jsonl`: everything a recording knows that is not in the source's bytes.

Each line is an object with an `event` key. docs/format.md lists the kinds.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewatt.collector.clock import Instant
from corewatt.collector.errors import Notice
from corewatt.collector.loads.results import RunResult

FILE_NAME = "events.jsonl"

Event = dict[str, Any]


def start(stream: int, instant: Instant) -> Event:
    """A recorder began. Its uptimes mean something only beside this reading of the other clocks."""
    return {"event": "start", "stream": stream, **instant._asdict()}


def arrivals(stream: int, rows: Sequence[tuple[int, Instant]]) -> Event:
    """Each row says that the stream's bytes from that offset on arrived at that instant."""
    return {"event": "arrivals", "stream": stream, "rows": [[offset, *instant] for offset, instant in rows]}


def trial(stream: int, runs: Sequence[RunResult], **labels: object) -> Event:
    """Runs that began together. `labels` are columns of `runs`, or a plan's own notes."""
    return {"event": "trial", "stream": stream, **labels, "runs": [asdict(run) for run in runs]}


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
        self._file.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        # Each event was flushed, so only a write that has already been reported can fail here.
        with suppress(OSError):
            self._file.close()


def read_events(folder: Path) -> Iterator[Event]:
    """Every whole event. A line that a kill or a full disk cut short is passed over."""
    path = folder / FILE_NAME
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                event = json.loads(line)
            except ValueError:
                continue
            if isinstance(event, dict) and "event" in event:
                yield event
