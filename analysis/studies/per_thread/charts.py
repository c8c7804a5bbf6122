"""The figures of the `per-thread` analysis."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core.amounts import figures
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style, units
from corewatt.analysis.figures.lines import lines_chart, looks
from corewatt.analysis.figures.panels import MOST_SERIES
from corewatt.analysis.figures.series import Series
from corewatt.analysis.figures.words import span
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.per_thread.sections import QUANTITIES, Section, is_measurable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The name of each quantity's figure, and how its title says what a thread adds.
_FIGURES = {
    "power_mw": ("power", "draws {}"),
    "energy_j": ("energy", "takes {} at steady power"),
    "integrated_j": ("integrated-energy", "takes {} of CPU energy"),
    "thread_s": ("time", "adds {} of thread time"),
    "slowest_s": ("slowest-thread", ""),
}


def charts(sections: Sequence[Section]) -> Iterator[Chart]:
    having = {column: [each for each in sections if column in each.fits] for column in _FIGURES}
    columns = [column for column in _FIGURES if having[column]]
    tables = {column: _table(column, having[column]) for column in columns}
    for column in columns:
        yield _chart(column, having[column], tables[column], residual=False)
    yield _chart(columns[0], having[columns[0]], tables[columns[0]], residual=True)


def _table(column: str, sections: list[Section]) -> pd.DataFrame:
    rows = []
    for section in sections:
        own = section.rows[section.rows.threads >= section.first_count].dropna(subset=column)
        for threads, runs in own.groupby("threads")[column]:
            mean, line = fitting.mean(runs), float(section.fits[column].coefficients @ np.array([1, threads]))
            rows.append([section.name, threads, len(runs), mean.value, mean.low, mean.high, line])
    table = pd.DataFrame(rows, columns=["section", "threads", "runs", "value", "low", "high", "fitted"])
    return table.astype({"low": float, "high": float})


def _chart(column: str, sections: list[Section], table: pd.DataFrame, residual: bool) -> Chart:
    quantity = QUANTITIES[column]
    if residual:
        bounds = ["value", "low", "high"]
        table = table.assign(**{each: table[each] - table.fitted for each in bounds}).drop(columns="fitted")
    unit, size = units.for_reading(quantity.unit, table.value.max())
    slopes = {} if residual else _slopes(column, sections, size)
    # With one load, it is the kinds of core that are compared.
    look = looks([each.series for each in sections])
    alone = len(look) == 1
    series = []
    for section in sections:
        own = table[table.section == section.name]
        line = section.fits[column].band(
            np.linspace(section.rows.threads.min(), section.rows.threads.max(), 20)
        )
        colour, marker = look[section.series]
        notes = [
            f"{each.kind}: +{slopes[each.name]} {unit}"
            for each in sections
            if each.series == section.series and each.name in slopes
        ]
        series.append(
            Series(
                "" if alone else section.series,
                own.threads,
                own.value / size,
                style.kind_colour(section.kind) if alone else colour,
                marker,
                intervals=own[["low", "high"]] / size,
                fitted=None if residual else (line / size).assign(x=line.x),
                joined=":" if residual else "none",
                counted=True,
                # Five names with their notes would not fit beside one plot.
                note="\n".join(notes) if len(look) != MOST_SERIES else "",
            )
        )
    regions = {
        each.first_count: (
            f"{'On' if each.first_count == 1 else 'Spilt to'} {each.cores}"
            + (f"\n+{slopes[each.name]} {unit} a thread" if alone and each.name in slopes else ""),
            style.kind_colour(each.kind) if alone else style.QUIET,
        )
        for each in sections
    }
    # Background threads start on other cores, and then no one heading fits every line.
    headed = len({(each.first_count, each.kind) for each in sections}) == len(regions) and (
        len(look) <= MOST_SERIES
    )
    behind = partial(_draw_regions, regions, headed, residual)
    runs = f"{table.runs.sum():,} runs"
    caption = f"Means of {runs}, with 95% intervals." if table.low.notna().any() else f"{runs}."
    if not headed and max(regions) > 1:
        caption += " Past a dashed line, threads spill to slower cores."
    if residual:
        return lines_chart(
            "residuals",
            f"{quantity.title}: how far each thread count lies from its line",
            table,
            series,
            caption,
            counts_on_x=True,
            legend=True,
            behind=behind,
            xlabel="Threads",
            ylabel=f"Residual ({unit})",
            ymargin=0.15,
        )
    name, wording = _FIGURES[column]
    return lines_chart(
        name,
        _title(sections, slopes, wording, unit) or f"{quantity.title} by thread count",
        table,
        series,
        f"{caption} Lines are fits with 95% bands"
        + ("; + is what a thread adds." if any(each.note for each in series) and not alone else "."),
        counts_on_x=True,
        behind=behind,
        xlabel="Threads",
        ylabel=f"{quantity.title} ({unit})",
        ylim=(0, (1.25 if alone else 1.15) * max(table.value.max(), table.fitted.max()) / size or 1),
    )


def _slopes(column: str, sections: list[Section], size: int) -> dict[str, str]:
    """By section, what a thread adds, where that can be measured and means something."""
    slopes = {each.name: each.fits[column].combination([0, 1]) for each in sections}
    return {
        each.name: figures(slope.value / size, 3 if slope.value >= size else 2)
        for each in sections
        if is_measurable(slope := slopes[each.name]) and (column == "power_mw" or each.adds_work)
    }


def _title(sections: list[Section], slopes: dict[str, str], wording: str, unit: str) -> str | None:
    first = sections[0]
    alike = [each.name for each in sections if each.kind == first.kind]
    if not wording or not set(alike) <= slopes.keys():
        return None
    sizes = sorted((slopes[name] for name in alike), key=lambda text: float(text.replace(",", "")))
    amount = wording.format(span(sizes, f" {unit}"))
    if len(alike) == 1:
        return f"Each extra {first.series} thread on {first.cores} {amount}"
    return f"Each extra thread on {first.cores} {amount}, by workload"


def _draw_regions(regions: dict[int, tuple[str, str]], headed: bool, zero_line: bool, ax: "Axes") -> None:
    """Mark the thread counts at which work spills to another kind of core."""
    for count, (heading, colour) in regions.items():
        if count > 1:
            ax.axvline(count - 0.5, color=style.LEFT_OUT, linewidth=0.8, linestyle="--")
        if headed:
            at, along = (count - 0.5, "data") if count > 1 else (0, "axes fraction")
            heading_text = ax.annotate(heading, (at, 1), (4, -2), (along, "axes fraction"), "offset points")
            heading_text.set(color=colour, va="top", size="small")
    if zero_line:
        ax.axhline(0, color=style.CPU, linewidth=0.7)
