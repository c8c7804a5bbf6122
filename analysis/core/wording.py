"""Lists as they read in a finding or a warning."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_MOST_LISTED = 3


def listed(names: Iterable[str]) -> str:
    """`a; b; c; and 7 more`. Names may hold commas."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_LISTED
    return "; ".join(distinct[:_MOST_LISTED]) + (f"; and {more} more" if more > 0 else "")


def first_few(names: Sequence[str], between: str) -> str:
    return between.join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def told_apart(names: Sequence[str]) -> list[str]:
    """A name that several share gets its place: `trial.txt #2`."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]


def in_number_order(name: str) -> str:
    """A sort key that puts `×2` before `×10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
