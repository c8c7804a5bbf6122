"""The fitted curve: which degree, and which samples are gross outliers."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.data.frequency_points import units
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Fit, Floats

FEWEST_SAMPLES = 4
#: A slope needs half a core of range in residency, and a curvature a third level between the ends.
LEAST_SPAN_PCT = 50.0
#: An outlier is gross when it is off the robust fit by both this many robust standard deviations,
_GROSS_DEVIATIONS = 6.0
#: and this share of the frequency, which is more than any step of the staircase.
_GROSS_SHARE = 0.15
#: More than this share (or two samples) is a second population, not outliers, and stays in the fit.
_MOST_OUTLIERS = 0.1
_MOST_ROBUST_SAMPLES = 20_000


def highest_degree(points: pd.DataFrame) -> int:
    """The degree that these samples can support: 0, 1 or 2."""
    residency = points.total_active_pct
    if len(points) < FEWEST_SAMPLES or residency.max() - residency.min() < LEAST_SPAN_PCT:
        return 0
    between = residency.between(residency.min() + LEAST_SPAN_PCT / 2, residency.max() - LEAST_SPAN_PCT / 2)
    return 2 if between.any() and len(points) > FEWEST_SAMPLES else 1


def fit_degree(points: pd.DataFrame, degree: int) -> Fit:
    return fitting.polynomial(points.total_active_pct, points.freq_mhz, degree, units(points))


def fit_curve(points: pd.DataFrame, degree: int | None) -> Fit | None:
    """With no degree given: quadratic if the curvature's 95% interval excludes zero, else linear."""
    supported = highest_degree(points)
    if supported == 0:
        return None
    if supported == 2 and degree != 1:
        quadratic = fit_degree(points, 2)
        if degree == 2 or fitting.excludes(quadratic.combination([0, 0, 1])):
            return quadratic
    return fit_degree(points, 1)


def robust_coefficients(points: pd.DataFrame, degree: int) -> Floats:
    """Huber's M-estimate, from the intercept up."""
    thinned = points.iloc[:: len(points) // _MOST_ROBUST_SAMPLES + 1]
    design = np.vander(thinned.total_active_pct.to_numpy(), degree + 1, increasing=True)
    return fitting.huber(thinned.freq_mhz.to_numpy(dtype=float), design)


def gross_outliers(points: pd.DataFrame) -> NDArray[np.bool_]:
    none = np.zeros(len(points), dtype=bool)
    if (degree := highest_degree(points)) == 0:
        return none
    expected = np.polynomial.polynomial.polyval(points.total_active_pct, robust_coefficients(points, degree))
    distance = np.abs(points.freq_mhz - expected).to_numpy()
    limit = max(_GROSS_DEVIATIONS * 1.4826 * np.median(distance), _GROSS_SHARE * points.freq_mhz.median())
    gross: NDArray[np.bool_] = distance > limit
    few = gross.sum() <= max(2, _MOST_OUTLIERS * len(points))
    return gross if few and highest_degree(points[~gross]) else none
