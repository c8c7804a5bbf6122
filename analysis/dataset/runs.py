"""The table of runs, from which every analysis starts. It has a row for each run of each input.

Besides the stored columns of `runs`:

| Part | Columns |
|---|---|
| Identity | `input` (the recording's position), `trial_runs` (how many began together), `alone`, `chosen` |
| Factors | `load`, `chip`, `duty`, `delay_s`, `demote_s`, `restore_s`, `fixed_time`, `factors` |
| | `own_factors`: those that were stored with the run itself, and come from no SPEC or sheet |
| Work | `work` in `work_unit`: bytes, loops, or 1 run; `counts`, the user's own, for each of its `calls` |
| State | `timed`, `finished`, `failed`, `seconds`, `slept_s`, `details` (a dict, less factors and counts) |
| Names | `title` (of its load), and `name`: the user's label, or else that title |
| Threads | `threads` (also from a factor), and `series`, for the user's own work: see `varied.py` |

Like runs share their dicts, which must never be changed.
Cost belongs to a trial, since its runs share the machine's power: see `energy.py`.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from corewatt.analysis.dataset.alike import (
    MANY_ROWS,
    NamedColumns,
    compact_table,
    distinct_rows,
    map_alike,
    rows_of,
)
from corewatt.analysis.dataset.labels import (
    Load,
    describe,
    in_mode,
    other_power_modes,
    read_load,
    workload_of,
)
from corewatt.analysis.dataset.stored_details import split_details
from corewatt.analysis.dataset.varied import thread_count, thread_series
from corewatt.analysis.stats.stretches import Columns, Floats
from corewatt.collector.loads.catalogue import is_compiled, is_in_core, is_load
from corewatt.collector.loads.values import QOS_CLASSES
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.store.tables import to_frame
from corewatt.collector.store.upgrade import spec_as_held

if TYPE_CHECKING:
    from corewatt.analysis.dataset.dataset import Dataset

BACKGROUND = QOS_CLASSES["background"]
#: The role of the one run that stands for a recording, or a stretch of one, which has none.
LOG = "log"
#: A run is timed if corewatt started its work, and so knows when that began and ended.
_TIMED_ROLES = ("load", "command", "warmup")
#: Runs that only serve the others.
AUXILIARY_ROLES = ("idle", "warmup")
_DIGEST_DIGITS = 8
_STORED = [name for name in SCHEMAS["runs"].names if name != "recording_id"]
#: Runs that agree in these have the same load and names.
_DESCRIBING = ["input", "spec", "kernel", "label", "qos", "details"]


def chosen_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Numbered anew. Most tables are wholly chosen, and are then not copied."""
    chosen = table.chosen.to_numpy()
    return table if chosen.all() else rows_of(table, chosen).reset_index(drop=True)


def timed_work(runs: pd.DataFrame) -> pd.DataFrame:
    """The loads and commands, without their warm-ups."""
    return runs[runs.timed & (runs.role != "warmup")]


def failure_details(failed: "pd.Series[bool]") -> dict[str, Any]:
    """What a group's `details` tell a gate about its failures, from a flag for each run."""
    return {"failed_runs": int(failed.sum()), "always_failed": bool(failed.all())}


def finished_loads(runs: pd.DataFrame) -> pd.DataFrame:
    """Loads and commands that ran to their end. `workload` is what must be equal for their work to be."""
    runs = timed_work(runs)
    return _with_workloads(runs[runs.finished & (runs.seconds > 0)])


