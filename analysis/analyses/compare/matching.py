"""Like against like: comparing groups within each value of another factor."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from corewatt.analysis.analyses.energy import balance
from corewatt.analysis.analyses.energy.findings import MOST_TOLD, name_of
from corewatt.analysis.analyses.energy.study import Group, Study, listed_runs
from corewatt.analysis.result import GroupResult
from corewatt.analysis.stats.estimate import Repeats
from corewatt.analysis.text import figures, joined, listed
from corewatt.collector.model.errors import UsageError

#: Two ratios this far apart tell different stories.
_UNEVEN = 1.4


def match(study: Study, reference: Group, typed: Sequence[str]) -> list[str]:
    """Tell each estimate which of its runs are alike, and give the factors by which they are.

    Unless those are `typed`, they are chosen here. There may be none.
    """
    how = "none" if [name.casefold() for name in typed] == ["none"] else "named" if typed else "default"
    for result in study.results:
        result.details["match"] = how
    names = (
        []
        if how == "none"
        else list(typed) or balance.to_match(study.others, study.group_of_others, study.unbalanced)
    )
    if not names:
        return []
    columns = study.values_of(names)
    if doubled := [name for name in columns if name in study.factors]:
        raise UsageError(
            f"--match {doubled[0]} is also in --by, so no run would have a counterpart. Leave it out of one."
        )
    labels = balance.labels_of(columns)
    for group in study.groups:
        _label(study, group, labels[group.runs.index])
        group.result.details["matched_by"] = list(columns)
        if group is not reference:
            ours, theirs = (
                labels[side.runs[study.quantity.key].dropna().index] for side in (group, reference)
            )
            group.result.details["matched_runs"] = int(ours.isin(theirs).sum())
            group.result.details["unmatched"] = ours[~ours.isin(theirs)].unique().tolist()
            group.result.details["unmatched_in_reference"] = theirs[~theirs.isin(ours)].unique().tolist()
    return list(map(str, columns))


def _label(study: Study, group: Group, labels: "pd.Series[str]") -> None:
    for key, estimate in group.result.estimates.items():
        values = group.runs[key].set_axis(pd.Index(labels)).dropna()
        repeats = replace(estimate.repeats or Repeats(values), values=values, in_rounds=False, matched=True)
        group.result.estimates[key] = replace(estimate, repeats=repeats)
    group.result.details["runs"] = listed_runs(study, group.runs, group.result.estimates, match=labels)


def what_was_matched(study: Study, reference: Group, matched_by: list[str]) -> Iterator[str]:
    if not matched_by:
        return
    yield f"Each run is set against those of the same {joined(matched_by)}."
    base, others = (
        name_of(reference.result),
        [group for group in study.results if group is not reference.result],
    )
    compared = [group for group in others if group.details["matched_runs"]]
    if alone := [name_of(group) for group in others if group not in compared and group.n]:
        yield f"No run of {joined(alone, 'or')} has a counterpart in {base}, so there is no comparison."
    lacking = [f"{label} in {name_of(group)}" for group in compared for label in group.details["unmatched"]]
    lacking += [
        f"{label} in {base}" + (f", against {name_of(group)}" if len(compared) > 1 else "")
        for group in compared
        for label in group.details["unmatched_in_reference"]
    ]
    if lacking:
        yield f"Left out of the comparison, with no counterpart: {listed(lacking)}."


def other_differences(study: Study, matched_by: list[str]) -> Iterator[str]:
    """A sweep may run its higher thread counts only in the background, and then they seem to cost less."""
    by = list(study.factors.columns)
    # These name a whole condition, and claim no one cause.
    if {"label", "input", "experiment"} & set(by):
        return
    if others := list(balance.inseparable(study.others, study.group_of_others, matched_by)):
        yield (
            f"The groups also differ in {joined(others)}, so a difference need not come from "
            f"{joined(by, 'or')}."
        )


def what_it_changed(study: Study, reference: Group) -> Iterator[str]:
    """One ratio may hide that the matches disagree, and the factor may be an effect of the group, not a
    cause.
    """
    key, base = study.quantity.key, name_of(reference.result)
    for group in study.results[:MOST_TOLD]:
        if not ("matched_by" in group.details and (ratio := group.ratio(key)) and ratio.value > 0):
            continue
        ours, theirs = (_typical_by_match(side, key) for side in (group, reference.result))
        ratios = (ours / theirs).dropna().sort_values()
        if len(ratios) > 1 and ratios.iloc[0] > 0 and ratios.iloc[-1] > _UNEVEN * ratios.iloc[0]:
            yield (
                f"The ratio of {name_of(group)} to {base} is uneven: from {figures(ratios.iloc[0], 2)} at "
                f"{ratios.index[0]} to {figures(ratios.iloc[-1], 2)} at {ratios.index[-1]}."
            )
        pooled = group.typical(key) / (reference.result.typical(key) or math.nan)
        if group.details["match"] == "default" and (
            pooled > _UNEVEN * ratio.value or ratio.value > _UNEVEN * pooled
        ):
            yield (
                f"Unmatched, a typical run of {name_of(group)} took {figures(pooled, 2)} times that "
                f"of {base}. If "
                f"{joined(group.details['matched_by'], 'or')} is an outcome and no setting, add --match none."
            )


def _typical_by_match(group: GroupResult, key: str) -> "pd.Series[float]":
    repeats = group.estimates[key].repeats
    assert repeats
    return repeats.values.groupby(level=0).median()
