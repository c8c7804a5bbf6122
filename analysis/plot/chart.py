"""A figure as data: a table of its numbers, and a mark that draws them in the house style."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

from corewatt.analysis.plot import layout, lettering, style
from corewatt.analysis.plot.choice import Choice
from corewatt.analysis.plot.edits import Edits, GivenLimits, by_panel
from corewatt.analysis.text import joined, one_line, span
from corewatt.collector.model.errors import UsageError
from corewatt.collector.model.wording import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


FORMATS = ("svg", "pdf", "png")
#: Each file names its maker, by which corewatt knows that it may replace it, and leaves out the date.
_METADATA: dict[str, dict[str, str | None]] = {
    "svg": {"Creator": "corewatt", "Date": None},
    "pdf": {"Creator": "corewatt", "CreationDate": None},
    "png": {"Software": "corewatt"},
}
_MOST_NAMES_LISTED = 60
#: In pixels of the screen.
_NOTEBOOK_WIDTH = 700


@dataclass(frozen=True, eq=False)
class Mark:
    """What a chart draws, as plain data that can be pickled.

    `Rows`, `Lines` and `TimePanels` cover most figures. Any other is a subclass with a `draw` of its own.
    """

    #: What to write in place of some of `names()`. The data keeps the old ones, so no two series merge.
    new_names: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    @property
    def height(self) -> float:
        """Of the plot, against that of a standard one."""
        return 1.0

    @property
    def has_rows(self) -> bool:
        """Whether its y axis has names, and not numbers."""
        return False

    @property
    def is_wide(self) -> bool:
        """Whether it needs the page's whole width, and so cannot stand beside another."""
        return self.has_rows

    def names(self) -> list[str]:
        """Of its series, rows and panels."""
        return []

    def choices(self) -> list[str]:
        """The names of what can be shown alone or hidden. None are left once there is nothing to draw."""
        return []

    def chosen(self, choice: Choice) -> Self:
        return self

    def panel_names(self) -> list[str]:
        return []

    def plots(self, ax: "Axes") -> list[tuple[str, "Axes"]]:
        """Each panel's name and axes, once it has been drawn on `ax`."""
        names = self.panel_names()
        return list(zip(names, layout.panels_of(ax) if len(names) > 1 else [ax], strict=False))

    def renamed(self, mapping: Mapping[str, str]) -> Self:
        return replace(self, new_names={**self.new_names, **mapping})

    def shown(self, name: str) -> str:
        """What is written for a name."""
        return self.new_names.get(one_line(name), name)

    def draw(self, ax: "Axes") -> None:
        raise NotImplementedError

    def draw_key(self, ax: "Axes") -> None:
        """Say which series is which. This comes after `draw`, and after any limits of the user's."""
        style.legend(ax)


