"""Checks on the runs that a sheet's `from` and `to` cut out of longer logs."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from corewatt.analysis.core.result import number
from corewatt.analysis.core.wording import listed
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

#: The share by which a stretch may be longer or shorter than its row says.
_MOST_OFF = 0.1


def cut_caveats(recordings: Sequence[Recording]) -> Iterator[Notice]:
    # A recording's own runs keep their own times, and a later selection has its own warning.
    cut = [
        each
        for each in recordings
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


def _other_length(part: Recording) -> str:
    (first_s, last_s), (from_s, to_s) = part.bounds_s, part.asked_s
    asked_s = (to_s if math.isfinite(to_s) else last_s) - (from_s if math.isfinite(from_s) else first_s)
    if abs(last_s - first_s - asked_s) <= _MOST_OFF * asked_s:
        return ""
    return f"{part.given.place} ({number(last_s - first_s, 3)} s in place of {number(asked_s, 3)} s)"


def _overlaps(parts: Sequence[Recording]) -> Iterator[str]:
    by_log: dict[Recording, list[Recording]] = {}
    for each in parts:
        by_log.setdefault(each.whole, []).append(each)
    for own in by_log.values():
        for earlier, later in pairwise(sorted(own, key=lambda each: each.bounds_s)):
            # Neighbours' edges differ by rounding.
            if earlier.bounds_s[1] - later.bounds_s[0] > 1e-3:
                yield f"{earlier.given.place} and {later.given.place}"
