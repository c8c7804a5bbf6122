"""Each command against the first, round by round."""

from collections.abc import Sequence

import pandas as pd

from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.data.cost import Costs
from corewatt.analysis.data.energy import joules
from corewatt.analysis.data.quantities import one_of
from corewatt.analysis.data.work import PER_UNIT
from corewatt.analysis.stats import verdicts
from corewatt.analysis.stats.rounds import block_means, paired_ratio

#: What is compared, and the name of its ratio.
RATIOS = {
    "seconds": "time_ratio",
    "energy_j": "energy_ratio",
    "net_energy_j": "net_energy_ratio",
    **{key: f"{key}_ratio" for key in PER_UNIT},
}


def titles(group: GroupResult) -> dict[str, str]:
    """What each of its estimates is called within a sentence."""
    found = {
        "seconds": "time",
        "mean_power_mw": "mean power",
        "energy_j": "energy",
        "net_energy_j": "net energy",
    }
    if per := group.details.get("per"):
        found |= {
            "energy_per_unit_j": f"energy for each {one_of(per)}",
            "net_energy_per_unit_j": f"net energy for each {one_of(per)}",
            "units_per_j": f"{per} a joule",
            "units_per_s": f"{per} a second",
        }
    return found


def set_against_first(rivals: Sequence[tuple[GroupResult, pd.DataFrame]], costs: Costs) -> list[str]:
    """Add ratios and verdicts to the groups, which come with their runs, and return a sentence for each."""
    others = [group for group, _ in rivals[1:]]
    compared = [_compare(group, rows, *rivals[0], costs) for group, rows in rivals[1:]]
    for group in others:
        group.details |= {"reference": rivals[0][0].group, "verdicts": {}}
    for key in RATIOS:
        having = [(group, each[key]) for group, each in zip(others, compared, strict=True) if key in each]
        for (group, _), verdict in zip(having, verdicts.verdicts([each for _, each in having]), strict=True):
            group.details["verdicts"][key] = verdict
    return list(map(_comparison, others))


def _compare(
    group: GroupResult, rows: pd.DataFrame, first: GroupResult, reference: pd.DataFrame, costs: Costs
) -> dict[str, verdicts.Comparison]:
    """Add the ratios to the reference command, and return the differences."""
    paired = rows.drop_duplicates("repeat").merge(
        reference.drop_duplicates("repeat"), on="repeat", suffixes=("", "_first")
    )
    same_count = "per" in group.details and group.details["per"] == first.details.get("per")
    # The error of the idle baseline counts for this long in each net energy.
    idle_s = {"net_energy_j": [rows.seconds.mean(), reference.seconds.mean()]}
    if same_count:
        idle_s["net_energy_per_unit_j"] = [(1 / each.units_per_s).mean() for each in (rows, reference)]
    differences = {}
    for key, ratio_name in RATIOS.items():
        if (key in PER_UNIT and not same_count) or (pairs := paired[[key, f"{key}_first"]].dropna()).empty:
            continue
        blocks = block_means(pairs)
        own_j, first_j = joules(costs.idle_margin_mw([0]), idle_s.get(key, [0, 0]))
        ratio, difference = paired_ratio(blocks[key], blocks[f"{key}_first"], (own_j, first_j))
        if ratio:
            group.estimates[ratio_name] = ratio
        differences[key] = verdicts.paired(difference, len(blocks))
    return differences


def _comparison(group: GroupResult) -> str:
    clauses = []
    for key, verdict in group.details["verdicts"].items():
        name, ratio = titles(group)[key], group.estimates.get(RATIOS[key])
        said = f"{verdict} {name}" if verdict in ("more", "less") else f"{verdict} in {name}"
        said = f"too few runs to judge {name}" if verdict == "too few runs" else said
        clauses.append(f"{said}, {ratio.as_ratio()}" if ratio else said)
    compared = "; ".join(clauses) or "no round in which both ran"
    return f"{group.group} against {group.details['reference']}: {compared}."
