"""Recordings and power modes side by side, the CPU with the GPU, throttling and power caps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Unpack

import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.compare import together
from corewatt.analysis.analyses.compare.charts import charts, together_charts
from corewatt.analysis.analyses.compare.contrasts import Cell, contrast
from corewatt.analysis.analyses.compare.groups import compare_groups
from corewatt.analysis.analyses.compare.sentences import contrast_findings, contrast_notes, range_of_wholes
from corewatt.analysis.analyses.energy.study import By, EnergyColumn, GivenIdle, Per, Question, RailName
from corewatt.analysis.analyses.throttling import held_back
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.conditions import Condition, read_conditions
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import keys_in, listing
from corewatt.analysis.dataset.runs import failure_details, timed_work
from corewatt.analysis.dataset.selection import Selection
from corewatt.analysis.dataset.tabled import is_tabled
from corewatt.analysis.gate.baseline import (
    Baseline,
    GivenBaseline,
    read_baseline,
    saved_baseline,
)
from corewatt.analysis.gate.gate import Gate, core_layout
from corewatt.analysis.gate.limits import GivenLimits, read_limits, require_known
from corewatt.analysis.gate.outcome import GatedResult
from corewatt.analysis.inputs.machines import between_machines
from corewatt.analysis.inputs.names import input_names, shortened
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.option_help import STUDY_OPTIONS
from corewatt.analysis.registry import Choosing, analysis, meeting_needs, missing_data
from corewatt.analysis.result import GroupResult, InputInfo, Result, comparison_columns
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.model.wording import counted

_RECORD_WITH = "corewatt sweep power-modes --change-power-mode -o REC"


@analysis(
    "Side by side",
    record_with=_RECORD_WITH,
    method=(
        "Each recording is a condition, or one for each power mode in it. A workload that several ran is "
        "averaged over its repeats and set against the first of them, with intervals on the difference and "
        "the ratio. Verdicts need repeats on both sides, and are corrected together. Conditions that share "
        "no workload are compared as wholes. Each is also searched for throttling."
    ),
    estimates={
        **estimate_help.COST,
        **estimate_help.RAILS,
        **estimate_help.PER_UNIT,
        **estimate_help.WORK,
        "rate": "Without --by: a workload's work a second",
        "power_mw, RAIL_power_mw, total_active_pct": "Without --by: means over steady samples",
        "freq_mhz, gpu_freq_mhz": "The same, for the fastest cores and the GPU",
        "cpu_speed_ratio, gpu_speed_ratio": "Each one's speed beside the other, against its speed alone",
        **estimate_help.COMPARED,
        **estimate_help.THROTTLING,
    },
    pools=False,
    charts={
        "power": "Power, side by side",
        "speed": "Work rate against the first condition",
        "seconds": "Time, side by side",
        "energy": "Energy, side by side",
        "frequency": "Frequency, side by side",
        "cpu-gpu": "CPU and GPU power, alone and together",
        "ratios": "With --by, each group against the reference",
        **estimate_help.STUDY_CHARTS,
    },
)
def compare(
    *inputs: Inputs,
    by: By = None,
    against: Annotated[str | float | None, STUDY_OPTIONS["against"]] = None,
    match: Annotated[str | Sequence[str] | None, STUDY_OPTIONS["match"]] = None,
    per: Per = None,
    idle: GivenIdle = None,
    rail: RailName = None,
    energy: EnergyColumn = None,
    baseline: GivenBaseline = None,
    fail_if: GivenLimits = None,
    **shared: Unpack[Choosing],
) -> GatedResult:
    """Groups of runs, recordings or power modes side by side; also CPU with GPU, throttling and power caps.

    With `by`, each value of a factor is a group, which has the estimates of `energy` and is set against the
    group `against`, or else the first. It is compared within each value of the factors in `match`, or else of
    all others that were varied. `per`, `idle`, `rail` and `energy` are as for `energy`; without `by`, they
    make each input a group, or each label of a lone input. A table of runs that has only times is compared
    by those.

    `fail_if` sets limits, such as `"energy_j>+5%"`, on each group's change from its namesake in `baseline`,
    or else from the reference. The result's `gate` has the outcome.

    With `by`, a group's `details` also hold `reference`, `verdicts`, `matched_by`, `matched_runs`,
    `unmatched`, `order_confounded` and `throttled_runs`. `smallest_shown` is the least change that such runs
    would show four times in five. The first group's hold any `drift` and `trend`.
    """
    bounds, saved = read_limits(fail_if), saved_baseline(baseline)
    data, question = Dataset.of(inputs), Question.of(by, per, idle, rail, energy)
    pool = shared.get("pool", False)
    question = replace(question, match=keys_in(match, "--match"))
    if baseline is not None and not question.by:
        question = replace(question, by=_grouping_of(saved))
    result = _answer(data, question, against, pool)
    side_by_side = question == Question() and not is_tabled(data)
    if side_by_side and not {each.key for each in bounds} <= set(_keys(result)):
        # Logs side by side have no energy for each run, and a lone recording has no sides. Groups have both.
        grouped = _answer(data, replace(question, by=_usual_grouping(data)), against, pool)
        if grouped.supported:
            result, side_by_side = grouped, False
    if result.supported:
        require_known(bounds, _keys(result))
    chosen = Selection(shared.get("where"))
    earlier = saved or read_baseline(baseline, lambda given: _answer(chosen.of(given), question, None, pool))
    return Gate(bounds, earlier, _unfinished(data) if side_by_side and bounds else ()).applied(result)


def _unfinished(data: Dataset) -> list[GroupResult]:
    """Each input's workloads that have a run which failed or was interrupted."""
    found = []
    for recording, side in zip(data, input_names(data), strict=True):
        if recording.is_plain_log:
            continue
        for name, own in timed_work(recording.alone.runs).groupby("name", sort=False):
            if not own.finished.all():
                found.append(GroupResult(f"{side}: {name}", len(own), details=failure_details(~own.finished)))
    return found


