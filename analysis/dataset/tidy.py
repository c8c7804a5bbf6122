"""One frame over all inputs, with every factor and count as a column: what `corewatt.table` gives."""

import keyword
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from functools import cache, partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.dataset import residency
from corewatt.analysis.dataset.alike import as_objects, distinct_rows, rows_of
from corewatt.analysis.dataset.cost import read_costs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import as_axis, name_among
from corewatt.analysis.dataset.power import COMBINED, RAILS
from corewatt.analysis.dataset.running import ONE_CORE_PCT, THROUGHOUT_PCT, in_warm_up, is_steady, touched_by
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES
from corewatt.analysis.dataset.selection import Where, meeting
from corewatt.analysis.dataset.tabled import is_tabled, tabled_costs
from corewatt.analysis.inputs.measured_runs import SIMULATED
from corewatt.analysis.inputs.names import file_names
from corewatt.analysis.inputs.opening import Inputs, without_duplicates
from corewatt.analysis.inputs.sidecars import Sidecar
from corewatt.analysis.stats.regression import Fit
from corewatt.analysis.stats.stretches import Integers
from corewatt.collector.model.cells import MISSING, plain_name
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.table_files import ColumnChoice

#: From the coarsest.
Rows = Literal["runs", "samples", "clusters", "cores", "processes"]
ROWS: tuple[Rows, ...] = get_args(Rows)

#: A factor of the user's takes the place of one of these. Beside any other column, it becomes `given_NAME`.
_SETTINGS = ["chip", "experiment", "label", "kernel", "threads", "qos", "power_mode", "repeat", "trial"]
_IDENTITY = ["input", "run", "role", *_SETTINGS, "loops", "bytes"]
_COSTS = ["seconds", "energy_j", "net_energy_j", "mean_power_mw"]
_COSTS += [rail.energy for rail in RAILS.values() if rail != COMBINED]
_JUDGED = ["start_s", "elapsed_s", "power_mw", *(rail.column for rail in RAILS.values() if rail != COMBINED)]
_JUDGED += ["total_active_pct", "gpu_active_pct"]
#: What a sample holds besides, less the copies of its power.
_AS_STORED = [
    name
    for name in SCHEMAS["samples"].names
    if name not in ("sample", "segment", "recording_id", *_JUDGED) and not name.endswith(("_mj", "_power_mw"))
]
_OF_A_PROCESS = [name for name in SCHEMAS["tasks"].names if name not in ("sample", "recording_id")]
#: The columns that each kind of row can have, besides the factors. Each also has those of a sample.
_BEYOND_A_SAMPLE = {
    "samples": [],
    "clusters": ["cluster", "kind", "tier", "freq_mhz", "active_pct", "cluster_power_mw"],
    "cores": ["cluster", "kind", "tier", "cpu", "freq_mhz", "active_pct"],
    "processes": _OF_A_PROCESS,
}


def table(
    *inputs: Inputs,
    rows: Rows = "runs",
    where: Where = None,
    sidecar: Sidecar = None,
    columns: ColumnChoice = None,
) -> pd.DataFrame:
    """One DataFrame over all the inputs, with a row for each run, sample, cluster, core or process.

        corewatt.table("quick.cw", rows="clusters", where={"kind": "P", "busy": True})

    Every factor and count is a column, and `where` takes any column. What is known to be wrong is NaN, and
    warm-ups are left out. `busy` and `steady` mark the rows that corewatt's own fits use. Simulated
    inputs add the column `corewatt_simulated`, so that an analysis of this table is labelled as they are.
    """
    data = Dataset.of(inputs, sidecar=sidecar, columns=columns)
    if not data:
        raise CorewattError("table() needs at least one recording or log.")
    return chosen(tidy_table(data.only(without_duplicates(data)[0]), rows), where).reset_index(drop=True)


def tidy_table(data: Dataset, rows: Rows) -> pd.DataFrame:
    if rows not in ROWS:
        raise UsageError(f"The rows are {', '.join(ROWS)}, not {rows!r}.")
    frame = _runs(data) if rows == "runs" else _within_samples(data, rows)
    if (is_simulated := np.array([recording.simulated for recording in data])).any():
        frame[SIMULATED] = is_simulated[frame.input]
    frame["input"] = pd.Series(np.array(file_names(data), object)[frame.input], frame.index, object)
    # A column that nothing reported is left out. The others have plain types, as statsmodels needs.
    kept = [name for name in frame.columns if name == "input" or frame[name].notna().any()]
    return pd.DataFrame({name: _plainly_typed(frame.pop(name)) for name in kept}, copy=False)


def chosen(frame: pd.DataFrame, where: Where) -> pd.DataFrame:
    return frame[met] if (met := meeting(where, lambda key: column_of(frame, key))) is not None else frame


def column_of(frame: pd.DataFrame, typed: str) -> "pd.Series[Any]":
    if (name := name_among(typed, list(frame.columns))) is None:
        raise UsageError(f"There is no column {typed!r}. The columns are: {', '.join(frame.columns)}.")
    return frame[name]


