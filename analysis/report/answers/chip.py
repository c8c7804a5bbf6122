"""The headline questions about a chip: its frequency, a thread's power, and the cost of the background."""

from dataclasses import replace

import pandas as pd

from corewatt.analysis import studies
from corewatt.analysis.core.amounts import duration, figures, gigahertz, joules, percent, watts, watts_within
from corewatt.analysis.core.result import GroupResult, Result, caption
from corewatt.analysis.data.runs import BACKGROUND, finished_loads, steady_kernels
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.report.answers.answer import Answer, Evidence, chart_of, having, in_words, joined
from corewatt.analysis.stats.verdicts import TOO_FEW, UNCLEAR
from corewatt.analysis.studies.frequency.levels import UNKNOWN_WORKLOAD, main_levels, shows_slowing
from corewatt.analysis.studies.per_thread import is_measurable

THREAD_SWEEPS = ("threads", "quick")
_FEWEST_SAMPLES = 10
_MOST_OTHER_KERNELS = 3


def bursty_frequency(evidence: Evidence) -> Answer | None:
    if "frequency" not in evidence.experiments:
        return None
    result = evidence.of("frequency", ["frequency"])
    if not (fitted := [each for each in having(result, "slope") if each.details["degree"]]):
        return None
    details = fitted[0].details
    if len(steps := main_levels(pd.DataFrame(details.get("levels", [])))) < 2:
        return None
    first, last = (f"{figures(each / 1000, 2)} GHz" for each in steps.freq_mhz.iloc[[0, -1]])
    fewest, most = map(in_words, steps["count"].iloc[[0, -1]])
    text = f"{details['cores']} ran at about {first} with {fewest} busy, and {last} with {most}."
    more = [f"The curve is {details['equation']}, with F in MHz and R the total active residency in %."]
    caveat = "A sample is a mean over bursts and pauses, so the curve holds only for work like this."
    question = "How fast do the cores run when the work comes in bursts?"
    return Answer("bursts", question, text, result, chart_of(result, "fit"), more, caveat)


def frequency(evidence: Evidence) -> Answer | None:
    result = evidence.of("frequency", THREAD_SWEEPS, always=True)
    kinds = [each for each in result.results if each.n >= _FEWEST_SAMPLES and "levels" in each.details]
    if not kinds:
        return None
    steps = main_levels(pd.DataFrame(kinds[0].details["levels"]))
    sentences = [_levels(each) for each in kinds[:3] if each is kinds[0] or _has_one_setting(each, result)]
    if len(steps) > 2:
        levels = joined(gigahertz(each).removesuffix(" GHz") for each in steps.freq_mhz)
        sentences.insert(1, f"With {joined(map(str, steps['count']))} busy, the levels are {levels} GHz.")
    caveat = "Only samples in which a cluster was busy throughout count. Other work may run at other levels."
    if {each.details["kind"] for each in result.results if "kind" in each.details} == {"P", "E"}:
        caveat = f"P is a performance core, and E an efficiency core. {caveat}"
    if len(steps) > 1 and not shows_slowing(steps):
        caveat += " It takes repeats to show that these levels are a rule, and not this one run's."
    question = "How fast do the cores run?"
    return Answer(
        "frequency", question, sentences[0], result, chart_of(result, "busy-cores"), sentences[1:], caveat
    )


def _has_one_setting(group: GroupResult, result: Result) -> bool:
    """A figure over several QoS classes is that of none, and one in another power mode needs saying so."""
    mixed = any(each.code == "mixed-qos" for each in group.warnings)
    return not mixed and group.group == group.details["kind"]


def _levels(group: GroupResult) -> str:
    steps, cores = main_levels(pd.DataFrame(group.details["levels"])), group.details["cores"]
    if len({gigahertz(each) for each in steps.freq_mhz}) < 2:
        return f"Busy {cores} typically ran at {gigahertz(group.details['median_mhz'])}."
    (_, first), *_, (_, last) = steps.iterrows()
    work = "" if first.workload == UNKNOWN_WORKLOAD else f" running {first.workload}"
    lead = (
        f"{cores}{work} slow down as more of them work:" if shows_slowing(steps) else f"{cores}{work} ran at"
    )
    return (
        f"{lead} {gigahertz(first.freq_mhz)} with {in_words(first['count'])} busy in a cluster, and "
        f"{gigahertz(last.freq_mhz)} with {in_words(last['count'])}."
    )


