"""A run's own CPU energy, and the whole machine's to set beside it."""

import pandas as pd

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.data.cost import read_costs
from corewatt.analysis.data.own_counters import ENERGY, own_estimates, with_own_counters
from corewatt.analysis.stats import fitting
from corewatt.collector.store.recording import Recording

MACHINE = "machine_cpu_energy_j"


def with_energies(recordings: list[Recording], runs: pd.DataFrame) -> pd.DataFrame:
    runs = with_own_counters(recordings, runs)
    if ENERGY not in runs:
        return runs
    costs = read_costs(recordings).table.set_index(["input", "run"])
    return runs.join(costs.cpu_energy_j.rename(MACHINE), on=["input", "run"])


def estimates(repeats: pd.DataFrame) -> dict[str, Estimate]:
    found = own_estimates(repeats)
    if ENERGY in found:
        found["own_energy_per_loop_j"] = fitting.mean((repeats[ENERGY] / repeats.loops).dropna(), "J")
        if len(machine_j := repeats[MACHINE].dropna()):
            found[MACHINE] = fitting.mean(machine_j, "J")
    return found
