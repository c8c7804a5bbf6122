"""Power, time and energy of each run of one load, and the series that differ only in thread count."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.run_energy import idle_baseline, span_energy
from corewatt.analysis.steady import steady_stretches
from corewatt.analysis.trials import read_trials
from corewatt.analysis.windows import read_windows, stretch_means
from corewatt.collector.store.recording import Recording

_SPEC_PAIR = re.compile(r'[:,](\w+)=("(?:[^"\\]|\\.)*"|[^,]*)')
#: Residency within this of the log's background is no part of a declared load.
_HALF_A_CORE_PCT = 50.0


def observations(recordings: Sequence[Recording]) -> pd.DataFrame:
    """A row for each finished run of a single load, with the name of its `series`.

    `power_mw` is steady CPU power. `energy_j` is that times the mean thread time, as Howard Oakley has it,
    and `integrated_j` is CPU power summed over the run.
    """
    parts = [_observed(each).assign(input=number) for number, each in enumerate(recordings)]
    rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    settings = [_settings(*each) for each in zip(rows.spec, rows.qos, rows.power_mode, strict=True)]
    rows = rows.assign(
        series=_series_names(rows.kernel.fillna("load").tolist(), settings),
        fixed_time=["seconds" in each for each in settings],
        energy_j=rows.power_mw * rows.thread_s / rows.threads / 1000,
        repeat=rows.groupby(["input", "repeat"], dropna=False).ngroup(),
    )
    # A demoted load changes cores midway, so it has no one steady state.
    return rows[np.array(["demote" not in each for each in settings], dtype=bool)]


def _observed(recording: Recording) -> pd.DataFrame:
    windows = read_windows(recording)
    rows = steady_stretches(recording, windows)
    unfinished = rows.interrupted.eq(True) | rows.failed.eq(True)
    rows = rows[rows.role.isin(["load", "declared"]) & (rows.loads == 1) & (rows.threads > 0) & ~unfinished]
    for index in rows.index[rows.role == "declared"]:
        rows = rows.copy()
        rows.loc[index, ["start_s", "end_s", "thread_s"]] = _declared_load(
            windows, rows["first"][index], rows["stop"][index]
        )
    baseline = idle_baseline(windows, read_trials(recording), "cpu_power_mw")
    timed = rows.dropna(subset="start_s").assign(role="load")
    integrated = span_energy(
        windows, timed, windows.cpu_power_mw, baseline.power_mw.value if baseline else None
    )
    return rows.assign(
        power_mw=stretch_means(windows.cpu_power_mw, rows["first"], rows["stop"]),
        integrated_j=integrated.energy_j,
    )


def _declared_load(windows: pd.DataFrame, first: int, stop: int) -> list[float]:
    """Start, end and summed thread time of the load around the steady windows, from residency alone.

    The span takes in one window at rest on each side. All are NaN unless the log has both.
    """
    unknown = [np.nan] * 3
    residency, elapsed_s = windows.total_active_pct.to_numpy(), windows.elapsed_s.to_numpy()
    if stop <= first or np.isnan(residency).any():
        return unknown
    resting = residency < np.quantile(residency, 0.05) + _HALF_A_CORE_PCT
    before, after = np.flatnonzero(resting[:first]), stop + np.flatnonzero(resting[stop:])
    if not len(before) or not len(after) or resting[first:stop].mean() > 0.5:
        return unknown
    head, tail = before[-1], after[0] + 1
    extra = (residency - np.median(residency[resting]))[head:tail] / 100
    return [windows.start_s.iloc[head], windows.end_s.iloc[tail - 1], float(extra @ elapsed_s[head:tail])]


def _settings(spec: object, qos: float, power_mode: object) -> dict[str, str]:
    """All that must be equal within a series, besides the kernel."""
    settings = dict(_SPEC_PAIR.findall(spec)) if isinstance(spec, str) else {}
    for key in ("threads", "label", "start"):
        settings.pop(key, None)
    settings["qos"] = "33" if pd.isna(qos) else f"{qos:.0f}"
    return settings | ({"mode": power_mode} if isinstance(power_mode, str) else {})


def _series_names(kernels: list[str], settings: list[dict[str, str]]) -> list[str]:
    """The kernel, with the settings in which a series differs from that kernel's commonest."""
    keys = pd.Series([tuple(sorted(each.items())) for each in settings], dtype=object)
    usual = {
        str(kernel): dict(own.value_counts().index[0]) for kernel, own in keys.groupby(np.array(kernels))
    }
    names = []
    for kernel, own in zip(kernels, settings, strict=True):
        differing = [f"{key}={value}" for key, value in own.items() if usual[kernel].get(key) != value]
        # loops= and seconds= stand for each other, so naming the one that is there says enough.
        implied = {"loops", "seconds"} if own.keys() & {"loops", "seconds"} else set()
        differing += [f"no {key}" for key in usual[kernel].keys() - own.keys() - implied]
        names.append(f"{kernel} ({', '.join(sorted(differing))})" if differing else kernel)
    return names
