"""The energy of each run, gross and net of idle, and the work done for each joule."""

import re
from typing import TYPE_CHECKING

import pandas as pd

from corewatt.analysis import fitting, needs
from corewatt.analysis.definition import analysis
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import Chart
from corewatt.analysis.result import GroupResult, Result, number
from corewatt.analysis.run_energy import TrialEnergy, trial_energy
from corewatt.analysis.trials import distinct_labels, largest_groups, read_trials
from corewatt.analysis.windows import power_scope, read_windows, with_sound_power
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WHOLE = "whole recording"
_WORK = {"loops": "loops/J", "bytes": "bytes/J"}
_MOST_BARS = 30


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
    table["label"] = distinct_labels(table)
    chosen, too_many = largest_groups(table, "label", "energy_j")
    scopes = list(dict.fromkeys(str(power_scope(each)) for each in recordings))
    shared = [*unsound, *too_many]
    if len(scopes) > 1:
        shared.append(Notice("mixed-inputs", f"The pooled inputs mix kinds of power: {', '.join(scopes)}."))
    groups = [_group(label, rows, parts, shared) for label, rows in chosen]
    for group in groups:
        group.details["power_scope"] = " or ".join(scopes)

    measured = [group for group in groups if "energy_j" in group.estimates]
    findings = _findings(measured)
    left_out = "disk or display" if "package" in scopes else "memory, disk or display"
    findings.append(f"Energy is {' or '.join(scopes)} as reported, for the whole machine: no {left_out}.")
    if len(parts) == 1 and (baseline := parts[0].baseline):
        findings.append(f"Idle power is {baseline.power_mw}, from {baseline.source}.")
    columns = ["label", "repeat", "start_s", "seconds", "mean_power_mw", "energy_j", "net_energy_j"]
    for work in _WORK:
        table[f"{work}_per_j"] = table[work] / table.energy_j.where(table.energy_j > 0)
    shown = table[["recording"] * (len(parts) > 1) + columns + [f"{work}_per_j" for work in _WORK]]
    bars = [
        _bars(
            "energy",
            "Energy of each run",
            "Energy (J)",
            measured,
            {"energy_j": "Gross", "net_energy_j": "Net of idle"},
        ),
        _bars(
            "loops-per-joule",
            "Work for each joule",
            "Loops for each joule",
            measured,
            {"loops_per_j": "Gross"},
        ),
        _bars(
            "bytes-per-joule",
            "Input for each joule",
            "Bytes for each joule",
            measured,
            {"bytes_per_j": "Gross"},
        ),
    ]
    return Result(
        groups, shown.dropna(axis=1, how="all"), [each for each in bars if len(each.table)], findings
    )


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
    return TrialEnergy(runs, found.baseline, found.warnings)


def _group(label: str, rows: pd.DataFrame, parts: list[TrialEnergy], shared: list[Notice]) -> GroupResult:
    own = [parts[index] for index in rows.input.unique()]
    warnings = list(dict.fromkeys(each for part in own for each in part.caveats(rows)))
    unfinished = rows.interrupted.eq(True) | rows.failed.eq(True)
    if unfinished.any():
        fate = "are all there is" if unfinished.all() else "are left out"
        message = f"{label}: {unfinished.sum()} of {len(rows)} runs failed or were interrupted, and {fate}."
        warnings.append(Notice("unfinished-runs", message))
        rows = rows if unfinished.all() else rows[~unfinished]
    # Pooled recordings each have a baseline. The least certain one stands for them all.
    estimates = max(own, key=_baseline_width).estimates(rows)
    for work, unit in _WORK.items():
        if len(done := rows[(rows[work] > 0) & (rows.energy_j > 0)]):
            estimates[f"{work}_per_j"] = fitting.mean(done[work] / done.energy_j, unit)
    return GroupResult(label, rows.energy_j.count(), None, estimates, [*warnings, *shared])


def _baseline_width(part: TrialEnergy) -> float:
    if part.baseline is None:
        return -1
    return (part.baseline.power_mw.high or 0) - (part.baseline.power_mw.low or 0)


def _findings(measured: list[GroupResult]) -> list[str]:
    ranked = sorted(measured, key=lambda group: group.estimates["energy_j"].value, reverse=True)
    if len(ranked) < 2:
        return [f"{_brief(group.group)}: {_cost(group)}." for group in ranked]
    return [
        f"{_brief(ranked[0].group)} took the most energy: {_cost(ranked[0])}.",
        f"{_brief(ranked[-1].group)} took the least: {_cost(ranked[-1])}.",
    ]


def _cost(group: GroupResult) -> str:
    gross = f"{group.estimates['energy_j']} in {number(group.estimates['seconds'].value)} s"
    net = group.estimates.get("net_energy_j")
    return f"{gross}, or {net} net of idle" if net else gross


def _brief(label: str) -> str:
    """A SPEC as it fits in a sentence or beside a bar: `float ×4, loops=5e8`."""
    label = re.sub(r",qos=33\b", "", re.sub(r":threads=(\d+)", r" ×\1", label))
    label = re.sub(r"loops=(\d+)", lambda found: f"loops={float(found[1]):g}".replace("e+0", "e"), label)
    return re.sub(r",(?=\w+=)", ", ", label)


def _bars(name: str, title: str, axis: str, groups: list[GroupResult], series: dict[str, str]) -> Chart:
    having = [group for group in groups if series.keys() & group.estimates.keys()]
    drawn = sorted(having, key=lambda group: -group.estimates[next(iter(series))].value)[:_MOST_BARS]
    rows = [
        (group.group, key, found.value, found.low, found.high, group.n)
        for group in drawn
        for key in series
        if (found := group.estimates.get(key))
    ]
    table = pd.DataFrame(rows, columns=["run", "estimate", "value", "low", "high", "n"])
    table = table.astype({"low": float, "high": float})
    place = {group.group: index for index, group in enumerate(drawn)}

    def draw(ax: "Axes") -> None:
        from matplotlib.ticker import EngFormatter

        count = table.estimate.nunique()
        for index, (key, bars) in enumerate(table.groupby("estimate", sort=False)):
            ax.barh(
                bars.run.map(place) + (index - (count - 1) / 2) * 0.75 / count,
                bars.value,
                0.75 / count,
                xerr=(bars.high - bars.value).to_numpy() if bars.high.notna().any() else None,
                color=["#009E73", "#7FCEB9"][index],
                label=series[str(key)],
                error_kw={"capsize": 1.5, "elinewidth": 0.9},
            )
        ax.set_yticks(list(place.values()), [_brief(each) for each in place])
        ax.set(xlabel=axis, ylim=(len(place) - 0.4, -0.6))
        ax.grid(axis="y", visible=False)
        if table.value.max() > 1e5:
            ax.xaxis.set_major_formatter(EngFormatter())
        if count > 1:
            style.legend(ax)

    notes = ["Means with 95% intervals."] * bool(table.low.notna().any())
    notes += [f"The largest {len(drawn)} of {len(having)}."] * (len(having) > len(drawn))
    return Chart(name, title, table, draw, " ".join(notes), 0.25 + 0.07 * len(drawn))
