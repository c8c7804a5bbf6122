"""The idle baseline: what the machine draws when it does none of the work."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.energy import ALIGNMENT_S, total
from corewatt.analysis.dataset.power import Rail
from corewatt.analysis.dataset.rest import spike_mw, stretches_of, why_not_idle
from corewatt.analysis.inputs.machines import cores_by_tier
from corewatt.analysis.inputs.sheets import POWER
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import correlated_mean, mean
from corewatt.analysis.stats.stretches import (
    Columns,
    Flags,
    Floats,
    Integers,
    covered,
    inside,
    stretch_sums,
    touching,
)
from corewatt.collector.ingest.inputs import open_recording
from corewatt.collector.model.cells import why_no_count
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.table_files import ColumnChoice
from corewatt.collector.store.recording import Recording

#: An idle log, a pattern such as `"{model}/idle.txt"`, or a power with its unit, such as `"680mW"`.
Idle = str | os.PathLike[str] | Recording

_FEWEST_SAMPLES = 2
_NOWHERE = np.array([], np.int64)
#: Where nothing says what ran, a shorter lull may be only a pause in the work.
_SHORTEST_S = 2.0
#: One spike may multiply a baseline by this much at most.
_MOST_LIFT = 1.25


@dataclass(frozen=True)
class IdlePower:
    power_mw: Estimate
    #: `idle runs`, `quiet samples`, `samples between runs`, or `given`.
    source: str
    #: Positions among the whole recording's samples.
    positions: Integers

    #: Of an idle log that the user gave: the mean of each rail.
    rails_mw: Mapping[Rail, float] = field(default_factory=dict)
    #: How many samples were left out of the mean as spikes.
    spikes: int = 0

    def mean_of(self, values: Floats, rail: Rail | None = None) -> float | None:
        """The idle level of another series, such as one rail."""
        known = values[self.positions][np.isfinite(values[self.positions])]
        if len(known):
            return float(known.mean())
        return self.rails_mw.get(rail) if rail else None


def read_idle(idle: Idle, columns: ColumnChoice = None) -> Recording | float:
    """A power in mW, or the idle log."""
    if isinstance(idle, Recording):
        return idle
    if power := POWER.fullmatch(str(idle)):
        if not power[2]:
            raise UsageError(f"The idle power {idle} needs a unit: write {idle}mW or {idle}W.")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", power[1]):
            raise UsageError(f"In the idle power {idle}, {why_no_count(power[1])}")
        return float(power[1].replace(",", ".")) * (1 if power[2].lower() == "mw" else 1000)
    return open_recording(idle, columns=columns)


def require_same_machine(idle: Recording, runs: Recording) -> None:
    """Refuse an idle log that is known to come from elsewhere. What either does not state is passed over."""

    def facts(log: Recording) -> list[str | None]:
        cores = sum(cores_by_tier(log).values())
        kind = "a simulated machine" if log.simulated else "a real machine"
        return [kind, log.machine.chip, log.machine.model, f"a chip of {cores} cores" if cores else None]

    for of_idle, of_runs in zip(facts(idle), facts(runs), strict=True):
        if of_idle and of_runs and of_idle != of_runs:
            raise CorewattError(
                f"The idle log {idle.name} is from another machine than {runs.name}: {of_idle}, against "
                f"{of_runs}. Record one on the machine that did the runs, or give that machine's idle power, "
                "such as 680mW. A pattern or a run sheet's idle column can name one for each machine."
            )


def given_baseline(idle: Recording | float, scope: str | None, rail: Rail | None) -> IdlePower:
    """A power in mW, or that of an idle log. `scope` is what the runs' energy covers."""
    if not isinstance(idle, Recording):
        return IdlePower(Estimate(idle, unit="mW"), "given", _NOWHERE)
    log = Dataset([idle])[0]
    samples, power = log.sound_samples, log.power.on(rail)
    if power.scope is None or power.scope != scope:
        raise CorewattError(
            f"The idle log {idle.name} reports {power.scope or 'no'} power, and the runs {scope}. Record it "
            "with the same samplers, or give a power, such as 680mW."
        )
    if work := why_not_idle(samples, log.power):
        raise CorewattError(
            f"The idle log {idle.name} does not show a machine at rest: {work}. Record one while nothing "
            "runs, or give the power to take off, such as 680mW."
        )
    elapsed_s, known = samples.elapsed_s.to_numpy(), np.isfinite(power.summed_mw)
    # Where energy arrives in bursts, each burst is the energy of the samples before it.
    kept = known if power.burst_s else _without_spikes(power.summed_mw, known)
    rails_mw = {
        part: total(values[kept], elapsed_s[kept]).mean_mw
        for part, values in power.rails.items()
        if np.isfinite(values[kept]).any()
    }
    level = _level(total(power.summed_mw[kept], elapsed_s[kept]).mean_mw, power.summed_mw[known])
    return IdlePower(level, "given", _NOWHERE, rails_mw, int(known.sum() - kept.sum()))


def _without_spikes(power_mw: Floats, chosen: Flags) -> Flags:
    """The chosen samples, less each burst that alone would lift their mean by much.

    Bursts that keep coming are part of the background, and stay, since no one of them counts for much.
    """
    first, stop = stretches_of(chosen & (power_mw > spike_mw(float(np.median(power_mw[chosen])))))
    all_mw, count = power_mw[chosen].sum(), chosen.sum()
    others_mw = (all_mw - stretch_sums(power_mw, first, stop)) / (count - (stop - first))
    ruling = all_mw / count > _MOST_LIFT * others_mw
    return chosen & ~covered(len(chosen), [first[ruling], stop[ruling]])


def _level(mean_mw: float, readings_mw: Floats) -> Estimate:
    """With the error of all the readings, spikes included: the runs may have had such spikes too."""
    scatter = correlated_mean(readings_mw) if len(readings_mw) > _FEWEST_SAMPLES else mean(readings_mw)
    return Estimate(mean_mw, unit="mW", se=scatter.se, df=scatter.df).bounded()


def idle_baseline(samples: Columns, spans: Columns, power_mw: Floats) -> IdlePower | None:
    """Mean power in idle runs, else between timed runs, else where the machine is at rest."""
    idle, working, timed, at_rest = spans["idle"], spans["working"], spans["timed"], samples["at_rest"]
    count, start_s, end_s = len(power_mw), spans["whole_start_s"], spans["whole_end_s"]

    def clear_of(runs: Flags) -> Flags:
        near = touching(samples, start_s[runs] - ALIGNMENT_S, end_s[runs] + ALIGNMENT_S)
        return np.isfinite(power_mw) & ~covered(count, near)

    def candidates() -> Iterator[tuple[str, Flags]]:
        if idle.any():
            yield "idle runs", clear_of(timed) & covered(count, inside(samples, start_s[idle], end_s[idle]))
        if timed.any():
            # corewatt knows when the work ran, so what lies between is the background to it.
            yield "quiet samples", clear_of(working) & samples["low"]
            yield "samples between runs", clear_of(working)
        elif working.any() or samples["elapsed_s"][at_rest].sum() >= _SHORTEST_S:
            yield "quiet samples", clear_of(working) & at_rest

    for source, chosen in candidates():
        if chosen.sum() >= _FEWEST_SAMPLES:
            kept = _without_spikes(power_mw, chosen)
            level = _level(power_mw[kept].mean(), power_mw[chosen])
            return IdlePower(level, source, np.flatnonzero(kept), spikes=int(chosen.sum() - kept.sum()))
    return None