def thread_power(evidence: Evidence) -> Answer | None:
    result = evidence.of("per-thread", THREAD_SWEEPS, always=True)
    by_series: dict[str, list[GroupResult]] = {}
    for group in having(result, "power_per_thread"):
        by_series.setdefault(group.details["series"], []).append(group)
    if not by_series:
        return None
    first, *others = (
        f"Each extra {name} thread draws {', and '.join(map(_thread_draw, groups))}."
        for name, groups in by_series.items()
    )
    caveat = (
        "These are slopes of CPU power against the number of threads, so they average over the frequency "
        "levels. A first thread alone usually draws more."
    )
    if any(each.estimates["power_per_thread"].high is None for each in next(iter(by_series.values()))):
        caveat = f"A figure without a margin rests on too few runs to quote. {caveat}"
    chart = chart_of(result, "power")
    question = "What does a thread cost?"
    return Answer("thread", question, first, result, chart, others[:_MOST_OTHER_KERNELS], caveat)


def _thread_draw(group: GroupResult) -> str:
    power, where = group.estimates["power_per_thread"], f"on {group.details['kind']} cores"
    where = where if len(group.details["kind"].split()) == 1 else f"on {group.details['kind']}"
    if is_measurable(power):
        return f"{watts_within(power)} {where}"
    limit = f" (under {figures(power.high / 1000, 2)} W)" if power.high and power.high > 0 else ""
    return f"too little to measure {where}{limit}"


def background(evidence: Evidence) -> Answer | None:
    if (runs := _same_work_at_two_classes(evidence)) is None:
        return None
    parts = [
        evidence.recordings[index].with_runs(own.run, own.run, "the same work at two QoS classes")
        for index in runs.input.unique()
        for own in [runs[runs.input == index]]
    ]
    result = studies.find("compare")(parts, by="qos", against=int(runs.qos.max()), pool=evidence.pool)
    if not (slow := having(result, "seconds_ratio", "energy_j_ratio")):
        return None
    found, usual = slow[0].estimates, result[slow[0].details["reference"]].estimates
    verdicts = {slow[0].details["verdicts"][key] for key in ("seconds", "energy_j")}
    time, energy = found["seconds_ratio"], found["energy_j_ratio"]
    text = (
        f"In the background, the same {runs.kernel.iloc[0]} work took {figures(time.value, 2)} times as "
        f"long, and {percent(energy.value)} of the energy."
    )
    more = [
        f"That is {duration(found['seconds'].value)} and {joules(found['energy_j'].value)}, against "
        f"{duration(usual['seconds'].value)} and {joules(usual['energy_j'].value)} in the foreground.",
        f"Power was {watts(found['mean_power_mw'].value)}, against {watts(usual['mean_power_mw'].value)}.",
    ]
    caveat = (
        "The display, memory and disk are not counted, and they draw power for the whole of the longer time."
    )
    if verdicts & {TOO_FEW, UNCLEAR}:
        caveat = f"These runs are too few or too varied to show that both differences are real. {caveat}"
    bars = [("Time", "", time), ("Energy", "", energy)]
    title = f"Background work: {figures(time.value, 2)} times the time, {percent(energy.value)} of the energy"
    (chart,) = bar_chart("background", title, "Against the same work in the foreground (×)", bars, mark=1.0)
    chart = replace(chart, height=0.4).captioned(caption(result.inputs), result.simulated)
    return Answer(
        "background", "What does running in the background save?", text, result, chart, more, caveat
    )


def _same_work_at_two_classes(evidence: Evidence) -> pd.DataFrame | None:
    """The runs of one load at background QoS and at its highest, in one experiment and power mode."""
    if not (evidence.runs.qos == BACKGROUND).any():
        return None
    runs = steady_kernels(finished_loads(evidence.recordings)).query("not fixed_time and kernel != 'empty'")
    runs = runs.assign(experiment=runs.experiment.fillna(""), elsewhere=runs.experiment != "qos")
    for _, own in runs.groupby(["elsewhere", "threads", "experiment", "workload", "power_mode", "loops"]):
        if own.qos.min() == BACKGROUND < own.qos.max():
            return own[own.qos.isin([BACKGROUND, own.qos.max()])]
    return None
