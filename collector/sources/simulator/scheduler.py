"""Runs one trial's loads in virtual time, from each change to the next."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.model.errors import UsageError
from corewatt.collector.sources.simulator.assignment import note_spills, place
from corewatt.collector.sources.simulator.chip import Chip
from corewatt.collector.sources.simulator.power import Conditions, Occupant, OperatingPoint, operating_point
from corewatt.collector.sources.simulator.threads import BACKGROUND, GPU, Load, Thread

POWER_MODES = ("low", "automatic", "high")
TIME_SLICE_S = 0.05
#: Each QoS class gets this many times the core time of the one below, when they must share.
PRIORITY_RATIO = 10
QOS_STEP = 8
#: Turns lengthen as a trial goes on, so that its cost grows with the logarithm of its length.
TURNS_PER_AGE = 500


def check_power_mode(mode: str) -> None:
    if mode not in POWER_MODES:
        raise UsageError(f"There is no power mode {mode!r}. The modes are {', '.join(POWER_MODES)}.")


class Stretch(NamedTuple):
    """Time in which nothing changes. It began where the last one ended."""

    end_s: float
    point: OperatingPoint
    threads: Sequence[Thread | None]


class Trial:
    """Iterate over it to run it. Without `random` there is no drift, and bursts take regular turns."""

    def __init__(self, chip: Chip, specs: Sequence[LoadSpec], power_mode: str, random: Random | None) -> None:
        self.loads = [Load(spec) for spec in specs]
        self._chip, self._random = chip, random
        self._speed = 1.0
        self._conditions = Conditions(low_power=power_mode == "low")
        if random:
            self._speed = _around_one(random, chip.speed_drift)
            self._conditions = self._conditions._replace(
                drift_mhz=random.gauss(0, chip.frequency_drift_mhz),
                power_scale=_around_one(random, chip.power_drift, chip.power_drift_skew),
            )
        changes = [(when_s, load, qos) for load in self.loads for when_s, qos in load.changes()]
        self._changes = deque(sorted(changes, key=lambda change: change[0]))
        self._now_s = self._turn_ends_s = self._burst_ends_s = self._heat_s = 0.0
        self._unfinished = set(self.loads)
        self._running: list[Load] = []
        self._cores: list[Thread | None] = [None] * (chip.e_cores + chip.p_cores)
        self._on_gpu: list[Thread] = []
        self._waiting = False
        self._bursts = 0
        self._helpers: dict[Load, int] = {}
        self._cluster_of = [cpus for cpus in chip.cluster_cpus for _ in cpus]
        self._cluster_index = [index for index, cpus in enumerate(chip.cluster_cpus) for _ in cpus]
        self._points: dict[tuple[tuple[Occupant | None, ...], Conditions], OperatingPoint] = {}

    def __iter__(self) -> Iterator[Stretch]:
        unsettled, unfinished = True, len(self._unfinished)
        while self._unfinished:
            changed = self._apply_changes() or len(self._unfinished) < unfinished
            unfinished = len(self._unfinished)
            if changed or unsettled or self._now_s >= self._turn_ends_s:
                self._place(afresh=changed)
            if self._now_s >= self._burst_ends_s:
                self._begin_burst()
            point = self._operating_point()
            working = self._set_rates(point)
            step_s, end_s = self._next_event(point, working)
            if end_s > self._now_s:
                yield Stretch(end_s, point, tuple(self._cores))
            self._advance(step_s, point, working)
            self._now_s = end_s
            unsettled = self._retire(working)

    def _apply_changes(self) -> bool:
        due = bool(self._changes) and self._changes[0][0] <= self._now_s
        while self._changes and self._changes[0][0] <= self._now_s:
            _, load, qos = self._changes.popleft()
            load.qos = qos
            if load in self._unfinished and load not in self._running:
                self._running.append(load)
                self._burst_ends_s = self._now_s
        if due:
            for thread in self._live_threads():
                thread.served = 0.0
        return due

    def _live_threads(self) -> list[Thread]:
        return [thread for load in self._running for thread in load.threads if thread.end_s is None]

    def _place(self, afresh: bool) -> None:
        live = self._live_threads()
        self._on_gpu = [thread for thread in live if thread.load.spec.kernel == GPU]
        on_cpu = [thread for thread in live if thread.load.spec.kernel != GPU]
        for thread in on_cpu if afresh else ():
            thread.spilt = False
        self._cores = place(self._chip, on_cpu)
        if afresh:
            note_spills(self._chip, on_cpu)
        self._waiting = any(thread.slot is None for thread in on_cpu)
        turn_s = max(TIME_SLICE_S, self._now_s / TURNS_PER_AGE)
        self._turn_ends_s = self._now_s + turn_s if self._waiting else math.inf

    def _begin_burst(self) -> None:
        chip, random = self._chip, self._random
        self._bursts += 1
        self._helpers = {
            load: random.randint(0, most) if random else self._bursts % (most + 1)
            for load in self._running
            if load.spec.kernel != GPU and (most := chip.kernels[load.spec.kernel].helpers)
        }
        if not self._helpers:
            self._burst_ends_s = math.inf
        elif random:
            self._burst_ends_s = self._now_s + random.expovariate(1 / chip.burst_s)
        else:
            self._burst_ends_s = self._now_s + max(chip.burst_s, self._now_s / TURNS_PER_AGE)

    def _operating_point(self) -> OperatingPoint:
        occupant = {load: load.occupant for load in self._running}
        occupants = [occupant[thread.load] if thread else None for thread in self._cores]
        for load, count in self._helpers.items():
            # Helpers take only cores that are free beside the load's own threads.
            beside = {self._cluster_of[each.slot] for each in load.threads if each.slot is not None}
            free = sorted((slot for cpus in beside for slot in cpus if not occupants[slot]), reverse=True)
            for slot in free[:count]:
                occupants[slot] = occupant[load]
        conditions = self._conditions._replace(
            throttled=self._heat_s >= self._chip.throttle_after_s,
            gpu_duty=min(1.0, sum(thread.load.spec.duty for thread in self._on_gpu)),
        )
        key = (tuple(occupants), conditions)
        if key not in self._points:
            self._points[key] = operating_point(self._chip, *key)
        return self._points[key]

    def _set_rates(self, point: OperatingPoint) -> list[Thread]:
        chip = self._chip
        working = [*filter(None, self._cores), *self._on_gpu]
        for thread in working:
            thread.work.rate = 0.0
        gpu_demand = max(1.0, sum(thread.load.spec.duty for thread in self._on_gpu))
        for thread in working:
            spec = thread.load.spec
            if thread.slot is None:
                rate = chip.gpu_loops_per_s * point.gpu_mhz / max(chip.gpu_steps_mhz) / gpu_demand
            else:
                kernel, cluster = chip.kernels[spec.kernel], self._cluster_index[thread.slot]
                rate = kernel.rate(point.mhz[cluster], on_p=cluster > 0)
                rate /= 1 + kernel.serial_share * (min(spec.threads, len(self._cores)) - 1)
            thread.rate = rate * spec.duty * self._speed
            thread.work.rate += thread.rate
        return working

    def _next_event(self, point: OperatingPoint, working: Sequence[Thread]) -> tuple[float, float]:
        """How long until it, and when. Both are exact, so rounding cannot leave a sliver of work or time."""
        timed_s = min(
            self._changes[0][0] if self._changes else math.inf,
            self._turn_ends_s,
            self._burst_ends_s,
            *(load.deadline_s for load in self._running),
        )
        step_s = min((thread.work.left / thread.work.rate for thread in working), default=math.inf)
        if any(point.busy[1:]) and not point.conditions.throttled:
            step_s = min(step_s, self._chip.throttle_after_s - self._heat_s)
        if step_s < timed_s - self._now_s:
            return step_s, self._now_s + step_s
        return timed_s - self._now_s, timed_s

    def _advance(self, step_s: float, point: OperatingPoint, working: Sequence[Thread]) -> None:
        self._heat_s += step_s * any(point.busy[1:])
        for work in {thread.work for thread in working}:
            work.left = (
                0.0 if work.left / work.rate <= step_s * (1 + 1e-9) else work.left - work.rate * step_s
            )
        for thread in working:
            thread.done += thread.rate * step_s
            if thread.slot is None:
                continue
            thread.served += step_s / PRIORITY_RATIO ** ((thread.load.qos - BACKGROUND) / QOS_STEP)
            if cluster := self._cluster_index[thread.slot]:
                thread.p_s += step_s
                thread.p_megacycles += step_s * point.mhz[cluster]
            else:
                thread.e_s += step_s
                thread.e_megacycles += step_s * point.mhz[0]

    def _retire(self, working: Sequence[Thread]) -> bool:
        """End what is done, and say whether the rest must be placed afresh."""
        if all(thread.work.left for thread in working) and all(
            load.deadline_s > self._now_s for load in self._running
        ):
            return False
        for thread in self._live_threads():
            if not thread.work.left or thread.load.deadline_s <= self._now_s:
                if thread.slot is not None:
                    self._cores[thread.slot] = None
                thread.end_s, thread.slot = self._now_s, None
        ended = {load for load in self._running if all(each.end_s is not None for each in load.threads)}
        self._unfinished -= ended
        self._running = [load for load in self._running if load not in ended]
        self._on_gpu = [thread for thread in self._on_gpu if thread.end_s is None]
        # A spilt thread stays on its E core when others of its own load finish.
        return bool(ended) or self._waiting


def _around_one(random: Random, spread: float, skew: float = 0.0) -> float:
    """Always positive, with a mean of exactly one. With `skew`, most lie near a floor and a few far above."""
    if skew:
        shape = 4 / skew**2
        return 1 + spread * (random.gammavariate(shape, 1) - shape) / math.sqrt(shape)
    return random.lognormvariate(-(spread**2) / 2, spread)
