"""From `--source` and its companions to a machine."""

from pathlib import Path

from corewatt.collector.errors import UsageError
from corewatt.collector.machine import Machine


def choose_machine(
    source: str | None = None,
    *,
    powermetrics: Path | None = None,
    sudo: bool = False,
    seed: int | None = None,
) -> Machine:
    if source and source.startswith("simulate:"):
        from corewatt.collector.simulator import simulated_machine

        return simulated_machine(source.removeprefix("simulate:"), seed=seed or 0)
    raise UsageError(f"Unknown source {source!r}.")
