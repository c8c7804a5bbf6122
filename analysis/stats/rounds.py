"""Intervals for commands that took turns, in rounds, on a machine that may have drifted meanwhile."""

import math

import numpy as np
import pandas as pd

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.stats import fitting

_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 10


def block_means(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each block of consecutive runs. Drift makes neighbours alike, and blocks much less so.

    A larger block's distance from the mean is scaled up, so that the rows' mean is still that of the runs.
    Too few runs, or ones with gaps in a column, come back as they are.
    """
    blocks = min(len(runs) // 2, _MOST_BLOCKS)
    if blocks < _FEWEST_BLOCKS or (runs.isna().any() & runs.notna().any()).any():
        return runs
    deviations = (runs - runs.mean()).groupby(np.arange(len(runs)) * blocks // len(runs)).sum()
    return deviations * blocks / len(runs) + runs.mean()


def paired_ratio(
    top: "pd.Series[float]", bottom: "pd.Series[float]", shared: tuple[float, float] = (0, 0)
) -> tuple[Estimate | None, Estimate]:
    """The ratio of two means (Fieller's interval), and their difference, from values paired by round.

    Pairing cancels drift that falls on both. `shared` is the 95% margin, in each mean, of one error common
    to all the values, such as that of the idle baseline. There is no ratio unless `bottom` is clearly
    above zero.
    """
    above, below = float(top.mean()), float(bottom.mean())
    if len(top) < 2:
        return Estimate(above / below, unit="×") if below > 0 else None, Estimate(above - below)
    squared = fitting.t_quantile(len(top) - 1) ** 2 * np.cov(top, bottom) / len(top) + np.outer(
        shared, shared
    )
    (top_top, top_bottom), (_, bottom_bottom) = squared
    margin = math.sqrt(max(top_top - 2 * top_bottom + bottom_bottom, 0))
    difference = Estimate(above - below, above - below - margin, above - below + margin, basis="runs")
    firmness = below**2 - bottom_bottom
    if below <= 0 or firmness <= 0:
        return None, difference
    centre = (above * below - top_bottom) / firmness
    half = math.sqrt(max(centre**2 - (above**2 - top_top) / firmness, 0))
    ratio = Estimate(above / below, centre - half, centre + half, "×", "runs")
    return (fitting.bounded(ratio) if ratio.value >= 0 else None), difference
