"""What a comparison of conditions found, in words."""

import math
from collections.abc import Callable, Iterator, Sequence

from corewatt.analysis.analyses.compare.contrasts import UNDER_LOAD, Cell
from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.labels import WHOLE
from corewatt.analysis.dataset.power import PACKAGE
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.result import Finding
from corewatt.analysis.stats.compare import LESS, MORE, TOO_FEW, UNCLEAR
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.text import gigahertz, number, span, watts
from corewatt.collector.model.wording import counted

MOST_SENTENCES = 8
#: A difference of less than this share may be real, but is not worth a sentence.
_NOTABLE = 0.01


def contrast_findings(cells: Sequence[Cell], short: Callable[[str], str]) -> Iterator[Finding]:
    """For each condition against its reference, over all the workloads that both ran."""
    by_pair: dict[tuple[Condition, Condition], list[Cell]] = {}
    for cell in cells:
        if cell.reference and not cell.whole and cell.ratios:
            by_pair.setdefault((cell.condition, cell.reference.condition), []).append(cell)
    for (condition, reference), workloads in by_pair.items():
        name, base = short(condition.name), short(reference.name)
        over = f"over {counted(len(workloads), 'workload')}"
        verdicts = {cell.verdicts.get(key) for cell in workloads for key in ("rate", "seconds", "power_mw")}
        clauses = [
            wording.format(span([f"{100 * ratio:.0f}" for ratio in ratios], "%"))
            for wording, ratios in [
                ("ran at {} of the speed", sorted(filter(None, map(_speed, workloads)))),
                (
                    "drew {} of the power",
                    sorted(cell.ratios["power_mw"].value for cell in workloads if "power_mw" in cell.ratios),
                ),
            ]
            if ratios
        ]
        if clauses and verdicts & {MORE, LESS, TOO_FEW}:
            headline = f"Against {base}, {name} {' and '.join(clauses)}, {over}."
        else:
            headline = f"{name} made no clear difference to speed or power, against {base}, {over}."
        chart = "power" if any("power_mw" in cell.ratios for cell in workloads) else "speed"
        caveat = "" if verdicts & {MORE, LESS, UNCLEAR} else "Each ran once, so a difference may be chance."
        if condition.recording is reference.recording:
            caveat = f"{caveat} Short runs cannot show what a mode does once the Mac is hot.".strip()
            yield Finding(headline, chart, [], caveat, "What do the power modes change?", "power-modes")
        else:
            yield Finding(
                headline, chart, [], caveat, "How does the same work compare between the inputs?", "inputs"
            )


def range_of_wholes(cells: Sequence[Cell], short: Callable[[str], str]) -> Iterator[Finding]:
    """The two ends, where too many inputs are compared as wholes for each to have a sentence."""
    wholes = [cell for cell in cells if cell.whole and cell.workload == WHOLE and "power_mw" in cell.means]
    if len(wholes) <= MOST_SENTENCES + 1 or len({cell.condition.power_scope for cell in wholes}) > 1:
        return
    wholes.sort(key=lambda cell: cell.means["power_mw"].value)
    least, most = (
        f"{_plain(cell.means['power_mw'])} in {short(cell.condition.name)}"
        for cell in (wholes[0], wholes[-1])
    )
    yield Finding(
        f"Over {len(wholes):,} inputs, each taken whole, mean power runs from {least} to {most}.",
        caveat="To pool repeats and compare the groups, name a factor with --by, as in "
        "`corewatt analyze compare 'logs/{model}-{repeat}.txt' --by model`.",
    )


def _speed(cell: Cell) -> float | None:
    """By the rate where there is one, since a load of a set time takes that time at any speed."""
    if "rate" in cell.ratios:
        return cell.ratios["rate"].value
    time = cell.ratios.get("seconds")
    return 1 / time.value if time and time.value and not cell.has_a_set_time else None


