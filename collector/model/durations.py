"""A length of time as people type it: `90`, `200ms`, `5min`, `1m30s`."""

import re
from decimal import Decimal

#: Without a sign, as in `1.5`, `.5`, `1e9` and `1_000`.
NUMBER = r"(?:\d++(?:_\d++)*+(?:\.\d*+)?|\.\d++)(?:e[+-]?\d{1,3})?"

#: The limits of a sampling interval.
SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S = 0.01, 3600
INTERVAL_LIMITS = f"{SHORTEST_INTERVAL_S} s to {LONGEST_INTERVAL_S:,} s"

_UNITS_S: dict[str, int | Decimal] = {"h": 3600, "min": 60, "ms": Decimal("0.001"), "m": 60, "s": 1}
_PART = rf"({NUMBER})\s*+({'|'.join(_UNITS_S)})\s*+"


def read_duration(text: str) -> float | None:
    """Seconds, or None if the text is no length of time. A number alone is seconds."""
    typed = text.strip().lower().removeprefix("+")
    if re.fullmatch(NUMBER, typed):
        return float(typed)
    if not re.fullmatch(f"(?:{_PART})++", typed):
        return None
    return float(sum(Decimal(count) * _UNITS_S[unit] for count, unit in re.findall(_PART, typed)))
