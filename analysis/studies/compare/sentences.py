"""What a comparison of conditions found, in words."""

import math
from collections.abc import Iterator, Sequence

from corewatt.analysis.core.amounts import gigahertz, watts
from corewatt.analysis.core.result import Estimate, number
from corewatt.analysis.data.names import WHOLE
from corewatt.analysis.data.rails import PACKAGE
from corewatt.analysis.stats.verdicts import LESS, MORE, TOO_FEW
from corewatt.analysis.studies.compare.contrasts import QUANTITIES, UNDER_LOAD, Cell

MOST_SENTENCES = 8
#: A difference of less than this share may be real, but is not worth a sentence.
_NOTABLE = 0.01


def contrast_findings(cells: Sequence[Cell]) -> list[str]:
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
        changes.append(f"{QUANTITIES[name][0]} {number(ratio.value, 3)}×{interval}")
    return f"{cell.condition.name} against {reference.condition.name}, {cell.workload}: {', '.join(changes)}."


def _figures(cell: Cell, reference: Cell) -> str:
    """Only what each side's run showed."""
    names = [name for name in cell.differences if name in ("seconds", "power_mw", "energy_j", "freq_mhz")]
    names = [name for name in names if name != "freq_mhz" or name not in cell.sparse | reference.sparse]
    figures = [
        f"{QUANTITIES[name][0]} {_plain(cell.means[name])} against {_plain(reference.means[name])}"
        for name in names or list(cell.differences)[:2]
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
