"""A line for each kind of core that a series' threads reach."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from scipy import special

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.data.runs import BACKGROUND
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Fit


class Quantity(NamedTuple):
    #: The estimate's name: the slope of the line.
    slope: str
    unit: str
    title: str


QUANTITIES = {
    "power_mw": Quantity("power_per_thread", "mW", "Steady CPU power"),
    "thread_s": Quantity("time_per_thread", "s", "Summed thread time"),
    "slowest_s": Quantity("slowest_time_per_thread", "s", "Time of the slowest thread"),
    "energy_j": Quantity("energy_per_thread", "J", "Steady power × mean thread time"),
    "integrated_j": Quantity("integrated_energy_per_thread", "J", "Integrated CPU energy"),
    "own_energy_j": Quantity("own_energy_per_thread", "J", "The load's own CPU energy"),
}
#: A section with fewer thread counts than this starts from the last count of the section before it.
_FEWEST_COUNTS = 3
#: The share of the variation between thread counts that a line may miss. The frequency steps make any
#: section zigzag a little, which is no departure from the trend; a steady bend is.
_MOST_ZIGZAG, _MOST_BEND = 0.05, 0.005
#: Without repeats to measure it by, runs are taken to differ by this share anyway.
_USUAL_DRIFT = 0.03
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Section:
    series: str
    kind: str
    #: The runs fitted, and the lowest thread count that is this section's own.
    rows: pd.DataFrame
    first_count: int
    fits: dict[str, Fit]

    @property
    def name(self) -> str:
        return f"{self.series} on {self.kind}"

    @property
    def cores(self) -> str:
        """`P cores`, or `all cores` where the kinds are not known."""
        return self.kind if " " in self.kind else f"{self.kind} cores"

    @property
    def adds_work(self) -> bool:
        """For a set time, or a shared input, an added thread brings no work of its own."""
        first = self.rows.iloc[0]
        return not first.fixed_time and first.kernel != "compress"

    def residuals(self, column: str) -> "pd.Series[float]":
        """By run, indexed by thread count."""
        return pd.Series(
            self.fits[column].residuals, self.rows.threads[self.rows[column].notna()].astype(int)
        )

    def is_curved(self, column: str) -> bool:
        """The line misses the means at each count by a margin that matters, and by more than noise would."""
        residuals, observed = self.residuals(column), self.rows[column]
        misfit = residuals.groupby(level=0).transform("mean")
        counts, runs = residuals.index.nunique(), len(residuals)
        lack, pure = float((misfit**2).sum()), float(((residuals - misfit) ** 2).sum())
        if counts < 3 or misfit.abs().max() <= _ROUNDING * observed.mean():
            return False
        if runs > counts and pure > 0:
            noise = (
                special.fdtrc(counts - 2, runs - counts, lack / (counts - 2) / (pure / (runs - counts)))
                > 0.01
            )
        else:
            noise = misfit.abs().max() < _USUAL_DRIFT * observed.mean()
        unexplained = lack / float(((observed - observed.mean()) ** 2).sum() - pure or lack)
        means = misfit.groupby(level=0).first()
        bends = fitting.excludes(fitting.polynomial(means.index, means, 2).combination([0, 0, 1]))
        return not noise and unexplained > (_MOST_BEND if bends else _MOST_ZIGZAG)


def is_measurable(cost: Estimate) -> bool:
    """A thread cannot cost less than nothing, so such a slope is noise or another effect."""
    return cost.value > 0 and (cost.low is None or cost.low > 0)


def sections(series: str, rows: pd.DataFrame, cores: dict[str, int]) -> Iterator[Section]:
    """`cores` counts each kind, fastest first, which is the order in which threads fill them."""
    if (rows.qos == BACKGROUND).all():
        cores = dict(list(cores.items())[-1:])
    filled = 0
    for kind, count in cores.items():
        own = rows[rows.threads.between(filled + 1, filled + count)]
        if 0 < own.threads.nunique() < _FEWEST_COUNTS:
            own = rows[rows.threads.between(filled, filled + count)]
        fits = {
            column: _line(known, column)
            for column in QUANTITIES
            if column in own and (known := own.dropna(subset=column)).threads.nunique() > 1
        }
        if fits:
            yield Section(series, kind, own, filled + 1, fits)
        filled += count


def _line(rows: pd.DataFrame, column: str) -> Fit:
    """Whole repeats are the independent units where there are enough of them, else single runs."""
    if rows.groupby("repeat").threads.nunique().max() > 1:
        fit = fitting.polynomial(rows.threads, rows[column], 1, {"repeats": rows.repeat.to_numpy()})
        if fit.independent:
            return fit
    return fitting.polynomial(rows.threads, rows[column])
