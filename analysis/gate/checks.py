"""One estimate of one command or group, judged by one limit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from corewatt.analysis.gate.limits import IDLE_POWER, Limit
from corewatt.analysis.stats.compare import TOO_FEW, Comparison, compare, in_shared_rounds, paired
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import mean_of
from corewatt.analysis.stats.stopping import paying_for, runs_needed
from corewatt.analysis.stats.typical import Shift

FAILED, PASSED, NOT_CHECKED = "failed", "passed", "not checked"
BY_THE_MEAN = "by the mean, though not by the typical run"
_CHANCE_FOR_THE_MEAN = 0.002
_NO_COUNTERPART = "none of its runs has a counterpart on the other side"


@dataclass(frozen=True)
class Check:
    name: str
    estimate: str
    #: As typed. None where a baseline is only shown.
    limit: str | None
    #: One of the four above or, without a limit, a verdict.
    outcome: str
    #: This, `against` and `ratio` are of means.
    value: Estimate | None = None
    #: The baseline's value, or the reference's.
    against: Estimate | None = None
    ratio: Estimate | None = None
    #: Where there is one, its interval decides a limit on a change.
    typical_ratio: Estimate | None = None
    #: Where the interval spans the limit: about how many on each side would tell.
    runs_needed: int | None = None
    #: Why it was not checked, or that only the mean failed.
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            name: part.to_dict() if isinstance(part, Estimate) else part for name, part in vars(self).items()
        }


def judged(
    name: str, limit: Limit, value: Estimate, against: Estimate | None, runs: int, looks: Sequence[int] = ()
) -> Check:
    """`against` is the other side, where the limit is on a change. `runs` are those of the smaller side.

    `looks` are the measurement's, for an estimate that has no runs of its own to carry them.
    """
    comparison = compare({name: (value, against)}).get(name) if against else None
    check = _check(name, limit.key, limit.text, NOT_CHECKED, (value, against), comparison)
    if against and not comparison:
        return replace(check, reason=_NO_COUNTERPART)
    if reason := _why_it_cannot_fail(limit, value, against, runs):
        return replace(check, reason=reason)
    of_the_mean = paying_for(looks, _mean_excess(limit, check))
    excess = _typical_excess(limit, value, against) or of_the_mean
    if excess.se is None:
        return replace(check, reason="too few of the runs have a counterpart")
    is_decided = excess.excludes(0) or excess.se == 0
    if is_decided and _is_past(limit, excess.centre):
        return replace(check, outcome=FAILED)
    # One job among several may triple, and leave the typical run as it was. No lone spike makes a mean so
    # sure.
    if (ends := of_the_mean.ends_at(_CHANCE_FOR_THE_MEAN)) and all(
        _is_past(limit, round(end, 9)) for end in ends
    ):
        return replace(check, outcome=FAILED, reason=BY_THE_MEAN)
    if is_decided:
        return replace(check, outcome=PASSED)
    return replace(check, outcome=TOO_FEW, runs_needed=runs_needed(excess, runs))


def _is_past(limit: Limit, excess: float) -> bool:
    return excess > 0 if limit.upper else excess < 0


def compared(pairs: Mapping[str, tuple[Estimate, Estimate]], key: str) -> list[Check]:
    """With no limit, each name gets a verdict, and those are corrected together."""
    comparisons = compare(pairs)
    return [
        _check(name, key, None, comparisons[name].verdict, pair, comparisons[name])
        if name in comparisons
        else Check(name, key, None, NOT_CHECKED, reason=_NO_COUNTERPART)
        for name, pair in pairs.items()
    ]


def _check(
    name: str,
    key: str,
    limit: str | None,
    outcome: str,
    sides: tuple[Estimate, Estimate | None],
    comparison: Comparison | None,
) -> Check:
    ratio = comparison.ratio if comparison else None
    if ratio and ratio.basis != "runs":  # Only repeated runs give it an interval that a gate may use.
        ratio = Estimate(ratio.value, unit="×")
    return Check(name, key, limit, outcome, *sides, ratio, comparison.typical_ratio if comparison else None)


def _typical_excess(limit: Limit, value: Estimate, against: Estimate | None) -> Estimate | None:
    """How far the typical run lies above the limit. None where only the means can tell."""
    if not value.repeats:
        return None
    if against is None:
        shift = Shift.from_level(value.repeats, limit.bound)
        return shift.estimate() if shift else None
    if not against.repeats:
        return None
    shift = Shift.between(value.repeats, against.repeats, as_ratio=limit.of == "ratio")
    if shift and limit.of == "difference":
        return shift.estimate() - limit.bound
    return shift.estimate() - math.log(limit.bound) if shift and shift.in_logarithms else None


def _mean_excess(limit: Limit, check: Check) -> Estimate:
    assert check.value
    if check.against is None:
        return check.value - limit.bound
    # The interval that is shown decides. Where the other side might be zero, a ratio has none.
    if limit.of == "ratio" and check.ratio and check.ratio.basis:
        return check.ratio - limit.bound
    factor, offset = (limit.bound, 0.0) if limit.of == "ratio" else (1.0, limit.bound)
    if rounds := in_shared_rounds(check.value, check.against):
        return mean_of(paired(*rounds, factor)) - offset
    return check.value - check.against.scaled(factor) - offset


def _why_it_cannot_fail(limit: Limit, value: Estimate, against: Estimate | None, runs: int) -> str | None:
    sides = [value, against] if against else [value]
    # Whether the machine was quiet is a question about this recording alone.
    sound = ("runs", "within-run") if limit.key == IDLE_POWER and against is None else ("runs",)
    if runs < 2 or any(side.basis not in sound for side in sides):
        if any(side.basis == "within-run" for side in sides):
            return "the figures describe one recording, and only repeats show the spread"
        return f"it takes at least two runs{' on each side' if against else ''}, and ten are advised"
    if limit.key.startswith("net_") or limit.key.endswith("_difference"):
        return None
    if limit.upper:
        is_past_all = limit.key.endswith("_pct") and limit.of == "value" and limit.bound >= 100
        return "no share is over 100%" if is_past_all else None
    surely = against.centre - against.margin if against else 0.0
    if (limit.bound * surely if limit.of == "ratio" else surely + limit.bound) > 0:
        return None
    return "even zero would not be surely past the limit. Raise the limit, or measure more runs"
