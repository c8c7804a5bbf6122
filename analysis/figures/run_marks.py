"""Showing on a time axis what was running."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.data.runs import LOG
from corewatt.analysis.data.trials import read_trials
from corewatt.analysis.figures import layout, lettering
from corewatt.analysis.figures.bins import MOST_BINS, Bins, bands
from corewatt.collector.store.recording import Recording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More stripes than this behind the data would hide it.
_MOST_SHADED = 60


class RunMarks:
    """Rows of labelled bars: a user's marks, the marks within those, the runs, and their threads."""

    def __init__(self, recording: Recording, bins: Bins) -> None:
        self._bins = bins
        trials = read_trials([recording]).sort_values("start_s", kind="stable")
        trials = trials[
            ~trials.role.isin(["idle", LOG])
            & (trials.end_s > bins.start_s[0])
            & (trials.start_s < bins.end_s[-1])
        ]
        marks, runs = trials[trials.role == "mark"], trials[trials.role != "mark"]
        self._shaded = runs[runs.role != "declared"] if len(runs) else marks
        # A label that is only the SPEC says more than there is room for.
        names = runs["name"].where(runs["name"] != runs.title, runs.kernel)
        choices = [_joined(runs, names), _joined(runs, runs.experiment.fillna(names))]
        crowded = len(choices[0]) > 12 and len(choices[1]) < len(choices[0])
        counted = runs[runs.threads.notna()]
        inner = marks.start_s < marks.end_s.cummax().shift()
        rows = {
            "Marks": marks[~inner].assign(text=lambda row: row.label),
            "Within": marks[inner].assign(text=lambda row: row.label),
            "Runs": choices[crowded],
            "Threads": counted.assign(text=counted.threads.map("{:.0f}".format)),
        }
        self.rows = {name: row for name, row in rows.items() if len(row)}
        if len(counted) > _MOST_SHADED:
            del self.rows["Threads"]

    def shade(self, ax: "Axes") -> None:
        if 0 < len(self._shaded) <= _MOST_SHADED:
            bands(ax, self._shaded.start_s, self._shaded.end_s, facecolor="#F2F2F2", zorder=0)

    def draw(self, ax: "Axes", width_pt: float) -> None:
        """Fill `ax` with the rows. A bar is named where its name fits."""
        size = 0.8 * layout.font_pt(ax)
        for index, row in enumerate(reversed(self.rows.values())):
            left, right = self._bins.position(row.start_s), self._bins.position(row.end_s)
            # Of bars too close to tell apart, the longest stands for them all.
            shown = pd.Series(right - left).groupby(np.floor(left * MOST_BINS)).idxmax().to_numpy()
            row, left, right = row.iloc[shown], left[shown], right[shown]
            low, high = (index + 0.08) / len(self.rows), (index + 0.92) / len(self.rows)
            bands(
                ax,
                row.start_s,
                row.end_s,
                (low, high),
                facecolor=["#DADADA", "#C8C8C8"][: 1 + (len(row) > 1)],
            )
            taken = 0.0
            for text, start, end, following in zip(
                row.text.fillna(""), left, right, [*left[1:], 1], strict=True
            ):
                room_em = (max(end, following) - start) * width_pt / size - 0.2
                whole = lettering.width_em(text) <= room_em
                if start >= taken and (whole or room_em >= 4):
                    text = lettering.wrap(text.replace("\n", " "), room_em, 1)
                    length = lettering.width_em(text) * size / width_pt
                    middle = start + max(end - start, length) / 2
                    ax.text(
                        middle,
                        (low + high) / 2,
                        text,
                        transform=ax.transAxes,
                        size=size,
                        ha="center",
                        va="center_baseline",
                    )
                    taken = middle + length / 2
        ax.set_yticks(np.arange(len(self.rows)) + 0.5, reversed(self.rows), size=size)
        ax.set_ylim(0, len(self.rows))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.grid(False)


def _joined(runs: pd.DataFrame, names: "pd.Series[str]") -> pd.DataFrame:
    """Neighbouring runs of one name as one bar."""
    stretch = (names != names.shift()).cumsum()
    named = runs.assign(text=names).groupby(stretch.to_numpy())
    return named.agg(start_s=("start_s", "min"), end_s=("end_s", "max"), text=("text", "first"))
