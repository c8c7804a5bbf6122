"""Amounts in the units that suit them. A report keeps to one for each quantity: W, GHz and J."""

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


def figures(value: float, count: int = 3) -> str:
    """With its trailing zeros, its thousands set off, and never an exponent."""
    rounded = float(f"{value:.{count}g}")
    decimals = count - 1 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{value:,.{max(decimals, 0)}f}"


def watts(power_mw: float) -> str:
    return f"{figures(power_mw / 1000, 3 if power_mw >= 100 else 2)} W"


def watts_within(power_mw: Estimate) -> str:
    """`1.28 ± 0.03 W`, where repeats give it a margin."""
    if power_mw.basis != "runs" or power_mw.high is None or power_mw.high <= power_mw.value:
        return watts(power_mw.value)
    margin = (power_mw.high - power_mw.value) / 1000
    decimals = min(max(-math.floor(math.log10(margin)), 1), 4)
    return f"{power_mw.value / 1000:.{decimals}f} ± {margin:.{decimals}f} W"


def gigahertz(frequency_mhz: float) -> str:
    return f"{frequency_mhz / 1000:.2f} GHz"


def joules(energy_j: float) -> str:
    return f"{figures(energy_j)} J"


def time_unit(span_s: float) -> tuple[str, int]:
    """The unit that suits a span of time, and its length in seconds."""
    return ("hours", 3600) if span_s > 3 * 3600 else ("minutes", 60) if span_s > 180 else ("s", 1)


def duration(seconds: float) -> str:
    unit, length_s = time_unit(seconds)
    return f"{figures(seconds / length_s, 3 if unit == 's' and seconds >= 1 else 2)} {unit}"


def percent(share: float) -> str:
    """Of a share from 0 to 1. It is never rounded to all or none."""
    if 0.995 <= share < 1:
        return "over 99%"
    return "under 0.1%" if 0 < share < 0.001 else f"{figures(100 * share, 2)}%"
