"""What a study compares, in words: `energy for each token`, `62.5 mJ`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from corewatt.analysis.core.result import Estimate, GroupResult, number


@dataclass(frozen=True)
class Quantity:
    key: str
    #: As it reads within a sentence.
    title: str
    #: For people, and how many of those each stored unit is.
    unit: str
    scale: float = 1.0

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def axis(self) -> str:
        return f"{self.heading} ({self.unit})"

    def figure(self, value: float) -> str:
        return number(value * self.scale, 3)

    def amount(self, value: float) -> str:
        return f"{self.figure(value)} {self.unit}"

    def span(self, estimate: Estimate) -> str:
        if estimate.low is None or estimate.high is None:
            return ""
        return f"{self.figure(estimate.low)} to {self.figure(estimate.high)}"

    def told(self, estimate: Estimate) -> str:
        """`62.5 mJ (95%: 43.6 to 81.3)`."""
        span = self.span(estimate)
        return self.amount(estimate.value) + (f" (95%: {span})" if span else "")


def one_of(count: str) -> str:
    """`token` for `tokens`. A name that is not plainly a plural becomes `unit of NAME`."""
    if re.fullmatch(r"[A-Za-z_ ]*[^\W_]{2}(?<![isuao])(?<!ie)(?<![xzhso]e)s", count):
        return count[:-1]
    return f"unit of {count}"


def leading_quantity(per: str | None, runs: pd.DataFrame) -> Quantity:
    """Energy for each unit of work where that is known, and else for each run."""
    if per and runs.energy_per_unit_j.notna().any():
        return in_joules("energy_per_unit_j", f"energy for each {one_of(per)}", runs.energy_per_unit_j)
    return in_joules("energy_j", "energy for each run", runs.energy_j)


def leading_quantity_of(groups: Sequence[GroupResult]) -> Quantity | None:
    """The same, from a result's groups. None if none has an energy."""
    keys = ["energy_j", "energy_per_unit_j"]
    means = pd.DataFrame(
        [{key: each.value for key, each in group.estimates.items()} for group in groups],
        columns=keys,
        dtype=float,
    )
    counts = {group.details["per"] for group in groups if "per" in group.details}
    return (
        leading_quantity(counts.pop() if len(counts) == 1 else None, means)
        if means.energy_j.notna().any()
        else None
    )


def in_joules(key: str, title: str, values: "pd.Series[float]") -> Quantity:
    """In the unit that suits the largest value."""
    largest = values.max()
    for unit, size in [("nJ", 1e-9), ("µJ", 1e-6), ("mJ", 1e-3)]:
        if 0 < largest < 1000 * size:
            return Quantity(key, title, unit, 1 / size)
    return Quantity(key, title, "J")
