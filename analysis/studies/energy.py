"""The energy of each run, gross and net of idle, and the work done for each joule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import GroupResult, Result, number
from corewatt.analysis.core.wording import listed
from corewatt.analysis.data.cost import Costs, read_costs
from corewatt.analysis.data.idle import Idle, read_idle
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.names import WHOLE, file_names, group_names
from corewatt.analysis.data.rails import PACKAGE, PACKAGE_STORY, Rail, find_rail, scope_note
from corewatt.analysis.data.runs import AUXILIARY_ROLES, LOG
from corewatt.analysis.data.samples import with_energy
from corewatt.analysis.data.trials import largest_groups
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.stats import fitting
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

_WORK = {"loops": "loops/J", "bytes": "bytes/J"}
_MOST_BARS, _MOST_TOLD = 16, 6
#: Net energy below this share of the gross is what remains of a baseline taken from the same samples.
_LEAST_NET = 0.001
_IDLE_SOURCES = {
    "given": "as given",
    "idle runs": "in idle runs",
    "quiet samples": "in which the machine was at rest",
    "samples between runs": "between the runs, in which the machine was busy with other work",
}


ANALYSIS = Analysis(
    "energy",
    "Energy of each run",
    needs=[needs.SAMPLES, needs.POWER],
    record_with="corewatt sweep qos -o REC",
    method=(
        "Energy is power times measured elapsed time. Every sample that overlaps a run counts whole, less "
        "idle power for the part outside it; net energy also takes off idle power for the run itself. "
        "Nothing is integrated over a gap. Intervals come from the repeats and the idle baseline."
    ),
    options={
        "idle": "The baseline for net energy: an idle log, or a power such as 680mW.",
        "rail": "What energy_j covers: cpu, gpu, ane, dram or package. Default: CPU + GPU + ANE.",
    },
)


def energy(
    *inputs: Inputs,
    idle: Idle | None = None,
    rail: str | None = None,
    where: Where = None,
    pool: bool = False,
) -> Result:
    """Gross and net energy and work per joule, for each kind of run, or for a log as a whole.

    `idle` is the baseline: an idle log, or a power such as `"680mW"`. `rail` is what `energy_j` covers.
    """
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool, idle, find_rail(rail))


def _compute(recordings: list[Recording], idle: Idle | None, rail: Rail | None) -> Result:
    recordings, powerless = with_energy(recordings, rail)
    if not recordings:
        return Result([GroupResult("all", warnings=powerless)])
    costs = read_costs(recordings, rail, [] if idle is None else [read_idle(idle)] * len(recordings))
    table = costs.table[~costs.table.role.isin(AUXILIARY_ROLES)].reset_index(drop=True)
    table["recording"] = np.array(file_names(recordings), object)[table.input]
    whole = table.recording if len(recordings) > 1 else WHOLE
    table["label"], table["name"] = (
        table[key].astype(object).mask(table.role == LOG, whole) for key in ("label", "name")
    )
    # A declared count of loops is the user's word for the load, and the log may hold more or less than that.
    table[list(_WORK)] = table[list(_WORK)].astype(float).mask(table.role == "declared")
    table["group"] = group_names(table)
    chosen, too_many = largest_groups(table, "energy_j")
    scopes = list(dict.fromkeys(str(each.scope) for each in costs.powers))
    shared = [*powerless, *too_many, *costs.caveats(table)]
    if len(scopes) > 1:
        shared.append(Notice("mixed-inputs", f"The pooled inputs mix kinds of power: {', '.join(scopes)}."))
    groups = [_group(name, rows, costs, shared) for name, rows in chosen]
    for group in groups:
        group.details["power_scope"] = " or ".join(scopes)

    measured = [group for group in groups if "energy_j" in group.estimates]
    findings = [
        *_findings(groups, measured, bool(recordings[0].selection)),
        *_by_package(measured),
        *scope_note(scopes),
    ]
    if len(recordings) == 1 and (baseline := costs.baselines[0]):
        samples = f"from {counted(len(baseline.positions), 'sample')} " if len(baseline.positions) else ""
        findings.append(f"Idle power is {baseline.power_mw}, {samples}{_IDLE_SOURCES[baseline.source]}.")
    columns = ["group", "label", "repeat", "start_s", "seconds", "mean_power_mw", "energy_j", "net_energy_j"]
    for work in _WORK:
        table[f"{work}_per_j"] = table[work] / table.energy_j.where(table.energy_j > 0)
    columns += [f"{work}_per_j" for work in _WORK]
    shown = table[["recording", *columns] if len(recordings) > 1 else columns]
    return Result(groups, shown.dropna(axis=1, how="all"), list(_charts(measured)), findings)


def _group(name: str, rows: pd.DataFrame, costs: Costs, shared: list[Notice]) -> GroupResult:
    warnings, unfinished = [], ~rows.finished
    if unfinished.any():
        fate = "are all there is" if unfinished.all() else "are left out"
        message = f"{name}: {unfinished.sum()} of {len(rows)} runs failed or were interrupted, and {fate}."
        warnings.append(Notice("unfinished-runs", message))
        rows = rows if unfinished.all() else rows[~unfinished]
    estimates = costs.estimates(rows, rows.input.unique().tolist())
    for work, unit in _WORK.items():
        if len(done := rows[(rows[work] > 0) & (rows.energy_j > 0)]):
            estimates[f"{work}_per_j"] = fitting.bounded(fitting.mean(done[work] / done.energy_j, unit))
    details = {"label": str(rows.label.iloc[0]), "kernel": next(iter(rows.kernel.dropna()), None)}
    return GroupResult(name, rows.energy_j.count(), None, estimates, [*warnings, *shared], details)


def _ranked(groups: list[GroupResult], key: str) -> list[GroupResult]:
    return sorted(groups, key=lambda group: group.estimates[key].value, reverse=True)


def _findings(groups: list[GroupResult], measured: list[GroupResult], is_part: bool) -> Iterator[str]:
    if len(measured) < len(groups):
        names = listed(group.group for group in groups if "energy_j" not in group.estimates)
        yield f"The energy of {names} is not measurable here, so it is not ranked. The warnings say why."
    if len(measured) <= _MOST_TOLD:
        for group in measured:
            yield (
                f"{'The chosen stretch' if is_part and group.group == WHOLE else group.group}: "
                f"{_cost(group)}."
            )
    else:
        first, *_, last = _ranked(measured, "energy_j")
        yield f"The largest figure of {len(measured)} is that of {first.group}: {_cost(first)}."
        yield f"The smallest is that of {last.group}: {_cost(last)}."
    if len(measured) > 1 and all(group.n == 1 for group in measured):
        yield "Each ran once, which cannot show whether they would differ again."


def _cost(group: GroupResult) -> str:
    gross = f"{group.estimates['energy_j']} in {number(group.estimates['seconds'].value)} s"
    if (net := group.estimates.get("net_energy_j")) is None:
        return gross
    if net.value > _LEAST_NET * group.estimates["energy_j"].value and net.low != 0:
        return f"{gross}, or {net} net of idle"
    limit = f" (under {number(net.high, 2)} J)" if net.high else ""
    return f"{gross}; net of idle it is too little to measure here{limit}"


def _by_package(measured: list[GroupResult]) -> Iterator[str]:
    """The package also covers memory and the video engines, and may tell another story."""
    having = [group for group in measured if PACKAGE.energy in group.estimates]
    if not any(
        g.estimates[PACKAGE.energy].value > PACKAGE_STORY * g.estimates["energy_j"].value for g in having
    ):
        return
    by_package = _ranked(having, PACKAGE.energy)
    shown = by_package if len(having) <= _MOST_TOLD else [by_package[0], by_package[-1]]
    figures = "; ".join(f"{group.group} {group.estimates[PACKAGE.energy]}" for group in shown)
    order = "gives another order" if by_package != _ranked(having, "energy_j") else "is larger"
    yield f"Package energy, which adds memory and the rest of the chip, {order}: {figures}."


def _charts(measured: list[GroupResult]) -> Iterator[Chart]:
    # The `empty` loop does no work, and its count would dwarf the others.
    working = [group for group in measured if group.details["kernel"] != "empty"]
    for name, title, axis, groups, series in [
        (
            "energy",
            "Energy of each run",
            "Energy (J)",
            measured,
            {"energy_j": "Gross", "net_energy_j": "Net of idle"},
        ),
        ("loops-per-joule", "Work for each joule", "Million loops/J", working, {"loops_per_j": "Gross"}),
        ("bytes-per-joule", "Input for each joule", "MB/J", working, {"bytes_per_j": "Gross"}),
    ]:
        main = next(iter(series))
        having = [group for group in groups if main in group.estimates]
        having.sort(key=lambda group: -group.estimates[main].value)
        bars = [
            (group.group, label, found if found.unit == "J" else fitting.scaled(found, 1e-6, axis))
            for group in having[:_MOST_BARS]
            for key, label in series.items()
            if (found := group.estimates.get(key))
        ]
        caption = f"The largest {_MOST_BARS} of {len(having)}." if len(having) > _MOST_BARS else ""
        yield from bar_chart(name, title, axis, bars, caption=caption)
