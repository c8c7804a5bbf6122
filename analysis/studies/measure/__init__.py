"""The time and energy of measured commands, and how each compares with the first."""

import json
import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from corewatt.analysis.core.definition import ALWAYS_PASSED_ON, Analysis
from corewatt.analysis.core.gate_options import GATE_OPTIONS
from corewatt.analysis.core.needs import Need
from corewatt.analysis.core.result import GroupResult, Result
from corewatt.analysis.core.study_options import STUDY_OPTIONS
from corewatt.analysis.data.cost import Costs, read_costs
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.own_counters import (
    ENERGY,
    children_warnings,
    explanation,
    own_estimates,
    own_sentence,
    with_own_counters,
)
from corewatt.analysis.data.rails import scope_note
from corewatt.analysis.data.runs import failure_details, read_runs
from corewatt.analysis.data.samples import power_of, samples_of
from corewatt.analysis.data.split import TrialSplit, inseparable, trial_split
from corewatt.analysis.data.work import PER_UNIT, count_name, with_units
from corewatt.analysis.gate.baseline import BaselineLike, read_baseline
from corewatt.analysis.gate.gate import Gate, core_layout
from corewatt.analysis.gate.limits import FailIf, read_limits, require_known
from corewatt.analysis.gate.outcome import GatedResult
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.rounds import block_means
from corewatt.analysis.studies.measure import checks
from corewatt.analysis.studies.measure.counts import with_counts_of_marks
from corewatt.analysis.studies.measure.figures import charts
from corewatt.analysis.studies.measure.ratios import RATIOS, set_against_first, titles
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.store.recording import Recording

_MEASURED = ["seconds", "mean_power_mw", "energy_j", "net_energy_j"]
_ESTIMATES = [*_MEASURED, "idle_power_mw", *PER_UNIT, *RATIOS.values()]
_OF_A_KIND = re.compile("[A-Z]_(energy_j|share_pct)")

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
    options={
        "per": f"{STUDY_OPTIONS['per']} Default: a command's only count.",
        **GATE_OPTIONS,
    },
    pools=False,
)


def measure(
    *inputs: Inputs,
    per: str | None = None,
    baseline: BaselineLike = None,
    fail_if: FailIf = None,
    where: Where = None,
    pool: bool = False,
) -> GatedResult:
    """Time, mean power, gross and net energy and the split between kinds of core, for each command.

    `per` adds the cost of one unit of that count. `fail_if` sets limits, such as `"energy_j>+5%"`, on the
    change from `baseline`, or else from the first command; the result's `gate` has the outcome.
    """
    gate = read_gate(baseline, fail_if, per)
    return gate.applied(ANALYSIS.run(_compute, open_inputs(inputs, where), pool, per), RATIOS)


def read_gate(baseline: BaselineLike, fail_if: FailIf, per: str | None) -> Gate:
    limits = read_limits(fail_if)
    require_known(limits, [*_ESTIMATES, *(each.key for each in limits if _OF_A_KIND.fullmatch(each.key))])
    return Gate(limits, read_baseline(baseline, lambda recordings: _despite_per(recordings, per)[0]))


def just_measured(path: Path, per: str | None, gate: Gate | None) -> tuple[GatedResult, Notice | None]:
    """A wrong `per` or an unlike baseline must not cost the runs. The notice is that of `per`."""
    result, unknown = _despite_per(open_inputs([path]), per)
    return (gate or Gate()).salvaged(result, RATIOS), unknown


def _despite_per(recordings: list[Recording], per: str | None) -> tuple[Result, Notice | None]:
    try:
        return ANALYSIS.run(_compute, recordings, False, per), None
    except UsageError as error:
        unknown = Notice("no-count", str(error))
    result = ANALYSIS.run(_compute, recordings, False, None)
    for group in result.results:
        group.warnings.append(unknown)
    return result, unknown


def _compute(recordings: list[Recording], per: str | None) -> Result:
    parts = [_measurement(each, f"{each.name}: " if len(recordings) > 1 else "", per) for each in recordings]
    groups = [group for part in parts for group in part.results]
    findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Result(groups, table, charts(groups), findings)