def could_have(rows: Rows) -> list[str]:
    """Its columns besides the factors, known without making it."""
    if rows == "runs":
        return [*_COSTS, "start_s", "finished", "power_scope"]
    return ["sample", "busy", "steady", *_JUDGED, *_AS_STORED, *_BEYOND_A_SAMPLE[rows]]


def joinable(fit: Fit, data: Dataset) -> Fit:
    """A built-in fit whose rows have only its variables, and the columns that join them to `table`."""
    keys = [name for name in ("input", "run", "sample", "cluster") if name in fit.data]
    joined = copy(fit)
    joined.data = fit.data[[*keys, *fit.variables]].assign(
        input=np.array(file_names(data), object)[fit.data.input]
    )
    return joined


def _runs(data: Dataset) -> pd.DataFrame:
    if is_tabled(data):
        return _tabled_runs(data)
    costs = read_costs(data).table
    costs = costs[[*_IDENTITY, "name", "factors", "counts", *_COSTS, "damage", "start_s", "finished"]]
    costs = rows_of(costs, ~costs.role.isin(AUXILIARY_ROLES)).reset_index(drop=True)
    scopes = np.array([recording.whole.power.scope for recording in data], object)[costs.input]
    measured = (
        costs[_COSTS] if (is_whole := costs.damage == "").all() else costs[_COSTS].where(is_whole, axis=0)
    )
    measured = measured.assign(
        start_s=costs.start_s, finished=costs.finished, power_scope=pd.Series(scopes, dtype=object)
    )
    return pd.concat([_described(data, costs, could_have("runs")), measured], axis=1)


def _tabled_runs(data: Dataset) -> pd.DataFrame:
    """Its own columns are the measurements, and the one that is plainly the energy is also `energy_j`."""
    frame = _described(data, data.trials, []).drop(columns="role")
    with suppress(CorewattError):
        frame["energy_j"] = tabled_costs(data, None, None).table.energy_j
    return frame


def _described(data: Dataset, trials: pd.DataFrame, taken: list[str]) -> pd.DataFrame:
    """Each trial's identity, settings, factors and counts. `taken` are the columns that will join them."""
    firsts, numbers = distinct_rows(trials.input, trials.factors, trials.counts)
    unlike = trials[["input", "factors", "counts"]].iloc[firsts]
    told = (
        dict(data[position].given.counts) | counts | factors
        for position, factors, counts in zip(unlike.input, unlike.factors, unlike.counts, strict=True)
    )
    return _with_factors(trials[_IDENTITY].assign(label=trials["name"]), told, numbers, taken)


def _with_factors(
    frame: pd.DataFrame, told: Iterable[dict[str, Any]], places: Integers, taken: list[str]
) -> pd.DataFrame:
    """`places` has each row's position in `told`."""
    column_name = cache(partial(_column_name, taken=[*frame.columns, *taken]))
    given: dict[str, NDArray[Any]] = defaultdict(lambda: np.full(places.max() + 1, np.nan, object))
    for place, factors in enumerate(told):
        for name, value in factors.items():
            given[column_name(name)][place] = value
    columns = {
        name: _as_numbers_if_all_are(pd.Series(values, dtype=object)).iloc[places].set_axis(frame.index)
        for name, values in given.items()
    }
    return frame.assign(
        **{name: values.where(values.notna(), frame.get(name, np.nan)) for name, values in columns.items()}
    )


def _column_name(factor: str, taken: list[str]) -> str:
    name = factor if factor.isidentifier() else plain_name(factor)
    if name in taken and name not in _SETTINGS:
        return f"given_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def _as_numbers_if_all_are(values: "pd.Series[Any]") -> "pd.Series[Any]":
    known = values.dropna()
    numbers = as_axis(known[~known.astype(str).str.casefold().isin(MISSING)])
    is_numeric = len(numbers) > 0 and numbers.notna().all()
    return (numbers if is_numeric else known.map(str).astype(object)).reindex(values.index)


