"""The steady samples of each run, or of each phase found in a log."""

from collections.abc import Iterator
from typing import Annotated, Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import group_names
from corewatt.analysis.dataset.phases import steady_stretches
from corewatt.analysis.dataset.power import CPU, PACKAGE, PARTS, SYSTEM, Rail, find_rail
from corewatt.analysis.dataset.samples import with_energy
from corewatt.analysis.dataset.trials import largest_groups
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Lines, Scale, Series
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.means import blocks, correlated_mean
from corewatt.analysis.stats.stretches import stretch_means, stretch_members
from corewatt.analysis.text import listed, time_unit, told_apart, watts
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

_SIGNALS = [
    "cpu_power_mw",
    "gpu_power_mw",
    "ane_power_mw",
    "power_mw",
    "total_active_pct",
    "dram_power_mw",
    "package_power_mw",
]
#: A rail with less than this share of the power is left to the table.
_NOTABLE_SHARE = 0.1
_FEW_SAMPLES = 3
#: Power wavers where its standard deviation is over this share of its mean, and over an idle Mac's flicker.
_UNSTEADY, _FLICKER_MW = 0.25, 100.0
_MOST_POINTS = 1500


@analysis(
    "Steady phases",
    needs=[needs.SAMPLES, needs.POWER_OR_RESIDENCY],
    record_with="corewatt record --load float:threads=4 -o REC",
    method=(
        "A run's steady samples lie wholly within the time for which all its threads were running, less "
        "0.1 s to settle. In a log without runs, change points in power and residency divide the phases. "
        "Intervals of the means come from repeats, else from blocks of neighbouring samples."
    ),
    estimates={
        "power_mw": "Steady power of all the rails, or of --rail",
        "RAIL_power_mw": "That of each rail",
        "total_active_pct": "Residency, summed over the cores",
    },
    charts={
        "steady": "The steady samples",
    },
)
def phases(
    *inputs: Inputs,
    rail: Annotated[
        str | None, "What power_mw covers: cpu, gpu, ane, dram, package or system. Default: CPU + GPU + ANE."
    ] = None,
    **shared: Unpack[Shared],
) -> Result:
    """Mean power, its standard deviation and residency, over the steady samples of each run or phase.

    `rail` is what `power_mw` covers, and so the power in which phases are looked for.
    """
    return _phases(Dataset.of(inputs), find_rail(rail))


def _phases(data: Dataset, rail: Rail | None) -> Result:
    data, warnings = with_energy(data, rail) if rail else (data, [])
    if not data:
        return Result.without_estimates(warnings)
    # Two files of one name are two inputs, and their phases are no repeats of each other.
    names = told_apart([each.name for each in data])
    parts = [_stretches(each, name, len(data) > 1, rail) for each, name in zip(data, names, strict=True)]
    table = pd.concat([stretches for stretches, _ in parts], keys=range(len(parts)))
    steady = pd.concat([samples for _, samples in parts], keys=range(len(parts)), names=["input", "row"])
    # Named over all the inputs, so that one label for unlike work in two of them is told apart.
    table.insert(0, "group", group_names(table))
    steady = steady.reset_index().join(table[["group", "label", "role"]], on=["input", "stretch"])
    steady["unit"] = steady.groupby(["input", "stretch"]).ngroup()
    if short := int((table.windows < _FEW_SAMPLES).sum()):
        message = (
            f"{short} of {len(table)} runs or phases have fewer than {_FEW_SAMPLES} steady samples. Run for "
            "longer, or record with a shorter interval (-i)."
        )
        warnings.append(Notice("few-steady-windows", message))
    if (wavering := table.power_sd_mw > np.maximum(_UNSTEADY * table.power_mw, _FLICKER_MW)).any():
        message = (
            f"Power held no level in {listed(table.group[wavering])}: its standard deviation is over "
            f"{_UNSTEADY:.0%} of its mean."
        )
        warnings.append(Notice("unsteady", message))
    if table.empty:
        message = (
            "No steady phase was found: the machine was quiet, or its load never held a level for long "
            "enough. To record one: corewatt record --load float:threads=4 -o REC"
        )
        warnings.append(Notice("no-steady-phase", message))
    chosen, too_many = largest_groups(steady, "elapsed_s")
    groups = [_group(name, rows, [*warnings, *too_many]) for name, rows in chosen]
    notes = []
    if groups:
        count = (table.windows > 0).sum()
        longest = max(groups, key=lambda group: group.n)
        wavers = longest.group in set(table.group[wavering])
        notes.append(_longest(longest, data[0].power.scope, wavers, rail))
        kind = "phase" if (table.role == "detected").all() else "run"
        notes.append(f"In all: {counted(len(steady), 'steady sample')}, in {counted(count, kind)}.")
    chart = _chart(data, *parts[0], rail)
    table = table.drop(columns=["name", "title", "power_mode"]).reset_index(drop=True)
    return Result(
        groups or [GroupResult("all", warnings=warnings)],
        table,
        [chart],
        list(_levels(parts[0][0], len(data) > 1)),
        notes,
    )


