"""What the `throttling` analysis found, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from corewatt.analysis.analyses.throttling.searches import TOO_BRIEF, Slowdown
from corewatt.analysis.result import Finding, GroupResult
from corewatt.analysis.text import capitalised, gigahertz, percent, watts
from corewatt.collector.model.wording import counted

_QUESTION, _TOPIC = "Was the chip held back?", "throttling"
_NO_PROOF = (
    "This is a sign of throttling, and no proof: a change in the work itself can also lower frequency."
)
_MOST_NAMED = 3


def fall_finding(largest: Slowdown, chart: str = "") -> Finding:
    more = [_speed(largest)]
    caveat = "Throttling that the reported frequency hides does that, and so does lighter work."
    if not largest.stretch.in_power:
        more, caveat = [*more, *_power_and_low(largest)], _NO_PROOF
    if largest.fall.recovered:
        more.append("It had recovered by the end.")
    if len(largest.fall.high) == 1:
        more.append("It fell from the first sample on, and so may have begun higher.")
    if largest.searched > 1:
        more.append(f"That is the largest fall in {largest.fallen} of {largest.searched} busy stretches.")
    return Finding(f"{_fall(largest)}.", chart, more, caveat, _QUESTION, _TOPIC)


def sign_finding(message: str, leads: bool) -> Finding:
    return Finding(message, question=_QUESTION, topic=_TOPIC) if leads else Finding(message)


def doubted(largest: Slowdown) -> str:
    return f"{_fall(largest)}. The work probably changed, since {largest.stretch.doubt}."


def _fall(largest: Slowdown) -> str:
    (before_mhz, after_mhz), (before_mw, after_mw) = largest.freq_mhz, largest.power_mw
    where, when = f"In {largest.condition.name}", f"from about {largest.onset_s:,.0f} s on"
    if largest.stretch.in_power:
        rail = "GPU" if largest.unit.prefix else "CPU"
        return (
            f"{where}, {rail} power fell from {_between(before_mw, after_mw)} at a "
            "constant load and a reported "
            f"{gigahertz(after_mhz)}, {when}"
        )
    return (
        f"{where}, {largest.unit.name} fell from {before_mhz / 1000:.2f} to {gigahertz(after_mhz)} under a "
        f"constant load, {when}"
    )


def _between(before_mw: float, after_mw: float) -> str:
    return f"{watts(before_mw).removesuffix(' W')} to {watts(after_mw)}"


def _speed(largest: Slowdown) -> str:
    if largest.speed_lost is None:
        return "What that cost in speed is not known: it takes runs that count their work."
    share, basis = largest.speed_lost
    if basis == "frequency":
        return f"Going by frequency, that cost up to {percent(share)} of the speed."
    if share <= 0:
        return "Going by the work rates of the runs, that cost no speed."
    return f"Going by the work rates of the runs, that cost {percent(share)} of the speed."


def _power_and_low(largest: Slowdown) -> Iterator[str]:
    before_mw, after_mw = largest.power_mw
    if after_mw > before_mw and watts(after_mw) != watts(before_mw):
        yield f"Power rose from {_between(before_mw, after_mw)}, so this may just be heavier work."
    elif np.isfinite(before_mw + after_mw):
        yield f"Power went from {_between(before_mw, after_mw)}."
    if gigahertz(largest.lowest_mhz) != gigahertz(largest.fall.after):
        yield f"{capitalised(largest.unit.name)} went as low as {gigahertz(largest.lowest_mhz)}."


def was_too_brief(group: GroupResult) -> bool:
    """Whether nothing was searched, and only because no load lasted."""
    return not group.details["searched"] and set(group.details["not_searched"].values()) == {TOO_BRIEF}


def nothing_busy(names: Sequence[str]) -> str:
    where = _sides(names)
    return f"In {where}, nothing was steadily busy for long enough to tell whether the chip was throttled."


def unsearched(groups: Sequence[GroupResult]) -> Iterator[str]:
    if brief := list(filter(was_too_brief, groups)):
        yield nothing_busy(_names(brief))
    partly = [group.details for group in groups if group.details["not_searched"] and not was_too_brief(group)]
    for details in partly[:_MOST_NAMED]:
        reasons = "; ".join(f"{unit} ({why})" for unit, why in details["not_searched"].items())
        yield f"{details['side']} could not be searched for throttling throughout: {reasons}."
    if len(partly) > _MOST_NAMED:
        yield f"Nor could {len(partly) - _MOST_NAMED:,} more."


def all_clear(without_signs: Sequence[GroupResult]) -> Iterator[str]:
    """Only for conditions in which everything that was busy could be searched, and held its frequency."""
    dipped = [group for group in without_signs if group.details["dipped"]]
    clear = [
        group for group in without_signs if not group.details["dipped"] and not group.details["not_searched"]
    ]
    if clear:
        count = sum(sum(group.details["searched"].values()) for group in clear)
        yield (
            f"In {_sides(_names(clear))}, {_units(clear, 'searched')} showed no fall in frequency through "
            f"{counted(count, 'busy stretch')}: no sign of throttling there. Nothing else was searched."
        )
    if dipped:
        yield (
            f"In {_sides(_names(dipped))}, the frequency of {_units(dipped, 'dipped')} dipped "
            "under load, but made no "
            "lasting fall. The work itself, or brief throttling, can do that."
        )


def _names(groups: Sequence[GroupResult]) -> list[str]:
    return [group.details["side"] for group in groups]


def _sides(names: Sequence[str]) -> str:
    return f"{len(names):,} inputs" if len(names) > _MOST_NAMED else " and ".join(names)


def _units(groups: Sequence[GroupResult], key: str) -> str:
    return " and ".join(dict.fromkeys(unit for group in groups for unit in group.details[key]))
