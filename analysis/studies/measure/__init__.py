"""The time and energy of measured commands, and how each compares with the first."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.needs import Need
from corewatt.analysis.core.result import GroupResult, Result
from corewatt.analysis.data.cost import Costs, read_costs
from corewatt.analysis.data.energy import joules
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.rails import scope_note
from corewatt.analysis.data.runs import read_runs
from corewatt.analysis.data.samples import power_of, samples_of
from corewatt.analysis.data.split import TrialSplit, inseparable, trial_split
from corewatt.analysis.figures import style
from corewatt.analysis.figures.grouped_bars import Bar, bar_chart
from corewatt.analysis.stats import verdicts
from corewatt.analysis.stats.rounds import block_means, paired_ratio
from corewatt.analysis.studies.measure import checks
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

#: What is compared: its name in a sentence, and the name of its ratio.
COMPARED = {
    "seconds": ("time", "time_ratio"),
    "energy_j": ("energy", "energy_ratio"),
    "net_energy_j": ("net energy", "net_energy_ratio"),
}
_MEASURED = ["seconds", "mean_power_mw", "energy_j", "net_energy_j"]
_COLOURS = {"Gross": style.PAIRS[0], "Net of idle": style.PAIRS[1], "Time": style.PAIRS[0]}

_COMMANDS = Need("measured commands", lambda recording: bool((recording.runs.role == "command").any()))


ANALYSIS = Analysis(
    "measure",
    "Time and energy of commands",
    needs=[_COMMANDS],
    record_with="corewatt measure 'CMD A' 'CMD B' -o REC",
    method=(
        "Every sample that overlaps a run counts whole, less idle power for the part outside it. Net energy "
        "also takes off idle power for the run itself. Intervals come from the scatter between blocks of "
        "consecutive runs, and include the idle baseline's own uncertainty. Each command is compared with "
        "the first, round by round, which cancels drift that falls on both."
    ),
    pools=False,
)


def measure(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """Time, mean power, gross and net energy and the split between kinds of core, for each command."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    parts = [_measurement(each, f"{each.name}: " if len(recordings) > 1 else "") for each in recordings]
    groups = [group for part in parts for group in part.results]
    findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Result(groups, table, _charts(groups), findings)


def _measurement(recording: Recording, prefix: str) -> Result:
    costs = read_costs([recording])
    runs = _command_runs(costs, prefix)
    scope = power_of(recording.whole).scope if runs.energy_j.notna().any() else None
    split = trial_split(recording) if scope and len(recording.kinds) > 1 else None
    shared = [*recording.warnings, *checks.machine_warnings(recording, costs.baselines[0])]
    groups, rivals = [], []
    for name, own in runs.groupby("command", sort=False):
        rows = own[own.counted]
        group = _group(str(name), own, costs, scope)
        group.warnings += checks.run_warnings(
            group.group, rows.seconds, samples_of(recording.whole).elapsed_s
        )
        group.warnings += [_explained(notice, recording) for notice in costs.caveats(rows)] + shared
        if split:
            _add_split(group, rows, split)
        groups.append(group)
        # A command that never worked did not do the job, so it is no yardstick and no rival.
        if not rows.failed.any():
            rivals.append((group, rows))
    compared = [_compare(group, rows, rivals[0][1], costs) for group, rows in rivals[1:]]
    for group, _ in rivals[1:]:
        group.details |= {"reference": rivals[0][0].group, "verdicts": {}}
    for key in COMPARED:
        having = [
            (group, each[key]) for (group, _), each in zip(rivals[1:], compared, strict=True) if key in each
        ]
        for (group, _), verdict in zip(having, verdicts.verdicts([each for _, each in having]), strict=True):
            group.details["verdicts"][key] = verdict
    findings = [_comparison(group) for group, _ in rivals[1:]] or [_summary(group) for group in groups]
    columns = ["command", "repeat", "start_s", *_MEASURED, "exit_code", "counted"]
    return Result(
        groups, runs[columns], findings=[*findings, *_never_timed(recording, prefix), *scope_note([scope])]
    )


def _never_timed(recording: Recording, prefix: str) -> list[str]:
    """A command with no whole run has no group, and so nowhere to carry a warning."""
    runs = read_runs([recording]).query("role == 'command'")
    return [
        f"{prefix}{name}: no result, because each of its runs was stopped, or paused by sleep or Ctrl-Z."
        for name, own in runs.groupby("label", sort=False)
        if own.interrupted.all()
    ]


