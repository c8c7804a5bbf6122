"""The lines that commands write to `$COREWATT_MARKS`, and the marks and counts that they stand for.

The lines of a command lie between its `begin` and its `trial` event. Nothing is parsed while it runs.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import Event
from corewatt.collector.model.factors import NAME, add_counts, read_count, read_factor
from corewatt.collector.model.noted_runs import NotedRun, as_json
from corewatt.collector.model.wording import counted

MAX_MARKS = 1_000_000
MAX_LINE_BYTES = 4096

_NAME = re.compile(NAME)
#: A word, in which quotes may hold spaces: at its start, or after `=`.
_WORD = re.compile(r"""(?:[^\s=]+=)?(?:"[^"]*"|'[^']*')(?!\S)|\S+""")

# Their messages are filled in with the number of cases, and the first.
_DROPPED = Notice(
    "marks-unread",
    "Lines written to $COREWATT_MARKS were dropped, the first because {first}. The program ran on, and "
    "the other marks are kept.",
)
_UNREAD = Notice(
    "marks-unread",
    "$COREWATT_MARKS was sent {lines} that could not be used, or only in part. The first is {first}. "
    "Write `begin LABEL [NAME=VALUE ...]`, `end LABEL [NAME=NUMBER ...]` or `count NAME=NUMBER`.",
)
_UNENDED = Notice(
    "marks-unended",
    "{marks} had no `end` line, the first of them {first}. Such a mark counts as interrupted, and ends "
    "with its command.",
)
_UNTIMED = Notice(
    "marks-untimed",
    "Every mark of `{first}` began and ended at one moment. A line is timed when it arrives, so have "
    "the program flush each one.",
)


class MarkLine(NamedTuple):
    verb: str
    label: str
    pairs: list[tuple[str, str]]

    def __str__(self) -> str:
        label = [_quoted(self.label)] if self.label else []
        return " ".join([self.verb, *label, *(f"{name}={_quoted(value)}" for name, value in self.pairs)])


def is_too_long(line: str) -> bool:
    # A character takes at most four bytes, which spares encoding most lines.
    return len(line) > MAX_LINE_BYTES // 4 and len(line.removesuffix("\r").encode()) > MAX_LINE_BYTES


def split_line(line: str) -> MarkLine:
    """The label is all between the verb and the `NAME=VALUE` words at the end."""
    verb, *words = _WORD.findall(line) if '"' in line or "'" in line else line.split()
    verb, pairs = verb.lower(), []
    # A label may look like a pair itself, as in `begin n=5`.
    while len(words) > (0 if verb == "count" else 1):
        key, equals, value = words[-1].partition("=")
        if not equals or not _NAME.fullmatch(key):
            break
        pairs.append((key, _unquoted(value)))
        words.pop()
    return MarkLine(verb, _unquoted(" ".join(words)), pairs[::-1])


def _quoted(text: str) -> str:
    """Text with both kinds of quote can only have been written bare."""
    quote = next((quote for quote in "\"'" if quote not in text), "")
    return f"{quote}{text}{quote}"


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] in "\"'" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if quoted else text


@dataclass(slots=True)
class _OpenMark:
    label: str
    #: It is `interrupted` until it ends.
    run: NotedRun
    details: dict[str, Any]


@dataclass
class Tally:
    """Over the whole recording. For each warning: how often it applied, and its first case."""

    marks: int = 0
    faults: dict[Notice, tuple[int, str]] = field(default_factory=dict)

    def note(self, warning: Notice, case: str) -> None:
        count, first = self.faults.get(warning, (0, case))
        self.faults[warning] = count + 1, first

    def warnings(self) -> list[Event]:
        return [
            {
                "event": "warning",
                "code": warning.code,
                "message": warning.message.format(
                    first=first, lines=counted(count, "line"), marks=counted(count, "mark")
                ),
            }
            for warning, (count, first) in self.faults.items()
        ]


