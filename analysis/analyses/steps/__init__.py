"""Each cluster's frequency steps, their shape, and the time spent at each."""

from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corewatt.analysis.analyses.steps.charts import STRAIGHT, step_charts
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.residency import by_cluster, by_core
from corewatt.analysis.inputs.machines import hardware
from corewatt.analysis.inputs.opening import Inputs, without_duplicates
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.text import gigahertz, told_apart
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.tables import to_frame

#: It is worth a warning when this share of the work is known only by steps that read this much too high.
_MOSTLY, _NOTABLE, _FEWEST_BUSY = 0.25, 0.03, 5

_STEP_TABLES = needs.Need(
    "tables of frequency steps",
    lambda recording: any(each.steps_mhz for each in recording.topology),
    needs.RESIDENCY_CAVEATS,
)


@analysis(
    "Frequency steps",
    needs=[_STEP_TABLES],
    record_with="corewatt record --duration 10 -o REC",
    method=(
        "Each cluster's steps are those that it reported. The curve is (F − Fmin)/(Fmax − Fmin) against "
        "evenly spaced rank, and its bow is its mean height above the diagonal. Time at a step is the "
        "cluster's own histogram where that counts only working time, and else its cores', weighted by the "
        "time that it was active. Nothing is fitted, so there are no intervals."
    ),
    estimates={
        "steps, lowest_freq, top_freq": "The number of steps, and their range",
        "summed_top_freq": "Top frequency, added up over the cores",
        "bow": "How far the steps lie above an even spacing, as a share of their range",
        "mean_freq, commonest_freq, top_step_pct": "From the active time at each step",
    },
    pools=False,
    charts={
        "curves": "How evenly the frequency steps are spaced",
        "time": "Time at each step",
        "summed": "Top frequency, summed over each chip's cores",
    },
)
def steps(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """Step tables, the normalised curve, time at each step and the summed top frequency. Chips stay apart."""
    data = Dataset.of(inputs)
    machines: dict[tuple[object, ...], list[Input]] = {}
    for recording in data.only(without_duplicates(data)[0]):
        machines.setdefault((hardware(recording), *recording.topology), []).append(recording)
    names = [hardware(alike[0]) for alike in machines.values()]
    groups: list[GroupResult] = []
    tables: list[pd.DataFrame] = []
    findings = []
    for name, alike in zip(names, machines.values(), strict=True):
        machine = name if names.count(name) == 1 else f"{name}, {alike[0].name}"
        prefix = f"{machine}: " if len(machines) > 1 else ""
        table = _table(alike)
        table.insert(0, "group", prefix + table.kind)
        table["machine"] = len(tables)
        kinds = [_group(own) for _, own in table.groupby("tier")]
        kinds[0].warnings += _partly_idle(alike, prefix)
        total = sum(group.estimates["summed_top_freq"].value for group in kinds)
        cores = sum(group.details["cores"] for group in kinds)
        groups += [
            *kinds,
            GroupResult(f"{prefix}all", cores, None, {"summed_top_freq": Estimate(total, unit="MHz")}),
        ]
        findings += [
            *map(_finding, kinds),
            f"{prefix}The top frequencies of all {cores} cores add up to {total / 1000:.1f} GHz.",
        ]
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    curves = pd.concat(_fastest_cluster(own) for _, own in table.groupby("group", sort=False))
    bows = {group.group: group.estimates["bow"].value for group in groups if "bow" in group.estimates}
    charts, answers = zip(
        *step_charts(table, curves.assign(bow=curves.group.map(bows)), _chips(names, table)), strict=True
    )
    return Result(
        groups,
        table.drop(columns=["kind", "tier", "machine"]),
        list(charts),
        list(filter(None, answers)),
        findings,
    )


def _chips(machines: list[str], table: pd.DataFrame) -> list[str]:
    """For figures: each machine's chip, and its number of cores where that tells it from another."""
    chips = [name.partition(" (")[0] for name in machines]
    cores = table.drop_duplicates(["machine", "cluster"]).groupby("machine").cores.sum()
    return told_apart(
        [
            chip if chips.count(chip) == 1 else f"{chip}, {count} cores"
            for chip, count in zip(chips, cores, strict=True)
        ]
    )


def _table(data: Sequence[Input]) -> pd.DataFrame:
    """One row for each cluster and step."""
    parts = pd.concat(part for recording in data for part in _seconds_at_steps(recording))
    seconds = parts.groupby(["cluster", "freq_mhz"]).active_s.sum().reset_index()
    rows = []
    for cluster in sorted(data[0].topology, key=lambda each: each.tier):
        if len(mhz := np.unique(cluster.steps_mhz)):
            known = {"kind": data[0].kinds[cluster.tier], "tier": cluster.tier, "cluster": cluster.name}
            shape = {"rank": np.linspace(0, 1, len(mhz)), "normalised": (mhz - mhz[0]) / (np.ptp(mhz) or 1)}
            steps = {"cores": len(cluster.cpus), "step": range(len(mhz)), "freq_mhz": mhz.astype(float)}
            rows.append(pd.DataFrame(known | steps | shape))
    table = pd.concat(rows).merge(seconds, how="left").fillna({"active_s": 0.0})
    total = table.groupby("cluster").active_s.transform("sum")
    return table.assign(time_pct=100 * table.active_s / total.where(total > 0))


def _seconds_at_steps(recording: Input) -> Iterator[pd.DataFrame]:
    """Partial sums of `active_s` by `cluster` and `freq_mhz`, from one batch of `dvfs` at a time."""
    yield pd.DataFrame({"cluster": np.array([], str), "freq_mhz": np.empty(0), "active_s": np.empty(0)})
    weights, clusters = _weights(recording)
    units = pa.array(list(weights.columns), pa.string())
    for batch in recording.batches("dvfs", ["sample", "unit", "freq_mhz", "time_pct"]):
        rows = to_frame(batch.set_column(1, "unit", pc.index_in(batch["unit"], units)).drop_null())
        rows["position"] = weights.index.get_indexer(pd.Index(rows["sample"]))
        rows = rows[rows.position >= 0]
        seconds = rows.time_pct / 100 * weights.to_numpy()[rows.position, rows.unit]
        sums = seconds.groupby([rows.unit, rows.freq_mhz]).sum().reset_index(name="active_s")
        yield sums.assign(cluster=np.array(clusters)[sums.unit])


def _weights(recording: Input) -> tuple[pd.DataFrame, list[str]]:
    """By sample, the seconds that each histogram stands for, and the cluster that each belongs to.

    A cluster's own histogram has the steps that it got, but on some chips also its idle time. So in a partly
    idle sample there, its cores' histograms count instead: they have the steps that the cores asked for.
    """
    samples = recording.sound_samples
    index = pd.Index(samples["sample"])
    names = [cluster.name for cluster in recording.topology]
    active, delivered = (
        by_cluster(recording, column, index).reindex(columns=names).to_numpy(float).T
        for column in ("active_pct", "delivered")
    )
    cores = by_core(recording, "active_pct", index)
    weights, clusters = {}, []
    for cluster, active_pct, is_delivered in zip(recording.topology, active, delivered, strict=True):
        own = np.nan_to_num(cores.reindex(columns=cluster.cpus).to_numpy(float))
        total = own.sum(axis=1)
        active_s = (
            np.where(np.isnan(active_pct), total.clip(max=100), active_pct)
            / 100
            * samples.elapsed_s.to_numpy()
        )
        by_cores = (is_delivered != 1) & (total > 0)
        weights[cluster.name] = np.where(by_cores, 0, active_s)
        for cpu, own_pct in zip(cluster.cpus, own.T, strict=True):
            weights[f"cpu{cpu}"] = active_s * own_pct / np.where(by_cores, total, np.inf)
        clusters += [cluster.name] * (1 + len(cluster.cpus))
    return pd.DataFrame(weights, index), clusters


def _partly_idle(data: Sequence[Input], prefix: str) -> Iterator[Notice]:
    """Only where the cores' histograms had to serve, and cores are seen to ask for more than they get."""
    every_cluster = pd.concat(each.sound_clusters for each in data)
    for tier, kind in data[0].kinds.items():
        clusters = every_cluster[every_cluster.tier == tier]
        working = clusters.active_pct.fillna(clusters.total_active_pct.clip(upper=100))
        share = working[~clusters.delivered].sum() / max(working.sum(), 1)
        if share > _MOSTLY and (excess := max(_asked_excess(each, tier) for each in data)) > _NOTABLE:
            yield Notice(
                "partly-idle",
                f"{prefix}For {share:.0%} of their work, the {kind} cores' steps are those that they asked "
                f"for. When fully busy they asked for {excess:.0%} more than they got, so these may lean "
                "high.",
            )


def _asked_excess(recording: Input, tier: int) -> float:
    index, excesses = pd.Index(recording.sound_samples["sample"]), [0.0]
    got, active = (by_cluster(recording, column, index) for column in ("freq_mhz", "active_pct"))
    asked, residency = (by_core(recording, column, index) for column in ("freq_mhz", "active_pct"))
    for cluster in (
        each for each in recording.topology if each.tier == tier and each.name in got and each.name in active
    ):
        weights = residency.reindex(columns=cluster.cpus)
        ratio = (
            (asked.reindex(columns=cluster.cpus) * weights).sum(axis=1)
            / weights.sum(axis=1)
            / got[cluster.name]
        )
        if len(busy := ratio[active[cluster.name] >= 99].dropna()) >= _FEWEST_BUSY:
            excesses.append(float(busy.median()) - 1)
    return max(excesses)


def _fastest_cluster(table: pd.DataFrame) -> pd.DataFrame:
    """Clusters of one kind seldom differ. Where they do, this one stands for the kind."""
    return table[table.cluster == str(table.cluster.iloc[int(table.freq_mhz.argmax())])]


def _group(table: pd.DataFrame) -> GroupResult:
    curve = _fastest_cluster(table)
    # A cluster's steps ascend.
    tops = table.drop_duplicates("cluster", keep="last").set_index("cluster")
    group = GroupResult(table.group.iloc[0], len(curve))
    group.details = {
        "cores": int(tops.cores.sum()),
        "steps_mhz": {str(name): own.freq_mhz.tolist() for name, own in table.groupby("cluster")},
    }
    group.estimates = {
        "steps": Estimate(len(curve)),
        "lowest_freq": Estimate(curve.freq_mhz.min(), unit="MHz"),
        "top_freq": Estimate(curve.freq_mhz.max(), unit="MHz"),
        "bow": Estimate(float(np.trapezoid(curve.normalised - curve["rank"], curve["rank"]))),
        "summed_top_freq": Estimate((tops.freq_mhz * tops.cores).sum(), unit="MHz"),
    }
    if (total_s := table.active_s.sum()) > 0:
        seconds = table.groupby("freq_mhz").active_s.sum().sort_values()
        group.details["commonest_pct"] = float(100 * seconds.iloc[-1] / total_s)
        at_top = table.freq_mhz == table.cluster.map(tops.freq_mhz)
        group.estimates |= {
            "mean_freq": Estimate(np.average(table.freq_mhz, weights=table.active_s), unit="MHz"),
            "commonest_freq": Estimate(seconds.index[-1], unit="MHz"),
            "top_step_pct": Estimate(100 * table.active_s[at_top].sum() / total_s, unit="%"),
        }
    else:
        message = (
            f"{group.group} reported no active time that can be trusted, so its time at each step is unknown."
        )
        group.warnings.append(Notice("missing-data", message))
    return group


def _finding(group: GroupResult) -> str:
    value = {name: estimate.value for name, estimate in group.estimates.items()}
    bow = value["bow"]
    shape = (
        "evenly spaced" if abs(bow) < STRAIGHT else f"closer together at the {'top' if bow > 0 else 'bottom'}"
    )
    span = f"{value['lowest_freq'] / 1000:.2f} to {gigahertz(value['top_freq'])}"
    text = f"{group.group} has {value['steps']:.0f} steps from {span}, {shape}."
    if "mean_freq" in value:
        # The commonest of twenty steps may hold a tenth of the time, so it never goes without its share.
        commonest_mhz = value["commonest_freq"]
        top = (
            ", the top step"
            if commonest_mhz == value["top_freq"]
            else f", and {value['top_step_pct']:.0f}% at the top"
        )
        text += (
            f" While active it averaged {gigahertz(value['mean_freq'])}. It spent the most time, "
            f"{group.details['commonest_pct']:.0f}%, at {gigahertz(commonest_mhz)}{top}."
        )
    return text