def _with_workloads(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs.assign(power_mode=runs.power_mode.fillna("unknown")).reset_index(drop=True)
    workloads = [describe(workload_of(load)) if load else "" for load in runs.load]
    if runs.power_mode.nunique() > 1:
        workloads = list(map(in_mode, workloads, runs.power_mode))
    return runs.assign(
        workload=pd.Series(workloads, dtype=str), other_mode=other_power_modes(runs.power_mode)
    )


def finished_work(runs: pd.DataFrame) -> pd.DataFrame:
    """`finished_loads`, with the marks, logs and rows that have a thread count. Rows have no `seconds`."""
    counted = runs.series.notna() & ~runs.timed
    # A mark that a selection cut through did only a part of its work.
    counted &= (runs.role != "mark") | (
        (runs.start_s == runs.whole_start_s) & (runs.end_s == runs.whole_end_s)
    )
    return _with_workloads(
        runs[runs.finished & (counted | (runs.timed & (runs.role != "warmup") & (runs.seconds > 0)))]
    )


def steady_kernels(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs whose threads were always busy and had the machine to themselves."""
    in_core = runs.kernel.isin(list(filter(is_in_core, runs.kernel.dropna().unique())))
    return runs[runs.alone & in_core & (runs.duty == 1) & runs.demote_s.isna()]


def run_table(data: "Dataset") -> pd.DataFrame:
    """A mark or a log that the selection cuts through is cut too.

    `whole_start_s` and `whole_end_s` are not.
    """
    runs = _stored(data)
    runs = runs.assign(**split_details(runs.details))
    pa.default_memory_pool().release_unused()
    firsts, numbers = distinct_rows(*(runs[name] for name in _DESCRIBING))
    described = _described(data, runs[_DESCRIBING].iloc[firsts])
    spread = (
        (name, pd.Series(values[numbers], dtype=values.dtype, copy=False))
        for name, values in described.items()
    )
    runs = compact_table(chain(runs.items(), spread))
    runs["factors"] = map_alike(_factors, runs.pop("settings"), runs.own_factors, runs.pop("given_factors"))
    timed, failed = (
        runs.role.isin(_TIMED_ROLES),
        (runs.exit_code.fillna(0) != 0) & ~runs.pop("failure_ignored"),
    )
    runs = runs.assign(whole_start_s=runs.start_s, whole_end_s=runs.end_s)
    if np.isfinite(bounds_s := np.array([recording.bounds_s for recording in data])).any():
        cut, (low_s, high_s) = runs.chosen & ~timed, bounds_s[runs.input].T
        runs["start_s"] = runs.start_s.mask(cut, np.fmax(runs.start_s, low_s))
        runs["end_s"] = runs.end_s.mask(cut, np.fmin(runs.end_s, high_s))
    trials = distinct_rows(runs.input, runs.trial)[1]
    trial_runs = np.bincount(trials)[trials]
    counts_work = [runs["bytes"] > 0, runs.loops > 0]
    runs = runs.assign(
        trial_runs=trial_runs,
        alone=trial_runs == 1,
        work=np.select(counts_work, [runs["bytes"], runs.loops], 1.0),
        work_unit=pd.Index(["bytes", "loops", "runs"])[np.select(counts_work, [0, 1], 2)],
        timed=timed,
        failed=failed,
        finished=~runs.interrupted & ~failed,
        seconds=runs.end_s - runs.start_s,
    )
    return compact_table(_with_own_threads(runs).items())


def _described(data: "Dataset", runs: pd.DataFrame) -> Columns:
    """The columns that follow from those of `_DESCRIBING`."""
    texts = runs[["spec", "kernel", "label"]].astype(object)
    texts = texts.where(texts.notna(), None)
    details: list[dict[str, Any]] = runs.details.tolist()
    loads = _with_versions(list(map(_load, texts.spec, texts.kernel, runs.qos)), details)
    recordings = [data[position] for position in runs.input]
    titles = [
        describe(load) if load and spec else np.nan for load, spec in zip(loads, texts.spec, strict=True)
    ]

    def setting(key: str, default: float = np.nan) -> Floats:
        return np.array(
            [load.get(key, default) if load and is_load(load.kernel) else np.nan for load in loads], float
        )

    def objects(values: Iterable[Any]) -> NDArray[Any]:
        return np.fromiter(values, object)

    return {
        "load": objects(loads),
        "chip": objects(recording.machine.chip for recording in recordings),
        "duty": np.nan_to_num(setting("duty", 1), nan=1),
        "delay_s": setting("start", 0),
        "demote_s": setting("demote"),
        "restore_s": setting("restore"),
        "fixed_time": np.array([bool(load and load.get("seconds")) for load in loads], bool),
        "settings": objects(map(_other_settings, loads)),
        "given_factors": objects(recording.given.factors for recording in recordings),
        "calls": np.array([facts.get("calls", 1) for facts in details], int),
        "failure_ignored": np.array([bool(facts.get("failure_ignored")) for facts in details], bool),
        "slept_s": np.array([facts.get("slept_s", 0) for facts in details], float),
        "title": objects(titles),
        "name": objects(map(_name, texts.label, texts.spec, runs.qos, titles)),
    }


def _with_own_threads(runs: pd.DataFrame) -> pd.DataFrame:
    """A factor gives the threads of work that corewatt did not start them for."""
    unknown = runs.threads.isna() & (runs.role != "idle")
    told = map_alike(thread_count, runs.factors[unknown]).astype(float).dropna()
    runs = runs.assign(series=pd.Series(np.nan, runs.index, object))
    if len(told):
        runs["threads"] = runs.threads.fillna(told)
    # By `import --run`, or by a table of timings.
    is_told = (runs.role == "declared") | ((runs.role == "load") & runs.kernel.isna())
    is_own = runs.index.isin(told.index) | (is_told & (runs.threads > 0))
    kernels = [name for name in runs.kernel.dropna().unique() if is_load(name) and name != "command"]
    if len(own_work := rows_of(runs, is_own & ~runs.kernel.isin(kernels))):
        runs["series"] = thread_series(own_work)
    return runs


def _with_versions(loads: list[Load | None], details: list[dict[str, Any]]) -> list[Load | None]:
    """A user's kernel that was edited, or built with other flags, is another load under the same name."""
    versions = {
        position: {"source": facts["source_sha256"][:_DIGEST_DIGITS], "cflags": facts.get("cflags")}
        for position, facts in enumerate(details)
        if "source_sha256" in facts
    }
    seen: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for position, version in versions.items():
        for key, value in version.items():
            if load := loads[position]:
                seen[load.kernel, key].add(value)

    def versioned(position: int, load: Load) -> Load:
        return load.changed(
            **{key: value for key, value in versions[position].items() if len(seen[load.kernel, key]) > 1}
        )

    return [
        versioned(position, load) if load and position in versions else load
        for position, load in enumerate(loads)
    ]


def _stored(data: "Dataset") -> pd.DataFrame:
    """The stored runs of every input, and one run for each input that has samples and no work."""
    sizes, chosen, logs = [recording.whole.count("runs") for recording in data], [], []
    for position, recording in enumerate(data):
        roles = []
        if not recording.is_plain_log:
            kept = recording.arrow("runs", ["run", "role"])
            roles = kept["role"].unique().to_pylist()
            every = kept if recording is recording.whole else recording.whole.arrow("runs", ["run"])
            chosen.append(np.isin(every["run"], kept["run"]))
        if set(roles) <= set(AUXILIARY_ROLES) and len(recording.power.summed_mw):
            samples = recording.whole.sample_columns
            span = {"start_s": samples["start_s"][0], "end_s": samples["end_s"][-1]}
            logs.append({"input": position, "run": -1, "trial": -1, "role": LOG, "repeat": 0, **span})
    runs = compact_table(_stored_columns(data, pa.Table.from_pylist(logs, SCHEMAS["runs"])))
    runs = runs.assign(
        input=np.append(
            np.repeat(np.arange(len(data)), sizes), np.array([log["input"] for log in logs], int)
        ),
        chosen=np.concatenate([*chosen, np.ones(len(logs), bool)]),
        interrupted=runs.interrupted.eq(True).fillna(False).astype(bool),
    )
    return rows_of(runs, np.argsort(runs.input.to_numpy(), kind="stable")).reset_index(drop=True)


def _stored_columns(data: "Dataset", logs: pa.Table) -> NamedColumns:
    """Those of every input, end to end. Long ones come one at a time, since most are empty for marks."""
    with_runs = [recording.whole for recording in data if not recording.is_plain_log]
    is_long = any(recording.count("runs") >= MANY_ROWS for recording in with_runs)
    for names in [[name] for name in _STORED] if is_long else [_STORED]:
        tables = [*(recording.arrow("runs", names) for recording in with_runs), logs.select(names)]
        # pandas keeps text in Arrow's pieces, and choosing any rows would then cost time for every input.
        yield from to_frame(pa.concat_tables(tables).combine_chunks()).items()
        if is_long:
            # Arrow would keep what it has freed, and numpy cannot use that.
            pa.default_memory_pool().release_unused()


def _load(spec: str | None, kernel: str | None, qos: float) -> Load | None:
    text = spec or kernel
    return read_load(text, None if np.isnan(qos) else int(qos)) if text else None


def _name(label: str | None, spec: str | None, qos: float, title: str | float) -> str | float:
    """A load that the user gave no label is labelled with its SPEC."""
    if label is None:
        return np.nan
    return title if label == spec_as_held(spec, qos) else label


def _other_settings(load: Load | None) -> dict[str, Any]:
    """Those of a SPEC that have no column."""
    settings = load.changed(threads=None, qos=None, label=None, run=None).settings if load else ()
    usual = {"duty": 1, "dispatch": "pthread"} if load and is_compiled(load.kernel) else {}
    return {**usual, **dict(settings)}


def _factors(settings: dict[str, Any], stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A mark has only its own, which are then not copied."""
    return {**settings, **stored, **given} if settings or given else stored
