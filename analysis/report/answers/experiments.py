"""The question behind each of the other built-in experiments."""

from corewatt.analysis.core.amounts import duration, figures, gigahertz, percent, watts
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.report.answers.answer import (
    Answer,
    Evidence,
    chart_of,
    from_to,
    having,
    in_words,
)
from corewatt.analysis.stats import fitting
from corewatt.analysis.stats.verdicts import LESS, MORE, TOO_FEW
from corewatt.collector.model.wording import counted


def mountain(evidence: Evidence) -> Answer | None:
    result = evidence.of("frequency", ["mountain"])
    if not (groups := having(result, "hysteresis")):
        return None
    lag = groups[0].estimates["hysteresis"]
    size = f"{figures(abs(lag.value) / 1000, 2)} GHz {'faster' if lag.value > 0 else 'slower'}"
    if fitting.shows(lag):
        text = f"Yes: with as many cores busy, they run {size} on the way down than on the way up."
    elif lag.low is not None and lag.high is not None:
        most = figures(max(-lag.low, lag.high) / 1000, 1)
        text = f"Not measurably: frequency is the same as load climbs and as it falls, within {most} GHz."
    else:
        text = f"One run cannot tell. In it, the cores ran {size} on the way down than on the way up."
    caveat = "Each load lasted a few seconds. Minutes of load can lower frequency through heat."
    question = "Does frequency depend on what ran just before?"
    return Answer("mountain", question, text, result, chart_of(result, "hysteresis"), caveat=caveat)


def throughput(evidence: Evidence) -> Answer | None:
    if "throughput" not in evidence.experiments:
        return None
    result = evidence.of("throughput", ["throughput"])
    shares: dict[tuple[str, str], list[float]] = {}
    for group in having(result, "of_fastest_pct"):
        details = group.details
        if details["kernel"] != "empty" and details["placement"] != "fastest":
            own = shares.setdefault((details["placement"], details["kind"]), [])
            own.append(group.estimates["of_fastest_pct"].value / 100)
    if not shares:
        return None
    places = {"spilt": "on {} cores at full speed", "background": "on {} cores in the background"}
    clauses = [
        f"{from_to([percent(each) for each in sorted(own)])} {places[placement].format(kind)}"
        for (placement, kind), own in shares.items()
    ]
    text = f"Of the work that it does on the fastest core, a thread gets through {', and '.join(clauses)}."
    caveat = "The range is over kernels. They stay in registers, so work that waits for memory may differ."
    question = "How much work does each kind of core do?"
    return Answer("throughput", question, text, result, chart_of(result, "relative"), caveat=caveat)


def memory(evidence: Evidence) -> Answer | None:
    result = evidence.of("memory", ["memory"])
    if not result.supported:
        return None
    first, *more = result.findings
    caveat = (
        "Small buffers stay in a cache. These are reads alone, and latency in a large buffer includes "
        "translating the address."
    )
    question = "How fast can cores read memory?"
    return Answer("memory", question, first, result, chart_of(result, "bandwidth"), more, caveat)


def mobility(evidence: Evidence) -> Answer | None:
    if "mobility" not in evidence.experiments:
        return None
    result = evidence.of("mobility", ["mobility"])
    if not (sentences := [_moves(each) for each in having(result, "thread_core_dwell")]):
        return None
    caveat = "These are mean stays, from the threads' own record of where they ran."
    question = "How often do threads move between cores?"
    return Answer(
        "mobility", question, sentences[0], result, chart_of(result, "dwell"), sentences[1:3], caveat
    )


def _moves(group: GroupResult) -> str:
    details, found = group.details, group.estimates
    thread = "background thread" if details["background"] else "thread"
    who = (
        f"A lone {thread}" if details["threads"] == 1 else f"Each of {in_words(details['threads'])} {thread}s"
    )
    who += f" on {details['kind']} cores"
    text = f"{who} moved to another core every {duration(found['thread_core_dwell'].value)}"
    if cluster := found.get("thread_cluster_dwell"):
        text += f", and to another cluster every {duration(cluster.value)}"
    return f"{text}."


def contention(evidence: Evidence) -> Answer | None:
    result = evidence.of("contention", ["contention"])
    crowded = [each for each in having(result, "slowdown") if each.details["oversubscribed"]]
    by_standing: dict[str, list[float]] = {"lower": [], "the same": [], "higher": []}
    for group in crowded:
        own, rival = group.details["qos"], group.details["rival_qos"]
        if own is not None and rival is not None:
            standing = "lower" if own < rival else "higher" if own > rival else "the same"
            by_standing[standing].append(group.estimates["slowdown"].value)
    clauses = [
        f"{from_to([f'{each:.2f}' for each in sorted(factors)])} times as long at {standing} QoS"
        for standing, factors in by_standing.items()
        if factors
    ]
    if not clauses:
        return None
    text = f"Beside a rival, a load took {', '.join(clauses)}."
    caveat = (
        "A rival that ends early, or keeps to other cores, slows a load less. The figure shows each pair."
    )
    question = "Who waits when there are more threads than cores?"
    return Answer("contention", question, text, result, chart_of(result, "slowdown"), caveat=caveat)


