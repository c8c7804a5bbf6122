"""Which samples show the machine at rest, and whether a log that is given as idle does.

A *quiet* sample lies at the log's lowest level, which may still be a light load. One *at rest* is quiet, and
lies in an unbroken stretch in which the cores, the GPU and the ANE are all but unused.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.power import ANE, GPU, PACKAGE, SYSTEM, Power
from corewatt.analysis.stats.change_points import level_starts
from corewatt.analysis.stats.stretches import (
    Columns,
    Flags,
    Floats,
    Integers,
    covered,
    stretch_means,
    stretch_medians,
    stretch_sums,
)
from corewatt.analysis.text import watts

#: Real idle logs reach 0.8 W, nearly all on the CPU. An Intel package never draws as little.
_MOST_MW, _MOST_GPU_OR_ANE_MW, _MOST_PACKAGE_MW = 1200.0, 300.0, 5000.0
#: A machine at rest has less than a core's worth of work, and little of it on the fastest cores.
RESTING_TOTAL_PCT, _MOST_FASTEST_PCT = 80.0, 50.0
#: This much power and residency together are a light load.
_LIGHT_LOAD_MW, _LIGHT_LOAD_PCT = 300.0, 120.0
#: Where a log never leaves one level, only this little power shows that it is not a light load.
_SURELY_IDLE_MW, _SURELY_IDLE_PACKAGE_MW = 100.0, 150.0
#: A higher level may be a video between bursts of other work, unless that work draws this many times more.
_FAR_ABOVE = 4.0
#: A GPU at rest flickers up to 20 mW. One that holds more than this is drawing something.
_RESTING_GPU_OR_ANE_MW = 50.0
#: A level lasts for at least this many samples, and this long.
_FEWEST_SAMPLES, _SHORTEST_S = 3, 0.3
#: Two levels are distinct if the higher is past both this multiple and this margin.
_ABOVE, _MARGIN_MW = 1.5, 16.0
#: A sample this far above the resting level is a burst of work, even if it is too short to be a level.
_SPIKE, _SPIKE_MW = 3.0, 60.0
#: Added before taking logarithms, so that the flicker of a few milliwatts is no change of level.
_FLOOR_MW = 30.0


@dataclass(frozen=True)
class _Use:
    """The most that the cores may do in a sample that counts as unused."""

    total_pct: float
    fastest_pct: float
    #: Where residency is unknown: for CPU + GPU + ANE, and for a package.
    power_mw: float
    package_mw: float


#: Real Macs rest at 3 to 17% of one core. The lightest real playback takes 22 to 28%, and about 35 mW.
_UNUSED = _Use(20.0, 5.0, 25.0, 2000.0)
#: Some rest as high as this, where others play a video. So it counts only if it is a small share of the log's
#: energy, which is then the most by which net energy can be wrong.
_DOUBTFUL, _DOUBTFUL_SHARE = _Use(50.0, 15.0, _SURELY_IDLE_MW, _MOST_PACKAGE_MW), 0.05
#: A GPU at rest is active for up to 3% of the time. Most playback takes 8% or more, and over 55 mW.
_UNUSED_GPU_PCT, _UNUSED_GPU_OR_ANE_MW = 5.0, 30.0
#: Use is judged by most of this many neighbouring samples, since a machine at rest still stirs.
_NEIGHBOURS = 5
#: A stretch of rest has at least this many samples, and lasts this long.
_FEWEST_AT_REST, _SHORTEST_REST_S = 4, 1.0
#: Under this CPU power, fast cores that report over 1% of residency for each milliwatt are asleep.
_ASLEEP_MW = 50.0
#: A log that is given as idle may show work in this share of its samples, or in this many.
_STIRRING_SHARE, _STIRRING_SAMPLES = 0.25, 2
_WORKING_GPU_PCT = 25.0


def judge_rest(samples: Columns, power: Power, by_tier_pct: Floats) -> Columns:
    """The samples, with the columns `low`, `quiet` and `at_rest`."""
    awake_pct, cpu_mw = by_tier_pct.copy(), power.cpu_mw[:, None]
    fast_pct = awake_pct[:, :-1]
    fast_pct[(cpu_mw <= _ASLEEP_MW) & ~(fast_pct <= cpu_mw)] = 0
    low, quiet = _quiet(power, samples["elapsed_s"], awake_pct)
    samples = {**samples, "low": low, "quiet": quiet}
    return samples | {"at_rest": _at_rest(samples, power, awake_pct) if quiet.any() else quiet}


def _quiet(power: Power, elapsed_s: Floats, by_tier_pct: Floats) -> tuple[Flags, Flags]:
    """Which samples could be at rest by their power alone, and which of those are at the lowest lasting
    level.
    """
    total_pct = summed_tiers(by_tier_pct)
    resting = (total_pct < RESTING_TOTAL_PCT) & (by_tier_pct[:, :1].sum(axis=1) < _MOST_FASTEST_PCT / 2)
    # No level of a whole machine's power shows that it is at rest.
    if not np.isfinite(power.total_mw).any() or power.scope == SYSTEM.title:
        return resting, resting
    if power.scope == PACKAGE.title:
        possible = np.isfinite(power.total_mw) & np.where(
            np.isnan(total_pct), power.total_mw < _MOST_PACKAGE_MW, resting
        )
    else:
        possible = (power.total_mw <= _MOST_MW) & ~(by_tier_pct[:, :1].sum(axis=1) >= _MOST_FASTEST_PCT)
        possible &= ~((power.total_mw > _LIGHT_LOAD_MW) & (total_pct > _LIGHT_LOAD_PCT))
        for rail in power.rails.keys() & {GPU, ANE}:
            possible &= ~(power.rails[rail] > _MOST_GPU_OR_ANE_MW)
    # An Intel package is never under a watt, and its residency has vouched for it.
    sure_mw = _MOST_PACKAGE_MW if power.scope == PACKAGE.title else _SURELY_IDLE_MW
    lowest, has_contrast = _lowest_level(power.total_mw, elapsed_s, possible, sure_mw)
    limits_mw = dict.fromkeys([GPU, ANE], _RESTING_GPU_OR_ANE_MW)
    if PACKAGE in power.rails and power.scope != PACKAGE.title:
        # A video decoder's work shows in the package, and hardly at all in its parts.
        by_package, package_contrast = _lowest_level(
            power.rails[PACKAGE], elapsed_s, possible, _SURELY_IDLE_PACKAGE_MW, above=2.0
        )
        lowest, has_contrast = lowest & by_package, has_contrast or package_contrast
    if not has_contrast:
        lowest &= resting & (power.total_mw <= _SURELY_IDLE_MW)
        limits_mw[PACKAGE] = _SURELY_IDLE_PACKAGE_MW
    working = [power.rails[rail] > limits_mw[rail] for rail in power.rails.keys() & limits_mw.keys()]
    working.append((power.total_mw > sure_mw) & (total_pct > _LIGHT_LOAD_PCT))
    # The level is judged as a whole, or the dips of a light load would pass for rest.
    if any(2 * each[lowest].sum() > lowest.sum() for each in working):
        return possible, np.zeros_like(lowest)
    return possible, lowest


def _lowest_level(
    power_mw: Floats, elapsed_s: Floats, possible: Flags, sure_mw: float, above: float = _ABOVE
) -> tuple[Flags, bool]:
    """The samples at the lowest lasting level, and whether the log also has one clearly above it.

    Above a level of over `sure_mw`, only one that is far above counts.
    """
    known = np.flatnonzero(np.isfinite(power_mw))
    readings, lowest = np.maximum(power_mw[known], 0), np.zeros(len(power_mw), bool)
    if possible.sum() < _FEWEST_SAMPLES:
        return lowest, False
    first = level_starts(np.log(readings + _FLOOR_MW)[:, None])
    stop = np.append(first[1:], len(known))
    levels = stretch_medians(readings, first, stop)
    lasting = (stop - first >= _FEWEST_SAMPLES) & (np.add.reduceat(elapsed_s[known], first) >= _SHORTEST_S)
    mostly_possible = 2 * np.add.reduceat(possible[known].astype(int), first) > stop - first
    if not (lasting & mostly_possible).any():
        return lowest, False
    level = levels[lasting].min()
    # The machine was seen to draw far less, however briefly. 0 mW is what a broken rail reports.
    if level > sure_mw and level > _FAR_ABOVE * readings[readings > 0].min():
        return lowest, False
    low = levels <= above * level + _MARGIN_MW
    lowest[known] = covered(len(known), [first[low], stop[low]]) & (readings <= spike_mw(level))
    # Work that comes in bursts makes no level, but most of the energy.
    bursts = readings.mean() > spike_mw(level) and lowest.mean() > 0.5
    high = ~low if level <= sure_mw else levels >= _FAR_ABOVE * level
    return lowest & possible, bool((lasting & high).any() or bursts)


def summed_tiers(by_tier_pct: Floats) -> Floats:
    """Each sample's total active residency. It is NaN unless every tier's is known."""
    return by_tier_pct.sum(axis=1) if by_tier_pct.shape[1] else np.full(len(by_tier_pct), np.nan)


def spike_mw(level_mw: float) -> float:
    """The power above which a sample is a burst of work, on a machine that rests at that level."""
    return _SPIKE * level_mw + _SPIKE_MW


def stretches_of(flags: Flags) -> tuple[Integers, Integers]:
    """First and stop positions of each unbroken stretch of set flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _at_rest(samples: Columns, power: Power, by_tier_pct: Floats) -> Flags:
    """Which of the quiet samples are at rest."""
    at_rest = _unused_stretches(samples, power, by_tier_pct, _UNUSED)
    if at_rest.any():
        return at_rest
    doubtful = _unused_stretches(samples, power, by_tier_pct, _DOUBTFUL)
    if not doubtful.any():
        return doubtful
    power_mw = pd.Series(samples["power_mw"])
    if power.scope != PACKAGE.title:
        doubtful &= power_mw[doubtful].median() <= _SURELY_IDLE_MW
    doubtful &= power_mw[doubtful].mean() <= _DOUBTFUL_SHARE * power_mw.mean()
    return doubtful


