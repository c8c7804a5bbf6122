"""Activity Monitor's %CPU, beside the same figure weighted by frequency."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import WHOLE, with_threads_and_qos
from corewatt.analysis.dataset.residency import BUSY_PCT, by_core
from corewatt.analysis.inputs.machines import cores_by_tier, pooled_kinds
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot import style
from corewatt.analysis.plot.bins import Bins
from corewatt.analysis.plot.chart import Chart, pooled_note
from corewatt.analysis.plot.rows import row_chart
from corewatt.analysis.plot.time_panels import Panel, StackPanel, TimePanels, Trace
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result, having
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import correlated_mean
from corewatt.analysis.stats.stretches import Floats, inside, stretch_members
from corewatt.analysis.text import in_number_order, number
from corewatt.collector.model.errors import Notice

_MOST_LOADS = 12
_LABELS = {"cpu_pct": "%CPU, as in Activity Monitor", "weighted_pct": "Weighted by frequency"}


_CLUSTERS = needs.Need("clusters of cores", lambda recording: bool(recording.topology))


@analysis(
    "%CPU against capacity",
    needs=[needs.CORE_RESIDENCY, _CLUSTERS],
    record_with="corewatt sweep qos -o REC",
    method=(
        "%CPU is active residency summed over cores, whatever their frequency. The weighted figure "
        "multiplies each core's residency by its frequency over its top frequency, so 100% is one core at "
        "full speed. Both are means over time; intervals treat a few long blocks of samples as independent."
    ),
    estimates={
        "cpu_pct": "Summed active residency, as Activity Monitor shows it",
        "weighted_pct": "The same, weighted by frequency: 100% is one core at top speed",
        "speed_pct": "weighted_pct as a share of cpu_pct",
        "capacity_used_pct": "weighted_pct over the number of cores",
        "lowest_speed_pct": "The lowest frequency over the top one: the least that 100% CPU can mean",
    },
    charts={
        "kinds": "%CPU of each kind of core",
        "history": "%CPU against time",
        "loads": "%CPU of each load",
    },
)
def capacity(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """%CPU and frequency-weighted use for each kind of core, and for each load in the table."""
    data = Dataset.of(inputs)
    each_input = [_samples(recording) for recording in data]
    samples = pd.concat(each_input, ignore_index=True)
    kinds = pooled_kinds(data)
    groups = [
        _group(kinds[tier], own, data[0], tier) for tier in kinds if len(own := samples[samples.tier == tier])
    ]
    if not groups:
        return Result([])
    loads = samples.dropna(subset="load")
    by_load = [
        {"load": load, "kind": kinds[int(str(tier))], **_means(own)}
        for (load, tier), own in loads.groupby(["load", "tier"])
    ]
    by_load.sort(key=lambda row: in_number_order(str(row["load"])))
    whole = [
        {"load": WHOLE, "kind": kinds[int(str(tier))], **_means(own)} for tier, own in samples.groupby("tier")
    ]
    table = pd.DataFrame([*whole, *by_load])
    working = pd.DataFrame(by_load, columns=table.columns).query("cpu_pct >= 50 and weighted_pct >= 0")
    overstated = (working.weighted_pct / working.cpu_pct).sort_values().index[:_MOST_LOADS]
    charts = [
        *row_chart(
            "kinds",
            "%CPU of each kind of core",
            "Mean over the recording (% of one core)",
            [
                (f"{g.group} cores", label, g.estimates[name])
                for g in groups
                for name, label in _LABELS.items()
                if name in g.estimates
            ],
            form="bars",
            caption=pooled_note(len(data)),
        ),
        *_history(each_input[0], kinds, data),
        *row_chart(
            "loads",
            "%CPU of each load",
            "Mean during the load (% of one core)",
            [
                (f"{row['load']}, on {row['kind']}", label, Estimate(row[name], unit="%"))
                for row in working.loc[overstated.sort_values()].to_dict("records")
                for name, label in _LABELS.items()
            ],
            form="bars",
            caption=f"The {_MOST_LOADS} that %CPU overstates most." if len(working) > _MOST_LOADS else "",
        ),
    ]
    return Result(groups, table, charts, [*_speeds(groups), *_overstatement(working)], list(_notes(groups)))


def _samples(recording: Input) -> pd.DataFrame:
    """For each tier and sample: `cpu_pct`, `weighted_pct` (NaN without frequencies), and the `load`."""
    samples = recording.sound_samples[["sample", "segment", "start_s", "end_s", "elapsed_s"]]
    active, own_mhz = (
        by_core(recording, column, pd.Index(samples["sample"])) for column in ("active_pct", "freq_mhz")
    )
    reported = recording.sound_clusters
    reported = reported[reported.freq_mhz > 0]
    sums = {tier: np.zeros((2, len(samples))) for tier in recording.kinds}
    for place, cluster in enumerate(recording.topology):
        rows = reported[reported.cluster == place].drop_duplicates("sample").set_index("sample")
        rows = rows.reindex(samples["sample"])
        residency, mhz = (each.reindex(columns=cluster.cpus).to_numpy(float) for each in (active, own_mhz))
        # A core's own figure may be what it asked for; a busy cluster's is what was delivered.
        delivered = (rows.active_pct >= BUSY_PCT).to_numpy()[:, None] | ~(mhz > 0)
        mhz = np.where(delivered, rows.freq_mhz.to_numpy(float)[:, None], mhz)
        speed = np.minimum(mhz / max(cluster.steps_mhz, default=np.nan), 1)
        # A core that hardly ran often has no frequency, and adds next to nothing.
        weighted = np.where(np.isnan(mhz) & (residency < 1) & bool(cluster.steps_mhz), 0, residency * speed)
        sums[cluster.tier] += [residency.sum(axis=1), weighted.sum(axis=1)]
    runs = recording.alone.finished_loads
    runs = runs[runs.alone & runs.demote_s.isna()]
    owner, position = stretch_members(*inside(samples, runs.start_s, runs.end_s))
    load = pd.Series(with_threads_and_qos(runs).to_numpy()[owner], position, dtype=object)
    samples = samples.assign(load=load[~load.index.duplicated()], tier=0, cpu_pct=np.nan, weighted_pct=np.nan)
    tiers = [
        samples.assign(tier=tier, cpu_pct=cpu, weighted_pct=weighted)
        for tier, (cpu, weighted) in sums.items()
    ]
    return pd.concat(tiers or [samples]).dropna(subset="cpu_pct")


def _comparable(samples: pd.DataFrame) -> pd.DataFrame:
    """Both figures come from the same samples."""
    return samples.dropna(subset="weighted_pct") if samples.weighted_pct.notna().any() else samples


def _means(samples: pd.DataFrame) -> dict[str, float]:
    samples = _comparable(samples)
    return {name: float(np.average(samples[name], weights=samples.elapsed_s)) for name in _LABELS}


def _ratio_of_sums(top: Floats, bottom: Floats, most: float) -> Estimate:
    """In percent. Its error is that of the mean of the linearised residuals."""
    value = top.sum() / bottom.sum()
    return correlated_mean(value + (top - value * bottom) / bottom.mean(), "%").bounded(most=most)


def _group(kind: str, every_sample: pd.DataFrame, recording: Input, tier: int) -> GroupResult:
    samples = _comparable(every_sample)
    seconds = samples.elapsed_s.to_numpy()
    busy, work = samples.cpu_pct.to_numpy() * seconds, samples.weighted_pct.to_numpy() * seconds
    cores = cores_by_tier(recording).get(tier, 0)
    group = GroupResult(kind, len(samples), estimates={"cpu_pct": _ratio_of_sums(busy, seconds, 100 * cores)})
    group.details = {"cores": cores, "windows_without_frequency": len(every_sample) - len(samples)}
    if np.isnan(work).any():
        message = (
            f"The {kind} cores' frequencies or frequency steps were not reported, so %CPU cannot be weighted."
        )
        group.warnings.append(Notice("missing-data", message))
        return group
    group.estimates["weighted_pct"] = weighted = _ratio_of_sums(work, seconds, 100 * cores)
    if busy.sum() > 0:
        group.estimates["speed_pct"] = _ratio_of_sums(100 * work, busy, 100)
    if steps := [
        mhz for each in recording.topology if each.tier == tier and each.cpus for mhz in each.steps_mhz
    ]:
        group.estimates["capacity_used_pct"] = weighted.scaled(1 / cores, "%")
        group.estimates["lowest_speed_pct"] = Estimate(100 * min(steps) / max(steps), unit="%")
    return group


def _speeds(groups: list[GroupResult]) -> Iterator[Finding]:
    if speeds := {group.group: group.values["speed_pct"] for group in having(groups, "speed_pct")}:
        first, *others = speeds
        rest = "".join(f", {kind} cores at {speeds[kind]:.0f}%" for kind in others)
        yield Finding(
            f"While active, {first} cores ran at {speeds[first]:.0f}% of their top frequency{rest}.", "kinds"
        )


def _overstatement(loads: pd.DataFrame) -> Iterator[Finding]:
    if len(loads):
        slowest = loads.iloc[int((loads.weighted_pct / loads.cpu_pct).argmin())]
        headline = (
            f"%CPU overstates {slowest.load} the most: {slowest.cpu_pct:.0f}% on the {slowest.kind} cores is "
            f"{slowest.weighted_pct:.0f}% weighted by frequency."
        )
        yield Finding(headline, "loads")


def _notes(groups: list[GroupResult]) -> Iterator[str]:
    for group in groups:
        value = {name: number(estimate.value, 3) for name, estimate in group.estimates.items()}
        text = f"The {group.group} cores showed {value['cpu_pct']}% CPU"
        if "capacity_used_pct" in value:
            text += (
                f", which is {value['weighted_pct']}% weighted by frequency: {value['capacity_used_pct']}% "
                f"of their capacity. A core at 100% CPU may be at {value['lowest_speed_pct']}% of its top "
                "speed"
            )
        yield f"{text}."


def _history(samples: pd.DataFrame, kinds: dict[int, str], data: Dataset) -> list[Chart]:
    moments = samples.drop_duplicates("sample").set_index("sample").sort_index()
    if len(moments) < 3:
        return []
    bins, tables, drawn = Bins(moments), [], []
    for tier, own in samples.groupby("tier"):
        kind = kinds[int(str(tier))]
        use = bins.thin(own.set_index("sample")[list(_LABELS)].reindex(moments.index)).mean
        tables.append(pd.DataFrame({"kind": kind, "start_s": bins.start_s}).join(use))
        drawn.append(_use_panel(use, kind))
    note = "100% is one core. Weighted is by frequency." + (
        f" {short_names(data)[0]} only." if len(data) > 1 else ""
    )
    table = pd.concat(tables, ignore_index=True)
    if table.cpu_pct.isna().any():
        note += " Blank where a core's figures are missing or wrong."
    table = table.dropna(subset="cpu_pct")
    title = "%CPU over time" + (", and what it is worth at top frequency" if table.weighted_pct.any() else "")
    return [TimePanels(drawn, bins).chart("history", title, table, note)]


def _use_panel(use: pd.DataFrame, kind: str) -> Panel:
    """The weighted use, and on top of it the rest of %CPU."""
    colour, rest = style.kind_colour(kind), use.cpu_pct - use.weighted_pct.fillna(0)
    pale, ink = (style.mixed(colour, "white", share) for share in (0.6, 0.3))
    traces = [Trace("Weighted", colour, use.weighted_pct), Trace("%CPU", pale, rest, ink=ink)]
    return StackPanel(kind, f"{kind} cores (%)", traces, 0.5)
