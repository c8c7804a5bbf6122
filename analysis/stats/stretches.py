"""Sums and means over stretches of samples. A stretch is a pair of positions, `first` and `stop`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


Integers = NDArray[np.int64]


Flags = NDArray[np.bool_]

#: A table as an array for each column. What is done for each of thousands of short logs uses these, since
#: one step on a DataFrame costs as much as all the arithmetic on such a log.
Columns = Mapping[str, NDArray[Any]]
Table = pd.DataFrame | Columns


def rows_at(columns: Columns, rows: Integers | Flags | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def known_values(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def running_sums(values: ArrayLike) -> Floats:
    """The sum before each position, up to the one past the end. NaN counts as nothing."""
    return np.concatenate([[0.0], np.nancumsum(np.asarray(values, dtype=float))])


def stretch_sums(values: ArrayLike, first: ArrayLike, stop: ArrayLike) -> Floats:
    """The sum of `values[first:stop]` for each pair of positions, in one pass. NaN counts as nothing."""
    running = running_sums(values)
    sums: Floats = running[np.asarray(stop, dtype=int)] - running[np.asarray(first, dtype=int)]
    return sums


def stretch_means(values: ArrayLike, first: ArrayLike, stop: ArrayLike) -> Floats:
    """The mean of the known values in each stretch, or NaN."""
    known = stretch_sums(np.isfinite(np.asarray(values, dtype=float)), first, stop)
    return stretch_sums(values, first, stop) / np.where(known > 0, known, np.nan)


def stretch_medians(values: Floats, first: Integers, stop: Integers) -> Floats:
    """The median of each stretch. They must follow one another, and cover all the values."""
    ordered = values[np.lexsort([values, np.repeat(np.arange(len(first)), stop - first)])]
    return np.asarray((ordered[(first + stop - 1) // 2] + ordered[(first + stop) // 2]) / 2)


def stretch_members(first: ArrayLike, stop: ArrayLike) -> tuple[Integers, Integers]:
    """For every sample of every stretch: the stretch's position, and the sample's."""
    firsts = np.asarray(first, dtype=int)
    lengths = np.asarray(stop, dtype=int) - firsts
    owner = np.repeat(np.arange(len(firsts)), lengths)
    return owner, np.arange(lengths.sum()) + (firsts - (np.cumsum(lengths) - lengths))[owner]


def inside(samples: Table, start_s: ArrayLike, end_s: ArrayLike) -> tuple[Integers, Integers]:
    """First and stop positions of the samples that lie wholly within each span of time."""
    first = np.searchsorted(np.asarray(samples["start_s"]), np.asarray(start_s, dtype=float) - 1e-6)
    stop = np.searchsorted(np.asarray(samples["end_s"]), np.asarray(end_s, dtype=float) + 1e-6)
    return first, np.maximum(first, stop)


def touching(samples: Table, start_s: ArrayLike, end_s: ArrayLike) -> tuple[Integers, Integers]:
    """First and stop positions of the samples that overlap each span of time."""
    first = np.searchsorted(np.asarray(samples["end_s"]), np.asarray(start_s, dtype=float) + 1e-6)
    stop = np.searchsorted(np.asarray(samples["start_s"]), np.asarray(end_s, dtype=float) - 1e-6)
    return first, np.maximum(first, stop)


def covered(count: int, stretches: Sequence[Integers]) -> Flags:
    """Which of `count` samples lie in any stretch, given their first and stop positions."""
    first, stop = (np.bincount(edges, minlength=count + 1) for edges in stretches)
    return np.cumsum(first - stop)[:count] > 0
