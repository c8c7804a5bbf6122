"""What a source tells the registry. `--help` loads every one, so each imports its parts only on use."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corewatt.collector.model.stream import StreamReader
    from corewatt.collector.sources.machine import Machine


@dataclass(frozen=True)
class Request:
    """`--source` and its companions."""

    #: What follows the colon, as in `simulate:m4-pro`.
    argument: str
    powermetrics: Path | None
    sudo: bool
    seed: int | None
    askpass: Path | None
    tasks: bool = False


@dataclass(frozen=True)
class Source:
    #: As `--source` and recording.json spell it, up to any colon.
    name: str
    #: For the foot of a figure. `{}` stands for the name with its argument.
    caption: str
    reader: Callable[[], "StreamReader"]
    #: None for a source whose logs can only be imported.
    machine: Callable[[Request], "Machine"] | None = None
    #: Whether these are the first bytes of one of its raw logs.
    recognises: Callable[[bytes], bool] = lambda head: False
    #: What must follow a colon, in capitals.
    argument: str = ""
    #: The values that Tab offers for it.
    argument_choices: Callable[[], list[str]] = list
    #: Stands in brackets after the name, in `--help`.
    hint: str = ""
    #: Whether a cluster's frequency may be the one asked for. A steady one then proves nothing.
    may_hide_throttling: bool = False

    @property
    def imported(self) -> bool:
        return self.machine is None

    @property
    def usage(self) -> str:
        spelling = f"{self.name}:{self.argument}" if self.argument else self.name
        return f"{spelling} ({self.hint})" if self.hint else spelling
