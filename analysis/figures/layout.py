"""What happens to every chart after it is drawn, so that no text runs over other text or off the page."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from corewatt.analysis.figures import lettering

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.text import Text

Spelling = Callable[[str], str]

_PAGE_MARGINS_PT = 12
_TALLEST_PLOT_IN = 8.5
_ROW_LABEL_SHARE = 0.45
_LINE_SPACING = 1.3
_QUIET, _ALARM = "#555555", "#B2182B"


class Margins(NamedTuple):
    left_pt: float
    above_pt: float
    below_pt: float


def font_pt(ax: "Axes") -> float:
    return ax.xaxis.label.get_fontproperties().get_size_in_points()


def room_pt(ax: "Axes") -> float:
    """The width that the axes and their labels may take: their share of the figure."""
    place = ax.get_subplotspec()
    place = place and place.get_topmost_subplotspec()
    share = len(place.colspan) / place.get_gridspec().ncols if place else ax.get_position().width
    return _points(ax, ax.figure.bbox.width) * share - _PAGE_MARGINS_PT


def finish(ax: "Axes", title: str, caption: str, spell: Spelling) -> Margins:
    """Tidy the labels, put the legend below and the heading above, and say how much room they all take."""
    from matplotlib.text import Text

    family = _family(ax)
    for axes in family:
        for axis in (axes.xaxis, axes.yaxis):
            _plain_log_labels(axis)
        _widen_flat_range(axes)
        _fit_row_labels(axes, room_pt(ax), spell)
        _fit_axis_titles(axes, room_pt(ax))
    for text in (text for axes in family for text in axes.findobj(Text)):
        _set_plainly(text, text.get_text(), spell)
    left_pt = max(_overhang_pt(ax, axes.yaxis)[0] for axes in family)
    _space_numbers(ax, room_pt(ax) - left_pt)
    _fit_column_labels(ax, room_pt(ax) - left_pt, spell)
    slanted_pt, below_pt = _overhang_pt(ax, ax.xaxis)
    left_pt = max(left_pt, slanted_pt)
    above_pt = _add_heading(ax, title, caption, left_pt, spell)
    return Margins(left_pt, above_pt, below_pt + _place_legend(ax, left_pt, below_pt))


def fit_page(ax: "Axes", margins: Margins) -> None:
    """Grow a figure of our own around its plot, so that headings and legends never squeeze the data."""
    figure = ax.figure.figure
    assert figure is not None
    width_pt, plot_pt = figure.get_size_inches() * 72
    edge_pt = _PAGE_MARGINS_PT / 2
    height_pt = round(plot_pt + margins.above_pt + margins.below_pt + 2 * edge_pt)
    figure.set_size_inches(width_pt / 72, height_pt / 72)
    # Twin axes and colour bars have labels on the right. Without them, the last tick's label needs room.
    last = max(reversed(figure.axes), key=lambda axes: axes.bbox.x1)
    right_pt = _points(ax, (last.yaxis.get_tightbbox() or last.bbox).x1 - last.bbox.x1)
    ticks_pt = _points(ax, (ax.xaxis.get_tightbbox(for_layout_only=True) or last.bbox).x1 - last.bbox.x1)
    ax.set_anchor("W")
    figure.subplots_adjust(
        left=(edge_pt + margins.left_pt) / width_pt,
        right=1 - (edge_pt + max(right_pt, ticks_pt, 0.8 * font_pt(ax))) / width_pt,
        bottom=(edge_pt + margins.below_pt) / height_pt,
        top=1 - (edge_pt + margins.above_pt) / height_pt,
    )


def _set_plainly(artist: "Text", text: str, spell: Spelling) -> None:
    artist.set_parse_math(False)
    artist.set_text(spell(text))
    lettering.choose_fonts(artist)


def _points(ax: "Axes", pixels: float) -> float:
    return float(pixels * 72 / ax.figure.dpi)


def _family(ax: "Axes") -> list["Axes"]:
    """The axes, their twins and their panels."""
    twins = [each for each in ax.figure.axes if each is not ax and each.bbox.bounds == ax.bbox.bounds]
    for twin in twins:
        twin.grid(False)  # It would lie over the data.
        twin.spines.right.set_visible(True)
    return [ax, *twins, *getattr(ax, "child_axes", [])]


def _overhang_pt(ax: "Axes", axis: "Axis") -> tuple[float, float]:
    """How far an axis's labels reach to the left of the plot, and below it."""
    box = (axis.get_tightbbox() if ax.axison else None) or ax.bbox
    return max(_points(ax, ax.bbox.x0 - box.x0), 0), max(_points(ax, ax.bbox.y0 - box.y0), 0)


