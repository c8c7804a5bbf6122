"""Each cluster's frequency steps, their shape, and the time spent at each."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corewatt.analysis.core import needs
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis, hardware, without_duplicates
from corewatt.analysis.core.result import Estimate, GroupResult, Result
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.frequency import draw_time_at_steps
from corewatt.analysis.figures.series import Series, series_chart
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

#: A curve that lies, on average, within this of the diagonal is called straight.
_STRAIGHT = 0.03
_MOST_CURVES = 16
#: It is worth a warning when this share of the active time is in samples less busy than this.
_MOSTLY, _BUSY_PCT = 0.25, 90

_STEP_TABLES = needs.Need(
    "tables of frequency steps", lambda recording: any(each.steps_mhz for each in recording.topology)
)


ANALYSIS = Analysis(
    "steps",
    "Frequency steps",
    needs=[_STEP_TABLES],
    record_with="corewatt record --duration 10 -o REC",
    method=(
        "Each cluster's steps are those that it reported. The curve is (F − Fmin)/(Fmax − Fmin) against "
        "evenly spaced rank, and its bow is its mean height above the diagonal. Time at a step is the "
        "cluster's own histogram, weighted by the time that it was active. Nothing is fitted, so there are "
        "no intervals."
    ),
    pools=False,
)


def steps(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """Step tables, the normalised curve, time at each step and the summed top frequency. Chips stay apart."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    machines: dict[tuple[object, ...], list[Recording]] = {}
    for recording in without_duplicates(recordings)[0]:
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
    return Result(groups, table.drop(columns=["kind", "tier", "machine"]), list(_charts(table)), findings)


def _table(recordings: list[Recording]) -> pd.DataFrame:
    """One row for each cluster and step."""
    parts = pd.concat(part for recording in recordings for part in _seconds_at_steps(recording))
    seconds = parts.groupby(["cluster", "freq_mhz"]).active_s.sum().reset_index()
    rows = []
    for cluster in sorted(recordings[0].topology, key=lambda each: each.tier):
        if len(mhz := np.unique(cluster.steps_mhz)):
            known = {"kind": recordings[0].kinds[cluster.tier], "tier": cluster.tier, "cluster": cluster.name}
            shape = {"rank": np.linspace(0, 1, len(mhz)), "normalised": (mhz - mhz[0]) / (np.ptp(mhz) or 1)}
            steps = {"cores": len(cluster.cpus), "step": range(len(mhz)), "freq_mhz": mhz.astype(float)}
            rows.append(pd.DataFrame(known | steps | shape))
    table = pd.concat(rows).merge(seconds, how="left").fillna({"active_s": 0.0})
    total = table.groupby("cluster").active_s.transform("sum")
    return table.assign(time_pct=100 * table.active_s / total.where(total > 0))


def _seconds_at_steps(recording: Recording) -> Iterator[pd.DataFrame]:
    """Partial sums of `active_s` by `cluster` and `freq_mhz`, from one batch of `dvfs` at a time."""
    names = np.array([cluster.name for cluster in recording.topology])
    yield pd.DataFrame({"cluster": names[:0], "freq_mhz": np.empty(0), "active_s": np.empty(0)})
    elapsed_s = recording.read("samples", ["sample", "elapsed_s"]).set_index("sample").elapsed_s
    clusters = recording.read("clusters", ["sample", "cluster", "active_pct", "suspect"])
    clusters = clusters[~clusters.suspect.eq(True) & clusters.cluster.isin(names)]
    active_s = np.zeros((np.append(elapsed_s.index, clusters["sample"]).max(initial=0) + 1, len(names)))
    active_s[clusters["sample"], pd.Index(names).get_indexer(pd.Index(clusters.cluster))] = (
        clusters["sample"].map(elapsed_s) * clusters.active_pct / 100
    ).fillna(0)
    for batch in recording.batches("dvfs", ["sample", "unit", "freq_mhz", "time_pct"]):
        unit = pc.index_in(batch["unit"], pa.array(names.tolist(), pa.string()))
        rows = batch.set_column(1, "unit", unit).filter(unit.is_valid()).to_pandas()
        rows["active_s"] = rows.time_pct / 100 * active_s[rows["sample"], rows.unit]
        sums = rows.groupby(["unit", "freq_mhz"], as_index=False).active_s.sum()
        yield sums.assign(cluster=names[sums.unit])