class CommandLines:
    """The lines of one run of a command, whose trial has the event `begin`."""

    def __init__(self, begin: Event, tally: Tally) -> None:
        self.serial, self._tally = begin["serial"], tally
        self._fields = {key: begin.get(key) for key in ("stream", "repeat", "power_mode")} | {"role": "mark"}
        self._marks: list[NotedRun] = []
        self._details: dict[str, Any] = {}
        #: Both in order of beginning. The first may still hold marks that have ended.
        self._open: list[_OpenMark] = []
        self._open_by_label: dict[str, list[_OpenMark]] = {}

    def read(self, event: Event) -> None:
        if event["text"] is None:
            self._tally.note(_DROPPED, "too much had been written, and so were all after it")
            return
        for line in event["text"].split("\n"):
            if is_too_long(line):
                self._tally.note(_DROPPED, f"it was longer than {MAX_LINE_BYTES:,} bytes")
            elif (line := line.lstrip("\ufeff").strip()) and (fault := self._obey(line, event["at_ns"])):
                self._tally.note(_UNREAD, f"{line[:60]!r}, {fault}")

    def _obey(self, line: str, at_ns: int) -> str | None:
        """Returns what was wrong with it, if anything."""
        verb, label, pairs = split_line(line)
        while self._open and not self._open[-1].run.interrupted:
            self._open.pop()
        if verb == "begin" and label:
            self._begin(label, pairs, at_ns)
            return None
        if verb == "end":
            return self._end(label or (self._open[-1].label if self._open else ""), pairs, at_ns)
        if verb == "count" and pairs and not label:
            return _count(self._open[-1].details if self._open else self._details, pairs)
        return "which has none of the three forms"

    def _begin(self, label: str, pairs: Sequence[tuple[str, str]], at_ns: int) -> None:
        factors = {name: read_factor(value) for name, value in pairs if value}
        run = NotedRun(at_ns, at_ns, sys.intern(label), True, None, self._fields)
        mark = _OpenMark(label, run, {"factors": factors} if factors else {})
        # One past the limit is opened too, so that its end and its counts go to no other.
        self._open.append(mark)
        self._open_by_label.setdefault(label, []).append(mark)
        if self._tally.marks < MAX_MARKS:
            self._tally.marks += 1
            self._marks.append(run)
        else:
            self._tally.note(_DROPPED, f"a recording holds at most {MAX_MARKS:,} marks")

    def _end(self, label: str, pairs: Sequence[tuple[str, str]], at_ns: int) -> str | None:
        if not (alike := self._open_by_label.get(label)):
            return "which ends no open mark"
        mark = alike.pop()
        if not alike:
            del self._open_by_label[label]
        mark.run.end_ns, mark.run.interrupted = at_ns, False
        # A script may end a mark with the very words that began it.
        factors = mark.details.get("factors", {})
        counts = [
            (name, text) for name, text in pairs if read_count(text) is not None or factors.get(name) != text
        ]
        fault = _count(mark.details, counts)
        mark.run.details_json = as_json(mark.details)
        # Where marks overlap, the one that has ended may stay among the open for long.
        mark.details = {}
        return fault

    def counted(self, trial: Event) -> Event:
        """The trial, with the counts that were written outside any mark."""
        command = _commands(trial)[-1]
        with_counts = command | {"details": command["details"] | self._details}
        return trial | {"runs": [with_counts if run is command else run for run in trial["runs"]]}

    def ended(self, trial: Event, cut_ns: int | None) -> list[NotedRun]:
        """The marks, once their command has ended or, at `cut_ns`, been cut short by a kill."""
        command = _commands(trial)[-1]
        for mark in self._open:
            if mark.run.interrupted:
                mark.run.details_json = as_json(mark.details)
        is_untimed = all(run.start_ns == run.end_ns and not run.interrupted for run in self._marks)
        if self._marks and is_untimed:
            self._tally.note(_UNTIMED, command["label"])
        last_ns = max(run["end_ns"] for run in _commands(trial))
        for run in self._marks:
            if run.interrupted:
                run.end_ns = last_ns if cut_ns is None else max(cut_ns, run.start_ns)
                if not command["interrupted"]:
                    self._tally.note(_UNENDED, repr((run.label or "")[:60]))
            if cut_ns is None:
                # The last lines are read a moment after the command has ended.
                run.start_ns, run.end_ns = min(run.start_ns, last_ns), min(run.end_ns, last_ns)
            # Only `measure` names its commands.
            if "command" in command["details"]:
                factors = {"command": command["label"], **run.details.get("factors", {})}
                run.add_details({"factors": factors, "parameters": command["details"]["parameters"]})
        return self._marks


def _commands(trial: Event) -> list[dict[str, Any]]:
    return [run for run in trial["runs"] if run["kernel"] == "command"]


def _count(details: dict[str, Any], pairs: Sequence[tuple[str, str]]) -> str | None:
    fault = None
    for name, text in pairs:
        if (count := read_count(text)) is None:
            fault = fault or f"in which {name} is not a number from 0 up"
        else:
            add_counts(details, {name: count})
    return fault
