"""How much a load is slowed, or sped up, by others that run beside it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import with_threads_and_qos
from corewatt.analysis.dataset.needs import FINISHED_LOADS
from corewatt.analysis.dataset.placements import slow_share_pct
from corewatt.analysis.dataset.runs import BACKGROUND, finished_loads
from corewatt.analysis.inputs.machines import cores_by_tier
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.rows import Bar, row_chart
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result, having
from corewatt.analysis.stats.means import mean
from corewatt.analysis.stats.stretches import inside, stretch_means
from corewatt.analysis.text import duration, figures, gigahertz, span
from corewatt.collector.model.errors import Notice

#: With set loops a run lasts until its slowest thread ends, so its pace is not that of a set time.
_SAME_LOAD = ["workload", "count", "qos_class", "work_unit", "fixed_time"]
#: Below this much company, a slow-down understates what contention does.
_LEAST_OVERLAP_PCT = 80
_STANDINGS = {
    "Lower QoS": style.COMPARED[2],
    "Equal QoS": style.CONDITIONS[0],
    "Higher QoS": style.COMPARED[0],
}


RECORD_WITH = "corewatt sweep contention -o REC"


@analysis(
    "Contention between loads",
    needs=[FINISHED_LOADS],
    record_with=RECORD_WITH,
    method=(
        "Each load that ran beside others is set against the same load alone. Its slow-down is the ratio of "
        "the times for the same work, with Fieller's interval over repeats. For a background load beside "
        "threads that spill to its cores (the e-core-boost plan), the inverse is the boost."
    ),
    estimates={
        "seconds_alone, seconds_together": "Time for the same work, alone and beside its rivals",
        "slowdown": "seconds_together over seconds_alone",
        "boost": "Its inverse, for a background load whose rival spills to its cores",
        "slow_freq_alone, slow_freq_together": "The slowest cores' frequency, for a background load",
        "on_slowest_pct": "Its share of time on those cores",
        "seconds_on_fastest": "Its time when it ran at a higher QoS",
    },
    charts={
        "slowdown": "Time beside other loads, against the time alone",
        "boost": "A background load's time, with and without a boost",
    },
)
def contention(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """Slow-down for each pair of loads and QoS, and the E-core boost."""
    data = Dataset.of(inputs)
    runs = _runs(data)
    in_company = runs[runs.chosen & (runs.overlap_pct > 0)]
    if in_company.empty:
        raise MissingDataError("No two loads ran at the same time.")
    runs = pd.concat(_with_telemetry(own, data[own.input.iloc[0]].whole) for _, own in runs.groupby("input"))
    alone = dict(list(runs[runs.alone].groupby(_SAME_LOAD)))
    cores = list(cores_by_tier(data[0]).values())
    together = [own for _, own in runs.loc[in_company.index].groupby([*_SAME_LOAD, "beside"])]
    groups = [_group(own, alone, cores) for own in together]
    counts = Counter(group.group for group in groups)
    for group, own in zip(groups, together, strict=True):
        if counts[group.group] > 1:
            group.group += " (for a set time)" if own.fixed_time.iloc[0] else " (for set loops)"
    # Those that can show contention or a boost come first.
    groups.sort(key=lambda group: (not group.details["oversubscribed"], "boost" not in group.estimates))
    measured = [group for group in groups if group.estimates]
    if (
        measured
        and cores
        and not any(each.details["oversubscribed"] or "boost" in each.estimates for each in measured)
    ):
        message = (
            f"No loads together had more threads than the {sum(cores)} cores, so QoS had nothing to decide. "
            f"To record that: {RECORD_WITH}"
        )
        measured[0].warnings.append(Notice("not-oversubscribed", message))
    table = pd.DataFrame(
        {**group.details, "runs": group.n, **{name: each.value for name, each in group.estimates.items()}}
        for group in groups
    )
    return Result(
        groups, table, _charts(measured), [*_slowdown(measured), *_boosts(measured)], list(_notes(measured))
    )


def _runs(data: Dataset) -> pd.DataFrame:
    """`finished_loads`, with what each load's trial says of its company."""
    # A selection chooses whose slow-down is given. Its rivals, and the same load alone, stay in reach.
    runs = finished_loads(data.every_run)
    # A rival that failed or was stopped is not among these, and its trial says nothing.
    runs = runs[(runs.kernel != "storage") & runs.demote_s.isna()]
    runs = runs[runs.groupby(["input", "trial"]).run.transform("size") == runs.trial_runs]
    # A starved load starts late, and that wait is part of what its rivals cost it.
    began_s = (runs.start_s - runs.delay_s).groupby([runs.input, runs.trial]).transform("min")
    due_s = (began_s + runs.delay_s).fillna(runs.start_s)
    runs = runs.assign(start_s=due_s, seconds=runs.end_s - due_s)
    runs = runs.assign(count=runs.threads.fillna(1).astype(int), qos_class=runs.qos.fillna(0).astype(int))
    runs = runs.assign(load=with_threads_and_qos(runs), pace=runs.seconds / runs.work)
    columns = ["input", "trial", "run", "load", "count", "qos_class", "start_s", "end_s"]
    company = runs.loc[~runs.alone, columns]
    pairs = company.reset_index().merge(company, on=["input", "trial"], suffixes=("", "_rival"))
    pairs = pairs.assign(
        low=np.maximum(pairs.start_s, pairs.start_s_rival), high=np.minimum(pairs.end_s, pairs.end_s_rival)
    )
    pairs = pairs[(pairs.run != pairs.run_rival) & (pairs.high > pairs.low)].sort_values(["index", "low"])
    # Rivals may overlap one another, so each adds only the time beyond those before it.
    reached = pairs.groupby("index").high.cummax().groupby(pairs["index"]).shift()
    pairs = pairs.assign(
        added=(pairs.high - np.fmax(pairs.low, reached)).clip(lower=0),
        ahead=pairs.count_rival.where(pairs.qos_class_rival != BACKGROUND, 0),
    )
    rivals = pairs.groupby("index").agg(
        beside=("load_rival", lambda loads: " and ".join(sorted(loads))),
        rival_threads=("count_rival", "sum"),
        rivals_ahead=("ahead", "sum"),
        rival_qos=("qos_class_rival", "max"),
        overlap_s=("added", "sum"),
    )
    runs = runs.join(rivals)
    return runs.assign(overlap_pct=100 * runs.overlap_s.fillna(0) / runs.seconds)


