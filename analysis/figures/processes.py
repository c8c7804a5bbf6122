"""Which processes used the CPU, in a log that has the tasks sampler."""

from typing import TYPE_CHECKING

import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import style
from corewatt.analysis.figures.chart import DrawnChart
from corewatt.collector.store.recording import Recording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 12


def process_chart(recording: Recording, elapsed_s: "pd.Series[float]") -> list[Chart]:
    """One chart, or none. `elapsed_s` is indexed by sample."""
    cpu_s = pd.Series(dtype=float)
    for batch in recording.batches("tasks", ["sample", "name", "cpu_ms_per_s", "window_cpu_ms_per_s"]):
        tasks = batch.to_pandas()
        used_s = tasks.window_cpu_ms_per_s.fillna(tasks.cpu_ms_per_s) * tasks["sample"].map(elapsed_s) / 1000
        cpu_s = cpu_s.add(used_s.groupby(tasks["name"]).sum(), fill_value=0)
    busiest = cpu_s[cpu_s > 0].nlargest(_MOST_SHOWN)
    if busiest.empty:
        return []

    def draw(ax: "Axes") -> None:
        ax.barh(range(len(busiest)), busiest.to_numpy(), color=style.CPU, alpha=0.7)
        ax.set_yticks(range(len(busiest)), busiest.index)
        ax.set(xlabel="CPU time (s)", ylim=(len(busiest) - 0.4, -0.6))
        ax.grid(False, axis="y")

    table = busiest.rename_axis("name").reset_index(name="cpu_s")
    caption = "Processes of one name are added together."
    if "DEAD_TASKS" in busiest:
        caption += " DEAD_TASKS stands for all that ended before they could be sampled."
    return [
        DrawnChart("processes", "The busiest processes", table, draw, caption, 0.15 + 0.07 * len(busiest))
    ]
