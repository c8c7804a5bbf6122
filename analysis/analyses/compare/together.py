"""The CPU and the GPU at work together, and what each costs the other."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.compare.contrasts import sample_mean
from corewatt.analysis.analyses.compare.sentences import MOST_SENTENCES
from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.throttling import GPU_BUSY_MW
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.result import Finding, GroupResult
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import mean
from corewatt.analysis.stats.stretches import known_values
from corewatt.analysis.text import gigahertz, number

GROUP = "CPU and GPU together"
_GPU_BUSY_PCT = 50.0
_FEWEST_SAMPLES = 5
_UNITS = {
    key: Quantity.of(key).unit
    for key in ("power_mw", "cpu_power_mw", "gpu_power_mw", "freq_mhz", "gpu_freq_mhz")
}


def together(condition: Condition) -> list[GroupResult]:
    """From trials that pair the `gpu` load with others, else from samples in which both were busy."""
    runs = _loads_paired(condition) if len(condition.trials) else None
    if runs is None or runs.empty:
        return _from_samples(condition)
    paired = condition.trials[condition.trials.trial.isin(runs.trial)]
    groups = [
        _from_trials(condition, str(name), rows, runs)
        for name, rows in paired.groupby("workload", sort=False)
    ]
    return [group for group in groups if group.estimates]


def _loads_paired(condition: Condition) -> pd.DataFrame:
    """The runs of the trials that pair the `gpu` load with others."""
    runs = condition.recording.alone.every_run
    runs = runs[runs.trial.isin(condition.trials.trial[condition.trials.role == "load"])]
    on_gpu = runs.kernel == "gpu"
    return runs[runs.trial.isin(runs.trial[on_gpu]) & runs.trial.isin(runs.trial[~on_gpu])]


def _from_samples(condition: Condition) -> list[GroupResult]:
    samples = condition.samples
    gpu_busy = (samples["gpu_active_pct"] >= _GPU_BUSY_PCT) & ~(samples["gpu_power_mw"] < GPU_BUSY_MW)
    both = ~np.isnan(samples["freq_mhz"]) & gpu_busy
    if not condition.whole or both.sum() < _FEWEST_SAMPLES:
        return []
    means = {
        name: sample_mean(known, unit).bounded(most=known.max())
        for name, unit in _UNITS.items()
        if len(known := known_values(samples[name][both]))
    }
    means["seconds"] = Estimate(samples["elapsed_s"][both].sum(), unit="s")
    details = {"side": condition.name}
    return [GroupResult(f"{condition.name}: {GROUP}", both.sum(), estimates=means, details=details)]


def _from_trials(condition: Condition, workload: str, rows: pd.DataFrame, runs: pd.DataFrame) -> GroupResult:
    known = {name: rows[name].dropna() for name in _UNITS}
    estimates = {name: mean(values, _UNITS[name]) for name, values in known.items() if len(values)}
    own = runs[runs.trial.isin(rows.trial)]
    rates = own.bytes.astype(float).fillna(own.loops.astype(float)) / own.seconds
    for part, chosen in [("cpu", own.kernel != "gpu"), ("gpu", own.kernel == "gpu")]:
        titles = own.title[chosen].unique()
        alone = condition.trials.rate[condition.trials.title == titles[0]].dropna()
        if len(titles) == 1 and alone.sum() > 0 and rates[chosen].notna().all():
            estimates[f"{part}_speed_ratio"] = mean(rates[chosen]).over(mean(alone), "×")
    details = {"side": condition.name, "workload": workload}
    return GroupResult(
        f"{condition.name}: {GROUP} ({workload})", len(rows), estimates=estimates, details=details
    )


def findings(groups: Sequence[GroupResult]) -> Iterator[Finding]:
    question = "What happens when the CPU and the GPU work at once?"
    caveat = "Short runs cannot show what heat does to both over minutes."
    for group in groups[:MOST_SENTENCES]:
        yield Finding(_sentence(group), "cpu-gpu", [], caveat, question, "cpu-gpu")


def _sentence(group: GroupResult) -> str:
    found = group.estimates
    parts = []
    for unit, power, frequency in [
        ("CPU", "cpu_power_mw", "freq_mhz"),
        ("GPU", "gpu_power_mw", "gpu_freq_mhz"),
    ]:
        facts = [f"drew {number(found[power].value / 1000, 3)} W"] if power in found else ["ran"]
        if frequency in found:
            facts.append(f"at {gigahertz(found[frequency].value)}")
        if speed := found.get(f"{unit.lower()}_speed_ratio"):
            facts.append(f"({speed.value:.0%} of its speed alone)")
        parts.append(f"the {unit} {' '.join(facts)}")
    return f"With both busy in {group.details['side']}, {' and '.join(parts)}."
