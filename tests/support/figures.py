"""Finds what a figure draws and a reader cannot see, such as a curve in MHz on an axis in GHz."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

#: No Mac comes near these. An axis that stretched so far was given MHz or mW, and its other data lie flat.
_BEYOND_ANY_MAC = {"(GHz)": 20, "(W)": 1000}


def unseen(figure) -> list[str]:
    """A sentence for each empty axes, each line or collection outside its axes, and each wrong unit."""
    figure.draw_without_rendering()
    if not figure.axes:
        return ["The figure has no axes."]
    return [fault for place, ax in enumerate(figure.axes, 1) for fault in _faults(ax, f"axes {place}")]


def _faults(ax, place):
    if not ax.get_visible():
        return
    name = f"{place} ({ax.get_ylabel() or ax.get_xlabel() or 'no label'})"
    shows_data = False
    for artist in (*ax.lines, *ax.collections, *ax.patches, *ax.images):
        points = _points_in_pixels(artist)
        # A key's stand-in has no points, and a chart may hide a part on purpose.
        if not (artist.get_visible() and len(points)):
            continue
        if _any_within(points, ax.bbox):
            shows_data |= _is_data(artist)
        elif isinstance(artist, Line2D | Collection):
            yield f"{type(artist).__name__} {artist.get_label()!r} has no point within the limits of {name}."
    # A secondary axis is a child too, but no panel.
    panels = [child for child in ax.child_axes if isinstance(child, Axes)]
    if _has_a_scale(ax) and not panels and not shows_data:
        yield f"Nothing shows in {name}."
    for label, limits in ((ax.get_xlabel(), ax.get_xlim()), (ax.get_ylabel(), ax.get_ylim())):
        if any(unit in label and max(limits) > most for unit, most in _BEYOND_ANY_MAC.items()):
            yield f"{label} reaches {max(limits):.0f} in {name}, so something is in another unit."
    for number, panel in enumerate(panels, 1):
        yield from _faults(panel, f"{place}, panel {number}")


def _has_a_scale(ax):
    """Axes without one, such as the strip that names a timeline's runs, are not meant to show data."""
    return ax.axison and any(axis.get_visible() and len(axis.get_ticklocs()) for axis in (ax.xaxis, ax.yaxis))


def _points_in_pixels(artist):
    if isinstance(artist, AxesImage):
        left, right, bottom, top = artist.get_extent()
        return artist.get_transform().transform([((left + right) / 2, (bottom + top) / 2)])
    if not isinstance(artist, Collection):
        return artist.get_transform().transform(artist.get_path().vertices)
    if _is_scatter(artist):
        return artist.get_offset_transform().transform(np.ma.filled(artist.get_offsets(), np.nan))
    vertices = [path.vertices for path in artist.get_paths()]
    return artist.get_transform().transform(np.concatenate([np.empty((0, 2)), *vertices]))


def _any_within(points, box):
    # A point on the edge counts, whatever the rounding.
    low, high = box.padded(0.5).get_points()
    return bool(((points >= low) & (points <= high)).all(axis=1).any())


def _is_scatter(artist):
    in_data = artist.axes.transData
    return isinstance(artist, Collection) and artist.get_offset_transform().contains_branch(in_data)


def _is_data(artist):
    """Whether both axes place it. A rule or a shading right across them, as `axhline` draws, is no data."""
    return _is_scatter(artist) or artist.get_transform().contains_branch(artist.axes.transData)
