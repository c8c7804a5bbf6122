"""One row for each trial: the loads that were started together, which share the machine's power."""

import json
from weakref import WeakKeyDictionary

import pandas as pd

from corewatt.analysis.wording import brief, in_number_order
from corewatt.collector.errors import Notice
from corewatt.collector.loads.held_qos import spec_as_held
from corewatt.collector.store.recording import Recording

#: Roles whose start and end were timed around work that corewatt itself started.
TIMED_ROLES = ("load", "command", "warmup")
_MOST_GROUPS = 200
_already_read: WeakKeyDictionary[Recording, pd.DataFrame] = WeakKeyDictionary()


def read_trials(recording: Recording) -> pd.DataFrame:
    """Every trial, warm-ups and idle baselines included, with the columns of `runs` that carry over.

    `loads` counts its runs and `run` is the first. `threads`, `loops` and `bytes` are sums; `label`, `kernel`
    and `spec` are joined by ` + `; `qos` is NaN where the loads differ. From `all_start_s` to `all_end_s`
    every thread was running. `thread_s` is the sum of the threads' times and `slowest_s` the longest.
    The machine was asleep for `slept_s` of the time from `start_s` to `end_s`.
    `spec` names the QoS that held.
    """
    if recording not in _already_read:
        _already_read[recording] = _trials(recording)
    return _already_read[recording].copy()


def _trials(recording: Recording) -> pd.DataFrame:
    runs = recording.runs.assign(failed=lambda runs: runs.exit_code.fillna(0) != 0)
    runs["spec"] = pd.Series(map(spec_as_held, runs.spec, runs.qos), runs.index, runs.spec.dtype)
    threads = recording.read("threads", ["run", "start_s", "end_s"])
    by_run = threads.assign(seconds=threads.end_s - threads.start_s).groupby("run")
    runs = runs.assign(
        all_start_s=runs.run.map(by_run.start_s.max()).astype(float).fillna(runs.start_s),
        all_end_s=runs.run.map(by_run.end_s.min()).astype(float).fillna(runs.end_s),
        thread_s=runs.run.map(by_run.seconds.sum(min_count=1)).astype(float),
        slowest_s=runs.run.map(by_run.seconds.max()).astype(float),
        interrupted=runs.interrupted.eq(True),
        slept_s=runs.details.map(_slept_s).astype(float),
    )
    grouped = runs.groupby("trial")
    trials = grouped.agg(
        **{name: (name, "first") for name in ["run", "role", "experiment", "repeat", "power_mode"]},
        **{name: (name, "first") for name in ["label", "kernel", "spec"]},
        **{name: (name, "min") for name in ["start_s", "all_end_s"]},
        **{name: (name, "max") for name in ["end_s", "all_start_s", "slowest_s", "interrupted", "failed"]},
        slept_s=("slept_s", "max"),
        loads=("run", "size"),
    )
    summed = ["threads", "loops", "bytes", "thread_s"]
    trials[summed] = grouped[summed].sum(min_count=1)
    trials["qos"] = grouped.qos.min().where(grouped.qos.nunique() == 1)
    together = runs[runs.trial.duplicated(keep=False)]
    for name in ["label", "kernel", "spec"] if len(together) else []:
        joined = together.dropna(subset=name).groupby("trial")[name].agg(" + ".join)
        trials.loc[joined.index, name] = joined
    return trials.reset_index()


def _slept_s(details: object) -> float:
    return float(json.loads(details).get("slept_s", 0)) if isinstance(details, str) else 0.0


def group_names(trials: pd.DataFrame) -> "pd.Series[str]":
    """Names that are equal only for repeats: the SPEC or power mode is added where one label has several.

    A load that was given no label has its SPEC for one, and that is shortened.
    """
    labels = trials.label.astype(object).fillna("unlabelled")
    is_spec = labels == trials.spec.astype(object)
    labels = labels.mask(is_spec, labels.map({each: brief(each) for each in labels[is_spec].unique()}))
    for column, wording in [("spec", brief), ("power_mode", "{} power".format)]:
        several = trials[column].groupby(labels).transform("nunique") > 1
        labels = pd.Series(
            [
                f"{label} ({wording(value)})" if varies and isinstance(value, str) else label
                for label, value, varies in zip(labels, trials[column], several, strict=True)
            ],
            trials.index,
            dtype=object,
        )
    return labels


def largest_groups(rows: pd.DataFrame, size: str) -> tuple[list[tuple[str, pd.DataFrame]], list[Notice]]:
    """The rows by `group`. Past a limit, only those with the most `size`.

    Marks and phases come in order of time. Loads follow by name, since a sweep shuffles them.
    """
    sizes = rows.groupby("group")[size].sum()
    chosen = rows[rows.group.isin(sizes.nlargest(_MOST_GROUPS).index)]
    message = (
        f"Only the {_MOST_GROUPS} largest of {len(sizes):,} groups have estimates. The table has them all."
    )
    groups = [(str(name), own) for name, own in chosen.groupby("group", sort=False)]
    groups.sort(key=lambda each: in_number_order(each[0]) * (each[1].role.iloc[0] in ("load", "declared")))
    return groups, [Notice("many-groups", message)] if len(sizes) > _MOST_GROUPS else []
