"""Showing on a time axis what was running."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.dataset.trials import read_threads
from corewatt.analysis.plot import layout, lettering
from corewatt.analysis.plot.bins import Bins, bands
from corewatt.analysis.text import first_few

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More bars than this in a row, or stripes behind the data, would be a barcode.
_MOST_BARS = 60
#: Among too many, the bars and the pauses that are shorter than this share of the axis are run together.
_TOO_SHORT = 0.02
_MOST_NAMED_BARS = 12
_MOST_LINES = 5
#: The size of the strip's letters against the others.
_SMALL = 0.8
#: The width of the plot in letters of the strip, in a figure for a blog.
USUAL_WIDTH_EM = 53
_LONGEST_NAME_EM = 16
#: Loads that are meant to start or end together miss each other by less than this.
_TOGETHER_S = 0.1
_GREYS = ["#DEDEDE", "#CCCCCC"]


def strip_width_em(ax: "Axes") -> float:
    """Less the labels on both sides, and rounded down."""
    return (layout.room_pt(ax) / layout.font_pt(ax) - 9) // _SMALL


class RunMarks:
    """Rows of labelled bars: a user's marks, the marks within those, the runs, and their threads."""

    def __init__(self, recording: Input, bins: Bins) -> None:
        self._bins = bins
        self._rows: dict[str, pd.DataFrame] = {}
        self._threads: pd.DataFrame | None = None
        trials = recording.alone.trials
        is_shown = (trials.end_s > bins.start_s[0]) & (trials.start_s < bins.end_s[-1])
        # There may be a million marks, so only what is drawn of them is copied.
        marks = trials[["start_s", "end_s", "label"]][is_shown & (trials.role == "mark")]
        runs = trials[is_shown & ~trials.role.isin(["mark", "idle", LOG])]
        marks, runs = (rows.sort_values("start_s", kind="stable") for rows in (marks, runs))
        self._shaded = marks
        if marks.empty and runs.empty:
            return
        self._shaded = (runs[runs.role != "declared"] if len(runs) else marks)[["start_s", "end_s"]]
        inner = marks.start_s < marks.end_s.cummax().shift()
        marks = marks.assign(text=marks.label, members=1)
        rows = {
            "Marks": (marks[~inner], "marks"),
            "Within": (marks[inner], "marks"),
            "Runs": (_run_bars(runs), "runs"),
        }
        self._rows = {name: self._bars(row, plural) for name, (row, plural) in rows.items() if len(row)}
        counted = runs[runs.threads.notna()]
        self._threads = _thread_counts(recording, counted) if 0 < len(counted) <= _MOST_BARS else None

    def names(self) -> list[str]:
        """Of the rows and their bars."""
        names = [text for name, row in self._rows.items() for text in (name, *row.text)]
        return names if self._threads is None else [*names, "Threads"]

    def lines(self, width_em: float, shown: Callable[[str], str]) -> dict[str, int]:
        """How many lines each row takes in a strip of that width.

        `shown` gives what is written for a name.
        """
        named = {name: _lines_needed(row, width_em) for name, row in self._shown_rows(shown).items()}
        return named if self._threads is None else {**named, "Threads": 1}

    def shade(self, ax: "Axes") -> None:
        if 0 < len(self._shaded) <= _MOST_BARS:
            spans = self._bins.along(self._shaded.start_s), self._bins.along(self._shaded.end_s)
            bands(ax, *spans, facecolor="#F4F4F4", zorder=0)

    def draw(self, ax: "Axes", width_em: float, shown: Callable[[str], str]) -> None:
        """Fill `ax` with the rows. A bar is named where its name fits."""
        size, lines = _SMALL * layout.font_pt(ax), self.lines(width_em, shown)
        first, total = 0, sum(lines.values())
        for name, count in lines.items():
            if name == "Threads" and self._threads is not None:
                bars = self._count_labels(self._threads, width_em)
            else:
                bars = _arranged(self._shown_rows(shown)[name], count, width_em)
            top = 1 - (first + bars.line.to_numpy()) / total
            rows = top - 0.92 / total, top - 0.08 / total
            bands(
                ax,
                self._bins.along(bars.start_s),
                self._bins.along(bars.end_s),
                rows,
                facecolor=list(bars.shade),
            )
            look: dict[str, Any] = {"size": size, "va": "center_baseline"}
            for text, middle, height in zip(bars.text, bars.middle, top - 0.5 / total, strict=True):
                if text:
                    x = self._bins.along(self._bins.moment(middle))
                    where = ax.get_xaxis_transform()
                    ax.text(float(x), height, text, transform=where, ha="center", clip_on=True, **look)
            ax.text(-0.01, 1 - (first + 0.5) / total, shown(name), transform=ax.transAxes, ha="right", **look)
            first += count
        ax.set_yticks([])
        ax.set_frame_on(False)

    def _shown_rows(self, shown: Callable[[str], str]) -> dict[str, pd.DataFrame]:
        return {name: row.assign(text=row.text.map(shown)) for name, row in self._rows.items()}

    def _bars(self, row: pd.DataFrame, plural: str) -> pd.DataFrame:
        """With `left` and `right` from 0 to 1. Too many become stretches, which say what they hold."""
        row = row[["start_s", "end_s", "members"]].assign(text=row.text.fillna(""))
        if len(row) > _MOST_BARS:
            left, right = self._bins.position(row.start_s), self._bins.position(row.end_s)
            is_long = right - left >= _TOO_SHORT
            begins = is_long | np.roll(is_long, 1) | (left - np.roll(right, 1) >= _TOO_SHORT)
            row = pd.DataFrame(
                {"start_s": own.start_s.min(), "end_s": own.end_s.max(), "text": _contents(own, plural)}
                for _, own in row.groupby(np.cumsum(begins))
            )
        return row.assign(left=self._bins.position(row.start_s), right=self._bins.position(row.end_s))

    def _count_labels(self, counts: pd.DataFrame, width_em: float) -> pd.DataFrame:
        """A count stands on its own bar or, where those are too narrow, in a list on its trial's."""
        left, right = self._bins.position(counts.start_s), self._bins.position(counts.end_s)
        texts, middles = counts.threads.astype(str).to_numpy(object), (left + right) / 2
        taken = -1.0
        for own in counts.groupby("trial", sort=False).indices.values():
            halves = np.array([lettering.width_em(each) + 0.1 for each in texts[own]]) / width_em / 2
            if (np.diff(middles[own]) < halves[1:] + halves[:-1]).any():
                whole = ",".join(texts[own])
                halves[:] = half = (lettering.width_em(whole) + 0.5) / width_em / 2
                middles[own] = np.clip((left[own[0]] + right[own[-1]]) / 2, half, 1 - half)
                texts[own], texts[own[0]] = "", whole
            if middles[own[0]] - halves[0] < taken:
                texts[own] = ""
            else:
                taken = middles[own[-1]] + halves[-1]
        shades = [str(0.93 - 0.2 * count / counts.threads.max()) for count in counts.threads]
        return counts.assign(text=texts, middle=middles, line=0, shade=shades)


