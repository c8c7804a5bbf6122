"""Questions about the user's own work: a study's groups, measured commands, marks, and whole inputs."""

from collections.abc import Iterator, Sequence

from corewatt.analysis import studies
from corewatt.analysis.core.amounts import duration, figures, joules, watts
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.data.grouping import spoken
from corewatt.analysis.data.names import shortened
from corewatt.analysis.data.quantities import Quantity, leading_quantity_of, one_of
from corewatt.analysis.data.rails import scope_note
from corewatt.analysis.data.runs import LOG
from corewatt.analysis.data.study_words import by_package, ranked
from corewatt.analysis.report.answers.answer import Answer, Evidence, chart_of, from_to, having, joined
from corewatt.analysis.stats.verdicts import LESS, MORE, TOO_FEW, UNCLEAR
from corewatt.analysis.studies.measure.ratios import RATIOS
from corewatt.collector.model.wording import counted

_MOST_NAMED = 4
_LONGEST_COMMAND = 40
#: A mean this far from its median, as a share of it, would mislead if it stood alone.
_PULLED = 0.25
_VERDICTS = {
    LESS: "The runs show that {groups} took less than {reference}.",
    MORE: "The runs show that {groups} took more than {reference}.",
    UNCLEAR: "The runs vary too much to tell {groups} from {reference}.",
    TOO_FEW: "There are too few runs to tell {groups} from {reference}, so the order may be chance.",
}


def groups(evidence: Evidence) -> Answer | None:
    result = evidence.whole("compare")
    if not result.summary or not (quantity := leading_quantity_of(result.results)):
        return None
    order = ranked(having(result, quantity.key), quantity.key)[::-1]
    factors = order[0].details["factors"]
    by = f"combination of {joined(factors)}" if len(factors) > 1 else joined(factors)
    outliers = sum(len(each.details["outliers"]) for each in order)
    caveat = _scope(order)
    if outliers:
        caveat = f"The means include {counted(outliers, 'outlying run')}, named in the warnings. {caveat}"
    text, more = " ".join([_range(order, quantity), *_verdicts(order)]), list(by_package(order))
    more += [
        f"The median of {_name(each)} is {quantity.amount(median)}: an outlier pulls its mean away."
        for each in order
        if each.details["outliers"]
        and abs(each.estimates[quantity.key].value - (median := each.details["medians"][quantity.key]))
        > _PULLED * median
    ][:_MOST_NAMED]
    question = f"Which {by} takes the least {quantity.title}?"
    return Answer("groups", question, text, result, chart_of(result), more, caveat, result.summary)


def _range(order: list[GroupResult], quantity: Quantity) -> str:
    """What the runs took. Whether that would hold again is for the verdicts."""
    least, most = (quantity.amount(each.estimates[quantity.key].value) for each in (order[0], order[-1]))
    average = " on average" if any(each.n > 1 for each in order) else ""
    if len(order) == 1:
        return f"Only {_name(order[0])} could be measured. Its {quantity.title} was {least}{average}."
    other = f"{_name(order[-1])} {'took' if len(order) == 2 else 'the most,'} {most}"
    return f"In these runs, {_name(order[0])} took the least, {least}{average}, and {other}."


def _verdicts(order: list[GroupResult]) -> Iterator[str]:
    quantity = leading_quantity_of(order)
    judged: dict[str, list[str]] = {}
    for group in order:
        if quantity and (verdict := group.details.get("verdicts", {}).get(quantity.key)):
            ratio = group.estimates.get(f"{quantity.key}_ratio") or group.estimates.get(RATIOS[quantity.key])
            times = f" ({figures(ratio.value, 2)}×)" if ratio and verdict in (MORE, LESS) else ""
            judged.setdefault(verdict, []).append(_name(group) + times)
    against = next((name for each in order if (name := each.details.get("reference"))), "")
    reference = _in_a_sentence(against, list(order[0].details.get("factors", {})))
    for verdict, wording in _VERDICTS.items():
        if names := judged.get(verdict):
            if len(names) > _MOST_NAMED + 1:
                names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
            yield wording.format(reference=reference, groups=joined(names))


