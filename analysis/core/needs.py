"""The data that an analysis can declare it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from corewatt.collector.store.recording import Recording


@dataclass(frozen=True)
class Need:
    #: Completes "This analysis needs ...".
    description: str
    met: Callable[[Recording], bool]


def column(table: str, name: str, description: str) -> Need:
    return Need(description, lambda recording: recording.count(table, name) > 0)


SAMPLES = column("samples", "elapsed_s", "telemetry samples")
CLUSTER_FREQUENCY = column("clusters", "freq_mhz", "cluster frequencies")
CORE_RESIDENCY = column("cores", "active_pct", "active residency for each core")
CPU_POWER = column("samples", "cpu_power_mw", "CPU power")
TIMED_THREADS = column("threads", "end_s", "timed threads")
POWER = Need(
    "CPU or package power",
    lambda recording: CPU_POWER.met(recording) or recording.count("samples", "package_power_mw") > 0,
)
THREAD_COUNTS = column(
    "runs",
    "threads",
    "runs with a known number of threads (for a log, `import --run float:threads=N` gives it)",
)
POWER_OR_RESIDENCY = Need(
    "power or core residency", lambda recording: POWER.met(recording) or CORE_RESIDENCY.met(recording)
)
