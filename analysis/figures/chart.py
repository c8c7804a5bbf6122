"""A figure together with its numbers."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from corewatt.analysis.figures import style
from corewatt.collector.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: What each format must be told so that it leaves out the date.
FORMATS: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True, eq=False)
class Chart:
    #: Becomes a file name, so it is never a user's text.
    name: str
    title: str
    #: The numbers that are drawn.
    table: pd.DataFrame
    draw: Callable[["Axes"], object]
    caption: str = ""
    #: Height against that of a standard figure.
    height: float = 1.0

    def captioned(self, caption: str) -> "Chart":
        """Put the machine and source before the chart's own caption."""
        return replace(self, caption=f"{caption}. {self.caption}".strip())

    def plot(self, ax: "Axes | None" = None, size: str = "blog") -> "Axes":
        """Draw on `ax`, or on a new pyplot figure, and return the axes."""
        with style.styled(size):
            if ax is None:
                from matplotlib import pyplot

                ax = pyplot.figure(figsize=self._inches(size), layout="constrained").add_subplot()
            figure = ax.get_figure(root=True)
            assert figure is not None
            width_pt = ax.get_position().width * figure.get_figwidth() * 72
            characters = max(
                int(width_pt / (0.5 * ax.xaxis.label.get_fontproperties().get_size_in_points())), 20
            )
            self.draw(ax)
            lines = textwrap.wrap(self.caption, characters * 6 // 5)
            note = ax.annotate(
                "\n".join(lines),
                (0, 1),
                xycoords="axes fraction",
                xytext=(0, 4),
                textcoords="offset points",
                va="bottom",
                fontsize="small",
                color="#B2182B" if "SIMULATED" in self.caption else "#555555",
                annotation_clip=False,
            )
            above_pt = 8 + 1.2 * len(lines) * note.get_fontproperties().get_size_in_points()
            ax.set_title(textwrap.fill(self.title, characters * 4 // 5), loc="left", pad=above_pt)
        return ax

    def figure(self, size: str = "blog") -> "Figure":
        """A figure that pyplot does not know of, so that nothing needs closing."""
        from matplotlib.figure import Figure

        with style.styled(size):
            figure = Figure(figsize=self._inches(size), layout="constrained")
            self.plot(figure.add_subplot(), size)
        return figure

    def save(self, *paths: Path, size: str = "blog") -> None:
        """Write the figure in the format that each path's ending names."""
        endings = [path.suffix.removeprefix(".").lower() for path in paths]
        if not set(endings) <= set(FORMATS):
            raise UsageError("A figure's file name must end in .svg, .pdf or .png.")
        figure = self.figure(size)
        with style.styled(size):
            for path, ending in zip(paths, endings, strict=True):
                figure.savefig(path, dpi=300 if size == "column" else 150, metadata=FORMATS[ending])

    def _inches(self, size: str) -> tuple[float, float]:
        width, height = style.SIZES_IN[size]
        return width, height * self.height
