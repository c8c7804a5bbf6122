"""The table of runs, from which every analysis starts. It has a row for each run of each input.

Besides the stored columns of `runs`:

| Part | Columns |
|---|---|
| Identity | `input` (the recording's position), `trial_runs` (how many began together), `alone`, `chosen` |
| Factors | `load`, `chip`, `duty`, `delay_s`, `demote_s`, `restore_s`, `fixed_time`, `factors` |
| Work | `work` in `work_unit`: bytes, loops, or 1 run; and `counts`, the user's own |
| State | `timed`, `finished`, `failed`, `seconds`, `slept_s`, `details` (as a dict) |
| Names | `title` (of its load), and `name`: the user's label, or else that title |

Cost belongs to a trial, since its runs share the machine's power: see `energy.py`.
"""

import json
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from corewatt.analysis.core.needs import Need
from corewatt.analysis.data import names, remembered
from corewatt.analysis.data.load import Load, read_load
from corewatt.analysis.data.samples import samples_of
from corewatt.collector.loads.spec import COMPILED, IN_CORE, KERNELS, QOS_CLASSES
from corewatt.collector.model.given import Given
from corewatt.collector.model.held_qos import spec_as_held
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.store.recording import Recording

BACKGROUND = QOS_CLASSES["background"]
#: The role of the one run that stands for a recording, or a stretch of one, which has none.
LOG = "log"
#: A run is timed if corewatt started its work, and so knows when that began and ended.
_TIMED_ROLES = ("load", "command", "warmup")
#: Runs that only serve the others.
AUXILIARY_ROLES = ("idle", "warmup")

FINISHED_LOADS = Need(
    "timed loads", lambda recording: recording.count("runs") > 0 and len(finished_loads([recording])) > 0
)


def read_runs(recordings: Sequence[Recording]) -> pd.DataFrame:
    """The runs that were selected."""
    runs = every_run(recordings)
    return runs[runs.chosen].reset_index(drop=True)


def every_run(recordings: Sequence[Recording]) -> pd.DataFrame:
    """Also those that a selection left out, which still share the machine with the rest.

    A mark or a log that the selection cuts through is cut too. `whole_start_s` and `whole_end_s` are not.
    """
    return _table(recordings).copy()


def timed_work(runs: pd.DataFrame) -> pd.DataFrame:
    """The loads and commands, without their warm-ups."""
    return runs[runs.timed & (runs.role != "warmup")]


def failure_details(failed: "pd.Series[bool]") -> dict[str, Any]:
    """What a group's `details` tell a gate about its failures, from a flag for each run."""
    return {"failed_runs": int(failed.sum()), "always_failed": bool(failed.all())}


def finished_loads(recordings: Sequence[Recording], *, every: bool = False) -> pd.DataFrame:
    """Loads and commands that ran to their end. `workload` is what must be equal for their work to be."""
    runs = timed_work(every_run(recordings) if every else read_runs(recordings))
    runs = runs[runs.finished & (runs.seconds > 0)]
    runs = runs.assign(power_mode=runs.power_mode.fillna("unknown")).reset_index(drop=True)
    workloads = [_workload(load) if load else "" for load in runs.load]
    if runs.power_mode.nunique() > 1:
        workloads = list(map(names.in_mode, workloads, runs.power_mode))
    return runs.assign(workload=pd.Series(workloads, dtype=str))


def _workload(load: Load) -> str:
    """A loop of `memory` is other work at each size, whereas a byte of `compress` is not."""
    name = names.workload_name(load)
    if load.kernel != "memory" or not load.get("access"):
        return name
    return f"{name}{',' if ':' in name else ':'}size={load.get('size')},access={load.get('access')}"


