"""What is set side by side: a recording, or the part of it that ran in one power mode."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from corewatt.analysis.data.factors import listing, spelt_among
from corewatt.analysis.data.names import input_names
from corewatt.analysis.data.samples import power_of
from corewatt.analysis.data.steady import read_speeds, steady_trials
from corewatt.collector.model.errors import UsageError
from corewatt.collector.store.recording import Recording

_MODES = {"low": "Low Power mode", "automatic": "Automatic mode", "high": "High Power mode"}


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    recording: Recording
    power_mode: str | None
    power_scope: str | None
    #: All the recording's samples, as `read_speeds` gives them.
    samples: pd.DataFrame
    #: This condition's rows of `steady_trials`.
    trials: pd.DataFrame
    #: Whether the recording has no other condition.
    whole: bool


def read_conditions(recordings: Sequence[Recording], against: object = None) -> list[Condition]:
    """In the order given, and within a recording Automatic first, since the first is the reference."""
    conditions = []
    for recording, name in zip(recordings, input_names(recordings), strict=True):
        samples = read_speeds(recording)
        trials = steady_trials(recording, samples)
        modes = sorted(trials.power_mode.unique(), key=lambda mode: (mode != "automatic", mode != "low"))
        scope = power_of(recording).scope
        if len(modes) < 2:
            mode = modes[0] if modes else recording.machine.power_mode
            conditions.append(Condition(name, recording, mode, scope, samples, trials, whole=True))
            continue
        for mode in modes:
            title = _MODES.get(mode, f"{mode} mode")
            title = f"{name} in {title}" if len(recordings) > 1 else title
            own = trials[trials.power_mode == mode]
            conditions.append(Condition(title, recording, mode, scope, samples, own, whole=False))
    return conditions if against is None else _led_by(conditions, str(against))


def _led_by(conditions: list[Condition], typed: str) -> list[Condition]:
    for each in conditions:
        spellings = [each.name, each.recording.name, str(each.recording.path), each.power_mode or ""]
        if spelt_among(typed, spellings):
            return [each, *(other for other in conditions if other is not each)]
    known = listing([each.name for each in conditions])
    raise UsageError(
        f"There is no {typed!r} to compare with. There are: {known}. For a factor's value, add --by."
    )
