"""A model of how macOS runs threads on Apple silicon. Nothing that it produces is a measurement."""

from pathlib import Path
from typing import TYPE_CHECKING

from corewatt.collector.sources import powermetrics
from corewatt.collector.sources.source import Request, Source

if TYPE_CHECKING:
    from corewatt.collector.sources.machine import Machine

CHIPS_FOLDER = Path(__file__).parent / "chips"


def chip_names() -> list[str]:
    """The chips that have a model. They are listed here, so that --help and Tab do not wait for numpy."""
    return sorted(path.stem for path in CHIPS_FOLDER.glob("*.toml"))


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
        argument_choices=chip_names,
        hint="such as simulate:m4-pro",
    )
]
