"""Power, time and energy of each run of one load, and the series that differ only in thread count."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.data.energy import joules, span_energy
from corewatt.analysis.data.idle import idle_baseline
from corewatt.analysis.data.load import Load
from corewatt.analysis.data.names import series_names
from corewatt.analysis.data.own_counters import with_own_counters
from corewatt.analysis.data.phases import steady_stretches
from corewatt.analysis.data.samples import read_samples, samples_of
from corewatt.analysis.data.spans import Spans
from corewatt.analysis.data.stretches import stretch_means
from corewatt.analysis.data.trials import every_trial
from corewatt.collector.store.recording import Recording

#: Residency within this of the log's background is no part of a declared load.
_HALF_A_CORE_PCT = 50.0


def observations(recordings: Sequence[Recording]) -> pd.DataFrame:
    """A row for each finished run of a single load, with the name of its `series`.

    `power_mw` is steady CPU power. `energy_j` is that times the mean thread time, as Howard Oakley has it,
    and `integrated_j` is CPU power summed over the run.
    """
    parts = [_observed(each).assign(input=number) for number, each in enumerate(recordings)]
    rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    rows = rows.assign(
        series=pd.Series(
            series_names(list(map(_series, rows.loads, rows.qos, rows.power_mode))), dtype=object
        ),
        energy_j=joules(rows.power_mw, rows.thread_s / rows.threads),
        repeat=rows.groupby(["input", "repeat"], dropna=False).ngroup(),
    )
    # A demoted load changes cores midway, so it has no one steady state.
    return with_own_counters(recordings, rows[~rows.demoted])


def _observed(recording: Recording) -> pd.DataFrame:
    samples = read_samples(recording)
    rows = steady_stretches(recording, samples)
    single = rows.role.isin(["load", "declared"]) & (rows.trial_runs == 1)
    rows = rows[single & (rows.threads > 0) & rows.finished].copy()
    for index in rows.index[rows.role == "declared"]:
        rows.loc[index, ["start_s", "end_s", "thread_s"]] = _declared_load(
            samples, rows["first"][index], rows["stop"][index]
        )
    whole = samples_of(recording.whole)
    baseline = idle_baseline(whole, Spans.of(every_trial([recording])), whole.power.cpu_mw)
    placed = rows.dropna(subset="start_s").assign(timed=True)
    integrated = span_energy(
        whole, Spans.of(placed), whole.power.cpu_mw, baseline.power_mw.value if baseline else None
    )
    return rows.assign(
        power_mw=stretch_means(samples.cpu_power_mw, rows["first"], rows["stop"]),
        integrated_j=pd.Series(integrated["energy_j"], placed.index),
    )


def _declared_load(samples: pd.DataFrame, first: int, stop: int) -> list[float]:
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


def _series(loads: tuple[Load, ...], qos: float, power_mode: object) -> Load:
    """All that must be equal within a series."""
    mode = power_mode if isinstance(power_mode, str) else None
    load = loads[0] if loads else Load("load")
    load = load.changed(threads=None, label=None, start=None, qos=33 if pd.isna(qos) else int(qos), mode=mode)
    return Load(load.kernel, tuple(sorted(load.settings)))
