"""`events.jsonl`: one event on each line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from corewatt.collector.model.events import Event, Instant

FILE_NAME = "events.jsonl"

_KEYS = {
    "start": {"stream", *Instant._fields},
    "arrivals": {"stream", "rows"},
    "trial": {"stream", "runs"},
    "begin": {"stream", "runs", "serial"},
    "pause": {"stream", "cause", "from_ns", "until_ns"},
    "warning": {"code", "message"},
}

_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
_BYTES_PARSED_TOGETHER = 1 << 15


class EventWriter:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / FILE_NAME).open("ab")
        if self._file.tell():
            # A killed writer may have left half a line.
            self._file.write(b"\n")

    def write(self, event: Event) -> None:
        line = _ENCODER.encode(event)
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
        for number, (line, value) in enumerate(_parsed_lines(file), 1):
            if _is_event(value):
                if value["event"] == "start" and unread[-1:] in ([number - 1], [number - 2]):
                    unread.pop()
                yield value
            elif line.strip():
                unread.append(number)


def _parsed_lines(file: BinaryIO) -> Iterator[tuple[bytes, Any]]:
    """Each line and its JSON, or None. Short lines are parsed twice as fast when they are joined."""
    while lines := file.readlines(_BYTES_PARSED_TOGETHER):
        values = _parsed(b"[%b]" % b",".join(lines))
        is_sound = values is not None and len(values) == len(lines)
        yield from zip(lines, values if is_sound else map(_parsed, lines), strict=True)


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _is_event(value: object) -> bool:
    return (
        isinstance(value, dict) and "event" in value and value.keys() >= _KEYS.get(str(value["event"]), set())
    )
