"""The table of runs with a row for each trial: runs that began together, and share the machine's power."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.alike import (
    compact_table,
    map_alike,
    rows_of,
)
from corewatt.analysis.text import in_number_order
from corewatt.collector.model.errors import Notice

if TYPE_CHECKING:
    from corewatt.analysis.dataset.dataset import Dataset

_MOST_GROUPS = 200
_JOINED = ["label", "name", "kernel", "title"]
#: How the runs of a trial make each of its columns.
_FIRST = [
    *("run", "role", "experiment", "repeat", "power_mode", "chip", "timed", "chosen", "trial_runs"),
    *(*_JOINED, "factors", "own_factors", "counts", "details", "exit_code", "calls", "series"),
]
_LEAST = ["start_s", "whole_start_s", "all_end_s", "finished", "duty"]
_GREATEST = [
    *("end_s", "whole_end_s", "all_start_s", "slowest_s", "slept_s"),
    *("interrupted", "failed", "demoted", "fixed_time"),
]
_SUMMED = ["threads", "loops", "bytes", "thread_s"]


def in_chosen_trial(runs: pd.DataFrame, chosen: "pd.Series[bool]") -> "pd.Series[bool]":
    """A trial's cost is that of all its runs. So one that is only partly chosen counts if no other does."""
    if chosen.all():
        return chosen
    by_trial = chosen.groupby([runs.input, runs.trial])
    wholly = by_trial.transform("all")
    return wholly | (
        by_trial.transform("any") & ~(wholly & ~runs.role.eq("idle")).groupby(runs.input).transform("any")
    )


def read_threads(data: "Dataset", runs: pd.DataFrame) -> pd.DataFrame:
    """`input`, `run`, `start_s`, `end_s`, `seconds` and `loops` of each thread in the inputs of `runs`."""
    columns = ["run", "start_s", "end_s", "loops"]
    inputs = runs.input[runs.timed].unique().tolist() or [0]
    threads: pd.DataFrame = pd.concat(
        data[each].whole.read("threads", columns).assign(input=each) for each in inputs
    )
    return threads.assign(seconds=threads.end_s - threads.start_s)


def trial_table(data: "Dataset") -> pd.DataFrame:
    """`run` is the first of a trial's runs, and `loads` holds all their loads.

    `threads`, `loops` and `bytes` are sums; `label`, `name`, `kernel` and `title` are joined by ` + `; `qos`
    is NaN where the runs differ. From `all_start_s` to `all_end_s` every thread was running. `thread_s` is
    the sum of the threads' times, and `slowest_s` the longest.
    """
    runs = data.every_run
    added = {
        **_thread_times(data, runs),
        "chosen": in_chosen_trial(runs, runs.chosen),
        "demoted": runs.demote_s.notna(),
        "loads": map_alike(lambda load: (load,) if load else (), runs.load),
    }
    columns = ["input", "trial", *_FIRST, *_LEAST, *_GREATEST, *_SUMMED, "qos", "loads"]
    trials = compact_table((name, added[name] if name in added else runs[name]) for name in columns)
    if not runs.alone.all():
        trials = _merged(trials)
    return rows_of(trials, np.lexsort([trials.trial, trials.input])).reset_index(drop=True)


def _thread_times(data: "Dataset", runs: pd.DataFrame) -> dict[str, Any]:
    """A run's own start and end stand in where it has no threads."""
    if not runs.timed.any():
        unknown = pd.Series(np.nan, runs.index)
        return {
            "all_start_s": runs.start_s,
            "all_end_s": runs.end_s,
            "slowest_s": unknown,
            "thread_s": unknown,
        }
    by_run = read_threads(data, runs).groupby(["input", "run"])
    times = {
        "all_start_s": by_run.start_s.max(),
        "all_end_s": by_run.end_s.min(),
        "slowest_s": by_run.seconds.max(),
        "thread_s": by_run.seconds.sum(min_count=1),
    }
    found = runs[["input", "run"]].join(pd.DataFrame(times), on=["input", "run"])
    return {name: found[name] for name in times} | {
        "all_start_s": found.all_start_s.fillna(runs.start_s),
        "all_end_s": found.all_end_s.fillna(runs.end_s),
    }


def _merged(runs: pd.DataFrame) -> pd.DataFrame:
    grouped = runs.groupby(["input", "trial"])
    parts = [
        grouped[_FIRST].first(),
        grouped[_LEAST].min(),
        grouped[_GREATEST].max(),
        grouped[_SUMMED].sum(min_count=1),
        grouped.qos.min().where(grouped.qos.nunique() == 1),
        grouped.loads.sum(),
    ]
    trials = pd.concat(parts, axis=1)
    together = runs[runs.trial_runs > 1]
    for name in _JOINED:
        joined = together.dropna(subset=name).groupby(["input", "trial"])[name].agg(" + ".join)
        trials.loc[joined.index, name] = joined
    if len(counting := together[together.counts.astype(bool)]):
        added = counting.groupby(["input", "trial"]).counts.agg(_added_up)
        trials.loc[added.index, "counts"] = added
    return trials.reset_index()


def _added_up(counts: Iterable[dict[str, float]]) -> dict[str, float]:
    return dict(sum(map(Counter, counts), Counter[str]()))


def outermost(trials: pd.DataFrame, groups: "pd.Series[Any]") -> "pd.Series[bool]":
    """Whether each trial lies within no other of its input and group. Marks of one name may run at once."""
    if not (is_mark := trials.role == "mark").any():
        return ~is_mark
    order = np.lexsort([is_mark, -trials.end_s, trials.start_s])
    scopes = pd.factorize(groups.reindex(trials.index))[0]
    scopes = np.where(scopes < 0, np.nan, scopes * (trials.input.max() + 1) + trials.input)[order]
    end_s = pd.Series(trials.end_s.to_numpy()[order])
    names = pd.Series(pd.factorize(trials["name"])[0][order]).replace(-1, np.nan)
    reach_s = end_s.groupby(scopes).cummax()
    furthest = names.where(end_s == reach_s).groupby(scopes).ffill()
    is_inside = np.empty(len(trials), bool)
    is_inside[order] = (end_s <= reach_s.groupby(scopes).shift()) & (
        names != furthest.groupby(scopes).shift()
    )
    return ~(is_mark & is_inside)


def largest_groups(
    rows: pd.DataFrame, size: str, *, as_they_come: bool = False
) -> tuple[list[tuple[str, pd.DataFrame]], list[Notice]]:
    """The rows by `group`. Past a limit, only those with the most `size`.

    Marks and phases come in order of time. Loads follow by name, since a sweep shuffles them.
    """
    notices = []
    if (count := rows.group.nunique()) > _MOST_GROUPS:
        rows = rows_of(rows, rows.group.isin(rows.groupby("group")[size].sum().nlargest(_MOST_GROUPS).index))
        message = (
            f"Only the {_MOST_GROUPS} largest of {count:,} groups have estimates. The table has them all."
        )
        notices.append(Notice("many-groups", message))
    places = rows.groupby("group", sort=False).indices
    groups = [(str(name), rows_of(rows, np.asarray(places[name]))) for name in rows.group.dropna().unique()]
    if not as_they_come:
        groups.sort(
            key=lambda each: in_number_order(each[0]) if each[1].role.iloc[0] in ("load", "declared") else ""
        )
    return groups, notices
