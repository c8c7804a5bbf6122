"""The costs of runs that come as a table, with joules or times and no logs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.cost import Costs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import listing, name_among
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.dataset.work import count_name, uncounted, with_units
from corewatt.analysis.inputs.measured_runs import ROW, TABLE
from corewatt.analysis.text import joined, listed
from corewatt.collector.model.cells import MISSING, why_no_count
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.wording import counted
from corewatt.collector.sources.power_table.header import JOULES_IN, may_be_readings, what_it_seems

_SECONDS = re.compile(r"seconds|(\w+_)?(duration|elapsed|runtime|time)_(s|secs?|seconds)")


@dataclass(frozen=True)
class TabledCosts(Costs):
    #: The column that gives `key`.
    column: str = ""

    @property
    def scope(self) -> str:
        return f"column {self.column}"

    def caveats(self, rows: pd.DataFrame) -> list[Notice]:
        notices = uncounted(rows, self.per) if self.per else []
        if len(lacking := rows.run_name[rows[self.key].isna()]):
            message = f"Left out, with no {self.column}: {counted(len(lacking), 'run')} ({listed(lacking)})."
            notices.append(Notice("energy-gap", message))
        return notices


def is_tabled(data: Dataset) -> bool:
    tables = [recording.name for recording in data if recording.source == TABLE]
    if 0 < len(tables) < len(data):
        raise CorewattError(
            f"{tables[0]} is a table of runs, and its joules need not cover what those of a log do. Analyse "
            "tables and logs apart."
        )
    return bool(tables)


def tabled_costs(
    data: Dataset, energy: str | None, per: str | None, *, or_times: bool = False
) -> TabledCosts:
    """`energy` names the column of energy, and `per` that of a count of work.

    With `or_times`, a table that has times and nothing like energy will do.
    """
    table = data.trials.assign(repeat=np.nan)
    names = list(dict.fromkeys(name for factors in table.factors for name in factors))
    times = [name for name in names if _SECONDS.fullmatch(name)]
    times = ["seconds"] if "seconds" in times else times
    if or_times and energy is None and per is None and len(times) == 1 and not _may_hold_energy(names):
        column, key = times[0], "seconds"
        seconds = _numbers(data, table, column)
        energy_j = seconds * np.nan
    else:
        column, key = _energy_column(data, names, energy), "energy_j"
        energy_j = _numbers(data, table, column) * JOULES_IN.get(_unit(column), 1)
        seconds = _numbers(data, table, times[0], strict=False) if len(times) == 1 else energy_j * np.nan
    table = table.assign(
        energy_j=energy_j,
        seconds=seconds,
        mean_power_mw=1000 * energy_j / seconds.where(seconds > 0),
        net_energy_j=np.nan,
        idle_power_mw=np.nan,
        round=None,
        damage="",
        incomplete=False,
    )
    if per is not None:
        _numbers(data, table, per := count_name(data, table, per))
        table = with_units(data, table, per)
    return TabledCosts(data, table, [None] * len(data), [], per, key, column)


def _may_hold_energy(names: list[str]) -> bool:
    return any(_unit(name) in JOULES_IN or re.search("energy|joule|power(?!_mode)", name) for name in names)


def _unit(name: str) -> str:
    """`j` for `gpu_energy_j`, and none for `tokens_per_j`."""
    *words, unit = name.split("_")
    return "" if "per" in words else unit


def _energy_column(data: Dataset, names: list[str], typed: str | None) -> str:
    if typed is not None:
        if not (name := name_among(typed, names)):
            raise UsageError(f"{data[0].name} has no column {typed!r}. It has: {listing(names)}.")
        return name
    in_joules = [name for name in names if JOULES_IN.get(_unit(name)) == 1]
    if "energy_j" in names or len(in_joules) == 1:
        return "energy_j" if "energy_j" in names else in_joules[0]
    problem = (
        f"has several columns in joules: {joined(in_joules)}"
        if in_joules
        else f"names no log, and has no column in joules. It has: {listing(names)}"
    )
    other = "" if in_joules else " If it holds power against time, add --columns time=NAME,power=NAME."
    if not in_joules and may_be_readings(names):
        other = f" Or it {what_it_seems(names)}"
    raise CorewattError(f"{data[0].name} {problem}. Name the column of energy with --energy.{other}")


def _numbers(data: Dataset, trials: pd.DataFrame, name: str, *, strict: bool = True) -> "pd.Series[float]":
    """NaN for an empty cell. Any other that holds no number is refused, if `strict`."""

    def number(
        position: int, cells: Mapping[str, Any], counts: Mapping[str, float], details: Mapping[str, Any]
    ) -> float:
        text = str(cells.get(name, "-"))
        if strict and name not in counts and text.casefold() not in MISSING:
            raise CorewattError(f"{data[position].name}, {details['place']}, {name}: {why_no_count(text)}")
        return float(counts.get(name, np.nan))

    numbers = map(number, trials.input, trials.own_factors, trials.counts, trials.details)
    return pd.Series(list(numbers), trials.index, float)


def stated_seconds(data: Dataset, runs: pd.DataFrame) -> "pd.Series[float]":
    """Each run's time as its table or sheet states it, or NaN."""

    def stated(position: int, role: str, counts: Mapping[str, float]) -> float:
        numbers = counts if role == ROW else data[position].given.counts if role == LOG else {}
        names = ["seconds"] if "seconds" in numbers else list(filter(_SECONDS.fullmatch, numbers))
        return numbers[names[0]] if len(names) == 1 else np.nan

    return pd.Series(list(map(stated, runs.input, runs.role, runs.counts)), runs.index, float)
