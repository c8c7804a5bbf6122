"""The figures of the `frequency` analysis."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.data.frequency_points import KEPT
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.frequency import draw_fit
from corewatt.analysis.figures.series import Series, series_chart
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Fit
from corewatt.analysis.studies.frequency.levels import OTHER_CLUSTER, UNKNOWN_WORKLOAD, Cores

_MOST_POINTS = 1500
_MOST_WORKLOADS = 4
_FREQUENCY = "Cluster frequency (MHz)"


def fit_chart(cores: Cores, points: pd.DataFrame, fit: Fit | None, main: bool, staircase: bool) -> Chart:
    name = "-".join(["fit", *([] if main else re.findall("[a-z0-9]+", cores.name.lower()))])
    running = points.loc[
        (points.freq_mhz > 0) & ~points.suspect, ["total_active_pct", "freq_mhz", "verdict"]
    ].dropna()
    kept = running[running.verdict == KEPT]
    parts = [
        each.iloc[:: len(each) // _MOST_POINTS + 1] for _, each in running.groupby("verdict", observed=True)
    ]
    table = pd.concat(parts) if parts else running
    table = table.reset_index(drop=True).astype({"verdict": str})
    # The curve may pass the top step, where the chip cannot follow.
    steps = points.lowest_mhz.min(), points.top_mhz.max()
    if fit:
        fitted = np.polynomial.polynomial.polyval(table.total_active_pct, fit.coefficients)
        table["fitted_mhz"] = pd.Series(fitted).clip(*steps).where(table.verdict == KEPT)
    used, unused = table[table.verdict == KEPT], table[table.verdict != KEPT]
    line, equation = None, ""
    if fit:
        line = fit.band(np.linspace(kept.total_active_pct.min(), kept.total_active_pct.max(), 60))
        line = line.assign(
            value=line.value.where(line.value.between(*steps)),
            low=line.low.clip(*steps),
            high=line.high.clip(*steps),
        )
        equation = fit.equation("F", "R") + ("" if fit.r2 is None else f" (r² = {fit.r2:.2f})")
    draw = partial(
        draw_fit,
        _points(f"Kept (n = {len(kept):,})", used, style.kind_colour(cores.kind)),
        _points(f"Left out ({len(running) - len(kept):,})", unused, style.LEFT_OUT),
        line,
        equation,
        kept.groupby((kept.total_active_pct / 100).round()).freq_mhz.median().to_dict() if staircase else {},
    )
    thinned = f"{len(table):,} of {len(running):,} samples are drawn." if len(table) < len(running) else ""
    return DrawnChart(name, f"{cores}: frequency against total active residency", table, draw, thinned)


def _points(label: str, rows: pd.DataFrame, colour: str) -> Series:
    return Series(label, rows.total_active_pct, rows.freq_mhz, colour, crowded=True)


def levels_chart(
    name: str, levels: pd.DataFrame, cores: Mapping[str, Cores], title: str, xlabel: str
) -> Chart:
    rich = levels.groupby("workload").agg(levels=("count", "size"), samples=("windows", "sum"))
    note = f" {_MOST_WORKLOADS} of {len(rich)} workloads." if len(rich) > _MOST_WORKLOADS else ""
    levels = levels[levels.workload.isin(rich.nlargest(_MOST_WORKLOADS, ["levels", "samples"]).index)]
    workloads, series = list(levels.workload.unique()), []
    for (group, workload, by), rows in levels.groupby(["group", "workload", "by"], sort=False):
        number, own = workloads.index(workload), cores[str(group)]
        label = own.name if workload == UNKNOWN_WORKLOAD else f"{own.name}: {workload}"
        series.append(
            Series(
                f"{label}, less busy cluster" if by == OTHER_CLUSTER else label,
                rows["count"],
                rows.freq_mhz,
                style.kind_colour(own.kind, number),
                style.MARKERS[number],
                intervals=rows[["low_mhz", "high_mhz"]],
                joined=["-", "--", ":", "-."][number],
                hollow=bool(own.mode) or by == OTHER_CLUSTER,
            )
        )
    caption = f"Each point is the mean of one cluster, with its 95% interval.{note}"
    return series_chart(
        name, title, levels, series, caption, counts_on_x=True, xlabel=xlabel, ylabel=_FREQUENCY
    )


def mountain_chart(cores: Cores, pairs: pd.DataFrame) -> Chart:
    means = {
        (direction, busy): fitting.mean(rows[direction])
        for direction in pairs
        for busy, rows in pairs.groupby("busy_cores")
    }
    table = pd.DataFrame(
        [[*key, each.value, each.low, each.high] for key, each in means.items()],
        columns=["direction", "busy_cores", "freq_mhz", "low_mhz", "high_mhz"],
    )
    series = []
    for direction, marker, shift, joined in [("up", "^", -0.03, "-"), ("down", "v", 0.03, "--")]:
        rows = table[table.direction == direction]
        series.append(
            Series(
                f"On the way {direction}",
                rows.busy_cores + shift,
                rows.freq_mhz,
                style.kind_colour(cores.kind),
                marker,
                intervals=rows[["low_mhz", "high_mhz"]],
                joined=joined,
                hollow=direction == "down",
            )
        )
    count = pairs.index.get_level_values("trial").nunique()
    return series_chart(
        "hysteresis",
        f"{cores}: frequency as load climbs and falls",
        table,
        series,
        f"Means with 95% intervals, n = {count} mountains.",
        xlabel="Busy cores in the cluster",
        ylabel=_FREQUENCY,
        xticks=table.busy_cores.unique(),
    )
