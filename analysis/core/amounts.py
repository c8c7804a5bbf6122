"""An estimate in the unit that suits its size."""

import math

from corewatt.analysis.core.result import Estimate

#: For each stored unit, those for people, largest first, with how many of the stored unit each is.
UNITS: dict[str, dict[str, float]] = {
    "s": {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9},
    "J": {"J": 1, "mJ": 1e-3, "µJ": 1e-6, "nJ": 1e-9},
    "mW": {"W": 1000, "mW": 1},
    "MHz": {"GHz": 1000, "MHz": 1},
}


def with_margin(estimate: Estimate) -> str:
    """`2.413 ± 0.021 s`: the margin has two digits, and the value as many decimals."""
    margin = None if estimate.high is None else estimate.high - estimate.value
    units = UNITS.get(estimate.unit, {estimate.unit: 1})
    size = max(abs(estimate.value), margin or 0) or 1
    unit = next((name for name, scale in units.items() if size >= scale), list(units)[-1])
    value, margin = estimate.value / units[unit], margin and margin / units[unit]
    finest = max(margin or 0, abs(value) / 1000) or 1
    decimals = min(max(1 - math.floor(math.log10(finest)), 0), 3 if len(units) > 1 else 9)
    return f"{value:z.{decimals}f}{'' if margin is None else f' ± {margin:.{decimals}f}'} {unit}".rstrip()
