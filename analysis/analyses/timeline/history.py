"""The charts that only describe a recording: what each cluster, core and rail did, against time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corewatt.analysis.dataset.power import ANE, CPU, DRAM, GPU, PACKAGE, SYSTEM
from corewatt.analysis.plot import style
from corewatt.analysis.plot.bins import Bins, Thinned
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.run_marks import RunMarks
from corewatt.analysis.plot.time_panels import LinePanel, Panel, RowPanel, StackPanel, TimePanels, Trace
from corewatt.analysis.text import percent

#: The colour of each rail that is drawn.
POWER_COLOURS = {
    SYSTEM: "#333333",
    PACKAGE: "#999933",
    CPU: style.CPU,
    GPU: style.GPU,
    ANE: style.ANE,
    DRAM: "#888888",
}
#: Each chart's title, until a finding takes its place.
TITLES = {
    "overview": "Timeline",
    "power": "Power",
    "core-history": "Active residency of each core",
    "frequency": "CPU frequency",
    "residency-by-cluster": "Active residency, stacked by cluster",
    "residency-by-core": "Active residency, stacked by core",
    "gpu": "The GPU",
    "temperature": "Temperature",
}
_RESIDENCY, _LOW_RESIDENCY = "Total active residency (%)", "Total active\nresidency (%)"
_FREQUENCY = "Frequency (GHz)"
_BUSY_CORE = "100% is one busy core."
_AWAKE_CORE = "100% is one core out of deep sleep, which need not be working."
_EXTREMES = "Pale shading reaches the extremes."
#: A GPU that was never more active than this stays out of the overview.
_GPU_AT_WORK_PCT = 5
_GPU_LOOK = ("GPU", style.GPU)


@dataclass(frozen=True)
class History:
    """A recording, thinned. A part that it lacks has no columns."""

    bins: Bins
    marks: RunMarks
    #: For each cluster, what to call each of its CPUs.
    core_names: Mapping[str, Mapping[int, str]]
    cluster_pct: Thinned
    cluster_mhz: Thinned
    core_pct: Thinned
    #: Its one column, `total`, is the sum over the clusters.
    total_pct: Thinned
    power_mw: Thinned
    gpu_pct: Thinned
    gpu_mhz: Thinned
    temperature_c: Thinned
    #: An Intel core's residency says that it was out of deep sleep, and not that it worked.
    cores_only_awake: bool = False

    def charts(self) -> list[Chart]:
        clusters = ("{}_total_active_pct", self.cluster_pct)
        total, cores = ("{}_active_pct", self.total_pct), ("cpu{}_active_pct", self.core_pct)
        frequency, power = ("{}_freq_mhz", self.cluster_mhz), ("{}", self.power_mw)
        gpu = [("{}", self.gpu_pct), ("{}", self.gpu_mhz)]
        busy = "" if self.cluster_pct.empty else _BUSY_CORE
        pale = _EXTREMES if self.bins.thins else ""
        found: list[Chart] = []

        def add(name: str, drawn: list[Panel], parts: list[tuple[str, Thinned]], *notes: str) -> None:
            table, note = self.bins.table(*parts), " ".join(filter(None, notes))
            found.append(TimePanels(drawn, self.bins, self.marks).chart(name, TITLES[name], table, note))

        if sum(not each.empty for each in (self.cluster_pct, self.cluster_mhz, self.power_mw)) > 1:
            parts = [clusters, total, frequency, power, *(gpu if self._gpu_worked else [])]
            add("overview", self._overview(), parts, busy, pale)
        if not self.power_mw.empty:
            add("power", [self._power()], [power], pale)
        if not self.core_pct.empty:
            note = "Rows run from 0 to 100%; means at right."
            add("core-history", [self._core_rows()], [cores], note)
        if not self.cluster_mhz.empty:
            below = [] if self.cluster_pct.empty else [self._clusters(_LOW_RESIDENCY, 0.45)]
            drawn = [LinePanel("frequency", _FREQUENCY, self._frequencies(), 0.6 if below else 1), *below]
            add("frequency", drawn, [frequency, clusters, total], busy, pale)
        if not self.cluster_pct.empty:
            add("residency-by-cluster", [self._clusters(_RESIDENCY)], [clusters, total], busy, pale)
        if not self.core_pct.empty:
            note = _AWAKE_CORE if self.cores_only_awake else _BUSY_CORE
            add("residency-by-core", self._cores(), [cores, total], note, pale)
        if self.gpu_pct.peak:
            above = (
                []
                if self.gpu_mhz.empty
                else [LinePanel("frequency", _FREQUENCY, self._gpu_frequency(), 0.55)]
            )
            add("gpu", [*above, self._gpu("Active\nresidency (%)", 0.45 if above else 1)], gpu, pale)
        if not self.temperature_c.empty:
            add("temperature", [self._temperatures()], [("{}", self.temperature_c)], pale)
        return found

    @property
    def _gpu_worked(self) -> bool:
        return self.gpu_pct.peak >= _GPU_AT_WORK_PCT

    def _overview(self) -> list[Panel]:
        height = 0.42 if self._gpu_worked else 0.46
        frequencies = self._frequencies() + (self._gpu_frequency() if self._gpu_worked else [])
        panels = [
            self._clusters(_LOW_RESIDENCY, height),
            *([self._gpu("GPU\nactive (%)", 0.22)] if self._gpu_worked else []),
            *(
                []
                if self.cluster_mhz.empty
                else [LinePanel("frequency", "Frequency\n(GHz)", frequencies, height)]
            ),
            self._power(height),
        ]
        return [panel for panel in panels if panel.traces]

    def _clusters(self, axis: str, height: float = 1) -> Panel:
        traces = [
            Trace(
                name, style.cluster_colour(name), self.cluster_pct.mean[name], within=_cluster_and_kind(name)
            )
            for name in self.cluster_pct.mean.columns
        ]
        return StackPanel("residency", axis, traces, height, self.total_pct.high.get("total"), least_top=100)

    def _cores(self) -> list[Panel]:
        """One stack where each core can have a colour of its own, and else one for each cluster."""
        cores = self.core_pct.mean
        by_cluster = {
            cluster: [
                Trace(name, "", cores[cpu], within=_cluster_and_kind(cluster))
                for cpu, name in names.items()
                if cpu in cores
            ]
            for cluster, names in self.core_names.items()
        }
        if len(cores.columns) <= len(style.LAYERS):
            layers = _coloured([trace for traces in by_cluster.values() for trace in traces])
            peaks = self.total_pct.high.get("total")
            return [StackPanel("residency", _RESIDENCY, layers, peaks=peaks, least_top=100)]
        panels = []
        for cluster, traces in by_cluster.items():
            stacks = [
                traces[first : first + len(style.LAYERS)]
                for first in range(0, len(traces), len(style.LAYERS))
            ]
            peaks = self.cluster_pct.high.get(cluster) if len(stacks) == 1 else None
            panels += [
                StackPanel(
                    cluster, _LOW_RESIDENCY, _coloured(stack), 0.45, peaks, within=_cluster_and_kind(cluster)
                )
                for stack in stacks
            ]
        top = max(100, *(panel.peak for panel in panels))
        return [replace(panel, least_top=top) for panel in panels]

    def _core_rows(self) -> Panel:
        clusters: dict[Any, str] = {
            cpu: cluster for cluster, names in self.core_names.items() for cpu in names
        }
        cpus: list[Any] = list(self.core_pct.mean.columns)
        traces = []
        for cpu in cpus:
            share, cluster = self.core_pct.overall[cpu] / 100, clusters[cpu]
            mean = percent(share) if 0.01 <= share < 0.995 else f"{100 * share:.1f}%"
            name, colour = self.core_names[cluster][cpu], style.cluster_colour(cluster)
            note, within = mean if np.isfinite(share) else "", _cluster_and_kind(cluster)
            traces.append(Trace(name, colour, self.core_pct.mean[cpu], note=note, within=within))
        return RowPanel("cores", "", traces, float(np.clip(0.055 * len(traces), 0.6, 3.5)))

    def _frequencies(self) -> list[Trace]:
        looks = {name: (name, style.cluster_colour(name)) for name in self.cluster_mhz.mean.columns}
        lines = _lines(self.cluster_mhz, looks, 1000)
        return [replace(line, within=_cluster_and_kind(line.name)) for line in lines]

    def _gpu_frequency(self) -> list[Trace]:
        return _lines(self.gpu_mhz, {"gpu_freq_mhz": _GPU_LOOK}, 1000)

    def _power(self, height: float = 1) -> Panel:
        looks = {rail.column: (rail.heading, colour) for rail, colour in POWER_COLOURS.items()}
        return LinePanel("power", "Power (W)", _lines(self.power_mw, looks, 1000), height)

    def _gpu(self, axis: str, height: float) -> Panel:
        trace, peaks = Trace(*_GPU_LOOK, self.gpu_pct.mean.gpu_active_pct), self.gpu_pct.high.gpu_active_pct
        pale = style.mixed(style.GPU, "white", 0.8)
        return StackPanel("gpu", axis, [trace], height, peaks, pale, least_top=100)

    def _temperatures(self) -> Panel:
        colours = {"cpu": style.CPU, "gpu": style.GPU}
        parts = {name: name.split("_")[0] for name in self.temperature_c.mean.columns}
        looks = {name: (part.upper(), colours.get(part, style.ANE)) for name, part in parts.items()}
        limits = self.temperature_c.low.min().min() - 3, self.temperature_c.peak + 3
        return LinePanel("temperature", "Temperature (°C)", _lines(self.temperature_c, looks), limits=limits)


def _cluster_and_kind(cluster: str) -> tuple[str, str]:
    """`P1` and `P`: the names by which its lines and cores can be chosen."""
    return cluster, cluster.rstrip("0123456789")


def _coloured(layers: Sequence[Trace]) -> list[Trace]:
    return [
        replace(layer, colour=colour, ink=style.mixed(colour, "black", 0.2))
        for layer, colour in zip(layers, style.LAYERS, strict=False)
    ]


def _lines(series: Thinned, looks: Mapping[str, tuple[str, str]], size: float = 1) -> list[Trace]:
    """`looks` has each column's name and colour. `size` is that of the axis's unit in the stored one."""
    mean, low, high = series.mean / size, series.low / size, series.high / size
    return [Trace(*looks[key], mean[key], extremes=(low[key], high[key])) for key in mean.columns]
