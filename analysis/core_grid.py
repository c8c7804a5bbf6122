"""A column of `cores` as a grid of windows by CPU numbers, which is far smaller than the table."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.collector.store.recording import Recording

Grid = NDArray[np.float32]


def core_grid(recording: Recording, windows: pd.DataFrame, column: str) -> Grid:
    """`grid[position in windows, CPU number]`, NaN where nothing was reported."""
    width = max((cpu for cluster in recording.topology for cpu in cluster.cpus), default=-1) + 1
    grid = np.full((len(windows), width), np.nan, np.float32)
    positions = pd.Index(windows["sample"])
    for batch in recording.batches("cores", ["sample", "cpu", column]):
        sample, cpu, values = (each.to_numpy(zero_copy_only=False) for each in batch.columns)
        row = positions.get_indexer(pd.Index(sample))
        known = (row >= 0) & (cpu >= 0) & (cpu < width)
        grid[row[known], cpu[known].astype(int)] = values[known]
    return grid
