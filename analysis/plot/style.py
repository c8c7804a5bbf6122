"""The one style of every figure."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from corewatt.analysis.plot import layout, lettering
from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Okabe and Ito's colour-blind-safe palette, for series that are not clusters.
SERIES = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
LEFT_OUT, QUIET = "#BBBBBB", "#555555"
CPU, GPU, ANE = "#222222", "#CC79A7", "#009E73"
RAILS = {"cpu": CPU, "gpu": GPU, "ane": ANE, "dram": "#888888", "package": "#999933"}
#: For the layers of a stack, from Paul Tol's muted scheme. Neighbours are dark and light in turn.
LAYERS = ["#332288", "#88CCEE", "#117733", "#DDCC77", "#882255", "#44AA99", "#555555", "#CC6677"]
#: For things that are compared. Blue and orange are left to the kinds of core.
CONDITIONS = ["#999999", "#009E73", "#CC79A7", "#999933", "#7FCEB9", "#F0E442", "#882255", "#555555"]
#: The same for lines and dots, and dark enough for a name to be written in.
COMPARED = ["#009E73", "#332288", "#CC79A7", "#999933", "#882255"]
#: Two pairs of a strong and a pale colour, for a quantity and its variant.
PAIRS = ["#009E73", "#7FCEB9", "#7B3294", "#C2A5CF"]
#: Colour can tell this many series apart. More get a panel each.
MOST_SERIES = 5
BEHIND_A_LABEL = {"facecolor": "white", "linewidth": 0, "pad": 0.5}

_SHADES = {
    "E": ["#0072B2", "#56B4E9", "#003A5C"],
    "P": ["#D55E00", "#E69F00", "#8C3B00", "#F2C57C"],
    "S": ["#7B3294", "#C2A5CF"],
}
_OTHER_SHADES = ["#009E73", "#7FCEB9", "#00563F", "#999933"]

#: The figure's width and the plot's height. The heading, labels and legend add to the height.
SIZES_IN = {"blog": (7.0, 3.0), "column": (3.5, 1.9)}

DPI = {"blog": 200, "column": 400}

_SETTINGS: dict[Any, Any] = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    # An SVG viewer that lacks the first has the second, of much the same widths.
    "font.sans-serif": [lettering.FONT, "Verdana"],
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.7,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.4,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.6,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    # Labels are the user's text: `$x$` is not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    # The same input gives the same file, and its text can be searched and edited.
    "svg.hashsalt": "corewatt",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_FOR_A_COLUMN: dict[Any, Any] = {
    "font.size": 6.5,
    "lines.markersize": 2.5,
    "lines.linewidth": 1.0,
    "axes.linewidth": 0.5,
    "grid.linewidth": 0.4,
    **{f"{axis}tick.major.{key}": value for axis in "xy" for key, value in [("size", 2), ("width", 0.5)]},
}

_UNLABELLED = re.compile(r"|_nolegend_|_(child|container)\d+")
_MOST_LEGEND_ENTRIES, _MOST_LEGEND_COLUMNS = 40, 8


def settings(size: str) -> dict[Any, Any]:
    from cycler import cycler

    if size not in SIZES_IN:
        raise UsageError(f"There is no figure size {size!r}. The sizes are {' and '.join(SIZES_IN)}.")
    small = _FOR_A_COLUMN if size == "column" else {}
    return {**_SETTINGS, "axes.prop_cycle": cycler(color=SERIES), **small}


@contextmanager
def styled(size: str = "blog") -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(settings(size)):
        yield


def kind_colour(kind: str, shade: int = 0) -> str:
    """The same colour for a kind of core everywhere."""
    shades = _SHADES.get(kind, _OTHER_SHADES)
    return shades[shade % len(shades)]


def cluster_colour(name: str) -> str:
    """A shade of its kind's colour, for a cluster as macOS names it: `P1`."""
    kind, number = re.findall(r"([A-Za-z]*)\D*(\d*)", name)[0]
    return kind_colour(kind, int(number or 0))


def shades_by_kind(kinds: Mapping[str, str]) -> dict[str, str]:
    """For each label, the colour of its kind of core, in another shade for each further one."""
    order = list(kinds.values())
    return {
        label: kind_colour(kind, order[:place].count(kind))
        for place, (label, kind) in enumerate(kinds.items())
    }


def series_look(index: int) -> tuple[str, str]:
    """A colour and a marker."""
    return SERIES[index % len(SERIES)], MARKERS[index % len(MARKERS)]


def compared_look(index: int) -> tuple[str, str]:
    """The same, where the series are not kinds of core."""
    return COMPARED[index % len(COMPARED)], MARKERS[index % len(MARKERS)]


def mixed(colour: str, other: str, share: float) -> str:
    """`colour`, as `#RRGGBB`, with a share of `white` or `black`.

    Analyses call it, so it must not load matplotlib.
    """
    channels = np.array(list(bytes.fromhex(colour.removeprefix("#")))) / 255
    blend = (1 - share) * channels + share * {"black": 0, "white": 1}[other]
    return "#" + bytes(round(255 * channel) for channel in blend).hex()


def legend(ax: "Axes", notes: dict[str, str] | None = None) -> None:
    """One legend for `ax` and its panels. `Chart` puts it below, clear of the data.

    `notes` go under the labels that they are for.
    """
    legend_of(ax, labelled(ax), notes)


def labelled(ax: "Axes") -> dict[str, Any]:
    """For each label in `ax` and its panels, the first thing drawn with it."""
    from matplotlib.collections import Collection
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    # matplotlib's own search would drop a user's label that starts with an underscore.
    entries: dict[str, Any] = {}
    for axes in layout.family(ax):
        marks = [each for each in axes.get_children() if isinstance(each, Line2D | Patch | Collection)]
        for mark in (*marks, *axes.containers):
            if not _UNLABELLED.fullmatch(label := str(mark.get_label() or "")):
                entries.setdefault(label, mark)
    return entries


def legend_of(ax: "Axes", entries: dict[str, Any], notes: dict[str, str] | None = None) -> None:
    from matplotlib.lines import Line2D

    if not entries:
        return
    if (surplus := len(entries) - _MOST_LEGEND_ENTRIES) > 1:
        entries = dict(list(entries.items())[:_MOST_LEGEND_ENTRIES])
        entries[f"and {surplus} more"] = Line2D([], [], linestyle="none")
    size = 0.92 * layout.font_pt(ax)
    room_em = layout.room_pt(ax) / size
    labels = [
        "\n".join(filter(None, [lettering.wrap(label, room_em - 3), (notes or {}).get(label)]))
        for label in entries
    ]
    made = ax.legend(
        list(entries.values()),
        ["label"] * len(labels),
        fontsize=size,
        ncols=_columns_that_fit(labels, room_em),
    )
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)


def _columns_that_fit(labels: list[str], room_em: float) -> int:
    import numpy as np

    # A handle and the spaces on both sides of it take 3.6.
    widths_em = [lettering.width_em(label) + 3.6 for label in labels]
    for count in range(min(_MOST_LEGEND_COLUMNS, len(labels)), 1, -1):
        if sum(column.max() for column in np.array_split(widths_em, count)) - 1.4 <= room_em:
            return math.ceil(len(labels) / math.ceil(len(labels) / count))
    return 1