def steady_kernels(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs whose threads were always busy and had the machine to themselves."""
    return runs[runs.alone & runs.kernel.isin(list(IN_CORE)) & (runs.duty == 1) & runs.demote_s.isna()]


@remembered.for_recordings
def _table(recordings: Sequence[Recording]) -> pd.DataFrame:
    runs = _stored(recordings)
    held = [None if pd.isna(qos) else int(qos) for qos in runs.qos]
    specs = runs.spec.astype(object).where(runs.spec.notna(), runs.kernel.astype(object))
    loads = [
        read_load(spec, qos) if isinstance(spec, str) else None for spec, qos in zip(specs, held, strict=True)
    ]
    details: list[dict[str, Any]] = [
        json.loads(text) if isinstance(text, str) else {} for text in runs.details
    ]

    def setting(key: str, default: float = np.nan) -> list[float]:
        return [load.get(key, default) if load and load.kernel in KERNELS else np.nan for load in loads]

    def objects(values: Sequence[Any]) -> "pd.Series[Any]":
        return pd.Series(values, runs.index, dtype=object)

    titles = objects([names.load_title(load) if load else None for load in loads]).where(runs.spec.notna())
    unlabelled = runs.label.astype(object) == objects(list(map(spec_as_held, runs.spec, runs.qos)))
    timed, failed = runs.role.isin(_TIMED_ROLES), runs.exit_code.fillna(0) != 0
    low_s, high_s = np.array([each.bounds_s for each in recordings])[runs.input].T
    cut = runs.chosen & ~timed
    start_s, end_s = (
        runs.start_s.mask(cut, np.fmax(runs.start_s, low_s)),
        runs.end_s.mask(cut, np.fmin(runs.end_s, high_s)),
    )
    trial_runs = runs.groupby(["input", "trial"]).run.transform("size")
    in_bytes, in_loops = runs["bytes"] > 0, runs.loops > 0
    added = {
        "trial_runs": trial_runs,
        "alone": trial_runs == 1,
        "whole_start_s": runs.start_s,
        "whole_end_s": runs.end_s,
        "start_s": start_s,
        "end_s": end_s,
        "load": objects(loads),
        "chip": objects([recordings[index].machine.chip for index in runs.input]),
        "duty": np.nan_to_num(setting("duty", 1), nan=1),
        "delay_s": np.array(setting("start", 0), float),
        "demote_s": np.array(setting("demote"), float),
        "restore_s": np.array(setting("restore"), float),
        "fixed_time": np.array([bool(load and load.get("seconds")) for load in loads], bool),
        "factors": objects(list(map(_factors, [recordings[i].given for i in runs.input], loads, details))),
        "counts": objects([each.get("counts", {}) for each in details]),
        "work": np.select([in_bytes, in_loops], [runs["bytes"], runs.loops], 1.0),
        "work_unit": np.select([in_bytes, in_loops], ["bytes", "loops"], "runs"),
        "timed": timed,
        "interrupted": runs.interrupted.eq(True),
        "failed": failed,
        "finished": ~runs.interrupted.eq(True) & ~failed,
        "seconds": end_s - start_s,
        "slept_s": np.array([each.get("slept_s", 0) for each in details], float),
        "details": objects(details),
        "title": titles,
        "name": runs.label.astype(object).mask(unlabelled, titles),
    }
    return pd.concat([runs.drop(columns=runs.columns.intersection(list(added))), pd.DataFrame(added)], axis=1)


def _factors(given: Given, load: Load | None, details: dict[str, Any]) -> dict[str, Any]:
    """Those that have no column: the SPEC's other settings, a scan's parameters, and the user's own."""
    settings = load.changed(threads=None, qos=None, label=None, run=None).settings if load else ()
    usual = {"duty": 1, "dispatch": "pthread"} if load and load.kernel in COMPILED else {}
    return {
        **usual,
        **dict(settings),
        **details.get("parameters", {}),
        **details.get("factors", {}),
        **given.factors,
    }


def _has_samples(recording: Recording) -> bool:
    """A part's lengths alone cost far less to read than its `samples_of`."""
    if recording is recording.whole:
        return len(samples_of(recording).number) > 0
    return bool((recording.arrays("samples", ["elapsed_s"])["elapsed_s"] > 0).any())


def _stored(recordings: Sequence[Recording]) -> pd.DataFrame:
    """Joined as Arrow tables, which costs far less for each input than DataFrames would."""
    tables, inputs, logs = [], [], []
    chosen: list[bool] = []
    for index, recording in enumerate(recordings):
        table = recording.whole.arrow("runs")
        kept = recording.arrays("runs", ["run"])["run"] if recording is not recording.whole else None
        tables.append(table)
        inputs += [index] * len(table)
        own = [True] * len(table) if kept is None else np.isin(table["run"], kept).tolist()
        chosen += own
        if set(compress(table["role"].to_pylist(), own)) <= set(AUXILIARY_ROLES) and _has_samples(recording):
            samples = samples_of(recording.whole)
            span = {"start_s": samples.start_s[0], "end_s": samples.end_s[-1]}
            logs.append({"input": index, "run": -1, "trial": -1, "role": LOG, "repeat": 0, **span})
    joined = pa.concat_tables([*tables, pa.Table.from_pylist(logs, SCHEMAS["runs"])])
    # pandas keeps text in Arrow's pieces, and choosing any rows would then cost time for every input.
    runs = joined.combine_chunks().to_pandas()
    runs["input"] = np.array([*inputs, *(each["input"] for each in logs)], int)
    runs["chosen"] = np.array(chosen + [True] * len(logs), dtype=np.bool_)
    ordered: pd.DataFrame = runs.sort_values("input", kind="stable", ignore_index=True)
    return ordered