def _plainly_typed(values: "pd.Series[Any]") -> "pd.Series[Any]":
    if pd.api.types.infer_dtype(values) != "string":
        values = values.infer_objects()
    if pd.api.types.is_bool_dtype(values) or pd.api.types.is_datetime64_any_dtype(values):
        return values
    if not pd.api.types.is_numeric_dtype(values):
        return as_objects(values).where(values.notna(), np.nan)
    numbers = values.astype(float)
    is_count = not str(values.name).endswith(("_s", "_mw", "_mhz", "_pct", "_j", "_c", "seconds"))
    return (
        numbers.astype(int)
        if is_count and (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
        else numbers
    )


def _within_samples(data: Dataset, rows: Rows) -> pd.DataFrame:
    if not (sampled := [position for position, recording in enumerate(data) if len(recording.sound_samples)]):
        raise CorewattError(f"The inputs have no samples, and so no rows of {rows}. They have rows of runs.")
    trials = rows_of(data.trials, data.trials.role != "warmup").reset_index(drop=True)
    described = _described(data, trials, could_have(rows))
    places, spans = trials.groupby("input").indices, trials[["role", "start_s", "end_s"]]
    samples = pd.concat(
        [
            _samples(data[position], spans.iloc[places.get(position, [])]).assign(input=position)
            for position in sampled
        ],
        ignore_index=True,
    )
    # A mark says most about a sample, then the run around it, and then its input.
    of_inputs = _with_factors(
        pd.DataFrame({"chip": [recording.machine.chip for recording in data]}, dtype=object),
        [dict(recording.given.counts) | dict(recording.given.factors) for recording in data],
        np.arange(len(data)),
        [*described.columns[:3], "loops", "bytes", *could_have(rows)],
    )
    layers = [
        (described, samples.pop("in_mark")),
        (described, samples.pop("in_run")),
        (of_inputs, samples.input),
    ]
    context = pd.DataFrame(index=samples.index)
    for layer, place in layers:
        if (place >= 0).any():
            context = context.combine_first(layer.reindex(place).set_axis(samples.index))
    context = context.reindex(columns=list(dict.fromkeys([*described.columns, *of_inputs.columns])))
    context["input"] = samples.pop("input")
    # A sample between runs shares the mode, and the drift, of the run before it.
    for name in ("power_mode", "repeat"):
        context[name] = context.groupby("input")[name].ffill().groupby(context.input).bfill()
    frame = pd.concat([context, samples], axis=1)
    if rows == "samples":
        return frame
    parts = pd.concat([_PARTS[rows](data[position]).assign(input=position) for position in sampled])
    shared = frame.drop(columns=frame.columns.intersection(parts.columns).difference(["input", "sample"]))
    # Each of its rows is about to be repeated, and most of its columns are empty.
    return shared.dropna(axis=1, how="all").merge(parts, on=["input", "sample"])


def _samples(recording: Input, trials: pd.DataFrame) -> pd.DataFrame:
    """`in_mark` and `in_run` are labels of `trials`, or -1."""
    samples, clusters = recording.sound_samples, recording.sound_clusters
    stored = recording.read("samples", ["sample", *_AS_STORED]).set_index("sample").dropna(axis=1, how="all")
    frame = samples[["sample", *_JUDGED]].join(stored, on="sample")
    if "gpu_freq_mhz" in frame:
        frame["gpu_freq_mhz"] = frame.gpu_freq_mhz.where(frame.gpu_freq_mhz > 0)
    for name, among in [
        ("in_mark", trials[trials.role == "mark"]),
        ("in_run", trials[trials.role != "mark"]),
    ]:
        among = among.sort_values("start_s")
        frame[name] = np.append(among.index, -1)[touched_by(samples, among)]
    frame["busy"] = samples["sample"].isin(clusters["sample"][_is_busy(clusters)])
    frame["steady"] = is_steady(recording)
    return frame[~in_warm_up(recording)]


def _is_busy(clusters: pd.DataFrame) -> "pd.Series[bool]":
    has_work = (clusters.total_active_pct >= ONE_CORE_PCT) & (clusters.active_pct >= THROUGHOUT_PCT)
    return has_work & (clusters.freq_mhz > 0) & ~clusters.suspect


def _clusters(recording: Input) -> pd.DataFrame:
    clusters = recording.sound_clusters
    frame = clusters[["sample", "tier", "active_pct", "total_active_pct"]].assign(
        cluster=residency.cluster_names(recording),
        kind=clusters.tier.map(recording.kinds),
        # A cluster that is powered off reports 0 MHz, which is no frequency.
        freq_mhz=clusters.freq_mhz.where(clusters.freq_mhz > 0),
        busy=_is_busy(clusters),
    )
    if recording.has_values("clusters", ["power_mw"]) and not recording.power.problem:
        power = recording.read("clusters", ["sample", "cluster", "power_mw"]).astype({"cluster": object})
        frame = frame.merge(power.rename(columns={"power_mw": "cluster_power_mw"}), how="left")
    return frame


def _cores(recording: Input) -> pd.DataFrame:
    numbers = pd.Index(recording.sound_samples["sample"])
    active, freq = (residency.by_core(recording, name, numbers) for name in ("active_pct", "freq_mhz"))
    cpus = active.columns
    homes = {cpu: cluster for cluster in recording.topology for cpu in cluster.cpus}
    frame = pd.DataFrame(
        {
            "sample": numbers.repeat(len(cpus)),
            "cpu": np.tile(cpus, len(numbers)),
            "active_pct": active.to_numpy().ravel(),
            "freq_mhz": freq.where(freq > 0).reindex(columns=cpus).to_numpy().ravel(),
        }
    )
    tier = frame.cpu.map({cpu: cluster.tier for cpu, cluster in homes.items()})
    return frame.assign(
        cluster=frame.cpu.map({cpu: cluster.name for cpu, cluster in homes.items()}),
        tier=tier,
        kind=tier.map(recording.kinds),
        busy=(frame.active_pct >= THROUGHOUT_PCT) & frame.freq_mhz.notna(),
    )


def _processes(recording: Input) -> pd.DataFrame:
    return recording.read("tasks", ["sample", *_OF_A_PROCESS])


_PARTS: Mapping[str, Callable[[Input], pd.DataFrame]] = {
    "clusters": _clusters,
    "cores": _cores,
    "processes": _processes,
}
