"""A model of how macOS runs threads on Apple silicon. Nothing that it produces is a measurement."""

from typing import TYPE_CHECKING

from corewatt.collector.sources import powermetrics
from corewatt.collector.sources.source import Request, Source

if TYPE_CHECKING:
    from corewatt.collector.sources.machine import Machine


def _machine(request: Request) -> "Machine":
    from corewatt.collector.sources.simulator.machine import simulated_machine

    return simulated_machine(request.argument, seed=request.seed or 0)


SOURCES = [
    Source(
        "simulate",
        "{}",
        powermetrics.RECORDED.reader,
        _machine,
        argument="CHIP",
        hint="such as simulate:m4-pro",
    )
]
