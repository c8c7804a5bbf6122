"""What the recorder and the plans need of a machine, real or simulated."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.instant import Instant
from corewatt.collector.model.manifest import MachineInfo
from corewatt.collector.model.results import RunResult


class Sink(Protocol):
    """Takes a source's bytes."""

    def feed(self, data: bytes, sample_began: Instant | None) -> None:
        """Take one whole sample and when its first byte arrived, or other bytes (a header) and None.

        Raises `CorewattError` once no more can be stored.
        """

    def flush(self) -> None:
        """The next sample is overdue: do not wait for it to save the earlier ones."""

    def warn(self, notice: Notice) -> None: ...


class Machine(Protocol):
    """Supplies telemetry, runs loads and owns the clock."""

    #: As `--source` spells it.
    source: str
    simulated: bool

    def describe(self) -> MachineInfo: ...

    def cores_by_tier(self) -> list[int]:
        """How many cores of each kind there are, fastest first. Works before `start`."""

    def check(self, specs: Sequence[LoadSpec]) -> None:
        """Raise if this machine cannot run one of the loads. Works before `start`."""

    def now(self) -> Instant: ...

    def start(self, sink: Sink, interval_s: float) -> None:
        """Begin telemetry, and return once the first sample is in."""

    def wait(self, seconds: float) -> None:
        """Let time pass. Raises as soon as telemetry has failed, even when `seconds` is 0."""

    def run(self, specs: Sequence[LoadSpec]) -> list[RunResult]:
        """Run the loads together, each after its own delay, and return when all have ended."""

    def power_modes(self) -> list[str]:
        """The modes to which `power_mode` can switch. Works before `start`."""

    def power_mode(self, mode: str) -> AbstractContextManager[None]:
        """Switch to `low`, `automatic` or `high` for the block, and back after it."""

    def stop(self) -> None:
        """End telemetry. Also called after a `start` that failed."""
