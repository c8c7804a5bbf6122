"""Loops a second on each kind of core, less the empty loop, against a reference machine."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Unpack

import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.throughput import charts
from corewatt.analysis.dataset import needs, own_counters
from corewatt.analysis.dataset.cost import read_costs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import OF_OWN_CODE, describe, in_mode, usual_power_mode
from corewatt.analysis.dataset.own_counters import ENERGY, own_estimates, with_own_counters
from corewatt.analysis.dataset.runs import BACKGROUND, steady_kernels
from corewatt.analysis.dataset.trials import read_threads
from corewatt.analysis.inputs.machines import cores_by_tier, hardware
from corewatt.analysis.inputs.names import input_names
from corewatt.analysis.inputs.opening import Inputs, open_all, without_duplicates
from corewatt.analysis.registry import MissingDataError, Shared, analysis, missing_data, pooled
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import joined, number
from corewatt.collector.loads.catalogue import IN_CORE
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.wording import counted

_UNIT = "Mloops/s"
#: Nearer to the empty loop than this, what is left of a kernel's time is mostly the error of both.
_MOST_EMPTY_SHARE = 0.9
#: Where threads end further apart than this, the last ones may have moved to faster cores.
_UNEVEN_END = 0.05
_ONE_FAST_THREAD = "fastest, one"


@dataclass(frozen=True)
class _Cell:
    """One kernel's rate for each thread, in one setting."""

    kernel: str
    power_mode: str
    #: Is equal on two machines that name their cores differently, or have different numbers of them.
    setting: str
    #: `fastest`, `spilt` or `background`.
    placement: str
    kind: str
    label: str
    runs: int
    gross: Estimate
    net: Estimate | None = None
    uneven: bool = False
    #: What macOS counted for the whole of each run, on whichever cores.
    own: dict[str, Estimate] = field(default_factory=dict)
    threads: int = 1


RECORD_WITH = "corewatt sweep throughput -o REC"


@analysis(
    "Core throughput",
    needs=[needs.TIMED_THREADS],
    record_with=RECORD_WITH,
    method=(
        "A thread's rate is its loops over its time. The fastest cores are timed with one thread and when "
        "all are busy; slower cores at speed by what their threads add to that; and slow cores in the "
        "background at QoS 9. The empty loop's time in the same setting is taken off. Intervals are over "
        "repeats."
    ),
    estimates={
        "gross_rate": "Loops a second for one thread",
        "rate": "The same, without the empty loop's own time",
        "of_fastest_pct": "Against one thread on the fastest core",
        "of_reference_pct": "Against the same setting in --reference",
        "of_reference_core_pct": "Against one thread on its fastest core",
        "own_energy_per_loop_j": "The load's own energy for one loop",
        "machine_cpu_energy_j": "The whole machine's CPU energy in one run",
        **estimate_help.OWN,
    },
    apart_with="reference",
    charts={
        "relative": "Each kind of core against the fastest",
        "rates": "Each thread's rate, where there is nothing to compare",
        "reference": "Against --reference",
        "chips": "Several chips' fastest cores against --reference",
        "chips-spilt": "The same for threads that spill to slower cores",
        "chips-background": "The same in the background",
    },
)
def throughput(
    *inputs: Inputs,
    reference: Annotated[
        Inputs | None, "A recording of another machine, which counts as 100%. With it, chips stay apart."
    ] = None,
    **shared: Unpack[Shared],
) -> Result:
    """Loops a second for each in-core kernel on P, fast E and slow E cores.

    With `reference`, the inputs may come from several chips, which are each set against it.
    """
    data, pool = Dataset.of(inputs), shared.get("pool", False)
    if reference is None:
        return _of_one_machine(data, Dataset([]))
    others = Dataset(open_all(reference))
    if not pool and len(set(map(hardware, data))) > 1:
        return _by_chip(data, others)
    data, mixed = pooled(data, pool)
    result = _of_one_machine(data, others)
    result.results[0].warnings += mixed
    return result


