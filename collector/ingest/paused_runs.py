"""Runs and marks during which the machine slept, or which were suspended together with corewatt."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from corewatt.collector.ingest.timeaxis import StreamClock, read_clocks
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import Event, warning

_CAUSES = {"sleep": "The machine slept", "suspension": "corewatt was suspended"}


class Pause(NamedTuple):
    """It began and ended somewhere between these two uptimes."""

    cause: Literal["sleep", "suspension"]
    from_ns: int
    until_ns: int

    def event(self, stream: int) -> Event:
        return {"event": "pause", "stream": stream, **self._asdict()}


def with_paused_runs(events: Sequence[Event]) -> list[Event]:
    """The events, with such runs set as `interrupted`, and a warning for each cause.

    Their `details` get `paused_by`, and `slept_s` if their span on the time axis includes sleep.
    """
    clocks = read_clocks(events)
    pauses = {stream: _sleeps(clock) for stream, clock in clocks.items()}
    for event in events:
        if event["event"] == "pause" and event["stream"] in pauses:
            pauses[event["stream"]].append(Pause(event["cause"], event["from_ns"], event["until_ns"]))
    paused: dict[str, list[str]] = {}

    def judged(run: dict[str, Any], trial: Event) -> dict[str, Any]:
        cause = next((each.cause for each in pauses[trial["stream"]] if _held_up(run, each)), None)
        if cause is None:
            return run
        paused.setdefault(cause, []).append(run["label"] or trial.get("label") or run["spec"])
        details = {**run["details"], "paused_by": cause}
        if slept_s := clocks[trial["stream"]].slept_s_between(run["start_ns"], run["end_ns"]):
            details["slept_s"] = slept_s
        return run | {"interrupted": True, "details": details}

    marked = [
        event | {"runs": [judged(run, event) for run in event["runs"]]}
        # A baseline's length is no result, and its samples are as good as any.
        if event["event"] == "trial" and pauses.get(event["stream"]) and event.get("role") != "idle"
        else event
        for event in events
    ]
    return marked + [warning(_notice(cause, labels)) for cause, labels in paused.items()]


def _sleeps(clock: StreamClock) -> list[Pause]:
    """Each lies between the arrivals of two samples."""
    uptime_ns = clock.first_uptime_ns + np.round(clock.uptime_s * 1e9).astype(np.int64)
    before = np.flatnonzero(np.diff(clock.slept_s))
    return [Pause("sleep", int(uptime_ns[at]), int(uptime_ns[at + 1])) for at in before]


def _held_up(run: Mapping[str, Any], pause: Pause) -> bool:
    if not (run["start_ns"] < pause.until_ns and pause.from_ns < run["end_ns"]):
        return False
    if pause.cause == "sleep":
        return True
    # A load goes on by itself, unless it shares the terminal's process group or corewatt has to demote it.
    spec = run["spec"]
    depends_on_corewatt = not spec or "output=show" in spec or "demote=" in spec
    return depends_on_corewatt and not run["interrupted"]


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
