"""The figures of the `per-thread` analysis."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style
from corewatt.analysis.figures.series import Series, series_chart
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.per_thread.sections import QUANTITIES, Section

_MOST_SERIES = 4
_FIGURES = {
    "power_mw": "power",
    "energy_j": "energy",
    "integrated_j": "integrated-energy",
    "thread_s": "time",
    "slowest_s": "slowest-thread",
}


def charts(sections: Sequence[Section]) -> Iterator[Chart]:
    series = list(dict.fromkeys(each.series for each in sections))
    markers = dict(zip(series[:_MOST_SERIES], style.MARKERS, strict=False))
    note = f" The first {_MOST_SERIES} of {len(series)} series." if len(series) > _MOST_SERIES else ""
    residuals = []
    for column in _FIGURES:
        if having := [each for each in sections if each.series in markers and column in each.fits]:
            yield _chart(column, having, markers, note, residual=False)
            residuals.append((column, having))
    yield _chart(*residuals[0], markers, note, residual=True)


def _chart(column: str, sections: list[Section], markers: dict[str, str], note: str, residual: bool) -> Chart:
    rows = []
    for section in sections:
        own = section.rows[section.rows.threads >= section.first_count].dropna(subset=column)
        for threads, runs in own.groupby("threads")[column]:
            mean, line = fitting.mean(runs), float(section.fits[column].coefficients @ np.array([1, threads]))
            rows.append([section.name, threads, len(runs), mean.value, mean.low, mean.high, line])
    table = pd.DataFrame(rows, columns=["section", "threads", "runs", "value", "low", "high", "fitted"])
    table = table.astype({"low": float, "high": float})
    bounds = ["value", "low", "high"]
    if residual:
        table = table.assign(**{each: table[each] - table.fitted for each in bounds}).drop(columns="fitted")
    name, quantity = _FIGURES[column], QUANTITIES[column]
    series = []
    for section in sections:
        own, fit = table[table.section == section.name], section.fits[column]
        along = np.linspace(section.rows.threads.min(), section.rows.threads.max(), 20)
        series.append(
            Series(
                section.name if residual else f"{section.name}: {fit.equation('y', 'N')} (n = {fit.n})",
                own.threads,
                own.value,
                style.kind_colour(section.kind),
                markers[section.series],
                intervals=own[["low", "high"]],
                fitted=None if residual else fit.band(along),
                joined=":" if residual else "none",
            )
        )
    caption = ("Means with 95% intervals." if table.low.notna().any() else "Single runs.") + note
    if residual:
        return series_chart(
            "residuals",
            f"{quantity.title}: residuals by thread count",
            table,
            series,
            caption,
            counts_on_x=True,
            zero_line=True,
            xlabel="Threads N",
            ylabel=f"Residual ({quantity.unit})",
        )
    return series_chart(
        name,
        f"{quantity.title} by thread count",
        table,
        series,
        f"{caption} Each line has its 95% band.",
        counts_on_x=True,
        xlabel="Threads N",
        ylabel=f"{quantity.title} ({quantity.unit})",
        ylim=(0, 1.08 * max(table.value.max(), table.fitted.max()) or 1),
    )
