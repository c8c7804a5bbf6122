"""Recordings and power modes side by side, the CPU with the GPU, throttling and power caps."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.definition import Analysis, between_machines
from corewatt.analysis.core.gate_options import GATE_OPTIONS
from corewatt.analysis.core.result import GroupResult, Result, as_columns
from corewatt.analysis.data.idle import Idle
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.names import input_names, shortened
from corewatt.analysis.data.runs import failure_details, read_runs, timed_work
from corewatt.analysis.data.samples import power_of
from corewatt.analysis.data.study import OPTIONS, By, Question
from corewatt.analysis.gate.baseline import Baseline, BaselineLike, read_baseline, saved_baseline
from corewatt.analysis.gate.gate import Gate, core_layout
from corewatt.analysis.gate.limits import FailIf, read_limits, require_known
from corewatt.analysis.gate.outcome import GatedResult
from corewatt.analysis.studies.compare import together
from corewatt.analysis.studies.compare.charts import charts
from corewatt.analysis.studies.compare.conditions import Condition, read_conditions
from corewatt.analysis.studies.compare.contrasts import Cell, contrast
from corewatt.analysis.studies.compare.groups import METHOD, compare_groups
from corewatt.analysis.studies.compare.limits import all_clear, limits, unsearched
from corewatt.analysis.studies.compare.sentences import MOST_SENTENCES, contrast_findings
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

ANALYSIS = Analysis(
    "compare",
    "Side by side",
    needs=[],
    record_with="corewatt sweep power-modes --change-power-mode -o REC",
    method=(
        "Each recording is a condition, or one for each power mode in it. A workload that several ran is "
        "averaged over its repeats and set against the first of them, with intervals on the difference and "
        "the ratio. Verdicts need repeats on both sides, and are corrected together. Conditions that share "
        "no workload are compared as wholes. Each is also searched for thermal pressure, a lasting fall in "
        "the frequency of the fastest cores or the GPU, and unlike loads that stop at one power."
    ),
    options={"by": OPTIONS["by"], "against": "The group that the others are set against. Default: the first."}
    | OPTIONS
    | GATE_OPTIONS,
    pools=False,
)


def compare(
    *inputs: Inputs,
    by: By = None,
    against: str | float | None = None,
    per: str | None = None,
    idle: Idle | None = None,
    rail: str | None = None,
    baseline: BaselineLike = None,
    fail_if: FailIf = None,
    where: Where = None,
    pool: bool = False,
) -> GatedResult:
    """Groups of runs, recordings or power modes side by side; also CPU with GPU, throttling and power caps.

    With `by`, each value of a factor is a group, which has the estimates of `energy` and is set against the
    group `against`, or else the first. `per`, `idle` and `rail` are as for `energy`; without `by`, they
    make each input a group, or each label of a lone input.

    `fail_if` sets limits, such as `"energy_j>+5%"`, on each group's change from its namesake in `baseline`,
    or else from the reference. The result's `gate` has the outcome.
    """
    bounds, saved = read_limits(fail_if), saved_baseline(baseline)
    recordings, question = open_inputs(inputs, where), Question.of(by, per, idle, rail)
    if baseline is not None and not question.by:
        question = replace(question, by=_grouping_of(saved))
    result = _answer(recordings, question, against, pool)
    side_by_side = question == Question()
    if side_by_side and not {each.key for each in bounds} <= set(_keys(result)):
        # Logs side by side have no energy for each run, and a lone recording has no sides. Groups have both.
        grouped = _answer(recordings, replace(question, by=_usual_grouping(recordings)), against, pool)
        if grouped.supported:
            result, side_by_side = grouped, False
    if result.supported:
        require_known(bounds, _keys(result))
    earlier = saved or read_baseline(
        baseline, lambda given: _answer(open_inputs(given, where), question, None, pool)
    )
    return Gate(bounds, earlier, _unfinished(recordings) if side_by_side and bounds else ()).applied(result)


def _unfinished(recordings: Sequence[Recording]) -> list[GroupResult]:
    """Each input's workloads that have a run which failed or was interrupted."""
    found = []
    for recording, side in zip(recordings, input_names(recordings), strict=True):
        for name, own in timed_work(read_runs([recording])).groupby("name", sort=False):
            if not own.finished.all():
                found.append(GroupResult(f"{side}: {name}", len(own), details=failure_details(~own.finished)))
    return found