def _by_chip(data: Dataset, others: Dataset) -> Result:
    machines: dict[str, list[Input]] = {}
    for recording in data:
        machines.setdefault(hardware(recording), []).append(recording)
    groups, tables, notes, rivals = [], [], [], []
    names = input_names([alike[0] for alike in machines.values()])
    for (machine, alike), name in zip(machines.items(), names, strict=True):
        chip = machine if name == alike[0].name else name
        try:
            result = _of_one_machine(data.only(without_duplicates(alike)[0]), others)
        except MissingDataError as error:
            result = Result.without_estimates([missing_data(str(error), RECORD_WITH)])
        of_chip = [
            replace(group, group=f"{chip}: {group.group}", details={"chip": chip, **group.details})
            for group in result.results
        ]
        groups += of_chip
        # The reference is 100% of itself, which says nothing of the others.
        if {recording.id for recording in alike} != {recording.id for recording in others}:
            rivals += of_chip
        tables.append(result.table.assign(chip=chip))
        notes += [f"{chip}: {sentence}" for sentence in result.findings]
    figures = charts.by_chip(groups, _named(others))
    return Result(groups, pd.concat(tables, ignore_index=True), figures, list(charts.of_chips(rivals)), notes)


def _of_one_machine(data: Dataset, others: Dataset) -> Result:
    cells = _cells(data)
    if not cells:
        raise MissingDataError("No in-core kernel ran alone on one thread, or on every core of a kind.")
    known = _reference_cells(others)
    groups = [_group(cell, cells, known) for cell in cells]
    groups[0].warnings += _warnings(cells, groups, data, others)
    table = pd.DataFrame(
        {**group.details, "runs": group.n, **{name: each.value for name, each in group.estimates.items()}}
        for group in groups
    )

    # A yardstick is 100% of itself, which is not worth a bar or a word.
    compared = [
        group
        for cell, group in zip(cells, groups, strict=True)
        if _match(cell, _ONE_FAST_THREAD, cells) is not cell
    ]
    usual = usual_power_mode([cell.power_mode for cell in cells])
    several_modes = len({cell.power_mode for cell in cells}) > 1
    yardstick = "one thread on the fastest core" + (f" in {usual} power mode" if several_modes else "")
    return Result(
        groups,
        table,
        charts.by_setting(groups, compared, yardstick, _named(others)),
        [
            *_shares(
                groups,
                "of_reference_core_pct",
                f"the fastest core of the reference, {_named(others)}",
                "reference",
            ),
            *_shares(compared, "of_fastest_pct", yardstick, "relative"),
        ],
        [
            *_rates(groups),
            *filter(None, map(_own_finding, cells, groups)),
            *own_counters.explanation([group.estimates for group in groups]),
        ],
    )


def _named(data: Dataset) -> str:
    return "; ".join(dict.fromkeys(map(hardware, data)))


def _reference_cells(data: Dataset) -> list[_Cell]:
    if len(set(map(hardware, data))) > 1:
        raise CorewattError(f"The reference holds unlike machines: {_named(data)}. Name one recording.")
    cells = _cells(data) if data else []
    if data and not cells:
        raise CorewattError(
            f"The reference, {data[0].name}, has no timed in-core kernels. Record it on that machine "
            f"with: {RECORD_WITH}"
        )
    return cells


def _cells(data: Dataset) -> list[_Cell]:
    runs = steady_kernels(data.finished_loads)
    runs = runs.assign(kernel=[describe(load.only(*OF_OWN_CODE)) for load in runs.load])
    threads = read_threads(data, runs).query("seconds > 0 and loops > 0")
    threads = threads.assign(rate=threads.loops / threads.seconds / 1e6)
    totals = threads.groupby(["input", "run"], as_index=False).agg(
        rate=("rate", "sum"), first_end_s=("end_s", "min")
    )
    runs = with_energies(data, runs.merge(totals, on=["input", "run"]))
    runs = runs.assign(uneven=runs.end_s - runs.first_end_s > _UNEVEN_END * runs.seconds)
    cells = [
        cell
        for (kernel, mode), own in runs.groupby(["kernel", "power_mode"])
        for cell in _kernel_cells(str(kernel), str(mode), own, data[0])
    ]
    empty = {(cell.power_mode, cell.label): cell.gross for cell in cells if cell.kernel == "empty"}
    cells.sort(key=lambda cell: [*IN_CORE, cell.kernel].index(cell.kernel))
    return [replace(cell, net=_less(cell.gross, empty.get((cell.power_mode, cell.label)))) for cell in cells]


