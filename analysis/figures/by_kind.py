"""Sums, for each kind of core."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.figures import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
