"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from corewatt.analysis.option_help import INPUT_OPTIONS
from corewatt.cli import completion
from corewatt.collector.model.durations import (
    INTERVAL_LIMITS,
    LONGEST_INTERVAL_S,
    SHORTEST_INTERVAL_S,
    read_duration,
)
from corewatt.collector.sources import registry

if TYPE_CHECKING:
    from corewatt.analysis.dataset.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)
#: From this many seconds up, a number alone was more likely meant as milliseconds, as powermetrics takes it.
_NEEDS_UNIT_S = 10


def examples(*lines: str) -> str:
    """An epilog that click leaves unwrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _interval(ctx: click.Context, param: click.Parameter, text: str) -> float:
    seconds = read_duration(text)
    if seconds is None:
        raise click.BadParameter(f"{text!r} is not a time. Write 0.1, 100ms or 10s.")
    if seconds >= _NEEDS_UNIT_S and not text.strip()[-1].isalpha():
        raise click.BadParameter(f"{text} needs a unit: write {text}ms or {text}s.")
    if not SHORTEST_INTERVAL_S <= seconds <= LONGEST_INTERVAL_S:
        raise click.BadParameter(f"{text} is outside the limits, {INTERVAL_LIMITS}.")
    return seconds


force = click.option(
    "--force", is_flag=True, help="Replace an earlier output of the same kind. An input is never replaced."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, in place of text.")
size = click.option(
    "--size",
    type=click.Choice(["blog", "column"], case_sensitive=False),
    default="blog",
    show_default=True,
    help="Figures 7 inches wide, or 3.5 for a paper's column.",
)
show_all = click.option(
    "--all", "show_all", is_flag=True, help="Print every finding, estimate and warning, not one screen."
)
inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)

interval = click.option(
    "-i",
    "--interval",
    "interval_s",
    default="0.1",
    metavar="TIME",
    callback=_interval,
    show_default=True,
    help=f"Sampling interval in seconds, {INTERVAL_LIMITS}. From {_NEEDS_UNIT_S} up it needs a unit: 100ms, "
    "10s, 1min.",
)

loads = click.option(
    "--load",
    "loads",
    multiple=True,
    metavar="SPEC",
    shell_complete=completion.kernels,
    help="Run a load, such as float:threads=4; `corewatt load --help` has the keys. Several start together.",
)

#: Gives `source`, `powermetrics`, `sudo` and `seed`, the arguments of `choose_machine`.
machine = _together(
    click.option(
        "--source",
        metavar="SOURCE",
        shell_complete=completion.sources,
        help=f"Where the samples come from: {registry.choices()}.",
    ),
    click.option("--powermetrics", type=PATH, help="Run this executable as powermetrics, on any OS."),
    click.option("--sudo", is_flag=True, help="Run the --powermetrics executable through sudo."),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        help="Seed for the simulator and for any random order. One seed gives the same simulated data each "
        "time.",
    ),
)

columns = click.option("--columns", metavar="time=NAME,power=NAME", help=INPUT_OPTIONS["columns"])
#: Gives the keywords of `open_inputs`.
reading = _together(
    click.option(
        "--sidecar", metavar="PATTERN", shell_complete=completion.files, help=INPUT_OPTIONS["sidecar"]
    ),
    columns,
)

#: Gives the fields of `Selection`.
selection = _together(
    click.option(
        "--where",
        multiple=True,
        metavar="KEY=A,B",
        help="Use only the runs with one of these values, as in kernel=float. Also takes 'threads>2', <, >=, "
        "<= and !=. May be repeated.",
    ),
    click.option(
        "--from",
        "start",
        metavar="TIME",
        help="Use only what follows this time: 90 (seconds from the start), 1m30s, or the clock's 14:02:10.",
    ),
    click.option(
        "--to", "end", metavar="TIME", help="Use only what precedes this time, written as for --from."
    ),
    click.option("--label", metavar="LABEL", help="Use only the runs or marks with this label."),
)


def reading_in(given: dict[str, Any]) -> dict[str, Any]:
    """Take the options of `reading` out of a command's keywords."""
    return {name: given.pop(name) for name in ("sidecar", "columns")}


def selection_in(given: dict[str, Any]) -> "Selection":
    """Take the options of `selection` out of a command's keywords."""
    from corewatt.analysis.dataset.selection import Selection

    return Selection(*(given.pop(name) for name in ("where", "start", "end", "label")))
