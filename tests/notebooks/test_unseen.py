import numpy as np
import pytest
from matplotlib.figure import Figure

import corewatt
from tests.support.figures import unseen

DRAWINGS = {
    "line": lambda ax, heights: ax.plot([1, 2], heights, label="mine"),
    "points": lambda ax, heights: ax.scatter([1, 2], heights, label="mine"),
    "band": lambda ax, heights: ax.fill_between([1, 2], heights, np.add(heights, 0.1), label="mine"),
    "segments": lambda ax, heights: ax.hlines(heights, 1, 2, label="mine"),
    "rule": lambda ax, heights: ax.axhline(heights[0], label="mine"),
}


@pytest.fixture
def ax():
    return Figure().add_subplot(ylabel="Frequency (GHz)")


@pytest.mark.parametrize("draw", DRAWINGS.values(), ids=DRAWINGS)
def test_megahertz_off_the_top_of_an_axis_in_gigahertz_are_named(ax, draw):
    ax.plot([1, 2], [4.5, 3.9])
    ax.set_ylim(3, 5)
    draw(ax, [4.4, 4.0])
    assert unseen(ax.figure) == []
    draw(ax, [4400, 4000])
    (fault,) = unseen(ax.figure)
    assert fault.endswith("'mine' has no point within the limits of axes 1 (Frequency (GHz)).")


def test_megahertz_that_stretch_an_axis_in_gigahertz_are_named(ax):
    ax.plot([1, 2], [4.5, 3.9], [1, 2], [4400, 4000])
    (fault,) = unseen(ax.figure)
    assert "another unit" in fault


def test_axes_with_only_a_rule_and_a_key_show_nothing(ax):
    ax.axhline(0.5)
    ax.plot([], [], label="for the key")
    assert unseen(ax.figure) == ["Nothing shows in axes 1 (Frequency (GHz))."]
    assert unseen(Figure()) == ["The figure has no axes."]


def test_a_line_of_missing_values_is_named(ax):
    ax.bar([1, 2], [4.5, 3.9])
    ax.plot([1, 2], [np.nan, np.nan], label="mine")
    (fault,) = unseen(ax.figure)
    assert "'mine'" in fault


def test_an_image_with_its_colour_bar_and_a_second_scale_is_seen(ax):
    ax.figure.colorbar(ax.imshow([[1, 2], [3, 4]]))
    ax.secondary_xaxis("top")
    assert unseen(ax.figure) == []


def test_each_panel_of_a_chart_is_looked_at():
    with corewatt.record(source="simulate:m4-pro") as session:
        session.run("float:threads=2,seconds=1")
    ax = corewatt.analyze.timeline(session.recording).plot(Figure().add_subplot())
    assert unseen(ax.figure) == []
    ax.child_axes[1].set_ylim(10, 11)
    assert any(fault.startswith("Nothing shows in axes 1, panel 2") for fault in unseen(ax.figure))
