"""Threads hop between cores and clusters. That renumbers the cores, and changes no thread's speed."""

import math
from collections.abc import Iterable, Iterator
from random import Random

from corewatt.collector.sources.simulator.chip import Chip
from corewatt.collector.sources.simulator.power import OperatingPoint
from corewatt.collector.sources.simulator.sampler import Activity
from corewatt.collector.sources.simulator.scheduler import Stretch

#: Dwell times follow a gamma distribution of this shape: they vary by a fifth.
DWELL_SHAPE = 25


class Mobility:
    """One trial's moves. It notes each thread's stays as it goes."""

    def __init__(self, chip: Chip, random: Random) -> None:
        self._chip, self._random = chip, random
        self._cpus = chip.cluster_cpus
        self._turns = [random.randrange(len(cpus)) for cpus in self._cpus]
        self._shift = random.randrange(chip.p_clusters) if math.isfinite(chip.cluster_dwell_s) else 0
        self._now_s = 0.0
        self._e_hop_s = self._p_hop_s = self._move_s = math.inf
        self._cluster_dwell_s = math.inf

    def follow(self, stretches: Iterable[Stretch]) -> Iterator[tuple[float, Activity]]:
        """Each stretch of the real cores' activity, with its end."""
        for stretch in stretches:
            self._plan(stretch.point)
            while self._now_s < stretch.end_s:
                end_s = min(stretch.end_s, self._e_hop_s, self._p_hop_s)
                yield end_s, self._activity(stretch)
                self._now_s = end_s
                self._hop(stretch.point)

    def _dwell_ends_s(self, mean_s: float) -> float:
        return self._now_s + mean_s * self._random.gammavariate(DWELL_SHAPE, 1 / DWELL_SHAPE)

    def _plan(self, point: OperatingPoint) -> None:
        chip = self._chip
        on_e, *on_p = point.busy
        if not on_e or point.spilt:
            self._e_hop_s = math.inf
        elif self._e_hop_s == math.inf:
            self._e_hop_s = self._dwell_ends_s(chip.background_dwell_s)

        if all(on_p) or not any(on_p):
            self._move_s = self._cluster_dwell_s = math.inf
        else:
            dwell_s = chip.lone_cluster_dwell_s if sum(on_p) == 1 else chip.cluster_dwell_s
            if dwell_s < self._cluster_dwell_s:
                self._cluster_dwell_s = dwell_s
                self._move_s = min(self._move_s, self._dwell_ends_s(dwell_s))

        if not any(on_p):
            self._p_hop_s = math.inf
        elif self._p_hop_s == math.inf:
            self._p_hop_s = self._dwell_ends_s(chip.core_dwell_s)
        # A move to the other cluster takes the place of the nearest hop, which keeps both mean dwells.
        if self._move_s <= self._p_hop_s + chip.core_dwell_s / 2:
            self._p_hop_s = self._move_s

    def _hop(self, point: OperatingPoint) -> None:
        hopping = []
        if self._now_s >= self._e_hop_s:
            hopping.append(0)
            self._e_hop_s = math.inf
        if self._now_s >= self._move_s:
            self._shift += 1
            self._p_hop_s = self._move_s = self._cluster_dwell_s = math.inf
        elif self._now_s >= self._p_hop_s:
            hopping += range(1, len(self._cpus))
            self._p_hop_s = math.inf
        for cluster in hopping:
            self._turns[cluster] += self._random.randrange(1, max(2, len(self._cpus[cluster])))
        self._plan(point)

    def _activity(self, stretch: Stretch) -> Activity:
        chip, point = self._chip, stretch.point
        active, mhz, cpu_mw = list(point.active), list(point.mhz), 0.0
        for cluster, slots in enumerate(self._cpus):
            real = cluster and 1 + (cluster - 1 + self._shift) % chip.p_clusters
            mhz[real] = point.mhz[cluster]
            lean = ((chip.p_clusters + 1) / 2 - real) * chip.cluster_asymmetry if real else 0.0
            cpu_mw += point.mw[cluster] * (1 + lean)
            cpus, turn = self._cpus[real], self._turns[cluster]
            for slot in slots:
                cpu = cpus[(slot + turn) % len(cpus)]
                active[cpu] = point.active[slot]
                if (thread := stretch.threads[slot]) and (not thread.stays or thread.stays[-1][1] != cpu):
                    thread.stays.append((self._now_s, cpu))
        conditions = point.conditions
        return Activity(
            active, mhz, cpu_mw, conditions.gpu_duty, point.gpu_mhz, point.gpu_mw, conditions.throttled
        )
