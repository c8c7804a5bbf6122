"""Use and power over time, and sums, for each kind of core."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.figures import style, units

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_use(table: pd.DataFrame, ax: "Axes") -> None:
    """`table` has `kind`, `start_s`, `cpu_pct` and `weighted_pct`."""
    xlabel, unit_s = units.axis_for_reading("Time (s)", "s", table.start_s.max())
    for kind, own in table.assign(time=table.start_s / unit_s).groupby("kind", sort=False):
        colour = style.kind_colour(str(kind))
        ax.plot(own.time, own.cpu_pct, color=colour, linewidth=0.9, label=f"{kind}: %CPU")
        if own.weighted_pct.notna().any():
            label = f"{kind}: weighted by frequency"
            ax.fill_between(own.time, own.weighted_pct, color=colour, alpha=0.3, linewidth=0, label=label)
    ax.set(xlabel=xlabel, ylabel="Use (% of one core)", ylim=(0, None))
    style.legend(ax)


def draw_stacked_power(table: pd.DataFrame, columns: Mapping[str, str], xlabel: str, ax: "Axes") -> None:
    """`table` has `start_s`, `end_s`, and the column of milliwatts that `columns` names for each kind."""
    # Each bin is followed by what lies between it and the next: nothing, or a gap to leave empty.
    xlabel, unit_s = units.axis_for_reading(xlabel, "s", table.end_s.max())
    edges = table[["start_s", "end_s"]].to_numpy().ravel() / unit_s
    gap = np.append(table.start_s[1:].to_numpy() - table.end_s[:-1].to_numpy() > 1e-3, True)
    floor = np.zeros(len(edges))
    for kind, column in reversed(list(columns.items())):
        level = np.column_stack([table[column], np.where(gap, 0, table[column])]).ravel()
        top = floor + np.nan_to_num(level) / 1000
        colour = style.kind_colour(kind)
        ax.fill_between(edges, floor, top, step="post", color=colour, lw=0, label=f"{kind} cores")
        floor = top
    ax.set(xlabel=xlabel, ylabel="CPU power (W)", ylim=(0, None))
    ax.margins(x=0)
    style.legend(ax)


def draw_sums(parts: pd.DataFrame, xlabel: str, ax: "Axes") -> None:
    """A bar for each row of `parts`, made of its columns, which are kinds of core."""
    rows, left = np.arange(len(parts)), np.zeros(len(parts))
    for kind, lengths in parts.fillna(0).items():
        ax.barh(rows, lengths, 0.75, left=left, color=style.kind_colour(str(kind)), label=f"{kind} cores")
        left = left + lengths.to_numpy()
    for row, total in enumerate(left):
        ax.annotate(
            f"{total:.1f}", (total, row), (3, 0), textcoords="offset points", va="center", size="small"
        )
    ax.set_yticks(rows, list(parts.index))
    ax.set(xlabel=xlabel, xlim=(0, 1.1 * left.max()), ylim=(len(parts) - 0.4, -0.6))
    ax.grid(axis="y", visible=False)
    style.legend(ax)
