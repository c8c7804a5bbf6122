"""Which of the analyses' findings a report leads with, and in what order. It words none of them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import pandas as pd

from corewatt.analysis import registry
from corewatt.analysis.analyses.energy.findings import MOST_TOLD, for_each_unit
from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES, LOG
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.quantities import one_of
from corewatt.analysis.result import Finding, Result, Summary, having
from corewatt.analysis.text import duration, first_few, joined
from corewatt.collector.experiments.plans import builtin_names
from corewatt.collector.experiments.plans.plan import own_description
from corewatt.collector.model.wording import counted

_THREAD_SWEEPS = ("threads", "quick")
_OF_A_DESIGN = ("memory", "contention", "boost", "demotion", "cpu-gpu", "mountain")
_MOST_OF_A_TOPIC = 4


@dataclass
class Evidence:
    """Recordings that are analysed together, and each analysis's result for the whole of them."""

    data: Dataset
    results: dict[str, Result] = field(default_factory=dict)
    pool: bool = False
    #: `by`, `per` and the other options of a study that the user gave.
    asked: Mapping[str, object] = field(default_factory=dict)
    #: The results for only some of a plan's experiments, by analysis and those experiments.
    narrower: dict[tuple[str, tuple[str, ...]], Result] = field(default_factory=dict)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return rows_of(self.data.runs, ~self.data.runs.role.isin(AUXILIARY_ROLES))

    @cached_property
    def experiments(self) -> set[str]:
        """Those of the built-in plans, whose purpose is known."""
        return set(self.runs.experiment.dropna()) & set(builtin_names())

    @cached_property
    def own_experiments(self) -> list[str]:
        """Those of the user's plans, in the order in which they first ran."""
        planned = self.runs.experiment[(self.runs.role == "load") & (self.runs.kernel != "storage")]
        return [name for name in planned.dropna().unique() if name not in self.experiments]

    @cached_property
    def mixes_loads(self) -> bool:
        """Whether unlike work ran, so that a mean over all the samples would describe none of it."""
        names = self.runs["name"]
        # Nothing says that two plain logs are of the same work.
        return not self.is_lone_run() and names.nunique() + int(names.isna().sum()) > 1

    def whole(self, analysis: str) -> Result:
        return self.results.get(analysis) or Result([])

    def costs_of_counts(self) -> Iterator[str]:
        """What a unit of each count of work cost, where `--per` has not chosen one."""
        counts = dict.fromkeys(name for counted_work in self.runs.counts for name in counted_work)
        options = {name: value for name, value in self.asked.items() if name in ("idle", "rail")}
        for count in [] if "per" in self.asked else list(counts)[:MOST_TOLD]:
            result = registry.find("energy").function(self.data, per=count, pool=self.pool, **options)
            yield from for_each_unit(result.results)

    def is_lone_log(self) -> bool:
        return len(self.data) == 1 and bool(self.runs.role.isin([LOG, "declared"]).all())

    def is_lone_run(self) -> bool:
        return self.is_lone_log() or (
            len(self.data) == 1 and self._commands == (self.runs.role != "mark").sum() == 1
        )

    def is_all_built_in(self) -> bool:
        return bool(self.runs.experiment.isin(self.experiments).all())

    def has_commands(self) -> bool:
        return self._commands > 1

    def is_own_work(self) -> bool:
        """Logs, marks, one command, or loads of unknown purpose."""
        return not self.experiments and not (self.has_commands() and set(self.runs.role) == {"command"})

    def is_matched(self) -> bool:
        """A figure of the groups' plain means would then mislead."""
        return any("matched_by" in group.details for group in self.whole("compare").results)

    @property
    def _commands(self) -> int:
        return int((self.runs.role == "command").sum())


@dataclass(frozen=True)
class Answer:
    """A finding, as the page shows it."""

    finding: Finding
    #: The analysis behind it. Its warnings and method go with the answer.
    result: Result
    chart: Chart | None
    #: The finding's own further sentences, and the headlines of others on its topic.
    more: Sequence[str]
    table: Summary | None


@dataclass(frozen=True)
class Question:
    analysis: str
    topic: str
    #: The built-in experiments that were made for it. Where they ran, other runs would only blur the answer.
    experiments: Collection[str] = ()
    #: What else may answer it: loads of unknown purpose, those and other experiments too, or nothing.
    otherwise: Literal["own loads", "anything", "nothing"] = "anything"
    when: Callable[[Evidence], bool] = lambda evidence: True
    #: Charts to show in place of the finding's own, as analysis and name. The first that exists is taken.
    charts: Sequence[tuple[str, str]] = ()

    def answer(self, evidence: Evidence) -> Answer | None:
        if (scope := self.scope(evidence)) is None:
            return None
        result = (
            evidence.narrower.get((self.analysis, scope), Result([]))
            if scope
            else evidence.whole(self.analysis)
        )
        if not (findings := [finding for finding in result.answers if finding.topic == self.topic]):
            return None
        first, *others = findings[:_MOST_OF_A_TOPIC]
        charts = [
            *(
                chart
                for analysis, name in self.charts
                for chart in evidence.whole(analysis).charts
                if chart.name == name
            ),
            *(chart for chart in result.charts if chart.name == first.chart),
        ]
        more = [*first.more, *(finding.headline for finding in others)]
        if self.topic == "cost":
            more += evidence.costs_of_counts()
        table = result.summary if self.topic == "groups" else None
        return Answer(
            first,
            result,
            next(iter(charts or result.charts), None) if first.chart or charts else None,
            more,
            table,
        )

    def scope(self, evidence: Evidence) -> tuple[str, ...] | None:
        """The experiments that answer it: empty for all the runs, and None where it is not asked."""
        if not self.when(evidence):
            return None
        made_for_it = tuple(name for name in self.experiments if name in evidence.experiments)
        if made_for_it and not evidence.runs.experiment.isin(made_for_it).all():
            return made_for_it
        serves = {"anything": True, "own loads": not evidence.experiments, "nothing": False}[self.otherwise]
        return () if made_for_it or serves else None