def _longest(group: GroupResult, scope: str | None, wavers: bool, chosen: Rail | None) -> str:
    found, chosen = group.estimates, chosen or (SYSTEM if scope == SYSTEM.title else None)
    means = [f"{chosen.title} power {found['power_mw']}"] if chosen and "power_mw" in found else []
    for rail in () if chosen else PARTS:
        own = found.get(rail.column)
        if own and (rail == CPU or own.value > _NOTABLE_SHARE * found["power_mw"].value):
            means.append(f"{PACKAGE.title if scope == PACKAGE.title else rail.title} power {own}")
    if residency := found.get("total_active_pct"):
        means.append(f"total active residency {residency}")
    if wavers:
        return (
            f"The longest stretch is {group.group}, in which power wavered. On average: {', '.join(means)}."
        )
    return f"The longest steady stretch is {group.group}: {', '.join(means)}."


def _samples(recording: Input, rail: Rail | None) -> pd.DataFrame:
    return recording.sound_samples.assign(power_mw=recording.power.on(rail).total_mw)


def _stretches(
    recording: Input, name: str, pooled: bool, rail: Rail | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each stretch, and one for each steady sample."""
    samples = _samples(recording, rail)
    stretches = steady_stretches(recording, samples)
    if pooled and (stretches.role == "detected").any():
        stretches["name"] = stretches["label"] = [f"{name}, {label}" for label in stretches.label]
    owner, position = stretch_members(stretches["first"], stretches["stop"])
    steady = samples.iloc[position].assign(stretch=owner)
    by_stretch = steady.groupby(owner)
    table = stretches[["label", "name", "title", "power_mode", "role", "start_s", "end_s"]].assign(
        steady_start_s=by_stretch.start_s.min(),
        steady_end_s=by_stretch.end_s.max(),
        windows=stretches["stop"] - stretches["first"],
        **{key: stretch_means(samples[key], stretches["first"], stretches["stop"]) for key in _SIGNALS},
        cpu_power_sd_mw=by_stretch.cpu_power_mw.std(),
        power_sd_mw=by_stretch.power_mw.std(),
    )
    if pooled:
        table.insert(0, "recording", name)
    return table, steady


def _group(name: str, steady: pd.DataFrame, warnings: list[Notice]) -> GroupResult:
    group = GroupResult(name, len(steady), warnings=warnings)
    group.details = {"label": str(steady.label.iloc[0]), "runs": int(steady.unit.nunique())}
    repeats = steady.unit.to_numpy()
    for key in _SIGNALS:
        values = steady[key].to_numpy(float)
        if (known := ~np.isnan(values)).any():
            units = {"repeats": repeats[known], "blocks": blocks(int(known.sum()))}
            group.estimates[key] = correlated_mean(values[known], Quantity.of(key).unit, units).bounded()
    if steady.cpu_power_mw.count() > 1:
        group.details["cpu_power_sd_mw"] = float(steady.cpu_power_mw.std())
    return group


def _levels(stretches: pd.DataFrame, among_others: bool) -> Iterator[Finding]:
    """Of the first input, which is the one drawn."""
    key = "power_mw" if stretches.power_mw.notna().any() else "total_active_pct"
    levels = stretches[key][stretches.windows > 0].dropna()
    if levels.empty:
        return
    kind = "phase" if (stretches.role == "detected").all() else "run"
    low, high = (
        watts(each) if key == "power_mw" else f"{each:.0f}%" for each in (levels.min(), levels.max())
    )
    span = low if low == high else f"from {low} to {high}"
    where = " of the first input" if among_others else ""
    yield Finding(f"In the steady samples{where}, {counted(len(levels), kind)} averaged {span}.", "steady")


def _chart(data: Dataset, stretches: pd.DataFrame, steady: pd.DataFrame, rail: Rail | None) -> Chart:
    """Of the first recording."""
    recording = data[0]
    samples = _samples(recording, rail)
    key = "power_mw" if samples.power_mw.notna().any() else "total_active_pct"
    table = pd.DataFrame(
        {
            "time_s": samples.start_s + samples.elapsed_s / 2,
            **{
                name: samples[name]
                for name in ("cpu_power_mw", key)
                if name == key or samples[name].notna().any()
            },
            "steady": samples.index.isin(steady.index),
        }
    ).dropna(subset=key)
    size = len(table) // _MOST_POINTS + 1
    table = table.iloc[::size]
    unit, name = Quantity.of(key).unit, Quantity.of(key).heading
    scale, (time, time_s) = 1.0, time_unit(samples.end_s.max() - samples.start_s.min())
    if key == "power_mw":
        name, unit, scale = f"Power, {recording.power.on(rail).scope}", "W", 1e-3
    looks = {True: ("Steady", style.PAIRS[0]), False: ("Quiet or changing", style.LEFT_OUT)}
    series = []
    for is_steady, rows in table.groupby("steady"):
        label, colour = looks[bool(is_steady)]
        series.append(Series(label, rows.time_s / time_s, rows[key] * scale, colour, crowded=True))
    notes = [
        f"Only {short_names(data)[0]} is drawn." if len(data) > 1 else "",
        f"One sample in {size} is drawn." if size > 1 else "",
    ]
    mark = Lines(series, Scale(f"Time ({time})"), Scale(f"{name} ({unit})", (0, None)), legend=True)
    return Chart("steady", "The steady samples", table, mark, " ".join(notes).strip())
