"""Drawing a chart in the house style, as a figure or a file."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import editing, layout, lettering, png, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: What each format must be told so that it leaves out the date.
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class DrawnChart(Chart):
    def plot(self, ax: "Axes | None" = None, size: str = "blog") -> "Axes":
        if ax is None:
            from matplotlib import pyplot

            # Not under our style: a notebook's first figure switches on the showing of figures, in the
            # settings that leaving the style puts back.
            figure = pyplot.figure(layout="none")
            with style.styled(size), lettering.measuring_any_script():
                return self._fill(figure, size, lettering.drawable)
        with style.styled(size), lettering.measuring_any_script():
            editing.draw(self, ax)
            layout.finish(ax, self, lettering.drawable)
        return ax

    def figure(self, size: str = "blog") -> "Figure":
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        with _house_style(size):
            # The caller draws it under settings of its own.
            return FigureCanvasAgg(self._own_figure(size, lettering.drawable)).figure

    def names(self, size: str = "blog") -> list[str]:
        with _house_style(size):
            return editing.draw_renamed(self, self._empty_plot(_new_figure(), size), {})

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
                dpi = 400 if size == "column" else 200
                files[ending] = _file(figure if ending == "svg" else spelt, ending, dpi)
        return files

    def _own_figure(self, size: str, spell: layout.Spelling) -> "Figure":
        figure = _new_figure()
        self._fill(figure, size, spell)
        return figure

    def _empty_plot(self, figure: "Figure", size: str) -> "Axes":
        width_in, plot_in = style.SIZES_IN[size]
        figure.set_size_inches(width_in, plot_in * self.height)
        figure.subplots_adjust(bottom=0, top=1)
        return figure.add_subplot()

    def _fill(self, figure: "Figure", size: str, spell: layout.Spelling) -> "Axes":
        ax = self._empty_plot(figure, size)
        editing.draw(self, ax)
        layout.grow_for_row_labels(figure, ax)
        layout.fit_page(figure, ax, layout.finish(ax, self, spell))
        return ax


def _new_figure() -> "Figure":
    from matplotlib.figure import Figure

    from corewatt.analysis.figures.canvas import Canvas

    return Canvas(Figure(dpi=200)).figure


def _file(figure: "Figure", ending: str, dpi: int) -> bytes:
    if ending == "png":
        return png.encode(figure, dpi)
    file = io.BytesIO()
    figure.savefig(file, format=ending, dpi=dpi, metadata=_UNDATED[ending])
    return file.getvalue()


@contextmanager
def _house_style(size: str) -> Iterator[None]:
    """A user's matplotlibrc must not change the files."""
    import matplotlib.style

    with matplotlib.style.context("default"), style.styled(size), lettering.measuring_any_script():
        yield
