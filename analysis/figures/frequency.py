"""The fit of frequency against residency."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corewatt.analysis.figures import style
from corewatt.analysis.figures.series import Series, draw_band, draw_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_RANGE_GHZ = 0.2


def draw_fit(
    kept: Series,
    left_out: Series,
    line: pd.DataFrame | None,
    levels: Mapping[Any, float],
    ax: "Axes",
) -> None:
    """`line` is as `Fit.band` gives it. `levels` has the frequency for each number of busy cores.

    All are in GHz.
    """
    for series in (left_out, kept):
        if np.size(series.x):
            draw_series(ax, series)
    if np.ptp(ax.get_ylim()) < _LEAST_RANGE_GHZ:
        ax.set_ylim(*(np.mean(ax.get_ylim()) + _LEAST_RANGE_GHZ * np.array([-0.5, 0.5])))
    if line is not None:
        look: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8} if levels else {}
        ax.plot(line.x, line.value, color=style.CPU, label="Fitted curve", zorder=3, **look)
        if line.low.notna().any() and not levels:
            # A wide band may stretch the scale, but not squash the data.
            low, high = ax.get_ylim()
            room = (high - low) / 2
            ax.set_ylim(np.clip(line.low.min(), low - room, low), np.clip(line.high.max(), high, high + room))
            draw_band(ax, line, kept.colour, "95% band")
    if levels:
        middles = 100 * np.array(list(levels))
        ax.hlines(list(levels.values()), middles - 30, middles + 30, style.CPU, linewidth=1.8, label="Levels")
        for middle, ghz in zip(middles, levels.values(), strict=True):
            ax.annotate(
                f"{ghz:.2f}",
                (middle + 30, ghz),
                (2, 0),
                textcoords="offset points",
                va="center",
                size="small",
                bbox=style.BEHIND_A_LABEL,
            )
        ax.margins(x=0.08)
    ax.set(xlabel="Total active residency R (%)", ylabel="Cluster frequency F (GHz)")
    style.legend(ax)
