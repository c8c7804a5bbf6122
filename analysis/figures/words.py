"""Words for figures: short names for rows and series, and titles that say what was found."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from corewatt.analysis.core.amounts import figures
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.stats import verdicts

_USUAL_MODE = " (automatic power)"
#: How long a load ran, as `load_title` spells it.
_AMOUNT = re.compile(r"(?:, |:)(?:loops|seconds)=[\d.e]+(?=$|,| \+)")
_LONGEST_NAME = 36


def short_labels(names: Iterable[str], *, amounts: bool = True) -> dict[str, str]:
    """Without what tells no two of them apart. With `amounts`, loops and seconds stay if they vary."""
    short = {name: name.replace(_USUAL_MODE, "") for name in names}
    if not amounts or len({tuple(_AMOUNT.findall(name)) for name in short}) == 1:
        bare = {name: _AMOUNT.sub("", text) for name, text in short.items()}
        counts = Counter(bare.values())
        short = {name: bare[name] if counts[bare[name]] == 1 else text for name, text in short.items()}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def span(texts: Sequence[str], unit: str = "") -> str:
    """`1.29 to 3.56 W`, from the first and the last, or one of them if they read the same."""
    return " to ".join(dict.fromkeys([texts[0], texts[-1]])) + unit


def runs_note(counts: Iterable[int]) -> str:
    """For a caption: `n = 3 to 5 for each.`"""
    texts = [str(count) for count in sorted(counts)]
    return f"n = {span(texts)}{' for each' if len(texts) > 1 else ''}." if texts else ""


def pooled_note(inputs: int) -> str:
    return f"The {inputs:,} inputs are taken together." if inputs > 1 else ""


def widest_gap(heading: str, groups: Sequence[GroupResult], key: str) -> str | None:
    """`Energy: b takes 3.3 times as much as a`, where repeats show that the extremes differ."""
    known = sorted(
        (each for each in groups if key in each.estimates), key=lambda each: each.estimates[key].value
    )
    if len(known) < 2 or len({each.details.get("power_scope") for each in known}) > 1:
        return None
    least, *_, most = known
    low, high = least.estimates[key], most.estimates[key]
    chance = verdicts.independent(high, most.n, low, least.n).p
    # The extremes were picked from all the pairs.
    pairs = len(known) * (len(known) - 1) / 2
    if chance is None or chance * pairs > 0.05 or low.value <= 0 or high.value < 1.01 * low.value:
        return None
    if max(len(least.group), len(most.group)) > _LONGEST_NAME:
        return None
    ratio = high.value / low.value
    gap = f"{figures(ratio, 2)} times as much as" if ratio >= 1.5 else f"{ratio - 1:.0%} more than"
    return f"{heading}: {most.group} takes {gap} {least.group}"
