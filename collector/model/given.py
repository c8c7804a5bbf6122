"""What a user said about an input, beside naming it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

FactorValue = str | int | float


@dataclass(frozen=True)
class Given:
    """From a row of a run sheet, or from the names in a pattern."""

    factors: Mapping[str, FactorValue] = field(default_factory=dict)
    #: Those of the factors that can be read as a count of work.
    counts: Mapping[str, float] = field(default_factory=dict)
    #: The columns in which the row has nothing.
    empty: tuple[str, ...] = ()
    #: What results call the input, where its file's name would not tell it from the others.
    name: str = ""
    #: The path of an idle log, or a power.
    idle: str = ""
    #: The part of the input that the counts are of.
    bounds_s: tuple[float, float] = (-inf, inf)
    #: Where the row and its header stand, for messages.
    place: str = ""
    header_place: str = ""
