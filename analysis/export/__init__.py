"""One module for each format. It defines `export`, an `Exporter`, and may name its files' `ENDINGS`."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from corewatt.collector.model.errors import UsageError
from corewatt.collector.model.stages import OnStage

if TYPE_CHECKING:
    from corewatt.collector.store.recording import Recording


class Exporter(Protocol):
    def __call__(
        self,
        recordings: Sequence["Recording"],
        path: Path,
        tables: Sequence[str],
        force: bool,
        progress: OnStage = ...,
    ) -> None:
        """Write the named tables or, where none is named, all that the format can hold."""


def formats() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find(name: str) -> Exporter:
    exporter: Exporter = import_module(f"{__name__}.{name}").export
    return exporter


def format_for(path: Path, asked: str | None = None) -> str:
    """The format that was asked for, else the one that the name implies. They must not contradict."""
    endings = {
        ending: name
        for name in formats()
        for ending in getattr(import_module(f"{__name__}.{name}"), "ENDINGS", ())
    }
    implied = next((name for ending, name in endings.items() if path.name.lower().endswith(ending)), None)
    if asked and implied and asked != implied:
        raise UsageError(
            f"{path} is named like a {implied} file, but --format says {asked}. "
            "Change the name, or leave out --format."
        )
    if chosen := asked or implied:
        return chosen
    if path.suffix and not path.is_dir():
        raise UsageError(
            f"No format is known by the ending {path.suffix} of {path}. End the name with one of "
            f"{', '.join(endings)}, or with none for a folder of CSV files, or add --format."
        )
    return "csv"


def check_tables(chosen: Sequence[str], offered: Sequence[str], format_name: str) -> None:
    if unknown := [name for name in chosen if name not in offered]:
        raise UsageError(
            f"The {format_name} format has no table {unknown[0]!r}. It has {', '.join(offered)}."
        )