def _plain_log_labels(axis: "Axis") -> None:
    """matplotlib writes powers of ten as mathematics, which is switched off."""
    from matplotlib import ticker

    def plain(value: float, _: float) -> str:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:g}".replace("e+0", "e")

    def sparse(value: float, position: float) -> str:
        low, high = sorted(axis.get_view_interval())
        leading = f"{value:e}"[0]
        wanted = high < 4 * low or (high < 100 * low and leading in "25")
        return plain(value, position) if wanted else ""

    own_ticks = isinstance(axis.get_major_locator(), ticker.FixedLocator)
    if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
        axis.set_major_formatter(plain)
    if isinstance(axis.get_minor_formatter(), ticker.LogFormatter):
        axis.set_minor_formatter(ticker.NullFormatter() if own_ticks else sparse)


def _named_ticks(axis: "Axis") -> list[str]:
    """The tick labels, where the chart chose them."""
    from matplotlib.category import StrCategoryLocator
    from matplotlib.ticker import FixedLocator

    if not isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
        return []
    labels = [label.get_text() for label in axis.get_ticklabels()]
    return labels if len(labels) == len(axis.get_ticklocs()) else []


def _relabel(axis: "Axis", labels: list[str], spell: Spelling) -> None:
    low, high = axis.get_view_interval()
    axis.set_ticks(axis.get_ticklocs(), [spell(each) for each in labels])
    axis.set_view_interval(low, high, ignore=True)
    for artist, label in zip(axis.get_ticklabels(), labels, strict=True):
        _set_plainly(artist, label, spell)


def grow_for_row_labels(ax: "Axes") -> None:
    """Make a figure of our own tall enough for its rows' labels, which would otherwise be shortened."""
    labels = _named_ticks(ax.yaxis)
    size = _row_label_pt(ax, labels) if labels else 1
    lines = [lettering.wrap(each, _ROW_LABEL_SHARE * room_pt(ax) / size).count("\n") + 1 for each in labels]
    figure = ax.figure.figure
    if figure and max(lines, default=1) > 1:
        needed_in = (len(labels) + 1) * max(lines) * _LINE_SPACING * size / 72
        figure.set_figheight(max(figure.get_figheight(), min(needed_in, _TALLEST_PLOT_IN)))


def _row_label_pt(ax: "Axes", labels: list[str]) -> float:
    size = ax.yaxis.get_ticklabels()[0].get_fontproperties().get_size_in_points()
    too_wide = max(map(lettering.width_em, labels)) * size > _ROW_LABEL_SHARE * room_pt(ax)
    return min(size, 0.85 * font_pt(ax)) if too_wide else size


def _fit_row_labels(ax: "Axes", room: float, spell: Spelling) -> None:
    if labels := _named_ticks(ax.yaxis):
        size = _row_label_pt(ax, labels)
        lines = min(max(int(_points(ax, ax.bbox.height) / len(labels) / (_LINE_SPACING * size)), 1), 3)
        ax.tick_params(axis="y", labelsize=size)
        _relabel(
            ax.yaxis, [lettering.wrap(each, _ROW_LABEL_SHARE * room / size, lines) for each in labels], spell
        )


def _widen_flat_range(ax: "Axes") -> None:
    """A constant with rounding errors would get an axis of 1039.9999999 to 1040.0000001."""
    low, high = ax.get_ylim()
    if abs(high - low) < 1e-5 * abs(high):
        ax.set_ylim(high - 0.05 * abs(high), high + 0.05 * abs(high))


def _space_numbers(ax: "Axes", width_pt: float) -> None:
    """matplotlib spaces its ticks for three digits, and milliwatts have five."""
    from matplotlib.ticker import AutoLocator

    if isinstance(locator := ax.xaxis.get_major_locator(), AutoLocator):
        widest_em = max((lettering.width_em(label.get_text()) for label in ax.get_xticklabels()), default=0)
        if widest_em > 2:
            locator.set_params(nbins=max(min(int(width_pt / font_pt(ax) / (widest_em + 1.2)), 9), 2))


