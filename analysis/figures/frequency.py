"""Frequencies: the fit against residency, and the time at each step."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corewatt.analysis.figures import style
from corewatt.analysis.figures.series import Series, draw_band, draw_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_RANGE_MHZ = 40


def draw_fit(
    kept: Series,
    left_out: Series,
    line: pd.DataFrame | None,
    equation: str,
    levels: Mapping[Any, float],
    ax: "Axes",
) -> None:
    """`line` is as `Fit.band` gives it. `levels` has the frequency for each number of busy cores."""
    for series in (left_out, kept):
        if np.size(series.x):
            draw_series(ax, series)
    if np.ptp(ax.get_ylim()) < _LEAST_RANGE_MHZ:
        ax.set_ylim(*(np.mean(ax.get_ylim()) + _LEAST_RANGE_MHZ * np.array([-0.5, 0.5])))
    if line is not None:
        look: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8} if levels else {}
        ax.plot(line.x, line.value, color=style.CPU, label=equation, zorder=3, **look)
        if line.low.notna().any() and not levels:
            # A wide band may stretch the scale, but not squash the data.
            low, high = ax.get_ylim()
            room = (high - low) / 2
            ax.set_ylim(np.clip(line.low.min(), low - room, low), np.clip(line.high.max(), high, high + room))
            draw_band(ax, line, kept.colour, "95% band")
    if levels:
        middles = 100 * np.array(list(levels))
        ax.hlines(list(levels.values()), middles - 30, middles + 30, style.CPU, linewidth=1.8, label="Levels")
        for middle, mhz in zip(middles, levels.values(), strict=True):
            ax.annotate(
                f"{mhz:.0f}",
                (middle + 30, mhz),
                (2, 0),
                textcoords="offset points",
                va="center",
                size="small",
            )
        ax.margins(x=0.08)
    ax.set(xlabel="Total active residency R (%)", ylabel="Cluster frequency F (MHz)")
    style.legend(ax)


def draw_time_at_steps(kinds: Sequence[Series], ax: "Axes") -> None:
    for each in kinds:
        ax.vlines(each.x, 0, each.y, color=each.colour)
        ax.plot(each.x, each.y, each.marker, color=each.colour, label=each.label, clip_on=False)
    ax.set(xlabel="Frequency (MHz)", ylabel="Share of active time (%)", ylim=(0, None))
    style.legend(ax)