def _kernel_cells(kernel: str, mode: str, runs: pd.DataFrame, recording: Input) -> Iterator[_Cell]:
    def each_thread(setting: str, kind: str, label: str, own: pd.DataFrame, cores: int) -> Iterator[_Cell]:
        for count, suffix in sorted({cores: "all", 1: "one"}.items()):
            if len(chosen := own[own.threads == count]):
                name = f"{label}, {counted(count, 'thread')}"
                gross = mean(chosen.rate / count, _UNIT)
                cell = _Cell(kernel, mode, f"{setting}, {suffix}", setting, kind, name, len(chosen), gross)
                yield replace(cell, own=_own_estimates(chosen), threads=count)

    kinds, cores = list(recording.kinds.values()) or ["CPU"], list(cores_by_tier(recording).values()) or [1]
    ahead, behind = runs[runs.qos != BACKGROUND], runs[runs.qos == BACKGROUND]
    yield from each_thread("fastest", kinds[0], kinds[0], ahead, cores[0])
    for position in range(1, len(cores)):
        faster = sum(cores[:position])
        full = ahead[ahead.threads == faster]
        spilt = ahead[ahead.threads.between(faster + 1, faster + cores[position])]
        if len(full) and len(spilt):
            spilt = spilt[spilt.threads == spilt.threads.max()]
            spilt = spilt if spilt.uneven.all() else spilt[~spilt.uneven]
            added = mean(spilt.rate) - mean(full.rate)
            gross = added.scaled(1 / (spilt.threads.iloc[0] - faster), _UNIT)
            setting = f"spilt, {len(cores) - 1 - position} from the slowest"
            uneven = bool(spilt.uneven.any())
            yield _Cell(
                kernel,
                mode,
                setting,
                "spilt",
                kinds[position],
                f"fast {kinds[position]}",
                len(spilt),
                gross,
                uneven=uneven,
                own=_own_estimates(spilt),
                threads=int(spilt.threads.iloc[0]),
            )
    yield from each_thread(
        "background", kinds[-1], f"slow {kinds[-1]}" if len(kinds) > 1 else "background", behind, cores[-1]
    )


def _less(gross: Estimate, empty: Estimate | None) -> Estimate | None:
    """The rate that is left once the time of an empty loop is taken off each loop's."""
    if empty is None or not 0 < gross.value < _MOST_EMPTY_SHARE * empty.value:
        return None
    return (gross.inverse() - empty.inverse()).inverse(_UNIT).bounded()


def _percent(cell: _Cell, whole: _Cell) -> Estimate:
    if cell is whole:
        return Estimate(100, unit="%")
    # Like with like: less the empty loop only where both are.
    pair = (cell.net, whole.net) if cell.net and whole.net else (cell.gross, whole.gross)
    return pair[0].over(pair[1]).scaled(100, "%")


def _match(cell: _Cell, setting: str, among: list[_Cell], power_mode: str | None = None) -> _Cell | None:
    """The same kernel in that setting, and in that power mode if it ran in it, or else the usual one."""
    alike = [each for each in among if (each.kernel, each.setting) == (cell.kernel, setting)]
    usual = usual_power_mode([each.power_mode for each in alike])
    return min(
        alike, key=lambda each: (each.power_mode != power_mode, each.power_mode != usual), default=None
    )


def _group(cell: _Cell, cells: list[_Cell], reference: list[_Cell]) -> GroupResult:
    several_modes = any(each.power_mode != cell.power_mode for each in cells)
    workload = in_mode(cell.kernel, cell.power_mode) if several_modes else cell.kernel
    details = {
        "workload": workload,
        "kernel": cell.kernel,
        "cores": cell.label,
        "kind": cell.kind,
        "placement": cell.placement,
        "power_mode": cell.power_mode,
    }
    group = GroupResult(f"{workload}: {cell.label}", cell.runs, details=details)
    if cell.gross.value <= 0:
        message = (
            f"Threads of {workload} on the {cell.label} cores added no work: they share a unit or a power "
            "limit with the faster cores, so their own rate cannot be told."
        )
        return replace(group, warnings=[Notice("no-added-work", message)])
    group.estimates = ({"rate": cell.net} if cell.net else {}) | {"gross_rate": cell.gross}
    for name, whole in (
        ("of_fastest_pct", _match(cell, _ONE_FAST_THREAD, cells)),
        ("of_reference_pct", _match(cell, cell.setting, reference, cell.power_mode)),
        ("of_reference_core_pct", _match(cell, _ONE_FAST_THREAD, reference)),
    ):
        if whole and whole.gross.value > 0:
            group.estimates[name] = _percent(cell, whole)
    group.estimates |= cell.own
    return group


