"""The runs that differ only in thread count, and a line for each kind of core that they reach."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.energy import integrated, span_energy, spans_of
from corewatt.analysis.dataset.idle import idle_baseline
from corewatt.analysis.dataset.labels import Load
from corewatt.analysis.dataset.own_counters import with_own_counters
from corewatt.analysis.dataset.phases import load_span, load_stretches
from corewatt.analysis.dataset.runs import BACKGROUND
from corewatt.analysis.dataset.tabled import is_tabled, tabled_costs
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.regression import Fit, polynomial
from corewatt.analysis.stats.stretches import stretch_means


def observations(data: Dataset) -> pd.DataFrame:
    """A row for each finished run of a single load, with its `series`: the load, less its threads.

    `power_mw` is steady CPU power. `energy_j` is that times the mean thread time, as Howard Oakley has it,
    and `integrated_j` is CPU power summed over the run.
    """
    parts = (
        [_observed(each).assign(input=number) for number, each in enumerate(data)]
        if not is_tabled(data)
        else [_tabled(data)]
    )
    rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    # What tells series apart shows only among all the inputs.
    named = data.trials[["input", "trial", "loads", "series"]]
    rows = rows.drop(columns=["loads", "series"]).merge(named, on=["input", "trial"])
    rows = rows.assign(
        is_own_work=rows.series.notna() & ~((rows.role == "declared") & rows.loads.astype(bool)),
    )
    loads = [
        (Load(series),) if is_own else loads
        for series, is_own, loads in zip(rows.series, rows.is_own_work, rows.loads, strict=True)
    ]
    rows = rows.assign(
        series=pd.Series(list(map(_series, loads, rows.qos, rows.power_mode)), dtype=object),
        energy_j=integrated(rows.power_mw, rows.thread_s / rows.threads),
        repeat=rows.groupby(["input", "repeat"], dropna=False).ngroup(),
    )
    # A demoted load changes cores midway, so it has no one steady state.
    return with_own_counters(data, rows[~rows.demoted])


def _tabled(data: Dataset) -> pd.DataFrame:
    """The rows of a table of runs. Their power is their energy over their time."""
    rows = tabled_costs(data, None, None).table
    return rows.assign(power_mw=rows.mean_power_mw, integrated_j=rows.energy_j)[rows.threads > 0]


def _observed(recording: Input) -> pd.DataFrame:
    samples = recording.sound_samples
    rows = load_stretches(recording)
    single = rows.role.isin(["load", "command", "mark", "declared"]) & (rows.trial_runs == 1)
    rows = rows[single & (rows.threads > 0) & rows.finished].copy()
    for index in rows.index[rows.role == "declared"]:
        rows.loc[index, ["start_s", "end_s", "thread_s"]] = load_span(
            samples, rows["first"][index], rows["stop"][index]
        )
    whole, cpu_mw = recording.whole.sample_columns, recording.whole.power.cpu_mw
    baseline = idle_baseline(whole, spans_of(recording.alone.every_trial), cpu_mw)
    placed = rows.dropna(subset="start_s").assign(timed=True)
    over_the_run = span_energy(whole, spans_of(placed), cpu_mw, baseline.power_mw.value if baseline else None)
    return rows.assign(
        power_mw=stretch_means(samples.cpu_power_mw, rows["first"], rows["stop"]),
        integrated_j=pd.Series(over_the_run["energy_j"], placed.index),
    )


def _series(loads: tuple[Load, ...], qos: float, power_mode: object) -> Load:
    """All that must be equal within a series."""
    mode = power_mode if isinstance(power_mode, str) else None
    load = loads[0] if loads else Load("load")
    load = load.changed(threads=None, label=None, start=None, qos=33 if pd.isna(qos) else int(qos), mode=mode)
    return Load(load.kernel, tuple(sorted(load.settings)))


#: What is fitted against the number of threads, by the name of its column, and the name of each line's slope.
QUANTITIES = {
    "power_mw": Quantity("power_mw", "steady CPU power", "mW"),
    "thread_s": Quantity.of("thread_s"),
    "slowest_s": Quantity.of("slowest_s"),
    "energy_j": Quantity("energy_j", "steady power × mean thread time", "J"),
    "integrated_j": Quantity("integrated_j", "integrated CPU energy", "J"),
    "own_energy_j": Quantity.of("own_energy_j"),
}
SLOPES = {
    "power_mw": "power_per_thread",
    "thread_s": "time_per_thread",
    "slowest_s": "slowest_time_per_thread",
    "energy_j": "energy_per_thread",
    "integrated_j": "integrated_energy_per_thread",
    "own_energy_j": "own_energy_per_thread",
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
        """For a set time, or a shared input, an added thread brings no work.

        Nor need it in a user's program.
        """
        first = self.rows.iloc[0]
        return not first.fixed_time and first.kernel != "compress" and not first.is_own_work

    def slope(self, column: str) -> Estimate:
        return self.fits[column].combination([0, 1], QUANTITIES[column].unit)

    def residuals(self, column: str) -> "pd.Series[float]":
        """By run, indexed by thread count."""
        return pd.Series(
            self.fits[column].residuals, self.rows.threads[self.rows[column].notna()].astype(int)
        )

    def is_curved(self, column: str) -> bool:
        """The line misses the means at each count by a margin that matters, and by more than noise would."""
        from scipy import special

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
        bends = (
            polynomial(pd.DataFrame({"threads": means.index, "misfit": means}), "misfit", "threads", 2)
            .combination([0, 0, 1])
            .excludes()
        )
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
        fit = polynomial(rows, column, "threads", 1, {"repeats": rows.repeat.to_numpy()})
        if fit.independent:
            return fit
    return polynomial(rows, column, "threads")
