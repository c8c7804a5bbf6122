"""What a report holds: its answers, the analyses that run on its recordings, and those that could not."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from corewatt.analysis import registry
from corewatt.analysis.analyses.timeline.history import TITLES
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.inputs.opening import without_duplicates
from corewatt.analysis.notices import bearing, own_warnings
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.registry import ALWAYS_PASSED_ON
from corewatt.analysis.report.jobs import (
    COMPARISON,
    MOST_TIMELINES,
    Job,
    narrower_jobs,
    whole_jobs,
    why_left_out,
)
from corewatt.analysis.report.own_plan import own_plan_answers
from corewatt.analysis.report.questions import (
    OF_A_COMPARISON,
    OF_A_MACHINE,
    Answer,
    Evidence,
    in_order,
    report_title,
)
from corewatt.analysis.result import GroupResult, InputInfo, Result, Summary
from corewatt.analysis.text import first_few
from corewatt.collector.ingest.inputs import left_out_of
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.warning_codes import OF_RESIDENCY

#: With more recordings than this, each has only the first of its timelines, and that is drawn on request.
_MOST_DESCRIBED_IN_FULL = 3


@dataclass(frozen=True)
class Section:
    job: Job
    result: Result
    #: Which recordings and experiments it covers, where that is not all of them.
    scope: str = ""
    #: Whether the page leaves out its findings and estimates, which are means over unlike loads.
    figures_only: bool = False
    #: The charts whose files are named after the answers that show them.
    answer_names: dict[Chart, str] = field(default_factory=dict)

    @property
    def slug(self) -> str:
        return self.job.slug

    @property
    def figures(self) -> dict[str, Chart]:
        """By file name, less the ending."""
        named: dict[str, Chart] = {}
        for chart in self.result.charts:
            own = re.sub("[^a-z0-9]+", "-", chart.name.lower())
            name = f"{self.slug}-{own.removeprefix(self.result.analysis).strip('-')}".rstrip("-")
            name = self.answer_names.get(chart, name)
            named[f"{name}-{len(named) + 1}" if name in named else name] = chart
        return named


@dataclass(frozen=True)
class NotRun:
    title: str
    reasons: list[str]
    record_with: str


@dataclass(frozen=True)
class LeftOut:
    """An analysis that the data supports, and that runs only on request."""

    job: Job
    reason: str


@dataclass(eq=False)
class Part:
    """The analyses of one kind of machine, or those that set all the recordings side by side."""

    heading: str
    evidence: Evidence
    sections: list[Section] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """An answer, as it stands on the page."""

    answer: Answer
    anchor: str
    #: The name of its figure's files. Empty without one.
    figure: str
    #: Which machine it is about, where the report has several.
    scope: str


@dataclass
class Contents:
    data: Dataset
    #: Whether it is a study, with the groups of `--by`.
    grouped: bool = False
    #: Whether every analysis runs, and every figure is drawn.
    all_figures: bool = False
    #: The names of figures that are drawn though no answer shows them.
    also_drawn: Collection[str] = ()
    title: str = ""
    entries: list[Entry] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    #: About the report itself. Recordings and results have their own.
    warnings: list[Notice] = field(default_factory=list)
    #: What was written, from the report's folder.
    files: list[Path] = field(default_factory=list)

    @property
    def sections(self) -> list[Section]:
        return [section for part in self.parts for section in part.sections]

    @property
    def figures(self) -> dict[str, Chart]:
        """Those to draw, by file name less the ending: each answer's, and each recording's first timeline."""
        named: dict[str, Chart] = {}
        for section in self.sections:
            if self.all_figures:
                named |= section.figures
            elif section.result.analysis == "timeline" and len(self.data) <= _MOST_DESCRIBED_IN_FULL:
                named |= list(section.figures.items())[:1]
            named |= {name: chart for name, chart in section.figures.items() if name in self.also_drawn}
        return named | {entry.figure: entry.answer.chart for entry in self.entries if entry.answer.chart}

    @property
    def all_warnings(self) -> list[Notice]:
        """Those of the report and of its recordings."""
        return self.warnings + own_warnings(self.data)

    @property
    def flaws(self) -> list[Notice]:
        """The warnings that bear on the answer that the report opens with, or on every answer."""
        lead = [registry.find(entry.answer.result.analysis) for entry in self.entries[:1]]
        caveats = {code for analysis in lead for need in analysis.needs for code in need.caveats}
        apart = OF_RESIDENCY if lead and caveats.isdisjoint(OF_RESIDENCY) else set()
        return [notice for notice in bearing(self.all_warnings) if notice.code not in apart]

    def as_result(self, entries: Sequence[Entry], warnings: Sequence[Notice]) -> Result:
        """Those answers, for a terminal. `warnings` take the place of the answers' own of the same code."""
        answers = [entry.answer for entry in entries]
        findings = [
            replace(
                entry.answer.finding,
                headline=f"{entry.scope}: {entry.answer.finding.headline}".removeprefix(": "),
                more=entry.answer.more,
            )
            for entry in entries
        ]
        codes = {notice.code for notice in warnings}
        groups = [
            replace(group, warnings=[notice for notice in group.warnings if notice.code not in codes])
            for answer in answers
            for group in answer.result.results
        ]
        return Result(
            [GroupResult("all", warnings=list(warnings)), *groups],
            answers=findings,
            notes=[] if answers else ["The data answers none of the usual questions. See the appendix."],
            title=self.title,
            inputs=list(map(InputInfo.of, self.data)),
            summary=(answers[0].table if answers else None) or Summary([], []),
        )

    @property
    def simulated(self) -> bool:
        return any(recording.simulated for recording in self.data)

    def note_fault(self, what: str, error: Exception) -> None:
        """One analysis that trips over unusual data must not cost the reader all the others."""
        message = f"{what} is left out, because of a fault in corewatt ({error!r}). Please report it."
        self.warnings.append(Notice("analysis-failed", message))


