"""More, less, or no clear difference: judged between runs, and corrected for how many are compared."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from scipy import special

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.stats import fitting

MORE, LESS, UNCLEAR, TOO_FEW = "more", "less", "no clear difference", "too few runs"


class Comparison(NamedTuple):
    difference: Estimate
    #: The chance of so large a difference between like things. None without repeats on both sides.
    p: float | None


def independent(first: Estimate, first_runs: int, second: Estimate, second_runs: int) -> Comparison:
    """Welch's test, from two means with Student's intervals over that many runs."""
    difference = fitting.difference(first, second)
    if difference.basis != "runs" or min(first_runs, second_runs) < 2:
        return Comparison(difference, None)
    parts = [
        (_standard_error(first, first_runs) ** 2, first_runs),
        (_standard_error(second, second_runs) ** 2, second_runs),
    ]
    variance = sum(each for each, _ in parts)
    freedom = variance**2 / sum(each**2 / (runs - 1) for each, runs in parts) if variance else 1
    return Comparison(difference, _p(difference.value, math.sqrt(variance), freedom))


def paired(difference: Estimate, pairs: int) -> Comparison:
    if difference.basis != "runs":
        return Comparison(difference, None)
    return Comparison(difference, _p(difference.value, _standard_error(difference, pairs), pairs - 1))


def verdicts(comparisons: Sequence[Comparison]) -> list[str]:
    """By Holm's method: the chance that any `more` or `less` among them is false is at most 5%."""
    ordered = sorted((each.p, position) for position, each in enumerate(comparisons) if each.p is not None)
    found = [TOO_FEW if each.p is None else UNCLEAR for each in comparisons]
    for rank, (p, position) in enumerate(ordered):
        if p > 0.05 / (len(ordered) - rank):
            break
        # A verdict never claims more than the interval printed beside it.
        if fitting.excludes(difference := comparisons[position].difference):
            found[position] = MORE if difference.value > 0 else LESS
    return found


def leading_and_rest(comparisons: Sequence[Comparison], leads: Sequence[bool]) -> list[str]:
    """The question asked is corrected among its own comparisons, and all else together with everything.

    So a dozen side issues neither blunt the main verdict, nor add a dozen chances of a false one.
    """
    leading = iter(verdicts(list(compress(comparisons, leads))))
    return [next(leading) if lead else each for lead, each in zip(leads, verdicts(comparisons), strict=True)]


def _standard_error(mean: Estimate, runs: int) -> float:
    """From the upper margin: the lower one may have been cut at zero."""
    return 0.0 if mean.high is None else (mean.high - mean.value) / fitting.t_quantile(runs - 1)


def _p(value: float, standard_error: float, freedom: float) -> float:
    if standard_error == 0:
        return float(value == 0)
    return float(2 * special.stdtr(freedom, -abs(value) / standard_error))
