"""The questions that a report leads with. Each is a function that gives its answer, or None."""

from collections.abc import Callable

from corewatt.analysis.core.amounts import duration
from corewatt.analysis.data.names import short_names
from corewatt.analysis.data.quantities import leading_quantity_of
from corewatt.analysis.report.answers import chip, experiments, log, work
from corewatt.analysis.report.answers.answer import Answer, Evidence, joined
from corewatt.collector.model.wording import counted

Question = Callable[[Evidence], Answer | None]

#: Asked of all the inputs together, where there are several or a study's groups.
OF_A_COMPARISON: list[Question] = [work.groups, work.machines, log.throttling]
#: Asked of each kind of machine, in order of reading.
OF_A_MACHINE: list[Question] = [
    work.commands,
    work.storage,
    log.cost,
    work.parts,
    log.throttling,
    log.processes,
    log.cores,
    chip.frequency,
    chip.thread_power,
    chip.background,
    experiments.power_modes,
    experiments.throughput,
    experiments.memory,
    experiments.scaling,
    experiments.contention,
    experiments.boost,
    experiments.demotion,
    experiments.mobility,
    experiments.cpu_with_gpu,
    chip.bursty_frequency,
    experiments.mountain,
]


def own_question_first(evidence: Evidence, answers: list[Answer]) -> list[Answer]:
    """The headline questions are answered from any plan, but lead only in one that was made for them."""
    if not evidence.experiments or not evidence.experiments.isdisjoint(chip.THREAD_SWEEPS):
        return answers
    incidental = {"frequency", "thread"} | (set() if "qos" in evidence.experiments else {"background"})
    return sorted(answers, key=lambda each: each.slug in incidental)


def title(evidence: Evidence, answers: list[Answer]) -> str:
    """What the report is about. `evidence` holds all its recordings."""
    recordings, first = evidence.recordings, next(iter(answers), None)
    chips = list(dict.fromkeys(each.machine.chip or each.machine.model or "" for each in recordings))
    simulated = "simulated " if all(each.simulated for each in recordings) else ""
    named = joined(chips) if all(chips) and len(chips) <= 3 else "machines" if len(chips) > 1 else "machine"
    on = f"the {simulated}{named}" if all(chips) or len(chips) > 1 else f"one {simulated}{named}"
    slug = first.slug if first else ""
    if first and slug == "groups" and (quantity := leading_quantity_of(first.result.results)):
        return f"{quantity.heading}, by {joined(first.result.results[0].details['factors'])}"
    if first and slug == "commands":
        return f"Time and energy of {counted(len(first.result.results), 'command')} on {on}"
    if slug == "storage":
        return f"Storage speed on {on}"
    if evidence.experiments:
        return f"How {on} {'run' if len(chips) > 1 else 'runs'} threads"
    if len(recordings) == 2 and len(chips) == 1:
        return f"{' against '.join(short_names(recordings))}, on {on}"
    if len(recordings) > 1:
        return f"{len(recordings):,} recordings compared, on {on}"
    return f"What {on} did in {duration(recordings[0].duration_s)}"
