"""What else was varied in a study, besides what its groups are made by."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.alike import map_alike
from corewatt.analysis.dataset.factors import as_number
from corewatt.analysis.dataset.varied import SETTINGS

FEW_VALUES = 30
_NEARLY_ALL = 0.9


def unbalanced(factors: pd.DataFrame, groups: "pd.Series[str]") -> list[str]:
    """Those that vary within a group, and of whose values some group has more than its share.

    One is passed over if matching by it too would leave nothing to compare.
    """
    names: list[str] = []
    for name in _varied(factors, groups):
        # Many values that were dealt out at random are never quite even, but each group has nearly all.
        is_dealt_out = (
            factors[name].nunique() > FEW_VALUES and _share_matched(factors[[name]], groups) > _NEARLY_ALL
        )
        if not (is_dealt_out or _is_balanced(factors[[name]], groups)) and _share_matched(
            factors[[*names, name]], groups
        ):
            names.append(name)
    return names


def _varied(factors: pd.DataFrame, groups: "pd.Series[str]") -> list[str]:
    return [name for name in factors.columns if (factors[name].groupby(groups).nunique() > 1).any()]


def _is_balanced(factors: pd.DataFrame, groups: "pd.Series[str]") -> bool:
    shares = groups.groupby(labels_of(factors)).value_counts().unstack(fill_value=0) / groups.value_counts()
    return bool(np.allclose(shares.min(axis=1), shares.max(axis=1)))


def _share_matched(factors: pd.DataFrame, groups: "pd.Series[str]") -> float:
    """Of the runs, those that have a counterpart in another group. A lone group has its baseline's."""
    return float((groups.groupby(labels_of(factors)).transform("nunique") >= min(groups.nunique(), 2)).mean())


def to_match(factors: pd.DataFrame, groups: "pd.Series[str]", uneven: list[str]) -> list[str]:
    """Those that are `uneven`, and would bias a comparison, then any that sharpens it at no cost in runs."""
    names = list(uneven)
    for name in sorted(_varied(factors, groups), key=lambda name: factors[name].nunique()):
        if name not in names and _share_matched(factors[[*names, name]], groups) >= _share_matched(
            factors[names], groups
        ):
            names.append(name)
    return [name for name in factors.columns if name in names]


def labels_of(factors: pd.DataFrame) -> "pd.Series[str]":
    """`codec=vp9, size=2`, for each run."""

    def label(*values: object) -> str:
        return ", ".join(f"{name}={value}" for name, value in zip(factors.columns, values, strict=True))

    columns = [column for _, column in factors.items()]
    return map_alike(label, *columns) if columns else pd.Series("", factors.index, object)


def inseparable(factors: pd.DataFrame, groups: "pd.Series[str]", matched: list[str]) -> Iterator[str]:
    """Those in which the groups differ, and that matching has not levelled.

    Numbers may only describe a group.
    """
    for name in map(str, factors.columns):
        is_named = name in SETTINGS or any(as_number(str(value)) is None for value in factors[name].unique())
        if (
            is_named
            and factors[name].nunique() <= FEW_VALUES
            and name not in [*matched, "label"]
            and not _is_balanced(factors[[name]], groups)
        ):
            yield name