@dataclass(frozen=True, eq=False, repr=False)
class Chart:
    """One figure of a result. A notebook shows it when it ends a cell."""

    #: What `--chart` calls it. It also becomes a file name, so it is never a user's text.
    name: str
    #: What it shows, as a statement.
    title: str
    #: The numbers that are drawn.
    table: pd.DataFrame
    mark: Mark
    caption: str = ""
    simulated: bool = False
    edits: Edits = field(default_factory=Edits)

    def edited(
        self,
        *,
        title: str | None = None,
        caption: str | None = None,
        show: str | Iterable[str] = (),
        hide: str | Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
        xlim: GivenLimits | None = None,
        ylim: GivenLimits | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
    ) -> Self:
        """A copy with your own choices, words and limits. Its table and any SIMULATED label stay.

        `show` and `hide` take any of `choices()`, and `rename` gives new names for any of `names()`. Limits
        are a pair in the units on the axis, or a dict of pairs for any of `panels()`. None leaves an end
        open.
        """
        renamed = {one_line(str(old)): str(new) for old, new in (rename or {}).items()}
        _check_names(renamed, self.names(), "nothing")
        choice = Choice(*(_distinct([names] if isinstance(names, str) else names) for names in (show, hide)))
        _check_names([*choice.show, *choice.hide], self.choices(), "nothing to show or hide")
        mark = self.mark.renamed(renamed)
        if choice.show or choice.hide:
            mark = mark.chosen(choice)
            if not mark.choices():
                raise UsageError("That leaves nothing to draw. Show more, or hide less.")
        limits = by_panel("xlim", xlim), by_panel("ylim", ylim)
        named = [panel for axis in limits for panel in axis if panel]
        _check_names(named, _distinct(mark.panel_names()), "no panel")
        edits = Edits(
            {**self.edits.xlim, **limits[0]},
            {**self.edits.ylim, **limits[1]},
            self.edits.xlabel if xlabel is None else xlabel,
            self.edits.ylabel if ylabel is None else ylabel,
        )
        if caption is None:
            caption = " ".join(filter(None, [self.caption, *_choice_notes(choice, mark)]))
        title = self.title if title is None else title
        return replace(self, title=title, caption=caption, mark=mark, edits=edits)

    def choices(self) -> list[str]:
        """The panels, series, rows and clusters that can be shown alone, or hidden."""
        return _distinct(self.mark.choices())

    def panels(self) -> list[str]:
        """Those that can have limits of their own."""
        return _distinct(self.mark.panel_names())

    def captioned(self, caption: str, simulated: bool = False) -> Self:
        """Put the machine and source before the chart's own caption."""
        return replace(self, caption=f"{caption}. {self.caption}".strip(), simulated=simulated)

    def plot(self, ax: "Axes | None" = None, size: str = "blog") -> "Axes":
        """Draw it on those matplotlib axes, or on new ones, and return them."""
        if ax is None:
            from matplotlib import pyplot

            # Not under our style: a notebook's first figure switches on the showing of figures, in the
            # settings that leaving the style puts back.
            figure = pyplot.figure(layout="none")
            with style.styled(size), lettering.measuring_any_script():
                return self._fill(figure, size, lettering.drawable)
        with style.styled(size), lettering.measuring_any_script():
            self._draw(ax)
            layout.finish(ax, self, lettering.drawable)
        return ax

    def figure(self, size: str = "blog") -> "Figure":
        with _house_style(size):
            return self._own_figure(size, lettering.drawable)

    def names(self) -> list[str]:
        """Of its series, rows and panels: all that can be renamed."""
        return _distinct(self.mark.names())

    def __repr__(self) -> str:
        return plain(f"<Chart {self.name}: {self.title}>")

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """For a notebook. It is drawn without pyplot, which would show it a second time."""
        return self.render(["png"])["png"], {"width": _NOTEBOOK_WIDTH}

    def data_url(self) -> str:
        """The figure as a PNG that a page can hold."""
        return f"data:image/png;base64,{base64.b64encode(self.render(['png'])['png']).decode()}"

    def render(self, formats: Sequence[str], size: str = "blog") -> dict[str, bytes]:
        from matplotlib import rc_context
        from matplotlib.text import Text

        files = {}
        # Unhinted text is as large at any resolution as it was when it was measured. A figure that the caller
        # draws later is hinted then, and so is measured with hinting.
        with _house_style(size), rc_context({"text.hinting": "none"}):
            figure = self._own_figure(size, lettering.printable)
            # An SVG keeps every script, because its viewer has fonts of its own.
            texts = (text.get_text() for text in figure.findobj(Text))
            respell = set(formats) != {"svg"} and any(lettering.drawable(text) != text for text in texts)
            spelt = self._own_figure(size, lettering.drawable) if respell else figure
            for ending in formats:
                file, saved = io.BytesIO(), figure if ending == "svg" else spelt
                saved.savefig(file, format=ending, dpi=style.DPI[size], metadata=_METADATA[ending])
                files[ending] = file.getvalue()
        return files

    def _own_figure(self, size: str, spell: layout.Spelling) -> "Figure":
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = FigureCanvasAgg(Figure(dpi=200)).figure
        self._fill(figure, size, spell)
        return figure

    def _fill(self, figure: "Figure", size: str, spell: layout.Spelling) -> "Axes":
        width_in, plot_in = style.SIZES_IN[size]
        figure.set_size_inches(width_in, plot_in * self.mark.height)
        figure.subplots_adjust(bottom=0, top=1)
        self._draw(ax := figure.add_subplot())
        layout.grow_for_row_labels(figure, ax)
        layout.fit_page(figure, ax, layout.finish(ax, self, spell))
        return ax

    def _draw(self, ax: "Axes") -> None:
        self.mark.draw(ax)
        self.edits.apply(ax, self.mark.plots(ax), self.mark.has_rows)
        self.mark.draw_key(ax)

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


def runs_note(counts: Iterable[int]) -> str:
    """For a caption: `n = 3 to 5 for each.`"""
    texts = [str(count) for count in sorted(counts)]
    return f"n = {span(texts)}{' for each' if len(texts) > 1 else ''}." if texts else ""


def pooled_note(inputs: int) -> str:
    return f"The {inputs:,} inputs are taken together." if inputs > 1 else ""


def _distinct(names: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(filter(None, (one_line(str(name)) for name in names))))


def _choice_notes(choice: Choice, mark: Mark) -> Iterator[str]:
    """A reader must know that the figure is not whole, since its title may speak of the rest."""
    if choice.show:
        yield f"Only a part is shown: {joined(map(mark.shown, choice.show))}."
    if choice.hide:
        yield f"Not shown: {joined(map(mark.shown, choice.hide))}."


def _check_names(asked: Iterable[str], known: Sequence[str], nothing: str) -> None:
    if unknown := [name for name in asked if name not in known]:
        listed = "".join(f"\n  {name}" for name in known[:_MOST_NAMES_LISTED])
        more = f"\n  and {len(known) - _MOST_NAMES_LISTED} more" if len(known) > _MOST_NAMES_LISTED else ""
        there_are = f"Its names are:{listed}{more}" if known else "It has none."
        raise UsageError(f"This figure has {nothing} named {unknown[0]!r}. {there_are}")


@contextmanager
def _house_style(size: str) -> Iterator[None]:
    """A user's matplotlibrc must not change the files."""
    import matplotlib.style

    with matplotlib.style.context("default"), style.styled(size), lettering.measuring_any_script():
        yield
