"""What is set side by side: a recording, or the part of it that ran in one power mode."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.run_energy import trial_energy
from corewatt.analysis.steady import steady_stretches
from corewatt.analysis.windows import power_scope, read_windows, stretch_means
from corewatt.analysis.wording import brief
from corewatt.collector.store.recording import Recording

#: A cluster's frequency says something of the load only while it is this busy.
BUSY_PCT = 90.0
LEVELS = ["power_mw", "cpu_power_mw", "gpu_power_mw", "gpu_freq_mhz", "freq_mhz", "total_active_pct"]
_MODES = {"low": "Low Power mode", "automatic": "Automatic mode", "high": "High Power mode"}


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    recording: Recording
    power_mode: str | None
    power_scope: str | None
    #: All the recording's windows, as `read_levels` gives them.
    windows: pd.DataFrame
    #: This side's rows of `observations`.
    trials: pd.DataFrame
    #: Whether the recording has no other side.
    whole: bool


def read_levels(recording: Recording) -> pd.DataFrame:
    """`read_windows`, with the GPU, thermal pressure, and the fastest cores' `freq_mhz` and `busy_pct`.

    Those two cover only the clusters that were busy, and are NaN where none was.
    """
    extra = recording.read("samples", ["sample", "gpu_power_mw", "gpu_freq_mhz", "thermal_pressure"])
    clusters = recording.read(
        "clusters", ["sample", "tier", "freq_mhz", "active_pct", "total_active_pct", "suspect"]
    )
    busy = clusters[(clusters.tier == 0) & (clusters.freq_mhz > 0) & ~clusters.suspect.eq(True)].dropna(
        subset="total_active_pct"
    )
    # A cluster that threads leave or join part-way through a window still ran them at full speed.
    by_sample = busy.assign(weighted=busy.freq_mhz * busy.total_active_pct).groupby("sample")
    sums = by_sample[["weighted", "total_active_pct", "active_pct"]].sum()
    sums = sums[(sums.total_active_pct >= BUSY_PCT) & ~(sums.active_pct < BUSY_PCT)]
    fastest = pd.DataFrame(
        {"freq_mhz": sums.weighted / sums.total_active_pct, "busy_pct": sums.total_active_pct}
    )
    windows = read_windows(recording).join(extra.set_index("sample"), on="sample").join(fastest, on="sample")
    return windows.assign(gpu_freq_mhz=windows.gpu_freq_mhz.where(windows.gpu_active_pct > 0))


def observations(recording: Recording, windows: pd.DataFrame) -> pd.DataFrame:
    """`steady_stretches` that ran to their end, with `LEVELS` as means over the steady windows.

    `workload` is what must be equal for two trials to be compared. `rate` is loops or bytes a second.
    """
    # Phases go by residency alone here: a fall in power under the same load is what throttling looks like.
    by_load = windows.assign(power_mw=np.nan) if windows.total_active_pct.notna().any() else windows
    trials = steady_stretches(recording, by_load)
    trials = trials[~trials.interrupted.eq(True) & ~trials.failed.eq(True)]
    first, stop = trials["first"], trials["stop"]
    timed = trials.role.isin(["load", "command", "mark"])
    energy = trial_energy(recording, windows).table.set_index("trial")
    seconds = (trials.end_s - trials.start_s).where(timed)
    work = trials.bytes.astype(float).fillna(trials.loops.astype(float))
    mostly_busy = stretch_means(windows.freq_mhz.notna(), first, stop) >= 0.5
    found = trials.assign(
        **{name: stretch_means(windows[name], first, stop) for name in [*LEVELS, "busy_pct"]},
        workload=trials.spec.where(trials.role == "load")
        .map(brief, "ignore")
        .astype(object)
        .fillna(trials.label),
        power_mode=trials.power_mode.astype(object).fillna(recording.machine.power_mode or "unknown"),
        seconds=seconds,
        rate=(work / seconds.where(seconds > 0)).where(trials.loads == 1),
        energy_j=trials.trial.map(energy.energy_j.where(~energy.incomplete)).astype(float).where(timed),
    )
    return found.assign(freq_mhz=found.freq_mhz.where(mostly_busy))


def read_sides(recordings: Sequence[Recording]) -> list[Side]:
    """In the order given, and within a recording Automatic first, since the first is the reference."""
    sides = []
    for recording, name in zip(recordings, _distinct_names(recordings), strict=True):
        windows = read_levels(recording)
        trials = observations(recording, windows)
        modes = sorted(trials.power_mode.unique(), key=lambda mode: (mode != "automatic", mode != "low"))
        scope = power_scope(recording)
        if len(modes) < 2:
            mode = modes[0] if modes else recording.machine.power_mode
            sides.append(Side(name, recording, mode, scope, windows, trials, whole=True))
            continue
        for mode in modes:
            title = _MODES.get(mode, f"{mode} mode")
            title = f"{name} in {title}" if len(recordings) > 1 else title
            own = trials[trials.power_mode == mode]
            sides.append(Side(title, recording, mode, scope, windows, own, whole=False))
    return sides


def _distinct_names(recordings: Sequence[Recording]) -> list[str]:
    """Its chip, where that tells a recording from the others, and else its file's name."""
    chips = [each.machine.chip or each.machine.model for each in recordings]
    mixed = len({each.simulated for each in recordings}) > 1
    names = [
        "simulated " * (mixed and each.simulated) + chip
        if chip and len(chips) > 1 and chips.count(chip) == 1
        else each.name
        for each, chip in zip(recordings, chips, strict=True)
    ]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]
