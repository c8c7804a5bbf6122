"""What was varied, by the names that `--where` and `--by` take, and the groups that it makes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.alike import (
    distinct,
    map_alike,
    rows_of,
)
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.labels import run_names
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.dataset.trials import outermost
from corewatt.analysis.dataset.varied import SETTINGS, is_a_factor
from corewatt.analysis.inputs.machines import hardware, mixtures
from corewatt.analysis.inputs.measured_runs import ROW
from corewatt.analysis.inputs.names import file_names
from corewatt.analysis.text import in_number_order, listed
from corewatt.collector.loads.spec import read_settings
from corewatt.collector.model.cells import looks_like_thousands, plain_name
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.masking import masked
from corewatt.collector.model.wording import counted, spell

_COLUMNS = [
    "chip",
    "experiment",
    "kernel",
    "threads",
    "qos",
    "power_mode",
    "label",
    "role",
    "repeat",
    "trial",
    "run",
]
_MOST_LISTED, _MOST_VERSIONS = 30, 12


def factor_names(runs: pd.DataFrame) -> list[str]:
    own = dict.fromkeys(name for factors in distinct(runs.factors) for name in factors)
    return list(dict.fromkeys([*own, "input", *(name for name in _COLUMNS if runs[name].notna().any())]))


def factor(data: Dataset, runs: pd.DataFrame, key: str) -> "pd.Series[Any]":
    """Each run's value, or None. A user's own factor comes before a column of the same name."""
    known = factor_names(runs)
    if (name := name_among(key, known)) is None:
        raise UsageError(f"{header_of(data)}The runs have no factor {key!r}. They have: {listing(known)}.")
    files = file_names(data) if name == "input" else None

    def value(factors: Mapping[str, Any], usual: Any = None) -> Any:
        return _plain(value_in(factors, name, files[usual] if files else usual))

    columns = [runs[name]] if name in ["input", *_COLUMNS] else []
    return map_alike(value, runs.factors, *columns).rename(name)


def header_of(data: Dataset) -> str:
    """The place of a run sheet's header, to begin a message about its columns."""
    return next((f"{each.given.header_place}: " for each in data if each.given.header_place), "")


def name_among(typed: str, known: Sequence[str]) -> str | None:
    """Typed as a heading spells it, or as its plain name."""
    alike = (name for name in known if plain_name(name) == plain_name(typed))
    return spelt_among(typed.strip(), known) or next(alike, None)


