"""Each sample's time, power and activity."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from corewatt.analysis.data.rails import RAILS, Power, judge_power
from corewatt.analysis.stats.fitting import Flags, Floats, Integers
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

#: A quiet machine has less than one core's worth of work, and little of it on the fastest cores or the GPU.
QUIET_TOTAL_PCT = 80.0
QUIET_FASTEST_PCT = 25.0
QUIET_GPU_PCT = 25.0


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
    quiet: Flags


_already_read: WeakKeyDictionary[Recording, Samples] = WeakKeyDictionary()


def samples_of(recording: Recording) -> Samples:
    if recording not in _already_read:
        _already_read[recording] = _read(recording)
    return _already_read[recording]


def read_samples(recording: Recording) -> pd.DataFrame:
    """`samples_of`, as a table. `power_mw` is the total, and `sample` the sample's number."""
    samples = samples_of(recording)
    plain = ["segment", "start_s", "elapsed_s", "end_s", "total_active_pct", "gpu_active_pct", "quiet"]
    power = {rail.column: samples.power.rails.get(rail, np.nan) for rail in RAILS.values()}
    return pd.DataFrame(
        {"sample": samples.number}
        | {name: getattr(samples, name) for name in plain}
        | power
        | {"power_mw": samples.power.total_mw, "cpu_power_mw": samples.power.cpu_mw}
    )


def power_of(recording: Recording) -> Power:
    return samples_of(recording).power


def with_sound_power(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Notice]]:
    """The recordings whose power can be used, and the reason for each of the others."""
    problems = {each: power_of(each).problem for each in recordings}
    return [each for each in problems if not problems[each]], list(filter(None, problems.values()))


def _read(recording: Recording) -> Samples:
    names = ["sample", "segment", "start_s", "elapsed_s", "gpu_active_pct"]
    stored = recording.arrays("samples", [*names, *(rail.column for rail in RAILS.values())])
    stored = {name: values[stored["elapsed_s"] > 0] for name, values in stored.items()}
    by_tier = _tier_residency(recording, stored["sample"])
    total = by_tier.sum(axis=1) if by_tier.shape[1] else np.full(len(by_tier), np.nan)
    fastest = by_tier[:, :1].sum(axis=1)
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
        (total < QUIET_TOTAL_PCT)
        & (fastest < QUIET_FASTEST_PCT)
        & ~(stored["gpu_active_pct"] >= QUIET_GPU_PCT),
    )


def _tier_residency(recording: Recording, numbers: Integers) -> Floats:
    """Never a sum over only some of a tier's clusters."""
    clusters = recording.arrays("clusters", ["sample", "tier", "total_active_pct"])
    known = np.isin(clusters["sample"], numbers) & np.isfinite(clusters["tier"])
    tiers, column = np.unique(clusters["tier"][known], return_inverse=True)
    cell = np.searchsorted(numbers, clusters["sample"][known]) * len(tiers) + column
    size = len(numbers) * len(tiers)
    sums = np.bincount(cell, clusters["total_active_pct"][known], size)
    return np.where(np.bincount(cell, minlength=size) > 0, sums, np.nan).reshape(len(numbers), len(tiers))
