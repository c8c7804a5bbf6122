"""The figures of the `steps` analysis. Each machine has a panel, and each kind of core its colour."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from corewatt.analysis.core.amounts import gigahertz
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style
from corewatt.analysis.figures.by_kind import draw_sums
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.lines import lines_chart
from corewatt.analysis.figures.series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A curve that lies, on average, within this of the diagonal is called straight.
STRAIGHT = 0.03


def step_charts(table: pd.DataFrame, curves: pd.DataFrame, machines: Sequence[str]) -> Iterator[Chart]:
    """`table` has each cluster's steps, and `curves` those of each kind of core, with its `bow`."""
    yield _curves(curves, machines)
    times = table.groupby(["group", "kind", "machine", "freq_mhz"], as_index=False, sort=False).active_s.sum()
    total = times.groupby("group").active_s.transform("sum")
    if len(times := times.assign(time_pct=100 * times.active_s / total)[total > 0]):
        yield _times(times, machines)
    if len(machines) > 1:
        yield _sums(table, machines)


def _each_kind(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str, tuple[str, str]]]:
    kinds = list(table.kind.unique())
    for _, own in table.groupby("group", sort=False):
        kind = own.kind.iloc[0]
        yield own, f"{kind} cores", (style.kind_colour(kind), style.series_look(kinds.index(kind))[1])


def _curves(curves: pd.DataFrame, machines: Sequence[str]) -> Chart:
    series = []
    for own, label, look in _each_kind(curves):
        if len(machines) == 1:
            label += f": {len(own)} steps, {own.freq_mhz.min() / 1000:.2f} to {gigahertz(own.freq_mhz.max())}"
        else:
            look = (look[0], ".")
        panel = machines[own.machine.iloc[0]]
        series.append(Series(label, 100 * own["rank"], 100 * own.normalised, *look, joined="-", panel=panel))
    bowed = curves.groupby("group").bow.first() >= STRAIGHT
    title = "How evenly the frequency steps are spaced"
    if bowed.all():
        title = "Frequency steps crowd towards the high end"
    elif bowed.mean() > 0.5 and len(machines) > 1:
        title = "On most of these cores, frequency steps crowd towards the high end"
    return lines_chart(
        "curves",
        title,
        curves[["group", "kind", "step", "freq_mhz", "rank", "normalised"]],
        series,
        "Evenly spaced steps would follow the dashed line.",
        legend=True,
        behind=_draw_diagonal,
        xlabel="Step, from the lowest to the top (%)",
        ylabel="Frequency, from the lowest to the top (%)",
    )


def _draw_diagonal(ax: "Axes") -> None:
    ax.plot([0, 100], [0, 100], color=style.LEFT_OUT, linestyle="--")


def _times(times: pd.DataFrame, machines: Sequence[str]) -> Chart:
    series = [
        Series(
            label,
            own.freq_mhz / 1000,
            own.time_pct,
            colour,
            marker if len(machines) == 1 else ".",
            stems=True,
            panel=machines[own.machine.iloc[0]],
        )
        for own, label, (colour, marker) in _each_kind(times)
    ]
    title = "Time at each frequency step"
    if len(machines) == 1:
        fastest = times[times.group == times.group.iloc[0]]
        most = fastest.iloc[int(fastest.time_pct.argmax())]
        title = (
            f"{most.kind} cores spent {most.time_pct:.0f}% of their active time at {gigahertz(most.freq_mhz)}"
        )
    return lines_chart(
        "time",
        title,
        times.drop(columns="machine"),
        series,
        legend=True,
        xlabel="Frequency (GHz)",
        ylabel="Share of active time (%)",
        ylim=(0, 1.08 * times.time_pct.max()),
    )


def _sums(table: pd.DataFrame, machines: Sequence[str]) -> Chart:
    tops = table.groupby(["machine", "tier", "kind", "cluster"], as_index=False)[["freq_mhz", "cores"]].max()
    tops = tops.assign(
        machine=[machines[each] for each in tops.machine], summed_mhz=tops.freq_mhz * tops.cores
    )
    sums = tops.groupby(["machine", "kind"], as_index=False, sort=False)[["cores", "summed_mhz"]].sum()
    parts = sums.pivot_table("summed_mhz", "machine", "kind", "sum", sort=False) / 1000
    totals = parts.sum(axis=1).sort_values(kind="stable")
    return DrawnChart(
        "summed",
        f"Top frequencies add up to between {totals.min():.0f} and {totals.max():.0f} GHz, by chip",
        sums,
        partial(draw_sums, parts.loc[totals.index], "Top frequency, summed over the cores (GHz)"),
        "A sum is no measure of speed: cores differ in the work of a cycle, and slow down when all are busy.",
        height=0.12 + 0.065 * len(parts),
    )
