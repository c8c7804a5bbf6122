"""Events: everything a recording knows that is not in the source's bytes, such as a load's results.

Each is an object with an `event` key. docs/format.md lists the kinds. Every `_ns` time in a result is on its
machine's uptime clock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from corewatt.collector.model.errors import Notice

#: The key of a run's `details` that holds the counters of its first process, where that ran others.
WITHOUT_CHILDREN = "without_children"

#: Columns of the `counters` table.
TierCounters = dict[str, float | None]

Event = dict[str, Any]

_ALWAYS_STORED = {"kernel", "label", "spec", "qos"}
_UNSET: tuple[object, ...] = (None, [])


class Instant(NamedTuple):
    """One moment on three clocks. Sleep is what `continuous_ns` gains on `uptime_ns`."""

    uptime_ns: int
    continuous_ns: int
    wall_ns: int

    def slept_s_since(self, earlier: "Instant") -> float:
        return ((self.continuous_ns - earlier.continuous_ns) - (self.uptime_ns - earlier.uptime_ns)) / 1e9


@dataclass
class ThreadResult:
    start_ns: int
    end_ns: int
    loops: int | None = None
    cpu_s: float | None = None
    checksum: float | int | str | None = None
    #: (when, CPU number) for the first core and for each move to another.
    stays: list[tuple[int, int]] = field(default_factory=list)
    #: For each tier of core, fastest first.
    counters: list[TierCounters] = field(default_factory=list)


@dataclass
class FileResult:
    """One timed write or read of a storage test."""

    volume: str
    test: str
    operation: str
    bytes: int
    start_ns: int
    end_ns: int


@dataclass
class RunResult:
    """One load, command or mark. The `runs` table documents the fields."""

    start_ns: int
    end_ns: int
    kernel: str | None = None
    label: str | None = None
    spec: str | None = None
    thread_count: int | None = None
    qos: int | None = None
    loops: int | None = None
    bytes: int | None = None
    output_bytes: int | None = None
    variant: str | None = None
    exit_code: int | None = None
    interrupted: bool = False
    cpu_s: float | None = None
    p_core_s: float | None = None
    cycles: int | None = None
    process_energy_j: float | None = None
    threads: list[ThreadResult] = field(default_factory=list)
    files: list[FileResult] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    qos_requested: int | None = None
    priority: int | None = None
    instructions: int | None = None
    p_cycles: int | None = None
    p_instructions: int | None = None
    p_energy_j: float | None = None
    children_cpu_s: float | None = None


def start(stream: int, instant: Instant, **manifest: object) -> Event:
    """A recorder began. Its uptimes mean something only beside this reading of the other clocks.

    `manifest` repeats those fields of recording.json that a repair could not find in the raw log.
    """
    return {"event": "start", "stream": stream, **instant._asdict(), **manifest}


def arrivals(stream: int, rows: Sequence[tuple[int, Instant]]) -> Event:
    """Each row says that the stream's bytes from that offset on arrived at that instant."""
    return {"event": "arrivals", "stream": stream, "rows": [[offset, *instant] for offset, instant in rows]}


def trial(stream: int, runs: Sequence[RunResult], **labels: object) -> Event:
    """Runs that began together. `labels` are columns of `runs`, or a plan's own notes."""
    stored = _mark if labels.get("role") == "mark" else _run
    return {"event": "trial", "stream": stream, **labels, "runs": [stored(run) for run in runs]}


def begin(stream: int, runs: Sequence[RunResult], **labels: object) -> Event:
    """A trial that is starting. The `trial` event with the same stream and `serial` replaces it."""
    return trial(stream, runs, **labels) | {"event": "begin"}


def _run(run: RunResult) -> dict[str, Any]:
    # `asdict` would copy every stay of every thread.
    nested = {name: [vars(each) for each in getattr(run, name)] for name in ("files", "warnings")}
    return vars(run) | nested | {"threads": [_thread(each) for each in run.threads]}


def _mark(run: RunResult) -> dict[str, Any]:
    """Without the many fields that only a load fills, since there may be a million marks."""
    return {name: value for name, value in _run(run).items() if name in _ALWAYS_STORED or value not in _UNSET}


def _thread(thread: ThreadResult) -> dict[str, Any]:
    stored = dict(vars(thread))
    stored["visits"] = stored.pop("stays")
    return stored


def counts(stream: int, serial: int, found: Mapping[str, float]) -> Event:
    """Counts that became known after their trial was stored. They replace its own of the same names."""
    return {"event": "counts", "stream": stream, "serial": serial, "counts": dict(found)}


def amendment(stream: int, serials: Sequence[int], details: Mapping[str, object], role: str | None) -> Event:
    """What became known of trials after they were stored: more `details`, and perhaps another role."""
    return {
        "event": "amend",
        "stream": stream,
        "serials": list(serials),
        "details": dict(details),
        "role": role,
    }


def declared(**columns: object) -> Event:
    """What a user says was running throughout an imported log, as columns of `runs`."""
    return {"event": "declared", **columns}


def warning(notice: Notice) -> Event:
    return {"event": "warning", **asdict(notice)}
