"""The energy of each trial, gross and net of idle.

Every window that overlaps a trial counts whole, and idle power is taken off for the part outside it.
Weighting the edge windows by their overlap would read low, since nearly all their energy is the trial's.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from corewatt.analysis import fitting
from corewatt.analysis.fitting import Floats
from corewatt.analysis.result import Estimate
from corewatt.analysis.steady import ALIGNMENT_S
from corewatt.analysis.trials import TIMED_ROLES, read_trials
from corewatt.analysis.windows import (
    covered,
    inside,
    power_problem,
    read_windows,
    stretch_sums,
    touching,
)
from corewatt.analysis.wording import listed
from corewatt.collector.errors import Notice
from corewatt.collector.store.recording import Recording

_FEWEST_IDLE_WINDOWS = 2


@dataclass(frozen=True)
class Baseline:
    power_mw: Estimate
    #: `idle runs`, `quiet windows` or `windows between runs`.
    source: str
    #: Positions in `read_windows`.
    positions: fitting.Integers


def idle_baseline(windows: pd.DataFrame, trials: pd.DataFrame, column: str = "power_mw") -> Baseline | None:
    """Mean power in idle runs, else in quiet windows clear of any run, else between timed runs."""
    idle, working = trials[trials.role == "idle"], trials[~trials.role.isin(["idle", "declared"])]
    timed = working[working.role.isin(TIMED_ROLES)]

    def clear_of(runs: pd.DataFrame) -> "pd.Series[bool]":
        near = touching(windows, runs.start_s - ALIGNMENT_S, runs.end_s + ALIGNMENT_S)
        return windows[column].notna() & ~covered(len(windows), near)

    # Beside a change of level, a window that looks quiet may hold the first or last of the work.
    settled = (
        windows.quiet & windows.quiet.shift(1, fill_value=True) & windows.quiet.shift(-1, fill_value=True)
    )
    candidates = {
        "idle runs": clear_of(timed) & covered(len(windows), inside(windows, idle.start_s, idle.end_s)),
        "quiet windows": clear_of(working) & (windows.quiet if len(timed) else settled),
        "windows between runs": clear_of(working) & (len(timed) > 0),
    }
    for source, chosen in candidates.items():
        if chosen.sum() >= _FEWEST_IDLE_WINDOWS:
            power = fitting.bounded(fitting.serial_mean(windows[column][chosen], "mW"))
            return Baseline(power, source, np.flatnonzero(chosen))
    return None


def span_energy(
    windows: pd.DataFrame, spans: pd.DataFrame, power_mw: ArrayLike, idle_mw: float | None
) -> pd.DataFrame:
    """Apply the rule to `spans` (`start_s`, `end_s`, `role`), for any series of power over `windows`.

    Gives `seconds`, `energy_j`, `net_energy_j`, `windows`, and two flags. `shared_window`: other work
    shares an edge window, so that window is split by time instead, as all are without `idle_mw`.
    `incomplete`: part of the span has no power reading. A timed run then has no energy, since its work is
    known only whole; any other span has that of its measured seconds.
    """
    power = np.asarray(power_mw, dtype=float)
    start, end = spans.start_s.to_numpy(dtype=float), spans.end_s.to_numpy(dtype=float)
    first, stop = touching(windows, start, end)
    joules = stretch_sums(power * windows.elapsed_s, first, stop) / 1000
    seconds = stretch_sums(windows.elapsed_s.where(np.isfinite(power)), first, stop)
    shared = np.zeros(len(spans), dtype=bool)
    if len(windows):
        head, tail = np.minimum(first, len(windows) - 1), np.maximum(stop - 1, 0)
        working = spans[spans.role != "idle"]
        for edge, low, high in [
            (head, windows.start_s.to_numpy()[head], start),
            (tail, end, windows.end_s.to_numpy()[tail]),
        ]:
            outside_s = np.where((stop > first) & np.isfinite(power[edge]), np.maximum(high - low, 0), 0)
            crowded = (outside_s > 0) & (_busy_seconds(working, high) - _busy_seconds(working, low) > 1e-6)
            own_mw = np.nan_to_num(power[edge])
            joules -= outside_s * (own_mw if idle_mw is None else np.where(crowded, own_mw, idle_mw)) / 1000
            seconds -= outside_s
            shared |= crowded
    incomplete = (seconds < end - start - ALIGNMENT_S) | (seconds <= 0)
    unknown = (seconds <= 0) | (incomplete & spans.role.isin(TIMED_ROLES).to_numpy())
    joules = np.where(unknown, np.nan, np.maximum(joules, 0))
    slept_s = spans.slept_s.fillna(0).to_numpy(dtype=float) if "slept_s" in spans else 0
    seconds = np.where(incomplete & ~unknown, seconds, end - start - slept_s)
    found = {
        "seconds": seconds,
        "energy_j": joules,
        # Rounded to a nanojoule, so that idle less idle is 0 and not -1e-16.
        "net_energy_j": (joules - seconds * (np.nan if idle_mw is None else idle_mw) / 1000).round(9) + 0.0,
        "windows": stop - first,
        "shared_window": shared,
        "incomplete": incomplete,
    }
    return pd.DataFrame(found, index=spans.index)


def _busy_seconds(spans: pd.DataFrame, until_s: Floats) -> Floats:
    """The time up to each moment during which any of the spans was under way."""
    if spans.empty:
        return np.zeros_like(until_s)
    moments = np.concatenate([spans.start_s, spans.end_s])
    order = np.argsort(moments, kind="stable")
    under_way = np.cumsum(np.where(order < len(spans), 1, -1))[:-1] > 0
    busy = np.append(0, np.cumsum(np.diff(moments[order]) * under_way))
    return np.asarray(np.interp(until_s, moments[order], busy))


@dataclass(frozen=True)
class TrialEnergy:
    #: The columns of `read_trials` and `span_energy`, with `mean_power_mw`. Unknown energy is NaN.
    table: pd.DataFrame
    baseline: Baseline | None
    #: Why there is no energy at all, or no net energy.
    warnings: list[Notice]

    def estimates(self, rows: pd.DataFrame) -> dict[str, Estimate]:
        """Means over `rows` of the table, which are repeats of one thing. The unknown are left out."""
        found = {"seconds": fitting.bounded(fitting.mean(rows.seconds, "s"))}
        known = rows.dropna(subset="energy_j")
        if len(known):
            found["mean_power_mw"] = fitting.bounded(fitting.mean(known.mean_power_mw, "mW"))
            found["energy_j"] = fitting.bounded(fitting.mean(known.energy_j, "J"))
        # Of pooled recordings, some may have no baseline.
        if len(known := known.dropna(subset="net_energy_j")) and self.baseline:
            found["net_energy_j"] = fitting.mean(known.net_energy_j, "J")
            idle = self.baseline.power_mw
            if idle.high is not None:
                # The baseline's error is common to all the repeats, so their scatter does not show it.
                margin_j = (idle.high - idle.value) * known.seconds.mean() / 1000
                found["net_energy_j"] = fitting.difference(
                    found["net_energy_j"], Estimate(0, -margin_j, margin_j)
                )
        return found

    def caveats(self, rows: pd.DataFrame) -> list[Notice]:
        """`warnings`, and those that concern these rows."""
        found = list(self.warnings)
        if any(each.code != "no-idle-baseline" for each in found):
            return found
        if incomplete := rows.incomplete.sum():
            found.append(
                Notice(
                    "energy-gap",
                    f"{incomplete} of {len(rows)} runs include time with no power reading. Nothing is "
                    "integrated over it: a timed run is left out, and any other counts its measured seconds.",
                )
            )
        if shared := rows.shared_window.sum():
            found.append(
                Notice(
                    "shared-window",
                    f"{shared} of {len(rows)} runs share a window with other work, and its energy is "
                    "split by time. Leave two idle windows between runs.",
                )
            )
        return found


def no_baseline(names: Iterable[str]) -> Notice:
    return Notice(
        "no-idle-baseline",
        f"There is no idle stretch in {listed(names)}, and so no energy net of idle. Record a second or two "
        "of quiet around the work, as `corewatt measure` does.",
    )


def trial_energy(
    recording: Recording, windows: pd.DataFrame | None = None, spans: pd.DataFrame | None = None
) -> TrialEnergy:
    """The energy of every trial, or of other `spans`, over all that `windows.power_scope` names."""
    windows = read_windows(recording) if windows is None else windows
    trials = read_trials(recording)
    spans = trials if spans is None else spans
    baseline = idle_baseline(windows, trials)
    table = spans.join(
        span_energy(windows, spans, windows.power_mw, baseline.power_mw.value if baseline else None)
    )
    table["mean_power_mw"] = 1000 * table.energy_j / table.seconds
    problem = power_problem(recording)
    if not problem and not baseline:
        problem = no_baseline([recording.name])
    return TrialEnergy(table, baseline, [problem] if problem else [])