def gather(
    data: Dataset,
    pool: bool,
    progress: Callable[[str], object],
    asked: Mapping[str, object],
    all_figures: bool = False,
) -> Contents:
    """`asked` holds `by`, `against`, `per`, `idle` and `rail`. Each goes to the analyses that take it."""
    asked = {name: value for name, value in asked.items() if value is not None}
    kept, doubled = without_duplicates(data)
    distinct = data.only(kept)
    contents = Contents(distinct, "by" in asked, all_figures, warnings=[*left_out_of(data), *doubled])
    if len(contents.data) > MOST_TIMELINES and not contents.grouped:
        contents.warnings.append(
            Notice(
                "timelines-left-out",
                f"Only the first {MOST_TIMELINES} recordings have a timeline. For another, run "
                "`corewatt analyze timeline REC --plot FILE`.",
            )
        )
    parts: dict[str, Part] = {}
    for heading, of_part, whole in whole_jobs(distinct, pool, asked):
        part = parts.setdefault(heading, Part(heading, Evidence(of_part, pool=pool, asked=asked)))
        jobs = [whole]
        if heading != COMPARISON:
            jobs = [*narrower_jobs(whole, part.evidence), whole]
            if not all_figures and (reason := why_left_out(whole, part.evidence)):
                part.left_out.append(LeftOut(jobs.pop(), reason))
        for job in jobs:
            progress(f"Analysing: {job.analysis.title}")
            _run(job, part, contents)
    contents.parts = list(parts.values())
    progress("Answering")
    _answer(contents)
    everything = Evidence(distinct, pool=pool, asked=asked)
    contents.title = report_title(everything, contents.entries[0].answer if contents.entries else None)
    return contents


