"""The table of trials with their cost: time, energy on each rail, and idle power."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.core.wording import listed
from corewatt.analysis.data.energy import joules, span_energy
from corewatt.analysis.data.idle import Baseline, idle_baseline
from corewatt.analysis.data.rails import RAILS
from corewatt.analysis.data.samples import Samples, power_of, samples_of
from corewatt.analysis.data.spans import Spans
from corewatt.analysis.data.trials import every_trial
from corewatt.analysis.stats import fitting
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording


@dataclass(frozen=True)
class Costs:
    recordings: Sequence[Recording]
    #: `read_trials`, with the columns of `span_energy`, `mean_power_mw`, `idle_power_mw`, `idle_source`, and
    #: each rail's energy. What is unknown is NaN.
    table: pd.DataFrame
    #: One for each input.
    baselines: list[Baseline | None]

    def estimates(self, rows: pd.DataFrame, inputs: Sequence[int]) -> dict[str, Estimate]:
        """Means over `rows`, which are repeats of one thing from those inputs. The unknown are left out."""
        found = {"seconds": fitting.bounded(fitting.mean(rows.seconds, "s"))}
        known = rows.dropna(subset="energy_j")
        if len(known):
            found["mean_power_mw"] = fitting.bounded(fitting.mean(known.mean_power_mw, "mW"))
            found["energy_j"] = fitting.bounded(fitting.mean(known.energy_j, "J"))
        if len(known := known.dropna(subset="net_energy_j")):
            found["net_energy_j"] = fitting.mean(known.net_energy_j, "J")
            # The baseline's error is common to all the repeats, so their scatter does not show it.
            margin_j = float(joules(self.idle_margin_mw(inputs), known.seconds.mean()))
            found["net_energy_j"] = fitting.difference(
                found["net_energy_j"], Estimate(0, -margin_j, margin_j)
            )
        return found

    def idle_margin_mw(self, inputs: Sequence[int]) -> float:
        """The least certain baseline stands for them all."""
        levels = [baseline.power_mw for index in inputs if (baseline := self.baselines[index])]
        return max((each.high - each.value for each in levels if each.high is not None), default=0.0)

    def caveats(self, rows: pd.DataFrame) -> list[Notice]:
        """Why these rows have no energy, no net energy, or less certain energy."""
        inputs = rows.input.unique().tolist()
        found = [problem for index in inputs if (problem := power_of(self.recordings[index].whole).problem)]
        if found:
            return found
        if incomplete := rows.incomplete.sum():
            message = (
                f"{incomplete} of {len(rows)} runs include time with no power reading. Nothing is "
                "integrated over it: a timed run is left out, and any other counts its measured seconds."
            )
            found.append(Notice("energy-gap", message))
        if shared := rows.shared_sample.sum():
            message = (
                f"{shared} of {len(rows)} runs share a sample with other work, and its energy is "
                "split by time. Leave two idle samples between runs."
            )
            found.append(Notice("shared-window", message))
        if never_idle := [self.recordings[index].name for index in inputs if not self.baselines[index]]:
            message = (
                f"There is no idle stretch in {listed(never_idle)}, and so no energy net of idle. Record a "
                "second or two of quiet around the work, as `corewatt measure` does."
            )
            found.append(Notice("no-idle-baseline", message))
        return found


def read_costs(recordings: Sequence[Recording]) -> Costs:
    """A selection chooses trials. Their edge samples and idle baseline come from the whole recording."""
    trials = every_trial(recordings)
    spans, starts = Spans.of(trials), np.searchsorted(trials.input, np.arange(len(recordings) + 1))
    parts, baselines = [], []
    for recording, first, stop in zip(recordings, starts, starts[1:], strict=False):
        samples, own = samples_of(recording.whole), spans[first:stop]
        baselines.append(idle_baseline(samples, own, samples.power.total_mw))
        parts.append(_cost(samples, own, baselines[-1]))
    table = trials.assign(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    table["mean_power_mw"] = 1000 * table.energy_j / table.seconds
    return Costs(recordings, table[table.chosen].reset_index(drop=True), baselines)


def _cost(samples: Samples, spans: Spans, baseline: Baseline | None) -> dict[str, NDArray[Any]]:
    count, idle_mw = len(spans.role), baseline.power_mw.value if baseline else None
    found = span_energy(samples, spans, samples.power.total_mw, idle_mw)
    found["idle_power_mw"] = np.full(count, idle_mw, float)
    found["idle_source"] = np.full(count, baseline.source if baseline else None, object)
    for rail in RAILS.values():
        found[rail.energy] = np.full(count, np.nan)
        if (power_mw := samples.power.rails.get(rail)) is not None:
            rail_idle_mw = baseline.mean_of(power_mw) if baseline else None
            found[rail.energy] = span_energy(samples, spans, power_mw, rail_idle_mw)["energy_j"]
    return found
