"""One module for each format. It defines `export`, an `Exporter`, and that is all it takes."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from corewatt.collector.store.recording import Recording


class Exporter(Protocol):
    def __call__(
        self, recordings: Sequence["Recording"], path: Path, tables: Sequence[str], force: bool
    ) -> None:
        """Write the named tables or, where none is named, all that the format can hold."""


def formats() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find(name: str) -> Exporter:
    exporter: Exporter = import_module(f"{__name__}.{name}").export
    return exporter


def check_tables(chosen: Sequence[str], offered: Sequence[str], format_name: str) -> None:
    if unknown := [name for name in chosen if name not in offered]:
        raise UsageError(
            f"The {format_name} format has no table {unknown[0]!r}. It has {', '.join(offered)}."
        )
