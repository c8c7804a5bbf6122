"""What `--fail-if` takes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Literal

from corewatt.analysis.option_help import GATE_OPTIONS
from corewatt.analysis.quantities import PER_UNIT, UNITS
from corewatt.analysis.result import SHORT_NAMES
from corewatt.collector.model.errors import UsageError

#: One limit, such as `"energy_j>+5%"`, or several.
FailIf = str | Sequence[str] | None

GivenLimits = Annotated[FailIf, GATE_OPTIONS["fail_if"]]
#: The one estimate of a measurement that comes from its samples, and not from its runs.
IDLE_POWER = "idle_power_mw"

_LIMIT = re.compile(r"(\w+) *([<>])=? *([+-]?) *((?:\d++\.?\d*+|\.\d+)(?:[eE][+-]?\d{1,2})?) *(%|[^\W\d]*)")
#: The stored unit of an estimate, by how its name ends. The first that fits counts.
_ENDINGS = {"_per_j": "", "_j": "J", "seconds": "s", "cpu_s": "s", "_mw": "mW", "_mhz": "MHz", "_pct": "%"}


@dataclass(frozen=True)
class Limit:
    text: str
    key: str
    #: Whether it is a higher value that fails.
    upper: bool
    #: What is limited: the ratio to the other side, the difference from it, or the value itself.
    of: Literal["ratio", "difference", "value"]
    bound: float

    @property
    def is_relative(self) -> bool:
        return self.of != "value"


def read_limits(fail_if: FailIf) -> list[Limit]:
    return list(dict.fromkeys(map(_limit, [fail_if] if isinstance(fail_if, str) else fail_if or [])))


def require_known(limits: Sequence[Limit], keys: Collection[str]) -> None:
    for limit in limits:
        if limit.key in PER_UNIT and set(PER_UNIT).isdisjoint(keys):
            raise UsageError(f"--fail-if {limit.text!r} needs a count of work. Name one with --per.")
        if limit.key not in keys and limit.key.startswith("net_") and limit.key.removeprefix("net_") in keys:
            raise UsageError(
                f"--fail-if {limit.text!r} needs an idle baseline, and there is none. Give one with --idle."
            )
        if limit.key not in keys:
            near = get_close_matches(limit.key, keys, 1)
            plain = [key for key in keys if not key.endswith(("_ratio", "_difference"))]
            raise UsageError(
                f"--fail-if {limit.text!r}: there is no estimate {limit.key}. "
                + (f"Did you mean {near[0]}? " if near else "")
                + f"The estimates include {', '.join(plain)}."
            )


def _limit(typed: str) -> Limit:
    text = " ".join(typed.replace("−", "-").split())
    if not (found := _LIMIT.fullmatch(text)):
        quote = "" if re.search("[<>]", text) else " Put it in quotes, or the shell takes > for a file."
        raise UsageError(
            f"--fail-if cannot read {typed!r}. Write an estimate, > or <, and a limit, as in "
            f"'energy_j>+5%', 'units_per_s<-2.5%' or 'seconds>200ms'.{quote}"
        )
    key, side, sign, digits, unit = found.groups()
    key = next((name for name, short in SHORT_NAMES.items() if short == key), key)
    amount, upper = float(sign + digits), side == ">"
    measured = key.removesuffix("_difference")
    stored = next((each for ending, each in _ENDINGS.items() if measured.endswith(ending)), "")
    if unit == "%" and (sign or stored != "%"):
        if not sign and not upper:
            raise UsageError(f"--fail-if {text!r} needs a sign. For a fall, write '{key}<-{digits}%'.")
        if amount <= -100:
            raise UsageError(f"--fail-if {text!r}: nothing falls by 100% or more. Give a smaller fall.")
        return Limit(text, key, upper, "ratio", 1 + amount / 100)
    units = UNITS.get(stored, {stored: 1})
    unit = re.sub("^[uμ]", "µ", unit)
    if unit and unit not in units:
        takes = f"is in {', '.join(units)}" if stored else "takes a plain number"
        raise UsageError(f"--fail-if {text!r}: {key} {takes}, not {unit}.")
    # An estimate that is itself a difference may lie on either side of zero.
    is_change = bool(sign) and key == measured
    if is_change and stored and not unit and stored != "%":
        raise UsageError(f"--fail-if {text!r} needs a unit: write {sign}{digits}% or {sign}{digits}{stored}.")
    return Limit(text, key, upper, "difference" if is_change else "value", amount * units.get(unit, 1))
