"""From what the cores are running to their frequency and power."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from corewatt.collector.sources.simulator.chip import Chip


class Occupant(NamedTuple):
    """What a core needs to know of the thread on it."""

    kernel: str
    duty: float
    background: bool


class Conditions(NamedTuple):
    low_power: bool = False
    throttled: bool = False
    gpu_duty: float = 0.0
    drift_mhz: float = 0.0
    power_scale: float = 1.0


class OperatingPoint(NamedTuple):
    """`mhz`, `mw` and `busy` are by cluster, E first, and `active` by core. Idle power is not included."""

    mhz: tuple[float, ...]
    mw: tuple[float, ...]
    busy: tuple[int, ...]
    active: tuple[float, ...]
    #: Whether a thread above QoS 9 is on an E core.
    spilt: bool
    gpu_mhz: float
    gpu_mw: float
    conditions: Conditions


def operating_point(chip: Chip, cores: Sequence[Occupant | None], conditions: Conditions) -> OperatingPoint:
    on_e, *on_p = [[each for cpu in cpus if (each := cores[cpu])] for cpus in chip.cluster_cpus]
    spilt = any(not each.background for each in on_e)
    e_mhz = chip.e_steps_mhz[-1] if spilt else _by_count(chip.background_mhz, len(on_e))
    e_scale = (e_mhz / chip.e_steps_mhz[-1]) ** chip.e_power_exponent
    e_mw = e_scale * sum(chip.kernels[each.kernel].e_mw * each.duty for each in on_e)

    gpu_full_mw = min(chip.gpu_mw, chip.low_power_gpu_mw) if conditions.low_power else chip.gpu_mw
    gpu_mhz = max(chip.gpu_steps_mhz) * (gpu_full_mw / chip.gpu_mw) ** (1 / chip.gpu_power_exponent)
    gpu_mw = gpu_full_mw * conditions.gpu_duty

    budget_mw = min(chip.power_cap_mw, chip.low_power_mw if conditions.low_power else math.inf)
    wanted_mhz = [_p_mhz(chip, threads, conditions) for threads in on_p]
    p_mhz = _within_budget(chip, on_p, wanted_mhz, budget_mw - gpu_mw - e_mw - chip.idle_mw)
    return OperatingPoint(
        mhz=(e_mhz, *p_mhz),
        mw=tuple(mw * conditions.power_scale for mw in (e_mw, *_p_mw(chip, on_p, p_mhz))),
        busy=tuple(map(len, (on_e, *on_p))),
        active=tuple(each.duty if each else 0.0 for each in cores),
        spilt=spilt,
        gpu_mhz=gpu_mhz,
        gpu_mw=gpu_mw * conditions.power_scale,
        conditions=conditions,
    )


def _by_count(table: Mapping[int, float], count: int) -> float:
    counts = sorted(table)
    return float(np.interp(count, counts, [table[each] for each in counts]))


def _p_mhz(chip: Chip, threads: Sequence[Occupant], conditions: Conditions) -> float:
    if not threads:
        return 0.0
    lowest, top = chip.p_steps_mhz[0], chip.p_steps_mhz[-1]
    mhz = _by_count(chip.staircase_mhz, len(threads))
    mhz = max(lowest, mhz * min(chip.kernels[each.kernel].frequency_scale for each in threads))
    # Drift is limited equally both ways, so that it does not move the mean.
    room = min(top - mhz, mhz - lowest)
    mhz += max(-room, min(room, conditions.drift_mhz))
    if conditions.low_power:
        mhz = min(mhz, chip.low_power_mhz)
    return min(mhz, chip.throttle_mhz) if conditions.throttled else mhz


def _p_mw(chip: Chip, clusters: Sequence[Sequence[Occupant]], mhz: Sequence[float]) -> list[float]:
    reference_mhz = min(chip.staircase_mhz.values())
    return [
        chip.p_cluster_mw * max((each.duty for each in threads), default=0.0)
        + (frequency / reference_mhz) ** chip.p_power_exponent
        * sum(chip.kernels[each.kernel].p_mw * each.duty for each in threads)
        for threads, frequency in zip(clusters, mhz, strict=True)
    ]


def _within_budget(
    chip: Chip, clusters: Sequence[Sequence[Occupant]], wanted_mhz: list[float], budget_mw: float
) -> list[float]:
    """Lower one ceiling on all P clusters until their power fits, or they reach their lowest step."""

    def under(ceiling: float) -> list[float]:
        return [min(mhz, ceiling) for mhz in wanted_mhz]

    if sum(_p_mw(chip, clusters, wanted_mhz)) <= budget_mw:
        return wanted_mhz
    low, high = float(chip.p_steps_mhz[0]), float(chip.p_steps_mhz[-1])
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if sum(_p_mw(chip, clusters, under(middle))) <= budget_mw else (low, middle)
        )
    return under(low)
