"""A simulated chip: its figures, which of them are published, and the frequency and power they give."""

import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corewatt.collector.model.errors import UsageError
from corewatt.collector.sources.simulator import CHIPS_FOLDER, chip_names

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Kernel:
    """The cost of one loop (for `compress` and `hash`, one byte), and the power of one busy thread."""

    p_cycles: float
    e_cycles: float
    #: At the staircase's lowest frequency.
    p_mw: float
    #: At the E cores' top frequency.
    e_mw: float
    #: P frequency under this kernel, against the staircase.
    frequency_scale: float = 1.0
    #: Amdahl's serial share.
    serial_share: float = 0.0
    #: Up to this many threads of the load's own come and go beside those asked for.
    helpers: int = 0
    #: Output bytes for each input byte, where there is any output.
    output_ratio: float | None = None
    #: Time on an E core that a faster clock does not shorten, such as waiting for memory.
    e_stall_ns: float = 0.0

    def rate(self, mhz: float, on_p: bool) -> float:
        """Loops or bytes a second, for one thread alone."""
        return mhz * 1e6 / (self.p_cycles if on_p else self.e_cycles + self.e_stall_ns * mhz / 1e3)


@dataclass(frozen=True)
class Chip:
    """docs/simulator.md describes each field."""

    name: str
    title: str
    model: str
    os_build: str

    e_cores: int
    p_clusters: int
    p_cluster_cores: int
    p_powers_down: bool
    e_steps_mhz: tuple[int, ...]
    p_steps_mhz: tuple[int, ...]
    gpu_steps_mhz: tuple[int, ...]

    #: Frequency by the number of a cluster's cores that are busy. Counts not given are interpolated.
    staircase_mhz: Mapping[int, float]
    background_mhz: Mapping[int, float]

    kernels: Mapping[str, Kernel]
    idle_mw: float
    p_cluster_mw: float
    p_power_exponent: float
    e_power_exponent: float
    cluster_asymmetry: float
    gpu_mw: float
    gpu_power_exponent: float
    gpu_loops_per_s: float

    low_power_mhz: float
    low_power_mw: float
    low_power_gpu_mw: float
    power_cap_mw: float
    throttle_after_s: float
    throttle_mhz: float

    core_dwell_s: float
    cluster_dwell_s: float
    lone_cluster_dwell_s: float
    background_dwell_s: float
    burst_s: float

    window_overrun_s: float
    window_jitter_s: float
    energy_step_mj: float
    power_noise: float
    frequency_noise_mhz: float
    background_pct: float
    background_noise: float
    correlation: float
    spike_share: float
    spike_size: float
    power_drift: float
    power_drift_skew: float
    speed_drift: float
    frequency_drift_mhz: float

    #: Names, as `figures` gives them, of the figures that are published. All others are assumed.
    published: frozenset[str]

    def __post_init__(self) -> None:
        for name, steps in [("staircase_mhz", self.p_steps_mhz), ("background_mhz", self.e_steps_mhz)]:
            if not all(steps[0] <= mhz <= steps[-1] for mhz in getattr(self, name).values()):
                raise UsageError(f"{name} must lie within the chip's steps, {steps[0]} to {steps[-1]} MHz.")
        if self.power_drift_skew and self.power_drift_skew < 2 * self.power_drift:
            raise UsageError(
                "power_drift_skew must be 0 or at least twice power_drift, to keep power positive."
            )

    @property
    def cluster_names(self) -> list[str]:
        """In the order of their CPU numbers, which puts E first."""
        return ["E", "P"] if self.p_clusters == 1 else ["E", *(f"P{n}" for n in range(self.p_clusters))]

    @property
    def cluster_cpus(self) -> list[range]:
        firsts = range(self.e_cores, self.e_cores + self.p_cores, self.p_cluster_cores)
        return [range(self.e_cores), *(range(first, first + self.p_cluster_cores) for first in firsts)]

    @property
    def p_cores(self) -> int:
        return self.p_clusters * self.p_cluster_cores

    def figures(self) -> dict[str, Any]:
        """Every figure by its dotted name, such as `kernels.float.p_mw`."""
        kernels = {name: vars(kernel) for name, kernel in self.kernels.items()}
        return dict(_dotted({**vars(self), "kernels": kernels}))


def load_chip(name: str) -> Chip:
    key = name.strip().lower().replace(" ", "-")
    if key not in chip_names():
        raise UsageError(f"The simulator has no chip {name!r}. It has {', '.join(chip_names())}.")
    own = _read(CHIPS_FOLDER / f"{key}.toml")
    figures = _merged(_merged(_read(_FOLDER / "assumed.toml"), own["assumed"]), own["published"])
    for by_count in ("staircase_mhz", "background_mhz"):
        figures[by_count] = {int(count): mhz for count, mhz in figures[by_count].items()}
    figures |= {field: tuple(value) for field, value in figures.items() if isinstance(value, list)}
    figures["kernels"] = {kernel: Kernel(**values) for kernel, values in figures["kernels"].items()}
    return Chip(
        name=key,
        **own["machine"],
        **figures,
        published=frozenset(dict(_dotted(own["published"]))),
    )


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def _dotted(nested: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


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
