"""What changed while a study ran: drift, groups that did not take turns, and throttling."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.energy import balance
from corewatt.analysis.analyses.energy.findings import name_of
from corewatt.analysis.analyses.energy.study import Group, Study, with_few_values
from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.factors import factor, factor_names
from corewatt.analysis.dataset.throttling import throttled
from corewatt.analysis.inputs.measured_runs import ROW
from corewatt.analysis.stats.estimate import t_quantile
from corewatt.analysis.text import figures, in_words, joined
from corewatt.collector.model.wording import counted

_ORDER_COLUMN = re.compile(r"(run_)?(order|sequence)|schedule_index|timestamp|start(ed)?(_at|_time|_utc)?")
_FEWEST_RUNS = 8
#: Drift is stated from this share, and only if chance would seldom give it.
_LEAST_DRIFT, _CHANCE = 0.05, 0.02


def order_findings(study: Study, reference: Group) -> Iterator[str]:
    """It also leaves `drift` and `order_confounded` in the groups' details."""
    runs = study.counted_runs
    order = _order(study, runs)
    if order is not None:
        yield from _confounded(study, reference, order)
    elif runs.input.nunique() > 1 or not (runs.role == ROW).all():
        return
    cells = runs.group + balance.labels_of(study.others[with_few_values(study.others)].loc[runs.index])
    yield from _drift(study, runs[study.quantity.key], cells, order)


def throttled_groups(study: Study) -> Iterator[str]:
    """It also leaves `throttled_runs` in their details."""
    runs = study.counted_runs
    counts = throttled(study.costs.data, runs).groupby(runs.group).sum()
    groups = [group for group in study.results if counts.get(group.group, 0)]
    for group in groups:
        group.details["throttled_runs"] = int(counts[group.group])
    if groups:
        names = joined(
            f"{name_of(group)} ({counts[group.group]} of {counted(group.n, 'run')})" for group in groups
        )
        yield f"The chip throttled in {names}, which changes both speed and energy."


def _order(study: Study, runs: pd.DataFrame) -> "pd.Series[float] | None":
    """A number for each run that rises with the time of its start, where that is known."""
    data = study.costs.data
    if (runs.role == ROW).all():
        for name in filter(_ORDER_COLUMN.fullmatch, factor_names(runs)):
            texts = factor(data, runs, name)
            numbers = pd.to_numeric(texts, errors="coerce")
            times = pd.to_datetime(texts.astype(str), errors="coerce", format="ISO8601", utc=True)
            for values in (numbers, times):
                if values.notna().all() and values.is_unique:
                    return values.rank()
        return None
    if len({data[position].whole for position in runs.input}) == 1:
        return runs.start_s
    origins = {position: _origin_s(data[position].whole) for position in runs.input.unique()}
    started = runs.start_s + runs.input.map(origins)
    return started if started.notna().all() and started.is_unique else None


def _origin_s(recording: Input) -> float:
    """The Unix time at which a recording's own clock began."""
    first = recording.arrow("samples", ["start_s", "time"]).drop_null()[:1].to_pylist()
    return float(first[0]["time"].timestamp() - first[0]["start_s"]) if first else math.nan


def _confounded(study: Study, reference: Group, order: "pd.Series[float]") -> Iterator[str]:
    spans = order.groupby(study.table.group).agg(["min", "max", "size"])
    spans = spans[spans["size"] > 1]
    if reference.result.group not in spans.index:
        return
    base = spans.loc[reference.result.group]
    apart = spans.index[(spans["min"] > base["max"]) | (spans["max"] < base["min"])]
    groups = [group for group in study.results if group.group in apart]
    for group in groups:
        group.details["order_confounded"] = True
    if groups:
        yield (
            f"Order and group are confounded: the runs of {name_of(reference.result)} "
            "did not take turns with "
            f"those of {joined(map(name_of, groups), 'or')}, so a change in the machine over time would pass "
            "for a difference."
        )


def _drift(
    study: Study, costs: "pd.Series[float]", cells: "pd.Series[str]", order: "pd.Series[float] | None"
) -> Iterator[str]:
    """Each run is set against its like, so neither the groups nor another factor can pass for drift."""
    place = (pd.Series(costs.index, costs.index) if order is None else order).rank()
    runs = pd.DataFrame(
        {
            "relative": costs / costs.groupby(cells).transform("median"),
            "place": place - place.groupby(cells).transform("mean"),
        }
    )[cells.duplicated(keep=False)]
    runs = runs[np.isfinite(runs.relative)].sort_values("place")
    if len(runs) < _FEWEST_RUNS or runs.relative.nunique() < 2:
        return
    count = max(round(len(runs) / 5), 2)
    first, last = runs.relative.head(count).mean(), runs.relative.tail(count).mean()
    # Spearman's correlation, with a degree of freedom lost to each median.
    correlation = runs.relative.rank().corr(runs.place.rank())
    df = len(runs) - cells[runs.index].nunique() - 1
    least = (t := t_quantile(df, _CHANCE)) / math.sqrt(df + t**2)
    if abs(correlation) > least and (last - first) * np.sign(correlation) > _LEAST_DRIFT:
        study.results[0].details["drift"] = {"runs": count, "first": float(first), "last": float(last)}
        yield (
            f"The runs drift with {'the order of the rows' if order is None else 'their order'}: the first "
            f"{in_words(count)} took {figures(first)} times the median of their group, and the last "
            f"{in_words(count)} {figures(last)} times."
        )