def value_in(own: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Two inputs may spell one name in different letter cases."""
    if name in own:
        return own[name]
    return next((value for key, value in own.items() if key.casefold() == name.casefold()), default)


def spelt_among(typed: str, known: Sequence[str]) -> str | None:
    """The one that was meant, in any letter case."""
    alike = [each for each in known if each.casefold() == typed.casefold()]
    return typed if typed in known else next(iter(alike), None)


def values_meant(values: "pd.Series[Any]", wanted: object) -> list[Any]:
    """The known values that `wanted` stands for: `5e8` for 500000000, and `background` for QoS 9."""
    known, typed = list(values.dropna().unique()), str(_plain(wanted)).strip()
    if typed not in map(str, known):
        typed = masked(typed)
    if typed not in map(str, known):
        typed = str(as_setting(str(values.name), typed))
    exact = [each for each in known if str(each) == typed]
    number = as_number(typed)
    return exact or [
        each
        for each in known
        if str(each).casefold() == typed.casefold() or (number is not None and as_number(str(each)) == number)
    ]


def as_setting(name: str, typed: str) -> object:
    """As a SPEC reads it: `background` is QoS 9, and `6s` is 6 seconds."""
    return _plain(read_settings(f"load:{name}={spell(typed)}")[1].get(name, typed))


def listing(known: Sequence[object]) -> str:
    texts = [str(each) for each in known]
    more = f"; and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ("; " if any("," in text for text in texts) else ", ").join(texts[:_MOST_LISTED]) + more


def unknown_value(values: "pd.Series[Any]", wanted: object) -> UsageError:
    known = sorted(map(str, values.dropna().unique()), key=in_number_order)
    return UsageError(
        f"No run has {values.name}={wanted}. The values of {values.name} are: {listing(known)}."
    )


def _plain(value: Any) -> Any:
    """A column with a null in it holds its whole numbers as floats."""
    if isinstance(value, float):
        return None if pd.isna(value) else int(value) if value.is_integer() else value
    return value


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def keys_in(by: str | Sequence[str] | None, option: str = "--by") -> tuple[str, ...]:
    keys = [key.strip() for key in (by.split(",") if isinstance(by, str) else by or [])]
    if not all(keys):
        raise UsageError(f"{option} takes a factor, or several with commas, such as model,quant, not {by!r}.")
    return tuple(keys)


def spoken(name: str, keys: Sequence[str]) -> str:
    """A group's name within a sentence, where a bare number would be taken for a result: `threads=4`."""
    return f"{keys[0]}={name}" if len(keys) == 1 and as_number(name) is not None else name


def by_factors(
    data: Dataset, trials: pd.DataFrame, keys: Sequence[str]
) -> tuple[pd.DataFrame, "pd.Series[str]", list[Notice]]:
    """The factors and the group's name of each trial that is in a group, and a warning of the rest."""
    columns = [factor(data, trials, key) for key in keys]
    factors = pd.DataFrame({each.name: each for each in columns})
    wanted = " and ".join(map(str, factors.columns))
    if (known := factors.dropna()).empty:
        raise CorewattError(f"No run has all of {wanted}. Leave one out of --by.")
    names = map_alike(lambda *values: ", ".join(map(str, values)), *(known[name] for name in known))
    trials = trials.filter(["input", "role", "name", "run_name", "start_s", "end_s"])
    is_lacking = factors.isna().any(axis=1)
    # A mark within a run of its own group is a part of that run, and no repeat of it.
    names = names[outermost(rows_of(trials, ~is_lacking), names)]
    # Nor is anything amiss with a command that holds marks with the factors, or a load within such a mark.
    if is_lacking.any():
        is_lacking &= outermost(trials, trials.input) & ~_holds(trials, known.index)
        is_lacking &= ~_within_marks(trials, known.index)
    lacking = trials[is_lacking]
    notices = []
    if len(lacking):
        places = [data[index].given.place for index in lacking.input]
        told = run_names(trials, is_lacking)
        which = listed(place or name for place, name in zip(places, told, strict=True))
        message = f"Left out, for want of {wanted}: {counted(len(lacking), 'run')} ({which})."
        notices.append(Notice("no-such-factor", message))
    return known.loc[names.index], names, notices


def within_another(trials: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each lies within another, even of its own name. A mark holds a load that is just as long."""
    is_mark = trials.role == "mark"
    rest = trials[is_mark | ~_within_marks(trials, trials.index)]
    return ~outermost(rest.assign(name=None), rest.input).reindex(trials.index, fill_value=False)


def _holds(trials: pd.DataFrame, others: pd.Index) -> "pd.Series[bool]":
    """Whether one of the other trials begins within each."""
    starts = trials.loc[others, ["input", "start_s"]].sort_values("start_s")
    ordered = trials[["input", "start_s", "end_s"]].sort_values("start_s")
    following = pd.merge_asof(
        ordered, starts.assign(next_s=starts.start_s), on="start_s", by="input", direction="forward"
    ).set_axis(ordered.index)
    return (following.next_s < following.end_s).reindex(trials.index)


def _within_marks(trials: pd.DataFrame, others: pd.Index) -> "pd.Series[bool]":
    """Whether each lies within one of the other trials that is a mark."""
    marks = trials.loc[others].query("role == 'mark'").sort_values("start_s")
    marks = marks[["input", "start_s"]].assign(reach_s=marks.groupby("input").end_s.cummax())
    ordered = trials[["input", "start_s", "end_s"]].sort_values("start_s")
    around = pd.merge_asof(ordered, marks, on="start_s", by="input").set_axis(ordered.index)
    return (around.end_s <= around.reach_s).reindex(trials.index)


def unlike_runs(name: str, data: Dataset, rows: pd.DataFrame, pool: bool) -> list[Notice]:
    """What makes a group's runs less than repeats."""
    try:
        notices = mixtures([data[index] for index in rows.input.unique()], pool)
    except CorewattError as error:
        machines = dict.fromkeys(hardware(data[index]) for index in rows.input)
        raise CorewattError(
            f"The runs of {name} come from unlike machines: {'; '.join(machines)}. Add chip to --by, or "
            "add --pool (pool=True) to pool them all the same."
        ) from error
    notices = [Notice(each.code, f"{name}: {each.message}") for each in notices]
    if len(kinds := rows["name"][~rows.role.isin([LOG, ROW])].dropna().unique()) > 1:
        message = (
            f"{name} pools runs of unlike names as repeats: {listed(kinds)}. If they are unlike work, add "
            "label to --by, or choose among them with --where."
        )
        notices.append(Notice("mixed-work", message))
    return notices


def as_axis(values: "pd.Series[Any]") -> "pd.Series[float]":
    """All NaN unless each is a number of its own: the versions 3.1 and 3.10 lie on no axis."""
    numbers = pd.Series([as_number(str(value)) for value in values], values.index, float)
    # Among many readings, one may well be written in two ways.
    are_versions = numbers.nunique() < values.nunique() <= _MOST_VERSIONS
    is_sound = np.isfinite(numbers).all() and not are_versions
    return numbers if is_sound and not looks_like_thousands(list(map(str, values))) else numbers * np.nan


def other_factors(data: Dataset, runs: pd.DataFrame, besides: Sequence[str]) -> pd.DataFrame:
    """A column for each setting that every run has, and that is not the same for all."""
    named = dict.fromkeys(name for factors in distinct(runs.factors) for name in factors)
    taken = set(map(plain_name, besides))
    # A load's label only repeats its settings.
    built_in = [*SETTINGS, *(["label"] if runs.role.isin(["mark", "command"]).all() else [])]
    names = dict.fromkeys([*named, *(name for name in built_in if runs[name].notna().any())])
    columns = (factor(data, runs, name) for name in names if plain_name(name) not in taken)
    return pd.DataFrame({values.name: values for values in columns if is_a_factor(values)}, runs.index)
