"""The figures of the `frequency` analysis."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.data.frequency_points import KEPT
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.error_bars import error_bars
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Fit
from corewatt.analysis.studies.frequency.levels import UNKNOWN_WORKLOAD

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 1500
_MOST_WORKLOADS = 4
_LEAST_RANGE_MHZ = 40
_FREQUENCY = "Cluster frequency (MHz)"


def cores_of(group: str) -> str:
    """`P cores`, or `E cores at QoS 9` for the group `E, QoS 9`."""
    kind, _, setting = group.partition(", ")
    return f"{kind} cores at {setting}" if setting else f"{kind} cores"


def fit_chart(group: str, points: pd.DataFrame, fit: Fit | None, main: bool) -> Chart:
    name = "-".join(["fit", *([] if main else re.findall("[a-z0-9]+", group.lower()))])
    running = points.loc[(points.freq_mhz > 0), ["total_active_pct", "freq_mhz", "verdict"]].dropna()
    kept = running[running.verdict == KEPT]
    parts = [
        each.iloc[:: len(each) // _MOST_POINTS + 1] for _, each in running.groupby("verdict", observed=True)
    ]
    table = pd.concat(parts) if parts else running
    table = table.reset_index(drop=True).astype({"verdict": str})
    if fit:
        fitted = np.polynomial.polynomial.polyval(table.total_active_pct, fit.coefficients)
        table["fitted_mhz"] = pd.Series(fitted).where(table.verdict == KEPT)
    counts = len(kept), len(running) - len(kept)
    grid = np.linspace(kept.total_active_pct.min(), kept.total_active_pct.max(), 60)
    colour = style.cluster_colour(group)

    def draw(ax: "Axes") -> None:
        used, left_out = table[table.verdict == KEPT], table[table.verdict != KEPT]
        for rows, shade, label, layer in [
            (used, colour, f"Kept (n = {counts[0]:,})", 2),
            (left_out, style.LEFT_OUT, f"Left out ({counts[1]:,})", 1),
        ]:
            if len(rows):
                ax.plot(
                    rows.total_active_pct,
                    rows.freq_mhz,
                    "o",
                    color=shade,
                    alpha=0.7,
                    mew=0,
                    label=label,
                    zorder=layer,
                )
        if np.ptp(ax.get_ylim()) < _LEAST_RANGE_MHZ:
            ax.set_ylim(*(np.mean(ax.get_ylim()) + _LEAST_RANGE_MHZ * np.array([-0.5, 0.5])))
        if fit:
            band = fit.band(grid)
            quality = "" if fit.r2 is None else f" (r² = {fit.r2:.2f})"
            ax.plot(band.x, band.value, color=style.CPU, label=fit.equation("F", "R") + quality, zorder=3)
            if fit.independent:
                # A wide band may stretch the scale, but not squash the data.
                low, high = ax.get_ylim()
                room = (high - low) / 2
                ax.set_ylim(
                    np.clip(band.low.min(), low - room, low), np.clip(band.high.max(), high, high + room)
                )
                ax.fill_between(band.x, band.low, band.high, color=colour, alpha=0.2, lw=0, label="95% band")
        ax.set(xlabel="Total active residency R (%)", ylabel="Cluster frequency F (MHz)")
        style.legend(ax)

    thinned = f"{len(table):,} of {len(running):,} samples are drawn." if len(table) < len(running) else ""
    return DrawnChart(
        name, f"{cores_of(group)}: frequency against total active residency", table, draw, thinned
    )


def levels_chart(name: str, levels: pd.DataFrame, title: str, xlabel: str) -> Chart:
    rich = levels.groupby("workload").agg(levels=("count", "size"), windows=("windows", "sum"))
    note = f" {_MOST_WORKLOADS} of {len(rich)} workloads." if len(rich) > _MOST_WORKLOADS else ""
    levels = levels[levels.workload.isin(rich.nlargest(_MOST_WORKLOADS, ["levels", "windows"]).index)]

    def draw(ax: "Axes") -> None:
        workloads = list(levels.workload.unique())
        for (group, workload), rows in levels.groupby(["group", "workload"], sort=False):
            number = workloads.index(workload)
            error_bars(
                ax,
                rows["count"],
                rows[["freq_mhz", "low_mhz", "high_mhz"]],
                color=style.cluster_colour(f"{group}{number}"),
                marker=style.MARKERS[number],
                # Hollow in another power mode.
                markerfacecolor="white" if ", " in str(group) else None,
                linestyle=["-", "--", ":", "-."][number],
                label=group if workload == UNKNOWN_WORKLOAD else f"{group}: {workload}",
            )
        ax.set(xlabel=xlabel, ylabel=_FREQUENCY)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        style.legend(ax)

    return DrawnChart(name, title, levels, draw, f"Means with 95% intervals.{note}")


def mountain_chart(group: str, pairs: pd.DataFrame) -> Chart:
    means = {
        (direction, cores): fitting.mean(rows[direction])
        for direction in pairs
        for cores, rows in pairs.groupby("busy_cores")
    }
    table = pd.DataFrame(
        [[*key, each.value, each.low, each.high] for key, each in means.items()],
        columns=["direction", "busy_cores", "freq_mhz", "low_mhz", "high_mhz"],
    )

    def draw(ax: "Axes") -> None:
        for direction, marker, shift, face in [("up", "^", -0.03, None), ("down", "v", 0.03, "white")]:
            rows = table[table.direction == direction]
            error_bars(
                ax,
                rows.busy_cores + shift,
                rows[["freq_mhz", "low_mhz", "high_mhz"]],
                color=style.cluster_colour(group),
                marker=marker,
                markerfacecolor=face,
                linestyle="--" if face else "-",
                label=f"On the way {direction}",
            )
        ax.set(xlabel="Busy cores in the cluster", ylabel=_FREQUENCY, xticks=table.busy_cores.unique())
        style.legend(ax)

    count = pairs.index.get_level_values("trial").nunique()
    title = f"{group} cores: frequency as load climbs and falls"
    return DrawnChart("hysteresis", title, table, draw, f"Means with 95% intervals, n = {count} mountains.")