def _measurement(recording: Recording, prefix: str, per: str | None) -> Result:
    plain, counted_twice = with_counts_of_marks(read_costs([recording]))
    costs_for = cache(partial(_with_count, plain))
    runs = _command_runs(plain, prefix)
    scope = power_of(recording.whole).scope if runs.energy_j.notna().any() else None
    split = trial_split(recording) if scope and len(recording.kinds) > 1 else None
    own_warnings = [each for each in recording.warnings if each.code not in ALWAYS_PASSED_ON]
    shared = [*own_warnings, *counted_twice, *checks.machine_warnings(recording, plain.baselines[0])]
    counters = with_own_counters([recording], runs[["input", "run"]]).drop(columns=["input", "run"])
    groups, rivals, tables = [], [], []
    for name, whole in runs.groupby("command", sort=False):
        costs = costs_for(per or _only_count(whole))
        # A run of the pytest plugin repeats a short callable, and its figures are those of one call.
        calls = whole.details.iloc[0].get("calls")
        own = _for_each_call(
            costs.table.loc[whole.index].assign(command=name, counted=whole.counted), calls or 1
        )
        own = own.join(counters)
        rows = own[own.counted]
        group = _group(str(name), own, costs, scope)
        group.details |= {"cores": core_layout([recording])} | ({"calls": calls} if calls else {})
        group.warnings += checks.run_warnings(
            group.group, whole.seconds[whole.counted], samples_of(recording.whole).elapsed_s
        )
        group.warnings += [_explained(notice, recording, group) for notice in costs.caveats(rows)] + shared
        if split:
            _add_split(group, whole[whole.counted], split, calls or 1)
        groups.append(group)
        tables.append(own)
        # A command that never worked did not do the job, so it is no yardstick and no rival. Nor are tests,
        # which do different jobs.
        if not rows.failed.any() and not calls:
            rivals.append((group, rows))
    findings = set_against_first(rivals, plain) or [_summary(group) for group in groups]
    table = pd.concat(tables).sort_index() if tables else runs
    columns = ["command", "repeat", "start_s", *_MEASURED, "exit_code", "counted", "units", *PER_UNIT]
    columns += list(counters.columns)
    notes = [*scope_note([scope]), *explanation([each.estimates for each in groups])]
    return Result(
        groups,
        table[[each for each in columns if each in table]],
        findings=[*findings, *_never_timed(recording, prefix), *_own_findings(groups), *notes],
    )


def _with_count(costs: Costs, typed: str | None) -> Costs:
    if typed is None:
        return costs
    per = count_name(costs.recordings, costs.table, typed)
    return replace(costs, table=with_units(costs.recordings, costs.table, per), per=per)


def _only_count(runs: pd.DataFrame) -> str | None:
    names = {name for counts in runs.counts for name in counts}
    return names.pop() if len(names) == 1 else None


def _for_each_call(runs: pd.DataFrame, calls: int) -> pd.DataFrame:
    totals = runs.columns.intersection(["seconds", "energy_j", "net_energy_j", "units"])
    return runs.assign(**{key: runs[key] / calls for key in totals})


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
    medians = {key: max(float(rows[key].median()), 0.0) for key in estimates}
    if costs.per:
        # Apart from the rest, so that a run without a count does not change their intervals.
        each_unit = costs.estimates(block_means(rows[list(PER_UNIT)]), [0])
        estimates |= each_unit
        medians |= {key: max(float(rows[key].median()), 0.0) for key in each_unit}
    recorded = ["repeat", *_MEASURED, *(["units", *PER_UNIT] if costs.per else [])]
    if (baseline := costs.baselines[0]) and scope:
        estimates["idle_power_mw"] = baseline.power_mw
    details = {
        "command": stored.get("command", name),
        "parameters": stored.get("parameters", {}),
        **failure_details(runs.failed),
        "power_scope": scope,
        "runs": json.loads(rows[recorded].to_json(orient="records", double_precision=15)),
        "medians": medians,
        **({"per": costs.per} if costs.per else {}),
    }
    estimates |= own_estimates(rows)
    warnings = [*checks.failure_warnings(name, runs.exit_code), *children_warnings(name, estimates)]
    return GroupResult(name, len(rows), None, estimates, warnings, details)


def _add_split(group: GroupResult, rows: pd.DataFrame, split: TrialSplit, calls: int) -> None:
    found = split.estimates(rows)
    group.estimates |= {
        key: fitting.scaled(each, 1 / calls, "J") if each.unit == "J" else each for key, each in found.items()
    }
    group.warnings += split.warnings
    if found:
        group.details["split_estimated"] = any(notice.code == "estimated" for notice in split.warnings)
        vague = f"{group.group}: the data cannot separate the kinds of core, so its split is"
        group.warnings += [
            replace(notice, message=f"{vague} very rough. Its time and total energy are not affected.")
            for notice in inseparable([each for each in found.values() if each.unit == "%"])
        ]


def _explained(notice: Notice, recording: Recording, group: GroupResult) -> Notice:
    why = {
        "none": "--source none records timings alone.",
        "linux": "this Linux machine offers no package energy counter that this user may read "
        "(/sys/class/powercap).",
    }
    if notice.code == "no-power" and recording.source in why:
        lacking = "energy for the whole machine" if ENERGY in group.estimates else "energy"
        return replace(notice, message=f"There are times but no {lacking}: {why[recording.source]}")
    return notice


def _own_findings(groups: list[GroupResult]) -> list[str]:
    return list(filter(None, (own_sentence(each.group, each.estimates, None) for each in groups)))


def _summary(group: GroupResult) -> str:
    found = [
        f"{name} {group.estimates[key]}"
        for key, name in titles(group).items()
        if key in group.estimates and key in RATIOS
    ]
    return f"{group.group}: {', '.join(found)}."