def _run_bars(runs: pd.DataFrame) -> pd.DataFrame:
    """By name or, where that gives too many, by experiment."""
    if runs.empty:
        return runs
    # A label that is only the SPEC says more than there is room for.
    kernels = runs.kernel.map(lambda text: " + ".join(dict.fromkeys(text.split(" + "))), "ignore")
    names = runs["name"].where(runs["name"] != runs.title, kernels)
    if len(by_name := _joined(runs, names)) <= _MOST_NAMED_BARS:
        return by_name
    return min(by_name, _joined(runs, runs.experiment.fillna(names)), key=len)


def _joined(runs: pd.DataFrame, names: "pd.Series[str]") -> pd.DataFrame:
    """Neighbouring runs of one name as one bar."""
    stretch = (names != names.shift()).cumsum()
    named = runs[["start_s", "end_s"]].assign(text=names).groupby(stretch.to_numpy())
    return named.agg(
        start_s=("start_s", "min"), end_s=("end_s", "max"), text=("text", "first"), members=("text", "size")
    )


def _contents(bars: pd.DataFrame, plural: str) -> str:
    if len(bars) == 1:
        return str(bars.text.iloc[0])
    commonest = bars.members.groupby(bars.text).sum().sort_values(ascending=False, kind="stable")
    return f"{bars.members.sum():,} {plural}: {first_few(list(commonest.index), ', ')}"


def _lines_needed(bars: pd.DataFrame, width_em: float) -> int:
    """The fewest on which every bar has its name. One, if no few will do."""
    named = (bars.text != "").sum()
    counts = range(1, _MOST_LINES + 1)
    return next((n for n in counts if (_arranged(bars, n, width_em).text != "").sum() == named), 1)


def _arranged(bars: pd.DataFrame, line_count: int, width_em: float) -> pd.DataFrame:
    """Each bar takes the first line that is free. A name may run on past its bar, but never over another."""
    taken = [-1.0] * line_count
    placed: list[tuple[str, float, int, str]] = []
    following = [*bars.left[1:], np.inf] if line_count == 1 else [np.inf] * len(bars)
    for text, left, right, limit in zip(bars.text, bars.left, bars.right, following, strict=True):
        room_em = max((right - left) * width_em, _LONGEST_NAME_EM)
        text = lettering.wrap(text.replace("\n", " "), room_em, 1)
        length = (lettering.width_em(text) + 0.3) / width_em
        start = min(max(left, (left + right - length) / 2), 1 - length)
        line = next((line for line, end in enumerate(taken) if end <= min(start, left) + 1e-9), None)
        if line is None or start + length > max(limit, right):
            line, text = int(np.argmin(taken)), ""
        taken[line] = max(taken[line], right, start + length if text else 0)
        placed.append((text, start + length / 2, line, _GREYS[len(placed) % 2]))
    texts, middles, lines, shades = zip(*placed, strict=True)
    return bars.assign(text=texts, middle=middles, line=lines, shade=shades)


def _thread_counts(recording: Input, trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each stretch of a trial in which the same number of threads had been set going."""
    runs = recording.alone.every_run
    runs = runs[runs.trial.isin(trials.trial) & runs.threads.notna()]
    # A load that waits for its start= belongs to the trial from the beginning.
    began_s = runs.run.map(read_threads(recording.alone, runs).groupby("run").start_s.min()).fillna(
        runs.start_s
    )
    spans = runs[["trial", "end_s", "threads"]].assign(start_s=began_s)
    rows = []
    for trial, own in spans.groupby("trial"):
        start_s, end_s, threads = (own[name].to_numpy(float) for name in ("start_s", "end_s", "threads"))
        edges = np.unique([*start_s, *end_s])
        edges = edges[np.diff(edges, prepend=-np.inf) > min(_TOGETHER_S, (edges[-1] - edges[0]) / 20)]
        for low, high in pairwise(edges):
            running = (start_s < (low + high) / 2) & ((low + high) / 2 < end_s)
            if count := int(threads[running].sum()):
                rows.append((trial, low, high, count))
    counts = pd.DataFrame(rows, columns=["trial", "start_s", "end_s", "threads"])
    return counts.sort_values("start_s", ignore_index=True)
