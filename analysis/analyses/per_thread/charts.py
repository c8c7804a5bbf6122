"""The figures of the `per-thread` analysis."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.per_thread.sections import QUANTITIES, Section, is_measurable
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Guide, Lines, Region, Scale, Series, looks
from corewatt.analysis.plot.style import MOST_SERIES
from corewatt.analysis.quantities import for_reading
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import figures

CHART_NAMES = {
    "power_mw": "power",
    "energy_j": "energy",
    "integrated_j": "integrated-energy",
    "thread_s": "time",
    "slowest_s": "slowest-thread",
}


def charts(sections: Sequence[Section]) -> Iterator[Chart]:
    having = {column: [each for each in sections if column in each.fits] for column in CHART_NAMES}
    columns = [column for column in CHART_NAMES if having[column]]
    tables = {column: _table(column, having[column]) for column in columns}
    for column in columns:
        yield _chart(column, having[column], tables[column], residual=False)
    yield _chart(columns[0], having[columns[0]], tables[columns[0]], residual=True)


def _table(column: str, sections: list[Section]) -> pd.DataFrame:
    rows = []
    for section in sections:
        own = section.rows[section.rows.threads >= section.first_count].dropna(subset=column)
        for threads, runs in own.groupby("threads")[column]:
            level, line = mean(runs), float(section.fits[column].coefficients @ np.array([1, threads]))
            rows.append([section.name, threads, len(runs), level.value, level.low, level.high, line])
    table = pd.DataFrame(rows, columns=["section", "threads", "runs", "value", "low", "high", "fitted"])
    return table.astype({"low": float, "high": float})


def _chart(column: str, sections: list[Section], table: pd.DataFrame, residual: bool) -> Chart:
    quantity = QUANTITIES[column]
    if residual:
        bounds = ["value", "low", "high"]
        table = table.assign(**{each: table[each] - table.fitted for each in bounds}).drop(columns="fitted")
    unit, size = for_reading(quantity.unit, table.value.max())
    slopes = {} if residual else _slopes(column, sections, size)
    # With one load, it is the kinds of core that are compared.
    look = looks([each.series for each in sections])
    alone = len(look) == 1
    series = []
    for section in sections:
        own = table[table.section == section.name]
        counts = np.linspace(section.rows.threads.min(), section.rows.threads.max(), 20)
        line = None if residual else section.fits[column].band(counts)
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
                fitted=None if line is None else (line / size).assign(x=line.x),
                joined=":" if residual else "none",
                counted=True,
                # Five names with their notes would not fit beside one plot.
                note="\n".join(notes) if len(look) != MOST_SERIES else "",
            )
        )
    regions = {
        each.first_count: Region(
            each.first_count - 0.5 if each.first_count > 1 else None,
            f"{'On' if each.first_count == 1 else 'Spilt to'} {each.cores}",
            f"+{slopes[each.name]} {unit} a thread" if alone and each.name in slopes else "",
            style.kind_colour(each.kind) if alone else style.QUIET,
        )
        for each in sections
    }
    # Background threads start on other cores, and then no one heading fits every line.
    headed = len({(each.first_count, each.kind) for each in sections}) == len(regions) and (
        len(look) <= MOST_SERIES
    )
    headings = list(regions.values()) if headed else []
    spills = [Guide(region.start) for region in regions.values() if region.start]
    threads = Scale("Threads", counts=True)
    runs = f"{table.runs.sum():,} runs"
    caption = f"Means of {runs}, with 95% intervals." if table.low.notna().any() else f"{runs}."
    if not headed and max(regions) > 1:
        caption += " Past a dashed line, threads spill to slower cores."
    if residual:
        guides = [*spills, Guide(slope=0, colour=style.CPU, dashes="-")]
        residuals = Scale(f"Residual ({unit})", margin=0.15)
        mark = Lines(series, threads, residuals, guides=guides, regions=headings, legend=True)
        title = f"{quantity.heading}: how far each thread count lies from its line"
        return Chart("residuals", title, table, mark, caption)
    caption += " Lines are fits with 95% bands"
    caption += "; + is what a thread adds." if any(each.note for each in series) and not alone else "."
    top = (1.25 if alone else 1.15) * max(table.value.max(), table.fitted.max()) / size or 1
    amounts = Scale(f"{quantity.heading} ({unit})", (0, top))
    mark = Lines(series, threads, amounts, guides=spills, regions=headings)
    return Chart(CHART_NAMES[column], f"{quantity.heading} by thread count", table, mark, caption)


def _slopes(column: str, sections: list[Section], size: float) -> dict[str, str]:
    """By section, what a thread adds, where that can be measured and means something."""
    slopes = {each.name: each.slope(column) for each in sections}
    return {
        each.name: figures(slope.value / size)
        for each in sections
        if is_measurable(slope := slopes[each.name]) and (column == "power_mw" or each.adds_work)
    }
