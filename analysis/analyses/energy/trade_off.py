"""The figure of energy against time, and which groups are surely beaten on the two together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.energy import balance
from corewatt.analysis.analyses.energy.study import Study
from corewatt.analysis.dataset.factors import spoken
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.lines import Scale
from corewatt.analysis.plot.points import Look, Points
from corewatt.analysis.quantities import Quantity, one_of
from corewatt.analysis.stats.compare import LESS, MORE, TOO_FEW, UNCLEAR, Comparison, compare
from corewatt.analysis.stats.estimate import Estimate, Repeats
from corewatt.analysis.stats.means import mean_of
from corewatt.analysis.text import in_words, joined

_COSTS = ["energy", "time"]
#: Every pair is tested, and every point is named.
_MOST_GROUPS = 24
#: Noisy runs hide any difference. So a group is only as good as another if its typical run is this near.
_AS_GOOD = 1.05
#: Values that span this factor get a logarithmic axis.
_WIDE = 20
_LONGEST_NAMES = 70
_BEATEN, _UNBEATEN, _UNTESTED = "Surely beaten", "Not surely beaten", "Too few like runs to tell"
_LOOKS = {_UNBEATEN: Look(), _BEATEN: Look("#777777", hollow=True), _UNTESTED: Look(style.COMPARED[1])}

#: For a group, another group and a cost: how the first compares with the second.
Comparisons = Mapping[tuple[str, str, str], Comparison]


def trade_off_chart(study: Study, matched_by: Sequence[str]) -> list[Chart]:
    """Runs are set against those with the same values of `matched_by`, or else of the same round."""
    if study.quantity.key == "seconds":
        return []
    runs = _runs(study, matched_by)
    groups = {str(name): rows for name, rows in runs.groupby("group", sort=False)}
    if not 1 < len(groups) <= _MOST_GROUPS:
        return []
    comparisons = _comparisons(groups, bool(matched_by))
    winners = {name: [other for other in groups if _beats(other, name, comparisons)] for name in groups}
    tested = {name for key, found in comparisons.items() if found.verdict != TOO_FEW for name in key[:2]}
    points, note = _typical(runs, matched_by)
    table = points.assign(
        runs=runs.groupby("group").size(),
        verdict=[_BEATEN if winners[name] else _UNBEATEN if name in tested else _UNTESTED for name in groups],
        beaten_by=["; ".join(winners[name]) for name in groups],
    ).reset_index()
    notes = [note, runs_note(table.runs)]
    if tested:
        notes.append("Beaten: another takes surely less of one, and is no worse in the other.")
    columns = dict(zip(_COSTS, _columns(study), strict=True))
    published = table.rename(
        columns={f"{cost}{end}": f"{columns[cost]}{end}" for cost in _COSTS for end in ("", "_q1", "_q3")}
    )
    named = table.assign(group=[spoken(name, list(study.factors.columns)) for name in groups])
    return [Chart("energy-time", _title(named), published, _mark(study, named), " ".join(notes))]


def _columns(study: Study) -> list[str]:
    return [study.quantity.key, "seconds" if study.quantity.key == "energy_j" else "seconds_per_unit"]


def _runs(study: Study, matched_by: Sequence[str]) -> pd.DataFrame:
    """Those with both costs, which are for each unit of work where that is counted."""
    runs = study.counted_runs
    time = runs.seconds if study.quantity.key == "energy_j" else 1 / runs.units_per_s
    match = balance.labels_of(study.values_of(matched_by)).loc[runs.index] if matched_by else runs["round"]
    costs = runs[["group"]].assign(energy=runs[study.quantity.key], time=time, match=match)
    return costs.dropna(subset=_COSTS)


def _comparisons(groups: Mapping[str, pd.DataFrame], matched: bool) -> Comparisons:
    """Each pair once, on both costs, all corrected together."""

    def estimate(runs: pd.DataFrame, cost: str) -> Estimate:
        in_rounds = not matched and bool(runs.match.notna().all() and runs.match.is_unique)
        values = runs[cost].set_axis(pd.Index(runs.match)) if matched or in_rounds else runs[cost]
        return mean_of(Repeats(values, in_rounds, matched=matched))

    means = {(name, cost): estimate(runs, cost) for name, runs in groups.items() for cost in _COSTS}
    return compare(
        {
            (one, other, cost): (means[one, cost], means[other, cost])
            for one, other in combinations(groups, 2)
            for cost in _COSTS
        }
    )


def _beats(one: str, other: str, comparisons: Comparisons) -> bool:
    is_first = (one, other, _COSTS[0]) in comparisons
    pair, better = ((one, other), LESS) if is_first else ((other, one), MORE)
    if not (both := [comparisons[*pair, cost] for cost in _COSTS if (*pair, cost) in comparisons]):
        return False

    def is_as_good(comparison: Comparison) -> bool:
        if comparison.verdict != UNCLEAR or not (ratio := comparison.stated_ratio):
            return comparison.verdict == better
        return ratio.value <= _AS_GOOD if is_first else ratio.value >= 1 / _AS_GOOD

    return any(comparison.verdict == better for comparison in both) and all(map(is_as_good, both))


def _typical(runs: pd.DataFrame, matched_by: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Each group's point, and what the caption must say of it."""
    by_group = runs.groupby("group", sort=False)[_COSTS]
    medians = by_group.median()
    if len(medians) == len(runs):
        return medians, "Each point is one run."
    if not matched_by:
        quartiles = [by_group.quantile(0.25).add_suffix("_q1"), by_group.quantile(0.75).add_suffix("_q3")]
        note = "Medians, with whiskers over the middle half of the runs."
        return pd.concat([medians, *quartiles], axis=1), note
    factors = joined(matched_by)
    shared = runs[runs.groupby("match").group.transform("nunique") == len(medians)]
    if shared.empty:
        return medians, f"Medians, of unlike mixes of {factors}. Only the verdicts set like against like."
    # Each match weighs the same in every group, and a ratio of two points is then one of like to like.
    cells = shared.groupby(["group", "match"])[_COSTS].median()
    levelled = (cells ** (1 / shared.match.nunique())).groupby("group").prod().loc[medians.index]
    return levelled, f"Typical runs, over each {factors} that all groups have."


