"""The figures of the `per-thread` analysis."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.error_bars import error_bars
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.per_thread.sections import QUANTITIES, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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

    def draw(ax: "Axes") -> None:
        for section in sections:
            own, fit = table[table.section == section.name], section.fits[column]
            colour = style.cluster_colour(section.kind)
            label = section.name if residual else f"{section.name}: {fit.equation('y', 'N')} (n = {fit.n})"
            look = {
                "color": colour,
                "marker": markers[section.series],
                "linestyle": ":" if residual else "none",
            }
            error_bars(ax, own.threads, own[bounds], label=label, **look)
            if not residual:
                band = fit.band(np.linspace(section.rows.threads.min(), section.rows.threads.max(), 20))
                ax.plot(band.x, band.value, color=colour, linewidth=0.9)
                ax.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, lw=0)
        if residual:
            ax.axhline(0, color=style.CPU, linewidth=0.7)
        else:
            ax.set_ylim(0, 1.08 * max(table.value.max(), table.fitted.max()) or 1)
        ax.set(xlabel="Threads N", ylabel=f"{'Residual' if residual else quantity.title} ({quantity.unit})")
        ax.locator_params(axis="x", integer=True)
        style.legend(ax, columns=2)

    caption = ("Means with 95% intervals." if table.low.notna().any() else "Single runs.") + note
    if residual:
        return DrawnChart("residuals", f"{quantity.title}: residuals by thread count", table, draw, caption)
    return DrawnChart(
        name, f"{quantity.title} by thread count", table, draw, f"{caption} Each line has its 95% band."
    )
