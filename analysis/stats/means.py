"""Means, and what counts as independent in their errors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from corewatt.analysis.stats.estimate import Basis, Estimate, Repeats
from corewatt.analysis.stats.stretches import Floats, Integers

#: Ways to label observations, coarsest first, such as `{"repeats": ..., "trials": ...}`. Observations with
#: one label may be correlated in any way. The first labelling that leaves enough units is used.
Units = Mapping[str, ArrayLike]

_FEWEST_UNITS = 3


#: The independent units that are whole runs. Any other is a part of one.
_WHOLE_RUNS = ("repeats", "trials", "runs", "observations")


#: A unit with more leverage than this fixes part of the fit alone, and leaves no residual to judge it by.
_MOST_LEVERAGE = 0.999

#: Few long blocks keep the interval honest under strong correlation, at a small cost in width.
_MOST_BLOCKS, _SAMPLES_IN_A_BLOCK = 8, 4
#: Drift makes neighbouring rounds alike, and blocks of two or more much less so.
_FEWEST_BLOCKS_OF_ROUNDS, _MOST_BLOCKS_OF_ROUNDS = 5, 10


def blocks(count: int, pieces: int | None = None) -> Integers:
    """Labels that cut `count` observations, in time order, into a few blocks that count as independent."""
    pieces = pieces or min(max(count // _SAMPLES_IN_A_BLOCK, _FEWEST_UNITS), _MOST_BLOCKS)
    return np.arange(count) * pieces // max(count, 1)


def independent_runs(count: int, in_rounds: bool) -> int:
    """How many independent units that many runs make."""
    pieces = min(count // 2, _MOST_BLOCKS_OF_ROUNDS)
    return pieces if in_rounds and pieces >= _FEWEST_BLOCKS_OF_ROUNDS else count


def basis_of(unit: str | None) -> Basis:
    return "runs" if unit in _WHOLE_RUNS else "within-run"


def mean(values: ArrayLike, unit: str = "") -> Estimate:
    """The mean of separate runs, with Student's interval."""
    return mean_of(Repeats(pd.Series(np.asarray(values, dtype=float))), unit)


def mean_of(repeats: Repeats, unit: str = "") -> Estimate:
    """The same, allowing for drift between rounds and for an error that the runs share."""
    values = repeats.values.to_numpy(float)
    if len(values) < 2:
        return Estimate(values.mean(), unit=unit, repeats=repeats)
    if (pieces := independent_runs(len(values), repeats.in_rounds)) < len(values):
        scatter = correlated_mean(values, unit, {"runs": blocks(len(values), pieces)})
    else:
        se = values.std(ddof=1) / math.sqrt(len(values))
        scatter = Estimate(values.mean(), unit=unit, se=se, df=len(values) - 1, basis="runs")
    return replace(scatter - (repeats.shared or 0), repeats=repeats)


def correlated_mean(values: ArrayLike, unit: str = "", units: Units | None = None) -> Estimate:
    """The mean of values that are correlated within `units`. By default they are samples in time order."""
    observed = np.asarray(values, dtype=float)
    residuals = np.zeros_like(observed) if np.ptp(observed) == 0 else observed - observed.mean()
    design = np.ones((len(observed), 1))
    if not (chosen := Sandwich.first_of(design, residuals, units) if units else _in_blocks(residuals)):
        return Estimate(observed.mean(), unit=unit)
    name, sandwich = chosen
    se, df = sandwich.error(np.ones(1))
    return Estimate(observed.mean(), unit=unit, se=se, df=df, basis=basis_of(name))


def _in_blocks(residuals: Floats) -> "tuple[str, Sandwich] | None":
    if not (sandwich := _without_residuals(len(residuals))):
        return None
    scores = np.bincount(blocks(len(residuals)), residuals)[:, None] * sandwich.to_basis
    return "blocks", replace(sandwich, scores=scores)


@lru_cache(maxsize=1024)
def _without_residuals(count: int) -> "Sandwich | None":
    """For a mean in blocks, all else follows from the count, which the logs of a study often share."""
    return Sandwich.of(np.ones((count, 1)), np.zeros(count), blocks(count))


@dataclass(frozen=True)
class Sandwich:
    """The bias-reduced cluster-robust variance (CR2), with Bell and McCaffrey's degrees of freedom.

    It works in an orthonormal basis of the design, where each unit needs only a small square matrix.
    """

    to_basis: Floats
    leverage: Floats
    correction: Floats
    scores: Floats

    @classmethod
    def of(cls, design: Floats, residuals: Floats, labels: ArrayLike) -> "Sandwich | None":
        codes, distinct = pd.factorize(np.asarray(labels), use_na_sentinel=False)
        if len(distinct) < _FEWEST_UNITS:
            return None
        basis, triangle = np.linalg.qr(design)
        leverage = np.array([[np.bincount(codes, a * b) for a in basis.T] for b in basis.T]).T
        values, vectors = np.linalg.eigh(leverage)
        if values.max() > _MOST_LEVERAGE:
            return None
        correction = np.einsum("gij,gj,gkj->gik", vectors, (1 - values) ** -0.5, vectors)
        scores = np.array([np.bincount(codes, column * residuals) for column in basis.T], dtype=float).T
        return cls(np.linalg.inv(triangle).T.astype(float), leverage, correction, scores)

    @classmethod
    def first_of(cls, design: Floats, residuals: Floats, units: Units) -> "tuple[str, Sandwich] | None":
        """For the first labelling that leaves enough units, with its name."""
        for name, labels in units.items():
            if sandwich := cls.of(design, residuals, labels):
                return name, sandwich
        return None

    def error(self, weights: Floats) -> tuple[float, float]:
        """The standard error of a weighted sum of the coefficients, and its degrees of freedom."""
        corrected = self.correction @ (self.to_basis @ weights)
        variance = np.sum(np.sum(corrected * self.scores, axis=1) ** 2)
        projected = np.einsum("gij,gj->gi", self.leverage, corrected)
        within, across = np.sum(corrected * projected, axis=1), np.sum(projected**2, axis=1)
        spread = np.sum(within**2 - 2 * within * across) + np.sum((projected.T @ projected) ** 2)
        if variance == 0 or spread <= 0:
            return 0.0, len(self.scores) - 1
        return math.sqrt(variance), float(max(np.sum(within - across) ** 2 / spread, 1))