def _unused_stretches(samples: Columns, power: Power, by_tier_pct: Floats, most: _Use) -> Flags:
    """The samples of each unbroken stretch that is quiet and unused, less those next to any work."""
    unused = _cores_unused(power, by_tier_pct, most) & ~(samples["gpu_active_pct"] > _UNUSED_GPU_PCT)
    for rail in power.rails.keys() & {GPU, ANE}:
        unused &= ~(power.rails[rail] > _UNUSED_GPU_OR_ANE_MW)
    count, position, reach = len(unused), np.arange(len(unused)), _NEIGHBOURS // 2
    around = np.maximum(position - reach, 0), np.minimum(position + reach + 1, count)
    first, stop = stretches_of(samples["quiet"] & (stretch_means(unused, *around) > 0.5))
    lasting = stop - first >= _FEWEST_AT_REST
    lasting &= stretch_sums(samples["elapsed_s"], first, stop) >= _SHORTEST_REST_S
    first, stop = first[lasting], stop[lasting]
    # The sample at each end may hold the last or the first of the work.
    return covered(count, [np.where(first > 0, first + 1, 0), np.where(stop < count, stop - 1, count)])


def _cores_unused(power: Power, by_tier_pct: Floats, most: _Use) -> Flags:
    """By residency. In a sample that lacks it, by power."""
    is_package = power.scope == PACKAGE.title
    by_power = power.total_mw <= (most.package_mw if is_package else most.power_mw)
    if not by_tier_pct.shape[1]:
        return by_power
    total_pct = by_tier_pct.sum(axis=1)
    by_residency = (total_pct <= most.total_pct) & (is_package | (by_tier_pct[:, 0] <= most.fastest_pct))
    by_power &= np.nansum(by_tier_pct, axis=1) <= most.total_pct
    return np.where(np.isnan(total_pct), by_power, by_residency)