def _fit_column_labels(ax: "Axes", width_pt: float, spell: Spelling) -> None:
    """Leave out some crowded numbers; wrap crowded names, or else slant them."""
    if not (labels := _named_ticks(ax.xaxis)):
        return
    first = ax.xaxis.get_ticklabels()[0]
    slot_em = 0.9 * width_pt / len(labels) / first.get_fontproperties().get_size_in_points()
    fitted = labels
    widest_em = max(map(lettering.width_em, fitted))
    if all(each.isdigit() for each in labels):
        step = math.ceil((widest_em + 0.4) / slot_em)
        fitted = [each if index % step == 0 else "" for index, each in enumerate(labels)]
    elif first.get_rotation() or widest_em > slot_em:
        longest_word = max(lettering.width_em(word) for each in fitted for word in ["", *each.split()])
        if not first.get_rotation() and slot_em >= min(longest_word, 9):
            fitted = [lettering.wrap(each, slot_em, 4) for each in fitted]
        else:
            fitted = [lettering.wrap(each.replace("\n", " "), 14, 1) for each in fitted]
            for label in ax.xaxis.get_ticklabels():
                label.set(
                    rotation=45 if slot_em > 1.6 else 90, ha="right", va="center", rotation_mode="anchor"
                )
    _relabel(ax.xaxis, fitted, spell)


def _fit_axis_titles(ax: "Axes", room: float) -> None:
    for label, length_pt in [(ax.xaxis.label, 0.8 * room), (ax.yaxis.label, _points(ax, ax.bbox.height))]:
        size = label.get_fontproperties().get_size_in_points()
        label.set_text(lettering.wrap(label.get_text(), max(length_pt / size, 8)))


def _add_heading(ax: "Axes", title: str, caption: str, left_pt: float, spell: Spelling) -> float:
    from matplotlib.transforms import ScaledTranslation

    size, room = font_pt(ax), room_pt(ax)
    title = lettering.wrap(title, room / (1.2 * size))
    caption = lettering.wrap(caption, room / (0.85 * size), 8)
    lines = caption.split("\n")
    notes = [(line, _QUIET, 0.0, row) for row, line in enumerate(reversed(lines))]
    if lines[0].startswith("SIMULATED"):
        alarm, stop, rest = lines[0].partition(". ")
        # On a caller's own figure the letters are hinted, which widens them.
        indent_pt, top = 0.85 * size * (lettering.width_em(alarm + stop) + 0.2), len(lines) - 1
        notes[-1:] = [(alarm + stop.strip(), _ALARM, 0.0, top), (rest, _QUIET, indent_pt, top)]
    for text, colour, indent_pt, row in notes:
        offset = (indent_pt - left_pt, size * (1.2 + 1.04 * row))
        note = ax.annotate(
            "", (0, 1), offset, "axes fraction", "offset points", size=0.85 * size, color=colour
        )
        _set_plainly(note, text, spell)
    caption_pt = 1.6 * size + 1.04 * size * len(caption.splitlines())
    heading = ax.set_title(title, loc="left", y=1, pad=caption_pt, fontsize=1.2 * size)
    heading.set_transform(
        heading.get_transform() + ScaledTranslation(-left_pt / 72, 0, ax.figure.dpi_scale_trans)
    )
    _set_plainly(heading, title, spell)
    return caption_pt + size * (1.45 * len(title.splitlines()) - 0.4)


def _place_legend(ax: "Axes", left_pt: float, below_pt: float) -> float:
    from matplotlib.transforms import ScaledTranslation

    if (legend := ax.get_legend()) is None:
        return 0
    box = legend.get_window_extent()
    spare_pt = room_pt(ax) - left_pt - _points(ax, box.width)
    shift = (max(min(spare_pt, 0), -left_pt) / 72, -(below_pt + 0.4 * font_pt(ax)) / 72)
    legend.set_loc("upper left")
    legend.set_bbox_to_anchor((0, 0), ax.transAxes + ScaledTranslation(*shift, ax.figure.dpi_scale_trans))
    return _points(ax, box.height) + 0.4 * font_pt(ax)
