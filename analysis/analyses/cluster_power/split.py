"""CPU power for each kind of core: as reported on macOS 11 and 12, else estimated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.cluster_power.shares import activity, estimate_shares
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.energy import span_energy, spans_of
from corewatt.analysis.dataset.idle import idle_baseline
from corewatt.analysis.inputs.machines import pooled_kinds
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import mean
from corewatt.analysis.stats.stretches import Floats
from corewatt.collector.model.errors import Notice

WIDEST_POINTS = 20.0


@dataclass(frozen=True)
class Split:
    kinds: list[str]
    #: By sample, kind and (low, estimate, high). NaN in a sample that lacks a figure.
    power_mw: Floats
    estimated: bool
    r2: float | None = None
    warnings: list[Notice] = field(default_factory=list)


def split_power(data: Dataset, samples: Sequence[pd.DataFrame], estimate: bool = False) -> Split | Notice:
    """Split the recordings' samples, one after another, or say why that cannot be done."""
    kinds = pooled_kinds(data)
    tiers, pairs = list(kinds), list(zip(data, samples, strict=True))
    if not estimate and all(each.count("clusters", "power_mw") for each in data):
        reported = np.vstack([_reported(*pair, tiers) for pair in pairs])
        if np.nansum(reported) > 0:
            return Split(list(kinds.values()), np.repeat(reported[:, :, None], 3, axis=2), estimated=False)
    if len(tiers) < 2:
        return Notice(
            "missing-data", "The data shows fewer than two kinds of core, so there is nothing to split."
        )
    terms = np.vstack([activity(*pair, tiers) for pair in pairs])
    power_mw, elapsed_s = pd.concat(samples)[["cpu_power_mw", "elapsed_s"]].to_numpy(dtype=float).T
    known = (power_mw >= 0) & np.isfinite(terms).all(axis=(1, 2))
    if not (terms[known, :, 0].any() and power_mw[known].any()):
        return Notice(
            "missing-data",
            "Splitting power between kinds of core needs CPU power above zero and each core's time at each "
            "frequency step, which powermetrics reports on Apple silicon: corewatt record -o REC",
        )
    shares = estimate_shares(terms[known], power_mw[known], elapsed_s[known])
    split_mw = np.full((len(known), len(tiers), 3), np.nan)
    split_mw[known] = shares.fractions * power_mw[known, None, None]
    message = (
        "Power for each kind of core is estimated from the cores' activity, not reported. The method is "
        "unvalidated beyond the M1 family."
    )
    warnings = [Notice("estimated", message)]
    if shares.prior_only:
        message = (
            f"Too few samples to fit ({known.sum()}). The split rests on the E/P power ratio that "
            "Howard Oakley published for an M4 Pro. Record for longer."
        )
        warnings.append(Notice("clusters-inseparable", message))
    return Split(list(kinds.values()), split_mw, True, shares.r2, warnings)


def _reported(recording: Input, samples: pd.DataFrame, tiers: Sequence[int]) -> Floats:
    grouped = recording.read("clusters", ["sample", "tier", "power_mw"]).groupby(["sample", "tier"]).power_mw
    by_tier = grouped.sum().where(grouped.count() == grouped.size()).unstack()
    power_mw = by_tier.reindex(index=samples["sample"], columns=list(tiers)).to_numpy(dtype=float)
    return np.where(np.isnan(power_mw).any(axis=1, keepdims=True), np.nan, power_mw)


def inseparable(shares: Sequence[Estimate]) -> list[Notice]:
    """A warning if any share's interval is too wide to be of use."""
    width = max(
        (each.high - each.low for each in shares if each.high is not None and each.low is not None), default=0
    )
    message = (
        f"The data cannot separate the clusters: the interval of a share is {width:.0f} points "
        "reported. Record "
        "work that loads each kind of core alone: corewatt sweep qos -o REC"
    )
    return [Notice("clusters-inseparable", message)] if width > WIDEST_POINTS else []


@dataclass(frozen=True)
class TrialSplit:
    #: Gross CPU joules, indexed by trial, with a column for each kind of core. No columns without a split.
    table: pd.DataFrame
    warnings: list[Notice]
    #: The same at the two ends of the model's interval.
    bounds: Sequence[pd.DataFrame] = ()

    def estimates(self, rows: pd.DataFrame) -> dict[str, Estimate]:
        """`P_energy_j`, `P_share_pct` and so on, as means over the trials in `rows`, which are repeats."""
        energy_j = self.table.reindex(rows.trial).dropna()
        energy_j = energy_j[energy_j.sum(axis=1) > 0]
        found: dict[str, Estimate] = {}
        for kind in energy_j.columns if len(energy_j) else []:
            low, high = (each[kind].reindex(energy_j.index) for each in self.bounds)
            own = pd.DataFrame({"value": energy_j[kind], "low": low, "high": high})
            found[f"{kind}_energy_j"] = _widened(own, "J", math.inf)
            found[f"{kind}_share_pct"] = _widened(100 * own.div(energy_j.sum(axis=1), axis=0), "%", 100)
        return found


def _widened(repeats: pd.DataFrame, unit: str, most: float) -> Estimate:
    """The mean `value`. The model's margins, to `low` and `high`, add in quadrature to the scatter's."""
    level, model = mean(repeats.value, unit), repeats.mean()
    low = level.value - math.hypot(level.margin, level.value - model.min())
    high = level.value + math.hypot(level.margin, model.max() - level.value)
    widened = Estimate.between(level.value, low, high, unit, level.basis, level.df)
    return widened.bounded(0, most) if low < high else level


def trial_split(recording: Input) -> TrialSplit:
    """Each trial's CPU energy by kind of core. The split is fitted to the whole recording."""
    whole, trials = recording.whole, recording.alone.every_trial.set_index("trial")
    split = whole.power.problem or split_power(whole.alone, [whole.sound_samples])
    if isinstance(split, Notice):
        return TrialSplit(trials[[]], [split])
    samples, spans = whole.sample_columns, spans_of(trials)
    baseline = idle_baseline(samples, spans, whole.power.total_mw)

    def energy_j(power_mw: Floats) -> Floats:
        return span_energy(samples, spans, power_mw, baseline.mean_of(power_mw) if baseline else None)[
            "energy_j"
        ]

    low, middle, high = (
        pd.DataFrame(
            {kind: energy_j(split.power_mw[:, number, bound]) for number, kind in enumerate(split.kinds)},
            trials.index,
        )
        for bound in range(3)
    )
    return TrialSplit(middle, split.warnings, (low, high))
