"""One row for each sampling window, with its power and activity, and sums over stretches of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corewatt.analysis.fitting import Floats, Integers
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

_RAILS = {"cpu_power_mw": "CPU", "gpu_power_mw": "GPU", "ane_power_mw": "ANE"}
_UNSOUND_POWER = ("zero-power", "bursty-power")

#: A quiet machine has less than one core's worth of work, and little of it on the fastest cores or the GPU.
QUIET_TOTAL_PCT = 80.0
QUIET_FASTEST_PCT = 25.0
QUIET_GPU_PCT = 25.0


def power_scope(recording: Recording) -> str | None:
    """What `power_mw` covers: `CPU + GPU + ANE`, those of them that were sampled, or `package`."""
    if recording.count("samples", "combined_power_mw"):
        return " + ".join(_RAILS.values())
    if recording.count("samples", "cpu_power_mw"):
        return " + ".join(name for rail, name in _RAILS.items() if recording.count("samples", rail))
    return "package" if recording.count("samples", "package_power_mw") else None


def power_problem(recording: Recording) -> Notice | None:
    """Why no power or energy can be given for this recording, if so."""
    for warning in recording.warnings:
        if warning.code in _UNSOUND_POWER:
            return Notice(
                warning.code, f"The power figures of {recording.name} are not used. {warning.message}"
            )
    if power_scope(recording) is None:
        return Notice(
            "no-power",
            f"{recording.name} reports neither CPU nor package power. On a Mac, record with "
            "`corewatt record`, or give powermetrics the cpu_power sampler.",
        )
    return None


def with_sound_power(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Notice]]:
    """The recordings whose power can be used, and the reason for each of the others."""
    problems = {each: power_problem(each) for each in recordings}
    return [each for each in problems if not problems[each]], list(filter(None, problems.values()))


def read_windows(recording: Recording) -> pd.DataFrame:
    """In time order: `sample`, `segment`, `start_s`, `end_s`, `elapsed_s`, and these, NaN where unknown:

    `power_mw` (see `power_scope`), `cpu_power_mw` (package power where that is all there is),
    `total_active_pct` (over all cores), `gpu_active_pct`, and `quiet`. Unsound power is all NaN.
    """
    times = ["sample", "segment", "start_s", "elapsed_s"]
    samples = recording.read(
        "samples", [*times, *_RAILS, "combined_power_mw", "package_power_mw", "gpu_active_pct"]
    )
    samples = samples[samples.elapsed_s > 0].reset_index(drop=True)
    if samples.cpu_power_mw.notna().any() or samples.combined_power_mw.notna().any():
        sampled = [rail for rail in _RAILS if rail == "cpu_power_mw" or samples[rail].notna().any()]
        power = samples.combined_power_mw.fillna(samples[sampled].sum(axis=1, skipna=False))
        cpu_power = samples.cpu_power_mw
    else:
        power = cpu_power = samples.package_power_mw
    sound = np.nan if any(each.code in _UNSOUND_POWER for each in recording.warnings) else 1.0
    by_tier = tier_residency(recording).reindex(samples["sample"]).reset_index(drop=True)
    total = by_tier.sum(axis=1, skipna=False, min_count=1).astype(float)
    fastest = by_tier.iloc[:, :1].sum(axis=1)
    return samples[[*times, "gpu_active_pct"]].assign(
        end_s=samples.start_s + samples.elapsed_s,
        power_mw=power * sound,
        cpu_power_mw=cpu_power * sound,
        total_active_pct=total,
        quiet=(total < QUIET_TOTAL_PCT)
        & (fastest < QUIET_FASTEST_PCT)
        & ~(samples.gpu_active_pct >= QUIET_GPU_PCT),
    )


def tier_residency(recording: Recording) -> pd.DataFrame:
    """Total active residency, indexed by sample, with a column for each tier, fastest first."""
    clusters = recording.read("clusters", ["sample", "tier", "total_active_pct"])
    grouped = clusters.groupby(["sample", "tier"]).total_active_pct
    return grouped.sum().where(grouped.count() == grouped.size()).unstack()


def stretch_sums(values: ArrayLike, first: ArrayLike, stop: ArrayLike) -> Floats:
    """The sum of `values[first:stop]` for each pair of positions, in one pass. NaN counts as nothing."""
    running = np.concatenate([[0.0], np.nancumsum(np.asarray(values, dtype=float))])
    sums: Floats = running[np.asarray(stop, dtype=int)] - running[np.asarray(first, dtype=int)]
    return sums


def stretch_means(values: ArrayLike, first: ArrayLike, stop: ArrayLike) -> Floats:
    """The mean of the known values in each stretch, or NaN."""
    known = stretch_sums(np.isfinite(np.asarray(values, dtype=float)), first, stop)
    return stretch_sums(values, first, stop) / np.where(known > 0, known, np.nan)


def stretch_members(first: ArrayLike, stop: ArrayLike) -> tuple[Integers, Integers]:
    """For every window of every stretch: the stretch's position, and the window's."""
    firsts = np.asarray(first, dtype=int)
    lengths = np.asarray(stop, dtype=int) - firsts
    owner = np.repeat(np.arange(len(firsts)), lengths)
    return owner, np.arange(lengths.sum()) + (firsts - (np.cumsum(lengths) - lengths))[owner]


def inside(windows: pd.DataFrame, start_s: ArrayLike, end_s: ArrayLike) -> tuple[Integers, Integers]:
    """First and stop positions of the windows that lie wholly within each span of time."""
    first = np.searchsorted(windows.start_s.to_numpy(), np.asarray(start_s, dtype=float) - 1e-6)
    stop = np.searchsorted(windows.end_s.to_numpy(), np.asarray(end_s, dtype=float) + 1e-6)
    return first, np.maximum(first, stop)


def touching(windows: pd.DataFrame, start_s: ArrayLike, end_s: ArrayLike) -> tuple[Integers, Integers]:
    """First and stop positions of the windows that overlap each span of time."""
    first = np.searchsorted(windows.end_s.to_numpy(), np.asarray(start_s, dtype=float) + 1e-6)
    stop = np.searchsorted(windows.start_s.to_numpy(), np.asarray(end_s, dtype=float) - 1e-6)
    return first, np.maximum(first, stop)


def covered(count: int, stretches: Sequence[Integers]) -> NDArray[np.bool_]:
    """Which of `count` windows lie in any stretch, given their first and stop positions."""
    first, stop = (np.bincount(edges, minlength=count + 1) for edges in stretches)
    return np.cumsum(first - stop)[:count] > 0


def pooled_kinds(recordings: Sequence[Recording]) -> dict[int, str]:
    """A label for each tier, fastest first. An OS update may rename a tier, which then reads `P/S`."""
    tiers = sorted({tier for recording in recordings for tier in recording.kinds})
    return {
        tier: "/".join(sorted({each.kinds[tier] for each in recordings if tier in each.kinds}))
        for tier in tiers
    }
