"""Each process in each group of runs. The run is the unit of evidence."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from corewatt.analysis.core.definition import hardware, without_duplicates
from corewatt.analysis.core.result import GroupResult, Result
from corewatt.analysis.core.wording import listed
from corewatt.analysis.data import grouping
from corewatt.analysis.data.factors import matching, unknown_value
from corewatt.analysis.data.trials import largest_groups
from corewatt.analysis.stats import fitting, verdicts
from corewatt.analysis.stats.outliers import outlying
from corewatt.analysis.studies.processes import caveats, group_output
from corewatt.analysis.studies.processes.by_run import read_runs_by
from corewatt.analysis.studies.processes.choice import ALL, CHOSEN, Choice
from corewatt.analysis.studies.processes.group_output import Cells
from corewatt.analysis.studies.processes.measures import MEASURES, Measure
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording


def in_groups(
    recordings: list[Recording], choice: Choice, keys: Sequence[str], against: str | None, pool: bool
) -> Result:
    recordings, warnings = without_duplicates(recordings)
    runs = read_runs_by(recordings, keys, choice)
    warnings += runs.warnings
    if runs.trials.empty:
        return Result([GroupResult("all", warnings=warnings)])
    ranked = choice.ranked(runs.by_name())
    names = [*ranked[: choice.top], *choice.totals(ranked)]
    grid = runs.grid(names, ranked).join(runs.trials[["group", "run_name", "sampled_s"]])
    groups, too_many = largest_groups(runs.trials, "sampled_s", as_they_come=True)
    by = ", ".join(runs.factors.columns)
    reference = _reference([group for group, _ in groups], by, against)
    warnings += [*too_many, *caveats.unknown_p_cores(grid, recordings), *_machines(recordings)]
    warnings += _outliers(grid, CHOSEN if CHOSEN in names else names[0], choice.sort)
    cells: Cells = {name: {} for name in names}
    for group, trials in groups:
        unlike = grouping.unlike_runs(group, recordings, trials, pool)
        factors = runs.factors.loc[trials.index[0]].to_dict()
        for name, own in grid.loc[trials.index].groupby("name"):
            cell = cells[str(name)][group] = _cell(group, str(name), own)
            cell.warnings += [*unlike, *warnings]
            cell.details |= {"factors": factors, "against": reference}
    for measure in MEASURES:
        _judge(cells, reference, measure.key)
    table = grid[~grid["name"].isin([ALL, CHOSEN])].rename(columns={"run_name": "run"})
    table = table[["group", "run", "name", *(each.key for each in MEASURES), "sampled_s"]]
    table = table.join(runs.factors.drop(columns=table.columns, errors="ignore"))
    return Result(
        [cell for own in cells.values() for cell in own.values()],
        table.reset_index(drop=True),
        group_output.charts(cells, choice, by),
        [
            *group_output.findings(cells, choice, reference, len(ranked)),
            *caveats.notes(grid, names, recordings),
        ],
        summary=group_output.summary(cells, choice, by, reference),
    )


def _reference(groups: list[str], by: str, against: str | None) -> str:
    if against is None:
        return groups[0]
    known = pd.Series(groups, dtype=object, name=by)
    if not (meant := matching(known, against)):
        raise unknown_value(known, against)
    return str(meant[0])


def _cell(group: str, name: str, runs: pd.DataFrame) -> GroupResult:
    # Rounded, so that floating-point error between equal runs cannot pass for a difference.
    known = {each: values for each in MEASURES if len(values := runs[each.key].dropna().round(9))}
    estimates = {
        each.key: fitting.bounded(
            fitting.mean(values, each.unit), 100 if each.key == "p_core_pct" else math.inf
        )
        for each, values in known.items()
    }
    details = {
        "name": name,
        "group": group,
        "total": name in (ALL, CHOSEN),
        "sampled_s": float(runs.sampled_s.mean()),
        "medians": {each.key: float(values.median()) for each, values in known.items()},
        "values": {each.key: values.tolist() for each, values in known.items()},
        "verdicts": {},
    }
    return GroupResult(f"{group}: {name}", len(runs), estimates=estimates, details=details)


def _judge(cells: Cells, reference: str, key: str) -> None:
    """Every name and group is corrected for together."""
    pairs = [
        (cell, own[reference])
        for own in cells.values()
        for group, cell in own.items()
        if group != reference and key in cell.estimates and key in own[reference].estimates
    ]
    comparisons = []
    for cell, base in pairs:
        # Not the means that are shown, whose intervals are cut back to what is possible.
        first, second = (each.details["values"][key] for each in (cell, base))
        unit = cell.estimates[key].unit
        comparisons.append(
            verdicts.independent(
                fitting.mean(first, unit), len(first), fitting.mean(second, unit), len(second)
            )
        )
    for (cell, _), comparison, verdict in zip(
        pairs, comparisons, verdicts.verdicts(comparisons), strict=True
    ):
        cell.estimates[f"{key}_difference"] = comparison.difference
        cell.details["verdicts"][key] = verdict


def _machines(recordings: list[Recording]) -> list[Notice]:
    machines = dict.fromkeys(map(hardware, recordings))
    message = f"The inputs come from unlike machines, whose figures are not on one scale: {listed(machines)}."
    return [Notice("unlike-machines", message)] if len(machines) > 1 else []


def _outliers(grid: pd.DataFrame, name: str, measure: Measure) -> Iterator[Notice]:
    own = grid[grid["name"] == name]
    far = own[outlying(own[measure.key], own.group)]
    if told := listed(map("{} ({})".format, far.run_name, map(measure.told, far[measure.key]))):
        message = f"The {measure.noun} of {name} lies far from its group's median in {told}."
        yield Notice("outlier-run", f"{message} Every run still counts in the mean.")
