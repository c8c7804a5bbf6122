"""Pairs of cluster frequency and total active residency, and which of them a fit may use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis import fitting
from corewatt.analysis.steady import steady_stretches
from corewatt.analysis.timed_runs import other_power_modes
from corewatt.analysis.trials import TIMED_ROLES, read_trials
from corewatt.analysis.windows import covered, inside, read_windows, stretch_members, touching
from corewatt.collector.errors import UsageError
from corewatt.collector.store.recording import Recording

#: Why a window is left out. The first that applies is the one counted.
REASONS = {
    "missing": "lack a figure",
    "low_residency": "have too low a residency",
    "high_residency": "have too high a residency",
    "suspect": "contradict their own cores",
    "zero_frequency": "report 0 MHz",
    "partly_idle": "are partly idle",
    "warm_up": "belong to a warm-up",
    "outlier": "are gross outliers",
}
KEPT = "kept"
#: Loads whose starts, and whose ends, are further apart than this make a mountain.
_STAGGER_S = 0.3


@dataclass(frozen=True)
class Filter:
    min_residency: float
    max_residency: float | None
    min_busy: float

    def __post_init__(self) -> None:
        if not 0 <= self.min_busy <= 100:
            raise UsageError(f"--min-busy is a percentage from 0 to 100, not {self.min_busy:g}.")
        if not 0 <= self.min_residency < np.inf:
            raise UsageError(f"--min-residency is a percentage from 0 up, not {self.min_residency:g}.")
        if self.max_residency is not None and not self.max_residency > self.min_residency:
            raise UsageError(
                f"--max-residency ({self.max_residency:g}) must be above --min-residency "
                f"({self.min_residency:g}). One busy core is 100."
            )

    def in_range(self, points: pd.DataFrame) -> "pd.Series[bool]":
        return points.total_active_pct.between(self.min_residency, self.max_residency or np.inf)

    def verdicts(self, points: pd.DataFrame) -> "pd.Series[str]":
        """For each point, `KEPT` or one of `REASONS`."""
        applies = {
            "missing": points.total_active_pct.isna()
            | points.freq_mhz.isna()
            | (points.active_pct.isna() & (self.min_busy > 0)),
            "low_residency": points.total_active_pct < self.min_residency,
            "high_residency": points.total_active_pct > (self.max_residency or np.inf),
            "suspect": points.suspect,
            "zero_frequency": points.freq_mhz <= 0,
            "partly_idle": points.active_pct < self.min_busy,
            "warm_up": points.warm_up,
        }
        names = [*REASONS, KEPT]
        codes = np.select(list(applies.values()), [names.index(name) for name in applies], len(REASONS))
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)), index=points.index)


def read_points(recordings: Sequence[Recording]) -> pd.DataFrame:
    """One row for each cluster and window, in time order, with what was running.

    `input`, `repeat` and `trial` number the units over all the recordings. `threads` is known only in the
    steady windows of a single load. `side` is 1 on the way up a mountain, −1 on the way down, else 0.
    `mode` is as `other_power_modes` gives it.
    """
    columns = ["sample", "tier", "freq_mhz", "active_pct", "total_active_pct", "suspect"]
    points = pd.concat(
        [
            each.read("clusters", columns).join(_running(each), on="sample", how="inner").assign(input=number)
            for number, each in enumerate(recordings)
        ],
        ignore_index=True,
    )
    return points.drop(columns="power_mode").assign(
        suspect=points.suspect.eq(True),
        mode=other_power_modes(points.power_mode).astype("category"),
        workload=points.workload.astype("category"),
        repeat=points.groupby(["input", "repeat"]).ngroup(),
        trial=points.groupby(["input", "trial"]).ngroup(),
        busy_cores=(points.total_active_pct / 100).round(),
    )


def units(points: pd.DataFrame) -> dict[str, fitting.Integers]:
    """What may count as independent, best first. A recording without repeats is one repeat."""
    return {
        "repeats": points.repeat.to_numpy(),
        "trials": points.trial.to_numpy(),
        "blocks": fitting.blocks(len(points)),
    }


def _running(recording: Recording) -> pd.DataFrame:
    windows, trials = read_windows(recording), read_trials(recording)
    trials = trials[trials.role != "idle"]
    # A load says more than the mark around it, so it is painted last.
    trials = trials.iloc[np.argsort(trials.role.isin(TIMED_ROLES), kind="stable")].reset_index(drop=True)
    kernels = [" + ".join(dict.fromkeys(each.split(" + "))) for each in trials.kernel.fillna("")]
    named = pd.Series(kernels, dtype=object).where(lambda kernel: ~kernel.isin(["", "command"]), trials.label)
    demoted = np.array(["demote=" in str(each) for each in trials.spec], dtype=bool)
    trials["qos"] = trials.qos.mask(demoted)
    trials["workload"] = [
        f"{name}, demoted" if lowered else f"{name}, QoS {qos:.0f}" if qos < 33 else name
        for name, qos, lowered in zip(named, trials.qos, demoted, strict=True)
    ]
    owner, position = stretch_members(*touching(windows, trials.start_s, trials.end_s))
    painted = np.full(len(windows), -1)
    painted[position] = owner
    carried = ["workload", "qos", "threads", "repeat", "trial", "power_mode"]
    running = trials[carried].reindex(painted).reset_index(drop=True)

    single = steady_stretches(recording, windows).query("loads == 1")
    steady = covered(len(windows), [single["first"].to_numpy(), single["stop"].to_numpy()])
    warm_ups = trials[trials.role == "warmup"]
    mountains = trials[
        (trials.loads > 1)
        & np.array([" + " not in each for each in kernels], dtype=bool)
        & trials.qos.notna()
        & (trials.all_start_s - trials.start_s > _STAGGER_S)
        & (trials.end_s - trials.all_end_s > _STAGGER_S)
        & (trials.all_start_s < trials.all_end_s)
    ]
    up = covered(len(windows), inside(windows, mountains.start_s, mountains.all_start_s))
    down = covered(len(windows), inside(windows, mountains.all_end_s, mountains.end_s))
    return running.assign(
        # A window between runs shares the drift of the run before it.
        repeat=running.repeat.astype(float).ffill().bfill().fillna(0),
        trial=running.trial.astype(float).ffill().bfill().fillna(0),
        power_mode=running.power_mode.astype(object)
        .ffill()
        .bfill()
        .fillna(recording.machine.power_mode or "unknown"),
        threads=running.threads.where(steady),
        warm_up=covered(len(windows), touching(windows, warm_ups.start_s, warm_ups.end_s)),
        side=up.astype(np.int8) - down.astype(np.int8),
    ).set_index(windows["sample"])
