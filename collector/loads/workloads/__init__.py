"""The loads that are written in Python. Each runs in a process of its own: see `__main__`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corewatt.collector.loads.spec import MAX_LOOPS, LoadSpec


@dataclass
class Tally:
    """What one thread has done."""

    loops: int | None = None
    checksum: float | str | None = None
    bytes: int = 0
    output_bytes: int = 0


class Workload(ABC):
    """Made from a LoadSpec and an ExitStack, on which it puts whatever must not be left behind."""

    variant: str
    thread_count = 1

    @abstractmethod
    def steps(self, tally: Tally) -> Iterator[None]:
        """One thread's work. It yields when it is ready, which starts the clock, and between pieces."""

    def settle(self) -> None:  # noqa: B027
        """The last of a thread's timed work, whether its steps or its time ran out."""

    def interrupt(self) -> None:  # noqa: B027
        """Cut short a piece that would take long. Called from another thread."""

    @abstractmethod
    def report(self, tallies: list[Tally]) -> dict[str, Any]:
        """`details`, and any other members of the `done` message."""


def passes(spec: LoadSpec) -> int:
    """How often to do the work: until time is up if the load is timed, else once unless it says."""
    return spec.loops or (MAX_LOOPS if spec.seconds else 1)


def compression_report(tallies: list[Tally], input_bytes: int) -> dict[str, Any]:
    read, written = sum(each.bytes for each in tallies), sum(each.output_bytes for each in tallies)
    details = {"input_bytes": input_bytes, "ratio": read / written if written else None}
    return {"bytes": read, "output_bytes": written, "details": details}
