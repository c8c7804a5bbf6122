"""The energy of each run, gross and net of idle, and the work done for each joule."""

from collections.abc import Iterator

import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import GroupResult, Result, number
from corewatt.analysis.data.cost import Costs, read_costs
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.names import WHOLE, group_names
from corewatt.analysis.data.rails import scope_note
from corewatt.analysis.data.runs import AUXILIARY_ROLES, LOG
from corewatt.analysis.data.samples import power_of, with_sound_power
from corewatt.analysis.data.trials import largest_groups
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.stats import fitting
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

_WORK = {"loops": "loops/J", "bytes": "bytes/J"}
_MOST_BARS = 16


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
)


def energy(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """Gross and net energy and work per joule, for each kind of run, or for a log as a whole."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    recordings, unsound = with_sound_power(recordings)
    if not recordings:
        return Result([GroupResult("all", warnings=unsound)])
    costs = read_costs(recordings)
    table = costs.table[~costs.table.role.isin(AUXILIARY_ROLES)].reset_index(drop=True)
    table["recording"] = [recordings[index].name for index in table.input]
    whole = table.recording if len(recordings) > 1 else WHOLE
    table["label"], table["name"] = (
        table[key].astype(object).mask(table.role == LOG, whole) for key in ("label", "name")
    )
    # A declared count of loops is the user's word for the load, and the log may hold more or less than that.
    table[list(_WORK)] = table[list(_WORK)].astype(float).mask(table.role == "declared")
    table["group"] = group_names(table)
    chosen, too_many = largest_groups(table, "energy_j")
    scopes = list(dict.fromkeys(str(power_of(each).scope) for each in recordings))
    shared = [*unsound, *too_many, *costs.caveats(table)]
    if len(scopes) > 1:
        shared.append(Notice("mixed-inputs", f"The pooled inputs mix kinds of power: {', '.join(scopes)}."))
    groups = [_group(name, rows, costs, shared) for name, rows in chosen]
    for group in groups:
        group.details["power_scope"] = " or ".join(scopes)

    measured = [group for group in groups if "energy_j" in group.estimates]
    findings = [*_findings(measured), *scope_note(scopes)]
    if len(recordings) == 1 and (baseline := costs.baselines[0]):
        findings.append(f"Idle power is {baseline.power_mw}, from {baseline.source}.")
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


def _findings(measured: list[GroupResult]) -> list[str]:
    ranked = sorted(measured, key=lambda group: group.estimates["energy_j"].value, reverse=True)
    if len(ranked) < 2:
        return [f"{group.group}: {_cost(group)}." for group in ranked]
    return [
        f"{ranked[0].group} took the most energy: {_cost(ranked[0])}.",
        f"{ranked[-1].group} took the least: {_cost(ranked[-1])}.",
    ]


def _cost(group: GroupResult) -> str:
    gross = f"{group.estimates['energy_j']} in {number(group.estimates['seconds'].value)} s"
    net = group.estimates.get("net_energy_j")
    return f"{gross}, or {net} net of idle" if net else gross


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
