"""What a finished load reports. Every `_ns` time is on its machine's uptime clock."""

from dataclasses import dataclass, field
from typing import Any

from corewatt.collector.model.errors import Notice

#: The key of a run's `details` that holds the counters of its first process, where that ran others.
WITHOUT_CHILDREN = "without_children"

#: Columns of the `counters` table.
TierCounters = dict[str, float | None]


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