_THROTTLING = Question("throttling", "throttling")
#: Asked of all the inputs together, where there are several or a study's groups.
OF_A_COMPARISON = [
    Question("compare", "groups", when=Evidence.is_matched),
    Question("compare", "groups", charts=[("compare", "curve"), ("compare", "bars")]),
    Question("compare", "inputs"),
    _THROTTLING,
    Question("processes", "processes"),
]
#: Asked of each kind of machine, in order of reading.
OF_A_MACHINE = [
    Question("measure", "groups", when=Evidence.has_commands, charts=[("measure", "curve")]),
    Question("storage", "storage"),
    Question("scaling", "scaling", when=lambda evidence: bool(evidence.runs.series.notna().any())),
    Question("energy", "cost", when=Evidence.is_lone_run, charts=[("timeline", "overview")]),
    Question("energy", "cost", when=Evidence.is_own_work),
    Question(
        "timeline",
        "power",
        when=lambda evidence: evidence.is_lone_log() and not evidence.whole("energy").answers,
    ),
    _THROTTLING,
    Question("processes", "processes"),
    Question("timeline", "cores", when=Evidence.is_lone_run, charts=[("timeline", "core-history")]),
    Question("frequency", "levels", _THREAD_SWEEPS),
    Question("per-thread", "thread", _THREAD_SWEEPS),
    Question("energy", "background"),
    Question("compare", "power-modes", ["power-modes"]),
    Question("throughput", "throughput", ["throughput"], "nothing"),
    Question("memory", "memory", ["memory"], "own loads"),
    Question("scaling", "scaling", ["compression-scaling"], "nothing"),
    Question("contention", "contention", ["contention"], "own loads"),
    Question("contention", "boost", ["e-core-boost"], "own loads"),
    Question("demotion", "demotion", ["demotion"], "own loads"),
    Question("mobility", "mobility", ["mobility"], "nothing"),
    Question(
        "compare", "cpu-gpu", ["cpu-gpu"], "own loads", lambda evidence: bool(evidence.runs.timed.any())
    ),
    Question("frequency", "bursts", ["frequency"], "nothing"),
    Question("frequency", "mountain", ["mountain"], "own loads"),
]


def in_order(evidence: Evidence, answers: Sequence[Answer], for_own_plan: Sequence[Answer]) -> list[Answer]:
    """Those for what a user's plan varied, and one for each other topic.

    Those on threads come from any plan, but lead only in one that was made for them.
    """
    first: dict[str, Answer] = {}
    for answer in answers:
        first.setdefault(answer.finding.topic, answer)
    incidental: set[str] = set()
    if evidence.experiments and evidence.experiments.isdisjoint(_THREAD_SWEEPS):
        incidental = (
            {"levels", "thread"} if "qos" in evidence.experiments else {"levels", "thread", "background"}
        )
    elif evidence.own_experiments and not evidence.experiments:
        incidental = {"levels", "thread", "cost", "throttling", "processes"}
    answered = {answer.finding.topic for answer in for_own_plan}
    others = [answer for topic, answer in first.items() if topic not in answered]
    others.sort(key=lambda answer: answer.finding.topic in incidental)
    # These say more of what such a plan varied than a comparison of its runs' energy does.
    leading = [answer for answer in others if for_own_plan and answer.finding.topic in _OF_A_DESIGN]
    return [
        *leading,
        *for_own_plan,
        *(answer for answer in others if not any(answer is each for each in leading)),
    ]


def report_title(evidence: Evidence, first: Answer | None) -> str:
    """What the report is about. `evidence` holds all its recordings."""
    data = evidence.data
    if evidence.runs.experiment.notna().any():
        descriptions = {own_description(path) for path in {recording.path for recording in data}}
        if len(descriptions) == 1 and (description := descriptions.pop()):
            return description
    chips = list(dict.fromkeys(recording.machine.chip or recording.machine.model or "" for recording in data))
    simulated = "simulated " if all(recording.simulated for recording in data) else ""
    named = joined(chips) if all(chips) and len(chips) <= 3 else "machines" if len(chips) > 1 else "machine"
    on = f"the {simulated}{named}" if all(chips) or len(chips) > 1 else f"one {simulated}{named}"
    if first and first.result.analysis == "measure":
        return f"Time and energy of {counted(len(first.result.results), 'command')} on {on}"
    if (
        evidence.own_experiments
        and not evidence.experiments
        and "by" not in evidence.asked
        and len(data) == 1
    ):
        return f"{first_few(evidence.own_experiments, ', ')}, on {on}"
    if (
        first
        and first.finding.topic == "groups"
        and first.result.supported
        and "energy_j" in first.result.results[0].estimates
    ):
        group = first.result.results[0]
        unit = one_of(group.details["per"]) if having(first.result.results, "energy_per_unit_j") else "run"
        return f"Energy for each {unit}, by {joined(group.details['factors'])}"
    if first and first.finding.topic == "storage":
        return f"Storage speed on {on}"
    if evidence.experiments:
        return f"How {on} {'run' if len(chips) > 1 else 'runs'} threads"
    if len(data) == 2 and len(chips) == 1:
        return f"{' against '.join(short_names(data))}, on {on}"
    if len(data) > 1:
        return f"{len(data):,} recordings compared, on {on}"
    return f"What {on} did in {duration(data[0].duration_s)}"
