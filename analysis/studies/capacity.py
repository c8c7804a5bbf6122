"""Activity Monitor's %CPU, beside the same figure weighted by frequency."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import Estimate, GroupResult, Result, number
from corewatt.analysis.core.wording import in_number_order
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.names import WHOLE, with_threads_and_qos
from corewatt.analysis.data.residency import BUSY_PCT, by_core, read_clusters
from corewatt.analysis.data.runs import finished_loads
from corewatt.analysis.data.samples import read_samples
from corewatt.analysis.data.stretches import inside, stretch_members
from corewatt.analysis.data.topology import cores_by_tier, pooled_kinds
from corewatt.analysis.figures.by_kind import draw_use
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.stats import fitting
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

_MOST_POINTS, _MOST_LOADS = 600, 12
_LABELS = {"cpu_pct": "%CPU, as in Activity Monitor", "weighted_pct": "Weighted by frequency"}


_CLUSTERS = needs.Need("clusters of cores", lambda recording: bool(recording.topology))


ANALYSIS = Analysis(
    "capacity",
    "%CPU against capacity",
    needs=[needs.CORE_RESIDENCY, _CLUSTERS],
    record_with="corewatt sweep qos -o REC",
    method=(
        "%CPU is active residency summed over cores, whatever their frequency. The weighted figure "
        "multiplies each core's residency by its frequency over its top frequency, so 100% is one core at "
        "full speed. Both are means over time; intervals treat a few long blocks of samples as independent."
    ),
)


def capacity(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """%CPU and frequency-weighted use for each kind of core, and for each load in the table."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    each_input = [_samples(recording) for recording in recordings]
    samples = pd.concat(each_input, ignore_index=True)
    kinds = pooled_kinds(recordings)
    groups = [
        _group(kinds[tier], own, recordings[0], tier)
        for tier in kinds
        if len(own := samples[samples.tier == tier])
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
        *bar_chart(
            "kinds",
            "%CPU and the work behind it",
            "Mean over the recording (% of one core)",
            [
                (g.group, label, g.estimates[name])
                for g in groups
                for name, label in _LABELS.items()
                if name in g.estimates
            ],
        ),
        *_history(each_input[0], kinds, recordings),
        *bar_chart(
            "loads",
            "%CPU of each load",
            "Mean during the load (% of one core)",
            [
                (f"{row['load']}, on {row['kind']}", label, Estimate(row[name], unit="%"))
                for row in working.loc[overstated.sort_values()].to_dict("records")
                for name, label in _LABELS.items()
            ],
            caption=f"The {_MOST_LOADS} that %CPU overstates most." if len(working) > _MOST_LOADS else "",
        ),
    ]
    return Result(groups, table, charts, list(_findings(groups, working)))


def _samples(recording: Recording) -> pd.DataFrame:
    """For each tier and sample: `cpu_pct`, `weighted_pct` (NaN without frequencies), and the `load`."""
    samples = read_samples(recording)[["sample", "segment", "start_s", "end_s", "elapsed_s"]]
    active, own_mhz = (
        by_core(recording, column, pd.Index(samples["sample"])) for column in ("active_pct", "freq_mhz")
    )
    reported = read_clusters(recording)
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
    runs = finished_loads([recording])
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


def _ratio_of_sums(top: fitting.Floats, bottom: fitting.Floats, most: float) -> Estimate:
    """In percent. Its error is that of the mean of the linearised residuals."""
    value = top.sum() / bottom.sum()
    return fitting.bounded(fitting.serial_mean(value + (top - value * bottom) / bottom.mean(), "%"), most)


def _group(kind: str, every_sample: pd.DataFrame, recording: Recording, tier: int) -> GroupResult:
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
        group.warnings.append(Notice("no-top-frequency", message))
        return group
    group.estimates["weighted_pct"] = weighted = _ratio_of_sums(work, seconds, 100 * cores)
    if busy.sum() > 0:
        group.estimates["speed_pct"] = _ratio_of_sums(100 * work, busy, 100)
    if steps := [
        mhz for each in recording.topology if each.tier == tier and each.cpus for mhz in each.steps_mhz
    ]:
        group.estimates["capacity_used_pct"] = fitting.scaled(weighted, 1 / cores, "%")
        group.estimates["lowest_speed_pct"] = Estimate(100 * min(steps) / max(steps), unit="%")
    return group


def _findings(groups: list[GroupResult], loads: pd.DataFrame) -> Iterator[str]:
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
    if len(loads):
        slowest = loads.iloc[int((loads.weighted_pct / loads.cpu_pct).argmin())]
        yield (
            f"%CPU overstates {slowest.load} the most: {slowest.cpu_pct:.0f}% on the {slowest.kind} cores is "
            f"{slowest.weighted_pct:.0f}% weighted by frequency."
        )


def _history(samples: pd.DataFrame, kinds: dict[int, str], recordings: list[Recording]) -> list[Chart]:
    count = samples["sample"].nunique()
    if count < 3:
        return []
    size = -(-count // _MOST_POINTS)
    points = samples.assign(kind=samples.tier.map(kinds), part=samples.groupby("tier").cumcount() // size)
    table = (
        points.groupby(["kind", "part"], as_index=False, sort=False)[["start_s", *_LABELS]]
        .mean()
        .drop(columns="part")
    )
    notes = [
        f"Means of {size} samples." if size > 1 else "",
        f"{recordings[0].name} only." if len(recordings) > 1 else "",
    ]
    return [DrawnChart("history", "%CPU over time", table, partial(draw_use, table), " ".join(notes).strip())]