def _with_telemetry(runs: pd.DataFrame, recording: Input) -> pd.DataFrame:
    """Adds the slowest cores' mean frequency during each run, and the run's share of time on them."""
    if len(recording.kinds) < 2:
        return runs.assign(slow_mhz=np.nan, slow_pct=np.nan)
    clusters = recording.sound_clusters
    sound = (clusters.tier == max(recording.kinds)) & (clusters.freq_mhz > 0)
    samples = recording.sound_samples
    mhz = clusters[sound].groupby("sample").freq_mhz.max().reindex(samples["sample"])
    return runs.assign(
        slow_mhz=stretch_means(mhz, *inside(samples, runs.start_s, runs.end_s)),
        slow_pct=slow_share_pct(recording, runs),
    )


def _group(
    together: pd.DataFrame, solo: dict[tuple[Hashable, ...], pd.DataFrame], cores: list[int]
) -> GroupResult:
    first = together.iloc[0]
    order = int(np.sign(first.qos_class - first.rival_qos))
    background = first.qos_class == BACKGROUND
    spilt = len(cores) > 1 and first.rivals_ahead > sum(cores[:-1])
    all_in_background = background and first.rival_qos == BACKGROUND
    usable = cores[-1:] if all_in_background else cores
    oversubscribed = bool(cores) and first["count"] + first.rival_threads > sum(usable)
    group = GroupResult(f"{first.load} beside {first.beside}", len(together))
    group.details = {
        "load": first.load,
        "beside": first.beside,
        "kernel": first.kernel,
        "threads": int(first["count"]),
        "fixed_time": bool(first.fixed_time),
        "power_mode": first.power_mode,
        "qos": int(first.qos_class) or None,
        "rival_qos": int(first.rival_qos) or None,
        "standing": ["Equal QoS", "Higher QoS", "Lower QoS"][order],
        "oversubscribed": bool(oversubscribed),
        "overlap_pct": float(together.overlap_pct.mean()),
    }
    alone = solo.get(tuple(first[_SAME_LOAD]))
    if alone is None:
        message = f"{first.load} never ran alone, so its slow-down is unknown. In the plan, set alone = true."
        group.warnings.append(Notice("never-alone", message))
        return group
    work = together.work.median()
    seconds_alone, seconds = mean(alone.pace * work, "s"), mean(together.pace * work, "s")
    group.estimates = {
        "slowdown": seconds.over(seconds_alone, "×"),
        "seconds_alone": seconds_alone,
        "seconds_together": seconds,
    }
    if background and spilt and not oversubscribed:
        group.estimates["boost"] = seconds_alone.over(seconds, "×")
        promoted = [
            solo.get((first.workload, first["count"], qos, first.work_unit, first.fixed_time))
            for qos in (33, 25, 21, 17)
        ]
        if (fast := next((each for each in promoted if each is not None), None)) is not None:
            group.estimates["seconds_on_fastest"] = mean(fast.pace * work, "s")
    if background:
        for name, values, unit in (
            ("slow_freq_alone", alone.slow_mhz, "MHz"),
            ("slow_freq_together", together.slow_mhz, "MHz"),
            ("on_slowest_pct", together.slow_pct, "%"),
        ):
            if values.notna().any():
                group.estimates[name] = mean(values.dropna(), unit).bounded(
                    most=100 if unit == "%" else np.inf
                )
    if group.details["overlap_pct"] < _LEAST_OVERLAP_PCT and order <= 0:
        message = (
            f"{first.load} had the company of {first.beside} for only {group.details['overlap_pct']:.0f}% of "
            "its time, so a longer rival would change it more."
        )
        group.warnings.append(Notice("partial-overlap", message))
    return group