def _run(job: Job, part: Part, contents: Contents) -> None:
    """Give the part a section for the job, or the reason why it has none."""
    analysis, evidence = job.analysis, part.evidence
    where = {"experiment": list(job.experiments)} if job.experiments else None
    try:
        result = analysis.function(job.data, where=where, pool=evidence.pool, **job.options)
    except CorewattError as error:
        if job.options and analysis.name in ("compare", "energy"):
            raise
        part.not_run.append(NotRun(_title(job), [str(error)], analysis.record_with))
        return
    except Exception as error:
        contents.note_fault(f"The {analysis.name} analysis", error)
        return
    if job.experiments:
        evidence.narrower[analysis.name, job.experiments] = result
    elif analysis.name != "timeline" or len(contents.data) == 1:
        evidence.results[analysis.name] = result
    if not result.supported:
        part.not_run.append(NotRun(_title(job), _reasons(result), analysis.record_with))
        return
    section = Section(job, result, _scope(job, result, several=len(contents.data) > 1))
    if analysis.name == "timeline":
        section = _timeline(section, contents)
    if analysis.name == "energy" and contents.grouped:
        drawn = {chart.name for chart in evidence.whole("compare").charts}
        charts = [chart for chart in result.charts if chart.name not in drawn]
        section = replace(section, result=replace(result, charts=charts))
    part.sections.append(section)


def _timeline(section: Section, contents: Contents) -> Section:
    """Without means where unlike loads ran, and with the recording's name where there are several."""
    data, charts = contents.data, section.result.charts
    figures_only = not contents.all_figures and Evidence(section.job.data).mixes_loads
    if figures_only:
        charts = [replace(chart, title=TITLES.get(chart.name, chart.title)) for chart in charts]
    if len(data) > 1:
        name = short_names(data)[data.index(section.job.data[0])]
        charts = charts[: 1 if len(data) > _MOST_DESCRIBED_IN_FULL else None]
        charts = [replace(chart, title=f"{name}: {chart.title}") for chart in charts]
    return replace(section, result=replace(section.result, charts=charts), figures_only=figures_only)


def _answer(contents: Contents) -> None:
    machines = [part for part in contents.parts if part.heading != COMPARISON]
    of_all_runs = [section for section in contents.sections if not section.job.experiments]
    names = {chart: name for section in of_all_runs for name, chart in section.figures.items()}
    for part in contents.parts:
        one_of_several = len(machines) > 1 and part in machines
        questions = OF_A_MACHINE if part in machines else OF_A_COMPARISON
        found = []
        for question in questions:
            try:
                found.append(question.answer(part.evidence))
            except Exception as error:
                contents.note_fault(f"The answer on {question.topic}", error)
        for_own_plan: list[Answer] = []
        try:
            for_own_plan += own_plan_answers(part.evidence) if part in machines else []
        except Exception as error:
            contents.note_fault("The answer on what the plan varied", error)
        topics: Counter[str] = Counter()
        for answer in in_order(part.evidence, list(filter(None, found)), for_own_plan):
            topic = answer.finding.topic
            topics[topic] += 1
            anchor = f"answer-{topic}" + (f"-no{topics[topic]}" if topics[topic] > 1 else "")
            anchor += f"-{machines.index(part) + 1}" if one_of_several else ""
            # A figure is on the page once.
            name = names.pop(answer.chart, anchor) if answer.chart else ""
            for section in part.sections:
                if section.job.experiments and answer.chart and answer.chart in section.result.charts:
                    section.answer_names[answer.chart] = name
            contents.entries.append(Entry(answer, anchor, name, part.heading if one_of_several else ""))


def _title(job: Job) -> str:
    return f"{job.analysis.title} ({', '.join(job.experiments)})".removesuffix(" ()")


def _scope(job: Job, result: Result, several: bool) -> str:
    names = [described.name for described in result.inputs] if several else []
    listed = first_few(names, ", ")
    inputs = f"Pools {listed}" if job.analysis.pools and len(names) > 1 else listed
    experiments = f"Experiment: {', '.join(job.experiments)}" if job.experiments else ""
    return "; ".join(filter(None, [inputs, experiments]))


def _reasons(result: Result) -> list[str]:
    """Doubts about the whole recording stand at the top of the page, and explain no one analysis."""
    own = [each for each in result.warnings if each.code not in ALWAYS_PASSED_ON]
    reasons = list(dict.fromkeys(each.message for each in own or result.warnings))
    return reasons[:2] or ["The data gives no estimate."]
