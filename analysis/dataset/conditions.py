"""What is set side by side: a recording, or the part of it that ran in one power mode."""

from dataclasses import dataclass

import pandas as pd

from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import listing, spelt_among
from corewatt.analysis.dataset.phases import by_load, read_speeds, steady_means, steady_phases, steady_trials
from corewatt.analysis.inputs.names import input_names
from corewatt.analysis.stats.stretches import Columns
from corewatt.collector.model.errors import UsageError

_MODES = {"low": "Low Power mode", "automatic": "Automatic mode", "high": "High Power mode"}
_LEVELS = ["freq_mhz", "busy_pct", "power_mw"]
_NO_TRIALS = pd.DataFrame()


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    recording: Input
    power_mode: str | None
    power_scope: str | None
    #: All the recording's samples, as `read_speeds` gives them.
    samples: Columns
    #: This condition's rows of `steady_trials`. A log has none, and then no columns either.
    trials: pd.DataFrame
    #: Of those trials, or of a log's steady phases: `first`, `stop`, `freq_mhz`, `busy_pct` and `power_mw`.
    stretches: Columns
    #: Whether the recording has no other condition.
    whole: bool


def read_conditions(data: Dataset, against: object = None) -> list[Condition]:
    """In the order given, and within a recording Automatic first, since the first is the reference."""
    conditions = [
        condition
        for recording, name in zip(data, input_names(data), strict=True)
        for condition in _conditions_in(recording, name, is_alone=len(data) == 1)
    ]
    return conditions if against is None else _led_by(conditions, str(against))


def _conditions_in(recording: Input, name: str, is_alone: bool) -> list[Condition]:
    samples, scope, usual_mode = read_speeds(recording), recording.power.scope, recording.machine.power_mode
    if recording.is_plain_log:
        phases = steady_phases(by_load(samples))
        stretches = {**phases, **steady_means(samples, phases, _LEVELS)}
        return [Condition(name, recording, usual_mode, scope, samples, _NO_TRIALS, stretches, whole=True)]

    def condition(title: str, mode: str | None, rows: pd.DataFrame, whole: bool) -> Condition:
        stretches = {column: rows[column].to_numpy() for column in ["first", "stop", *_LEVELS]}
        return Condition(
            title, recording, mode, scope, samples, rows_of(rows, rows.role != "detected"), stretches, whole
        )

    trials = steady_trials(recording, samples)
    modes = sorted(trials.power_mode.unique(), key=lambda mode: (mode != "automatic", mode != "low"))
    if len(modes) < 2:
        return [condition(name, modes[0] if modes else usual_mode, trials, whole=True)]
    titles = {mode: _MODES.get(mode, f"{mode} mode") for mode in modes}
    return [
        condition(title if is_alone else f"{name} in {title}", mode, trials[trials.power_mode == mode], False)
        for mode, title in titles.items()
    ]


def _led_by(conditions: list[Condition], typed: str) -> list[Condition]:
    for each in conditions:
        spellings = [each.name, each.recording.name, str(each.recording.path), each.power_mode or ""]
        if spelt_among(typed, spellings):
            return [each, *(other for other in conditions if other is not each)]
    known = listing([each.name for each in conditions])
    raise UsageError(
        f"There is no {typed!r} to compare with. There are: {known}. For a factor's value, add --by."
    )
