"""Runs whose input is known to lack a real part of them, or to hold it twice.

Such a run gets no cost for each unit and no part in a verdict. A run that corewatt timed is never among
them: with any reading missing, it has no energy at all.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.energy import ALIGNMENT_S
from corewatt.analysis.stats.stretches import touching
from corewatt.analysis.text import listed, number
from corewatt.collector.model.errors import Notice

#: Runs of the same work differ by more than this, so a smaller loss decides nothing.
_REAL_SHARE = 0.02
#: A row's `from` and `to` are typed by hand or by another clock, and may overshoot the log by this much.
_OVERSHOOT_SHARE = 0.1


def damage_of(data: Dataset, trials: pd.DataFrame, measured_s: "pd.Series[float]") -> "pd.Series[str]":
    """For each trial, what is wrong with it in words, or an empty text. `measured_s` is its sampled time."""
    damage = np.full(len(trials), "", object)
    start_s, end_s, untimed = trials.start_s.to_numpy(), trials.end_s.to_numpy(), ~trials.timed.to_numpy()
    unmeasured_s = (trials.end_s - trials.start_s - trials.slept_s - measured_s).to_numpy()
    for index, positions in trials.groupby("input").indices.items():
        if len(rows := np.asarray(positions)[untimed[positions]]):
            recording = data[int(str(index))]
            damage[rows] = _damage(recording, start_s[rows], end_s[rows], unmeasured_s[rows])
    return pd.Series(damage, trials.index, object)


def _damage(
    recording: Input,
    start_s: NDArray[np.float64],
    end_s: NDArray[np.float64],
    unmeasured_s: NDArray[np.float64],
) -> NDArray[np.object_]:
    samples, warned = recording.whole.sample_columns, {warning.code for warning in recording.warnings}
    segment = samples["segment"]
    if not len(segment):
        return np.full(len(start_s), "", object)
    first, stop = touching(samples, start_s, end_s)
    last = np.clip(stop - 1, 0, len(segment) - 1)
    seams = segment[last] - segment[np.minimum(first, last)]
    if warned & {"lost-samples", "nul-bytes"}:
        # Stamps are whole seconds, so they may hide a loss. Each cost at least one sample.
        unmeasured_s = np.maximum(unmeasured_s, seams * np.median(samples["elapsed_s"]))
    reaches_the_end = end_s >= samples["end_s"][-1] - ALIGNMENT_S
    reasons = {
        "some of its data is lost": "data-lost" in warned,
        "its compressed file is cut off": reaches_the_end & ("truncated-archive" in warned),
        "it spans several runs of powermetrics": (seams > 0) & ("appended-runs" in warned),
        "it holds samples twice": (seams > 0) & ("repeated-samples" in warned),
        "its log does not cover its row's times": _overshoots(recording),
        "part of it has no reading": unmeasured_s > np.maximum(_REAL_SHARE * (end_s - start_s), ALIGNMENT_S),
    }
    damage = np.full(len(start_s), "", object)
    # The first that holds is the one given.
    for reason, holds in reversed(reasons.items()):
        damage[holds] = reason
    return damage


def _overshoots(part: Input) -> bool:
    """Whether a run sheet asks for a stretch that goes well beyond its log."""
    if part.bounds_s != part.given.bounds_s or not np.isfinite(part.bounds_s[0]):
        return False
    samples, (from_s, to_s) = part.whole.sample_columns, part.asked_s
    beyond_s = np.array([samples["start_s"][0] - from_s, to_s - samples["end_s"][-1]])
    lacking_s = beyond_s[np.isfinite(beyond_s)].clip(min=0).sum()
    held_s = part.bounds_s[1] - part.bounds_s[0]
    return bool(lacking_s > max(_OVERSHOOT_SHARE * (held_s + lacking_s), np.median(samples["elapsed_s"])))


def damage_warnings(names: "pd.Series[str]", damage: "pd.Series[str]") -> list[Notice]:
    """One warning that names the damaged runs, or none."""
    told = listed(f"{name} ({why})" for name, why in zip(names, damage, strict=True) if why)
    message = f"Not whole, and so given no cost for each unit and no part in a verdict: {told}."
    return [Notice("damaged-run", message)] if told else []


#: The share by which a stretch may be longer or shorter than its row says.
_MOST_OFF = 0.1


def cut_caveats(data: Dataset) -> Iterator[Notice]:
    # A recording's own runs keep their own times, and a later selection has its own warning.
    cut = [
        each
        for each in data
        if each.bounds_s == each.given.bounds_s and math.isfinite(each.bounds_s[0]) and not each.count("runs")
    ]
    if off := listed(filter(None, map(_other_length, cut))):
        yield Notice(
            "stretch-differs",
            f"A stretch holds whole samples, and no more than its log does, so these runs' energy is not "
            f"that of their rows' times: {off}. Check `from` and `to`, or cut longer stretches.",
        )
    if shared := listed(_overlaps(cut)):
        yield Notice(
            "stretches-overlap",
            f"Rows share samples, so that energy counts twice, and intervals may be too narrow: {shared}. "
            "Check `from` and `to`.",
        )


def _other_length(part: Input) -> str:
    (first_s, last_s), (from_s, to_s) = part.bounds_s, part.asked_s
    asked_s = (to_s if math.isfinite(to_s) else last_s) - (from_s if math.isfinite(from_s) else first_s)
    if abs(last_s - first_s - asked_s) <= _MOST_OFF * asked_s:
        return ""
    return f"{part.given.place} ({number(last_s - first_s, 3)} s in place of {number(asked_s, 3)} s)"


def _overlaps(parts: Sequence[Input]) -> Iterator[str]:
    by_log: dict[Input, list[Input]] = {}
    for each in parts:
        by_log.setdefault(each.whole, []).append(each)
    for own in by_log.values():
        for earlier, later in pairwise(sorted(own, key=lambda each: each.bounds_s)):
            # Neighbours' edges differ by rounding.
            if earlier.bounds_s[1] - later.bounds_s[0] > 1e-3:
                yield f"{earlier.given.place} and {later.given.place}"
