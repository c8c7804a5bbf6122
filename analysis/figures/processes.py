"""Which processes used the CPU, in a log that has the tasks sampler."""

from typing import TYPE_CHECKING

import pandas as pd

from corewatt.analysis.core.amounts import duration, figures, time_unit
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.data.processes import DEAD, DEAD_COALITION
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 12


def process_chart(
    cpu_s: "pd.Series[float]",
    p_core_pct: "pd.Series[float] | None" = None,
    *,
    title: str = "",
    plural: str = "processes",
    most: int = _MOST_SHOWN,
) -> list[Chart]:
    """One chart, or none. Both series are indexed by name. Without a title, it names the busiest."""
    busiest = cpu_s[cpu_s > 0].nlargest(most)
    if busiest.empty:
        return []
    table = busiest.rename_axis("name").reset_index(name="cpu_s")
    if p_core_pct is not None and p_core_pct[busiest.index].notna().any():
        table["p_core_s"] = (busiest * p_core_pct[busiest.index] / 100).to_numpy()
    unit, unit_s = time_unit(busiest.iloc[0])
    drawn = table.drop(columns="name") / unit_s
    leader = busiest.index[0]
    if leader in (DEAD, DEAD_COALITION):
        leader = f"{plural.capitalize()} that ended"
    title = title or f"{leader} used the most CPU time: {duration(busiest.iloc[0])}"

    def draw(ax: "Axes") -> None:
        if "p_core_s" in table:
            _draw_by_kind(drawn, ax)
        else:
            ax.barh(table.index, drawn.cpu_s, color=style.CPU, alpha=0.7)
        for row, value in enumerate(drawn.cpu_s):
            ax.annotate(
                figures(value), (value, row), (3, 0), textcoords="offset points", va="center", size="small"
            )
        ax.set_yticks(table.index, busiest.index)
        ax.set(xlabel=f"CPU time ({unit})", xlim=(0, 1.14 * drawn.cpu_s.max()), ylim=(len(table) - 0.4, -0.6))
        ax.grid(False, axis="y")

    caption = f"{plural.capitalize()} of one name are added together."
    for name in busiest.index.intersection([DEAD, DEAD_COALITION]):
        caption += f" {name} stands for all that ended before they could be sampled."
    return [DrawnChart("processes", title, table, draw, caption, 0.15 + 0.07 * len(table))]


def _draw_by_kind(table: pd.DataFrame, ax: "Axes") -> None:
    known, unknown = table[table.p_core_s.notna()], table[table.p_core_s.isna()]
    ax.barh(known.index, known.p_core_s, color=style.kind_colour("P"), label="On P cores")
    rest_s = known.cpu_s - known.p_core_s
    ax.barh(known.index, rest_s, left=known.p_core_s, color=style.CONDITIONS[0], label="On other cores")
    if len(unknown):
        ax.barh(unknown.index, unknown.cpu_s, color=style.CPU, label="Kind of core not reported")
    style.legend(ax)