def _command_runs(costs: Costs, prefix: str) -> pd.DataFrame:
    runs = costs.table[(costs.table.role == "command") & ~costs.table.interrupted]
    runs = runs.assign(command=[prefix + label for label in runs.label.fillna("command")])
    return runs.assign(counted=~runs.failed | runs.groupby("command").failed.transform("all"))


def _group(name: str, runs: pd.DataFrame, costs: Costs, scope: str | None) -> GroupResult:
    rows = runs[runs.counted]
    stored = runs.details.iloc[0]
    estimates = costs.estimates(block_means(rows[_MEASURED]), [0])
    if (baseline := costs.baselines[0]) and scope:
        estimates["idle_power_mw"] = baseline.power_mw
    details = {
        "command": stored.get("command", name),
        "parameters": stored.get("parameters", {}),
        "failed_runs": int(runs.failed.sum()),
        "power_scope": scope,
        "runs": json.loads(rows[["repeat", *_MEASURED]].to_json(orient="records")),
    }
    warnings = list(checks.failure_warnings(name, runs.exit_code))
    return GroupResult(name, len(rows), None, estimates, warnings, details)


def _add_split(group: GroupResult, rows: pd.DataFrame, split: TrialSplit) -> None:
    found = split.estimates(rows)
    group.estimates |= found
    group.warnings += split.warnings
    if found:
        group.details["split_estimated"] = any(notice.code == "estimated" for notice in split.warnings)
        vague = f"{group.group}: the data cannot separate the kinds of core, so its split is"
        group.warnings += [
            replace(notice, message=f"{vague} very rough. Its time and total energy are not affected.")
            for notice in inseparable([each for each in found.values() if each.unit == "%"])
        ]


def _explained(notice: Notice, recording: Recording) -> Notice:
    why = {
        "none": "--source none records timings alone.",
        "linux": "this Linux machine offers no package energy counter that this user may read "
        "(/sys/class/powercap).",
    }
    if notice.code == "no-power" and recording.source in why:
        return replace(notice, message=f"There are times but no energy: {why[recording.source]}")
    return notice


def _compare(
    group: GroupResult, rows: pd.DataFrame, reference: pd.DataFrame, costs: Costs
) -> dict[str, verdicts.Comparison]:
    """Add the ratios to the reference command, and return the differences."""
    paired = rows.drop_duplicates("repeat").merge(
        reference.drop_duplicates("repeat"), on="repeat", suffixes=("", "_first")
    )
    own_j, first_j = joules(costs.idle_margin_mw([0]), [rows.seconds.mean(), reference.seconds.mean()])
    differences = {}
    for key, (_, ratio_name) in COMPARED.items():
        if (pairs := paired[[key, f"{key}_first"]].dropna()).empty:
            continue
        blocks = block_means(pairs)
        ratio, difference = paired_ratio(
            blocks[key], blocks[f"{key}_first"], (own_j, first_j) if key == "net_energy_j" else (0, 0)
        )
        if ratio:
            group.estimates[ratio_name] = ratio
        differences[key] = verdicts.paired(difference, len(blocks))
    return differences


def _comparison(group: GroupResult) -> str:
    clauses = []
    for key, verdict in group.details["verdicts"].items():
        name, ratio_name = COMPARED[key]
        ratio = group.estimates.get(ratio_name)
        said = f"{verdict} {name}" if verdict in ("more", "less") else f"{verdict} in {name}"
        said = f"too few runs to judge {name}" if verdict == "too few runs" else said
        clauses.append(f"{said}, {ratio.as_ratio()}" if ratio else said)
    compared = "; ".join(clauses) or "no round in which both ran"
    return f"{group.group} against {group.details['reference']}: {compared}."


def _summary(group: GroupResult) -> str:
    found = [
        f"{name} {group.estimates[key]}" for key, (name, _) in COMPARED.items() if key in group.estimates
    ]
    return f"{group.group}: {', '.join(found)}."


def _charts(groups: Sequence[GroupResult]) -> list[Chart]:
    def bars(series: Mapping[str, str]) -> list[Bar]:
        return [
            (f"{group.group} (n = {group.n})", label, group.estimates[key])
            for group in groups
            for key, label in series.items()
            if key in group.estimates
        ]

    energies = bars({"energy_j": "Gross", "net_energy_j": "Net of idle"})
    return [
        *bar_chart("energy", "Energy of each command", "Energy for one run (J)", energies, colours=_COLOURS),
        *bar_chart(
            "time",
            "Time of each command",
            "Time for one run (s)",
            bars({"seconds": "Time"}),
            colours=_COLOURS,
        ),
    ]
