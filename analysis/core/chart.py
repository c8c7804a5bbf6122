"""A figure together with its numbers. `figures/` draws it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

from corewatt.analysis.core.edits import Edits, Limits, one_line
from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("svg", "pdf", "png")


@dataclass(frozen=True, eq=False)
class Chart(ABC):
    #: Becomes a file name, so it is never a user's text.
    name: str
    title: str
    #: The numbers that are drawn.
    table: pd.DataFrame
    draw: "Callable[[Axes], object]"
    caption: str = ""
    #: Height of the plot against that of a standard one.
    height: float = 1.0
    simulated: bool = False
    edits: Edits = field(default_factory=Edits)

    def edited(
        self,
        *,
        title: str | None = None,
        rename: Mapping[str, str] | None = None,
        xlim: Limits | None = None,
        ylim: Limits | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
    ) -> Self:
        """A copy with your own words and limits. Its table, caption and any SIMULATED label stay.

        `rename` gives new names for any of `names()`. Limits are in the units on the axis, and None leaves
        an end open.
        """
        renamed = {one_line(str(old)): str(new) for old, new in (rename or {}).items()}
        edits = Edits(
            {**self.edits.rename, **renamed},
            self.edits.xlim if xlim is None else xlim,
            self.edits.ylim if ylim is None else ylim,
            self.edits.xlabel if xlabel is None else xlabel,
            self.edits.ylabel if ylabel is None else ylabel,
        )
        return replace(self, title=self.title if title is None else title, edits=edits)

    @abstractmethod
    def names(self, size: str = "blog") -> list[str]:
        """The names of its series, rows and panels, before any is changed."""

    def captioned(self, caption: str, simulated: bool = False) -> Self:
        """Put the machine and source before the chart's own caption."""
        return replace(self, caption=f"{caption}. {self.caption}".strip(), simulated=simulated)

    @abstractmethod
    def plot(self, ax: "Axes | None" = None, size: str = "blog") -> "Axes":
        """Draw on `ax`, or on a new pyplot figure, and return the axes."""

    @abstractmethod
    def figure(self, size: str = "blog") -> "Figure":
        """A figure that pyplot does not know of, so that nothing needs closing."""

    @abstractmethod
    def render(self, formats: Sequence[str], size: str = "blog") -> dict[str, bytes]:
        """The figure's file in each format."""

    def save(self, *paths: Path | str, size: str = "blog") -> None:
        """Write the figure in the format that each path's ending names."""
        endings = [format_of(Path(path)) for path in paths]
        files = self.render(endings, size)
        for path, ending in zip(paths, endings, strict=True):
            Path(path).write_bytes(files[ending])


def format_of(path: Path) -> str:
    if (ending := path.suffix.removeprefix(".").lower()) not in FORMATS:
        raise UsageError(f"A figure's file name must end in .svg, .pdf or .png, and {path} does not.")
    return ending


def formats_among(typed: Sequence[str]) -> list[str]:
    """Each text may name several, with commas."""
    texts = [typed] if isinstance(typed, str) else typed
    chosen = [name.strip().lower() for each in texts for name in each.split(",")]
    if unknown := [name for name in chosen if name not in FORMATS]:
        raise UsageError(f"The figure format {unknown[0]!r} is not one of {', '.join(FORMATS)}.")
    return [name for name in FORMATS if name in chosen]
