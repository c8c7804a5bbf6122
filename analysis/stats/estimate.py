"""An estimate with its error, and arithmetic that carries the error along."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import pandas as pd

from corewatt.analysis.text import number

Basis = Literal["runs", "within-run"]


#: That an interval misses the truth, or that a verdict is false.
CHANCE = 0.05


@lru_cache(maxsize=4096)
def t_quantile(df: float, chance: float = CHANCE) -> float:
    """How many standard errors lie on each side of an interval."""
    # Loading it takes half as long as loading pandas, and many results have no interval.
    from scipy import special

    return -float(special.ndtri(chance / 2) if math.isinf(df) else special.stdtrit(df, chance / 2))


@dataclass(frozen=True)
class Repeats:
    """The values that a mean was taken over: one for each run, in the order of running."""

    values: "pd.Series[float]"
    #: Whether the runs took turns with others. The index then names each one's round.
    in_rounds: bool = False
    #: An error that they all share, such as that of an idle baseline. Their scatter cannot show it.
    shared: "Estimate | None" = None
    #: Whether the index names what each run has in common with its counterparts in other groups.
    matched: bool = False
    #: The numbers of rounds after which their measurement could have stopped. Empty if that was fixed.
    looks: tuple[int, ...] = ()

    def shares_rounds_with(self, other: "Repeats") -> bool:
        in_rounds = self.in_rounds and other.in_rounds
        return in_rounds and len(self.values.index.intersection(other.values.index)) > 1

    def is_matched_with(self, other: "Repeats") -> bool:
        return (self.matched and other.matched) or self.shares_rounds_with(other)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. `low`, `high` and `basis` are None where there is none.

    `value`, `low` and `high` are for showing, and are cut back to what is possible. Arithmetic uses `centre`,
    `se` and `df`, which never are.
    """

    centre: float
    _: KW_ONLY
    #: Such as `J` or `MHz`.
    unit: str = ""
    #: The standard error.
    se: float | None = None
    #: Its degrees of freedom.
    df: float = math.inf
    #: `runs` if the interval comes from repeated runs. `within-run` describes only the data at hand.
    basis: Basis | None = None
    #: The ends of an interval that does not lie evenly about the centre.
    ends: tuple[float, float] | None = None
    least: float = -math.inf
    most: float = math.inf
    repeats: Repeats | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        has_error = self.se is not None and math.isfinite(self.se)
        object.__setattr__(self, "centre", float(self.centre))
        object.__setattr__(self, "se", float(self.se or 0) if has_error else None)
        object.__setattr__(self, "basis", (self.basis or "within-run") if has_error else None)

    @classmethod
    def between(
        cls,
        value: float,
        low: float | None,
        high: float | None,
        unit: str = "",
        basis: Basis | None = None,
        df: float = math.inf,
    ) -> "Estimate":
        """With an uneven interval. In further arithmetic, its longer side counts."""
        if low is None or high is None or not math.isfinite(high - low):
            return cls(value, unit=unit)
        se = max(value - low, high - value) / t_quantile(df)
        return cls(value, unit=unit, se=se, df=df, basis=basis, ends=(low, high))

    @property
    def value(self) -> float:
        """The best estimate."""
        return self._possible(self.centre)

    @property
    def low(self) -> float | None:
        """The lower end of the 95% interval."""
        return None if self.se is None else self._possible(self.uncut_ends[0])

    @property
    def high(self) -> float | None:
        """The upper end."""
        return None if self.se is None else self._possible(self.uncut_ends[1])

    @property
    def margin(self) -> float:
        """Half the width of an even interval, before it is cut back. 0 without one."""
        return self.se * t_quantile(self.df) if self.se else 0.0

    @property
    def p(self) -> float | None:
        """The chance of lying this far from zero if the truth is zero. None without repeated runs."""
        from scipy import special

        if self.se is None or self.basis != "runs":
            return None
        if self.se == 0:
            return float(self.centre == 0)
        return float(2 * special.stdtr(min(self.df, 1e9), -abs(self.centre) / self.se))

    def ends_at(self, chance: float) -> tuple[float, float] | None:
        """An even interval that misses the truth with that chance, before it is cut back."""
        if self.se is None:
            return None
        margin = self.se and self.se * t_quantile(self.df, chance)
        return self.centre - margin, self.centre + margin

    @property
    def uncut_ends(self) -> tuple[float, float]:
        """Of its interval, before they are cut back to what is possible."""
        return self.ends or (self.centre - self.margin, self.centre + self.margin)

    def _possible(self, value: float) -> float:
        return float(min(max(value, self.least), self.most))

    def bounded(self, least: float = 0.0, most: float = math.inf) -> "Estimate":
        """The same estimate, shown only within these limits."""
        return replace(self, least=max(least, self.least), most=min(most, self.most))

    def excludes(self, value: float = 0.0) -> bool:
        """Whether there is an interval, and `value` lies outside it."""
        return self.se is not None and not self.uncut_ends[0] <= value <= self.uncut_ends[1]

    def shows(self, value: float = 0.0) -> bool:
        """Whether repeated runs show that it is not `value`. Nothing else supports "more" or "less"."""
        return self.basis == "runs" and self.excludes(value)

    def scaled(self, factor: float, unit: str = "") -> "Estimate":
        def both(first: float, second: float) -> tuple[float, float]:
            return (first * factor, second * factor) if factor > 0 else (second * factor, first * factor)

        least, most = both(self.least, self.most) if factor else (-math.inf, math.inf)
        se, ends = self.se and self.se * abs(factor), self.ends and both(*self.ends)
        return Estimate(
            self.centre * factor,
            unit=unit,
            se=se,
            df=self.df,
            basis=self.basis,
            ends=ends,
            least=least,
            most=most,
        )

    def mapped(self, function: Callable[[float], float], unit: str = "") -> "Estimate":
        """Through a function that only rises, or only falls, across the interval."""
        if self.se is None:
            return Estimate(function(self.centre), unit=unit)
        low, high = sorted(map(function, self.uncut_ends))
        return Estimate.between(function(self.centre), low, high, unit, self.basis, self.df)

    def inverse(self, unit: str = "") -> "Estimate":
        """One over it. There is no interval if it could be zero."""
        return (
            self.mapped(lambda value: 1 / value, unit)
            if self.excludes(0)
            else Estimate(1 / self.centre, unit=unit)
        )

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        """The difference from a constant, or from an independent estimate by Welch's method."""
        if not isinstance(other, Estimate):
            ends = self.ends and (self.ends[0] - other, self.ends[1] - other)
            limits = replace(self, least=self.least - other, most=self.most - other)
            return replace(limits, centre=self.centre - other, ends=ends, repeats=None)
        if self.se is None or other.se is None:
            return Estimate(self.centre - other.centre, unit=self.unit)
        se = math.hypot(self.se, other.se)
        spread = se and (self.se / se) ** 4 / self.df + (other.se / se) ** 4 / other.df
        return Estimate(
            self.centre - other.centre,
            unit=self.unit,
            se=se,
            df=1 / spread if spread else math.inf,
            basis="runs" if self.basis == other.basis == "runs" else "within-run",
        )

    def over(self, bottom: "Estimate", unit: str = "", difference: "Estimate | None" = None) -> "Estimate":
        """The ratio, with Fieller's interval. There is no interval if `bottom` could be zero.

        The two are independent, unless their `difference` is given: its error shows how they vary together.
        The interval then leaves out 1 just when that of the difference leaves out 0.
        """
        value = self.centre / bottom.centre
        gap = difference or self - bottom.scaled(value)
        if self.se is None or bottom.se is None or gap.se is None:
            return Estimate(value, unit=unit)
        covariance = (self.se**2 + bottom.se**2 - gap.se**2) / 2 if difference else 0.0
        t_squared = t_quantile(gap.df) ** 2
        firmness = bottom.centre**2 - t_squared * bottom.se**2
        if firmness <= 0:
            return Estimate(value, unit=unit)
        middle = (self.centre * bottom.centre - t_squared * covariance) / firmness
        half = math.sqrt(max(middle**2 - (self.centre**2 - t_squared * self.se**2) / firmness, 0))
        ends = min(middle - half, value), max(middle + half, value)
        ratio = Estimate.between(value, *ends, unit, gap.basis, gap.df)
        return ratio.bounded() if value >= 0 else ratio

    @property
    def interval(self) -> str:
        return "" if self.low is None or self.high is None else f"{number(self.low)} to {number(self.high)}"

    def as_ratio(self) -> str:
        """`1.25× (1.20 to 1.31)`: three significant figures, or more if the interval is narrower."""
        width = self.high - self.low if self.high is not None and self.low is not None else 0
        finest = min(abs(self.value) / 100, width / 2 or math.inf) or 0.01
        value, low, high = (
            None if each is None else f"{each:.{min(max(-math.floor(math.log10(finest)), 0), 5)}f}"
            for each in (self.value, self.low, self.high)
        )
        return f"{value}×" if low is None else f"{value}× ({low} to {high})"

    def __str__(self) -> str:
        """In the reader's units: `1.27 W (95%: 1.25 to 1.29)`."""
        scale, unit = (1e-3, "W") if self.unit == "mW" and abs(self.value) >= 1000 else (1, self.unit)
        value = number(self.value * scale) + (unit if unit in ("%", "×", "") else f" {unit}")
        if self.low is None or self.high is None:
            return value
        within = " within this run" if self.basis == "within-run" else ""
        return f"{value} (95%{within}: {number(self.low * scale)} to {number(self.high * scale)})"

    def __repr__(self) -> str:
        shown = ("value", "low", "high", "unit", "basis")
        return f"Estimate({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def to_dict(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("value", "low", "high", "unit", "basis", "se")}
        shown |= {"looks": list(self.repeats.looks)} if self.repeats and self.repeats.looks else {}
        return shown | {"df": float(self.df) if self.se is not None and math.isfinite(self.df) else None}


def as_columns(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    """For a row of a table: `name`, `name_low` and `name_high`."""
    columns = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
    return {column: getattr(estimate, key, None) for key, column in columns.items()}
