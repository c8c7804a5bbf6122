"""The figures of a study: every run as a point, bars for two factors, and a curve for a numeric one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.energy.study import Group, Study
from corewatt.analysis.dataset.factors import as_axis
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Lines, Scale, Series, looks
from corewatt.analysis.plot.rows import Rows, row_chart
from corewatt.analysis.plot.style import MOST_SERIES
from corewatt.analysis.quantities import Quantity, for_reading
from corewatt.analysis.result import GroupResult, having
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.text import joined

_MOST_ROWS, _MOST_TICKS, _MOST_PANELS = 100, 12, 12
#: Values that grow by this factor from first to last, and by like factors on the way, get a log axis.
_WIDE = 16


def study_charts(study: Study) -> list[Chart]:
    """The one that suits the factors best comes first."""
    quantity = study.quantity
    if not (groups := having(study.results, quantity.key)):
        return []
    factors = pd.DataFrame([group.details["factors"] for group in groups], dtype=object)
    means = [group.estimates[quantity.key] for group in groups]
    curves = curve_chart(quantity, factors, means) if len(factors.columns) <= 2 else []
    bars = _bars(quantity, factors, means) if len(factors.columns) == 2 else []
    return [
        *curves,
        *bars,
        _runs(f"{quantity.heading}, by {' and '.join(factors.columns)}", quantity, study.groups),
    ]


def curve_chart(
    quantity: Quantity, factors: pd.DataFrame, means: Sequence[Estimate], name: str = "curve"
) -> list[Chart]:
    """Against the numeric factor with the most values, with a line for each value of the rest."""
    numbers = {key: as_axis(factors[key]) for key in factors.columns}
    along = max(numbers, key=lambda key: numbers[key].nunique(), default=None)
    if along is None or numbers[along].nunique() < 2:
        return []
    others = factors.drop(columns=along)
    lines = [", ".join(f"{key} {value}" for key, value in row.items()) for _, row in others.iterrows()]
    table = _scaled(quantity, means).assign(series=lines, x=numbers[along].to_numpy())
    table = table.sort_values("x", kind="stable")[["series", "x", "value", "low", "high", "unit"]]
    steps = np.sort(table.x.unique())
    unit, size = for_reading(quantity.unit, table.value.max())
    series = []
    for label, look in looks(lines).items():
        # A step that this series lacks breaks its line.
        own = table[table.series == label].set_index("x")[["value", "low", "high"]] / size
        for _, part in own.groupby(np.searchsorted(steps, own.index) - np.arange(len(own))):
            series.append(
                Series(label, part.index, part.value, *look, intervals=part[["low", "high"]], joined="-")
            )
    is_wide = len(steps) > 2 and 0 < _WIDE * steps[0] <= steps[-1] and np.diff(steps).max() > steps[-1] / 3
    x = Scale(str(along), counts=bool((steps % 1 == 0).all()))
    if is_wide:
        x = Scale(str(along), log=10, ticks=steps.tolist() if len(steps) <= _MOST_TICKS else [])
    mark = Lines(series, x, Scale(replace(quantity, unit=unit).axis, (0, None)))
    caption = "Points are means of runs." + (
        " Whiskers are 95% intervals." if table.low.notna().any() else ""
    )
    return [Chart(name, f"{quantity.heading}, against {along}", table, mark, caption)]


def _scaled(quantity: Quantity, means: Sequence[Estimate]) -> pd.DataFrame:
    rows = [(each.value, each.low, each.high) for each in means]
    table = pd.DataFrame(rows, columns=["value", "low", "high"], dtype=float) * quantity.scale
    return table.assign(unit=quantity.unit)


def _bars(quantity: Quantity, factors: pd.DataFrame, means: Sequence[Estimate]) -> list[Chart]:
    first, second = factors.columns
    # Each value of the second needs a colour of its own.
    if factors[second].nunique() > max(MOST_SERIES, factors[first].nunique()):
        first, second = second, first
    # So fine a grid is mostly empty. The figure of runs has every group.
    if factors[second].nunique() > _MOST_PANELS:
        return []
    bars = [
        (str(row), f"{second} {series}", mean.scaled(quantity.scale, quantity.unit))
        for row, series, mean in zip(factors[first], factors[second], means, strict=True)
    ]
    title = f"{quantity.heading}, by {first} and {second}"
    return row_chart("bars", title, quantity, bars, caption="Means of runs.")


def _runs(title: str, quantity: Quantity, every_group: Sequence[Group]) -> Chart:
    """Every run as a point, with its group's median and mean."""
    key = quantity.key
    groups = [group for group in every_group if key in group.result.estimates]
    shown = [group.result for group in groups[:_MOST_ROWS]]
    runs = pd.concat(
        group.runs[["run_name", key, "outlier"]].dropna(subset=key).assign(group=group.result.group)
        for group in groups[:_MOST_ROWS]
    )
    runs = runs.assign(run=runs.run_name.astype(str), value=runs[key] * quantity.scale)
    means = _scaled(quantity, [group.estimates[key] for group in shown]).rename(columns={"value": "mean"})
    means = means.assign(
        group=[group.group for group in shown],
        median=[group.typical(key) * quantity.scale for group in shown],
    )
    table = runs[["group", "run", "value", "outlier"]].merge(means, on="group")
    drawn = means.rename(columns={"mean": "value"}).assign(series="Mean")
    mark = Rows(drawn[drawn.group.isin(table.group)], quantity.axis, "runs", runs=table)
    notes = [
        f"{len(table):,} runs.",
        "Whiskers are 95% intervals of the mean." if means.low.notna().any() else "",
        "One that ends in an arrow runs on." if mark.runs_on else "",
        f"The first {len(shown)} of {len(groups)} groups." if len(shown) < len(groups) else "",
    ]
    return Chart("runs", title, table, mark, " ".join(filter(None, notes)))


def ratio_chart(quantity: Quantity, groups: Sequence[GroupResult], reference: GroupResult) -> list[Chart]:
    """Each group against the reference, by the ratio that goes with its verdict."""
    ratios = {group.group: ratio for group in groups if (ratio := group.ratio(quantity.key))}
    if not ratios:
        return []
    ordered = sorted(
        (ratios | {reference.group: Estimate(1, unit="×")}).items(), key=lambda row: row[1].value
    )
    matched_by = reference.details.get("matched_by")
    return row_chart(
        "ratios",
        f"{quantity.heading}, against the reference",
        f"{quantity.heading}, against the reference (×)",
        [(name, "", ratio) for name, ratio in ordered],
        form="dots",
        reference=1.0,
        caption="Typical runs" + (f", matched by {joined(matched_by)}." if matched_by else "."),
    )
