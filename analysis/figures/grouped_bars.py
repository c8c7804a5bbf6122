"""Rows of grouped bars with their intervals."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import Estimate, number
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The row that it stands in, the series that colours it, and its length.
Bar = tuple[str, str, Estimate]
#: By series: a colour, or one with its opacity.
Colours = Mapping[str, str | tuple[str, float]]

_MOST_BARS = 60
#: Whiskers stop at this multiple of the longest bar: one wild interval must not shrink every bar.
_LONGEST = 2.5
#: Blue and orange are left to the kinds of core.
_COLOURS = ["#009E73", "#999999", "#CC79A7", "#444444", "#7FCEB9", "#F0E442"]
MOST_SERIES = len(_COLOURS)
_BEHIND_A_LABEL = {"facecolor": "white", "linewidth": 0, "pad": 0.5}


def bar_chart(
    name: str,
    title: str,
    axis: str,
    bars: Iterable[Bar],
    *,
    colours: Colours | None = None,
    mark: float | None = None,
    caption: str = "",
) -> list[Chart]:
    """One chart, or none without bars. `mark` draws a line at that value."""
    table = pd.DataFrame(
        [(row, series, each.value, each.low, each.high, each.unit) for row, series, each in bars],
        columns=["group", "series", "value", "low", "high", "unit"],
    ).astype({"low": float, "high": float})
    if table.empty:
        return []
    in_order = table.groupby("group", sort=False).size()
    shown = in_order.index[in_order.cumsum() <= max(_MOST_BARS, in_order.iloc[0])]
    table = table[table.group.isin(shown)]
    notes = [
        caption,
        "Whiskers are 95% intervals." if table.low.notna().any() else "",
        "One that ends in an arrow runs on." if (table.high > _LONGEST * table.value.max()).any() else "",
        f"The first {len(shown)} of {len(in_order)} groups." if len(shown) < len(in_order) else "",
    ]
    height = 0.15 + 0.055 * (len(table) + 0.6 * len(shown))
    draw = partial(_draw, table, axis, colours or {}, mark)
    return [DrawnChart(name, title, table, draw, " ".join(filter(None, notes)), height)]


def _draw(table: pd.DataFrame, axis: str, colours: Colours, mark: float | None, ax: "Axes") -> None:
    row, series = pd.factorize(table.group)[0], pd.factorize(table.series)[0]
    order = np.lexsort((series, row))
    table = table.iloc[order].assign(y=np.arange(len(table)) + 0.6 * row[order], shade=series[order])
    reach = np.minimum(table.high.fillna(table.value), _LONGEST * table.value.max())
    for (shade, label), own in table.groupby(["shade", "series"]):
        colour = colours.get(str(label), _COLOURS[int(str(shade)) % len(_COLOURS)])
        ax.barh(own.y, own.value, 0.9, color=colour, label=label)
    ax.hlines(table.y, table.low, np.minimum(table.high, reach), color="black", linewidth=0.9)
    runs_on = table.high > reach
    ax.plot(reach[runs_on], table.y[runs_on], color="black", linestyle="", marker=">", markersize=3)
    for y, value, end in zip(table.y, table.value, reach, strict=True):
        ax.annotate(
            number(value, 3),
            (max(end, 0), y),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
            bbox=_BEHIND_A_LABEL,
        )
    if mark is not None:
        ax.axvline(mark, color="#555555", linewidth=0.8, linestyle="--", zorder=0.9)
    middles = table.groupby("group", sort=False).y.mean()
    ax.set_yticks(middles.to_numpy(), list(middles.index))
    right = 1.12 * max(reach.max(), mark or 0) or 1
    ax.set(xlabel=axis, xlim=(min(table.value.min(), 0), right), ylim=(table.y.max() + 0.8, -0.8))
    ax.grid(axis="y", visible=False)
    if series.max() > 0:
        style.legend(ax)
