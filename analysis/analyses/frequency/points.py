"""Pairs of cluster frequency and total active residency, and which of them a fit may use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import other_power_modes, with_lowered_qos
from corewatt.analysis.dataset.phases import load_stretches
from corewatt.analysis.dataset.residency import cluster_names
from corewatt.analysis.dataset.running import in_warm_up, touched_by
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import blocks
from corewatt.analysis.stats.stretches import Integers, covered, inside
from corewatt.collector.model.errors import UsageError

#: Why a sample is left out. The first that applies is the one counted.
REASONS = [
    "missing",
    "low_residency",
    "high_residency",
    "suspect",
    "zero_frequency",
    "partly_idle",
    "warm_up",
    "outlier",
]
KEPT = "kept"
_VERDICTS = pd.CategoricalDtype([*REASONS, KEPT])
#: Further than this from a whole number of cores, a sample holds a change of load.
WHOLE_CORES_PCT = 15.0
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

    @property
    def description(self) -> str:
        """Completes "the samples ..."."""
        busy = "throughout" if self.min_busy >= 99 else f"for at least {self.min_busy:g}% of the time"
        return f"in which a cluster was busy {busy}" if self.min_busy else "with a residency in range"

    def in_range(self, points: pd.DataFrame) -> "pd.Series[bool]":
        return points.total_active_pct.between(self.min_residency, self.max_residency or np.inf)

    def verdicts(self, points: pd.DataFrame) -> "pd.Series[str]":
        """For each point, `KEPT` or one of `REASONS`."""
        total_pct, active_pct, freq_mhz = (
            points[name].to_numpy(float) for name in ("total_active_pct", "active_pct", "freq_mhz")
        )
        applies = {
            "missing": np.isnan(total_pct)
            | np.isnan(freq_mhz)
            | (np.isnan(active_pct) & (self.min_busy > 0)),
            "low_residency": total_pct < self.min_residency,
            "high_residency": total_pct > (self.max_residency or np.inf),
            "suspect": points.suspect.to_numpy(),
            "zero_frequency": freq_mhz <= 0,
            "partly_idle": active_pct < self.min_busy,
            "warm_up": points.warm_up.to_numpy(),
        }
        codes = np.select(list(applies.values()), [REASONS.index(name) for name in applies], len(REASONS))
        return pd.Series(pd.Categorical.from_codes(codes, dtype=_VERDICTS), index=points.index)


def read_points(data: Dataset) -> pd.DataFrame:
    """One row for each cluster and sample, in time order, with what was running.

    `input`, `repeat` and `trial` number the units over all the recordings. `threads` is known only in the
    steady samples of a single load. `direction` is 1 on the way up a mountain, −1 on the way down, else 0.
    `mode` is as `other_power_modes` gives it.
    """
    parts = [
        _as_reported(each)
        .join(_running(each, data.trials[data.trials.input == number]), on="sample", how="inner")
        .assign(input=number)
        for number, each in enumerate(data)
    ]
    points = pd.concat(parts, ignore_index=True)
    return points.assign(
        power_mode=points.power_mode.astype("category"),
        mode=other_power_modes(points.power_mode).astype("category"),
        workload=points.workload.astype("category"),
        label=points.label.astype("category"),
        repeat=points.groupby(["input", "repeat"]).ngroup(),
        trial=points.groupby(["input", "trial"]).ngroup(),
        busy_cores=(points.total_active_pct / 100).round(),
    )


def _as_reported(recording: Input) -> pd.DataFrame:
    """So that a flagged point is counted under its own reason."""
    clusters = recording.sound_clusters
    steps = np.array(
        [(min(each.steps_mhz, default=0), max(each.steps_mhz, default=np.inf)) for each in recording.topology]
    )
    lowest_mhz, top_mhz = steps.reshape(-1, 2)[clusters.cluster.to_numpy()].T
    return pd.DataFrame(
        {
            **{name: clusters[name] for name in ("sample", "tier", "suspect")},
            "cluster": cluster_names(recording),
            "freq_mhz": clusters["reported_mhz"],
            "active_pct": np.where(clusters["suspect"], 100.0, clusters["active_pct"]),
            "total_active_pct": clusters["reported_total_pct"],
            "lowest_mhz": lowest_mhz,
            "top_mhz": top_mhz,
        }
    )


def within_steps(level: Estimate, points: pd.DataFrame) -> Estimate:
    return level.bounded(points.lowest_mhz.min(), points.top_mhz.max())


def units(points: pd.DataFrame) -> dict[str, Integers]:
    """What may count as independent, best first. A recording without repeats is one repeat."""
    return {
        "repeats": points.repeat.to_numpy(),
        "trials": points.trial.to_numpy(),
        "blocks": blocks(len(points)),
    }


def _running(recording: Input, trials: pd.DataFrame) -> pd.DataFrame:
    samples = recording.sound_samples
    trials = rows_of(trials, (trials.role != "idle") & ((trials.role != LOG) | trials.threads.notna()))
    # A load says more than the mark around it, so it is painted last.
    trials = rows_of(trials, np.argsort(trials.timed.to_numpy(), kind="stable")).reset_index(drop=True)
    trials["workload"] = pd.Series(with_lowered_qos(trials), dtype=object)
    trials["qos"] = trials.qos.mask(trials.demoted)
    one_kernel = np.array([len({load.kernel for load in loads}) <= 1 for loads in trials.loads], dtype=bool)
    carried = ["workload", "label", "qos", "threads", "repeat", "trial", "power_mode"]
    running = trials[carried].reindex(touched_by(samples, trials)).reset_index(drop=True)

    # A log's own phases belong to no run, so they are not looked for.
    single = load_stretches(recording) if len(trials) else trials.assign(first=0, stop=0)
    single = single[(single.trial_runs == 1) & single.threads.notna()]
    steady = covered(len(samples), [single["first"].to_numpy(int), single["stop"].to_numpy(int)])
    # Marks within a command, and a command around marks, may have the count that the other lacks.
    threads = single.threads.reset_index(drop=True).reindex(touched_by(samples, single)).to_numpy(float)
    series = single.series.reset_index(drop=True).reindex(touched_by(samples, single)).to_numpy(object)
    running["workload"] = running.workload.mask(running.threads.isna() & pd.notna(series), series)
    running["threads"] = running.threads.fillna(pd.Series(threads))
    mountains = trials[
        (trials.trial_runs > 1)
        & one_kernel
        & trials.qos.notna()
        & (trials.all_start_s - trials.start_s > _STAGGER_S)
        & (trials.end_s - trials.all_end_s > _STAGGER_S)
        & (trials.all_start_s < trials.all_end_s)
    ]
    up = covered(len(samples), inside(samples, mountains.start_s, mountains.all_start_s))
    down = covered(len(samples), inside(samples, mountains.all_end_s, mountains.end_s))
    return running.assign(
        # A sample between runs shares the drift of the run before it.
        repeat=running.repeat.astype(float).ffill().bfill().fillna(0),
        trial=running.trial.astype(float).ffill().bfill().fillna(0),
        power_mode=running.power_mode.astype("string")
        .ffill()
        .bfill()
        .fillna(recording.machine.power_mode or "unknown")
        .astype(object),
        threads=running.threads.where(steady),
        warm_up=in_warm_up(recording),
        direction=up.astype(np.int8) - down.astype(np.int8),
    ).set_index(samples["sample"])
