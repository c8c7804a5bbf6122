"""The energy of each run, gross and net of idle, and the work done for each joule."""

from collections.abc import Iterator

import pandas as pd

from corewatt.analysis import fitting, needs
from corewatt.analysis.definition import analysis
from corewatt.analysis.figures.chart import Chart
from corewatt.analysis.grouped_bars import bar_chart
from corewatt.analysis.result import GroupResult, Result, number
from corewatt.analysis.run_energy import TrialEnergy, no_baseline, trial_energy
from corewatt.analysis.trials import group_names, largest_groups, read_trials
from corewatt.analysis.windows import power_scope, read_windows, with_sound_power
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

WHOLE = "whole recording"
_WORK = {"loops": "loops/J", "bytes": "bytes/J"}
_MOST_BARS = 16


@analysis(
    "energy",
    "Energy of each run",
    needs=[needs.SAMPLES, needs.POWER],
    record_with="corewatt sweep qos -o REC",
    method=(
        "Energy is power times measured elapsed time. Every window that overlaps a run counts whole, less "
        "idle power for the part outside it; net energy also takes off idle power for the run itself. "
        "Nothing is integrated over a gap. Intervals come from the repeats and the idle baseline."
    ),
)
def energy(recordings: list[Recording]) -> Result:
    """Gross and net energy and work per joule, for each kind of run, or for a log as a whole."""
    recordings, unsound = with_sound_power(recordings)
    if not recordings:
        return Result([GroupResult("all", warnings=unsound)])
    parts = [_energy(each, len(recordings) > 1) for each in recordings]
    table = pd.concat([part.table.assign(input=index) for index, part in enumerate(parts)], ignore_index=True)
    table["group"] = group_names(table)
    chosen, too_many = largest_groups(table, "energy_j")
    scopes = list(dict.fromkeys(str(power_scope(each)) for each in recordings))
    shared = [*unsound, *too_many, *parts[0].caveats(table)]
    if len(never_idle := table.recording[table.input.map(lambda index: not parts[index].baseline)]):
        shared.append(no_baseline(never_idle))
    if len(scopes) > 1:
        shared.append(Notice("mixed-inputs", f"The pooled inputs mix kinds of power: {', '.join(scopes)}."))
    groups = [_group(name, rows, parts, shared) for name, rows in chosen]
    for group in groups:
        group.details["power_scope"] = " or ".join(scopes)

    measured = [group for group in groups if "energy_j" in group.estimates]
    findings = _findings(measured)
    left_out = "disk or display" if "package" in scopes else "memory, disk or display"
    findings.append(f"Energy is {' or '.join(scopes)} as reported, for the whole machine: no {left_out}.")
    if len(parts) == 1 and (baseline := parts[0].baseline):
        findings.append(f"Idle power is {baseline.power_mw}, from {baseline.source}.")
    columns = ["group", "label", "repeat", "start_s", "seconds", "mean_power_mw", "energy_j", "net_energy_j"]
    for work in _WORK:
        table[f"{work}_per_j"] = table[work] / table.energy_j.where(table.energy_j > 0)
    shown = table[["recording"] * (len(parts) > 1) + columns + [f"{work}_per_j" for work in _WORK]]
    return Result(groups, shown.dropna(axis=1, how="all"), list(_charts(measured)), findings)


def _energy(recording: Recording, pooled: bool) -> TrialEnergy:
    windows, trials = read_windows(recording), read_trials(recording)
    found = trial_energy(recording, windows)
    if trials.role.isin(["idle", "warmup"]).all():
        whole = {"role": "declared", "label": recording.name if pooled else WHOLE, "repeat": 0}
        span = pd.DataFrame([{**whole, "start_s": windows.start_s.min(), "end_s": windows.end_s.max()}])
        found = trial_energy(recording, windows, span.reindex(columns=trials.columns))
    runs = found.table[~found.table.role.isin(["idle", "warmup"])]
    runs = runs.assign(recording=recording.name)
    # A declared count of loops is the user's word for the load, and the log may hold more or less than that.
    runs.loc[runs.role == "declared", list(_WORK)] = float("nan")
    return TrialEnergy(runs, found.baseline, [])


def _group(name: str, rows: pd.DataFrame, parts: list[TrialEnergy], shared: list[Notice]) -> GroupResult:
    own = [parts[index] for index in rows.input.unique()]
    warnings = []
    unfinished = rows.interrupted.eq(True) | rows.failed.eq(True)
    if unfinished.any():
        fate = "are all there is" if unfinished.all() else "are left out"
        message = f"{name}: {unfinished.sum()} of {len(rows)} runs failed or were interrupted, and {fate}."
        warnings.append(Notice("unfinished-runs", message))
        rows = rows if unfinished.all() else rows[~unfinished]
    # Pooled recordings each have a baseline. The least certain one stands for them all.
    estimates = max(own, key=_baseline_width).estimates(rows)
    for work, unit in _WORK.items():
        if len(done := rows[(rows[work] > 0) & (rows.energy_j > 0)]):
            estimates[f"{work}_per_j"] = fitting.bounded(fitting.mean(done[work] / done.energy_j, unit))
    details = {"label": str(rows.label.iloc[0]), "kernel": next(iter(rows.kernel.dropna()), None)}
    return GroupResult(name, rows.energy_j.count(), None, estimates, [*warnings, *shared], details)


def _baseline_width(part: TrialEnergy) -> float:
    if part.baseline is None:
        return -1
    return (part.baseline.power_mw.high or 0) - (part.baseline.power_mw.low or 0)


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
