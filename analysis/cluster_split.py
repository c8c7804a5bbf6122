"""CPU power for each kind of core: as reported on macOS 11 and 12, else estimated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corewatt.analysis import fitting
from corewatt.analysis.cluster_model.activity import activity
from corewatt.analysis.cluster_model.shares import estimate_shares
from corewatt.analysis.fitting import Floats
from corewatt.analysis.result import Estimate
from corewatt.analysis.run_energy import idle_baseline, span_energy
from corewatt.analysis.trials import read_trials
from corewatt.analysis.windows import pooled_kinds, power_problem, read_windows
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

WIDEST_POINTS = 20.0


@dataclass(frozen=True)
class Split:
    kinds: list[str]
    #: By window, kind and (low, estimate, high). NaN in a window that lacks a figure.
    power_mw: Floats
    estimated: bool
    r2: float | None = None
    warnings: list[Notice] = field(default_factory=list)


def split_power(
    recordings: Sequence[Recording], windows: Sequence[pd.DataFrame], estimate: bool = False
) -> Split | Notice:
    """Split the recordings' windows, one after another, or say why that cannot be done."""
    kinds = pooled_kinds(recordings)
    tiers, pairs = list(kinds), list(zip(recordings, windows, strict=True))
    if not estimate and all(each.count("clusters", "power_mw") for each in recordings):
        reported = np.vstack([_reported(*pair, tiers) for pair in pairs])
        if np.nansum(reported) > 0:
            return Split(list(kinds.values()), np.repeat(reported[:, :, None], 3, axis=2), estimated=False)
    if len(tiers) < 2:
        return Notice(
            "no-split", "The data shows fewer than two kinds of core, so there is nothing to split."
        )
    terms = np.vstack([activity(*pair, tiers) for pair in pairs])
    power_mw, elapsed_s = pd.concat(windows)[["cpu_power_mw", "elapsed_s"]].to_numpy(dtype=float).T
    known = (power_mw >= 0) & np.isfinite(terms).all(axis=(1, 2))
    if not (terms[known, :, 0].any() and power_mw[known].any()):
        return Notice(
            "no-split",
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
            f"Too few windows to fit ({known.sum()}). The split rests on the E/P power ratio that "
            "Howard Oakley published for an M4 Pro. Record for longer."
        )
        warnings.append(Notice("prior-only", message))
    return Split(list(kinds.values()), split_mw, True, shares.r2, warnings)


def _reported(recording: Recording, windows: pd.DataFrame, tiers: Sequence[int]) -> Floats:
    grouped = recording.read("clusters", ["sample", "tier", "power_mw"]).groupby(["sample", "tier"]).power_mw
    by_tier = grouped.sum().where(grouped.count() == grouped.size()).unstack()
    power_mw = by_tier.reindex(index=windows["sample"], columns=list(tiers)).to_numpy(dtype=float)
    return np.where(np.isnan(power_mw).any(axis=1, keepdims=True), np.nan, power_mw)


def inseparable(shares: Sequence[Estimate]) -> list[Notice]:
    """A warning if any share's interval is too wide to be of use."""
    width = max(
        (each.high - each.low for each in shares if each.high is not None and each.low is not None), default=0
    )
    message = (
        f"The data cannot separate the clusters: the interval of a share is {width:.0f} points wide. Record "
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
        joules = self.table.reindex(rows.trial).dropna()
        joules = joules[joules.sum(axis=1) > 0]
        found: dict[str, Estimate] = {}
        for kind in joules.columns if len(joules) else []:
            low, high = (each[kind].reindex(joules.index) for each in self.bounds)
            own = pd.DataFrame({"value": joules[kind], "low": low, "high": high})
            found[f"{kind}_energy_j"] = _widened(own, "J", math.inf)
            found[f"{kind}_share_pct"] = _widened(100 * own.div(joules.sum(axis=1), axis=0), "%", 100)
        return found


def _widened(repeats: pd.DataFrame, unit: str, most: float) -> Estimate:
    """The mean `value`. The model's margins, to `low` and `high`, add in quadrature to the scatter's."""
    mean, model = fitting.mean(repeats.value, unit), repeats.mean()
    scatter = 0 if mean.high is None else mean.high - mean.value
    low = mean.value - math.hypot(scatter, mean.value - model.min())
    high = mean.value + math.hypot(scatter, model.max() - mean.value)
    return Estimate(mean.value, max(low, 0), min(high, most), unit) if low < high else mean


def trial_split(recording: Recording, windows: pd.DataFrame | None = None) -> TrialSplit:
    """Each trial's CPU energy by kind of core, under the rule of `run_energy`."""
    windows = read_windows(recording) if windows is None else windows
    trials = read_trials(recording).set_index("trial")
    split = power_problem(recording) or split_power([recording], [windows])
    if isinstance(split, Notice):
        return TrialSplit(trials[[]], [split])
    baseline = idle_baseline(windows, trials)

    def joules(power_mw: Floats) -> "pd.Series[float]":
        idle_mw = power_mw[baseline.positions] if baseline else np.array([])
        known_mw = idle_mw[np.isfinite(idle_mw)]
        return span_energy(
            windows, trials, power_mw, float(known_mw.mean()) if len(known_mw) else None
        ).energy_j

    low, middle, high = (
        pd.DataFrame(
            {kind: joules(split.power_mw[:, number, bound]) for number, kind in enumerate(split.kinds)}
        )
        for bound in range(3)
    )
    return TrialSplit(middle, split.warnings, (low, high))
