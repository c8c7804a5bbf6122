"""What a recording's events add up to: each trial in its final form, and the other events.

The events are read once and not kept, since those of a million marks would take gigabytes.
"""

import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from corewatt.collector.model.events import Event
from corewatt.collector.model.marks import CommandLines, Tally
from corewatt.collector.model.noted_runs import NotedRun, Trial, as_json


@dataclass
class Noted:
    #: A stream's arrivals are one event, whose rows are an array. The runs' warnings are events too.
    events: list[Event] = field(default_factory=list)
    #: With their marks and counts. One that only began is `interrupted`, and ends with the last sample.
    trials: list[Trial] = field(default_factory=list)

    @property
    def runs(self) -> Iterator[NotedRun]:
        return chain.from_iterable(self.trials)


def read_noted(events: Iterable[Event]) -> Noted:
    reader = _Reader()
    for event in events:
        reader.read(event)
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._trials: list[Trial] = []
        self._arrivals: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        #: By stream and serial, what has not ended, and its place among the trials.
        self._begun: dict[tuple[int, int | None], tuple[int, Event]] = {}
        #: By stream, the lines of the command under way.
        self._lines: dict[int, CommandLines] = {}
        self._tally = Tally()
        self._late_counts: defaultdict[int, dict[int | None, dict[str, float]]] = defaultdict(dict)
        self._amendments: defaultdict[tuple[int, int | None], list[Event]] = defaultdict(list)
        self._last_fields: dict[str, Any] = {}

    def read(self, event: Event) -> None:
        match event["event"]:
            case "begin":
                self._begun[event["stream"], event["serial"]] = len(self._trials), event
                if any(run["kernel"] == "command" for run in event["runs"]):
                    self._lines[event["stream"]] = CommandLines(event, self._tally)
            case "trial":
                self._begun.pop((event["stream"], event.get("serial")), None)
                self._trials += self._with_marks(event)
            case "marks":
                if lines := self._lines.get(event.get("stream", -1)):
                    lines.read(event)
            case "arrivals":
                self._arrivals[event["stream"]].extend(chain.from_iterable(event["rows"]))
            case "counts":
                self._late_counts[event["stream"]].setdefault(event["serial"], {}).update(event["counts"])
            case "amend":
                for serial in event["serials"]:
                    self._amendments[event["stream"], serial].append(event)
            case _:
                self._events.append(event)

    def finish(self) -> Noted:
        arrivals = {stream: np.asarray(rows).reshape(-1, 4) for stream, rows in self._arrivals.items()}
        last_sample_ns = {stream: int(rows[-1, 1]) for stream, rows in arrivals.items() if len(rows)}
        for trial in self._trials:
            if self._late_counts or self._amendments:
                self._amend(trial)
            if "plan_trial" in trial[0].fields:
                _interrupt_if_unsampled(trial, last_sample_ns)
        # From the last, so that the places of the others stay right.
        for place, begin in reversed(self._begun.values()):
            cut_ns = last_sample_ns.get(begin["stream"], 0)
            cut = [
                run | {"end_ns": max(cut_ns, run["start_ns"]), "interrupted": True} for run in begin["runs"]
            ]
            self._trials[place:place] = self._with_marks(begin | {"runs": cut}, cut_ns)
        packed = [{"event": "arrivals", "stream": stream, "rows": rows} for stream, rows in arrivals.items()]
        return Noted([*self._events, *packed, *self._tally.warnings()], self._trials)

    def _with_marks(self, event: Event, cut_ns: int | None = None) -> list[Trial]:
        """The trial, then the marks that its command wrote. `cut_ns` is where a kill cut it short."""
        lines = self._lines.get(event["stream"])
        if lines and lines.serial == event.get("serial"):
            del self._lines[event["stream"]]
            if event["runs"]:
                return [self._trial(lines.counted(event)), *((mark,) for mark in lines.ended(event, cut_ns))]
        # A trial with no runs says that what began could not be started.
        return [self._trial(event)] if event["runs"] else []

    def _trial(self, event: Event) -> Trial:
        return tuple([self._run(event, run) for run in event["runs"]])

    def _run(self, trial: Event, run: dict[str, Any]) -> NotedRun:
        fields = trial | run
        del fields["event"], fields["runs"]
        label = fields.pop("label") or trial.get("label")
        for warning in fields.pop("warnings", ()):
            self._events.append({"event": "warning", **warning})
        noted = NotedRun(
            fields.pop("start_ns"),
            fields.pop("end_ns"),
            label and sys.intern(label),
            fields.pop("interrupted"),
            as_json(fields.pop("details")),
            self._last_fields,
            fields.pop("serial", None),
        )
        if fields != self._last_fields:
            noted.fields = self._last_fields = fields
        return noted

    def _amend(self, trial: Trial) -> None:
        for run in trial:
            stream = run.fields["stream"]
            if counts := self._late_counts[stream].pop(run.serial, None):
                run.add_details({"counts": run.details.get("counts", {}) | counts})
            for change in self._amendments.get((stream, run.serial), ()):
                run.add_details(change["details"])
                run.fields = {**run.fields, "role": change["role"] or run.fields["role"]}


def _interrupt_if_unsampled(trial: Trial, last_sample_ns: Mapping[int, int]) -> None:
    """A plan's trial whose last sample never arrived has no energy, so `--resume` must run it again."""
    if any(run.end_ns > last_sample_ns.get(run.fields["stream"], math.inf) for run in trial):
        for run in trial:
            run.interrupted = True
