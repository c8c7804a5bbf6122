"""The options that change what a figure shows, its words and its limits."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from corewatt.analysis.plot.chart import Chart

_OPTIONS = {
    "title": ("TEXT", "Replace the figure's title, which by default states what the data shows."),
    "caption": ("TEXT", "Replace the caption; '' leaves it out. The label on simulated data stays."),
    "show": ("NAME", "Draw only this panel, series, row, cluster or kind of core. May be repeated."),
    "hide": ("NAME", "Leave out this panel, series or row, such as 'Left out' in a fit. May be repeated."),
    "rename": ("OLD=NEW", "Rename a series, row or panel in the figure. May be repeated."),
    "xlim": (
        "[PANEL=]LOW,HIGH",
        "The ends of the x axis, in the unit that it shows. Either may be left out.",
    ),
    "ylim": ("[PANEL=]LOW,HIGH", "The ends of the y axis, as in ',5' or frequency=3,4.6. May be repeated."),
    "xlabel": ("TEXT", "Replace the x axis's title."),
    "ylabel": ("TEXT", "Replace the y axis's title."),
}
_REPEATABLE = ("show", "hide", "rename", "xlim", "ylim")


def declared(command: Callable[..., None]) -> Callable[..., None]:
    for name, (metavar, meaning) in reversed(_OPTIONS.items()):
        command = click.option(f"--{name}", metavar=metavar, multiple=name in _REPEATABLE, help=meaning)(
            command
        )
    return command


def editor_in(chosen: dict[str, Any], plot: Path | None) -> "Callable[[Chart], Chart]":
    """Take these options out of `chosen` and check them. Gives what applies them to a chart."""
    from corewatt.analysis.plot.edits import typed_names, typed_panel_limits

    given = {name: value for name in _OPTIONS if (value := chosen.pop(name)) not in (None, ())}
    if given and not plot:
        raise UsageError(f"--{next(iter(given))} changes the figure that --plot writes. Add --plot FILE.")
    given |= {
        name: typed_panel_limits(f"--{name}", given[name]) for name in ("xlim", "ylim") if name in given
    }
    renames = given.pop("rename", ())
    typed_names(renames, [])

    def edit(chart: "Chart") -> "Chart":
        return chart.edited(rename=typed_names(renames, chart.names()), **given)

    return edit
