"""What could be searched in a condition, and the falls that were found, with what they cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.phases import steady_stretches
from corewatt.analysis.dataset.throttling import GPU_BUSY_MW, Stretch, Unit, read_units, search_repeats
from corewatt.analysis.stats.falls import FEWEST_SAMPLES, Fall
from corewatt.analysis.stats.stretches import Flags, Integers, rows_at
from corewatt.collector.sources import registry

#: A unit counts as searched if its stretches hold this share of the samples in which it was busy.
_ENOUGH = 0.7
TOO_BRIEF = "the load did not hold for long enough"


@dataclass(frozen=True)
class Search:
    #: As in a sentence: `the GPU`.
    unit: str
    stretches: list[Stretch]
    #: Why some of its busy time could not be searched.
    unsearched: str | None


@dataclass(frozen=True, eq=False)
class Slowdown:
    """The largest fall of a unit in a condition."""

    condition: Condition
    stretch: Stretch
    fall: Fall
    #: How many of the unit's stretches made a fall of this kind, and how many were searched.
    fallen: int
    searched: int

    @property
    def unit(self) -> Unit:
        return self.stretch.unit

    @cached_property
    def samples(self) -> pd.DataFrame:
        return pd.DataFrame(dict(rows_at(self.unit.samples, self.stretch.rows)))

    @property
    def onset_s(self) -> float:
        return float(self.unit.samples["start_s"][self.stretch.rows[self.fall.onset]])

    @property
    def freq_mhz(self) -> tuple[float, float]:
        """Before and after."""
        if self.stretch.in_power:
            return self.stretch.levels(self.unit.freq_mhz)
        return self.fall.before, self.fall.after

    @property
    def power_mw(self) -> tuple[float, float]:
        if self.stretch.in_power:
            return self.fall.before, self.fall.after
        return self.stretch.levels(self.unit.power_mw)

    @property
    def lowest_mhz(self) -> float:
        """That of a single sample, from the start of the fall on."""
        return float(self.unit.freq_mhz[self.stretch.rows[self.fall.onset :]].min())

    @cached_property
    def speed_lost(self) -> tuple[float, str] | None:
        """The share of its speed that the work lost, and whether that is by `work rate` or by `frequency`."""
        if (share := self._rate_lost()) is not None:
            return share, "work rate"
        return None if self.stretch.in_power else (self.fall.share, "frequency")

    def _rate_lost(self) -> float | None:
        """From runs of one name: those before the fall, or else the first, against those at its low."""
        if self.condition.recording.is_plain_log:
            return None
        trials, samples = self.condition.recording.alone.trials, self.samples
        middle_s = (trials.start_s + trials.end_s) / 2
        is_during = middle_s.between(samples.start_s.iloc[0], samples.end_s.iloc[-1])
        trials = trials[is_during & trials.finished & (trials.trial_runs == 1)]
        # A load's samples are its own, and other loads may have run between its repeats.
        inside = np.searchsorted(samples.start_s, trials.end_s) > np.searchsorted(
            samples.start_s, trials.start_s
        )
        trials = trials[inside].sort_values("start_s")
        rates = (_work_done(trials) / (trials.end_s - trials.start_s)).replace([0, np.inf], np.nan).dropna()
        trials = trials.loc[rates.index]
        if trials["name"].isna().all():
            return None
        trials = trials[trials["name"] == trials["name"].mode().iloc[0]]
        low = samples.iloc[self.fall.low]
        before = trials[(trials.end_s <= self.onset_s) | (trials.index == trials.index[0])]
        after = trials[(trials.start_s >= self.onset_s) & (trials.end_s > low.start_s.iloc[0])]
        after = after[(after.start_s < low.end_s.iloc[-1]) & ~after.index.isin(before.index)]
        # Where even the first run was mostly slowed, its rate is no measure of full speed.
        if after.empty or (before.start_s.iloc[0] + before.end_s.iloc[0]) / 2 > self.onset_s:
            return None
        return float(1 - rates[after.index].median() / rates[before.index].median())


def _work_done(trials: pd.DataFrame) -> "pd.Series[float]":
    """Bytes, loops, or the first thing that a run counted. A command does the same work each time."""
    counted = pd.Series(
        [next(iter(counts.values()), np.nan) for counts in trials.counts], trials.index, float
    )
    work = trials.bytes.astype(float).fillna(trials.loops.astype(float)).fillna(counted)
    return work.mask(work.isna() & (trials.role == "command"), 1.0)


def slowdown(condition: Condition, search: Search) -> Slowdown | None:
    """A fall in frequency goes before one in power, and either before one that the work may explain."""

    def kind(stretch: Stretch) -> tuple[bool, bool]:
        return not stretch.doubt, not stretch.in_power

    falls = [(stretch, stretch.fall) for stretch in search.stretches if stretch.fall]
    if not falls:
        return None
    largest, fall = max(falls, key=lambda pair: (kind(pair[0]), pair[1].size))
    alike = sum(kind(stretch) == kind(largest) for stretch, _ in falls)
    return Slowdown(condition, largest, fall, alike, len(search.stretches))


def searches(condition: Condition) -> list[Search]:
    """One for each unit that was ever busy."""
    samples, workloads = condition.samples, _workloads(condition)
    chosen = np.zeros(len(samples["sample"]), bool)
    for repeats in workloads:
        chosen[np.concatenate(repeats)] = True
    cores, gpu = read_units(condition.recording, samples)
    ane_worked = (chosen & (samples["ane_power_mw"] >= GPU_BUSY_MW / 2)).sum() >= FEWEST_SAMPLES
    every_unit = [
        _of_cores(condition, cores, workloads, chosen),
        _of_gpu(gpu, workloads, chosen),
        Search("the ANE", [], "it was busy, but reports no frequency" if ane_worked else None),
    ]
    return [search for search in every_unit if search.stretches or search.unsearched]


def _workloads(condition: Condition) -> list[list[Integers]]:
    """For each workload, the steady samples of each of its runs. A log is searched as one run."""
    recording, samples = condition.recording, condition.samples
    if recording.is_plain_log or not recording.alone.trials.timed.any():
        return [[np.arange(len(samples["sample"]))]]
    # A run that was interrupted counts too: that is how a test of heat often ends.
    trials = steady_stretches(recording, samples)
    trials = trials[trials.timed]
    if not condition.whole:
        trials = trials[trials.power_mode == condition.power_mode]
    return [
        list(map(np.arange, runs["first"], runs["stop"]))
        for _, runs in trials.groupby(["name", "title"], sort=False, dropna=False)
    ]


def _of_cores(condition: Condition, cores: Unit, workloads: list[list[Integers]], chosen: Flags) -> Search:
    samples = cores.samples
    is_known = ~np.isnan(samples["total_active_pct"]) | np.isfinite(cores.freq_mhz + cores.load_pct)
    if not is_known.any():
        is_idle = (samples["cpu_power_mw"] < GPU_BUSY_MW).all()
        return Search("the CPU", [], None if is_idle else "its frequency and load are not in the log")
    search = _search(cores, workloads, cores.busy & chosen)
    has_fall = any(stretch.fall for stretch in search.stretches)
    if search.stretches and not has_fall and registry.may_hide_throttling(condition.recording.source):
        reason = "this source may give the frequency that was asked for, so record with powermetrics"
        return Search(cores.name, [], reason)
    return search


def _of_gpu(gpu: Unit, workloads: list[list[Integers]], chosen: Flags) -> Search:
    worked = (gpu.busy | (gpu.power_mw >= GPU_BUSY_MW)) & chosen
    if worked.any() and np.isnan(gpu.freq_mhz).all():
        return Search(gpu.name, [], "it was busy, but its frequency is not in the log")
    return _search(gpu, workloads, worked)


def _search(unit: Unit, workloads: list[list[Integers]], worked: Flags) -> Search:
    stretches = [stretch for repeats in workloads for stretch in search_repeats(unit, repeats)]
    covered = sum(len(stretch.rows) for stretch in stretches)
    missed = worked.sum() >= FEWEST_SAMPLES and covered < _ENOUGH * worked.sum()
    return Search(unit.name, stretches, TOO_BRIEF if missed else None)
