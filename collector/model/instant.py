"""How a moment is noted."""

from typing import NamedTuple


class Instant(NamedTuple):
    """One moment on three clocks. Sleep is what `continuous_ns` gains on `uptime_ns`."""

    uptime_ns: int
    continuous_ns: int
    wall_ns: int

    def slept_s_since(self, earlier: "Instant") -> float:
        return ((self.continuous_ns - earlier.continuous_ns) - (self.uptime_ns - earlier.uptime_ns)) / 1e9
