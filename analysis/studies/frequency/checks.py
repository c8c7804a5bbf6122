"""Warnings for the ways in which one curve misleads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis.data.frequency_curve import FEWEST_SAMPLES, fit_curve, robust_coefficients
from corewatt.analysis.data.frequency_points import KEPT, Filter
from corewatt.analysis.stats.fitting import Fit
from corewatt.collector.model.errors import Notice

RECORD_WITH = "corewatt sweep frequency -o REC"
_LOOSER_BUSY_PCT = (95.0, 90.0)
_FEW_SAMPLES = 10
_FEW_SHARE = 0.25
#: Differences smaller than these shares of the frequency are not worth a warning.
_NOTABLE_OFFSET = 0.03
_NOTABLE_MISFIT = 0.015
_FEWEST_IN_A_PART = 2


def looser_fits(points: pd.DataFrame, chosen: Filter, degree: int) -> list[dict[str, Any]]:
    """How the fit moves as partly idle samples are let in."""
    found = []
    for min_busy in (each for each in _LOOSER_BUSY_PCT if each < chosen.min_busy):
        kept = points[replace(chosen, min_busy=min_busy).verdicts(points) == KEPT]
        fit = fit_curve(kept, degree)
        coefficients = dict(
            zip(["intercept", "slope", "curvature"], fit.coefficients.tolist() if fit else [], strict=False)
        )
        found.append(
            {"min_busy": min_busy, "n": len(kept), "equation": fit and fit.equation("F", "R"), **coefficients}
        )
    return found


def few_survive(group: str, kept: int, loaded: int, looser: Sequence[dict[str, Any]]) -> Iterator[Notice]:
    passing = f"{group}: {kept} of {loaded} loaded samples pass the filter"
    moves = "".join(
        f" With --min-busy {each['min_busy']:g}: n = {each['n']}, {each['equation'] or 'no line'}."
        for each in looser
        if kept < loaded
    )
    if kept < FEWEST_SAMPLES:
        start = passing if loaded else f"{group}: no sample has a total active residency in range"
        message = f"{start}, and a line needs {FEWEST_SAMPLES}.{moves} To record them: {RECORD_WITH}"
        yield Notice("too-few-windows", message)
    elif kept < loaded and (kept < _FEW_SHARE * loaded or kept < _FEW_SAMPLES):
        yield Notice("few-windows", f"{passing}.{moves}")


def misleading(group: str, kept: pd.DataFrame, fit: Fit, names: Sequence[str]) -> Iterator[Notice]:
    typical_mhz, degree = kept.freq_mhz.median(), len(fit.coefficients) - 1
    for column, remedy in [
        ("input", "analyse each input alone"),
        ("workload", "pick one with --workload"),
    ]:
        if column == "input" and _one_thread_count_each(kept):
            continue
        offsets = _offsets(kept, column, degree)
        if len(offsets) > 1 and offsets.max() - offsets.min() > _NOTABLE_OFFSET * typical_mhz:
            medians = kept.groupby(column, observed=True).freq_mhz.median().to_dict()
            low, high = (
                f"{names[part] if column == 'input' else part} (median {medians[part]:.0f} MHz)"
                for part in offsets.sort_values().index[[0, -1]]
            )
            yield Notice(
                "inputs-disagree" if column == "input" else "workloads-differ",
                f"{group}: {low} lies below {high}, after allowing "
                f"for residency. One curve through such {column}s may show a slope that none has: {remedy}.",
            )

    by_level = pd.Series(fit.residuals, kept.index).groupby(kept.busy_cores)
    misfit = by_level.mean()[by_level.size() > _FEWEST_IN_A_PART].abs()
    scatter = (fit.residuals - by_level.transform("mean")).std()
    if len(misfit) and misfit.max() > max(_NOTABLE_MISFIT * typical_mhz, scatter):
        yield Notice(
            "staircase",
            f"{group}: frequency moves in steps, and the curve misses the level at {misfit.idxmax():.0f} "
            f"busy cores by {misfit.max():.0f} MHz. Quote the levels in the table, and compare the curve "
            "only with one from like work.",
        )

    robust = robust_coefficients(kept, degree)
    moved = np.abs(np.polynomial.polynomial.polyval(kept.total_active_pct, robust - fit.coefficients)).max()
    if moved > _NOTABLE_OFFSET * typical_mhz:
        yield Notice(
            "outlier-sensitive",
            f"{group}: a robust fit lies up to {moved:.0f} MHz from this one, so a minority of samples pulls "
            "the curve. Look at the figure before quoting it.",
        )
    if fit.independent is None:
        yield Notice(
            "no-interval",
            f"{group}: the curve rests on one short stretch of samples, so it has no interval. Record "
            f"repeats: {RECORD_WITH}",
        )


def _one_thread_count_each(kept: pd.DataFrame) -> bool:
    """Such inputs are the points of one sweep, and are meant to differ."""
    return bool(kept.threads.nunique() > 1 and (kept.groupby("input").threads.nunique() <= 1).all())


def _offsets(kept: pd.DataFrame, column: str, degree: int) -> "pd.Series[float]":
    """The level of each part, once the trend that the parts show within themselves is taken out."""
    kept = kept[kept.groupby(column, observed=True).freq_mhz.transform("size") >= _FEWEST_IN_A_PART]
    if kept.empty:
        return kept.freq_mhz
    terms = pd.DataFrame({power: (kept.total_active_pct / 100) ** power for power in range(1, degree + 1)})
    within = terms - terms.groupby(kept[column], observed=True).transform("mean")
    trend = np.linalg.lstsq(within.to_numpy(), kept.freq_mhz.to_numpy())[0]
    levels: pd.Series[float] = (
        (kept.freq_mhz - terms.to_numpy() @ trend).groupby(kept[column], observed=True).mean()
    )
    return levels