def _charts(groups: list[GroupResult]) -> list[Chart]:
    ranked = sorted(groups, key=lambda each: list(_STANDINGS).index(each.details["standing"]))
    slowed = [(each.group, each.details["standing"], each.estimates["slowdown"]) for each in ranked]
    runs = runs_note(each.n for each in groups)
    boosted = [each for each in groups if "boost" in each.estimates]
    boost_title = "Background work, alone and beside threads that spill to its cores"
    return [
        *row_chart(
            "slowdown",
            "Time beside other loads, against the time alone",
            "Time against the time alone (×)",
            slowed,
            colours=_STANDINGS,
            reference=1,
            caption=f"Colour is the first load's QoS against its rival's. {runs}",
        ),
        *row_chart(
            "boost",
            boost_title,
            Quantity("seconds", "time for the same work", "s"),
            _boost_bars(groups),
            caption=runs_note(each.n for each in boosted),
        ),
    ]


def _boost_bars(groups: list[GroupResult]) -> Iterator[Bar]:
    labels = {
        "seconds_alone": "Alone",
        "seconds_together": "Beside spilt threads",
        "seconds_on_fastest": "At high QoS",
    }
    for group in groups:
        for name, label in labels.items():
            if "boost" in group.estimates and name in group.estimates:
                yield group.group, label, group.estimates[name]


def _background_contest(groups: list[GroupResult]) -> str | None:
    """Of loads that shared the slowest cores with rivals that were in the background too."""
    clauses = [
        f"{each.details['load']} took {each.estimates['slowdown'].value:.2f} times as long"
        for each in groups
        if each.details["qos"] == each.details["rival_qos"] == BACKGROUND and each.details["oversubscribed"]
    ]
    if not clauses:
        return None
    return f"With its rival in the background too, on the same cores, {' and '.join(clauses)}."


def _slowdown(groups: list[GroupResult]) -> Iterator[Finding]:
    crowded, spans = [group for group in groups if group.details["oversubscribed"]], []
    for standing in _STANDINGS:
        if factors := sorted(
            group.values["slowdown"] for group in crowded if group.details["standing"] == standing
        ):
            spans.append(
                f"{span(list(map(figures, factors)))} times as long at {standing[0].lower()}{standing[1:]}"
            )
    if spans:
        yield Finding(
            f"With more threads than cores, a load took {', '.join(spans)}.",
            "slowdown",
            list(filter(None, [_background_contest(groups)])),
            "A rival that ends early, or keeps to other cores, slows a load less.",
            "Who waits when there are more threads than cores?",
            "contention",
        )


def _boosts(groups: list[GroupResult]) -> Iterator[Finding]:
    for group in having(groups, "boost"):
        values, more = group.values, []
        if "slow_freq_alone" in values and "slow_freq_together" in values:
            more.append(
                f"Those cores went from {gigahertz(values['slow_freq_alone'])} to "
                f"{gigahertz(values['slow_freq_together'])}."
            )
        if "on_slowest_pct" in values:
            more.append(f"It spent {values['on_slowest_pct']:.0f}% of its time on the slowest cores.")
        yield Finding(
            f"Background {group.details['kernel']} work took {duration(values['seconds_alone'])} alone, and "
            f"{duration(values['seconds_together'])} when other threads spilt onto its cores.",
            "boost",
            more,
            "Cores in a cluster share one clock, so a background task's speed depends on what else runs.",
            "Can other work speed up a background thread?",
            "boost",
        )


def _notes(groups: list[GroupResult]) -> Iterator[str]:
    for group in (group for group in groups if "boost" not in group.estimates):
        values = group.values
        text = (
            f"For the same work, {group.details['load']} took {duration(values['seconds_alone'])} alone and "
            f"{duration(values['seconds_together'])} beside {group.details['beside']}: "
            f"{figures(values['slowdown'])} times as long."
        )
        if "on_slowest_pct" in values:
            text += f" It spent {values['on_slowest_pct']:.0f}% of its time on the slowest cores."
        yield text
