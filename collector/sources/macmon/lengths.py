"""How long each sample lasted. macmon says only when it ended, and not when it was started again."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corewatt.collector.model.stream import Floats

#: A step from one timestamp to the next is a gap if it is longer than the usual one by both of these.
LATE_SHARE, LATE_S = 0.5, 0.15
#: The usual step is judged from so many on each side, since appended runs may differ in interval.
_STEPS, _FEWEST_STEPS = 6, 3


def sample_lengths(ends_s: Floats, after_damage: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """The lengths, and which samples begin a segment. Each of those gets a neighbour's length."""
    steps_s = np.diff(ends_s, prepend=np.nan)
    steps_s[after_damage | (steps_s <= 0)] = np.nan
    usual_s = _usual(steps_s)
    begins = np.isnan(steps_s) | (steps_s > usual_s + np.maximum(LATE_SHARE * usual_s, LATE_S))
    measured = np.flatnonzero(~begins)
    if not len(measured):
        return np.full(len(ends_s), np.nan), begins
    # The next one that was measured, which is of the same run; at the end of the log, the last.
    nearest = measured[np.minimum(np.searchsorted(measured, np.arange(len(ends_s))), len(measured) - 1)]
    # A sample cannot have begun before the one before it ended.
    since_last_s = np.diff(ends_s, prepend=-np.inf)
    return np.minimum(steps_s[nearest], np.where(since_last_s > 0, since_last_s, np.inf)), begins


def _usual(steps_s: Floats) -> Floats:
    """The median of the steps up to each one or from it on, whichever is longer. With too few, the least."""
    padded = np.pad(steps_s, _STEPS - 1, constant_values=np.nan)
    windows = np.sort(sliding_window_view(padded, _STEPS))
    known = np.isfinite(windows).sum(axis=1)
    medians = np.where(known >= _FEWEST_STEPS, windows[np.arange(len(windows)), (known - 1) // 2], np.nan)
    before, after = slice(len(steps_s)), slice(_STEPS - 1, None)
    usual_s = np.fmax(medians[before], medians[after])
    return np.where(np.isnan(usual_s), np.fmin(windows[before, 0], windows[after, 0]), usual_s)