def _name(group: GroupResult) -> str:
    return _in_a_sentence(group.group, list(group.details.get("factors", {})))


def _in_a_sentence(name: str, factors: Sequence[str]) -> str:
    """`“qos=9, threads=1”` for `9, 1`."""
    if len(values := name.split(", ")) == len(factors):
        name = ", ".join(spoken(value, [key]) for key, value in zip(factors, values, strict=True))
    return f"“{name}”" if "," in name or " " in name else name


def commands(evidence: Evidence) -> Answer | None:
    result = evidence.whole("measure")
    if not result.supported or not (evidence.runs.role == "command").sum() > 1:
        return None
    several = len(result.results) > 1
    quantity = leading_quantity_of(result.results)
    if several and quantity:
        order = ranked(having(result, quantity.key), quantity.key)[::-1]
        question, text, more = (
            f"Which command takes the least {quantity.title}?",
            _range(order, quantity),
            [*_verdicts(order), *_times(order)],
        )
    elif quantity:
        (group,) = result.results
        question, text = "What does the command cost?", _cost(_command(group.group), group, quantity)
        span = quantity.span(group.estimates[quantity.key])
        more = [f"The 95% interval of its {quantity.title} is {span} {quantity.unit}."] if span else []
    else:
        question = "Which command is quickest?" if several else "What does the command cost?"
        text, *more = result.findings[:_MOST_NAMED]
    caveat = _scope(result.results) or "There was no power reading, so there are only times."
    return Answer(
        "commands", question, text, result, chart_of(result, "curve", "per-unit", "energy"), more, caveat
    )


def _times(order: list[GroupResult]) -> Iterator[str]:
    """The command that takes the least energy is often the slowest."""
    if len(order) > 1:
        slowest, *_, quickest = ranked(order, "seconds")
        low, high = (duration(each.estimates["seconds"].value) for each in (quickest, slowest))
        yield f"Times ran from {low} for {_name(quickest)} to {high} for {_name(slowest)}."


def _command(name: str) -> str:
    return name if len(name) <= _LONGEST_COMMAND else "The command"


def parts(evidence: Evidence) -> Answer | None:
    """For marks, loads of unknown purpose and several logs."""
    roles = set(evidence.runs.role)
    are_logs = roles <= {LOG, "declared"}
    result = evidence.whole("energy")
    quantity = leading_quantity_of(result.results)
    if evidence.experiments or not quantity or (are_logs and len(evidence.recordings) == 1):
        return None
    if roles == {"command"} and len(evidence.runs) > 1:
        return None
    order = ranked(having(result, quantity.key), quantity.key)
    commands = [each for each in having(result, "energy_j") if each.details["kernel"] == "command"]
    marks = [each for each in order if each.details["kernel"] != "command"]
    # A command holds its marks, so it is not one of the parts.
    around = commands if "mark" in roles and marks and len(commands) == 1 else []
    order = marks if around else order
    name = _command if len(order) == len(commands) == 1 and not around else shortened(evidence.recordings)
    shown = order if len(order) <= _MOST_NAMED else [order[0], order[-1]]
    first, *more = (_cost(name(each.group), each, quantity) for each in shown)
    if len(shown) < len(order):
        first, more = f"Of {len(order)}, the most: {first}", [f"The least: {more[0]}"]
    caveat = _scope(order)
    if len(order) > 1 and all(each.n == 1 for each in order):
        caveat = f"Each ran once, which cannot show whether they would differ again. {caveat}"
    if are_logs or around:
        first, more = " ".join([first, *more[:1]]), more[1:]
    more += [*_for_each_unit(evidence), *(_cost("The whole command", each, quantity) for each in around)]
    if are_logs:
        caveat += " If some logs are repeats, group them with `--by`."
    what = "each log" if are_logs else "each part of the work" if len(order) > 1 else "the work"
    question = f"What did {what} cost?"
    # One bar would show nothing that the sentence does not.
    chart, timeline = chart_of(result), evidence.whole("timeline")
    if len(result.results) == 1 and order[0].n == 1 and timeline.charts:
        chart = chart_of(timeline, "overview")
        caveat += " The figure and its mean cover the whole recording, with the time before and after."
    return Answer("cost", question, first, result, chart, [*more, *by_package(order, name)], caveat)


