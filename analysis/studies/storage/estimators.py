"""The estimators of the storage analysis. Files are frames of `gb`, `seconds`, `start_s` and `end_s`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from corewatt.analysis.core.result import Estimate, GroupResult
from corewatt.analysis.stats import fitting

TRUSTED_R2 = 0.8
TRIM = 0.2
#: Theil-Sen looks at every pair of files.
_MOST_PAIRED_FILES = 1000
_FEWEST_FILES = 5
_FEWEST_REPEATS = 3
_FEWEST_STRETCHES = 4
#: A cache has filled where the rate falls by this factor, and by this many standard errors. The second is
#: high because the place of the fall was searched for and neighbouring stretches are correlated.
_LEAST_FALL, _LEAST_ERRORS = 1.25, 8.0

Estimates = dict[str, Estimate]


class WriteCache(NamedTuple):
    size_gb: float
    #: Both in GB/s.
    within: float
    after: float

    def seconds_for(self, gigabytes: float) -> float:
        return min(gigabytes, self.size_gb) / self.within + max(gigabytes - self.size_gb, 0) / self.after


def over_repeats(files: pd.DataFrame, estimate: Callable[[pd.DataFrame], Estimates]) -> tuple[Estimates, str]:
    """Estimates from all the files, and what their intervals take as independent: `repeats` or `files`."""
    pooled = estimate(files)
    repeats = [estimate(own) for _, own in files.groupby("test_run")]
    repeats = [each for each in repeats if each.keys() == pooled.keys()]
    if len(repeats) < _FEWEST_REPEATS:
        return pooled, "files"
    for name, whole in pooled.items():
        spread = fitting.mean([each[name].value for each in repeats])
        half = (spread.high or 0) - spread.value
        pooled[name] = Estimate(whole.value, whole.value - half, whole.value + half, whole.unit, "runs")
    return pooled, "repeats"


def speed(files: pd.DataFrame) -> Estimates:
    from scipy import stats

    rates = (files.gb / files.seconds).to_numpy()
    found = {
        "trimmed_mean": trimmed_mean(rates),
        "centile_20": Estimate(np.percentile(rates, 20), unit="GB/s"),
        "centile_80": Estimate(np.percentile(rates, 80), unit="GB/s"),
    }
    if len(files) < _FEWEST_FILES or files.gb.nunique() < _FEWEST_REPEATS:
        return found
    paired = files.sort_values("gb").iloc[:: -(-len(files) // _MOST_PAIRED_FILES)]
    slope = stats.theilslopes(paired.seconds, paired.gb)
    if slope.slope > 0:
        found["theil_sen_rate"] = _as_rate(Estimate(slope.slope, slope.low_slope, slope.high_slope))
    # Each file is its own unit, which allows for large files varying more than small ones.
    line = fitting.polynomial(files.gb, files.seconds, units={"files": np.arange(len(files))})
    if line.coefficients[1] > 0:
        found["rate"] = _as_rate(line.combination([0, 1]))
        found["latency"] = line.combination([1000, 0], "ms")
    return found


def trimmed_mean(rates: fitting.Floats) -> Estimate:
    """With Tukey and McLaughlin's interval, from the winsorised variance."""
    ordered, cut = np.sort(rates), int(TRIM * len(rates))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return Estimate(kept.mean(), unit="GB/s")
    winsorised = ordered.clip(kept[0], kept[-1])
    half = fitting.t_quantile(len(kept) - 1) * winsorised.std(ddof=1) * np.sqrt(len(rates)) / len(kept)
    return Estimate(kept.mean(), max(kept.mean() - half, 0), kept.mean() + half, "GB/s")


def write_cache(stretches: pd.DataFrame) -> WriteCache | None:
    """Two levels of rate through one sustained write, or None where the rate does not fall."""
    gb, seconds = stretches.gb.to_numpy(), stretches.seconds.to_numpy()
    count = len(gb)
    if count < 2 * _FEWEST_STRETCHES:
        return None
    slowness = np.log(seconds / gb)
    slowness -= slowness.mean()
    splits = np.arange(_FEWEST_STRETCHES, count - _FEWEST_STRETCHES + 1)
    explained = np.cumsum(slowness)[splits - 1] ** 2 * count / (splits * (count - splits))
    split = splits[explained.argmax()]
    unexplained = max(np.sum(slowness**2) - explained.max(), 0) / (count - 2)
    # The stretch on each side of the split may hold some of both rates.
    early, late = slice(split - 1), slice(split + 1, None)
    within, after = gb[early].sum() / seconds[early].sum(), gb[late].sum() / seconds[late].sum()
    # Medians too, so that one long stall is not taken for a lasting fall.
    typical_fall = np.exp(np.median(slowness[late]) - np.median(slowness[early]))
    if min(within / after, typical_fall) < _LEAST_FALL or explained.max() < _LEAST_ERRORS**2 * unexplained:
        return None
    # The size at which the two rates add up to the time that the whole write took.
    size_gb = (gb.sum() / after - seconds.sum()) / (1 / after - 1 / within)
    return WriteCache(float(np.clip(size_gb, gb[early].sum(), gb[: split + 1].sum())), within, after)


def _as_rate(seconds_per_gb: Estimate) -> Estimate:
    low, high = seconds_per_gb.low, seconds_per_gb.high
    slow, fast = (1 / high, 1 / low) if low and high and low > 0 else (None, None)
    return Estimate(1 / seconds_per_gb.value, slow, fast, "GB/s", seconds_per_gb.basis)


def has_sound_line(group: GroupResult) -> bool:
    return (group.r2 or 0) >= TRUSTED_R2 and group.estimates["latency"].value >= 0
