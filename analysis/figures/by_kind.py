"""Use and power over time, for each kind of core."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.figures import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_use(table: pd.DataFrame, ax: "Axes") -> None:
    """`table` has `kind`, `start_s`, `cpu_pct` and `weighted_pct`."""
    for kind, own in table.groupby("kind", sort=False):
        colour = style.kind_colour(str(kind))
        ax.plot(own.start_s, own.cpu_pct, color=colour, linewidth=0.9, label=f"{kind}: %CPU")
        if own.weighted_pct.notna().any():
            label = f"{kind}: weighted by frequency"
            ax.fill_between(own.start_s, own.weighted_pct, color=colour, alpha=0.3, linewidth=0, label=label)
    ax.set(xlabel="Time (s)", ylabel="Use (% of one core)", ylim=(0, None))
    style.legend(ax)


def draw_stacked_power(table: pd.DataFrame, columns: Mapping[str, str], xlabel: str, ax: "Axes") -> None:
    """`table` has `start_s`, `end_s`, and the column of milliwatts that `columns` names for each kind."""
    # Each bin is followed by what lies between it and the next: nothing, or a gap to leave empty.
    edges = table[["start_s", "end_s"]].to_numpy().ravel()
    gap = np.append(table.start_s[1:].to_numpy() - table.end_s[:-1].to_numpy() > 1e-3, True)
    floor = np.zeros(len(edges))
    for kind, column in reversed(list(columns.items())):
        level = np.column_stack([table[column], np.where(gap, 0, table[column])]).ravel()
        top = floor + np.nan_to_num(level)
        colour = style.kind_colour(kind)
        ax.fill_between(edges, floor, top, step="post", color=colour, lw=0, label=f"{kind} cores")
        floor = top
    ax.set(xlabel=xlabel, ylabel="CPU power (mW)", ylim=(0, None))
    ax.margins(x=0)
    style.legend(ax)
