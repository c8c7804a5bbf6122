"""The time and energy of measured commands, and how each compares with the first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Unpack

import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.cluster_power.split import TrialSplit, inseparable, trial_split
from corewatt.analysis.analyses.energy import findings
from corewatt.analysis.analyses.energy.verdicts import comparison_finding
from corewatt.analysis.analyses.measure import checks, output
from corewatt.analysis.analyses.measure.charts import CHART_NAMES, charts, quantities
from corewatt.analysis.analyses.measure.counts import with_counts_of_marks
from corewatt.analysis.analyses.measure.questions import note_precision, stopping_details, why_it_stopped
from corewatt.analysis.dataset.cost import Costs, read_costs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.needs import Need
from corewatt.analysis.dataset.own_counters import (
    ENERGY,
    children_warnings,
    explanation,
    own_estimates,
    own_sentence,
    with_own_counters,
)
from corewatt.analysis.dataset.runs import failure_details
from corewatt.analysis.dataset.work import count_name, with_units
from corewatt.analysis.gate.baseline import BaselineLike, GivenBaseline, read_baseline
from corewatt.analysis.gate.gate import Gate, core_layout
from corewatt.analysis.gate.limits import FailIf, GivenLimits, read_limits, require_known
from corewatt.analysis.gate.outcome import GatedResult
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.option_help import STUDY_OPTIONS
from corewatt.analysis.quantities import PER_UNIT, with_margin
from corewatt.analysis.registry import ALWAYS_PASSED_ON, Shared, analysis, meeting_needs, missing_data
from corewatt.analysis.result import SHORT_NAMES, Finding, GroupResult, InputInfo, Result, set_against
from corewatt.analysis.tables import records
from corewatt.collector.experiments.measure_commands import Candidate, reference_among
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.model.masking import masked
from corewatt.collector.store.recording import Recording

_MEASURED = ["seconds", "mean_power_mw", "energy_j", "net_energy_j"]
_EXTREMES = {"least": "min", "greatest": "max"}
_RECORD_WITH = "corewatt measure 'CMD A' 'CMD B' -o REC"
_COMPARED = ["seconds", "energy_j", "net_energy_j", *PER_UNIT]
_OF_A_KIND = re.compile("[A-Z]_(energy_j|share_pct)")

_COMMANDS = Need(
    "measured commands", lambda recording: bool((recording.read("runs", ["role"]).role == "command").any())
)


@analysis(
    "Time and energy of commands",
    record_with=_RECORD_WITH,
    method=(
        "Every sample that overlaps a run counts whole, less idle power for the part outside it. Net energy "
        "also takes off idle power for the run itself. Intervals come from the scatter between blocks of "
        "consecutive runs, and include the idle baseline's own uncertainty. Each command is compared with "
        "the first, round by round, which cancels drift that falls on both."
    ),
    estimates={
        **estimate_help.COST,
        "cpu_s": "CPU time, with that of the children that the command waited for",
        "idle_power_mw": "The baseline",
        "KIND_energy_j, KIND_share_pct": "CPU energy by kind of core, estimated from macOS 13",
        **estimate_help.PER_UNIT,
        **estimate_help.COMPARED,
        "time_ratio, energy_ratio, net_energy_ratio": "The ratios of the means of time and energy",
        **estimate_help.OWN,
    },
    pools=False,
    charts={
        "energy": "Each command's energy",
        "time": "Each command's time",
        "per-unit": "Energy for one unit of work",
        "curve": "Cost against a numeric parameter",
        "energy-curve": "Energy against it, where curve shows something else",
        "time-curve": "Time against it, where curve shows something else",
    },
)
def measure(
    *inputs: Inputs,
    per: Annotated[
        str | None, f"{STUDY_OPTIONS['per']} Default: as measured, or a command's only count."
    ] = None,
    against: Annotated[
        str | None, "The command to compare the others with. Default: the one that `measure` did."
    ] = None,
    baseline: GivenBaseline = None,
    fail_if: GivenLimits = None,
    **shared: Unpack[Shared],
) -> GatedResult:
    """Time, mean power, gross and net energy and the split between kinds of core, for each command.

    `per` adds the cost of one unit of that count. `fail_if` sets limits, such as `"energy_j>+5%"`, on the
    change from `baseline`, or else from the reference; the result's `gate` has the outcome.

    A group's `details` hold its `command`, `parameters`, `runs`, `failed_runs`, `disturbed_runs`, `medians`,
    `least`, `greatest`, `calls` in a run, `power_scope`, `reference` and `verdicts`. `always_failed` says
    that the figures are those of failing runs. `peak_memory_bytes` is the largest resident size of any one
    process. Unless the number of runs was fixed, `stopping` has the `reason`, the `rounds`, the `looks` and
    any `runs_needed`.
    """
    gate = read_gate(baseline, fail_if, per)
    data, lacks = meeting_needs(Dataset.of(inputs), [_COMMANDS])
    parts = [
        _measurement(recording, f"{recording.name}: " if len(data) > 1 else "", per, against)
        for recording in data
    ]
    groups = [group for part in parts for group in part.results]
    result = Result(
        groups or [GroupResult("all")],
        pd.concat([part.table for part in parts], ignore_index=True) if parts else pd.DataFrame(),
        charts(groups),
        [answer for part in parts for answer in part.answers],
        [note for part in parts for note in part.notes],
        inputs=list(map(InputInfo.of, data)),
    )
    if not groups and not lacks:
        lacks.append("The data holds no command that ran to its end.")
    for group in result.results:
        group.warnings += [missing_data(lack, _RECORD_WITH) for lack in lacks]
    result.summary = output.summary(result) if groups else None
    return gate.applied(result)


def read_gate(baseline: BaselineLike, fail_if: FailIf, per: str | None) -> Gate:
    limits = read_limits(fail_if)
    against = [f"{key}_{ending}" for key in _COMPARED for ending in ("ratio", "typical_ratio", "difference")]
    of_a_kind = [limit.key for limit in limits if _OF_A_KIND.fullmatch(limit.key)]
    require_known(limits, [*_MEASURED, "cpu_s", "idle_power_mw", *PER_UNIT, *against, *of_a_kind])
    return Gate(limits, read_baseline(baseline, lambda recordings: despite_per(recordings, per)[0]))


def just_measured(path: Path, per: str | None, gate: Gate | None) -> tuple[GatedResult, Notice | None]:
    """A wrong `per` or an unlike baseline must not cost the runs. The notice is that of `per`."""
    result, unknown = despite_per(Dataset.of([path]), per)
    return (gate or Gate()).salvaged(result), unknown


def despite_per(recordings: Sequence[Recording], per: str | None) -> tuple[Result, Notice | None]:
    try:
        return measure(recordings, per=per), None
    except UsageError as error:
        unknown = Notice("no-count", str(error))
    result = measure(recordings)
    for group in result.results:
        group.warnings.append(unknown)
    return result, unknown


def _measurement(recording: Input, prefix: str, per: str | None, against: str | None) -> Result:
    plain, counted_twice = with_counts_of_marks(read_costs(recording.alone))
    costs_for = cache(partial(_with_count, plain))
    runs = _command_runs(plain, prefix)
    scope = recording.whole.power.scope if runs.energy_j.notna().any() else None
    split = trial_split(recording) if scope and len(recording.kinds) > 1 else None
    own_warnings = [each for each in recording.warnings if each.code not in ALWAYS_PASSED_ON]
    of_them_all = [*own_warnings, *counted_twice, *checks.machine_warnings(recording, plain.baselines[0])]
    usage = checks.usage_of(recording, runs)
    counters = with_own_counters(recording.alone, runs[["input", "run"]]).drop(columns=["input", "run"])
    groups, rivals, tables = [], [], []
    for name, whole in runs.groupby("command", sort=False):
        costs = costs_for(per or _count_as_measured(plain, whole) or _only_count(whole))
        calls = int(whole.calls.iloc[0])
        own = costs.table.loc[whole.index].assign(command=name, counted=whole.counted).join(usage)
        # The counters of a command that is repeated are those of the shell that repeats it.
        own = own.join(counters) if calls == 1 else own
        rows = own[own.counted]
        group = _group(str(name), own, costs, scope)
        group.details |= {"cores": core_layout([recording])}
        group.warnings += checks.run_warnings(
            group.group,
            whole.seconds[whole.counted],
            calls,
            recording.whole.sound_samples.elapsed_s.to_numpy(),
        )
        group.warnings += [
            _explained(notice, recording, group) for notice in costs.caveats(rows)
        ] + of_them_all
        if split:
            _add_split(group, whole[whole.counted], split, calls)
        groups.append(group)
        tables.append(own)
        # A command that never worked did not do the job, so it is no yardstick and no rival. Nor are tests,
        # which do different jobs.
        if not rows.failed.any() and not group.details.get("is_test"):
            rivals.append(group)
    if rivals:
        reference = _reference(rivals, groups, against, runs)
        rivals.sort(key=lambda group: group is not reference)
    _set_against_first(rivals)
    answers = list(_answers(groups, rivals))
    if answers and (why := why_it_stopped(groups)):
        # Early among the details, which a screen cuts from the end.
        answers[0] = replace(answers[0], more=[*answers[0].more[:1], *why, *answers[0].more[1:]])
    table = pd.concat(tables).sort_index() if tables else runs
    columns = [
        "command",
        "repeat",
        "start_s",
        *_MEASURED,
        *usage.columns,
        "exit_code",
        "counted",
        "units",
        *PER_UNIT,
    ]
    columns += list(counters.columns)
    return Result(
        groups,
        table[[each for each in columns if each in table]],
        answers=answers,
        notes=[
            *_never_timed(recording, prefix),
            *_repeated(groups),
            *_own_findings(groups),
            *explanation([group.estimates for group in groups]),
        ],
    )


def _reference(
    rivals: list[GroupResult], groups: list[GroupResult], against: str | None, runs: pd.DataFrame
) -> GroupResult:
    """The one that is asked for, or was when it was measured.

    Failing that, or if it never worked, the first.
    """
    if against is None:
        wanted = {
            name for name, facts in zip(runs.command, runs.details, strict=True) if facts.get("is_reference")
        }
    else:
        told = [
            Candidate(group.group, group.details["command"], parameters=group.details["parameters"])
            for group in groups
        ]
        wanted = {reference_among(told, masked(against)).name}
    return next((group for group in rivals if group.group in wanted), rivals[0])


def _repeated(groups: list[GroupResult]) -> Iterator[str]:
    if any(group.details.get("calls", 1) > 1 for group in groups):
        yield "What is too short to measure was repeated within each run, and its figures are for one call."


def _set_against_first(rivals: list[GroupResult]) -> None:
    if len(rivals) < 2:
        return
    first, *others = rivals
    # A cost for each unit compares only with one for the same unit.
    for_whole_runs = replace(
        first, estimates={key: first.estimates[key] for key in first.estimates if key not in PER_UNIT}
    )
    pairs = [
        (group, first if group.details.get("per") == first.details.get("per") else for_whole_runs)
        for group in others
    ]
    for group in others:
        group.details["reference"] = first.group
    set_against(pairs, _COMPARED, leading=quantities(rivals)[0].key)
    for group in others:
        note_precision(group)
        group.estimates = {SHORT_NAMES.get(key, key): estimate for key, estimate in group.estimates.items()}


def _answers(groups: list[GroupResult], rivals: list[GroupResult]) -> Iterator[Finding]:
    if not groups:
        return
    leading, *others = quantities(rivals or groups)
    caveat = findings.scope_caveat(groups) or "There was no power reading, so there are only times."
    if len(rivals) > 1:
        question = f"Which command takes the least {leading.title}?"
        for quantity in [leading, *others]:
            chart = CHART_NAMES[quantity.key]
            if finding := comparison_finding(rivals, quantity, chart, question, caveat):
                yield finding
        return
    for group in groups:
        if leading.key != "seconds" and leading.key in group.estimates:
            cost = findings.cost_sentence(group.group, group, leading)
        else:
            cost = f"{group.group} took {with_margin(group.estimates['seconds'])}."
        yield Finding(cost, CHART_NAMES[leading.key], [], caveat, "What does the command cost?", "groups")


def _with_count(costs: Costs, typed: str | None) -> Costs:
    if typed is None:
        return costs
    per = count_name(costs.data, costs.table, typed)
    return replace(costs, table=with_units(costs.data, costs.table, per), per=per)


def _count_as_measured(costs: Costs, runs: pd.DataFrame) -> str | None:
    """That of `measure --per`, unless it was a slip."""
    typed = runs.details.iloc[0].get("per")
    try:
        return count_name(costs.data, costs.table, typed) if typed else None
    except UsageError:
        return None


def _only_count(runs: pd.DataFrame) -> str | None:
    names = {name for counts in runs.counts for name in counts}
    return names.pop() if len(names) == 1 else None


def _never_timed(recording: Input, prefix: str) -> list[str]:
    """A command with no whole run has no group, and so nowhere to carry a warning."""
    runs = recording.alone.runs.query("role == 'command'")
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
    stored, is_disturbed = runs.details.iloc[0], checks.disturbed(rows)
    estimates = costs.estimates(rows, [*_MEASURED, "cpu_s", *PER_UNIT])
    extremes = {
        end: {key: max(float(rows[key].agg(how)), 0.0) for key in estimates} for end, how in _EXTREMES.items()
    }
    medians = {key: max(float(rows[key].median()), 0.0) for key in estimates}
    recorded = ["repeat", *_MEASURED, "cpu_s", "other_cpu_s", *(["units", *PER_UNIT] if costs.per else [])]
    if (baseline := costs.baselines[0]) and scope:
        estimates["idle_power_mw"] = baseline.power_mw
    details = {
        "command": stored.get("command", name),
        "parameters": stored.get("parameters", {}),
        **failure_details(runs.failed),
        "power_scope": scope,
        "runs": records(rows[recorded]),
        "medians": medians,
        **extremes,
        "peak_memory_bytes": int(peak) if (peak := rows.peak_memory_bytes.max()) > 0 else None,
        "disturbed_runs": rows["repeat"][is_disturbed].astype(int).tolist(),
        **stopping_details(stored, runs["repeat"].nunique()),
        **({"calls": stored["calls"]} if "calls" in stored else {}),
        # A test of the pytest plugin has calls, and no command.
        **({"is_test": True} if "calls" in stored and "command" not in stored else {}),
        **({"per": costs.per} if costs.per else {}),
    }
    estimates |= own_estimates(rows)
    warnings = [
        *checks.failure_warnings(name, runs),
        *checks.disturbance_warnings(name, rows, is_disturbed),
        *children_warnings(name, estimates),
    ]
    return GroupResult(name, len(rows), None, estimates, warnings, details)


def _add_split(group: GroupResult, rows: pd.DataFrame, split: TrialSplit, calls: int) -> None:
    found = split.estimates(rows)
    group.estimates |= {
        key: each.scaled(1 / calls, "J") if each.unit == "J" else each for key, each in found.items()
    }
    group.warnings += split.warnings
    if found:
        group.details["split_estimated"] = any(notice.code == "estimated" for notice in split.warnings)
        vague = f"{group.group}: the data cannot separate the kinds of core, so its split is"
        group.warnings += [
            replace(notice, message=f"{vague} very rough. Its time and total energy are not affected.")
            for notice in inseparable([each for each in found.values() if each.unit == "%"])
        ]


def _explained(notice: Notice, recording: Input, group: GroupResult) -> Notice:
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
