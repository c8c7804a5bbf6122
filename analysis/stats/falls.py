"""A lasting fall in a series, as a step or as a long slide: where it begins, and its levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.stats.stretches import Floats, Integers

#: A series needs twice this many samples, and its lower level this many.
FEWEST_SAMPLES = 5
#: So does a higher level, unless it lasted this long, or had a few and the fall is this deep.
_SHORTEST_HIGH_S, _FEWEST_HIGH, _DEEP = 10.0, 3, 0.15
#: A fall that is made good again counts only if it lasted this long.
_SHORTEST_LOW_S = 30.0
#: The running median spans this share of the series.
_WINDOW = 1 / 8
#: Values are at one level within this share of it, or within this many standard deviations of the noise.
_SAME_LEVEL, _DEVIATIONS = 0.005, 3.0
_LONGEST_LAG = 3


@dataclass(frozen=True)
class Fall:
    before: float
    #: The level at the end or, if the series recovered, the lowest that lasted.
    after: float
    #: The positions of the samples at those two levels.
    high: Integers
    low: Integers
    #: The position of the first sample of the fall.
    onset: int
    recovered: bool

    @property
    def size(self) -> float:
        return self.before - self.after

    @property
    def share(self) -> float:
        return self.size / self.before


def lasting_fall(values: Floats, elapsed_s: Floats, least_share: float) -> Fall | None:
    """The fall from the level at which positive `values` begin, if it is clear of their noise."""
    if len(values) < 2 * FEWEST_SAMPLES or values.min() > (1 - least_share) * values.max():
        return None
    reach = max(int(_WINDOW * len(values) / 2), FEWEST_SAMPLES // 2)
    level = _running_median(values, reach)
    # A load may take some samples to reach its level.
    peak = int(level[: len(level) // 4].argmax())
    noise = _noise(values)
    ending = _last_level(values[-(2 * reach + 1) :])
    trough = peak + int(level[peak:].argmin())
    recovered = ending > (1 - least_share) * level[peak]
    after = float(level[trough]) if recovered else ending
    if after > (1 - least_share) * level[peak]:
        return None

    # A throttled chip often swings widely, which must not blur the level that it came from.
    upper = values[: peak + int(np.argmax(level[peak:] <= (level[peak] + level[trough]) / 2))]
    first_noise = min(noise, _noise(upper)) if len(upper) >= 2 * FEWEST_SAMPLES else noise
    margin = max(_SAME_LEVEL * level[peak], _DEVIATIONS * first_noise)
    at_first_level = np.flatnonzero(level[: trough + 1] >= level[peak] - margin)
    before = float(np.median(values[at_first_level]))
    onset = _onset(values, before - margin, int(at_first_level[-1]) + 1, reach)
    high = at_first_level[at_first_level < onset]

    least = max(least_share * before, _DEVIATIONS * first_noise, _DEVIATIONS * noise / np.sqrt(reach))
    if not len(high) or before - after < least:
        return None
    is_later = np.arange(len(values)) >= onset
    above, below = level > after + least / 2, is_later & (level < before - least / 2)
    fewest_high = _FEWEST_HIGH if before - after >= _DEEP * before else FEWEST_SAMPLES
    began_high = above.sum() >= fewest_high or elapsed_s[above].sum() >= _SHORTEST_HIGH_S
    lasted = below.sum() >= FEWEST_SAMPLES and (not recovered or elapsed_s[below].sum() >= _SHORTEST_LOW_S)
    if not (began_high and lasted):
        return None
    distance = np.where(below, np.abs(values - after), np.inf)
    low = np.flatnonzero(distance <= max(_SAME_LEVEL * before, noise, distance.min()))
    return Fall(before, after, high, low, onset, bool(recovered))


def dipped(values: Floats, least_share: float) -> bool:
    """Whether two or more samples in a row lay that far under an earlier level."""
    if values.min() >= (1 - least_share) * values.max():
        return False
    middle = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    level = np.hstack([_end_value(values[0], middle), middle, _end_value(values[-1], middle[::-1])])
    return bool((level < (1 - least_share) * np.maximum.accumulate(level)).any())


def _running_median(values: Floats, reach: int) -> Floats:
    """Its window narrows towards the ends and so stays centred, which leaves a slide exactly as it is."""
    level = pd.Series(values).rolling(2 * reach + 1, center=True).median().to_numpy(copy=True)
    for inward, smooth in [(values, level), (values[::-1], level[::-1])]:
        smooth[:reach] = pd.Series(inward[: 2 * reach]).expanding().median().to_numpy()[::2]
        smooth[0] = _end_value(inward[0], smooth[1:])
    return level


def _end_value(value: float, inward: Floats) -> float:
    """Tukey's rule: an end value stands only as far as the trend of the medians beside it leads to it."""
    return float(sorted([value, inward[0], 3 * inward[0] - 2 * inward[1]])[1])


def _last_level(values: Floats) -> float:
    """Their median or, where they are still sliding, the end of a line through medians."""
    lag = len(values) // 2
    change = np.median(values[lag:] - values[:-lag])
    slope = change / lag if abs(change) > 2 * _noise(values) else 0.0
    ending = np.median(values + slope * np.arange(len(values))[::-1])
    return float(np.clip(ending, values[lag:].min(), values[lag:].max()))


def _noise(values: Floats) -> float:
    """A standard deviation from second differences, which neither a step nor a slide moves much.

    Neighbouring samples wander together, so those further apart are taken where there are enough.
    """
    lag = int(np.clip(len(values) // (2 * FEWEST_SAMPLES), 1, _LONGEST_LAG))
    bends = values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag]
    return float(np.median(np.abs(bends)) / (0.6745 * np.sqrt(6)))


def _onset(values: Floats, limit: float, latest: int, reach: int) -> int:
    """The first two samples in a row under `limit`. A running median passes over a fall's first dips."""
    earliest = max(latest - reach, 1)
    under = values[earliest : latest + 1] < limit
    pairs = np.flatnonzero(under[:-1] & under[1:])
    return earliest + int(pairs[0]) if len(pairs) else latest
