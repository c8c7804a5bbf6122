"""The figures of the `frequency` analysis."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from corewatt.analysis.core.amounts import gigahertz
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import Estimate
from corewatt.analysis.data.frequency_points import KEPT
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.frequency import draw_fit
from corewatt.analysis.figures.lines import lines_chart, looks
from corewatt.analysis.figures.panels import MOST_SERIES
from corewatt.analysis.figures.series import Series
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Fit
from corewatt.analysis.studies.frequency.levels import (
    OTHER_CLUSTER,
    UNKNOWN_WORKLOAD,
    Cores,
    main_levels,
    shows_slowing,
)
from corewatt.collector.model.wording import counted

_MOST_POINTS = 1500
#: Series stand this far apart along counts, so that equal levels do not hide each other.
_NUDGE = 0.07
_FREQUENCY = "Cluster frequency (GHz)"
#: A curve that explains less than this may end at a frequency at which nothing ran.
_TELLING_R2 = 0.5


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
            value=line.value.where(line.value.between(*steps)) / 1000,
            low=line.low.clip(*steps) / 1000,
            high=line.high.clip(*steps) / 1000,
        )
        quality = "" if fit.r2 is None else f" (r² = {fit.r2:.2f})"
        equation = f"The curve, in MHz: {fit.equation('F', 'R')}{quality}."
    levels = kept.groupby((kept.total_active_pct / 100).round()).freq_mhz.median() / 1000
    draw = partial(
        draw_fit,
        _points(f"Kept (n = {len(kept):,})", used, style.kind_colour(cores.kind)),
        _points(f"Left out ({len(running) - len(kept):,})", unused, style.LEFT_OUT),
        line,
        levels.to_dict() if staircase else {},
    )
    thinned = f"{len(table):,} of {len(running):,} samples are drawn." if len(table) < len(running) else ""
    title = _fit_title(cores, kept, fit, levels if staircase else None)
    return DrawnChart(name, title, table, draw, f"{equation} {thinned}".strip())


def _fit_title(cores: Cores, kept: pd.DataFrame, fit: Fit | None, levels: "pd.Series[float] | None") -> str:
    """`levels` are given where the curve misses them."""
    if levels is not None:
        return f"{cores} ran at {levels.min():.2f} to {levels.max():.2f} GHz, by how many were busy"
    if fit:
        ends = kept.total_active_pct.agg(["min", "max"]).to_numpy()
        terms = np.vander(ends, len(fit.coefficients), increasing=True)
        first, last = (
            gigahertz(each) for each in np.clip(terms @ fit.coefficients, *kept.freq_mhz.agg(["min", "max"]))
        )
        describes = (fit.r2 or 0) >= _TELLING_R2
        if describes and first != last and fitting.excludes(fit.combination(terms[1] - terms[0])):
            return f"{cores} went from about {first} to {last} as their load rose"
    elif len(kept):
        return f"Busy {cores} ran at a median of {gigahertz(kept.freq_mhz.median())}"
    return f"{cores}: frequency against total active residency"


def _points(label: str, rows: pd.DataFrame, colour: str) -> Series:
    return Series(label, rows.total_active_pct, rows.freq_mhz / 1000, colour, crowded=True)


def levels_chart(
    name: str, levels: pd.DataFrame, cores: Mapping[str, Cores], title: str, xlabel: str
) -> Chart:
    workloads, groups = list(levels.workload.unique()), list(levels.group.unique())
    shades = style.shades_by_kind({group: cores[group].kind for group in groups})
    by_kind = {group: (shades[group], style.series_look(place)[1]) for place, group in enumerate(groups)}
    # A few workloads are compared within each kind of core. One, or many, show the kinds of core.
    compared = 1 < len(workloads) <= MOST_SERIES
    look = looks(workloads) if compared else by_kind
    main, series = main_levels(levels[levels.group == groups[0]]), []
    for (group, workload, by), rows in levels.groupby(["group", "workload", "by"], sort=False):
        own, key = str(cores[str(group)]), str(workload if compared else group)
        nudge = _NUDGE * (list(look).index(key) - (len(look) - 1) / 2) if compared else 0
        series.append(
            Series(
                "" if by == OTHER_CLUSTER else key if compared else own,
                rows["count"] + nudge,
                rows.freq_mhz / 1000,
                *look[key],
                intervals=rows[["low_mhz", "high_mhz"]] / 1000,
                joined=":" if by == OTHER_CLUSTER else "-",
                hollow=by == OTHER_CLUSTER,
                counted=True,
                numbered=len(main) > 1 and len(workloads) <= MOST_SERIES and rows.index.equals(main.index),
                panel=own if compared else str(workload),
            )
        )
    notes = [
        "" if len(workloads) > 1 or workloads == [UNKNOWN_WORKLOAD] else f"Running {workloads[0]}.",
        f"Means of {levels.windows.sum():,} samples"
        + (", with 95% intervals." if levels.low_mhz.any() else "."),
        "Hollow points are the less busy cluster." if (levels.by == OTHER_CLUSTER).any() else "",
    ]
    spread = levels[["freq_mhz", "low_mhz", "high_mhz"]].to_numpy(float) / 1000
    low, high = np.nanmin(spread), np.nanmax(spread)
    if len(workloads) > MOST_SERIES:
        # The workloads with the most levels take the first panels.
        sizes = levels.workload.value_counts()
        series.sort(key=lambda each: -sizes[each.panel])
    room = max(0.1 * (high - low), 0.1)
    return lines_chart(
        name,
        _levels_title(main, cores[groups[0]], len(workloads) > 1) or title,
        levels,
        series,
        " ".join(filter(None, notes)),
        counts_on_x=True,
        xlabel=xlabel,
        ylabel=_FREQUENCY,
        ylim=(max(low - room, 0), high + 1.3 * room),
    )


def _levels_title(steps: pd.DataFrame, cores: Cores, among_others: bool) -> str | None:
    if len(steps) < 2:
        return None
    (_, first), *_, (_, last) = steps.iterrows()
    who = f"{cores} running {first.workload}" if among_others else str(cores)
    start, end = gigahertz(first.freq_mhz), gigahertz(last.freq_mhz)
    if start == end:
        return None
    if shows_slowing(steps):
        return f"{who} slow from {start.removesuffix(' GHz')} to {end} as more of them work"
    return f"{who} ran at {start} with {first['count']} busy, and {end} with {last['count']}"


def mountain_chart(cores: Cores, pairs: pd.DataFrame, lag: Estimate) -> Chart:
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
    for place, (direction, marker, joined) in enumerate([("up", "^", "-"), ("down", "v", "--")]):
        rows = table[table.direction == direction]
        series.append(
            Series(
                f"On the way {direction}",
                rows.busy_cores,
                rows.freq_mhz / 1000,
                style.COMPARED[place],
                marker,
                intervals=rows[["low_mhz", "high_mhz"]] / 1000,
                joined=joined,
                counted=True,
            )
        )
    count = pairs.index.get_level_values("trial").nunique()
    title = f"{cores}: frequency as load climbs and falls"
    if fitting.shows(lag):
        title = f"{cores} run {'faster' if lag.value > 0 else 'slower'} as load falls than as it climbs"
    elif lag.low is not None:
        title = f"{cores}: no clear difference between climbing and falling load"
    return lines_chart(
        "hysteresis",
        title,
        table,
        series,
        f"Means of {counted(count, 'mountain')}" + (", with 95% intervals." if count > 1 else "."),
        xlabel="Busy cores in the cluster",
        ylabel=_FREQUENCY,
        xticks=table.busy_cores.unique(),
    )
