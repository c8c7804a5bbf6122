"""The clocks that samples, runs and threads share."""

import sys
import time
from typing import NamedTuple

if sys.platform == "darwin":
    _UPTIME, _CONTINUOUS = time.CLOCK_UPTIME_RAW, time.CLOCK_MONOTONIC_RAW
else:
    _UPTIME, _CONTINUOUS = time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME


class Instant(NamedTuple):
    """One moment on three clocks. Sleep is what `continuous_ns` gains on `uptime_ns`."""

    uptime_ns: int
    continuous_ns: int
    wall_ns: int

    def slept_s_since(self, earlier: "Instant") -> float:
        return ((self.continuous_ns - earlier.continuous_ns) - (self.uptime_ns - earlier.uptime_ns)) / 1e9


def uptime_ns() -> int:
    """The clock that the load harness also reads."""
    return time.clock_gettime_ns(_UPTIME)


def now() -> Instant:
    return Instant(uptime_ns(), time.clock_gettime_ns(_CONTINUOUS), time.time_ns())
