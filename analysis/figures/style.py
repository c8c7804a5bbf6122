"""The one style of every figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Okabe and Ito's colour-blind-safe palette, for series that are not clusters.
SERIES = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
LEFT_OUT = "#BBBBBB"
CPU, GPU, ANE = "#222222", "#CC79A7", "#E69F00"

_SHADES = {
    "E": ["#0072B2", "#56B4E9"],
    "P": ["#D55E00", "#E69F00", "#8C3B00", "#F2C57C"],
    "S": ["#7B3294", "#C2A5CF"],
}
_OTHER_SHADES = ["#009E73", "#7FCEB9", "#00563F", "#999933"]

SIZES_IN = {"blog": (8.0, 4.5), "column": (3.5, 3.0)}

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": "large",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    # Labels are the user's text: `$x$` is not mathematics.
    "text.parse_math": False,
    # The same input gives the same file.
    "svg.hashsalt": "corewatt",
    "pdf.fonttype": 42,
}
_FOR_A_COLUMN: dict[Any, Any] = {"font.size": 6.5, "lines.markersize": 2.5, "lines.linewidth": 1.0}


@contextmanager
def styled(size: str = "blog") -> Iterator[None]:
    import matplotlib
    from cycler import cycler

    small = _FOR_A_COLUMN if size == "column" else {}
    with matplotlib.rc_context({**_SETTINGS, "axes.prop_cycle": cycler(color=SERIES), **small}):
        yield


def cluster_colour(name: str) -> str:
    """The same colour for a cluster (`P1`) or kind of core (`P`) everywhere."""
    kind = name.rstrip("0123456789")
    shades = _SHADES.get(kind, _OTHER_SHADES)
    return shades[int(name[len(kind) :] or 0) % len(shades)]


def legend(ax: "Axes", *others: "Axes", columns: int = 3) -> None:
    """One legend for `ax` and its twins, below the plot and so clear of the data."""
    from matplotlib.transforms import offset_copy

    entries = {
        label: handle
        for axes in (ax, *others)
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    figure = ax.get_figure(root=True)
    assert figure is not None
    # A character is about 0.6 of the font size wide, and a handle with its padding five.
    entry_pt = (max(map(len, entries)) * 0.6 + 5) * ax.xaxis.label.get_fontproperties().get_size_in_points()
    columns = max(1, min(columns, int(ax.get_position().width * figure.get_figwidth() * 80 / entry_pt)))
    below_pt = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) * 72 / figure.dpi
    anchor = offset_copy(ax.transAxes, figure, y=-below_pt, units="points")
    ax.legend(
        entries.values(),
        entries,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=anchor,
        ncols=columns,
    )
