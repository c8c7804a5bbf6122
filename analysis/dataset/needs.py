"""The data that an analysis can declare it needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.inputs.measured_runs import TABLE
from corewatt.collector.model.schema import SCHEMAS


@dataclass(frozen=True)
class Need:
    #: Completes "This analysis needs ...".
    description: str
    met: Callable[[Input], bool]
    #: The codes of a recording's warnings that concern this data, and so go with the result.
    caveats: tuple[str, ...] = ()


def column(table: str, name: str, description: str, caveats: tuple[str, ...] = ()) -> Need:
    return Need(description, lambda recording: recording.has_values(table, [name]), caveats)


_POWER_COLUMNS = [name for name in SCHEMAS["samples"].names if name.endswith("_power_mw")]
RESIDENCY_CAVEATS = ("suspect-cores", "phantom-residency")

SAMPLES = column("samples", "elapsed_s", "telemetry samples")
CLUSTER_FREQUENCY = column("clusters", "freq_mhz", "cluster frequencies")
CORE_RESIDENCY = column("cores", "active_pct", "active residency for each core", RESIDENCY_CAVEATS)
CPU_POWER = column("samples", "cpu_power_mw", "CPU power")
TIMED_THREADS = column("threads", "end_s", "timed threads")
POWER = Need("power readings", lambda recording: recording.has_values("samples", _POWER_COLUMNS))
THREAD_COUNTS = Need(
    "runs with a known number of threads (a factor `threads` gives it, as does `import --run "
    "float:threads=N`)",
    lambda recording: (
        recording.has_values("runs", ["threads"]) or bool(recording.alone.runs.threads.notna().any())
    ),
)
POWER_OR_RESIDENCY = Need(
    "power or core residency",
    lambda recording: POWER.met(recording) or CORE_RESIDENCY.met(recording),
    RESIDENCY_CAVEATS,
)


FINISHED_LOADS = Need(
    "timed loads", lambda recording: bool(recording.count("runs") and len(recording.alone.finished_loads))
)


TIMED_WORK = Need(
    "timed loads, nor runs with a factor `threads`",
    lambda recording: FINISHED_LOADS.met(recording) or bool(recording.alone.runs.series.notna().any()),
)


def _has_steps_of_cores(recording: Input) -> bool:
    """The same table holds the steps of clusters and of the GPU, which say nothing of one core."""
    units = (pc.unique(batch["unit"]).to_pylist() for batch in recording.batches("dvfs", ["unit"]))
    return any(unit.startswith("cpu") for names in units for unit in names)


CLUSTER_POWER_OR_CORE_STEPS = Need(
    "power for each cluster, nor each core's time at each frequency step",
    lambda recording: recording.has_values("clusters", ["power_mw"]) or _has_steps_of_cores(recording),
)


def _or_a_table(need: Need) -> Need:
    return replace(need, met=lambda recording: recording.source == TABLE or need.met(recording))


#: What the energy of a run is worked out from, unless a table gives it.
ENERGY = [_or_a_table(SAMPLES), _or_a_table(POWER)]
