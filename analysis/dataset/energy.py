"""The one energy integral: power times measured time.

Every sample that overlaps a trial counts whole, and idle power is taken off for the part outside it.
Weighting the edge samples by their overlap would read low, since nearly all their energy is the trial's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.stats.stretches import (
    Columns,
    Flags,
    Floats,
    Integers,
    running_sums,
    touching,
)

#: Samples and runs are aligned to about this.
ALIGNMENT_S = 0.02


@dataclass(frozen=True)
class Total:
    """Of one series of power, over the samples that have a reading."""

    energy_j: float
    mean_mw: float
    peak_mw: float
    samples: int


def integrated(power_mw: ArrayLike, seconds: ArrayLike) -> Floats:
    return np.asarray(np.multiply(power_mw, seconds) / 1000, dtype=float)


def total(power_mw: Floats, elapsed_s: Floats) -> Total:
    """There must be at least one reading."""
    known = np.isfinite(power_mw)
    energy_j = float(integrated(power_mw[known], elapsed_s[known]).sum())
    return Total(energy_j, 1000 * energy_j / elapsed_s[known].sum(), power_mw[known].max(), int(known.sum()))


def spans_of(trials: pd.DataFrame) -> Columns:
    """When each trial ran, and whether it is `timed`, an `idle` run, or known to be `working`."""
    names = ["start_s", "end_s", "whole_start_s", "whole_end_s", "slept_s", "timed"]
    return {name: trials[name].to_numpy() for name in names} | {
        "idle": trials.role.isin(["idle"]).to_numpy(),
        "working": ~trials.role.isin(["idle", "declared", LOG]).to_numpy(),
    }


@dataclass(frozen=True)
class Integral:
    """One series of power, summed once, so that a span costs the same in a recording of any length."""

    elapsed_s: Floats
    power_mw: Floats
    idle_mw: float | None
    #: Before each sample, and after the last.
    running_j: Floats
    running_s: Floats

    @classmethod
    def of(cls, elapsed_s: Floats, power_mw: Floats, idle_mw: float | None) -> "Integral":
        running_j = running_sums(integrated(power_mw, elapsed_s))
        running_s = running_sums(np.where(np.isfinite(power_mw), elapsed_s, 0))
        return cls(elapsed_s, power_mw, idle_mw, running_j, running_s)


@dataclass(frozen=True)
class Overlap:
    """How spans lie among the samples, which is the same for every rail."""

    spans: Columns
    first: Integers
    stop: Integers
    #: For each end that some span's samples reach beyond: the sample there, its time outside the span, and
    #: whether other work ran in that time.
    edges: list[tuple[Integers, Floats, Flags]]

    @classmethod
    def of(cls, samples: Columns, spans: Columns) -> "Overlap":
        start, end, count = spans["start_s"], spans["end_s"], len(samples["start_s"])
        first, stop = touching(samples, start, end)
        if not count:
            return cls(spans, first, stop, [])
        head, tail = np.minimum(first, count - 1), np.maximum(stop - 1, 0)
        edges = []
        for edge, low, high in [(head, samples["start_s"][head], start), (tail, end, samples["end_s"][tail])]:
            if (outside_s := np.where(stop > first, np.maximum(high - low, 0), 0)).any():
                busy_s = _busy_seconds(start[~spans["idle"]], end[~spans["idle"]], low, high)
                edges.append((edge, outside_s, busy_s > 1e-6))
        return cls(spans, first, stop, edges)


def span_energy(samples: Columns, spans: Columns, power_mw: Floats, idle_mw: float | None) -> Columns:
    return energy_over(Integral.of(samples["elapsed_s"], power_mw, idle_mw), Overlap.of(samples, spans))


def energy_over(integral: Integral, overlap: Overlap) -> dict[str, NDArray[Any]]:
    """For each span: `seconds`, `energy_j`, `net_energy_j`, `split_s`, `overhang` and two flags.

    `overhang` is the time outside the span for which idle power was taken off, as a share of `seconds`.

    `shared_sample`: other work shares an edge sample, so that sample is split by time instead, as all are
    without `idle_mw`. `split_s` is the span's time in such samples.

    `incomplete`: part of the span has no power reading. A timed run then has no energy,
    since its work is known only whole; any other span has that of its measured seconds.
    """
    power_mw, idle_mw, spans = integral.power_mw, integral.idle_mw, overlap.spans
    start, end = spans["start_s"], spans["end_s"]
    energy_j = integral.running_j[overlap.stop] - integral.running_j[overlap.first]
    seconds = integral.running_s[overlap.stop] - integral.running_s[overlap.first]
    shared, split_s = np.zeros(len(start), dtype=bool), np.zeros(len(start))
    edges_s = np.zeros(len(start))
    for edge, beyond_s, is_busy in overlap.edges:
        outside_s = np.where(np.isfinite(power_mw[edge]), beyond_s, 0)
        crowded = (outside_s > 0) & is_busy
        edge_mw = np.nan_to_num(power_mw[edge])
        energy_j -= integrated(edge_mw if idle_mw is None else np.where(crowded, edge_mw, idle_mw), outside_s)
        seconds -= outside_s
        shared |= crowded
        by_time = crowded if idle_mw is not None else outside_s > 0
        edges_s += np.where(by_time, 0, outside_s)
        split_s += np.where(by_time, integral.elapsed_s[edge] - outside_s, 0)
    incomplete = (seconds < end - start - ALIGNMENT_S) | (seconds <= 0)
    unknown = (seconds <= 0) | (incomplete & spans["timed"])
    energy_j = np.where(unknown, np.nan, np.maximum(energy_j, 0))
    seconds = np.where(incomplete & ~unknown, seconds, end - start - spans["slept_s"])
    # Rounded to a nanojoule, so that idle less idle is 0 and not -1e-16.
    net_j = (energy_j - integrated(np.nan if idle_mw is None else idle_mw, seconds)).round(9) + 0.0
    return {
        "seconds": seconds,
        "energy_j": energy_j,
        "net_energy_j": net_j,
        "shared_sample": shared,
        "incomplete": incomplete,
        "split_s": np.minimum(split_s, end - start),
        "overhang": edges_s / np.where(seconds > 0, seconds, np.inf),
    }


def _busy_seconds(start_s: Floats, end_s: Floats, from_s: Floats, until_s: Floats) -> Floats:
    """Between each pair of moments, the time during which any of the spans was under way."""
    if not len(start_s):
        return np.zeros_like(until_s)
    moments = np.concatenate([start_s, end_s])
    order = np.argsort(moments, kind="stable")
    moments, under_way = moments[order], np.cumsum(np.where(order < len(start_s), 1, -1))[:-1] > 0
    busy_s = np.append(0, np.cumsum(np.diff(moments) * under_way))
    return np.asarray(np.interp(until_s, moments, busy_s) - np.interp(from_s, moments, busy_s))