def why_not_idle(samples: pd.DataFrame, power: Power) -> str | None:
    """What shows work in a log that the user calls idle.

    Their word counts for much: real idle logs have a core's worth of background, and a spike or two.
    """
    if power.scope == SYSTEM.title:
        return None
    count = len(samples)

    def lasts(working: Flags) -> bool:
        return bool(working.sum() > min(max(_STIRRING_SHARE * count, _STIRRING_SAMPLES), count / 2))

    def during(working: Flags) -> str:
        return "throughout" if working.all() else f"in {working.sum():,} of its {count:,} samples"

    def of_each_sample(power_mw: Floats) -> Floats:
        return np.full(count, np.nanmean(power_mw)) if power.burst_s else power_mw

    for rail in (GPU, ANE):
        rail_mw = of_each_sample(power.rails.get(rail, np.zeros(count)))
        if lasts(working := rail_mw > _RESTING_GPU_OR_ANE_MW):
            return f"its {rail.title} draws about {watts(np.median(rail_mw[working]))} {during(working)}"
    if lasts(working := samples.gpu_active_pct.to_numpy() > _WORKING_GPU_PCT):
        return f"its GPU is about {samples.gpu_active_pct[working].median():.0f}% active {during(working)}"
    total_mw, total_pct = of_each_sample(power.summed_mw), samples.total_active_pct.to_numpy()
    if power.scope == PACKAGE.title:
        working = (total_mw > _MOST_PACKAGE_MW) & ~(total_pct < RESTING_TOTAL_PCT)
    else:
        working = total_mw > _MOST_MW
    if lasts(working):
        return f"it draws about {watts(np.median(total_mw[working]))} {during(working)}"
    # Background work comes and goes, and a light load never lets up.
    working = (total_pct > _LIGHT_LOAD_PCT) & ~(power.cpu_mw <= _SURELY_IDLE_MW)
    if working.sum() > (1 - _STIRRING_SHARE) * np.isfinite(total_pct).sum():
        return f"its cores' total active residency is about {np.median(total_pct[working]):.0f}%"
    if samples.at_rest.any() and lasts(working := np.isfinite(total_mw) & ~samples.quiet.to_numpy()):
        resting = watts(samples.power_mw[samples.at_rest].mean())
        return f"it rests at {resting}, but draws about {watts(total_mw[working].mean())} {during(working)}"
    return None
