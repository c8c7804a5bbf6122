"""Each sample's time, power and activity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from corewatt.analysis.core.wording import listed
from corewatt.analysis.data import remembered
from corewatt.analysis.data.rails import RAILS, Power, Rail, judge_power
from corewatt.analysis.data.residency import cluster_arrays
from corewatt.analysis.data.rest import Rest, judge_rest
from corewatt.analysis.stats.fitting import Flags, Floats, Integers
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording


@dataclass(frozen=True)
class Samples:
    """In time order, and NaN where unknown. Arrays, since a study may hold thousands of short logs."""

    number: Integers
    segment: Integers
    start_s: Floats
    elapsed_s: Floats
    end_s: Floats
    power: Power
    #: Total active residency, with a column for each tier, fastest first.
    by_tier_pct: Floats
    total_active_pct: Floats
    gpu_active_pct: Floats

    @cached_property
    def rest(self) -> Rest:
        return judge_rest(self.power, self.elapsed_s, self.by_tier_pct, self.total_active_pct)

    @property
    def quiet(self) -> Flags:
        return self.rest.quiet


@remembered.for_each_recording
def samples_of(recording: Recording) -> Samples:
    names = ["sample", "segment", "start_s", "elapsed_s", "gpu_active_pct"]
    stored = recording.arrays("samples", [*names, *(rail.column for rail in RAILS.values())])
    stored = {name: values[stored["elapsed_s"] > 0] for name, values in stored.items()}
    by_tier = _tier_residency(recording, stored["sample"])
    total = by_tier.sum(axis=1) if by_tier.shape[1] else np.full(len(by_tier), np.nan)
    return Samples(
        stored["sample"],
        stored["segment"],
        stored["start_s"],
        stored["elapsed_s"],
        stored["start_s"] + stored["elapsed_s"],
        judge_power(recording, stored),
        by_tier,
        total,
        stored["gpu_active_pct"],
    )


def read_samples(recording: Recording) -> pd.DataFrame:
    """`samples_of`, as a table. `power_mw` is the total, and `sample` the sample's number."""
    samples = samples_of(recording)
    plain = ["segment", "start_s", "elapsed_s", "end_s", "total_active_pct", "gpu_active_pct"]
    of_each_sample = {} if samples.power.burst_s else samples.power.rails
    power = {rail.column: of_each_sample.get(rail, np.nan) for rail in RAILS.values()}
    return pd.DataFrame(
        {"sample": samples.number}
        | {name: getattr(samples, name) for name in plain}
        | power
        | {
            "quiet": samples_of(recording.whole).quiet[
                np.isin(samples_of(recording.whole).number, samples.number)
            ]
        }
        | {"power_mw": samples.power.total_mw, "cpu_power_mw": samples.power.cpu_mw}
    )


def power_of(recording: Recording) -> Power:
    return samples_of(recording).power


def with_energy(recordings: Sequence[Recording], rail: Rail | None) -> tuple[list[Recording], list[Notice]]:
    """The recordings that give an energy on that rail, or on any, and the reason for each of the others."""
    usable, reasons = [], []
    by_rails: dict[str, list[str]] = {}
    for recording in recordings:
        power = power_of(recording.whole)
        if power.on(rail).scope:
            usable.append(recording)
        elif rail and power.rails:
            by_rails.setdefault(", ".join(each.name for each in power.rails), []).append(recording.name)
        elif power.problem:
            reasons.append(power.problem)
    if rail:
        reasons += [_no_such_rail(rail, names, known) for known, names in by_rails.items()]
    return usable, reasons


def _no_such_rail(rail: Rail, names: list[str], known: str) -> Notice:
    lack = f"no sound {rail.title} power"
    if len(names) == 1:
        message = f"{names[0]} has {lack}. Its rails are: {known}."
    else:
        message = f"{counted(len(names), 'input')} have {lack}: {listed(names)}. Their rails are: {known}."
    return Notice("no-such-rail", message)


def with_cpu_power(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Notice]]:
    """The recordings whose CPU power can be fitted, and the reason for each of the others."""
    problems = {each: power_of(each).problem for each in recordings}
    return [each for each in problems if not problems[each]], list(filter(None, problems.values()))


def _tier_residency(recording: Recording, numbers: Integers) -> Floats:
    """Never a sum over only some of a tier's clusters."""
    clusters = cluster_arrays(recording)
    known = np.isin(clusters["sample"], numbers) & np.isfinite(clusters["tier"])
    tiers, column = np.unique(clusters["tier"][known], return_inverse=True)
    cell = np.searchsorted(numbers, clusters["sample"][known]) * len(tiers) + column
    size = len(numbers) * len(tiers)
    sums = np.bincount(cell, clusters["total_active_pct"][known], size)
    return np.where(np.bincount(cell, minlength=size) > 0, sums, np.nan).reshape(len(numbers), len(tiers))
