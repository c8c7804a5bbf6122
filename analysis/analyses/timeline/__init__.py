"""What happened when: the descriptive charts, and totals over the whole recording."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.processes.charts import busiest_process, process_chart
from corewatt.analysis.analyses.processes.usage import every_sample, read_usage
from corewatt.analysis.analyses.timeline.findings import findings_of
from corewatt.analysis.analyses.timeline.history import POWER_COLOURS, History
from corewatt.analysis.dataset import needs, wide
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.energy import total
from corewatt.analysis.dataset.power import ANE
from corewatt.analysis.dataset.residency import by_cluster, by_core, working_mhz
from corewatt.analysis.dataset.wide import busy_pct
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.bins import Bins
from corewatt.analysis.plot.run_marks import RunMarks
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.collector.model.schema import SCHEMAS

_NO_CLUSTER = "all cores"
_TEMPERATURES = [name for name in SCHEMAS["samples"].names if name.endswith("_c")]


@analysis(
    "Timeline",
    needs=[replace(needs.SAMPLES, caveats=needs.RESIDENCY_CAVEATS)],
    record_with="corewatt record -o REC --duration 30",
    method=(
        "Values are drawn as reported, one step for each sample. In a long recording a step is the "
        "mean over a round time, and pale shading reaches the least and greatest samples. Nothing is "
        "drawn or summed across a gap. Means are weighted by measured time, and a mean frequency by active "
        "time. They describe this recording alone, so they have no intervals."
    ),
    estimates={
        "sampled_s": "The time that the samples cover",
        "mean_RAIL_power_mw, peak_RAIL_power_mw, RAIL_energy_j": "For each rail that is reported",
        "mean_total_active_pct, peak_total_active_pct": "A cluster's residency, summed over its cores",
        "mean_freq_mhz, peak_freq_mhz": "A cluster's frequency while active",
        "mean_gpu_active_pct, peak_gpu_active_pct": "The GPU's residency",
        "mean_PART_die_c, peak_PART_die_c": "The temperature of the CPU or the GPU",
    },
    pools=False,
    charts={
        "overview": "Residency, frequency and power. With several inputs, names are numbered: overview-1",
        "power": "Each rail's power",
        "core-history": "A row for each core",
        "frequency": "Each cluster's frequency, over its residency",
        "residency-by-cluster": "Active residency, stacked by cluster",
        "residency-by-core": "Active residency, stacked by core",
        "gpu": "The GPU's frequency, over its residency",
        "temperature": "Die temperatures",
        "processes": "The processes that used most CPU time",
    },
)
def timeline(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """Residency, frequency, power and temperature against time. `.plot(chart=NAME)` chooses a figure."""
    data = Dataset.of(inputs)
    if len(data) == 1:
        return _describe(data[0])
    whole, tables = Result([]), []
    for position, (recording, short) in enumerate(zip(data, short_names(data), strict=True), 1):
        part, name = _describe(recording), recording.name
        whole.results += [replace(group, group=f"{name}: {group.group}") for group in part.results]
        whole.answers += [
            Finding(f"{short}: {answer.headline}", answer.chart and f"{answer.chart}-{position}", answer.more)
            for answer in part.answers
        ]
        whole.notes += [f"{short}: {note}" for note in part.notes]
        whole.charts += [
            replace(chart, name=f"{chart.name}-{position}", title=f"{short}: {chart.title}")
            for chart in part.charts
        ]
        tables.append(part.table.assign(recording=name))
    return replace(whole, table=pd.concat(tables, ignore_index=True))


def _describe(recording: Input) -> Result:
    drawn = [rail.column for rail in POWER_COLOURS]
    measures = [*drawn, "cpu_freq_mhz", "gpu_active_pct", "gpu_freq_mhz", *_TEMPERATURES]
    samples = recording.read("samples", ["sample", "segment", "start_s", "elapsed_s", *measures])
    samples = samples[samples.elapsed_s > 0].set_index("sample")
    if samples.empty:
        return Result([])
    # A rail that is stuck at 0 is no reading.
    sound = [rail.column for rail in recording.power.rails]
    reported = _known(samples[[name for name in measures if name in sound or name not in drawn]])
    cores = by_core(recording, "active_pct", samples.index)
    if recording.topology:
        pattern = "{0} CPU {1}" if len(recording.topology) > 1 else "CPU {1}"
        names = {
            each.name: {cpu: pattern.format(each.name, cpu) for cpu in each.cpus}
            for each in recording.topology
        }
        residency = by_cluster(recording, "total_active_pct", samples.index)
        frequency = working_mhz(recording, samples.index)
        # Where the cluster's own figure is wrong, its cores say how long it worked.
        active = by_cluster(recording, "active_pct", samples.index).combine_first(residency.clip(upper=100))
    else:
        named = wide.cpu_for_each_core(recording)
        names = {_NO_CLUSTER: {cpu: name for name, cpu in named.items()}}
        cores = cores.filter(list(named.values()))
        residency = active = _known(busy_pct(recording, cores).to_frame(_NO_CLUSTER))
        frequency = samples.cpu_freq_mhz.to_frame(_NO_CLUSTER)
    # A cluster that is powered off reports 0 MHz, which is no frequency.
    frequency = _known(frequency.replace(0, np.nan))
    # The floor lets a frequency be drawn for a sample that was idle throughout, and count for nothing else.
    active = active.reindex(columns=frequency.columns).fillna(100).clip(lower=1e-9)
    # An unused Neural Engine would only hide the GPU's line.
    rails = [rail for rail in drawn if rail != ANE.column or samples[rail].any()]
    gpu_mhz = _known(reported.filter(["gpu_freq_mhz"]).replace(0, np.nan))
    gpu_active = samples.gpu_active_pct.fillna(100).clip(lower=1e-9).to_frame("gpu_freq_mhz")
    bins = Bins(samples)
    history = History(
        bins,
        RunMarks(recording, bins),
        names,
        cluster_pct=bins.thin(residency),
        cluster_mhz=bins.thin(frequency, active),
        core_pct=bins.thin(cores),
        total_pct=bins.thin(_total(residency, "total")),
        power_mw=bins.thin(reported.filter(rails)),
        gpu_pct=bins.thin(reported.filter(["gpu_active_pct"])),
        gpu_mhz=bins.thin(gpu_mhz, gpu_active),
        temperature_c=bins.thin(reported.filter(_TEMPERATURES)),
        cores_only_awake=not recording.topology,
    )
    machine = _machine_totals(recording, reported, samples.elapsed_s)
    kinds = {each.name: recording.kinds[each.tier] for each in recording.topology}
    charts, answers = history.charts(), list(findings_of(history, machine, kinds))
    if recording.has_values("tasks", ["name"]):
        cpu_s = read_usage(recording, every_sample(recording)).amounts.cpu_s
        charts += process_chart(cpu_s.droplevel("run"))
        answers += busiest_process(cpu_s.droplevel("run"))
    clusters = [
        GroupResult(
            name,
            len(samples),
            estimates={
                **_mean_and_peak("total_active_pct", residency.get(name), samples.elapsed_s, "%"),
                **_mean_and_peak(
                    "freq_mhz", frequency.get(name), samples.elapsed_s * active.get(name, 1), "MHz"
                ),
            },
        )
        for name in dict.fromkeys([*residency.columns, *frequency.columns])
    ]
    table = charts[0].table if charts else bins.table()
    notes = [] if answers else ["There is no usable CPU residency, power or temperature."]
    return Result([machine, *clusters], table, charts, answers, notes)


def _known(series: pd.DataFrame) -> pd.DataFrame:
    return series.dropna(axis=1, how="all")


def _total(series: pd.DataFrame, name: str) -> pd.DataFrame:
    """Never a sum over only some of the parts."""
    return _known(series.sum(axis=1, skipna=False, min_count=1).to_frame(name))


def _mean_and_peak(
    name: str, values: "pd.Series[float] | None", weights: "pd.Series[float]", unit: str
) -> dict[str, Estimate]:
    if values is None:
        return {}
    mean = (values * weights).sum() / weights[values.notna()].sum()
    return {f"mean_{name}": Estimate(mean, unit=unit), f"peak_{name}": Estimate(values.max(), unit=unit)}


def _machine_totals(recording: Input, reported: pd.DataFrame, elapsed_s: "pd.Series[float]") -> GroupResult:
    machine = GroupResult("all", len(elapsed_s), estimates={"sampled_s": Estimate(elapsed_s.sum(), unit="s")})
    power = recording.power
    if power.problem and power.problem.code != "no-power":
        machine.warnings.append(power.problem)
    for rail in (each for each in POWER_COLOURS if each in power.rails):
        summed = total(power.rails[rail], np.asarray(elapsed_s, np.float64))
        machine.estimates |= {
            f"mean_{rail.column}": Estimate(summed.mean_mw, unit="mW"),
            rail.energy: Estimate(summed.energy_j, unit="J"),
        }
        if not power.burst_s:
            machine.estimates[f"peak_{rail.column}"] = Estimate(summed.peak_mw, unit="mW")
    for name, unit in [("gpu_active_pct", "%"), *((name, "°C") for name in _TEMPERATURES)]:
        machine.estimates |= _mean_and_peak(name, reported.get(name), elapsed_s, unit)
    return machine