def _partly_idle(recordings: list[Recording], prefix: str) -> Iterator[Notice]:
    clusters = pd.concat(each.read("clusters", ["tier", "active_pct"]) for each in recordings)
    partly = clusters.active_pct.where(clusters.active_pct < _BUSY_PCT).groupby(clusters.tier).sum()
    mostly = partly.index[partly > _MOSTLY * clusters.groupby("tier").active_pct.sum()]
    if kinds := [kind for tier, kind in recordings[0].kinds.items() if tier in mostly]:
        yield Notice(
            "partly-idle",
            f"{prefix}Much of the work on the {' and '.join(kinds)} cores was in partly idle samples. Some "
            "chips, the M1 among them, count idle time in a cluster's histogram, so the time at each step "
            "may lean low.",
        )


def _fastest_cluster(table: pd.DataFrame) -> pd.DataFrame:
    """Clusters of one kind seldom differ. Where they do, this one stands for the kind."""
    return table[table.cluster == str(table.cluster.iloc[int(table.freq_mhz.argmax())])]


def _group(table: pd.DataFrame) -> GroupResult:
    curve = _fastest_cluster(table)
    tops = table.groupby("cluster").agg(mhz=("freq_mhz", "max"), cores=("cores", "first"))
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
        "summed_top_freq": Estimate((tops.mhz * tops.cores).sum(), unit="MHz"),
    }
    if (total_s := table.active_s.sum()) > 0:
        at_top = table.freq_mhz == table.cluster.map(tops.mhz)
        group.estimates |= {
            "mean_freq": Estimate(np.average(table.freq_mhz, weights=table.active_s), unit="MHz"),
            "commonest_freq": Estimate(
                table.groupby("freq_mhz").active_s.sum().sort_values().index[-1], unit="MHz"
            ),
            "top_step_pct": Estimate(100 * table.active_s[at_top].sum() / total_s, unit="%"),
        }
    else:
        message = (
            f"{group.group} reported no active time that can be trusted, so its time at each step is unknown."
        )
        group.warnings.append(Notice("no-active-time", message))
    return group


def _finding(group: GroupResult) -> str:
    value = {name: estimate.value for name, estimate in group.estimates.items()}
    bow = value["bow"]
    shape = (
        "evenly spaced"
        if abs(bow) < _STRAIGHT
        else f"closer together at the {'top' if bow > 0 else 'bottom'}"
    )
    span = f"{value['lowest_freq']:.0f} to {value['top_freq']:.0f} MHz"
    text = f"{group.group} has {value['steps']:.0f} steps from {span}, {shape}."
    if "mean_freq" in value:
        text += (
            f" While active it was most often at {value['commonest_freq']:.0f} MHz, and "
            f"{value['top_step_pct']:.0f}% of the time at the top."
        )
    return text


def _charts(table: pd.DataFrame) -> Iterator[Chart]:
    kinds = [own for _, own in table.groupby("group", sort=False)]
    caption = f"The first {_MOST_CURVES} of {len(kinds)}." if len(kinds) > _MOST_CURVES else ""
    curves = pd.concat(map(_fastest_cluster, kinds[:_MOST_CURVES]))
    series = [Series("Evenly spaced", [0, 1], [0, 1], style.LEFT_OUT, "", joined="--")]
    for name, own, look in _each_kind(curves):
        label = f"{name} ({len(own)} steps, {own.freq_mhz.min():.0f} to {own.freq_mhz.max():.0f} MHz)"
        series.append(Series(label, own["rank"], own.normalised, *look, joined="-"))
    yield series_chart(
        "curves",
        "Shape of the frequency steps",
        curves[["group", "kind", "step", "freq_mhz", "rank", "normalised"]],
        series,
        caption,
        xlabel="Rank of the step, from 0 to 1",
        ylabel="(F − Fmin) / (Fmax − Fmin)",
    )
    times = (
        table[table.group.isin(curves.group)]
        .groupby(["group", "kind", "machine", "freq_mhz"], as_index=False, sort=False)
        .active_s.sum()
    )
    total = times.groupby("group").active_s.transform("sum")
    if len(times := times.assign(time_pct=100 * times.active_s / total)[total > 0]):
        stems = [Series(name, own.freq_mhz, own.time_pct, *look) for name, own, look in _each_kind(times)]
        draw = partial(draw_time_at_steps, stems)
        yield DrawnChart("time", "Time at each frequency step", times.drop(columns="machine"), draw, caption)


def _each_kind(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, tuple[str, str]]]:
    """A kind of core keeps its colour, and each machine has a marker."""
    for name, own in table.groupby("group", sort=False):
        _, marker = style.series_look(own.machine.iloc[0])
        yield str(name), own, (style.kind_colour(own.kind.iloc[0]), marker)
