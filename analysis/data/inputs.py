"""Opening an analysis's inputs, and choosing among their runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from corewatt.analysis.core.definition import without_empty
from corewatt.analysis.data import csv_input
from corewatt.analysis.data.factors import factor, matching, unknown_value
from corewatt.analysis.data.runs import every_run
from corewatt.analysis.data.timings import read_timings
from corewatt.analysis.data.trials import in_chosen_trial
from corewatt.collector.ingest.inputs import Input, flattened, noting, open_all
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.store.moments import Moment
from corewatt.collector.store.recording import Recording

#: A recording, a path, or a list of those.
Inputs = Input | Iterable[Input]
#: `{"kernel": "float", "threads": [1, 2]}`, `"threads=1,2"`, or a list of such texts.
Where = Mapping[str, object] | str | Iterable[str] | None


@dataclass(frozen=True)
class Selection:
    """What `--where`, `--from`, `--to` and `--label` ask for."""

    where: Where = None
    start: Moment | None = None
    end: Moment | None = None
    label: str | None = None

    def of(self, recordings: list[Recording]) -> list[Recording]:
        return chosen([each.select(self.start, self.end, self.label) for each in recordings], self.where)


def open_inputs(inputs: Iterable[Inputs], where: Where = None, *, timings: bool = False) -> list[Recording]:
    """With `timings`, a file that ends in .csv or .tsv holds `threads,seconds`."""
    given: list[Input] = []
    for each in flattened(inputs):
        if timings and not isinstance(each, Recording) and Path(each).suffix.lower() in csv_input.SUFFIXES:
            given.append(read_timings(Path(each).expanduser()))
        else:
            given.append(each)
    return chosen(noting(*without_empty(open_all(given))), where)


def chosen(recordings: list[Recording], where: Where) -> list[Recording]:
    """The parts whose runs meet every condition. An input that has no such run is left out."""
    conditions = _conditions(where)
    if not conditions or not recordings:
        return recordings
    runs = every_run(recordings)
    wanted: dict[str, pd.Series[bool]] = {}
    for key, typed in conditions:
        values = factor(recordings, runs[runs.chosen], key).reindex(runs.index)
        # A key that is given twice means either value.
        wanted[str(values.name)] = values.isin(_meant(values, typed)) | wanted.get(str(values.name), False)
    met = pd.DataFrame(wanted).all(axis=1)
    if not met.any():
        asked = " and ".join(f"{key}={typed}" for key, typed in conditions)
        raise CorewattError(f"No run has all of {asked}. Leave one of them out.")
    runs = runs.assign(met=met, sampled=met & in_chosen_trial(runs, met))
    return [_part(recordings[own.input.iloc[0]], own) for _, own in runs.groupby("input") if own.met.any()]


def _part(recording: Recording, runs: pd.DataFrame) -> Recording:
    # A recording without runs of its own is one run, numbered -1.
    if runs.met[runs.chosen].all() or (runs.run[runs.met] < 0).any():
        return recording
    return recording.with_runs(runs.run[runs.met], runs.run[runs.sampled])


def _conditions(where: Where) -> list[tuple[str, object]]:
    if isinstance(where, Mapping):
        return list(where.items())
    conditions: list[tuple[str, object]] = []
    for text in [where] if isinstance(where, str) else where or []:
        key, _, values = text.partition("=")
        if not key.strip() or not values.strip():
            raise UsageError(f"--where takes KEY=VALUE, such as kernel=float or threads=1,2, not {text!r}.")
        conditions.append((key, values))
    return conditions


def _meant(values: "pd.Series[str]", typed: object) -> list[object]:
    if isinstance(typed, str):
        # A label may hold commas of its own.
        several: Sequence[object] = [typed] if matching(values, typed) else typed.split(",")
    else:
        several = list(typed) if isinstance(typed, Iterable) else [typed]
    meant = []
    for each in several:
        if not (found := matching(values, each)):
            raise unknown_value(values, each)
        meant += found
    return meant
