"""Residency and frequency, from the time that a core, a cluster or the GPU spent in each state."""

from typing import NamedTuple

import numpy as np

from corewatt.collector.model.stream import Floats
from corewatt.collector.sources.ioreport.chip import step_states
from corewatt.collector.sources.ioreport.lines import Channel, Windows

_RESTING = ("IDLE", "DOWN", "OFF")


class Residency(NamedTuple):
    freq_mhz: Floats
    active_pct: Floats
    idle_pct: Floats
    down_pct: Floats
    #: With a column for each step: its share of the active time.
    time_pct: Floats


def cpu_residency(windows: Windows, channel: Channel | None, steps_mhz: tuple[float, ...]) -> Residency:
    states = step_states(channel) if channel else []
    return _residency(windows, channel, states if len(states) == len(steps_mhz) else [], steps_mhz)


def gpu_residency(windows: Windows, channel: Channel | None, steps_mhz: tuple[float, ...]) -> Residency:
    """It has more states than steps."""
    names = [f"P{step + 1}" for step in range(len(steps_mhz))]
    known = channel and set(names) <= set(channel.states)
    return _residency(
        windows, channel, list(map(channel.states.index, names)) if channel and known else [], steps_mhz
    )


def _residency(
    windows: Windows, channel: Channel | None, states: list[int], steps_mhz: tuple[float, ...]
) -> Residency:
    """`states` has the position of each step's state, or is empty if those are unknown."""
    null = windows.nulls()
    freq_mhz, time_pct = null, np.full((len(null), len(steps_mhz)), np.nan)
    if channel is None or not channel.states:
        return Residency(null, null, null, null, time_pct)
    ticks, names = windows.gained(channel), np.array(channel.states)
    whole = _above_zero(ticks.sum(axis=1))
    active = ticks[:, ~np.isin(names, _RESTING)].sum(axis=1)
    idle = ticks[:, np.isin(names, ("IDLE", "OFF"))].sum(axis=1)
    down = ticks[:, names == "DOWN"].sum(axis=1) if "DOWN" in names else null
    if states:
        at_steps = ticks[:, states]
        # Time in a state that has no step has no known frequency.
        known = np.where(at_steps.sum(axis=1) == active, _above_zero(active), np.nan)
        time_pct = 100 * at_steps / known[:, None]
        freq_mhz = time_pct @ np.array(steps_mhz) / 100
    return Residency(freq_mhz, 100 * active / whole, 100 * idle / whole, 100 * down / whole, time_pct)


def _above_zero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
