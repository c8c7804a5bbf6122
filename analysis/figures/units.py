"""The units that a figure is read in: W, GHz and minutes. Its table keeps those that are stored."""

from corewatt.analysis.core.amounts import time_unit

_THOUSANDS = {"mW": "W", "MHz": "GHz"}


def for_reading(unit: str, largest: float) -> tuple[str, int]:
    """The unit to draw in, and how many of the stored unit it is."""
    if unit == "s":
        return time_unit(largest)
    return (_THOUSANDS[unit], 1000) if unit in _THOUSANDS else (unit, 1)


def axis_for_reading(title: str, unit: str, largest: float) -> tuple[str, int]:
    """The same for an axis's title, such as `Power (mW)`. One that does not name the unit is left alone."""
    shown, size = for_reading(unit, largest)
    return (title.replace(f"({unit})", f"({shown})"), size) if f"({unit})" in title else (title, 1)
