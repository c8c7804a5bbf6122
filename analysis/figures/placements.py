"""Which thread ran on which core, against time, and how long threads stay."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core.amounts import figures, time_unit
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style
from corewatt.analysis.figures.bins import boxes
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.collector.model.manifest import Cluster

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Past this many threads colours cannot be told apart, so each thread gets a row, coloured by its cluster.
_MOST_COLOURED = 5
#: Blue and orange are left to the kinds of core.
_THREAD_COLOURS = ["#009E73", "#7B3294", "#222222", "#CC79A7", "#BBBB44"]
_PLACES = {"core": ("On a core", style.PAIRS[0]), "cluster": ("In a cluster", style.PAIRS[2])}


def placement_chart(title: str, caption: str, stays: pd.DataFrame, topology: Sequence[Cluster]) -> Chart:
    """`stays` has `thread` (from 1), `cpu`, `cluster` (its name), and `start_s` and `end_s` in the run."""
    cores = {cpu: each.name for each in topology for cpu in each.cpus}
    cores |= {cpu: "" for cpu in sorted(stays.cpu.unique()) if cpu not in cores}
    if stays.thread.nunique() <= _MOST_COLOURED:
        draw, rows = partial(_by_core, stays, cores), len(cores)
    else:
        draw, rows = partial(_by_thread, stays, cores), stays.thread.nunique()
        caption += " A cluster's cores go from dark to light."
    return DrawnChart("placements", title, stays, draw, caption, float(np.clip(0.06 * rows, 0.4, 3.5)))


def _by_core(stays: pd.DataFrame, cores: dict[int, str], ax: "Axes") -> None:
    rows = {cpu: row for row, cpu in enumerate(cores)}
    for colour, (thread, own) in zip(_THREAD_COLOURS, stays.groupby("thread"), strict=False):
        _bars(ax, own, own.cpu.map(rows), stays.end_s.max(), facecolor=colour, label=f"Thread {thread}")
    borders = [row + 0.5 for row, (one, other) in enumerate(pairwise(cores.values())) if one != other]
    ax.hlines(borders, 0, 1, transform=ax.get_yaxis_transform(), color="#888888", linewidth=0.6)
    _frame(ax, [f"{cluster} CPU {cpu}".strip() for cpu, cluster in cores.items()], stays.end_s.max())
    if stays.thread.nunique() > 1:
        style.legend(ax, columns=_MOST_COLOURED)


def _by_thread(stays: pd.DataFrame, cores: dict[int, str], ax: "Axes") -> None:
    rows, threads = pd.factorize(stays.thread, sort=True)
    for cluster in dict.fromkeys(cores.values()):
        cpus = [cpu for cpu in cores if cores[cpu] == cluster]
        if (within := stays.cpu.isin(cpus)).any():
            colour = style.cluster_colour(cluster)
            ax.fill([], [], color=colour, label=cluster)
            shades = [(colour, 1 - 0.6 * cpus.index(cpu) / len(cpus)) for cpu in stays.cpu[within]]
            _bars(ax, stays[within], pd.Series(rows[within]), stays.end_s.max(), facecolor=shades)
    _frame(ax, [f"Thread {each}" for each in threads], stays.end_s.max())
    style.legend(ax, columns=8)


def _bars(ax: "Axes", stays: pd.DataFrame, rows: "pd.Series[int]", span_s: float, **look: object) -> None:
    unit_s = time_unit(span_s)[1]
    ax.add_collection(boxes(stays.start_s / unit_s, stays.end_s / unit_s, rows - 0.38, rows + 0.38, **look))


def _frame(ax: "Axes", rows: list[str], span_s: float) -> None:
    unit, unit_s = time_unit(span_s)
    every = 1 + len(rows) // 60
    ax.set_yticks(range(0, len(rows), every), rows[::every], size="small")
    ax.set(xlim=(0, span_s / unit_s), ylim=(len(rows) - 0.5, -0.5), xlabel=f"Time in the run ({unit})")
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def dwell_chart(title: str, table: pd.DataFrame) -> Chart:
    """`table` has `group`, `place` (`core` or `cluster`), `by_threads`, `value`, `low` and `high`."""
    notes = [
        "Hollow marks come from residency, which can miss moves." if not table.by_threads.all() else "",
        "Whiskers are 95% intervals." if table.low.notna().any() else "",
    ]
    height = 0.2 + 0.07 * table.group.nunique()
    return DrawnChart("dwell", title, table, partial(_dwells, table), " ".join(filter(None, notes)), height)


def _dwells(table: pd.DataFrame, ax: "Axes") -> None:
    rows, groups = pd.factorize(table.group)
    left, right = table.value.min() / 2.2, table.value.max() * 2.5
    both = table.duplicated(["group", "place"], keep=False)
    table = table.assign(
        y=rows + np.where(both, np.where(table.by_threads, -0.17, 0.2), 0),
        low=table.low.fillna(table.value).clip(lower=left),
        high=table.high.fillna(table.value).clip(upper=right),
    )
    stripes = np.arange(0, len(groups), 2)
    ax.add_collection(boxes(left, right, stripes - 0.5, stripes + 0.5, facecolor="#F4F4F4", zorder=0))
    for place, (label, colour) in _PLACES.items():
        if (own := table[table.place == place]).empty:
            continue
        ax.hlines(own.y, own.low, own.high, color=colour, linewidth=0.8)
        ax.plot([], [], "o", color=colour, label=label)
        for by_threads, marks in own.groupby("by_threads"):
            ax.plot(
                marks.value, marks.y, "o", color=colour, markerfacecolor=colour if by_threads else "white"
            )
        # The number is that of the better record, on the side away from the other place's.
        best = own.sort_values("by_threads").drop_duplicates("group", keep="last")
        side, ends = (-1, best.low) if place == "core" else (1, best.high)
        for value, end, y in zip(best.value, ends.clip(1.5 * left, right / 1.5), best.y, strict=True):
            words = ax.annotate(figures(value, 2), (end, y), (5 * side, 0), textcoords="offset points")
            words.set(size="small", color=colour, va="center", ha="right" if side < 0 else "left")
    ax.set_yticks(range(len(groups)), list(groups))
    ax.set(
        xscale="log", xlim=(left, right), ylim=(len(groups) - 0.4, -0.6), xlabel="Mean stay (s, log scale)"
    )
    ax.minorticks_off()
    ax.grid(False, axis="y")
    style.legend(ax)
