"""Drawing a chart in the house style, as a figure or a file."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.figures import layout, lettering, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: What each format must be told so that it leaves out the date.
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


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
            self.draw(ax)
            layout.finish(ax, self, lettering.drawable)
        return ax

    def figure(self, size: str = "blog") -> "Figure":
        with _house_style(size):
            return self._own_figure(size, lettering.drawable)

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
                file = io.BytesIO()
                (figure if ending == "svg" else spelt).savefig(
                    file, format=ending, dpi=400 if size == "column" else 200, metadata=_UNDATED[ending]
                )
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
        figure.set_size_inches(width_in, plot_in * self.height)
        figure.subplots_adjust(bottom=0, top=1)
        ax = figure.add_subplot()
        self.draw(ax)
        layout.grow_for_row_labels(figure, ax)
        layout.fit_page(figure, ax, *layout.finish(ax, self, spell))
        return ax


@contextmanager
def _house_style(size: str) -> Iterator[None]:
    """A user's matplotlibrc must not change the files."""
    import matplotlib.style

    with matplotlib.style.context("default"), style.styled(size), lettering.measuring_any_script():
        yield
