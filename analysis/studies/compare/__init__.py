"""Recordings and power modes side by side, the CPU with the GPU, throttling and power caps."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import cycle

import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis, hardware
from corewatt.analysis.core.result import Estimate, GroupResult, Result
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.samples import power_of
from corewatt.analysis.figures import style
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.studies.compare import together
from corewatt.analysis.studies.compare.conditions import Condition, read_conditions
from corewatt.analysis.studies.compare.contrasts import QUANTITIES, Cell, contrast
from corewatt.analysis.studies.compare.limits import all_clear, limits, unsearched
from corewatt.analysis.studies.compare.sentences import MOST_SENTENCES, contrast_findings
from corewatt.collector.model.errors import Notice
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
    pools=False,
)


def compare(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """Recordings or power modes side by side; also CPU with GPU, throttling and power caps."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    conditions = read_conditions(recordings)
    cells = contrast(conditions)
    pairs = [group for condition in conditions for group in together.together(condition)]
    limited = [group for condition in conditions if (group := limits(condition))]
    groups = [*(cell.result() for cell in cells), *pairs, *(each for each in limited if each.estimates)]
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
    return Result(groups, table, _charts(cells, pairs), findings)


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
    powered = dict.fromkeys(hardware(cell.condition.recording) for cell in cells if "power_mw" in cell.means)
    if len(powered) > 1:
        message = (
            f"Apple calls its power figures estimates, not meant for comparing devices: {'; '.join(powered)}."
        )
        notices.append(Notice("unlike-machines", message))
    compared = {cell.ran or cell.workload for cell in cells}
    ran = {
        name
        for condition in conditions
        for name in condition.trials.workload[condition.trials.role != "detected"].dropna()
    }
    if ran & compared and (alone := sorted(ran - compared)):
        message = (
            f"Left out, because only one condition ran them: {len(alone)} workloads, such as {alone[0]}."
        )
        notices.append(Notice("unmatched-work", message))
    return notices


def _table(cells: Sequence[Cell]) -> pd.DataFrame:
    def columns(prefix: str, estimate: Estimate | None) -> dict[str, float | None]:
        names = {"value": prefix, "low": f"{prefix}_low", "high": f"{prefix}_high"}
        return {column: getattr(estimate, key, None) for key, column in names.items()}

    return pd.DataFrame(
        {
            "workload": cell.workload,
            "side": cell.condition.name,
            "quantity": name,
            "n": cell.n,
            **{key: value for key, value in asdict(mean).items() if key != "basis"},
            **columns("difference", cell.differences.get(name)),
            **columns("ratio", cell.ratios.get(name)),
            "basis": mean.basis,
            "verdict": cell.verdicts.get(name),
        }
        for cell in cells
        for name, mean in cell.means.items()
    )


def _charts(cells: Sequence[Cell], pairs: Sequence[GroupResult]) -> list[Chart]:
    conditions = dict.fromkeys(cell.condition.name for cell in cells)
    colours = dict(zip(conditions, cycle(style.CONDITIONS)))
    charts = []
    for name in ("power_mw", "seconds", "energy_j", "freq_mhz"):
        title, unit = QUANTITIES[name]
        # A mean that is set against no other, such as an Intel Mac's package power, gets no bar.
        against = [cell for cell in cells if name in cell.differences]
        drawn = {id(each) for cell in against for each in (cell, cell.reference)}
        bars = [(cell.workload, cell.condition.name, cell.means[name]) for cell in cells if id(cell) in drawn]
        file_name = name.partition("_")[0].replace("freq", "frequency")
        charts += bar_chart(
            file_name,
            f"{title.capitalize()}, side by side",
            f"{title.capitalize()} ({unit})",
            bars,
            colours=colours,
        )
    speeds = [
        (cell.workload, cell.condition.name, cell.ratios["rate"]) for cell in cells if "rate" in cell.ratios
    ]
    charts[1:1] = bar_chart(
        "speed",
        "Work rate against the first condition",
        "Ratio of work rates",
        speeds,
        colours=colours,
        mark=1.0,
    )
    rails = {"cpu_power_mw": "CPU", "gpu_power_mw": "GPU"}
    shares = [
        (", ".join(group.details.values()), rail, group.estimates[name])
        for group in pairs
        for name, rail in rails.items()
        if name in group.estimates
    ]
    looks = {"CPU": style.CPU, "GPU": style.GPU}
    return charts + bar_chart("cpu-gpu", together.GROUP, "Power (mW)", shares, colours=looks)
