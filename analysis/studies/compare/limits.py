"""Signs that heat or a power cap held the fastest cores back."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corewatt.analysis.core.result import Estimate, GroupResult, number
from corewatt.analysis.data.steady import BUSY_PCT
from corewatt.analysis.data.stretches import covered
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.compare.conditions import Condition
from corewatt.analysis.studies.compare.contrasts import sample_mean
from corewatt.collector.model.errors import Notice

_FEWEST_SAMPLES = 5
#: A fall in frequency counts from this share, if residency stayed within the next.
_FALL, _SAME_LOAD = 0.05, 0.05
#: Every core busy leaves a chip above this share of its top step: 85% on the M4 Pro, 94% on the M1.
_HELD = 0.8
#: Loads this close to the highest power are at it. A cap is two of them this far apart in frequency.
_AT_THE_TOP, _OTHER_FREQUENCY = 0.04, 0.05


@dataclass
class Limits:
    estimates: dict[str, Estimate] = field(default_factory=dict)
    #: Each is a finding too.
    signs: list[Notice] = field(default_factory=list)


def limits(condition: Condition) -> GroupResult | None:
    """None where the condition has neither a busy stretch nor raised thermal pressure to judge by."""
    stretches = condition.trials[
        condition.trials.freq_mhz.notna()
        & (condition.trials["stop"] - condition.trials["first"] >= _FEWEST_SAMPLES)
    ]
    found = Limits()
    _thermal_pressure(condition, found)
    if len(stretches):
        _falls(condition, stretches, found)
        _ceiling(condition, stretches, found)
    if stretches.empty and not found.signs:
        return None
    details = {"side": condition.name}
    return GroupResult(
        f"{condition.name}: limits", len(stretches), None, found.estimates, found.signs, details
    )


def _thermal_pressure(condition: Condition, found: Limits) -> None:
    samples = condition.samples
    if not condition.whole:
        samples = samples[
            covered(len(samples), [condition.trials["first"].to_numpy(), condition.trials["stop"].to_numpy()])
        ]
    known = samples.dropna(subset="thermal_pressure")
    if known.empty:
        return
    raised = known[known.thermal_pressure.str.lower() != "nominal"]
    share_pct = 100 * raised.elapsed_s.sum() / known.elapsed_s.sum()
    found.estimates["thermal_pressure_pct"] = Estimate(share_pct, unit="%")
    if len(raised):
        found.signs.append(
            Notice(
                "thermal-pressure",
                f"Thermal pressure in {condition.name} was {' or '.join(raised.thermal_pressure.unique())} "
                f"for {number(share_pct, 3)}% of the time, first at {raised.start_s.iloc[0]:.1f} s.",
            )
        )


def _falls(condition: Condition, stretches: pd.DataFrame, found: Limits) -> None:
    busy = condition.samples[["start_s", "freq_mhz", "busy_pct"]].to_numpy()
    falls = []
    for first, stop in zip(stretches["first"], stretches["stop"], strict=True):
        samples = busy[first:stop]
        samples = samples[np.isfinite(samples[:, 1])]
        if (split := _lasting_fall(samples[:, 1], samples[:, 2])) is not None:
            before, after = (sample_mean(pd.Series(part), "MHz") for part in np.split(samples[:, 1], [split]))
            falls.append((fitting.difference(before, after), before, after, samples[split, 0]))
    found.estimates["throttled_stretches"] = Estimate(len(falls))
    if not falls:
        return
    fall, before, after, onset_s = max(falls, key=lambda each: each[0].value)
    found.estimates |= {"frequency_fall_mhz": fall, "fall_at_s": Estimate(onset_s, unit="s")}
    found.signs.append(
        Notice(
            "throttling",
            f"Frequency fell under a constant load in {len(falls)} of {len(stretches)} busy stretches of "
            f"{condition.name}, as it does in throttling: at most from {before.value:.0f} to "
            f"{after.value:.0f} MHz, at {onset_s:.1f} s.",
        )
    )


def _lasting_fall(mhz: fitting.Floats, busy_pct: fitting.Floats) -> int | None:
    """The split that best explains the frequencies as a high level and then a low one, if it is clear."""
    count = len(mhz)
    splits = np.arange(_FEWEST_SAMPLES, count - _FEWEST_SAMPLES + 1)
    if not len(splits):
        return None
    excess = np.cumsum(mhz - mhz.mean())[splits - 1]
    split = int(splits[np.argmax(excess / np.sqrt(splits * (count - splits)))])
    before, after = mhz[:split], mhz[split:]
    fall = np.median(before) - np.median(after)
    # Bursty work swings by more than `_FALL` from sample to sample, and that is no throttling.
    scatter = max(np.median(np.abs(part - np.median(part))) for part in (before, after))
    same_load = abs(busy_pct[split:].mean() / busy_pct[:split].mean() - 1) <= _SAME_LOAD
    return split if same_load and fall >= max(_FALL * before.mean(), 4 * scatter) else None


def _ceiling(condition: Condition, stretches: pd.DataFrame, found: Limits) -> None:
    fastest = [cluster for cluster in condition.recording.topology if cluster.tier == 0]
    steps = [step for cluster in fastest for step in cluster.steps_mhz]
    if not steps:
        return
    top_mhz = max(steps)
    # Under light work a low frequency is thrift, not a limit.
    heavy = stretches.busy_pct >= BUSY_PCT * min(len(cluster.cpus) for cluster in fastest)
    held = stretches[heavy & (stretches.freq_mhz < _HELD * top_mhz)]
    found.estimates["lowest_busy_freq_pct"] = Estimate(100 * stretches.freq_mhz.min() / top_mhz, unit="%")
    at_top = held[held.power_mw >= (1 - _AT_THE_TOP) * stretches.power_mw.max()]
    lowest, highest = at_top.freq_mhz.min(), at_top.freq_mhz.max()
    if highest >= (1 + _OTHER_FREQUENCY) * lowest:
        cap = found.estimates["power_cap_mw"] = fitting.mean(at_top.power_mw, "mW")
        message = (
            f"Power in {condition.name} looks capped at {cap}: {len(at_top)} stretches reached that and no "
            f"more, while the fast cores gave way to between {lowest:.0f} and {highest:.0f} MHz."
        )
        found.signs.append(Notice("power-cap", message))
    elif len(held):
        message = (
            f"In {len(held)} of {len(stretches)} busy stretches of {condition.name} the fast cores stayed "
            f"under {_HELD:.0%} of their top {top_mhz:.0f} MHz, as low as {held.freq_mhz.min():.0f} MHz. "
            "Low Power mode, a power cap or heat can each do that."
        )
        found.signs.append(Notice("frequency-held", message))
