"""The steady samples of each trial, or of each phase that change points reveal in a log."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.cost import read_costs
from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.energy import ALIGNMENT_S
from corewatt.analysis.dataset.power import COMBINED, RAILS
from corewatt.analysis.dataset.residency import BUSY_PCT
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES, LOG
from corewatt.analysis.dataset.samples import timed_columns
from corewatt.analysis.stats.change_points import level_starts
from corewatt.analysis.stats.stretches import (
    Columns,
    Flags,
    Floats,
    Integers,
    Table,
    inside,
    rows_at,
    stretch_means,
    stretch_sums,
)

#: Frequency ramps up for about this long after a load starts.
SETTLE_S = 0.1
_SHORTEST_PHASE = 3
#: Added before taking logarithms, so that the flicker of an idle machine is no change of level.
_FLOORS = {"total_active_pct": 100.0, "power_mw": 100.0}
#: So that a minor rail's flicker is no change either, this share of the total is added to each rail.
_MINOR_RAIL = 0.1
#: A rail's change by this much, as a logarithm, ends a phase even if the total holds.
_RAIL_STEP = 0.2
#: Neighbouring phases whose residency is this close are one load, seen at two levels of power.
_SAME_LOAD = 0.1
#: Residency within this of the log's background is no part of a declared load.
_HALF_A_CORE_PCT = 50.0


def detect_phases(samples: Table) -> pd.DataFrame:
    """Cut the samples into phases: `first`, `stop`, `start_s`, `end_s` and `state`.

    The state is `quiet`, `steady`, or `changing` for levels too short to count. No phase spans a gap.
    """
    return pd.DataFrame(_phases(samples))


def _phases(samples: Table) -> dict[str, NDArray[Any]]:
    count, after_gap = len(samples["sample"]), np.flatnonzero(_follows_gap(samples))
    first = np.union1d(_changes(samples), after_gap)
    stop = np.append(first[1:], count)[: len(first)]
    is_quiet = stretch_means(samples["quiet"], first, stop) > 0.5
    state = np.where(
        is_quiet, "quiet", np.where(stop - first >= min(_SHORTEST_PHASE, count), "steady", "changing")
    )
    new = (state != np.roll(state, 1)) | (state == "steady") | np.isin(first, after_gap)
    first, state = first[new], state[new]
    stop = np.append(first[1:], count)[: len(first)]
    return {
        "first": first,
        "stop": stop,
        "start_s": np.asarray(samples["start_s"])[first],
        "end_s": np.asarray(samples["end_s"])[stop - 1],
        "state": state,
    }


def steady_phases(samples: Table) -> Columns:
    """The steady ones of `detect_phases`, where `first` and `stop` leave out the samples at a change."""
    phases, count = _phases(samples), len(samples["sample"])
    phases["first"], phases["stop"] = _trimmed(phases["first"], phases["stop"], count)
    lasting = phases["stop"] - phases["first"] >= min(_SHORTEST_PHASE, count)
    return rows_at(phases, (phases["state"] == "steady") & lasting)


def steady_stretches(recording: Input, samples: Table | None = None) -> pd.DataFrame:
    """The rows of `read_trials`, less warm-ups and idle baselines, with the place of their steady samples.

    `first` and `stop` are positions in `read_samples`, and are equal for a trial too short to have any.
    A declared run gets its main phase. A recording without runs gets a row, of role `detected`, for each
    steady phase.
    """
    samples = recording.sample_columns if samples is None else samples
    trials = recording.alone.trials
    if len(trials) and (trials.role == LOG).all():
        phases = pd.DataFrame(dict(steady_phases(samples)))
        labels = [f"phase {number + 1}" for number in phases.index]
        of_the_log = trials.iloc[np.zeros(len(phases), int)].reset_index(drop=True)
        found = phases[["start_s", "end_s", "first", "stop"]]
        return of_the_log.assign(**found, trial=phases.index, role="detected", label=labels, name=labels)
    trials = rows_of(trials, ~trials.role.isin([*AUXILIARY_ROLES, LOG])).reset_index(drop=True)
    # Queued threads may never all run at once. The whole trial then stands in.
    together = trials.all_start_s < trials.all_end_s
    first, stop = inside(
        samples,
        trials.all_start_s.where(together, trials.start_s) + SETTLE_S,
        trials.all_end_s.where(together, trials.end_s) - ALIGNMENT_S,
    )
    if (declared := (trials.role == "declared").to_numpy()).any():
        first[declared], stop[declared] = _main_phase(pd.DataFrame(dict(samples)))
    return trials.assign(first=first, stop=stop)


def load_stretches(recording: Input) -> pd.DataFrame:
    """`steady_stretches`, where a log with a known number of threads is one declared load."""
    trials = recording.alone.trials
    if len(trials) and (trials.role == LOG).all() and trials.threads.notna().all():
        first, stop = _main_phase(recording.sound_samples)
        return trials.assign(role="declared", first=first, stop=stop)
    return steady_stretches(recording)


def load_span(samples: pd.DataFrame, first: int, stop: int) -> list[float]:
    """Start, end and summed thread time of the load around the steady samples, from residency alone.

    The span takes in one sample at rest on each side. All are NaN unless the log has both.
    """
    unknown = [np.nan] * 3
    residency, elapsed_s = samples.total_active_pct.to_numpy(), samples.elapsed_s.to_numpy()
    if stop <= first or np.isnan(residency).any():
        return unknown
    resting = residency < np.quantile(residency, 0.05) + _HALF_A_CORE_PCT
    before, after = np.flatnonzero(resting[:first]), stop + np.flatnonzero(resting[stop:])
    if not len(before) or not len(after) or resting[first:stop].mean() > 0.5:
        return unknown
    head, tail = before[-1], after[0] + 1
    extra = (residency - np.median(residency[resting]))[head:tail] / 100
    return [samples.start_s.iloc[head], samples.end_s.iloc[tail - 1], float(extra @ elapsed_s[head:tail])]


def _changes(samples: Table) -> Integers:
    """Where each level of residency and total power starts, and where a rail changes within one."""
    rails = [rail.column for rail in RAILS.values() if rail != COMBINED and rail.column in samples]
    columns = {name: np.asarray(samples[name], float) for name in [*_FLOORS, *rails]}

    def filled(name: str) -> Floats:
        values = columns[name]
        return np.maximum(
            pd.Series(values).ffill().bfill().to_numpy() if np.isnan(values).any() else values, 0
        )

    known = [name for name in _FLOORS if not np.isnan(columns[name]).all()]
    shape = len(known), len(columns["power_mw"])
    starts = level_starts(np.reshape([np.log(filled(name) + _FLOORS[name]) for name in known], shape).T)
    # Where one rail was chosen to stand for the total, the others are not wanted.
    if "power_mw" not in known or any(
        np.array_equal(columns[name], columns["power_mw"], equal_nan=True) for name in rails
    ):
        return starts
    floor_mw = _FLOORS["power_mw"] + _MINOR_RAIL * filled("power_mw")
    for name in rails:
        if not np.isnan(columns[name]).all():
            steps = _large_steps(np.log(filled(name) + floor_mw))
            # A change that falls within a sample may be placed on either side of it.
            starts = np.union1d(starts, steps[~np.isin(steps, [starts - 1, starts + 1])])
    return starts


def _large_steps(logarithms: Floats) -> Integers:
    """The ends of the lasting levels that differ much from the lasting level before or after them."""
    first = level_starts(logarithms[:, None])
    stop = np.append(first[1:], len(logarithms))
    first, stop = first[stop - first >= _SHORTEST_PHASE], stop[stop - first >= _SHORTEST_PHASE]
    is_large = np.abs(np.diff(stretch_means(logarithms, first, stop))) >= _RAIL_STEP
    return np.union1d(stop[:-1][is_large], first[1:][is_large])


def _follows_gap(samples: Table) -> Flags:
    segments, numbers = (np.diff(np.asarray(samples[name]), prepend=np.nan) for name in ("segment", "sample"))
    # A selection by label leaves holes within a segment.
    return np.asarray((segments != 0) | (numbers != 1))


def _trimmed(first: Integers, stop: Integers, count: int) -> tuple[Integers, Integers]:
    """Less the sample on each side of a change, which may hold some of both levels."""
    return first + (first > 0), stop - (stop < count)


def _main_phase(samples: pd.DataFrame) -> tuple[int, int]:
    """The steady phase that holds the most energy, with its neighbours at the same residency."""
    phases = detect_phases(samples)
    phases = phases[phases.state == "steady"]
    if phases.empty:
        return 0, 0
    activity = samples.total_active_pct if samples.total_active_pct.notna().any() else samples.power_mw
    level = stretch_means(activity, phases["first"], phases["stop"])
    # A Mac at rest may show 150% of residency, which in a long log outweighs the load. Its power does not.
    power = samples.power_mw if samples.power_mw.notna().any() else activity
    work = stretch_sums(power, phases["first"], phases["stop"])
    apart = phases["first"].to_numpy()[1:] - phases["stop"].to_numpy()[:-1] >= _SHORTEST_PHASE
    load = np.cumsum(np.append(False, apart | (np.abs(np.diff(level)) > _SAME_LOAD * level[1:])))
    main = phases[load == np.bincount(load, work).argmax()]
    first, stop = _trimmed(main["first"].to_numpy(), main["stop"].to_numpy(), len(samples))
    return int(first[0]), int(stop[-1])


STEADY = [
    "power_mw",
    "cpu_power_mw",
    "gpu_power_mw",
    "ane_power_mw",
    "package_power_mw",
    "gpu_freq_mhz",
    "freq_mhz",
    "total_active_pct",
]


def read_speeds(recording: Input) -> Columns:
    """The samples, with the GPU, thermal pressure, and the fastest cores' `freq_mhz` and `busy_pct`.

    Those two cover only the clusters that were busy, and are NaN where none was.
    """
    samples = recording.sample_columns
    stored = timed_columns(recording, ["gpu_freq_mhz", "thermal_pressure"])
    freq_mhz, busy_pct = _fastest_cores(recording, samples["sample"])
    return {
        **samples,
        "gpu_freq_mhz": np.where(samples["gpu_active_pct"] > 0, stored["gpu_freq_mhz"], np.nan),
        "thermal_pressure": stored["thermal_pressure"],
        "freq_mhz": freq_mhz,
        "busy_pct": busy_pct,
    }


def _fastest_cores(recording: Input, numbers: Integers) -> tuple[Floats, Floats]:
    clusters = recording.cluster_columns
    sound = (clusters["freq_mhz"] > 0) & np.isfinite(clusters["total_active_pct"]) & ~clusters["suspect"]
    kept = sound & (clusters["tier"] == 0) & np.isin(clusters["sample"], numbers)
    position = np.searchsorted(numbers, clusters["sample"][kept])

    def summed(values: Floats) -> Floats:
        return np.bincount(position, np.nan_to_num(values[kept]), len(numbers)).astype(float)

    total_pct = summed(clusters["total_active_pct"])
    busy = (total_pct >= BUSY_PCT) & (summed(clusters["active_pct"]) >= BUSY_PCT)
    busy_pct = np.where(busy, total_pct, np.nan)
    # A cluster that threads leave or join part-way through a sample still ran them at full speed.
    return summed(clusters["freq_mhz"] * clusters["total_active_pct"]) / busy_pct, busy_pct


def by_load(samples: Columns) -> Columns:
    """For phases that go by residency alone: a fall in power under one load is what throttling looks like."""
    if np.isnan(samples["total_active_pct"]).all():
        return samples
    return {**samples, "power_mw": np.full_like(samples["power_mw"], np.nan)}


def steady_means(samples: Columns, stretches: Table, names: Sequence[str]) -> dict[str, Floats]:
    """Over each stretch of `read_speeds`: the mean of each name. `freq_mhz` needs mostly busy cores."""
    first, stop = stretches["first"], stretches["stop"]
    means = {name: stretch_means(samples[name], first, stop) for name in names}
    mostly_busy = stretch_means(~np.isnan(samples["freq_mhz"]), first, stop) >= 0.5
    return means | {"freq_mhz": np.where(mostly_busy, means["freq_mhz"], np.nan)}


def steady_trials(recording: Input, samples: Columns) -> pd.DataFrame:
    """`steady_stretches` that ran to their end, with `STEADY` as means over the steady samples.

    `workload` is what must be equal for two trials to be compared. `rate` is loops or bytes a second.
    """
    trials = steady_stretches(recording, by_load(samples))
    trials = rows_of(trials, trials.finished)
    has_ends = ~trials.role.isin(["declared", "detected"])
    costs = read_costs(recording.alone).table.set_index("trial")
    seconds = (trials.end_s - trials.start_s).where(has_ends)
    work = trials.bytes.astype(float).fillna(trials.loops.astype(float))
    return trials.assign(
        **steady_means(samples, trials, [*STEADY, "busy_pct"]),
        workload=trials.title.where(trials.role == "load").astype(object).fillna(trials.label),
        power_mode=trials.power_mode.astype(object).fillna(recording.machine.power_mode or "unknown"),
        seconds=seconds,
        rate=(work / seconds.where(seconds > 0)).where(trials.trial_runs == 1),
        energy_j=trials.trial.map(costs.energy_j.where(~costs.incomplete)).astype(float).where(has_ends),
    )
