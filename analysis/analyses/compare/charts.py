"""The figures of conditions side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from corewatt.analysis.analyses.compare import together
from corewatt.analysis.analyses.compare.contrasts import Cell
from corewatt.analysis.analyses.compare.titles import chart_title
from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.labels import where_distinct, without_amounts
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.rows import Colours, row_chart
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.result import GroupResult

CHART_NAMES = {
    "power_mw": "power",
    "rate": "speed",
    "seconds": "seconds",
    "energy_j": "energy",
    "freq_mhz": "frequency",
}
#: These compare only where the amount of work is the same.
TOTALS = ("seconds", "energy_j")
_WITHIN = " An interval within one run leaves out how runs vary."
#: The reference is grey. The darkest come last, since they would hide a bar's whisker.
_COLOURS = ["#777777", *(style.COMPARED[place] for place in (0, 2, 3, 1))]


def charts(cells: Sequence[Cell], short: Callable[[str], str]) -> list[Chart]:
    """`short` gives the name to draw for a condition."""
    conditions = dict.fromkeys(short(cell.condition.name) for cell in cells)
    colours = dict(zip(conditions, _COLOURS, strict=False)) if len(conditions) <= len(_COLOURS) else {}
    # Each row is a comparison of its own, so the amount of work matters only where it tells rows apart.
    labels = where_distinct({cell.workload: without_amounts(cell.workload, cell.loads) for cell in cells})
    found = {}
    axis: str | Quantity
    for name, file_name in CHART_NAMES.items():
        quantity = Quantity.of(name)
        if name == "rate":
            drawn = [cell for cell in cells if name in cell.ratios]
            bars = [(cell.workload, short(cell.condition.name), cell.ratios[name]) for cell in drawn]
            references = {short(cell.reference.condition.name) for cell in drawn if cell.reference}
            axis = (
                f"Work rate against {references.pop() if len(references) == 1 else 'the first condition'} (×)"
            )
        else:
            # A mean that is set against no other, such as an Intel Mac's package power, gets no bar.
            against = {
                id(each) for cell in cells if name in cell.comparisons for each in (cell, cell.reference)
            }
            drawn = [cell for cell in cells if id(cell) in against]
            bars = [(cell.workload, short(cell.condition.name), cell.means[name]) for cell in drawn]
            axis = quantity
        within = any(each.basis == "within-run" for *_, each in bars)
        notes = [f"Runs: {runs_note(cell.runs.get(name, 1) for cell in drawn)}{_WITHIN if within else ''}"]
        if name in TOTALS and any(cell.has_a_set_time for cell in drawn):
            notes.append("Loads of a set time do unequal work.")
        if name == "freq_mhz":
            notes.append("Only samples in which those cores were busy count.")
        rows = row_chart(
            file_name,
            f"{quantity.heading}, side by side",
            axis,
            bars,
            colours=colours,
            reference=1.0 if name == "rate" else None,
            caption=" ".join(notes),
            labels=labels,
        )
        found[name] = [_titled(chart, name, drawn, short) for chart in rows]
    speeds = found.pop("rate")
    means = [chart for each in found.values() for chart in each]
    return [*means[:1], *speeds, *means[1:]]


def _titled(chart: Chart, key: str, cells: Sequence[Cell], short: Callable[[str], str]) -> Chart:
    shown = set(chart.table.group)
    title = chart_title(key, [cell for cell in cells if cell.workload in shown], short)
    return replace(chart, title=title or chart.title)


def together_charts(pairs: Sequence[GroupResult], conditions: Sequence[Condition]) -> list[Chart]:
    rails = {"cpu_power_mw": "CPU", "gpu_power_mw": "GPU"}
    names = [", ".join(group.details.values()) for group in pairs]
    bars = [
        (name, rail, group.estimates[key])
        for name, group in zip(names, pairs, strict=True)
        for key, rail in rails.items()
        if key in group.estimates
    ]
    loads = {
        workload: loads
        for condition in conditions
        if len(condition.trials)
        for workload, loads in zip(condition.trials.workload, condition.trials.loads, strict=True)
    }
    sides, workloads = ([group.details.get(key, "") for group in pairs] for key in ("side", "workload"))
    bare = where_distinct({name: without_amounts(name, loads.get(name, ())) for name in workloads})
    workloads = [bare[name] for name in workloads]
    both = [", ".join(filter(None, parts)) for parts in zip(sides, workloads, strict=True)]
    telling = next(
        (texts for texts in (workloads, sides) if all(texts) and len(set(texts)) == len(texts)), both
    )
    labels = dict(zip(names, telling, strict=True))
    colours: Colours = {"CPU": (style.CPU, 0.6), "GPU": style.GPU}
    caption = runs_note(group.n for group in pairs)
    return row_chart(
        "cpu-gpu",
        together.GROUP,
        Quantity.of("power_mw"),
        bars,
        colours=colours,
        caption=caption,
        labels=labels,
    )