def contrast_notes(cells: Sequence[Cell]) -> list[str]:
    """For each workload."""
    # A mean over a whole recording says mostly how long it lay idle.
    loaded = {cell.condition for cell in cells if cell.whole and cell.workload == UNDER_LOAD}
    pairs = [
        (cell, cell.reference)
        for cell in cells
        if cell.reference and cell.verdicts and not (cell.workload == WHOLE and cell.condition in loaded)
    ]
    judged = [pair for pair in pairs if set(pair[0].verdicts.values()) != {TOO_FEW}]
    single = [pair for pair in pairs if set(pair[0].verdicts.values()) == {TOO_FEW}]
    changed = sorted((pair for pair in judged if _changes(pair[0])), key=lambda pair: -_size(pair[0]))
    findings = [_change(*pair) for pair in changed[:MOST_SENTENCES]]
    if judged and not changed:
        findings.append("The repeats show no clear difference of more than 1% in any workload.")
    if single:
        findings += [_figures(*pair) for pair in single[: MOST_SENTENCES - len(changed[:4])]]
        # Wholes come last, and say most about the energy.
        findings += list(_other_story([(cell, cell.reference) for cell in cells if cell.reference]))[-1:]
        findings.append(
            "One run on each side cannot show whether they really differ: runs of the same work often "
            "vary by 10% or more. Record repeats, and group them with --by."
        )
    return findings


def _changes(cell: Cell) -> dict[str, Estimate]:
    """Time and rate say the same thing, and a load that runs for a set time says it only by its rate."""
    return {
        name: ratio
        for name, ratio in cell.ratios.items()
        if cell.verdicts[name] in (MORE, LESS)
        and abs(ratio.value - 1) >= _NOTABLE
        and not (name == "seconds" and "rate" in cell.ratios)
    }


def _size(cell: Cell) -> float:
    return max(abs(math.log(max(each.value, 1e-9))) for each in _changes(cell).values())


def _change(cell: Cell, reference: Cell) -> str:
    changes = []
    for name, ratio in list(_changes(cell).items())[:3]:
        interval = (
            f" (95%: {number(ratio.low, 3)} to {number(ratio.high, 3)})"
            if ratio.low is not None and ratio.high is not None
            else ""
        )
        changes.append(f"{Quantity.of(name).title} {number(ratio.value, 3)}×{interval}")
    return f"{cell.condition.name} against {reference.condition.name}, {cell.workload}: {', '.join(changes)}."


def _figures(cell: Cell, reference: Cell) -> str:
    """Only what each side's run showed."""
    names = [name for name in cell.comparisons if name in ("seconds", "power_mw", "energy_j", "freq_mhz")]
    names = [name for name in names if name != "freq_mhz" or name not in cell.sparse | reference.sparse]
    figures = [
        f"{Quantity.of(name).title} {_plain(cell.means[name])} against {_plain(reference.means[name])}"
        for name in names or list(cell.comparisons)[:2]
    ]
    doubt = " (the work may differ)" if cell.whole else ""
    return (
        f"{cell.condition.name} against {reference.condition.name}, {cell.workload}{doubt}: "
        f"{', '.join(figures)}."
    )


def _other_story(pairs: Sequence[tuple[Cell, Cell]]) -> Iterator[str]:
    for cell, reference in pairs:
        total, package = (cell.ratios.get(name) for name in ("power_mw", PACKAGE.column))
        if (
            total
            and package
            and abs(math.log(max(total.value, 1e-9) / max(package.value, 1e-9))) > math.log(1.25)
        ):
            yield (
                "Package power, which adds memory and the rest of the chip, tells another story "
                f"({cell.workload}): "
                f"{_plain(cell.means[PACKAGE.column])} in {cell.condition.name} against "
                f"{_plain(reference.means[PACKAGE.column])} in {reference.condition.name}."
            )


def _plain(estimate: Estimate) -> str:
    if estimate.unit == "MHz":
        return gigahertz(estimate.value)
    return (
        watts(estimate.value) if estimate.unit == "mW" else str(Estimate(estimate.value, unit=estimate.unit))
    )
