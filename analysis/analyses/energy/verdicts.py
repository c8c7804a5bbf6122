"""How groups fared against their reference, in words. `compare` and `measure` share them."""

import math
from collections.abc import Iterator, Sequence

from corewatt.analysis.analyses.energy.findings import MOST_TOLD, name_of, ranked
from corewatt.analysis.quantities import Quantity, one_of
from corewatt.analysis.result import Finding, GroupResult, having
from corewatt.analysis.stats.compare import LESS, MORE, TOO_FEW, UNCLEAR, tell_two_stories
from corewatt.analysis.text import figures, joined, percent, span


def comparison_finding(
    groups: Sequence[GroupResult], quantity: Quantity, chart: str, question: str = "", caveat: str = ""
) -> Finding | None:
    key, measured = quantity.key, having(groups, quantity.key)
    if not (judged := [group for group in ranked(measured, key) if group.verdict(key)]):
        return None
    reference = next(group for group in measured if group.group == judged[0].details["reference"])
    judged.sort(key=lambda group: _ratio(group, key))
    clear = [group for group in judged if group.verdict(key) in (MORE, LESS)]
    least = _least(judged, reference, quantity)
    verdicts = [*_clear(clear, reference, quantity), *_unclear(judged, reference, quantity)]
    if all(group.verdict(key) == TOO_FEW for group in judged):
        headline, *more = [f"{least.removesuffix('.')}, though with too few runs for a verdict.", *verdicts]
    elif not clear or judged[0].verdict(key) == UNCLEAR:
        # The runs do not show which took the least.
        headline, *more = [*verdicts, *_amounts(judged, reference, quantity)]
    else:
        # Among several, the answer is which took the least. Between two, it is the verdict.
        headline, *more = [least, *verdicts] if judged[1:] else [*verdicts, least]
    return Finding(
        headline, chart, [*more, *_by_the_mean(judged, reference, quantity)], caveat, question, "groups"
    )


def spread_of(groups: Sequence[GroupResult], quantity: Quantity) -> str:
    """What the runs took. Whether that would hold again is for the verdicts."""
    most, *between, least = ranked(groups, quantity.key)
    unit = _unit_of_work(least, quantity)
    amount = quantity.amount(least.typical(quantity.key))
    typical = any(group.n > 1 for group in groups)
    each = f" for a typical {unit}" if typical else "" if unit == "run" else f" for each {unit}"
    what = "time" if quantity.key == "seconds" else "energy"
    other = (
        f"{name_of(most)} {'the most,' if between else 'took'} {quantity.amount(most.typical(quantity.key))}"
    )
    return f"{name_of(least)} took the least {what}, {amount}{each}, and {other}."


def _amounts(judged: list[GroupResult], reference: GroupResult, quantity: Quantity) -> Iterator[str]:
    """What the runs took, with no group put ahead. Of matched groups, only ratios are like for like."""
    if "matched_by" not in reference.details:
        amounts = sorted(group.typical(quantity.key) for group in [reference, *judged])
        told = span(list(map(quantity.figure, amounts)), f" {quantity.unit}")
        yield f"A typical {_unit_of_work(reference, quantity)} took {told}."


def _unit_of_work(group: GroupResult, quantity: Quantity) -> str:
    return one_of(group.details["per"]) if quantity.key == "energy_per_unit_j" else "run"


def _least(judged: list[GroupResult], reference: GroupResult, quantity: Quantity) -> str:
    if "matched_by" not in reference.details:
        return spread_of([reference, *judged], quantity)
    opening = f"For the same {joined(reference.details['matched_by'])}"
    next_or_least, ratio = judged[0], _ratio(judged[0], quantity.key)
    least, other = (next_or_least, reference) if ratio < 1 else (reference, next_or_least)
    share = (
        f": {figures(min(ratio, 1 / ratio), 2)} times as much as {name_of(other)}"
        if 0 < ratio < math.inf
        else ""
    )
    return f"{opening}, {name_of(least)} took the least {quantity.title}{share}."


