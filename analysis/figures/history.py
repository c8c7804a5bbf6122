"""The charts that only describe a recording: what each cluster, core and rail did, against time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.data.rails import ANE, CPU, DRAM, GPU, PACKAGE
from corewatt.analysis.figures import layout, style
from corewatt.analysis.figures.bins import Bins, Thinned
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.analysis.figures.run_marks import RunMarks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Panel = Callable[["Axes"], None]

#: Each power column's name in a legend, and its colour.
POWER_COLOURS = {PACKAGE: "#999933", CPU: style.CPU, GPU: style.GPU, ANE: style.ANE, DRAM: "#888888"}
_RESIDENCY = "Total active residency (%)"
_BUSY_CORE = "100% is one busy core."
_MOST_CORES_NAMED = 16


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

    def charts(self) -> list[Chart]:
        clusters = ("{}_total_active_pct", self.cluster_pct)
        total, cores = ("{}_active_pct", self.total_pct), ("cpu{}_active_pct", self.core_pct)
        frequency, power = ("{}_freq_mhz", self.cluster_mhz), ("{}", self.power_mw)
        tall = float(np.clip(0.055 * self.core_pct.mean.shape[1], 0.6, 3.5))
        gpu = [("{}", self.gpu_pct), ("{}", self.gpu_mhz)]
        found = [
            self._overview(clusters, total, frequency, power),
            self._chart("power", "Power", self._power, [power]),
            self._chart(
                "core-history",
                "Active residency of each core",
                self._core_rows,
                [cores],
                "Each row runs from 0 to 100%.",
                tall,
            ),
            self._chart(
                "frequency",
                "CPU frequency over active residency",
                self._frequency_over_bars,
                [frequency, clusters, total],
                _BUSY_CORE,
            ),
            self._chart(
                "residency-by-cluster",
                "Active residency, stacked by cluster",
                self._clusters,
                [clusters, total],
                _BUSY_CORE,
            ),
            self._chart(
                "residency-by-core",
                "Active residency, stacked by core",
                self._cores,
                [cores, total],
                _BUSY_CORE,
            ),
            self._chart("gpu", "GPU frequency over active residency", self._gpu, gpu)
            if self.gpu_pct.peak
            else None,
            self._chart("temperature", "Temperature", self._temperatures, [("{}", self.temperature_c)]),
        ]
        return [chart for chart in found if chart]

    def _chart(
        self,
        name: str,
        title: str,
        panel: Panel,
        parts: list[tuple[str, Thinned]],
        note: str = "",
        height: float = 1.0,
    ) -> Chart | None:
        """One panel under the runs, if the recording has the first of its parts."""
        if parts[0][1].mean.empty:
            return None
        return self._panelled(name, title, [panel], parts, note, height)

    def _overview(self, *parts: tuple[str, Thinned]) -> Chart | None:
        candidates: list[tuple[Panel, Thinned]] = [
            (partial(self._clusters, ylabel="Total active\nresidency (%)"), self.cluster_pct),
            (self._frequencies, self.cluster_mhz),
            (self._power, self.power_mw),
        ]
        panels = [panel for panel, thinned in candidates if not thinned.mean.empty]
        if len(panels) < 2:
            return None
        note = "" if self.cluster_pct.mean.empty else _BUSY_CORE
        return self._panelled("overview", "Timeline", panels, list(parts), note, 0.5 * len(panels))

    def _panelled(
        self,
        name: str,
        title: str,
        panels: list[Panel],
        parts: list[tuple[str, Thinned]],
        note: str,
        height: float,
    ) -> Chart:
        strip = 0.065 * len(self.marks.rows)

        def draw(ax: "Axes") -> None:
            self.bins.time_axis(ax)
            top = height / (height + strip)
            if len(panels) == 1:
                # The data stays on `ax` itself, where a caller's own lines and limits expect it.
                areas = [ax]
            else:
                step = top / len(panels)
                areas = [_inset(ax, top - step * (row + 1), step * 0.9) for row in range(len(panels))]
                ax.yaxis.set_visible(False)
                ax.spines[:].set_visible(False)
                ax.grid(False)
            for area, panel in zip(areas, panels, strict=True):
                self.marks.shade(area)
                self.bins.hatch_gaps(area)
                panel(area)
            twins = [each for each in ax.get_shared_x_axes().get_siblings(ax) if each not in [ax, *areas]]
            if strip:
                if len(panels) == 1:
                    for area in [ax, *twins]:
                        _make_headroom(area, top)
                self.marks.draw(_inset(ax, top, 1 - top), 0.8 * layout.room_pt(ax))
            style.legend(ax, *areas, *twins, columns=8)

        caption = f"{note} {self.bins.caption}".strip()
        return DrawnChart(name, title, self.bins.table(*parts), draw, caption, height + strip)

    def _clusters(self, ax: "Axes", ylabel: str = _RESIDENCY, pale: float = 0.0, label: str = "{}") -> None:
        looks = {
            name: (label.format(name), _paler(style.cluster_colour(name), pale))
            for name in self.cluster_pct.mean.columns
        }
        self._stack(ax, self.cluster_pct, looks, ylabel)

    def _cores(self, ax: "Axes") -> None:
        looks = {}
        for cluster, names in self.core_names.items():
            for rank, (cpu, label) in enumerate(names.items()):
                if self.core_pct.mean.shape[1] > _MOST_CORES_NAMED:
                    label = "" if rank else f"{label} and {len(names) - 1} more, dark to light"
                looks[cpu] = (label, _paler(style.cluster_colour(cluster), 0.7 * rank / len(names)))
        self._stack(ax, self.core_pct, looks, _RESIDENCY)

    def _stack(self, ax: "Axes", layers: Thinned, looks: Mapping[Any, tuple[str, str]], ylabel: str) -> None:
        tops = layers.mean.cumsum(axis=1)
        if self.bins.thins and not self.total_pct.mean.empty:
            self.bins.steps(ax, self.total_pct.high.total, 0, color="#D6D6D6", linewidth=0.4, zorder=1)
        # Each layer reaches down to zero, behind those below it: no seams, and half the points.
        for rank, name in enumerate(tops.columns):
            label, colour = looks[name]
            self.bins.steps(
                ax, tops[name], 0, facecolor=colour, label=label, zorder=1.9 - 0.8 * rank / tops.shape[1]
            )
        _from_zero(ax, max(self.total_pct.peak, tops.max().max(), 100), ylabel)

    def _core_rows(self, ax: "Axes") -> None:
        cpus: list[Any] = list(self.core_pct.mean.columns)
        clusters = {cpu: cluster for cluster, names in self.core_names.items() for cpu in names}
        floors = np.arange(len(cpus))[::-1]
        for floor, cpu in zip(floors, cpus, strict=True):
            colour = style.cluster_colour(clusters[cpu])
            if self.bins.thins:
                self.bins.steps(
                    ax, floor + 0.0088 * self.core_pct.high[cpu], floor, facecolor=_paler(colour, 0.65)
                )
            self.bins.steps(ax, floor + 0.0088 * self.core_pct.mean[cpu], floor, facecolor=colour)
        ax.hlines(
            floors, self.bins.start_s[0], self.bins.end_s[-1], color="#CCCCCC", linewidth=0.4, zorder=0.95
        )
        every = 1 + len(cpus) // 65
        ax.set_yticks(
            floors[::every] + 0.44,
            [self.core_names[clusters[cpu]][cpu] for cpu in cpus[::every]],
            size="small",
        )
        ax.set_ylim(0, len(cpus))
        ax.tick_params(axis="y", length=0)
        ax.spines.left.set_visible(False)
        ax.grid(False)

    def _lines(
        self, ax: "Axes", series: Thinned, looks: Mapping[Any, tuple[str, str]], scale: float = 1.0
    ) -> None:
        width = 0.11 * layout.font_pt(ax) * (1.3 if len(self.bins.counts) < 100 else 0.9)
        for name in series.mean.columns:
            label, colour = looks[name]
            if self.bins.thins:
                # The outline keeps a peak one sample wide in sight.
                high, low = series.high[name] * scale, series.low[name] * scale
                self.bins.steps(ax, high, low, color=colour, alpha=0.17, linewidth=0.4, zorder=2)
            self.bins.steps(
                ax, series.mean[name] * scale, color=colour, label=label, linewidth=width, zorder=3
            )

    def _frequencies(self, ax: "Axes", label: str = "") -> None:
        looks = {
            name: (label.format(name), style.cluster_colour(name)) for name in self.cluster_mhz.mean.columns
        }
        if self.cluster_pct.mean.empty:
            looks = {name: (name, colour) for name, (_, colour) in looks.items()}
        self._lines(ax, self.cluster_mhz, looks)
        _from_zero(ax, self.cluster_mhz.peak, "Frequency (MHz)")

    def _frequency_over_bars(self, ax: "Axes") -> None:
        if not self.cluster_pct.mean.empty:
            self._clusters(ax, pale=0.66, label="Residency, {}")
            # Most of each line then runs clear of the bars.
            ax.set_ylim(top=1.5 * ax.get_ylim()[1])
            ax = ax.twinx()
        self._frequencies(ax, "Frequency, {}")

    def _power(self, ax: "Axes") -> None:
        looks = {rail.column: (rail.heading, colour) for rail, colour in POWER_COLOURS.items()}
        self._lines(ax, self.power_mw, looks, 1e-3)
        _from_zero(ax, self.power_mw.peak / 1000, "Power (W)")

    def _gpu(self, ax: "Axes") -> None:
        mean, high = self.gpu_pct.mean.gpu_active_pct, self.gpu_pct.high.gpu_active_pct
        if self.bins.thins:
            self.bins.steps(ax, high, 0, facecolor=_paler(style.GPU, 0.8))
        self.bins.steps(ax, mean, 0, facecolor=_paler(style.GPU, 0.4), label="Residency")
        _from_zero(ax, 100, "Active residency (%)")
        if not self.gpu_mhz.mean.empty:
            twin = ax.twinx()
            self._lines(twin, self.gpu_mhz, {"gpu_freq_mhz": ("Frequency", "#7A2D59")})
            _from_zero(twin, self.gpu_mhz.peak, "Frequency (MHz)")

    def _temperatures(self, ax: "Axes") -> None:
        colours = {"cpu": style.CPU, "gpu": style.GPU}
        parts = {name: name.split("_")[0] for name in self.temperature_c.mean.columns}
        looks = {name: (part.upper(), colours.get(part, style.ANE)) for name, part in parts.items()}
        self._lines(ax, self.temperature_c, looks)
        ax.set(
            ylim=(self.temperature_c.low.min().min() - 3, self.temperature_c.peak + 3),
            ylabel="Temperature (°C)",
        )


def _inset(ax: "Axes", bottom: float, height: float) -> "Axes":
    from matplotlib.transforms import ScaledTranslation

    panel = ax.inset_axes((0, bottom, 1, height), sharex=ax)
    panel.tick_params(axis="x", bottom=False, labelbottom=False)
    # The panels' titles stand in one line, however wide each one's numbers are.
    beside = ScaledTranslation(-3.8 * layout.font_pt(ax) / 72, 0, ax.figure.dpi_scale_trans)
    panel.yaxis.set_label_coords(0, 0.5, panel.transAxes + beside)
    return panel


def _make_headroom(ax: "Axes", share: float) -> None:
    """Keep the data, its ticks and its spines within the lower `share` of the plot."""
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    if len(ticks) < len(ax.get_yticks()):
        ax.set_yticks(ticks)
    ax.set_ylim(low, low + (high - low) / share)
    for side in ("left", "right"):
        ax.spines[side].set_bounds(low, high)
    ax.yaxis.label.set_y(share / 2)


def _from_zero(ax: "Axes", peak: float, label: str) -> None:
    ax.set(ylim=(0, 1.06 * peak or 1), ylabel=label)


def _paler(colour: str, share: float) -> str:
    from matplotlib.colors import to_hex, to_rgb

    red, green, blue = (channel + (1 - channel) * share for channel in to_rgb(colour))
    return to_hex((red, green, blue))
