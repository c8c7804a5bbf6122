"""A condition's estimates, and its signs that heat or a power cap held the fastest cores or the GPU back."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.throttling.findings import fall_finding, sign_finding
from corewatt.analysis.analyses.throttling.searches import TOO_BRIEF, Slowdown, searches, slowdown
from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.residency import BUSY_PCT
from corewatt.analysis.dataset.throttling import Stretch, is_hot
from corewatt.analysis.result import Finding, GroupResult
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.falls import FEWEST_SAMPLES
from corewatt.analysis.stats.means import mean
from corewatt.analysis.stats.stretches import Columns, Flags, covered, rows_at
from corewatt.analysis.text import gigahertz, number
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

#: Every core busy leaves a chip above this share of its top step: 85% on the M4 Pro, 94% on the M1.
_HELD = 0.8
#: Loads this close to the highest power are at it. A cap is two of them this far apart in frequency.
_AT_THE_TOP, _OTHER_FREQUENCY = 0.04, 0.05


@dataclass
class Limits:
    condition: Condition
    group: GroupResult
    slowdowns: list[Slowdown] = field(default_factory=list)
    #: Thermal pressure, a cap or a low frequency. Each is a warning too.
    signs: list[Finding] = field(default_factory=list)
    #: The stretches that were searched.
    stretches: list[Stretch] = field(default_factory=list)

    def add_sign(self, sign: Notice) -> None:
        self.group.warnings.append(sign)
        # Among power modes, a low frequency is what was asked for.
        self.signs.append(
            sign_finding(sign.message, leads=self.condition.whole or sign.code == "thermal-pressure")
        )


def limits(condition: Condition) -> Limits | None:
    """None where nothing was busy, and thermal pressure was not raised."""
    every, by_unit = condition.stretches, searches(condition)
    steady = rows_at(every, ~np.isnan(every["freq_mhz"]) & (every["stop"] - every["first"] >= FEWEST_SAMPLES))
    steady_count = len(steady["first"])
    stretches = [stretch for search in by_unit for stretch in search.stretches]
    slowdowns = [largest for search in by_unit if (largest := slowdown(condition, search))]
    group = GroupResult(f"{condition.name}: limits", len(stretches) or steady_count)
    limited = Limits(condition, group, slowdowns, stretches=stretches)
    if stretches:
        group.estimates["throttled_stretches"] = Estimate(sum(stretch.throttled for stretch in stretches))
    for largest in slowdowns:
        if not largest.stretch.doubt:
            group.estimates |= _estimates(largest)
        if largest.stretch.throttled:
            group.warnings.append(Notice("throttling", fall_finding(largest).headline))
    _thermal_pressure(condition, limited)
    if steady_count:
        _ceiling(condition, steady, limited)
    if not steady_count and not by_unit and not limited.signs:
        return None
    unsearched = {search.unit: search.unsearched for search in by_unit if search.unsearched}
    group.details = {
        "side": condition.name,
        "searched": {search.unit: len(search.stretches) for search in by_unit if search.stretches},
        "not_searched": unsearched if by_unit else {"its cores": TOO_BRIEF},
        "dipped": [
            search.unit
            for search in by_unit
            if any(stretch.dipped for stretch in search.stretches if not stretch.fall)
        ],
        "falls": [_details(largest) for largest in slowdowns if largest.stretch.throttled],
    }
    return limited


def _estimates(largest: Slowdown) -> dict[str, Estimate]:
    (before_mhz, after_mhz), (before_mw, after_mw) = largest.freq_mhz, largest.power_mw
    if largest.stretch.in_power:
        estimates = {
            "power_fall_mw": Estimate(largest.fall.size, unit="mW"),
            "power_fall_at_s": Estimate(largest.onset_s, unit="s"),
        }
    else:
        estimates = {
            "frequency_fall_mhz": Estimate(largest.fall.size, unit="MHz"),
            "fall_at_s": Estimate(largest.onset_s, unit="s"),
            "freq_before_mhz": Estimate(before_mhz, unit="MHz"),
            "freq_after_mhz": Estimate(after_mhz, unit="MHz"),
            "lowest_freq_mhz": Estimate(largest.lowest_mhz, unit="MHz"),
        }
    if np.isfinite(before_mw + after_mw):
        estimates["power_before_mw"] = Estimate(before_mw, unit="mW")
        estimates["power_after_mw"] = Estimate(after_mw, unit="mW")
    if largest.speed_lost:
        estimates["speed_lost_pct"] = Estimate(100 * largest.speed_lost[0], unit="%")
    return {largest.unit.prefix + name: estimate for name, estimate in estimates.items()}


def _details(largest: Slowdown) -> dict[str, object]:
    return {
        "unit": largest.unit.name,
        "is_gpu": largest.unit.prefix == "gpu_",
        "onset_s": largest.onset_s,
        "before_mhz": largest.fall.before,
        "after_mhz": largest.fall.after,
        "recovered": largest.fall.recovered,
        "speed_lost_by": largest.speed_lost and largest.speed_lost[1],
    }


def _within(condition: Condition, stretches: Columns) -> Flags:
    """Which of its samples lie in those stretches."""
    return covered(len(condition.samples["sample"]), [stretches["first"], stretches["stop"]])


def _lowest_mhz(condition: Condition, stretches: Columns) -> float:
    return float(np.nanmin(condition.samples["freq_mhz"][_within(condition, stretches)]))


def _thermal_pressure(condition: Condition, limited: Limits) -> None:
    samples = condition.samples
    known = pd.notna(samples["thermal_pressure"]) & (
        condition.whole or _within(condition, condition.stretches)
    )
    if not known.any():
        return
    raised = known & is_hot(samples)
    share_pct = 100 * samples["elapsed_s"][raised].sum() / samples["elapsed_s"][known].sum()
    limited.group.estimates["thermal_pressure_pct"] = Estimate(share_pct, unit="%")
    if raised.any():
        first_s, levels = samples["start_s"][raised][0], dict.fromkeys(samples["thermal_pressure"][raised])
        limited.group.estimates["thermal_pressure_at_s"] = Estimate(first_s, unit="s")
        message = (
            f"Thermal pressure in {condition.name} was {' or '.join(levels)} "
            f"for {number(share_pct, 3)}% of the time, first at {first_s:.1f} s."
        )
        limited.add_sign(Notice("thermal-pressure", message))


def _ceiling(condition: Condition, steady: Columns, limited: Limits) -> None:
    """`steady` has the condition's stretches in which the fastest cores were busy."""
    fastest = [cluster for cluster in condition.recording.topology if cluster.tier == 0]
    steps = [step for cluster in fastest for step in cluster.steps_mhz]
    if not steps:
        return
    top_mhz, estimates = max(steps), limited.group.estimates
    # Under light work a low frequency is thrift, not a limit.
    heavy = steady["busy_pct"] >= BUSY_PCT * min(len(cluster.cpus) for cluster in fastest)
    held = heavy & (steady["freq_mhz"] < _HELD * top_mhz)
    estimates["lowest_busy_freq_pct"] = Estimate(100 * _lowest_mhz(condition, steady) / top_mhz, unit="%")
    at_top = held & (steady["power_mw"] >= (1 - _AT_THE_TOP) * np.nanmax(steady["power_mw"], initial=0))
    lowest, highest = (
        steady["freq_mhz"][at_top].min(initial=np.inf),
        steady["freq_mhz"][at_top].max(initial=0),
    )
    if highest >= (1 + _OTHER_FREQUENCY) * lowest:
        cap = estimates["power_cap_mw"] = mean(steady["power_mw"][at_top], "mW")
        message = (
            f"Power in {condition.name} looks capped at {cap}: {at_top.sum()} stretches reached that and no "
            f"more, while the fast cores gave way to means of {lowest / 1000:.2f} to {gigahertz(highest)}."
        )
        limited.add_sign(Notice("power-cap", message))
    elif held.any() and "frequency_fall_mhz" not in estimates:
        message = (
            f"In {held.sum()} of {counted(len(held), 'busy stretch')} of {condition.name} the fast cores "
            f"averaged under {_HELD:.0%} of their top {gigahertz(top_mhz)}, and went as low as "
            f"{gigahertz(_lowest_mhz(condition, rows_at(steady, held)))}. Low Power mode, a power cap or "
            "heat can each do that."
        )
        limited.add_sign(Notice("frequency-held", message))