def boost(evidence: Evidence) -> Answer | None:
    result = evidence.of("contention", ["e-core-boost"])
    if not (groups := having(result, "boost", "slow_freq_alone", "slow_freq_together")):
        return None
    value = {name: each.value for name, each in groups[0].estimates.items()}
    text = (
        f"Background {groups[0].details['kernel']} work took {duration(value['seconds_alone'])} alone, and "
        f"{duration(value['seconds_together'])} when other threads spilt onto its cores."
    )
    alone, together = (gigahertz(value[f"slow_freq_{each}"]) for each in ("alone", "together"))
    more = [f"Those cores went from {alone} to {together}."]
    caveat = "Cores in a cluster share one clock, so a background task's speed depends on what else runs."
    question = "Can other work speed up a background thread?"
    return Answer("boost", question, text, result, chart_of(result, "boost"), more, caveat)


def demotion(evidence: Evidence) -> Answer | None:
    result = evidence.of("demotion", ["demotion"])
    if not (groups := having(result, "before_slow_pct", "demoted_slow_pct")):
        return None
    group = min(groups, key=lambda each: each.estimates["before_slow_pct"].value)
    value = {name: each.value for name, each in group.estimates.items()}
    text = (
        f"Once demoted, threads spent {value['demoted_slow_pct']:.0f}% of their time on the slowest cores, "
        f"against {value['before_slow_pct']:.0f}% before."
    )
    more = []
    if "restored_slow_pct" in value:
        more.append(f"Once restored, they spent {value['restored_slow_pct']:.0f}% there.")
    if {"before_power", "demoted_power"} <= value.keys():
        more.append(f"CPU power went from {watts(value['before_power'])} to {watts(value['demoted_power'])}.")
    caveat = f"This is for {group.group}. Demotion is what `taskpolicy -b` does."
    question = "What happens to a running process that is sent to the background?"
    return Answer("demotion", question, text, result, chart_of(result, "cores"), more, caveat)


def scaling(evidence: Evidence) -> Answer | None:
    if "compression-scaling" not in evidence.experiments:
        return None
    result = evidence.of("scaling", ["compression-scaling"])
    if not (groups := having(result, "power_law_exponent")):
        return None
    fewest, most = groups[0].details["threads"]
    speed = (most / fewest) ** groups[0].estimates["power_law_exponent"].value
    text = (
        f"Compression runs {figures(speed, 2)} times as fast on {counted(most, 'thread')} as on "
        f"{in_words(fewest)}."
    )
    caveat = (
        f"This is read from a curve fitted from {fewest} to {most} threads. It need not hold beyond them."
    )
    question = "How much faster is work on more threads?"
    return Answer("scaling", question, text, result, chart_of(result, "time"), caveat=caveat)


def cpu_with_gpu(evidence: Evidence) -> Answer | None:
    result = evidence.of("compare", ["cpu-gpu"])
    keys = ("cpu_power_mw", "gpu_power_mw", "cpu_speed_ratio", "gpu_speed_ratio")
    if not (groups := having(result, *keys)):
        return None
    cpu_mw, gpu_mw, cpu_speed, gpu_speed = (groups[0].estimates[key].value for key in keys)
    text = f"Working together, the CPU drew {watts(cpu_mw)}, and the GPU {watts(gpu_mw)}."
    more = [f"The CPU's load ran at {cpu_speed:.0%} of its speed alone, and the GPU's at {gpu_speed:.0%}."]
    caveat = "The runs last seconds. Over minutes, heat may slow both."
    question = "What happens when the CPU and the GPU work at once?"
    return Answer("cpu-gpu", question, text, result, chart_of(result, "cpu-gpu"), more, caveat)


def power_modes(evidence: Evidence) -> Answer | None:
    if evidence.runs.power_mode.nunique() < 2:
        return None
    result = evidence.of("compare", ["power-modes"], always=True)
    by_mode: dict[str, list[GroupResult]] = {}
    for group in having(result, "power_mw_ratio"):
        by_mode.setdefault(group.details["side"], []).append(group)
    if not by_mode:
        return None
    first, *more = (_mode(name, groups) for name, groups in by_mode.items())
    more += [
        f"Power in {each.details['side']} looks capped at {watts(each.estimates['power_cap_mw'].value)}."
        for each in having(result, "power_cap_mw")
    ]
    caveat = "The ranges are over the loads. Short runs cannot show what a mode does once the Mac is hot."
    question = "What do the power modes change?"
    return Answer("power-modes", question, first, result, chart_of(result, "power"), more, caveat)


def _mode(name: str, groups: list[GroupResult]) -> str:
    reference = groups[0].details["reference"]
    said = {each.details["verdicts"].get(key) for each in groups for key in ("rate", "power_mw")}
    if not said & {MORE, LESS, TOO_FEW}:
        return f"{name} made no clear difference to speed or power, against {reference}."

    def span(key: str) -> str:
        ratios = sorted(each.estimates[key].value for each in groups if key in each.estimates)
        return from_to([f"{each:.0%}" for each in ratios]) if ratios else ""

    speed = f"ran at {span('rate_ratio')} of their speed, and " if span("rate_ratio") else ""
    return f"In {name}, loads {speed}drew {span('power_mw_ratio')} of the power, against {reference}."
