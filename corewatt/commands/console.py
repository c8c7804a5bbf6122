"""How commands print: results to stdout, progress and warnings to stderr."""

import json
import re
from collections.abc import Iterable, Sequence

import click

from corewatt.collector.model.errors import Notice

SIMULATED = "SIMULATED DATA: made by a model, not measured on a Mac."

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """A label or process name must not be able to steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", str(text))


def say(text: str = "") -> None:
    click.echo(plain(text))


def note(text: str) -> None:
    click.echo(plain(text), err=True)


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        note(f"Warning ({notice.code}): {notice.message}")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(plain(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else plain(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)