def _answer(recordings: list[Recording], question: Question, against: object, pool: bool) -> Result:
    if question == Question():
        return ANALYSIS.run(_compute, recordings, pool, against)
    question = replace(question, by=question.by or _usual_grouping(recordings))
    of_groups = replace(ANALYSIS, needs=[needs.SAMPLES, needs.POWER], method=METHOD)
    result = of_groups.run(compare_groups, recordings, pool, question, against, pool)
    if cores := core_layout(recordings):
        for group in result.results:
            group.details["cores"] = cores
    return result


def _usual_grouping(recordings: Sequence[Recording]) -> tuple[str, ...]:
    return ("input" if len(recordings) > 1 else "label",)


def _grouping_of(saved: Baseline | None) -> tuple[str, ...]:
    """That which gives the baseline's names: its own factors, none for sides, or else labels."""
    details = saved.result.results[0].details if saved and saved.result.results else {}
    return () if "side" in details else tuple(details.get("factors") or ["label"])


def _keys(result: Result) -> list[str]:
    return list(dict.fromkeys(key for group in result.results for key in group.estimates))


def _compute(recordings: list[Recording], against: object) -> Result:
    conditions = read_conditions(recordings, against)
    cells = contrast(conditions)
    pairs = [group for condition in conditions for group in together.together(condition)]
    limited = [group for condition in conditions if (group := limits(condition))]
    sides = [cell.result() for cell in cells]
    for side, cell in zip(sides, cells, strict=True):
        side.details["power_scope"] = cell.condition.power_scope
    groups = [*sides, *pairs, *(each for each in limited if each.estimates)]
    notices = _caveats(conditions, cells)
    if not groups:
        return Result(
            [GroupResult("all", warnings=[*notices, _nothing_in_common(conditions)])],
            findings=list(unsearched(limited)),
        )
    groups[0] = replace(groups[0], warnings=[*groups[0].warnings, *notices])
    contrasted = contrast_findings(cells)
    findings = [
        *contrasted[:1],
        *(sign.message for group in limited for sign in group.warnings),
        *contrasted[1:],
        *map(together.describe, pairs[:MOST_SENTENCES]),
        *all_clear(limited),
        *unsearched(limited),
    ]
    table = _table(cells) if cells else Result(groups).estimates.drop(columns="r2")
    return Result(groups, table, charts(cells, pairs, shortened(recordings)), findings)


def _nothing_in_common(conditions: Sequence[Condition]) -> Notice:
    if len(conditions) == 1:
        return ANALYSIS.lacking(
            f"{conditions[0].name} has no stretch that can be searched for throttling, and nothing to be "
            "compared with: give a second input, or one with several power modes."
        )
    return Notice(
        "missing-data",
        "The inputs have neither telemetry nor a workload in common. Run the same plan for each, such as "
        "`corewatt sweep compression-scaling -o REC`.",
    )


def _caveats(conditions: Sequence[Condition], cells: Sequence[Cell]) -> list[Notice]:
    recordings = list({id(condition.recording): condition.recording for condition in conditions}.values())
    problems = (power_of(each).problem for each in recordings if each.count("samples"))
    notices = [problem for problem in problems if problem]
    if len({each.contents for each in recordings}) < len(recordings):
        notices.append(Notice("duplicate-input", "The same data was given more than once."))
    notices += between_machines(cell.condition.recording for cell in cells if "power_mw" in cell.means)
    compared = {cell.ran or cell.workload for cell in cells}
    ran = {
        name
        for condition in conditions
        for name in condition.trials.workload[condition.trials.role != "detected"].dropna()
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
            **{key: value for key, value in asdict(mean).items() if key != "basis"},
            **as_columns("difference", cell.differences.get(name)),
            **as_columns("ratio", cell.ratios.get(name)),
            "basis": mean.basis,
            "verdict": cell.verdicts.get(name),
        }
        for cell in cells
        for name, mean in cell.means.items()
    )
