"""`--by` for any analysis: a result for each value of a factor, joined into one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import factor, spoken
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES
from corewatt.analysis.dataset.selection import Selection
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.panels import side_by_side
from corewatt.analysis.result import LONGEST_TITLE, Result, Summary
from corewatt.analysis.text import joined, listed
from corewatt.collector.model.errors import CorewattError, Notice, UsageError

MOST_VALUES = 100


def split(data: Dataset, keys: Sequence[str]) -> tuple[dict[str, Dataset], list[Notice]]:
    """The part of the data for each value, and a warning of the inputs that have none."""
    runs = rows_of(data.runs, ~data.runs.role.isin(AUXILIARY_ROLES))
    factors = pd.concat([factor(data, runs, key) for key in keys], axis=1).dropna()
    values = factors.drop_duplicates()
    if values.empty:
        raise CorewattError(f"No run has all of {joined(keys)}. Leave one out of --by.")
    if len(values) > MOST_VALUES:
        raise UsageError(f"--by {','.join(keys)} has {len(values):,} values. The limit is {MOST_VALUES}.")
    parts = {
        ", ".join(map(str, row.values())): Selection({str(key): [value] for key, value in row.items()}).of(
            data
        )
        for row in values.to_dict("records")
    }
    lacking = listed(data[position].name for position in runs.input.drop(factors.index))
    message = f"Left out, for want of {joined(keys)}: runs of {lacking}."
    return parts, [Notice("no-such-factor", message)] if lacking else []


def joined_by(parts: Mapping[str, Result], by: str) -> Result:
    """A group is named `VALUE: GROUP`, or only `VALUE` where that has one group, which is `all` or its
    namesake.
    """
    first = next(iter(parts.values()))
    groups = [
        replace(
            group,
            group=value
            if group.group in ("all", value, ", ".join(_settings(value, by)))
            else f"{value}: {group.group}",
            details=group.details | {"by": {by: value}},
        )
        for value, part in parts.items()
        for group in part.results
    ]
    tables = {value: part.table.drop(columns=by, errors="ignore") for value, part in parts.items()}
    table = pd.concat(tables, names=[by]).reset_index(level=0).reset_index(drop=True)
    # Each value's first answer comes before any value's second.
    ranked = sorted(
        ((rank, value, answer) for value, part in parts.items() for rank, answer in enumerate(part.answers)),
        key=lambda entry: entry[0],
    )
    return replace(
        first,
        results=groups,
        table=table,
        charts=_charts(parts, by),
        answers=[
            replace(answer, headline=_of_value(answer.headline, value, by), chart="")
            for _, value, answer in ranked
        ],
        notes=[_of_value(note, value, by) for value, part in parts.items() for note in part.notes],
        inputs=[],
        summary=_summary(parts, by),
    )


def _spoken(value: str, by: str) -> str:
    return spoken(value, by.split(", "))


def _settings(value: str, by: str) -> list[str]:
    """`machine=host`, for each factor: how the name of a workload says what sets it apart."""
    keys = by.split(", ")
    return [f"{key}={part}" for key, part in zip(keys, value.split(", ", len(keys) - 1), strict=True)]


def _of_value(sentence: str, value: str, by: str) -> str:
    """Led by the value, unless it names that itself."""
    is_named = all(re.search(rf"(?<!\S){re.escape(text)}[ ,:]", sentence) for text in _settings(value, by))
    return sentence if is_named else f"{_spoken(value, by)}: {sentence}"


def _charts(parts: Mapping[str, Result], by: str) -> list[Chart]:
    by_name: dict[str, dict[str, Chart]] = {}
    for value, part in parts.items():
        for chart in part.charts:
            by_name.setdefault(chart.name, {})[value] = chart
    return [
        side_by_side(
            {_spoken(value, by): chart for value, chart in charts.items()},
            name,
            _title(parts, charts, by),
            key=by,
        )
        for name, charts in by_name.items()
    ]


def _title(parts: Mapping[str, Result], charts: Mapping[str, Chart], by: str) -> str:
    """What each value's own figure says, if there is room."""
    said = [
        next(
            (
                _of_value(answer.headline, value, by)
                for answer in parts[value].answers
                if answer.chart == chart.name
            ),
            "",
        )
        for value, chart in charts.items()
    ]
    if all(said) and len(title := " ".join(said).removesuffix(".")) <= LONGEST_TITLE:
        return title
    titles = {chart.title for chart in charts.values()}
    return f"{titles.pop() if len(titles) == 1 else 'Side by side'}, by {by}"


def _summary(parts: Mapping[str, Result], by: str) -> Summary | None:
    summaries = {value: part.summary for value, part in parts.items() if part.summary}
    if len({tuple(summary.headings) for summary in summaries.values()}) != 1:
        return None
    first = next(iter(summaries.values()))
    rows = [
        ["" if place else value, *row]
        for value, summary in summaries.items()
        for place, row in enumerate(summary.rows)
    ]
    return replace(first, headings=[by, *first.headings], rows=rows)
