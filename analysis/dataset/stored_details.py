"""The JSON of each run's `details`, taken apart so that runs share whichever parts they have in common.

Marks often differ in one number only, such as a count or a request's id.
"""

import json
import sys
from typing import Any

import numpy as np
import pandas as pd

_PARTS = np.dtype([("own_factors", object), ("counts", object), ("details", object)])
#: Past this many unlike dicts, the search for like ones starts afresh.
_MOST_REMEMBERED = 50_000


def split_details(texts: "pd.Series[str]") -> "dict[str, pd.Series[Any]]":
    """For each run: `own_factors` (with a scan's parameters), `counts` of one call, and other `details`."""
    remembered: dict[str, dict[str, Any]] = {}

    def shared(facts: dict[str, Any]) -> dict[str, Any]:
        if len(remembered) > _MOST_REMEMBERED:
            remembered.clear()
        if (text := repr(facts)) not in remembered:
            remembered[text] = {sys.intern(name): _held_once(value) for name, value in facts.items()}
        return remembered[text]

    def parts(text: object) -> tuple[dict[str, Any], ...]:
        details = json.loads(text) if isinstance(text, str) else {}
        factors, counts = details.pop("factors", {}), details.pop("counts", {})
        if "calls" in details:
            counts = {name: count / details["calls"] for name, count in counts.items()}
        return shared(details.get("parameters", {}) | factors), shared(counts), shared(details)

    numbers, unlike = pd.factorize(texts, use_na_sentinel=False)
    split = np.fromiter(map(parts, unlike), _PARTS, len(unlike))
    return {name: pd.Series(split[name][numbers], texts.index, object) for name in _PARTS.names or ()}


def _held_once(value: object) -> object:
    return sys.intern(value) if isinstance(value, str) else value
