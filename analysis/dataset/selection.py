"""Choosing among the runs of a dataset: `--where`, `--label`, `--from` and `--to`."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import (
    as_number,
    as_setting,
    factor,
    listing,
    unknown_value,
    values_meant,
)
from corewatt.analysis.dataset.trials import in_chosen_trial
from corewatt.analysis.inputs.names import file_names
from corewatt.collector.model.cells import MISSING, looks_like_thousands
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.store.moments import Moment
from corewatt.collector.store.recording import Recording

#: `{"kernel": "float", "threads": [1, 2]}`, `{"threads": ">2"}`, `"threads=1,2"`, `"threads>2"`, or a list
#: of such texts.
Where = Mapping[str, object] | str | Iterable[str] | None

_ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SIGN = re.compile("(<=|>=|!=|<|>|=)")


class Condition(NamedTuple):
    key: str
    #: `=`, `!=`, `<`, `<=`, `>` or `>=`.
    sign: str
    value: object

    def __str__(self) -> str:
        return f"{self.key}{self.sign}{','.join(map(str, _several(self.value)))}"

    def met_by(self, values: "pd.Series[Any]", spellings: dict[str, object]) -> "pd.Series[bool]":
        """A null is unequal to anything, and neither above nor below it."""
        if self.sign in _ORDERS:
            return pd.Series(_ORDERS[self.sign](self._numbers(values), self._limit()), values.index)
        is_named = values.isin(_meant(values, self.value, spellings))
        return is_named if self.sign == "=" else ~is_named

    def _limit(self) -> float:
        limit = as_number(str(as_setting(self.key.strip(), str(self.value).strip())))
        if limit is None or math.isnan(limit):
            raise UsageError(f"In --where {self}, {self.sign} takes one number, as in threads{self.sign}2.")
        return limit

    def _numbers(self, values: "pd.Series[Any]") -> "pd.Series[float]":
        if pd.api.types.is_numeric_dtype(values):
            return values.astype(float)
        texts = [text for text in map(str, values.dropna().unique()) if text.casefold() not in MISSING]
        numbers = {text: as_number(text) for text in texts}
        unclear = [text for text, number in numbers.items() if number is None]
        if unclear or looks_like_thousands(texts):
            raise UsageError(
                f"--where {self} needs plain numbers, and {values.name} has {listing(unclear or texts)}. "
                f"Choose with {values.name}=A,B or {values.name}!=A,B."
            )
        return values.astype(str).map(numbers).astype(float)


@dataclass(frozen=True)
class Selection:
    """What `--where`, `--from`, `--to` and `--label` ask for."""

    where: Where = None
    start: Moment | None = None
    end: Moment | None = None
    label: str | None = None

    def of(self, recordings: Sequence[Recording]) -> Dataset:
        data, conditions = Dataset.of([recordings]), conditions_in(self.where)
        if self.label is not None:
            labelled = [part for part in data if (part.read("runs", ["label"]).label == self.label).any()]
            if not labelled:
                data[0].select(label=self.label)  # It says which labels there are.
            data, conditions = data.only(labelled), [*conditions, Condition("label", "=", [self.label])]
        return _meeting(data.only(recording.select(self.start, self.end) for recording in data), conditions)


def _meeting(data: Dataset, conditions: list[Condition]) -> Dataset:
    """The parts whose runs meet every condition. An input that has no such run is left out."""
    if not conditions or not data:
        return data
    runs = data.every_run
    met = (
        _all_met(conditions, partial(factor, data, runs), partial(_other_spellings, data, runs)) & runs.chosen
    )
    asked = " and ".join(map(str, conditions))
    if not met.any():
        among = "" if runs.chosen.all() else " within the times chosen"
        raise CorewattError(f"No run{among} has all of {asked}. Leave a condition out.")
    runs = runs.assign(met=met, sampled=met & in_chosen_trial(runs, met))
    return data.only(
        _part(data[own.input.iloc[0]], own, asked) for _, own in runs.groupby("input") if own.met.any()
    )


def _part(recording: Input, runs: pd.DataFrame, asked: str) -> Recording:
    # A recording without runs of its own is one run, numbered -1.
    if runs.met[runs.chosen].all() or (runs.run[runs.met] < 0).any():
        return recording
    return recording.with_runs(runs.run[runs.met], runs.run[runs.sampled], asked)


def conditions_in(where: Where) -> list[Condition]:
    if isinstance(where, Mapping):
        return [_of_entry(key, value) for key, value in where.items()]
    conditions = []
    for text in [where] if isinstance(where, str) else where or []:
        parts = _SIGN.split(text, maxsplit=1)
        if len(parts) < 3 or not all(part.strip() for part in parts):
            raise UsageError(
                f"--where takes KEY=VALUE, such as kernel=float or threads=1,2, not {text!r}. It also takes "
                "!=, <, <=, > and >=, which a shell needs in quotes: 'threads>2'."
            )
        conditions.append(Condition(*parts))
    return conditions


def _of_entry(key: str, value: object) -> Condition:
    """`{"threads": ">2"}` compares. Other text that begins so, such as `<none>`, is a value."""
    if isinstance(value, str) and (sign := _SIGN.match(value)):
        rest = value[sign.end() :]
        if sign[0] == "!=" or (
            sign[0] in _ORDERS and as_number(str(as_setting(key, rest.strip()))) is not None
        ):
            return Condition(key, sign[0], rest)
    return Condition(key, "=", value)


def _other_spellings(data: Dataset, runs: pd.DataFrame, values: "pd.Series[str]") -> dict[str, object]:
    """An input also goes by its path, and a load without a label by the name that results give it."""
    if values.name == "input":
        return dict(zip((str(each.path) for each in data), file_names(data), strict=True))
    return dict(zip(runs["name"], values, strict=True)) if values.name == "label" else {}


def _several(typed: object) -> list[object]:
    if isinstance(typed, str):
        return list(typed.split(","))
    return list(typed) if isinstance(typed, Iterable) else [typed]


def _meant(values: "pd.Series[str]", typed: object, spellings: dict[str, object]) -> list[object]:
    def known(wanted: object) -> list[object]:
        return values_meant(values, spellings.get(str(wanted), wanted))

    # A label may hold commas of its own.
    if isinstance(typed, str) and (whole := known(typed)):
        return whole
    if unknown := [each for each in _several(typed) if not known(each)]:
        raise unknown_value(values, unknown[0])
    return [value for each in _several(typed) for value in known(each)]


def meeting(where: Where, values_of: Callable[[str], "pd.Series[Any]"]) -> "pd.Series[bool] | None":
    """Which rows meet every condition, given each key's values. None without a condition."""
    conditions = conditions_in(where)
    return _all_met(conditions, values_of) if conditions else None


def _all_met(
    conditions: list[Condition],
    values_of: Callable[[str], "pd.Series[Any]"],
    spellings_of: Callable[["pd.Series[Any]"], dict[str, object]] = lambda values: {},
) -> "pd.Series[bool]":
    wanted: dict[str, pd.Series[bool]] = {}
    for condition in conditions:
        values = values_of(condition.key)
        # A key that is given twice with = means either value. Every other condition must hold by itself.
        name = f"{values.name}=" if condition.sign == "=" else str(condition)
        wanted[name] = condition.met_by(values, spellings_of(values)) | wanted.get(name, False)
    return pd.DataFrame(wanted).all(axis=1)


def keys_of(where: Where) -> list[str]:
    return [condition.key.strip() for condition in conditions_in(where)]


def in_words(where: Where) -> str:
    return " and ".join(map(str, conditions_in(where)))
