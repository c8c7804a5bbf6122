"""The time and energy of measured commands, and how each compares with the first."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from corewatt.analysis import fitting, measure_checks
from corewatt.analysis.cluster_split import TrialSplit, inseparable, trial_split
from corewatt.analysis.definition import analysis
from corewatt.analysis.figures.chart import Chart
from corewatt.analysis.grouped_bars import Bar, bar_chart
from corewatt.analysis.needs import Need
from corewatt.analysis.result import Estimate, GroupResult, Result
from corewatt.analysis.rounds import block_means, paired_ratio
from corewatt.analysis.run_energy import TrialEnergy, trial_energy
from corewatt.analysis.windows import power_scope, read_windows
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

#: What is compared: its name in a sentence, and the name of its ratio.
COMPARED = {
    "seconds": ("time", "time_ratio"),
    "energy_j": ("energy", "energy_ratio"),
    "net_energy_j": ("net energy", "net_energy_ratio"),
}
_MEASURED = ["seconds", "mean_power_mw", "energy_j", "net_energy_j"]
#: Not the colours of the clusters.
_COLOURS = {"Gross": "#009E73", "Net of idle": "#7FCEB9", "Time": "#009E73"}

_COMMANDS = Need("measured commands", lambda recording: bool((recording.runs.role == "command").any()))


@analysis(
    "measure",
    "Time and energy of commands",
    needs=[_COMMANDS],
    record_with="corewatt measure 'CMD A' 'CMD B' -o REC",
    method=(
        "Every window that overlaps a run counts whole, less idle power for the part outside it. Net energy "
        "also takes off idle power for the run itself. Intervals come from the scatter between blocks of "
        "consecutive runs, and include the idle baseline's own uncertainty. Each command is compared with "
        "the first, round by round, which cancels drift that falls on both."
    ),
    pools=False,
)
def measure(recordings: list[Recording]) -> Result:
    """Time, mean power, gross and net energy and the split between kinds of core, for each command."""
    parts = [_measurement(each, f"{each.name}: " if len(recordings) > 1 else "") for each in recordings]
    groups = [group for part in parts for group in part.results]
    findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Result(groups, table, _charts(groups), findings)


def _measurement(recording: Recording, prefix: str) -> Result:
    windows = read_windows(recording)
    energy = trial_energy(recording, windows)
    runs = _command_runs(recording, energy, prefix)
    scope = power_scope(recording) if runs.energy_j.notna().any() else None
    split = trial_split(recording, windows) if scope and len(recording.kinds) > 1 else None
    shared = [
        *recording.warnings,
        *measure_checks.machine_warnings(recording, windows, energy.table, energy.baseline),
    ]
    groups, rivals = [], []
    for name, own in runs.groupby("command", sort=False):
        rows = own[own.counted]
        group = _group(str(name), own, energy, scope)
        group.warnings += measure_checks.run_warnings(group.group, rows.seconds, windows)
        group.warnings += [_explained(notice, recording) for notice in energy.caveats(rows)] + shared
        if split:
            _add_split(group, rows, split)
        groups.append(group)
        # A command that never worked did not do the job, so it is no yardstick and no rival.
        if not rows.failed.any():
            rivals.append((group, rows))
    for group, rows in rivals[1:]:
        group.details["reference"] = rivals[0][0].group
        _compare(group, rows, rivals[0][1], energy)
    findings = [_comparison(group) for group, _ in rivals[1:]] or [_summary(group) for group in groups]
    columns = ["command", "repeat", "start_s", *_MEASURED, "exit_code", "counted"]
    return Result(
        groups, runs[columns], findings=[*findings, *_never_timed(recording, prefix), *scope_note(scope)]
    )


def _never_timed(recording: Recording, prefix: str) -> list[str]:
    """A command with no whole run has no group, and so nowhere to carry a warning."""
    runs = recording.runs[recording.runs.role == "command"]
    return [
        f"{prefix}{name}: no result, because each of its runs was stopped, or paused by sleep or Ctrl-Z."
        for name, own in runs.groupby("label", sort=False)
        if own.interrupted.all()
    ]


def _command_runs(recording: Recording, energy: TrialEnergy, prefix: str) -> pd.DataFrame:
    runs = energy.table[(energy.table.role == "command") & ~energy.table.interrupted]
    runs = runs.join(recording.runs.set_index("run")[["exit_code", "details"]], on="run")
    runs = runs.assign(command=[prefix + label for label in runs.label.fillna("command")])
    return runs.assign(counted=~runs.failed | runs.groupby("command").failed.transform("all"))


def _group(name: str, runs: pd.DataFrame, energy: TrialEnergy, scope: str | None) -> GroupResult:
    rows = runs[runs.counted]
    stored = json.loads(runs.details.fillna("{}").iloc[0])
    estimates = energy.estimates(block_means(rows[_MEASURED]))
    if energy.baseline and scope:
        estimates["idle_power_mw"] = energy.baseline.power_mw
    details = {
        "command": stored.get("command", name),
        "parameters": stored.get("parameters", {}),
        "failed_runs": int(runs.failed.sum()),
        "power_scope": scope,
        "runs": json.loads(rows[["repeat", *_MEASURED]].to_json(orient="records")),
    }
    warnings = list(measure_checks.failure_warnings(name, runs.exit_code))
    return GroupResult(name, len(rows), None, estimates, warnings, details)


def _add_split(group: GroupResult, rows: pd.DataFrame, split: TrialSplit) -> None:
    found = split.estimates(rows)
    group.estimates |= found
    group.warnings += split.warnings
    if found:
        group.details["split_estimated"] = any(notice.code == "estimated" for notice in split.warnings)
        vague = f"{group.group}: the data cannot separate the kinds of core, so its split is"
        group.warnings += [
            replace(notice, message=f"{vague} very rough. Its time and total energy are not affected.")
            for notice in inseparable([each for each in found.values() if each.unit == "%"])
        ]


def _explained(notice: Notice, recording: Recording) -> Notice:
    why = {
        "none": "--source none records timings alone.",
        "linux": "this Linux machine offers no package energy counter that this user may read "
        "(/sys/class/powercap).",
    }
    if notice.code == "no-power" and recording.source in why:
        return replace(notice, message=f"There are times but no energy: {why[recording.source]}")
    return notice


def _compare(group: GroupResult, rows: pd.DataFrame, reference: pd.DataFrame, energy: TrialEnergy) -> None:
    """Add the ratios to the reference command, and a verdict on each."""
    paired = rows.drop_duplicates("repeat").merge(
        reference.drop_duplicates("repeat"), on="repeat", suffixes=("", "_first")
    )
    idle = energy.baseline.power_mw if energy.baseline else None
    margin_w = (idle.high - idle.value) / 1000 if idle and idle.high is not None else 0.0
    idle_j = (margin_w * rows.seconds.mean(), margin_w * reference.seconds.mean())
    verdicts = group.details["verdicts"] = {}
    for key, (_, ratio_name) in COMPARED.items():
        if (pairs := paired[[key, f"{key}_first"]].dropna()).empty:
            continue
        blocks = block_means(pairs)
        ratio, difference = paired_ratio(
            blocks[key], blocks[f"{key}_first"], idle_j if key == "net_energy_j" else (0, 0)
        )
        if ratio:
            if ratio.low is not None and key != "net_energy_j":
                ratio.low = max(ratio.low, 0)
            group.estimates[ratio_name] = ratio
        if difference.low is None:
            verdicts[key] = "too few runs"
        elif fitting.excludes(difference):
            verdicts[key] = "more" if difference.value > 0 else "less"
        else:
            verdicts[key] = "no clear difference"


def ratio_text(ratio: Estimate) -> str:
    """Three significant figures, or more if the interval is narrower than they can show."""
    width = ratio.high - ratio.low if ratio.high is not None and ratio.low is not None else 0
    finest = min(abs(ratio.value) / 100, width / 2 or math.inf) or 0.01
    value, low, high = (
        None if each is None else f"{each:.{min(max(-math.floor(math.log10(finest)), 0), 5)}f}"
        for each in (ratio.value, ratio.low, ratio.high)
    )
    return f"{value}×" if low is None else f"{value}× ({low} to {high})"


def _comparison(group: GroupResult) -> str:
    clauses = []
    for key, verdict in group.details["verdicts"].items():
        name, ratio_name = COMPARED[key]
        ratio = group.estimates.get(ratio_name)
        said = f"{verdict} {name}" if verdict in ("more", "less") else f"{verdict} in {name}"
        said = f"too few runs to judge {name}" if verdict == "too few runs" else said
        clauses.append(f"{said}, {ratio_text(ratio)}" if ratio else said)
    compared = "; ".join(clauses) or "no round in which both ran"
    return f"{group.group} against {group.details['reference']}: {compared}."


def _summary(group: GroupResult) -> str:
    found = [
        f"{name} {group.estimates[key]}" for key, (name, _) in COMPARED.items() if key in group.estimates
    ]
    return f"{group.group}: {', '.join(found)}."


def scope_note(scope: str | None) -> list[str]:
    if scope is None:
        return []
    if scope == "package":
        return ["Energy is that of the whole processor package, for every process: no disk or display."]
    return [f"Energy is {scope} as reported, for the whole machine: no memory, disk or display."]


def _charts(groups: Sequence[GroupResult]) -> list[Chart]:
    def bars(series: Mapping[str, str]) -> list[Bar]:
        return [
            (f"{group.group} (n = {group.n})", label, group.estimates[key])
            for group in groups
            for key, label in series.items()
            if key in group.estimates
        ]

    energies = bars({"energy_j": "Gross", "net_energy_j": "Net of idle"})
    return [
        *bar_chart("energy", "Energy of each command", "Energy for one run (J)", energies, colours=_COLOURS),
        *bar_chart(
            "time",
            "Time of each command",
            "Time for one run (s)",
            bars({"seconds": "Time"}),
            colours=_COLOURS,
        ),
    ]
