"""The table of runs with a row for each trial: runs that began together, and share the machine's power."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from corewatt.analysis.core.wording import in_number_order
from corewatt.analysis.data.runs import every_run
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording

_MOST_GROUPS = 200
_JOINED = ["label", "name", "kernel", "title"]
_already_read: WeakKeyDictionary[Recording, pd.DataFrame] = WeakKeyDictionary()


def read_trials(recordings: Sequence[Recording]) -> pd.DataFrame:
    """The trials that were selected, warm-ups and idle baselines included.

    `run` is the first of its runs, and `loads` holds all their loads. `threads`, `loops` and `bytes` are
    sums; `label`, `name`, `kernel` and `title` are joined by ` + `; `qos` is NaN where the runs differ.
    From `all_start_s` to `all_end_s` every thread was running. `thread_s` is the sum of the threads' times,
    and `slowest_s` the longest.
    """
    trials = every_trial(recordings)
    return trials[trials.chosen].reset_index(drop=True)


def every_trial(recordings: Sequence[Recording]) -> pd.DataFrame:
    if len(recordings) > 1:
        return _table(recordings)
    if recordings[0] not in _already_read:
        _already_read[recordings[0]] = _table(recordings)
    return _already_read[recordings[0]].copy()


def in_chosen_trial(runs: pd.DataFrame, chosen: "pd.Series[bool]") -> "pd.Series[bool]":
    """A trial's cost is that of all its runs. So one that is only partly chosen counts if no other does."""
    by_trial = chosen.groupby([runs.input, runs.trial])
    wholly = by_trial.transform("all")
    return wholly | (
        by_trial.transform("any") & ~(wholly & ~runs.role.eq("idle")).groupby(runs.input).transform("any")
    )


def read_threads(recordings: Sequence[Recording], runs: pd.DataFrame) -> pd.DataFrame:
    """`input`, `run`, `start_s`, `end_s`, `seconds` and `loops` of each thread in the inputs of `runs`."""
    columns = ["run", "start_s", "end_s", "loops"]
    inputs = runs.input[runs.timed].unique().tolist() or [0]
    threads: pd.DataFrame = pd.concat(
        recordings[each].whole.read("threads", columns).assign(input=each) for each in inputs
    )
    return threads.assign(seconds=threads.end_s - threads.start_s)


def _table(recordings: Sequence[Recording]) -> pd.DataFrame:
    runs = every_run(recordings)
    by_run = read_threads(recordings, runs).groupby(["input", "run"])
    threads = by_run.agg(
        all_start_s=("start_s", "max"), all_end_s=("end_s", "min"), slowest_s=("seconds", "max")
    )
    runs = runs.join(threads.assign(thread_s=by_run.seconds.sum(min_count=1)), on=["input", "run"])
    runs = runs.assign(
        all_start_s=runs.all_start_s.fillna(runs.start_s),
        all_end_s=runs.all_end_s.fillna(runs.end_s),
        chosen=in_chosen_trial(runs, runs.chosen),
        demoted=runs.demote_s.notna(),
    )
    shared = ["run", "role", "experiment", "repeat", "power_mode", "chip", "timed", "chosen", "trial_runs"]
    latest = ["end_s", "whole_end_s", "all_start_s", "slowest_s", "slept_s"]
    grouped = runs.groupby(["input", "trial"])
    trials = grouped.agg(
        **{
            name: (name, "first") for name in [*shared, *_JOINED, "factors", "counts", "details", "exit_code"]
        },
        **{name: (name, "min") for name in ["start_s", "whole_start_s", "all_end_s", "finished", "duty"]},
        **{name: (name, "max") for name in [*latest, "interrupted", "failed", "demoted", "fixed_time"]},
    )
    summed = ["threads", "loops", "bytes", "thread_s"]
    trials[summed] = grouped[summed].sum(min_count=1)
    trials["qos"] = grouped.qos.min().where(grouped.qos.nunique() == 1)
    together = runs[~runs.alone]
    for name in _JOINED if len(together) else []:
        joined = together.dropna(subset=name).groupby(["input", "trial"])[name].agg(" + ".join)
        trials.loc[joined.index, name] = joined
    if len(counting := together[together.counts.astype(bool)]):
        added = counting.groupby(["input", "trial"]).counts.agg(_added_up)
        trials.loc[added.index, "counts"] = added
    loads: list[tuple[object, ...]] = [()] * len(trials)
    for position, load in zip(grouped.ngroup(), runs.load, strict=True):
        loads[position] += (load,) if load else ()
    return trials.assign(loads=pd.Series(loads, trials.index, dtype=object)).reset_index()


def _added_up(counts: Iterable[dict[str, float]]) -> dict[str, float]:
    return dict(sum(map(Counter, counts), Counter[str]()))


def outermost(trials: pd.DataFrame, groups: "pd.Series[Any]") -> "pd.Series[bool]":
    """Whether each trial lies within no other of its input and group. Marks of one name may run at once."""
    ordered = trials.assign(within=groups, is_mark=trials.role == "mark").sort_values(
        ["start_s", "end_s", "is_mark"], ascending=[True, False, True]
    )
    alike = ordered.groupby(["input", "within"])
    reach_s = alike.end_s.cummax()
    furthest = ordered["name"].astype(object).where(ordered.end_s == reach_s).groupby(alike.ngroup()).ffill()
    earlier = pd.DataFrame({"reach_s": reach_s, "label": furthest}).groupby(alike.ngroup()).shift()
    is_inside = ordered.is_mark & (ordered.end_s <= earlier.reach_s) & (ordered["name"] != earlier.label)
    return ~is_inside.reindex(trials.index)


def largest_groups(
    rows: pd.DataFrame, size: str, *, as_they_come: bool = False
) -> tuple[list[tuple[str, pd.DataFrame]], list[Notice]]:
    """The rows by `group`. Past a limit, only those with the most `size`.

    Marks and phases come in order of time. Loads follow by name, since a sweep shuffles them.
    """
    sizes = rows.groupby("group")[size].sum()
    chosen = rows[rows.group.isin(sizes.nlargest(_MOST_GROUPS).index)]
    message = (
        f"Only the {_MOST_GROUPS} largest of {len(sizes):,} groups have estimates. The table has them all."
    )
    groups = [(str(name), own) for name, own in chosen.groupby("group", sort=False)]
    if not as_they_come:
        groups.sort(
            key=lambda each: in_number_order(each[0]) if each[1].role.iloc[0] in ("load", "declared") else ""
        )
    return groups, [Notice("many-groups", message)] if len(sizes) > _MOST_GROUPS else []
