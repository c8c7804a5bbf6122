"""What happened in a recording that does not say what was running."""

from typing import Any

from corewatt.analysis.core.amounts import duration, gigahertz, joules, watts
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.data.rails import PACKAGE, PACKAGE_STORY, PARTS, scope_note
from corewatt.analysis.data.runs import LOG
from corewatt.analysis.data.study_words import has_measurable_net
from corewatt.analysis.report.answers.answer import Answer, Evidence, chart_of, having, joined
from corewatt.analysis.studies.compare.limits import SIGNS

#: A rail with less than this share of the energy goes unmentioned.
_NOTABLE_SHARE = 0.01


def is_lone_log(evidence: Evidence) -> bool:
    return len(evidence.recordings) == 1 and set(evidence.runs.role) <= {LOG, "declared"}


def cost(evidence: Evidence) -> Answer | None:
    timeline, energy = evidence.whole("timeline"), evidence.whole("energy")
    if not is_lone_log(evidence) or not timeline.supported:
        return None
    chart = chart_of(timeline, "overview")
    if not (groups := having(energy, "energy_j")):
        text, *more = timeline.findings
        caveat = " ".join(each.message for each in energy.warnings[:1])
        return Answer("log", "What happened?", text, timeline, chart, more, caveat)
    group = groups[0]
    value = {name: each.value for name, each in group.estimates.items()}
    scope = group.details["power_scope"]
    who = f"The {scope}" if " + " not in scope else "The chip"
    text = (
        f"{who} took {joules(value['energy_j'])} in {duration(value['seconds'])}: "
        f"{watts(value['mean_power_mw'])} on average."
    )
    more = [_rails(value)] if " + " in scope and value["energy_j"] > 0 else []
    if has_measurable_net(group):
        idle = watts(group.details["idle_power_mw"])
        more.append(f"Less the {idle} that it draws at rest, the work took {joules(value['net_energy_j'])}.")
    if value.get(PACKAGE.energy, 0) > PACKAGE_STORY * value["energy_j"]:
        more.append(f"With memory and the rest of the package, it was {joules(value[PACKAGE.energy])}.")
    caveat = " ".join([*scope_note([scope]), "One log cannot show how another run would differ."])
    return Answer("log", "How much energy did it take?", text, energy, chart, more, caveat)


def _rails(value: dict[str, float]) -> str:
    known = {rail.title: value[rail.energy] for rail in PARTS if rail.energy in value}
    # Each rail is rounded by itself, so they need not add up to the reported total.
    shares = {name: each / (sum(known.values()) or 1) for name, each in known.items()}
    notable = [
        name for name in sorted(shares, key=lambda name: -shares[name]) if shares[name] >= _NOTABLE_SHARE
    ]
    if len(notable) < 2:
        whole = "All" if max(shares.values(), default=0) == 1 else "Nearly all"
        return (
            f"{whole} of it went to the {notable[0]}."
            if notable
            else "The log does not say which part took it."
        )
    return f"Of that, {joined(f'the {name} took {shares[name]:.0%}' for name in notable)}."


def cores(evidence: Evidence) -> Answer | None:
    timeline, split = evidence.whole("timeline"), evidence.whole("cluster-power")
    clusters = having(timeline, "mean_total_active_pct")
    is_lone_command = len(evidence.recordings) == 1 and [*evidence.runs.query("role != 'mark'").role] == [
        "command"
    ]
    if not (is_lone_log(evidence) or is_lone_command) or not clusters:
        return None
    recording = evidence.recordings[0]
    kinds = {each.name: recording.kinds[each.tier] for each in recording.topology}
    busy: dict[str, float] = dict.fromkeys(recording.kinds.values(), 0.0)
    for group in clusters:
        kind = kinds.get(group.group, "")
        busy[kind] = busy.get(kind, 0) + group.estimates["mean_total_active_pct"].value / 100
    counts = joined(" ".join(filter(None, [f"{count:.2f}", kind, "cores"])) for kind, count in busy.items())
    more, caveat = [], "A core counts as busy whenever it is active, at any frequency."
    if len(shares := having(split, "share_pct")) > 1 and not any(
        each.code == "clusters-inseparable" for each in split.warnings
    ):
        top = max(shares, key=lambda each: each.estimates["share_pct"].value)
        about = "" if top.details["source"] == "reported" else "an estimated "
        more.append(
            f"The {top.group} cores took {about}{top.estimates['share_pct'].value:.0f}% of the CPU's energy."
        )
    text = f"On average, {counts} were busy."
    return Answer(
        "cores", "Which cores did the work?", text, timeline, chart_of(timeline, "core-history"), more, caveat
    )


def throttling(evidence: Evidence) -> Answer | None:
    """Only where there was a sign of it. The search's all-clear stands with the analyses."""
    result = evidence.whole("compare")
    signs = [each for each in result.warnings if each.code in SIGNS]
    if not signs or evidence.runs.power_mode.nunique() > 1:
        return None
    several = len(evidence.recordings) > 1
    falls = [(each, fall) for each in result.results for fall in each.details.get("falls", [])]
    sentences = [_fall(group, fall, several) for group, fall in falls]
    sentences += [each.message for each in signs if each.code != "throttling"]
    on_gpu = bool(falls) and falls[0][1]["is_gpu"]
    chart = None if several else chart_of(evidence.whole("timeline"), "gpu" if on_gpu else "frequency")
    caveat = (
        "This is a sign of throttling, and no proof: a change in the work itself can also lower frequency."
    )
    return Answer(
        "throttling", "Was the chip held back?", sentences[0], result, chart, sentences[1:3], caveat
    )


def _fall(group: GroupResult, fall: dict[str, Any], several: bool) -> str:
    where = f"In {group.details['side']}, under" if several else "Under"
    return (
        f"{where} a constant load, {fall['unit']} slowed from {gigahertz(fall['before_mhz'])} to "
        f"{gigahertz(fall['after_mhz'])}, from about {duration(fall['onset_s'])} into the recording."
    )


def _process(group: GroupResult) -> str:
    return "DEAD_TASKS, the sum of the processes that ended," if group.group == "DEAD_TASKS" else group.group


def processes(evidence: Evidence) -> Answer | None:
    result = evidence.whole("processes")
    if not result.supported:
        return None
    listed = [each for each in having(result, "cpu_s") if not each.details.get("total")]
    if "by" in evidence.asked or not listed:
        text, *more = result.findings[:3]
    else:
        first, *others = sorted(listed, key=lambda each: -each.estimates["cpu_s"].value)[:3]
        text = f"{_process(first)} used the most CPU time: {duration(first.estimates['cpu_s'].value)}."
        named = [f"{_process(each)} ({duration(each.estimates['cpu_s'].value)})" for each in others]
        more = [f"Next came {joined(named)}."] if named else []
    caveat = "CPU time is not energy: a second on a fast core costs many times one on a slow core."
    return Answer("processes", "Which processes were busiest?", text, result, chart_of(result), more, caveat)
