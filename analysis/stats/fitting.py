"""From observations to estimates with 95% intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corewatt.analysis.core.result import Basis, Estimate, number

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_FEWEST_UNITS = 3
#: The independent units that are whole runs. Any other is a part of one.
_WHOLE_RUNS = ("repeats", "trials", "runs", "observations")
#: Few long blocks keep the interval honest under strong correlation, at a small cost in width.
_MOST_BLOCKS = 8
_SAMPLES_IN_A_BLOCK = 4
#: A unit with more leverage than this fixes part of the fit alone, and leaves no residual to judge it by.
_MOST_LEVERAGE = 0.999
#: Huber's usual threshold in standard deviations, and the median absolute value of a standard normal.
_HUBER_THRESHOLD, _NORMAL_MEDIAN_DEVIATION = 1.345, 0.6744897501960817
_MOST_HUBER_STEPS, _HUBER_TOLERANCE = 49, 1e-6


@lru_cache(maxsize=256)
def t_quantile(degrees_of_freedom: float) -> float:
    """Standard errors on each side of a 95% interval."""
    # Loading it takes half as long as loading pandas, and many results have no interval.
    from scipy import special

    return float(special.stdtrit(degrees_of_freedom, 0.975))


def blocks(count: int) -> Integers:
    """Labels that cut `count` samples, in time order, into a few blocks that count as independent."""
    pieces = min(max(count // _SAMPLES_IN_A_BLOCK, _FEWEST_UNITS), _MOST_BLOCKS)
    return np.arange(count) * pieces // max(count, 1)


@dataclass(frozen=True)
class _Sandwich:
    """The bias-reduced cluster-robust variance (CR2), with Bell and McCaffrey's degrees of freedom.

    It works in an orthonormal basis of the design, where each unit needs only a small square matrix.
    """

    to_basis: Floats
    leverage: Floats
    correction: Floats
    scores: Floats

    @classmethod
    def of(cls, design: Floats, residuals: Floats, labels: ArrayLike) -> "_Sandwich | None":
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

    def half_width(self, weights: Floats) -> float:
        corrected = self.correction @ (self.to_basis @ weights)
        variance = np.sum(np.sum(corrected * self.scores, axis=1) ** 2)
        projected = np.einsum("gij,gj->gi", self.leverage, corrected)
        own, shared = np.sum(corrected * projected, axis=1), np.sum(projected**2, axis=1)
        spread = np.sum(own**2 - 2 * own * shared) + np.sum((projected.T @ projected) ** 2)
        if variance == 0 or spread <= 0:
            return 0.0
        return t_quantile(max(np.sum(own - shared) ** 2 / spread, 1)) * math.sqrt(variance)


class Fit:
    """An ordinary least-squares regression, and the intervals that its data warrants.

    `units` names ways to label the observations, coarsest first, such as `{"repeats": ..., "trials": ...}`.
    Observations with one label may be correlated in any way. The first labelling that leaves enough
    units is used, and `independent` names it; if none does there are no intervals. Without `units`,
    the observations are independent and the intervals are the classical ones.
    """

    def __init__(self, y: Floats, design: Floats, units: Mapping[str, ArrayLike] | None = None) -> None:
        self._y = y
        self._basis, self._triangle = np.linalg.qr(design)
        fitted = np.linalg.solve(self._triangle, self._basis.T @ y)
        # A term that is only rounding error is zero: a flat line has no slope of 4e-15.
        reach = np.abs(fitted) * np.abs(design).max(axis=0)
        self.coefficients: Floats = np.where(reach > 1e-11 * reach.max(), fitted, 0.0)
        self.residuals: Floats = y - design @ fitted
        self.n = len(self.residuals)
        self._exact = np.abs(self.residuals).max() <= 1e-11 * reach.max()
        self._sandwich: _Sandwich | None = None
        self._degrees_of_freedom = self.n - len(fitted)
        self._classical = units is None and self._degrees_of_freedom > 0
        self.independent = "observations" if self._classical else None
        self.unit_count = self.n if self._classical else 0
        for name, labels in (units or {}).items():
            if sandwich := _Sandwich.of(design, self.residuals, labels):
                self._sandwich, self.independent, self.unit_count = sandwich, name, len(sandwich.scores)
                break

    @property
    def r2(self) -> float | None:
        """None where the response does not vary. Uncentred if the design holds no constant."""
        if not np.ptp(self._y) > 0:
            return None
        has_constant = np.allclose(self._basis @ self._basis.sum(axis=0), 1, rtol=0, atol=1e-8)
        spread = self._y - self._y.mean() if has_constant else self._y
        return float(1 - self.residuals @ self.residuals / (spread @ spread))

    def estimates(self, units: Mapping[str, str]) -> dict[str, Estimate]:
        """The coefficients, in order, under the given names and with their units of measure."""
        rows = np.eye(len(self.coefficients))
        return {
            name: self.combination(row, unit) for (name, unit), row in zip(units.items(), rows, strict=False)
        }

    def combination(self, weights: ArrayLike, unit: str = "") -> Estimate:
        """A weighted sum of the coefficients: one of them, a contrast or a prediction."""
        row = np.asarray(weights, dtype=float)
        value = float(row @ self.coefficients)
        if self._sandwich:
            half = self._sandwich.half_width(row)
        elif self._classical:
            noise = math.sqrt(self.residuals @ self.residuals / self._degrees_of_freedom)
            error = noise * float(np.linalg.norm(np.linalg.solve(self._triangle.T, row)))
            half = t_quantile(self._degrees_of_freedom) * error
        else:
            return Estimate(value, unit=unit)
        half = 0 if self._exact else half
        return Estimate(value, value - half, value + half, unit, _basis_of(self.independent))

    def band(self, x: ArrayLike) -> pd.DataFrame:
        """For a polynomial: columns `x`, `value`, `low` and `high`. The bounds are NaN with no interval."""
        points = np.asarray(x, dtype=float)
        found = [self.combination(row) for row in np.vander(points, len(self.coefficients), increasing=True)]
        bounds = [(each.value, each.low, each.high) for each in found]
        return pd.DataFrame(bounds, columns=["value", "low", "high"], dtype=float).assign(x=points)

    def equation(self, y: str, x: str) -> str:
        """For a polynomial: `F = 3276 − 0.72 R`."""
        text = f"{y} = {'−' if self.coefficients[0] < 0 else ''}{number(abs(self.coefficients[0]))}"
        for coefficient, power in zip(self.coefficients[1:], ["", "²", "³"], strict=False):
            text += f" {'−' if coefficient < 0 else '+'} {number(abs(coefficient))} {x}{power}"
        return text


def least_squares(y: ArrayLike, design: ArrayLike, units: Mapping[str, ArrayLike] | None = None) -> Fit:
    """Ordinary least squares. The design has a column for each coefficient, and must have full rank."""
    observed = np.asarray(y, dtype=float)
    return Fit(observed, np.asarray(design, dtype=float).reshape(len(observed), -1), units)


def huber(y: Floats, design: Floats) -> Floats:
    """The coefficients of Huber's M-estimate, by reweighting. The scale is the median absolute residual's."""
    coefficients: Floats = np.linalg.pinv(design) @ y
    for _ in range(_MOST_HUBER_STEPS):
        distance = np.abs(y - design @ coefficients)
        limit = _HUBER_THRESHOLD * np.median(distance) / _NORMAL_MEDIAN_DEVIATION
        if limit == 0:
            break  # Most observations lie exactly on the curve.
        root_weight = np.sqrt(limit / np.maximum(distance, limit))
        before, coefficients = coefficients, np.linalg.pinv(design * root_weight[:, None]) @ (y * root_weight)
        if np.abs(coefficients - before).max() <= _HUBER_TOLERANCE:
            break
    return coefficients


def polynomial(
    x: ArrayLike, y: ArrayLike, degree: int = 1, units: Mapping[str, ArrayLike] | None = None
) -> Fit:
    """Coefficients from the intercept up. `x` must hold more than `degree` distinct values."""
    return least_squares(y, np.vander(np.asarray(x, dtype=float), degree + 1, increasing=True), units)


def mean(values: ArrayLike, unit: str = "", units: Mapping[str, ArrayLike] | None = None) -> Estimate:
    """The mean of one or more values: those of separate runs (Student's t), or correlated within `units`."""
    observed = np.asarray(values, dtype=float)
    value = float(observed.mean())
    if units is not None:
        residuals = np.zeros_like(observed) if np.ptp(observed) == 0 else observed - value
        for name, labels in units.items():
            if sandwich := _Sandwich.of(np.ones((len(observed), 1)), residuals, labels):
                half = sandwich.half_width(np.ones(1))
                return Estimate(value, value - half, value + half, unit, _basis_of(name))
        return Estimate(value, unit=unit)
    if len(observed) < 2:
        return Estimate(value, unit=unit)
    half = t_quantile(len(observed) - 1) * observed.std(ddof=1) / math.sqrt(len(observed))
    return Estimate(value, value - half, value + half, unit, "runs")


def serial_mean(values: ArrayLike, unit: str = "") -> Estimate:
    """The mean of samples in time order, whose neighbours are correlated."""
    observed = np.asarray(values, dtype=float)
    return mean(observed, unit, {"blocks": blocks(len(observed))})


def scaled(estimate: Estimate, factor: float, unit: str = "") -> Estimate:
    if estimate.low is None or estimate.high is None:
        return Estimate(estimate.value * factor, unit=unit)
    low, high = sorted([estimate.low * factor, estimate.high * factor])
    return Estimate(estimate.value * factor, low, high, unit, estimate.basis)


def bounded(estimate: Estimate, most: float = math.inf, least: float = 0.0) -> Estimate:
    """With its interval cut back to what is possible."""
    if estimate.low is None or estimate.high is None:
        return estimate
    low, high = max(estimate.low, min(estimate.value, least)), min(estimate.high, max(estimate.value, most))
    return replace(estimate, low=low, high=high)


def exact(value: float) -> Estimate:
    """A constant, which leaves the basis of whatever it is combined with as it is."""
    return Estimate(value, value, value, basis="runs")


def _basis_of(unit: str | None) -> Basis:
    return "runs" if unit in _WHOLE_RUNS else "within-run"


def _weaker(first: Estimate, second: Estimate) -> Basis:
    return "runs" if first.basis == second.basis == "runs" else "within-run"


def difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` less `second`, for independent estimates: their margins add in quadrature."""
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value, unit=first.unit)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above, first.unit, _weaker(first, second))


def ratio(top: Estimate, bottom: Estimate, unit: str = "") -> Estimate:
    """Fieller's interval for independent estimates. There is none if `bottom` could be zero.

    `bottom.value` itself must not be zero.
    """
    value = top.value / bottom.value
    if top.low is None or top.high is None or bottom.low is None or bottom.high is None:
        return Estimate(value, unit=unit)
    top_margin, bottom_margin = (top.high - top.low) / 2, (bottom.high - bottom.low) / 2
    firmness = bottom.value**2 - bottom_margin**2
    if firmness <= 0:
        return Estimate(value, unit=unit)
    centre = top.value * bottom.value / firmness
    half = math.sqrt((top.value * bottom_margin) ** 2 + top_margin**2 * firmness) / firmness
    found = Estimate(value, centre - half, centre + half, unit, _weaker(top, bottom))
    return bounded(found) if value >= 0 else found


def shows(estimate: Estimate, value: float = 0.0) -> bool:
    """Whether repeated runs show that it is not `value`. Nothing else supports "more", "less" or "differ"."""
    return estimate.basis == "runs" and excludes(estimate, value)


def excludes(estimate: Estimate, value: float = 0.0) -> bool:
    """Whether there is an interval, and `value` lies outside it."""
    return (
        estimate.low is not None and estimate.high is not None and not estimate.low <= value <= estimate.high
    )