def _answer(data: Dataset, question: Question, against: object, pool: bool) -> Result:
    """With its inputs described, since a gate checks their machines."""
    if is_tabled(data) and len(data) == 1 and not question.by:
        known = listing(list(data.runs.factors.iloc[0]))
        raise UsageError(
            f"{data[0].name} is a table of runs. Name the column to compare by, with --by: {known}."
        )
    if question == Question() and not is_tabled(data):
        sides = _side_by_side(data, against)
        if len(data) == 1 and data.runs.label[data.runs.role == "command"].nunique() > 1:
            sides.notes.insert(0, "To compare its commands, use `corewatt analyze measure`.")
        return replace(sides, inputs=list(map(InputInfo.of, data)))
    question = replace(question, by=question.by or _usual_grouping(data))
    usable, lacks = meeting_needs(data, needs.ENERGY)
    result = compare_groups(usable, question, against, pool) if usable else Result.without_estimates([])
    cores = core_layout(data)
    for group in result.results:
        group.warnings += [missing_data(lack, _RECORD_WITH) for lack in lacks]
        group.details |= {"cores": cores} if cores else {}
    return replace(result, inputs=list(map(InputInfo.of, usable or data)))


def _usual_grouping(data: Dataset) -> tuple[str, ...]:
    return ("input" if len(data) > 1 else "label",)


def _grouping_of(saved: Baseline | None) -> tuple[str, ...]:
    """That which gives the baseline's names: its own factors, none for sides, or else labels."""
    details = saved.result.results[0].details if saved and saved.result.results else {}
    return () if "side" in details else tuple(details.get("factors") or ["label"])


def _keys(result: Result) -> list[str]:
    return list(dict.fromkeys(key for group in result.results for key in group.estimates))


def _side_by_side(data: Dataset, against: object) -> Result:
    conditions = read_conditions(data, against)
    cells = contrast(conditions)
    pairs = [group for condition in conditions for group in together.together(condition)]
    limited = held_back(conditions)
    sides = [cell.result() for cell in cells]
    for side, cell in zip(sides, cells, strict=True):
        side.details["power_scope"] = cell.condition.power_scope
    groups = [*sides, *pairs, *limited.results]
    notices = _caveats(conditions, cells)
    if not groups:
        return Result(
            [GroupResult("all", warnings=[*notices, _nothing_in_common(conditions)])],
            notes=limited.notes,
        )
    groups[0] = replace(groups[0], warnings=[*groups[0].warnings, *notices])
    short = shortened(data)
    answers = [
        *contrast_findings(cells, short),
        *range_of_wholes(cells, short),
        *limited.answers,
        *together.findings(pairs),
    ]
    notes = [*contrast_notes(cells), *limited.notes]
    table = _table(cells) if cells else Result(groups).estimates.drop(columns="r2")
    figures = [*charts(cells, short), *together_charts(pairs, conditions)]
    return Result(groups, table, figures, answers, notes)


def _nothing_in_common(conditions: Sequence[Condition]) -> Notice:
    if len(conditions) == 1:
        return missing_data(
            f"{conditions[0].name} has no stretch that can be searched for throttling, and nothing to be "
            "compared with: give a second input, or one with several power modes.",
            _RECORD_WITH,
        )
    return Notice(
        "missing-data",
        "The inputs have neither telemetry nor a workload in common. Run the same plan for each, such as "
        "`corewatt sweep compression-scaling -o REC`.",
    )


def _caveats(conditions: Sequence[Condition], cells: Sequence[Cell]) -> list[Notice]:
    data = list({id(condition.recording): condition.recording for condition in conditions}.values())
    problems = (each.power.problem for each in data if each.count("samples"))
    notices = [problem for problem in problems if problem]
    if len({each.contents for each in data}) < len(data):
        notices.append(Notice("duplicate-input", "The same data was given more than once."))
    notices += between_machines(cell.condition.recording for cell in cells if "power_mw" in cell.means)
    compared = {cell.ran or cell.workload for cell in cells}
    ran = {
        name
        for condition in conditions
        if len(condition.trials)
        for name in condition.trials.workload.dropna()
    }
    if ran & compared and (alone := sorted(ran - compared)):
        message = (
            f"Left out, because they finished in only one condition: "
            f"{counted(len(alone), 'workload')}, such as {alone[0]}."
        )
        notices.append(Notice("unmatched-work", message))
    return notices


def _table(cells: Sequence[Cell]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "workload": cell.workload,
            "side": cell.condition.name,
            "quantity": name,
            "n": cell.n,
            **{
                key: value for key, value in mean.to_dict().items() if key in ("value", "low", "high", "unit")
            },
            **comparison_columns(group, name),
            "basis": mean.basis,
            "verdict": cell.verdicts.get(name),
        }
        for cell, group in zip(cells, map(Cell.result, cells), strict=True)
        for name, mean in cell.means.items()
    )
