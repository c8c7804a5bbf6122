"""The steady windows of each trial, or of each phase that change points reveal in a log."""

import numpy as np
import pandas as pd

from corewatt.analysis.change_points import level_starts
from corewatt.analysis.trials import read_trials
from corewatt.analysis.windows import inside, read_windows, stretch_means, stretch_sums
from corewatt.collector.store.recording import Recording

#: Frequency ramps up for about this long after a load starts.
SETTLE_S = 0.1
#: Windows and runs are aligned to about this.
ALIGNMENT_S = 0.02
_SHORTEST_PHASE = 3
#: Added before taking logarithms, so that the flicker of an idle machine is no change of level.
_FLOORS = {"total_active_pct": 100.0, "power_mw": 300.0}
#: Neighbouring phases whose residency is this close are one load, seen at two levels of power.
_SAME_LOAD = 0.1


def detect_phases(windows: pd.DataFrame) -> pd.DataFrame:
    """Cut `read_windows` into phases: `first`, `stop`, `start_s`, `end_s` and `state`.

    The state is `quiet`, `steady`, or `changing` for levels too short to count. No phase spans a gap.
    """
    known = [name for name in _FLOORS if windows[name].notna().any()]
    levels = windows[known].ffill().bfill().clip(lower=0).to_numpy(dtype=float)
    signals = np.log(levels + [_FLOORS[name] for name in known])
    after_gap = np.flatnonzero(_follows_gap(windows))
    first = np.union1d(level_starts(signals), after_gap)
    stop = np.append(first[1:], len(windows))[: len(first)]
    state = np.select(
        [stretch_means(windows.quiet, first, stop) > 0.5, stop - first >= min(_SHORTEST_PHASE, len(windows))],
        ["quiet", "steady"],
        "changing",
    )
    new = (state != np.roll(state, 1)) | (state == "steady") | np.isin(first, after_gap)
    first, state = first[new], state[new]
    stop = np.append(first[1:], len(windows))[: len(first)]
    return pd.DataFrame(
        {
            "first": first,
            "stop": stop,
            "start_s": windows.start_s.to_numpy()[first],
            "end_s": windows.end_s.to_numpy()[stop - 1],
            "state": state,
        }
    )


def steady_stretches(recording: Recording, windows: pd.DataFrame | None = None) -> pd.DataFrame:
    """The rows of `read_trials`, less warm-ups and idle baselines, with the place of their steady windows.

    `first` and `stop` are positions in `read_windows`, and are equal for a trial too short to have any.
    A declared run gets its main phase. A recording without runs gets a row, of role `detected`, for each
    steady phase.
    """
    windows = read_windows(recording) if windows is None else windows
    trials = read_trials(recording)
    if trials.empty:
        phases = _trimmed(detect_phases(windows), len(windows))
        lasting = phases["stop"] - phases["first"] >= min(_SHORTEST_PHASE, len(windows))
        phases = phases[(phases.state == "steady") & lasting].reset_index(drop=True)
        labels = [f"phase {number + 1}" for number in phases.index]
        phases = phases.assign(trial=phases.index, role="detected", label=labels, repeat=0)
        return phases.reindex(columns=[*trials.columns, "first", "stop"])
    trials = trials[~trials.role.isin(["warmup", "idle"])].reset_index(drop=True)
    # Queued threads may never all run at once. The whole trial then stands in.
    together = trials.all_start_s < trials.all_end_s
    first, stop = inside(
        windows,
        trials.all_start_s.where(together, trials.start_s) + SETTLE_S,
        trials.all_end_s.where(together, trials.end_s) - ALIGNMENT_S,
    )
    if (declared := (trials.role == "declared").to_numpy()).any():
        first[declared], stop[declared] = _main_phase(windows)
    return trials.assign(first=first, stop=stop)


def _follows_gap(windows: pd.DataFrame) -> "pd.Series[bool]":
    # A selection by label leaves holes within a segment.
    return (windows.segment.diff() != 0) | (windows["sample"].diff() != 1)


def _trimmed(phases: pd.DataFrame, count: int) -> pd.DataFrame:
    """Less the window on each side of a change, which may hold some of both levels."""
    return phases.assign(
        first=phases["first"] + (phases["first"] > 0), stop=phases["stop"] - (phases["stop"] < count)
    )


def _main_phase(windows: pd.DataFrame) -> tuple[int, int]:
    """The steady phase that holds the most energy, with its neighbours at the same residency."""
    phases = detect_phases(windows)
    phases = phases[phases.state == "steady"]
    if phases.empty:
        return 0, 0
    activity = windows.total_active_pct if windows.total_active_pct.notna().any() else windows.power_mw
    level = stretch_means(activity, phases["first"], phases["stop"])
    # A Mac at rest may show 150% of residency, which in a long log outweighs the load. Its power does not.
    power = windows.power_mw if windows.power_mw.notna().any() else activity
    work = stretch_sums(power, phases["first"], phases["stop"])
    apart = phases["first"].to_numpy()[1:] - phases["stop"].to_numpy()[:-1] >= _SHORTEST_PHASE
    load = np.cumsum(np.append(False, apart | (np.abs(np.diff(level)) > _SAME_LOAD * level[1:])))
    main = _trimmed(phases[load == np.bincount(load, work).argmax()], len(windows))
    return int(main["first"].iloc[0]), int(main["stop"].iloc[-1])
