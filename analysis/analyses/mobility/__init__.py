"""How long threads stay on a core and in a cluster, and the power while each cluster is the active one."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.mobility.charts import (
    dwell_charts,
    placement_charts,
    power_charts,
    threads_name,
)
from corewatt.analysis.analyses.mobility.movement import GROUP, residency_stays, thread_stays
from corewatt.analysis.analyses.mobility.stays import mean_dwell, moves_per_s
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import other_power_modes
from corewatt.analysis.dataset.runs import steady_kernels
from corewatt.analysis.inputs.machines import pooled_kinds
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.compare import LESS, MORE, verdicts
from corewatt.analysis.stats.means import correlated_mean
from corewatt.analysis.text import duration, listed, watts
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

_MEASURES = {
    "thread_core": "On a core, by the threads' record",
    "core": "On a core, by residency",
    "thread_cluster": "In a cluster, by the threads' record",
    "cluster": "In a cluster, by residency",
}
#: Residency must show a thread for this many samples in all, and a stay for this many on average.
_FEWEST_SAMPLES, _FEWEST_SAMPLES_IN_A_STAY = 10, 2.5
#: Drift within a run can set neighbouring stays this far apart.
_NOTABLE = 0.02

_FOLLOWABLE = needs.Need(
    "residency for each core of a cluster, nor threads that noted their cores",
    lambda recording: (
        recording.count("placements") > 0
        or (bool(recording.topology) and needs.CORE_RESIDENCY.met(recording))
    ),
    needs.RESIDENCY_CAVEATS,
)


@analysis(
    "Thread mobility",
    needs=[_FOLLOWABLE],
    record_with="corewatt sweep mobility -o REC",
    method=(
        "While a kind of core carries N cores' worth of load, its N busiest cores and its busiest cluster "
        "are followed from sample to sample. Where threads noted their own cores, that record is used too. "
        "Dwell is the mean stay, by Kaplan and Meier, which allows for stays cut short; intervals are by "
        "jackknife over runs. Power is compared between one stay and the next, in another cluster."
    ),
    estimates={
        "core_dwell, cluster_dwell": "The mean length of a stay, from residency",
        "core_moves, cluster_moves": "Moves a second",
        "thread_PLACE_dwell, thread_PLACE_moves": "The same four, from the threads' own record",
        "power_CLUSTER": "CPU power while that cluster held the load",
        "power_CLUSTER_less_OTHER": "The difference between neighbouring stays",
    },
    charts={
        "dwell": "How long threads stay",
        "power": "CPU power in each cluster",
        "placements": "Which thread ran on which core",
    },
)
def mobility(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """Dwell times, moves between cores and clusters, and power by active cluster."""
    data = Dataset.of(inputs)
    found = [stays for index, each in enumerate(data) for stays in _stays(each, index) if len(stays)]
    stays = (
        pd.concat(found, ignore_index=True)
        if found
        else pd.DataFrame(columns=[*GROUP, "input", "run", "stretch"])
    )
    stays["origin"] = stays.groupby(["input", "run"]).ngroup()
    stays["stretch"] = stays.groupby(["input", "stretch"]).ngroup()
    stays["low_power"] = stays["mode"] == "low"
    stays["mode"] = other_power_modes(stays["mode"])
    kinds = pooled_kinds(data)
    groups = [group for _, own in stays.groupby(GROUP[:-1]) if (group := _group(own, kinds)).estimates]
    if not groups:
        raise MissingDataError("No load stayed the same for long enough to be followed from core to core.")
    if coarse := [group for group in groups if group.details["too_coarse"]]:
        message = (
            f"The samples are too long to show every move of: {listed(g.group for g in coarse)}. "
            "Dwell by residency is then only an upper bound. Record with a shorter -i."
        )
        coarse[0].warnings.append(Notice("interval-too-coarse", message))
    table = pd.DataFrame(
        {"group": group.group, **{name: each.value for name, each in group.estimates.items()}}
        for group in groups
    )
    differing = _differing(groups)
    placed = list(placement_charts(data))
    charts = [
        *dwell_charts(groups, _MEASURES),
        *power_charts(groups, data[0]),
        *(chart for chart, _ in placed),
    ]
    # The study's finding is the move between clusters, so groups that show it come first.
    leading = sorted(
        groups, key=lambda group: not {"cluster_dwell", "thread_cluster_dwell"} & group.estimates.keys()
    )
    powered = sorted(
        (group for group in leading if "power_clusters" in group.details),
        key=lambda group: group.group not in differing,
    )
    answers = [
        *map(_moves, leading),
        *(_power(group, group.group in differing) for group in powered),
        *(finding for _, finding in placed),
    ]
    return Result(groups, table, charts, answers)


def _stays(recording: Input, index: int) -> Iterator[pd.DataFrame]:
    runs = recording.alone.finished_loads
    steady = steady_kernels(runs)
    alone = steady if len(steady) else runs[runs.alone & runs.demote_s.isna()]
    for stays in (*residency_stays(recording, steady), *thread_stays(recording, alone)):
        yield stays.assign(input=index)


def _group(stays: pd.DataFrame, kinds: dict[int, str]) -> GroupResult:
    first = stays.iloc[0]
    kind = kinds.get(first.tier, "CPU")
    name = threads_name(kind, first.threads, first.background)
    group = GroupResult(name + (f" ({first['mode']})" if first["mode"] else ""))
    group.details = {"kind": kind, "threads": int(first.threads), "followed_s": 0.0, "too_coarse": False}
    group.details |= {"background": bool(first.background), "low_power": bool(first.low_power)}
    for measure in _MEASURES:
        own = stays[stays.measure == measure]
        by_residency = not measure.startswith("thread")
        abreast = 1 if measure == "cluster" else first.threads
        if own.empty or (by_residency and own.rows.sum() < _FEWEST_SAMPLES * abreast):
            continue
        if dwell := mean_dwell(own):
            group.estimates[f"{measure}_dwell"] = dwell
            sample_s = own.seconds.sum() / own.rows.sum()
            group.details["too_coarse"] |= bool(
                by_residency and dwell.value < _FEWEST_SAMPLES_IN_A_STAY * sample_s
            )
        group.estimates[f"{measure}_moves"] = moves_per_s(own)
        group.details[f"{measure}_move_count"] = int(own.moved.sum())
        group.details["followed_s"] = max(group.details["followed_s"], float(own.seconds.sum() / abreast))
        group.n = max(group.n, len(own))
        if measure == "cluster":
            _add_power(group, own)
    if first.threads > 1 and "core_moves" in group.estimates and "thread_core_moves" not in group.estimates:
        message = (
            "Residency cannot show threads that swap cores with one another, so with several threads it "
            "misses moves between cores. The threads of `corewatt sweep mobility` note their own."
        )
        group.warnings.append(Notice("swaps-unseen", message))
    return group


def _add_power(group: GroupResult, stays: pd.DataFrame) -> None:
    """For the workload that was followed longest, because power depends far more on that."""
    workload = stays.groupby("workload").seconds.sum().idxmax()
    stays = stays[(stays.workload == workload) & stays.power_mw.notna()]
    names = sorted(stays.cluster.unique())
    if len(names) < 2:
        return
    group.details |= {"power_clusters": names, "power_workload": workload or None}
    for name in names:
        own = stays[stays.cluster == name]
        units = {"runs": own.origin, "stretches": own.stretch, "stays": np.arange(len(own))}
        group.estimates[f"power_{name}"] = correlated_mean(own.power_mw, "mW", units).bounded()
    # Neighbouring stays share the run's drift, which their difference cancels. No stay is used twice.
    pairs = stays.assign(pair=stays.groupby("stretch").cumcount() // 2)
    paired = pairs.pivot_table("power_mw", ["origin", "stretch", "pair"], "cluster")
    for name in names[1:]:
        if len(gaps := (paired[name] - paired[names[0]]).dropna()):
            origins = gaps.index.get_level_values("origin")
            units = {"runs": origins, "pairs": np.arange(len(gaps))}
            group.estimates[f"power_{name}_less_{names[0]}"] = correlated_mean(gaps, "mW", units)
            group.details.setdefault("paired_runs", {})[name] = origins.nunique()


def _differing(groups: list[GroupResult]) -> set[str]:
    """The groups whose clusters draw notably unlike power. All are corrected together."""
    gaps = {
        (place, name): group.estimates[f"power_{name}_less_{group.details['power_clusters'][0]}"]
        for place, group in enumerate(groups)
        for name in group.details.get("paired_runs", {})
    }
    return {
        group.group
        for (place, name), verdict in verdicts(gaps).items()
        if verdict in (MORE, LESS)
        and (group := groups[place])
        and abs(gaps[place, name].value)
        > _NOTABLE * group.values[f"power_{group.details['power_clusters'][0]}"]
    }


def _moves(group: GroupResult) -> Finding:
    found, parts = group.estimates, []
    for place in ("core", "cluster"):
        measure = next((each for each in (f"thread_{place}", place) if f"{each}_moves" in found), None)
        if measure and f"{measure}_dwell" in found:
            bound = "at most " if measure == place and group.details["too_coarse"] else ""
            parts.append(f"a new {place} after {bound}{duration(found[f'{measure}_dwell'].value)}")
        elif measure and (moves := group.details[f"{measure}_move_count"]):
            parts.append(f"{counted(moves, 'move')} between {place}s")
        elif measure:
            parts.append(f"no move between {place}s")
    source = "the threads' own record" if "thread_core_moves" in found else "residency"
    more = [f"That is on average, over {duration(group.details['followed_s'])} of {source}."]
    question = "How often do threads move between cores?"
    return Finding(f"{group.group}: {' and '.join(parts)}.", "dwell", more, "", question, "mobility")


def _power(group: GroupResult, differ: bool) -> Finding:
    first, *others = names = group.details["power_clusters"]
    levels = " and ".join(f"{watts(group.values[f'power_{name}'])} on {name}" for name in names)
    gaps = (group.estimates.get(f"power_{name}_less_{first}") for name in others)
    verdict = "which differ" if differ else f"with no clear difference of over {_NOTABLE:.0%}"
    if not any(gap and gap.basis == "runs" for gap in gaps):
        verdict = "in too few runs to compare"
    work = f" for {workload}" if (workload := group.details["power_workload"]) else ""
    return Finding(f"{group.group}: CPU power{work} was {levels}, {verdict}.", "power")