def _own_finding(cell: _Cell, group: GroupResult) -> str | None:
    if cell.kernel == "empty":
        return None
    where = " in the background" if cell.placement == "background" else ""
    who = f"With {counted(cell.threads, 'thread')}{where}, {group.details['workload']}"
    return own_counters.own_sentence(who, cell.own, cell.own.get(MACHINE))


def _warnings(
    cells: list[_Cell], groups: list[GroupResult], data: Dataset, reference: Dataset
) -> Iterator[Notice]:
    def kernels(chosen: list[_Cell]) -> str:
        return ", ".join(dict.fromkeys(cell.kernel for cell in chosen))

    with_empty = {(cell.power_mode, cell.label) for cell in cells if cell.kernel == "empty"}
    gross = [cell for cell in cells if cell.net is None and cell.kernel != "empty" and cell.gross.value > 0]
    if unmatched := [cell for cell in gross if (cell.power_mode, cell.label) not in with_empty]:
        yield Notice(
            "no-empty-loop",
            f"The empty loop did not run in every setting of {kernels(unmatched)}, which there has only a "
            f"gross rate. To record it: {RECORD_WITH}",
        )
    if hidden := [cell for cell in gross if cell not in unmatched]:
        yield Notice(
            "as-fast-as-empty",
            f"In some settings {kernels(hidden)} ran about as fast as the empty loop, so only the gross rate "
            "is given.",
        )
    if uneven := [cell for cell in cells if cell.uneven]:
        yield Notice(
            "uneven-threads",
            f"Threads of {kernels(uneven)} on slower cores outlasted the rest and may have moved to faster "
            "cores, which would flatter their rate. Give those loads seconds= in place of loops=.",
        )
    if not data[0].topology:
        yield Notice(
            "no-topology", "Without telemetry the kinds of core are unknown, so only single threads count."
        )
    if reference and not any("of_reference_core_pct" in group.estimates for group in groups):
        yield Notice("reference-unmatched", "The reference ran none of these kernels on one thread.")
    if reference and reference[0].simulated:
        yield Notice(
            "simulated-reference", "The reference is SIMULATED: percentages of it are no measurement."
        )


def _shares(groups: list[GroupResult], key: str, yardstick: str, chart: str) -> Iterator[Finding]:
    """By where the threads ran. The ranges are over kernels, and over any power modes."""
    by_place: dict[str, list[GroupResult]] = {}
    for group in charts.working(groups, key):
        place = charts.PLACES[group.details["placement"]].format(f"{group.details['kind']} cores")
        by_place.setdefault(place, []).append(group)
    if by_place:
        shares = joined(f"{charts.share_span(alike, key)} {place}" for place, alike in by_place.items())
        caveat = "The kernels stay in registers, so work that waits for memory may differ."
        question = "How much work does each kind of core do?"
        yield Finding(
            f"Against {yardstick}, a thread ran at {shares}.", chart, [], caveat, question, "throughput"
        )


def _rates(groups: list[GroupResult]) -> Iterator[str]:
    working = [group for group in groups if group.details["kernel"] != "empty" and group.estimates]
    rates: dict[str, list[str]] = {}
    for group in working:
        rate = number((group.estimates.get("rate") or group.estimates["gross_rate"]).value, 3)
        gross = "" if "rate" in group.estimates else " gross"
        rates.setdefault(group.details["workload"], []).append(f"{rate}{gross} on {group.details['cores']}")
    for workload, each in rates.items():
        yield f"{workload}, in million loops a second for each thread: {'; '.join(each)}."


MACHINE = "machine_cpu_energy_j"


def with_energies(data: Dataset, runs: pd.DataFrame) -> pd.DataFrame:
    runs = with_own_counters(data, runs)
    if ENERGY not in runs:
        return runs
    costs = read_costs(data).table.set_index(["input", "run"])
    return runs.join(costs.cpu_energy_j.rename(MACHINE), on=["input", "run"])


def _own_estimates(repeats: pd.DataFrame) -> dict[str, Estimate]:
    found = own_estimates(repeats)
    if ENERGY in found:
        found["own_energy_per_loop_j"] = mean((repeats[ENERGY] / repeats.loops).dropna(), "J")
        if len(machine_j := repeats[MACHINE].dropna()):
            found[MACHINE] = mean(machine_j, "J")
    return found