def _title(table: pd.DataFrame) -> str:
    beaten, others = table.group[table.verdict == _BEATEN], table.group[table.verdict != _BEATEN]
    if (table.verdict == _UNTESTED).all():
        return "Energy against time, with too few like runs to tell which is beaten"
    if beaten.empty:
        return "No group is surely beaten on energy and time together"
    if len(others) == 1 and len(others.iloc[0]) <= _LONGEST_NAMES:
        return f"Only {others.iloc[0]} is not surely beaten on energy and time"
    verb = "is" if len(beaten) == 1 else "are"
    if len(names := joined(beaten, most=len(beaten))) > _LONGEST_NAMES or beaten.str.contains(",").any():
        names = f"Of {in_words(len(table))} groups, {in_words(len(beaten))}"
    return f"{names} {verb} surely beaten on energy and time"


def _mark(study: Study, table: pd.DataFrame) -> Points:
    unit = "run" if study.quantity.key == "energy_j" else one_of(study.costs.per or "")
    time = replace(Quantity.of("seconds"), title=f"time for each {unit}").suiting(table.time.max())
    drawn, scales = pd.DataFrame({"name": table.group, "series": table.verdict}), []
    for letter, cost, quantity in [("x", "time", time), ("y", "energy", study.quantity)]:
        values = table.reindex(columns=[cost, f"{cost}_q1", f"{cost}_q3"]).to_numpy(float) * quantity.scale
        drawn[[letter, f"{letter}_low", f"{letter}_high"]] = values
        least, most = float(np.nanmin(values)), float(np.nanmax(values))
        if 0 < _WIDE * least <= most:
            scales.append(Scale(f"{quantity.heading} ({quantity.unit}, log scale)", log=10, margin=0.12))
        else:
            scales.append(Scale(quantity.axis, (0, 1.2 * most or 1)))
    return Points(drawn, scales[0], scales[1], _LOOKS)
