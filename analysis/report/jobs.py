"""Which analyses a report runs on which recordings, and which it leaves for the reader to ask for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from corewatt.analysis import analyses, registry
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.inputs.machines import hardware
from corewatt.analysis.registry import Analysis
from corewatt.analysis.report.questions import OF_A_MACHINE, Evidence

COMPARISON = "Comparison"
MOST_TIMELINES = 24
#: The order of reading. An analysis that is not named here follows those that are.
_ORDER = [
    "measure",
    "storage",
    "timeline",
    "frequency",
    "per-thread",
    "throughput",
    "contention",
    "cluster-power",
]
_LAST = ["steps", "phases", "published"]
#: These lead with a mean over all the samples, whatever ran.
_AVERAGING = ("capacity", "cluster-power", "steps")


@dataclass(frozen=True)
class Job:
    """One call of an analysis."""

    analysis: Analysis
    data: Dataset
    #: Its section's anchor, and the start of its figures' file names. Never a user's text.
    slug: str
    #: Those of the study's options that it is given.
    options: Mapping[str, object] = field(default_factory=dict)
    #: The built-in experiments to whose runs it keeps. Empty for all the runs.
    experiments: tuple[str, ...] = ()


def whole_jobs(data: Dataset, pool: bool, asked: Mapping[str, object]) -> Iterator[tuple[str, Dataset, Job]]:
    """Each analysis on all the runs of its recordings, after the heading and the data of its part."""
    rank = {name: place - len(_ORDER) for place, name in enumerate(_ORDER)}
    rank |= {name: place + 1 for place, name in enumerate(_LAST)}
    grouped, several = "by" in asked, len(data) > 1
    machines: dict[str, list[Input]] = {}
    for recording in data:
        machines.setdefault("All machines, pooled" if pool else hardware(recording), []).append(recording)
    of_all = ["compare", "energy", "processes"] if grouped else ["compare", "throttling"] if several else []
    yield from ((COMPARISON, data, _job(name, data, "", asked)) for name in of_all)
    for number, (heading, of_machine) in enumerate([] if grouped else machines.items(), 1):
        alike = data.only(of_machine)
        for name in sorted(analyses.ready_made(), key=lambda name: rank.get(name, 0)):
            if several and name == "timeline":
                for place, recording in enumerate(list(data)[:MOST_TIMELINES], 1):
                    if recording in alike:
                        yield heading, alike, _job(name, recording.alone, f"-{place}", asked)
            elif name not in of_all:
                yield heading, alike, _job(name, alike, f"-{number}" if len(machines) > 1 else "", asked)


def _job(name: str, data: Dataset, suffix: str, asked: Mapping[str, object]) -> Job:
    analysis = registry.find(name)
    takes = {option.name for option in analysis.options}
    # Without groups, `compare` sets whole recordings side by side, and their cost is left to `energy`.
    if "by" not in asked:
        takes = {"against", "match"} if name == "compare" else takes - {"against"}
    return Job(analysis, data, name + suffix, {key: value for key, value in asked.items() if key in takes})


def narrower_jobs(whole: Job, evidence: Evidence) -> list[Job]:
    """The same analysis, for each question that only some of a plan's experiments were made for."""
    return [
        Job(whole.analysis, whole.data, f"{whole.slug}-of-{'-'.join(experiments)}", {}, experiments)
        for experiments in _scopes(whole, evidence)
        if experiments
    ]


def why_left_out(whole: Job, evidence: Evidence) -> str:
    """The reason why a result would say nothing about this data, if there is one."""
    if whole.analysis.name in _AVERAGING and evidence.mixes_loads:
        usable, _ = registry.meeting_needs(whole.data, whole.analysis.needs)
        return "It would average over unlike loads." if usable else ""
    scopes = _scopes(whole, evidence)
    if scopes and all(scopes) and evidence.is_all_built_in() and not whole.options:
        return "It is given above for the experiments that were made for it. This pools all of them."
    return ""


def _scopes(whole: Job, evidence: Evidence) -> list[tuple[str, ...]]:
    """For each question that the analysis is asked, its experiments. None are named for all the runs."""
    questions = [question for question in OF_A_MACHINE if question.analysis == whole.analysis.name]
    scopes = (question.scope(evidence) for question in questions)
    return list(dict.fromkeys(scope for scope in scopes if scope is not None))
