"""The idle baseline: what the machine draws when it does none of the work."""

from dataclasses import dataclass

import numpy as np

from corewatt.analysis.core.result import Estimate
from corewatt.analysis.data.runs import LOG
from corewatt.analysis.data.samples import Samples
from corewatt.analysis.data.spans import ALIGNMENT_S, Spans
from corewatt.analysis.data.stretches import covered, inside, touching
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.fitting import Flags, Floats, Integers

_FEWEST_SAMPLES = 2


@dataclass(frozen=True)
class Baseline:
    power_mw: Estimate
    #: `idle runs`, `quiet samples` or `samples between runs`.
    source: str
    #: Positions among the whole recording's samples.
    positions: Integers

    def mean_of(self, values: Floats) -> float | None:
        """The idle level of another series, such as one rail."""
        known = values[self.positions][np.isfinite(values[self.positions])]
        return float(known.mean()) if len(known) else None


def idle_baseline(samples: Samples, spans: Spans, power_mw: Floats) -> Baseline | None:
    """Mean power in idle runs, else in quiet samples clear of any run, else between timed runs."""
    count, idle = len(power_mw), spans[spans.role == "idle"]
    working, timed = spans[~np.isin(spans.role, ["idle", "declared", LOG])], spans[spans.timed]

    def clear_of(runs: Spans) -> Flags:
        near = touching(samples, runs.whole_start_s - ALIGNMENT_S, runs.whole_end_s + ALIGNMENT_S)
        return np.isfinite(power_mw) & ~covered(count, near)

    # Beside a change of level, a sample that looks quiet may hold the first or last of the work.
    padded = np.pad(samples.quiet, 1, constant_values=True)
    settled = padded[:-2] & padded[1:-1] & padded[2:]
    candidates = {
        "idle runs": clear_of(timed) & covered(count, inside(samples, idle.whole_start_s, idle.whole_end_s)),
        "quiet samples": clear_of(working) & (samples.quiet if spans.timed.any() else settled),
        "samples between runs": clear_of(working) & spans.timed.any(),
    }
    for source, chosen in candidates.items():
        if chosen.sum() >= _FEWEST_SAMPLES:
            return Baseline(
                fitting.bounded(fitting.serial_mean(power_mw[chosen], "mW")), source, np.flatnonzero(chosen)
            )
    return None
