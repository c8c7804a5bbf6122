"""Each trial's power, frequency and residency while its load was steady."""

import numpy as np
import pandas as pd

from corewatt.analysis.data.cost import read_costs
from corewatt.analysis.data.phases import steady_stretches
from corewatt.analysis.data.residency import BUSY_PCT, cluster_arrays
from corewatt.analysis.data.samples import read_samples
from corewatt.analysis.data.stretches import stretch_means
from corewatt.analysis.stats.fitting import Floats, Integers
from corewatt.collector.store.recording import Recording

STEADY = [
    "power_mw",
    "cpu_power_mw",
    "gpu_power_mw",
    "ane_power_mw",
    "package_power_mw",
    "gpu_freq_mhz",
    "freq_mhz",
    "total_active_pct",
]


def read_speeds(recording: Recording) -> pd.DataFrame:
    """`read_samples`, with the GPU, thermal pressure, and the fastest cores' `freq_mhz` and `busy_pct`.

    Those two cover only the clusters that were busy, and are NaN where none was.
    """
    samples = read_samples(recording)
    extra = recording.read("samples", ["sample", "gpu_freq_mhz", "thermal_pressure"])
    samples = samples.join(extra.set_index("sample"), on="sample")
    freq_mhz, busy_pct = _fastest_cores(recording, samples["sample"].to_numpy())
    gpu_freq_mhz = samples.gpu_freq_mhz.where(samples.gpu_active_pct > 0)
    return samples.assign(gpu_freq_mhz=gpu_freq_mhz, freq_mhz=freq_mhz, busy_pct=busy_pct)


def _fastest_cores(recording: Recording, numbers: Integers) -> tuple[Floats, Floats]:
    clusters = cluster_arrays(recording)
    sound = (clusters["freq_mhz"] > 0) & np.isfinite(clusters["total_active_pct"]) & ~clusters["suspect"]
    kept = sound & (clusters["tier"] == 0) & np.isin(clusters["sample"], numbers)
    position = np.searchsorted(numbers, clusters["sample"][kept])

    def summed(values: Floats) -> Floats:
        return np.bincount(position, np.nan_to_num(values[kept]), len(numbers)).astype(float)

    total_pct = summed(clusters["total_active_pct"])
    busy = (total_pct >= BUSY_PCT) & (summed(clusters["active_pct"]) >= BUSY_PCT)
    busy_pct = np.where(busy, total_pct, np.nan)
    # A cluster that threads leave or join part-way through a sample still ran them at full speed.
    return summed(clusters["freq_mhz"] * clusters["total_active_pct"]) / busy_pct, busy_pct


def steady_trials(recording: Recording, samples: pd.DataFrame) -> pd.DataFrame:
    """`steady_stretches` that ran to their end, with `STEADY` as means over the steady samples.

    `workload` is what must be equal for two trials to be compared. `rate` is loops or bytes a second.
    """
    # Phases go by residency alone here: a fall in power under the same load is what throttling looks like.
    by_load = samples.assign(power_mw=np.nan) if samples.total_active_pct.notna().any() else samples
    trials = steady_stretches(recording, by_load)
    trials = trials[trials.finished]
    first, stop = trials["first"], trials["stop"]
    has_ends = ~trials.role.isin(["declared", "detected"])
    costs = read_costs([recording]).table.set_index("trial")
    seconds = (trials.end_s - trials.start_s).where(has_ends)
    work = trials.bytes.astype(float).fillna(trials.loops.astype(float))
    mostly_busy = stretch_means(samples.freq_mhz.notna(), first, stop) >= 0.5
    found = trials.assign(
        **{name: stretch_means(samples[name], first, stop) for name in [*STEADY, "busy_pct"]},
        workload=trials.title.where(trials.role == "load").astype(object).fillna(trials.label),
        power_mode=trials.power_mode.astype(object).fillna(recording.machine.power_mode or "unknown"),
        seconds=seconds,
        rate=(work / seconds.where(seconds > 0)).where(trials.trial_runs == 1),
        energy_j=trials.trial.map(costs.energy_j.where(~costs.incomplete)).astype(float).where(has_ends),
    )
    return found.assign(freq_mhz=found.freq_mhz.where(mostly_busy))
