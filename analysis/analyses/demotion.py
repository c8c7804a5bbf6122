"""Where threads run before a demotion to the background, during it, and once they are restored."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import with_threads_and_qos
from corewatt.analysis.dataset.needs import FINISHED_LOADS
from corewatt.analysis.dataset.phases import SETTLE_S
from corewatt.analysis.dataset.placements import read_placements, slow_share_pct
from corewatt.analysis.dataset.samples import tier_residency
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.rows import Bar, row_chart
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.means import mean
from corewatt.analysis.stats.stretches import inside, stretch_means, stretch_sums
from corewatt.analysis.text import joined, watts
from corewatt.collector.model.errors import Notice

_PHASES = ("before", "demoted", "restored")
_UNITS = {"slow_pct": "%", "power": "mW", "delay": "s"}
#: A share of time on the slowest cores above this means that the threads live there.
_MOSTLY_PCT = 50


@analysis(
    "Demotion to the background",
    needs=[FINISHED_LOADS],
    record_with="corewatt sweep demotion -o REC",
    method=(
        "Each load with demote= is cut into the time before, while demoted and after restore=. For each part "
        "it gives the share of time on the slowest cores (from the threads' own record, or else from the "
        "whole machine's residency), CPU power, and how long the threads took to move. Intervals are over "
        "runs."
    ),
    estimates={
        "PHASE_slow_pct": "Share of time on the slowest cores: before, demoted or restored",
        "PHASE_power": "CPU power in that phase",
        "PHASE_delay": "The time until the median thread had moved",
    },
    charts={
        "cores": "Time on the slowest cores, around a demotion",
        "power": "CPU power around a demotion",
    },
)
def demotion(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """The move to the slowest cores and back, when running threads are demoted and restored."""
    data = Dataset.of(inputs)
    runs = data.finished_loads
    runs = runs[runs.demote_s < runs.seconds]
    if runs.empty:
        raise MissingDataError("No load was demoted while it ran.")
    runs = runs.assign(load=with_threads_and_qos(runs))
    table = pd.concat(_phases(own, data[own.input.iloc[0]]) for _, own in runs.groupby("input"))
    groups = [_group(str(load), own) for load, own in table.groupby("load")]
    if table.slow_pct.isna().all():
        message = "The recording does not show two kinds of core, so there is no move between them to follow."
        groups[0].warnings.append(Notice("missing-data", message))

    def bars(quantity: str) -> list[Bar]:
        named = ((group, phase, f"{phase}_{quantity}") for group in groups for phase in _PHASES)
        return [
            (g.group, phase.capitalize(), g.estimates[name])
            for g, phase, name in named
            if name in g.estimates
        ]

    charts = [
        *row_chart(
            "cores",
            "Time on the slowest cores, around a demotion",
            "Time on the slowest cores (%)",
            bars("slow_pct"),
            form="bars",
        ),
        *row_chart(
            "power", "CPU power around a demotion", Quantity.of("cpu_power_mw"), bars("power"), form="bars"
        ),
    ]
    shown = table[["load", "run", "phase", "start_s", "end_s", *_UNITS]].reset_index(drop=True)
    shown = shown.rename(columns={"power": "cpu_power_mw", "delay": "delay_s"})
    # A load that began on the fastest cores has the most to show.
    telling = sorted(groups, key=lambda group: group.values.get("before_slow_pct", np.inf))
    return Result(groups, shown, charts, [finding for group in telling for finding in _findings(group)])


def _phases(runs: pd.DataFrame, recording: Input) -> pd.DataFrame:
    """A row for each run and phase, with the quantities of `_UNITS`, NaN where unknown."""
    restored_s = np.fmin(runs.start_s + runs.restore_s, runs.end_s)
    edges = [runs.start_s, runs.start_s + runs.demote_s, restored_s, runs.end_s]
    phases = pd.concat(
        runs[["load", "run", "alone"]].assign(phase=phase, start_s=start_s, end_s=end_s)
        for phase, start_s, end_s in zip(_PHASES, edges, edges[1:], strict=False)
    ).sort_values(["run", "start_s"], ignore_index=True)
    phases = phases[phases.end_s > phases.start_s]
    settled = phases.assign(start_s=phases.start_s + SETTLE_S)
    samples = recording.sound_samples
    span = inside(samples, settled.start_s, settled.end_s)
    # The machine's power and residency are this load's only while it is alone.
    phases = phases.assign(power=np.where(phases.alone, stretch_means(samples.cpu_power_mw, *span), np.nan))
    if len(recording.kinds) < 2:
        return phases.assign(slow_pct=np.nan, delay=np.nan)
    by_tier = tier_residency(recording, samples["sample"].to_numpy())
    slow, total = (stretch_sums(np.nansum(each, axis=1), *span) for each in (by_tier[:, -1:], by_tier))
    by_residency = 100 * slow / np.where(phases.alone & (total > 0), total, np.nan)
    by_threads = slow_share_pct(recording, settled)
    return phases.assign(
        slow_pct=np.where(np.isnan(by_threads), by_residency, by_threads), delay=_delays(phases, recording)
    )


def _delays(phases: pd.DataFrame, recording: Input) -> "pd.Series[float]":
    """From the order to the arrival of a thread that had to move, as the median over those threads."""
    orders = phases.loc[phases.phase != "before", ["run", "phase", "start_s", "end_s"]].reset_index()
    stays = orders.merge(read_placements(recording), on="run", suffixes=("", "_stay"))
    stays = stays[(stays.end_s_stay > stays.start_s - SETTLE_S) & (stays.start_s_stay < stays.end_s)]
    there = (stays.tier == max(recording.kinds)) == (stays.phase == "demoted")
    arrivals = (
        stays[there].assign(delay=stays.start_s_stay - stays.start_s).groupby(["index", "thread"]).delay.min()
    )
    return arrivals[arrivals > -SETTLE_S].clip(lower=0).groupby("index").median().astype(float)


def _group(load: str, phases: pd.DataFrame) -> GroupResult:
    estimates = {
        f"{phase}_{quantity}": mean(values, unit).bounded(most=100 if unit == "%" else np.inf)
        for quantity, unit in _UNITS.items()
        for phase in _PHASES
        if len(values := phases.loc[phases.phase == phase, quantity].dropna())
    }
    return GroupResult(load, int((phases.phase == "demoted").sum()), estimates=estimates)


def _levels(group: GroupResult, quantity: str) -> dict[str, float]:
    named = {phase: group.estimates.get(f"{phase}_{quantity}") for phase in _PHASES}
    return {phase: estimate.value for phase, estimate in named.items() if estimate}


def _findings(group: GroupResult) -> Iterator[Finding]:
    if share := _levels(group, "slow_pct"):
        slow = {phase: value > _MOSTLY_PCT for phase, value in share.items()}
        if all(slow.values()):
            verdict = "stayed on the slowest cores" + (", also once restored" if "restored" in slow else "")
        elif slow.get("demoted"):
            verdict = "moved to the slowest cores" + (" and back" if slow.get("restored") is False else "")
        else:
            verdict = "did not move to the slowest cores"
        yield Finding(
            f"Once demoted, the threads of {group.group} {verdict}.",
            "cores",
            [f"Their time there was {joined(f'{value:.0f}% {phase}' for phase, value in share.items())}."],
            "Demotion is what `taskpolicy -b` does.",
            "What happens to a running process that is sent to the background?",
            "demotion",
        )
    if power := _levels(group, "power"):
        levels = joined(f"{watts(mw)} {phase}" for phase, mw in power.items())
        yield Finding(f"For {group.group}, CPU power was {levels}.", "power")
