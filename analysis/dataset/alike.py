"""Tables of up to a million runs, nearly all of them alike: what repeats is worked out, and held, once."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.stats.stretches import Flags, Integers

NamedColumns = Iterable[tuple[Hashable, "pd.Series[Any]"]]

#: In a table with fewer rows, looking for columns that never vary costs more than it saves.
MANY_ROWS = 20_000
#: These cannot be written to. While they are kept, pandas copies one if a user changes a table that has it.
_CONSTANTS: "dict[tuple[object, str, int], pd.Series[Any]]" = {}


def distinct_rows(*columns: "pd.Series[Any]") -> tuple[Integers, Integers]:
    """The position of the first of each set of equal rows, and for every row the number of its set.

    Python objects, such as the dicts of `details`, are equal here only if they are the same object.
    """
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if len(column) < MANY_ROWS or not _is_constant(column):
            codes, values = pd.factorize(_comparable(column), use_na_sentinel=False)
            numbers = pd.factorize(numbers * len(values) + codes)[0]
    # The sets are numbered as they appear, so each begins with a new maximum.
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1)), numbers


def distinct(column: "pd.Series[Any]") -> list[Any]:
    """Its values in order, less those that repeat."""
    return column.iloc[distinct_rows(column)[0]].tolist()


def map_alike(function: Callable[..., Any], *columns: "pd.Series[Any]") -> "pd.Series[Any]":
    """`function` of each row's values, as objects. Equal rows share the result of one call."""
    firsts, numbers = distinct_rows(*columns)
    results = np.fromiter(map(function, *(column.iloc[firsts].tolist() for column in columns)), object)
    return pd.Series(results[numbers], columns[0].index, object, copy=False)


def as_objects(texts: "pd.Series[Any]") -> "pd.Series[Any]":
    """`astype(object)`, without a new string for each row."""
    return texts if texts.dtype == object else map_alike(lambda text: text, texts)


def rows_of(table: pd.DataFrame, rows: "Integers | Flags | pd.Series[bool]") -> pd.DataFrame:
    """`table.iloc[rows]`, to be read and never changed: as little as possible of it is copied."""
    positions = np.arange(len(table))[np.asarray(rows)]
    if len(positions) and (np.diff(positions) == 1).all():
        return table.iloc[positions[0] : positions[-1] + 1].copy(deep=False)
    if len(positions) < MANY_ROWS:
        return table.take(positions)
    index = table.index[positions]
    return compact_table(
        (
            name,
            (column.iloc[: len(index)] if _is_constant(column) else column.iloc[positions]).set_axis(index),
        )
        for name, column in table.items()
    )


def compact_table(columns: NamedColumns) -> pd.DataFrame:
    """A table of the named columns. A long one that has one value throughout, such as NaN, holds it once."""
    compacted = {name: _compact(column) for name, column in columns}
    # A copy gathers like columns into one block, from which rows are chosen much faster.
    return pd.DataFrame(compacted, copy=all(len(column) < MANY_ROWS for column in compacted.values()))


def _compact(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if len(column) < MANY_ROWS or not isinstance(column.dtype, np.dtype) or not _is_constant(column):
        return column
    values = np.broadcast_to(column.to_numpy()[:1].copy(), len(column))
    constant = pd.Series(values, dtype=column.dtype, copy=False)
    return _CONSTANTS.setdefault((column.dtype, repr(values[0]), len(values)), constant).set_axis(
        column.index
    )


def _is_constant(column: "pd.Series[Any]") -> bool:
    if isinstance(column.dtype, np.dtype) and column.to_numpy().strides == (0,):
        return True
    # A few rows from all over it settle the matter for most columns that vary.
    return all(len(pd.unique(_comparable(rows))) == 1 for rows in (column.iloc[::997], column))


def _comparable(column: "pd.Series[Any]") -> "pd.Series[Any] | NDArray[Any]":
    return (
        np.fromiter(map(id, column.to_numpy()), np.int64, len(column)) if column.dtype == object else column
    )
