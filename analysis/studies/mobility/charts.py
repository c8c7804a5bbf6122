"""The charts of how long threads stay, of power by cluster, and of one run from core to core."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from corewatt.analysis.core.amounts import duration, figures
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.data.names import shortened
from corewatt.analysis.data.placements import read_placements
from corewatt.analysis.data.runs import finished_loads
from corewatt.analysis.figures import style
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.figures.placements import dwell_chart, placement_chart
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

#: More stays than this, end to end, are too narrow to follow.
_MOST_STAYS = 120


def dwell_charts(groups: list[GroupResult], measures: Mapping[str, str]) -> list[Chart]:
    table = pd.DataFrame(
        {"group": group.group, "series": label, "value": each.value, "low": each.low, "high": each.high}
        | {"unit": each.unit, "place": measure.removeprefix("thread_"), "by_threads": "thread" in measure}
        for group in groups
        for measure, label in measures.items()
        if (each := group.estimates.get(f"{measure}_dwell"))
    )
    if table.empty:
        return []
    first = table[table.group == table.group[0]].drop_duplicates("place")
    stays = [
        f"{figures(seconds, 2)} s {'on a core' if place == 'core' else 'in a cluster'}"
        for place, seconds in zip(first.place, first.value, strict=True)
    ]
    title = f"A mean stay lasts {' and '.join(stays)} ({table.group[0]})"
    # Samples that are too long give only an upper bound.
    if not first.by_threads.all() and any(group.details["too_coarse"] for group in groups):
        title = "How long threads stay, at most"
    return [dwell_chart(title, table.astype({"low": float, "high": float}))]


def power_charts(groups: list[GroupResult], differing: set[str], recording: Recording) -> list[Chart]:
    bars = [
        (_with_workload(group), name, group.estimates[f"power_{name}"])
        for group in groups
        for name in group.details.get("power_clusters", [])
    ]
    dearer = {
        max(group.details["power_clusters"], key=lambda name: group.estimates[f"power_{name}"].value)
        for group in groups
        if group.group in differing
    }
    title = "CPU power while each cluster is the active one"
    if len(dearer) == 1:
        loads = counted(len({row for row, _, _ in bars}), "load")
        title = f"The CPU draws clearly more on {dearer.pop()} for {len(differing)} of {loads}"
    colours = {cluster.name: style.cluster_colour(cluster.name) for cluster in recording.topology}
    return bar_chart("power", title, "CPU power (mW)", bars, colours=colours)


def _with_workload(group: GroupResult) -> str:
    workload = group.details["power_workload"]
    # The workload's name has the power mode too.
    return f"{group.group.partition(' (')[0]} of {workload}" if workload else group.group


def placement_charts(recordings: list[Recording]) -> list[Chart]:
    """Of the most telling run of the first input whose threads noted their cores."""
    for recording in recordings:
        runs = finished_loads([recording]).set_index("run")
        placed = read_placements(recording)
        if len(placed := placed[placed.run.isin(runs.index)]):
            run = _most_telling(placed, runs)
            where = f" of {shortened(recordings)(recording.name)}" if len(recordings) > 1 else ""
            caption = f"Run {run}{where}: {runs['name'][run]}."
            return [_placement_chart(placed[placed.run == run], caption, recording)]
    return []


def _most_telling(placed: pd.DataFrame, runs: pd.DataFrame) -> int:
    """A run that was alone, with a few threads that can be told apart, and that saw the most clusters."""
    seen = placed.groupby("run").agg(threads=("thread", "nunique"), clusters=("cluster", "nunique"))
    ranks = pd.DataFrame(
        {
            "plain": runs.alone & runs.demote_s.isna(),
            "few": seen.threads <= 4,
            "several": seen.threads > 1,
            "clusters": seen.clusters,
            "seconds": runs.seconds.round(),
            "fewer": -seen.threads,
        },
        seen.index,
    )
    return int(ranks.sort_values(list(ranks.columns), ascending=False, kind="stable").index[0])


def _placement_chart(placed: pd.DataFrame, caption: str, recording: Recording) -> Chart:
    placed = placed.sort_values(["thread", "start_s"])
    zero_s, names = placed.start_s.min(), np.array([*(each.name for each in recording.topology), ""])
    stays = placed[["run", "cpu"]].assign(
        thread=pd.factorize(placed.thread)[0] + 1,
        cluster=names[placed.cluster],
        start_s=placed.start_s - zero_s,
        end_s=placed.end_s - zero_s,
    )
    if len(later := stays[stays.groupby("thread").cumcount() >= _MOST_STAYS]):
        until_s = later.start_s.min()
        caption += f" The first {duration(until_s)} of {duration(stays.end_s.max())}."
        stays = stays[stays.start_s < until_s].assign(end_s=lambda rows: rows.end_s.clip(upper=until_s))
    is_later = stays.thread.duplicated()
    cores, clusters = (
        int((is_later & (stays[key] != stays[key].shift())).sum()) for key in ("cpu", "cluster")
    )
    who, span = counted(stays.thread.nunique(), "thread"), duration(stays.end_s.max())
    title = f"{who} never changed core in {span}"
    if cores:
        title = f"{who} changed core {counted(cores, 'time')} in {span}"
        title += f", and cluster {counted(clusters, 'time')}" if clusters else ""
    return placement_chart(title, caption, stays.reset_index(drop=True), recording.topology)