def _clear(clear: list[GroupResult], reference: GroupResult, quantity: Quantity) -> Iterator[str]:
    key, base = quantity.key, name_of(reference)
    if len(clear) == 1:
        yield f"{name_of(clear[0])} takes {_times(clear[0], quantity)} {base}."
        return
    for verdict, groups in [(LESS, clear), (MORE, clear[::-1])]:
        if names := [_with_ratio(group, key) for group in groups if group.verdict(key) == verdict]:
            yield (
                f"{joined(names)} {'take' if names[1:] else 'takes'} {verdict} {quantity.title} than {base}."
            )


def _unclear(judged: list[GroupResult], reference: GroupResult, quantity: Quantity) -> Iterator[str]:
    key, base = quantity.key, name_of(reference)
    unclear = [group for group in judged if group.verdict(key) == UNCLEAR]
    if close := [group for group in unclear if key in group.details.get("stopping", {}).get("within", ())]:
        apart = f"at most {100 * close[0].details['stopping']['precision']:g}% apart"
        verb = "are each" if close[1:] else "is"
        yield (
            f"{joined(map(name_of, close))} {verb} {apart} from {base} in {quantity.title}, with no "
            "clear difference."
        )
    if unclear := [group for group in unclear if group not in close]:
        names = joined(map(name_of, unclear), "or")
        yield f"The runs show no clear difference in {quantity.title} between {base} and {names}."
        yield "That does not show them to be equal."
        yield from smallest_shown(unclear, key)
    if few := [group for group in judged if group.verdict(key) == TOO_FEW]:
        if few != judged:
            yield f"There are too few runs to tell {joined(map(name_of, few), 'or')} from {base}."
        yield "A verdict needs at least two on each side, and ten are advised."


def smallest_shown(groups: Sequence[GroupResult], key: str) -> Iterator[str]:
    sizes = [group.details.get("smallest_shown", {}).get(key) for group in groups]
    if told := list(map(_size, sorted(filter(None, sizes)))):
        yield f"The smallest difference that these runs could have shown is about {span(told)}."


def _by_the_mean(judged: list[GroupResult], reference: GroupResult, quantity: Quantity) -> Iterator[str]:
    """A battery pays for the costly runs too."""
    key = quantity.key
    others = [
        f"{name_of(group)} took {figures(mean.value)} times as much as {name_of(reference)}"
        for group in judged
        if (mean := group.estimate(f"{key}_ratio"))
        and (typical := group.estimate(f"{key}_typical_ratio"))
        and tell_two_stories(mean, typical)
        and (group.verdict(key) != UNCLEAR or mean.excludes(1))
    ]
    if others:
        told = joined(others, most=MOST_TOLD // 2 + 1)
        yield (
            "The mean disagrees with the typical run, since it counts the costly runs "
            f"too: on average {told}."
        )


def _size(share: float) -> str:
    return (
        percent(share)
        if share < 0.995
        else f"a factor of {figures(1 + share, 2)}"
        if share < 99
        else "a factor of over 100"
    )


def _ratio(group: GroupResult, key: str) -> float:
    """Where there is none, the reference took nothing."""
    return ratio.value if (ratio := group.ratio(key)) else 0 if group.verdict(key) == LESS else math.inf


def _times(group: GroupResult, quantity: Quantity) -> str:
    """`6% more energy than`, or `3.3 times as much energy as`."""
    ratio, verdict = group.ratio(quantity.key), group.verdict(quantity.key)
    if ratio and ratio.value >= 1.5:
        return f"{figures(ratio.value, 2)} times as much {quantity.title} as"
    share = f"{percent(abs(ratio.value - 1))} " if ratio else ""
    return f"{share}{verdict} {quantity.title} than"


def _with_ratio(group: GroupResult, key: str) -> str:
    ratio = group.ratio(key)
    return name_of(group) + (f" ({figures(ratio.value)}×)" if ratio else "")