def _for_each_unit(evidence: Evidence) -> Iterator[str]:
    """The marks' own counts, where `--per` has not chosen one."""
    counts = dict.fromkeys(name for own in evidence.runs.counts for name in own)
    options = {name: value for name, value in evidence.asked.items() if name in ("idle", "rail")}
    for count in [] if "per" in evidence.asked else list(counts)[:_MOST_NAMED]:
        result = studies.find("energy")(evidence.recordings, per=count, pool=evidence.pool, **options)
        order = ranked(having(result, "energy_per_unit_j"), "energy_per_unit_j")
        if 0 < len(order) <= _MOST_NAMED and (quantity := leading_quantity_of(order)):
            costs = (
                f"{_name(each)} took {quantity.amount(each.estimates[quantity.key].value)}" for each in order
            )
            yield f"For each {one_of(count)}, {joined(costs)}."


def _cost(name: str, group: GroupResult, quantity: Quantity) -> str:
    value = {name: each.value for name, each in group.estimates.items()}
    runs = f", on average over {counted(group.n, 'run')}" if group.n > 1 else ""
    text = (
        f"{name} took {joules(value['energy_j'])} in {duration(value['seconds'])}, at "
        f"{watts(value['mean_power_mw'])}{runs}."
    )
    if quantity.key == "energy_j" or quantity.key not in value:
        return text
    return f"{text} Its {quantity.title} was {quantity.amount(value[quantity.key])}."


def machines(evidence: Evidence) -> Answer | None:
    """Where several inputs ran the same work."""
    result = evidence.whole("compare")
    unmatched = not evidence.runs.timed.any() and not (evidence.runs.role == "declared").any()
    if (
        len(evidence.recordings) < 2
        or "by" in evidence.asked
        or unmatched
        or not any(each.details.get("reference") for each in result.results)
    ):
        return None
    caveats = [each.message for each in result.warnings if each.code in ("unlike-machines", "one-run")]
    question = "How does the same work compare between the inputs?"
    sides: dict[tuple[str, str], list[GroupResult]] = {}
    for group in having(result, "seconds_ratio", "power_mw_ratio"):
        sides.setdefault((group.details["side"], group.details["reference"]), []).append(group)
    text, *more = [_against(*names, own) for names, own in sides.items()] or result.findings[:3]
    return Answer("inputs", question, text, result, chart_of(result), more, " ".join(caveats))


def _against(side: str, reference: str, loads: list[GroupResult]) -> str:
    """Speed and power, since time and energy are not for the same work in a load of a set time."""
    ratios = [{name: each.value for name, each in load.estimates.items()} for load in loads]
    speed, power = (
        from_to([f"{each:.2f}" for each in sorted(own)])
        for own in (
            [each.get("rate_ratio", 1 / each["seconds_ratio"]) for each in ratios],
            [each["power_mw_ratio"] for each in ratios],
        )
    )
    return (
        f"Over {counted(len(loads), 'workload')} that both ran, {side} worked at {speed} times the speed of "
        f"{reference}, and drew {power} times the power."
    )


def storage(evidence: Evidence) -> Answer | None:
    result = evidence.whole("storage")
    if not result.supported:
        return None
    caveat = "1 GB is 10⁹ bytes. A drive's speed depends on how full and how hot it is."
    text, *more = result.findings[:6]
    return Answer("storage", "How fast is the storage?", text, result, chart_of(result), more, caveat)


def _scope(groups: list[GroupResult]) -> str:
    return " ".join(scope_note([each.details["power_scope"] for each in groups]))
