"""The groups of a study, each against one of them. The run is the unit."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from corewatt.analysis.analyses.compare import matching
from corewatt.analysis.analyses.compare.order import order_findings, throttled_groups
from corewatt.analysis.analyses.compare.trend import trend_findings
from corewatt.analysis.analyses.energy import findings
from corewatt.analysis.analyses.energy.charts import ratio_chart, study_charts
from corewatt.analysis.analyses.energy.rails import rails_chart
from corewatt.analysis.analyses.energy.study import Group, Question, Study, read_study
from corewatt.analysis.analyses.energy.trade_off import trade_off_chart
from corewatt.analysis.analyses.energy.verdicts import comparison_finding, smallest_shown, spread_of
from corewatt.analysis.dataset.alike import distinct
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import listing, values_meant
from corewatt.analysis.result import (
    Finding,
    GroupResult,
    Result,
    Summary,
    comparison_columns,
    having,
    set_against,
)
from corewatt.analysis.stats.compare import UNCLEAR
from corewatt.analysis.text import joined
from corewatt.collector.model.errors import UsageError

METHOD = (
    "Each run gives one value. A group's typical run is its median, and its mean has Student's 95% interval. "
    "Each group is set against the reference by Welch's test on logarithms together with the rank-sum test, "
    "within each value of any factor that is matched. The verdicts, and the intervals of the typical ratios, "
    "are corrected for the number of groups by Holm's method. Outlying runs are named, and still counted."
)
_ONLY_TIMES = "The table has no column in joules, so there are only times."


def compare_groups(data: Dataset, question: Question, against: object, pool: bool) -> Result:
    study, reasons = read_study(data, question, pool, or_times=True)
    if study is None:
        return Result.without_estimates(reasons)
    keys = [list(each.estimates) for each in study.results]
    reference = _reference(study, against)
    others = [group for group in study.results if group is not reference.result]
    reference.result.details["reference"] = None
    for group in others:
        group.details["reference"] = reference.result.group
    matched_by = matching.match(study, reference, question.match)
    compared = list(reference.result.estimates)
    set_against([(group, reference.result) for group in others], compared, leading=study.quantity.key)
    charts = study_charts(study)
    ratios = ratio_chart(study.quantity, study.results, reference.result)
    charts = [*ratios, *charts] if matched_by else [*charts, *ratios]
    charts += rails_chart(study)
    charts += trade_off_chart(study, matched_by)
    answers = list(_answers(study, reference, matched_by, "ratios" if ratios and matched_by else "runs"))
    unclear = [group for group in others if group.verdict(study.quantity.key) == UNCLEAR]
    notes = [
        *([] if answers else findings.gaps(study)),
        *findings.baselines(study.results),
        *findings.idle_spikes(study),
        *([] if unclear else smallest_shown(others, study.quantity.key)),
    ]
    summary = _summary(study.in_number_order(), reference.result)
    return Result(study.results, _table(study, keys), charts, answers, notes, summary=summary, method=METHOD)


def _answers(study: Study, reference: Group, matched_by: list[str], chart: str) -> Iterator[Finding]:
    quantity, keys = study.quantity, list(study.factors.columns)
    if not (measured := having(study.results, quantity.key)):
        return
    by = f"combination of {joined(keys)}" if keys[1:] else keys[0]
    question = f"Which {by} takes the least {quantity.title}?"
    doubts = [
        *findings.unlike_lengths(study, reference.result),
        *matching.other_differences(study, matched_by),
        *order_findings(study, reference),
        *throttled_groups(study),
    ]
    scope = _ONLY_TIMES if quantity.key == "seconds" else findings.scope_caveat(measured)
    caveat = " ".join([*doubts, *findings.gaps(study), scope])
    matches = list(matching.what_was_matched(study, reference, matched_by))
    if finding := comparison_finding(measured, quantity, chart, question, caveat):
        more = [
            *finding.more,
            *matches,
            *matching.what_it_changed(study, reference),
            *trend_findings(study),
            *findings.by_package(measured),
            *findings.by_system(measured),
        ]
        yield replace(finding, more=more)
    elif len(measured) > 1:
        headline = (
            "The groups cannot be compared like for like." if matches else spread_of(measured, quantity)
        )
        yield Finding(headline, chart, matches[1:], caveat, question, "groups")
    else:
        cost = findings.cost_sentence(findings.name_of(measured[0]), measured[0], quantity)
        more = ["It is the only group that could be measured, so nothing is compared."]
        yield Finding(cost, chart, more, caveat, question, "groups")


def _reference(study: Study, against: object) -> Group:
    if against is None:
        measured = [group for group in study.groups if study.quantity.key in group.result.estimates]
        # That of `measure --against`, or else the first.
        named = [
            group
            for group in measured
            if all(facts.get("is_reference") for facts in distinct(group.runs.details))
        ]
        return [*named, *measured, *study.groups][0]
    names = pd.Series([each.group for each in study.results], name=study.factors.columns[0], dtype=object)
    spaced = ", ".join(part.strip() for part in str(against).split(","))
    if not (meant := values_meant(names, against) or values_meant(names, spaced)):
        raise UsageError(
            f"There is no group {str(against)!r} to compare with. The groups are: {listing(list(names))}."
        )
    return study.groups[list(names).index(meant[0])]


def _summary(study: Study, reference: GroupResult) -> Summary:
    """That of `energy`, with the verdict in place of the pace."""
    plain, key = findings.summary(study, with_pace=False), study.quantity.key

    def against(group: GroupResult) -> list[str]:
        if group is reference:
            return ["", "reference"]
        ratio, is_alone = group.ratio(key), group.details.get("matched_runs") == 0
        verdict = {UNCLEAR: "unclear", None: "no counterpart" if is_alone else ""}.get(
            group.verdict(key), group.verdict(key)
        )
        return [ratio.as_ratio() if ratio else "", verdict or ""]

    rows = [[*row, *against(group)] for row, group in zip(plain.rows, study.results, strict=True)]
    ratio = "matched ratio" if "matched_by" in reference.details else "typical ratio"
    return replace(plain, headings=[*plain.headings, ratio, "verdict"], rows=rows)


def _table(study: Study, keys: list[list[str]]) -> pd.DataFrame:
    """A row for each group and quantity."""
    return pd.DataFrame(
        {
            "group": group.group,
            "quantity": key,
            "n": group.runs_with(key),
            "value": group.estimates[key].value,
            "low": group.estimates[key].low,
            "high": group.estimates[key].high,
            "median": group.details["medians"][key],
            "unit": group.estimates[key].unit,
            **comparison_columns(group, key),
            "basis": group.estimates[key].basis,
            "verdict": group.details.get("verdicts", {}).get(key),
        }
        for group, own in zip(study.results, keys, strict=True)
        for key in own
    )
