"""Where a series moves from one level to another."""

import numpy as np

from corewatt.analysis.stats.stretches import Floats, Integers

#: Levels closer than this, as a difference of logarithms, are one level however long they last.
_SMALLEST_STEP = 0.1
_SMALLEST_NOISE = 0.02


def level_starts(logarithms: Floats) -> Integers:
    """The position at which each level starts, for rows of samples and a column for each signal.

    Bottom-up segmentation: neighbours merge, cheapest first, while the squared error that this adds,
    in units of the noise, stays under a penalty that grows with log n. Each round merges all the pairs
    that are cheaper than those beside them, so the time is linear.
    """
    count, signals = logarithms.shape
    if count < 2 or not signals:
        return np.zeros(min(count, 1), dtype=int)
    # The median of |difference| is 0.954 standard deviations, and steps barely move it.
    noise = np.maximum(np.median(np.abs(np.diff(logarithms, axis=0)), axis=0) / 0.954, _SMALLEST_NOISE)
    penalty = 3 * signals * np.log(max(count, 20))
    # A running median drops lone spikes and keeps edges where they are.
    padded = np.vstack([logarithms[:1], logarithms, logarithms[-1:]])
    smooth = np.median([padded[:-2], logarithms, padded[2:]], axis=0)
    running = np.vstack([np.zeros(signals), np.cumsum(smooth, axis=0)])
    tie_break = np.random.default_rng(0).uniform(0, 1e-6, size=(count,))
    edges = np.arange(count + 1)
    while len(edges) > 2:
        sizes = np.diff(edges)
        steps = np.diff(np.diff(running[edges], axis=0) / sizes[:, None], axis=0)
        cost = np.sum((steps / noise) ** 2, axis=1) * sizes[1:] * sizes[:-1] / (sizes[1:] + sizes[:-1])
        alike = (cost < penalty) | (np.abs(steps).max(axis=1) < _SMALLEST_STEP)
        cost = np.where(alike, cost + tie_break[edges[1:-1]], np.inf)
        padded = np.concatenate([[np.inf], cost, [np.inf]])
        merging = (cost < padded[:-2]) & (cost <= padded[2:])
        if not merging.any():
            break
        edges = edges[np.concatenate([[True], ~merging, [True]])]
    return edges[:-1]
