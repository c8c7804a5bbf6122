"""How an analysis is declared, and what every one does before and after its own work."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from importlib import import_module
from typing import Annotated, Any, TypedDict, TypeVar, cast, get_origin

from corewatt.analysis import by_value
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import keys_in
from corewatt.analysis.dataset.needs import Need
from corewatt.analysis.dataset.selection import Selection, Where
from corewatt.analysis.inputs.machines import mixtures
from corewatt.analysis.inputs.opening import Inputs, without_duplicates
from corewatt.analysis.inputs.sidecars import Sidecar
from corewatt.analysis.result import LONGEST_TITLE, WITHIN_RUN, GroupResult, InputInfo, Result, caption
from corewatt.analysis.text import listed
from corewatt.collector.ingest.inputs import left_out_of
from corewatt.collector.model.arguments import checked
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.table_files import ColumnChoice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.upgrade import UNCHECKED

Function = TypeVar("Function", bound=Callable[..., Result])
_MOST_PASSED_ON = 3


#: Doubts about a recording as a whole, which go with every result from it.
ALWAYS_PASSED_ON = (
    *("table-rebuilt", "source-damaged", "data-lost", "truncated-archive", "lost-samples"),
    *("unproven-source", "unknown-channels", "shared-cluster", "histogram-power", "stale-energy"),
    *("truncated", "clock-drift", "power-changed", "qos-differs", "not-on-gpu", "still-running"),
    "mark-not-simulated",
)


class Choosing(TypedDict, total=False):
    """The options of every analysis."""

    #: Keeps only some runs: `{"kernel": "float", "threads": [1, 2]}`.
    where: Where
    #: Allows inputs from unlike machines to be pooled.
    pool: bool
    #: A file beside each log, with its factors and counts: `"{name}.json"`.
    sidecar: Sidecar
    #: The columns of a table of power against time: `"time=t:ms,power=Load:W"`.
    columns: ColumnChoice


class Shared(Choosing, total=False):
    """The same, for an analysis that has no `by` of its own."""

    #: Gives a result for each value of a factor, and figures that hold them all.
    by: str | Sequence[str] | None


class MissingDataError(Exception):
    """Raised by an analysis whose data lacks something that no `Need` could foresee. It becomes a warning."""


@dataclass(frozen=True)
class Analysis:
    name: str
    title: str
    #: The public function.
    function: Callable[..., Result]
    needs: Sequence[Need]
    #: The command that records what it needs.
    record_with: str
    #: One paragraph, for reports and for `--help`.
    method: str
    #: False where inputs are kept apart, so that they may come from unlike machines.
    pools: bool
    #: Whether a CSV of `threads,seconds` is an input.
    takes_timings: bool
    #: Whether it applies `where` and `by` itself, to the columns of its own rows.
    chooses_rows: bool
    #: What its estimates mean. A key lists names, in which a word in capitals stands for any name.
    estimates: Mapping[str, str]
    #: What each of its charts shows, by name. A result has those that its data supports.
    charts: Mapping[str, str]

    @property
    def options(self) -> list[inspect.Parameter]:
        """Its own keywords, each annotated with its help. They are also flags: `min_busy` is `--min-busy`."""
        parameters = inspect.signature(self.function).parameters.values()
        return [parameter for parameter in parameters if get_origin(parameter.annotation) is Annotated]


_DECLARED: dict[str, Analysis] = {}


def find(name: str) -> Analysis:
    """By its name in Python or on the command line."""
    package = import_module("corewatt.analysis.analyses")
    if (name := name.replace("_", "-")) not in package.names():
        raise UsageError(package.no_such(name))
    import_module(f"{package.__name__}.{name.replace('-', '_')}")
    return _DECLARED[name]


def analysis(
    title: str,
    *,
    needs: Sequence[Need] = (),
    record_with: str,
    method: str,
    estimates: Mapping[str, str],
    charts: Mapping[str, str] | None = None,
    pools: bool = True,
    apart_with: str = "by",
    takes_timings: bool = False,
    chooses_rows: bool = False,
) -> Callable[[Function], Function]:
    """Declare an analysis. That makes it a public function, a command and a section of the report.

    The function is given one input: the dataset of those that were chosen and have what it `needs`.
    With `by`, it is called for each value, unless it has that keyword itself.
    `estimates` and `charts` say what each of those is, for `--help`, Tab and the manual.
    `apart_with` names an option with which the function itself keeps unlike machines apart.
    """

    def declare(work: Function) -> Function:
        name, signature = work.__name__.replace("_", "-"), inspect.signature(work)
        makes_groups = chooses_rows or "by" in signature.parameters

        def of_one_part(data: Dataset, pool: bool, options: dict[str, Any]) -> tuple[Result, Dataset]:
            notices = _passed_on(data, {code for need in needs for code in need.caveats})
            if pools and options.get(apart_with) is None:
                data, mixed = pooled(data, pool)
                notices += mixed
            usable, lacks = meeting_needs(data, needs)
            result = Result([])
            try:
                result = work(usable, pool=pool, **options) if usable else result
            except MissingDataError as error:
                lacks.append(str(error))
            if not result.results and not lacks:
                lacks.append("The data holds nothing that this analysis can use.")
            notices += [missing_data(lack, record_with) for lack in lacks]
            return _warned(_without_empty_charts(result), notices), usable or data

        @wraps(work)
        def run(*inputs: Inputs, where: Where = None, pool: bool = False, **options: Any) -> Result:
            reading = {key: options.pop(key, None) for key in ("sidecar", "columns")}
            data = Dataset.of(inputs, timings=takes_timings, **reading)
            data = Selection(None if chooses_rows else where).of(data)
            if not data:
                raise CorewattError(f"The {name} analysis needs at least one recording or log.")
            notices, options["where"] = left_out_of(data), where
            if makes_groups or not (keys := keys_in(options.pop("by", None))):
                result, data = of_one_part(data, pool, options)
            elif options.get("fail_if") or options.get("baseline") is not None:
                raise UsageError("To gate the groups of --by, use `corewatt analyze compare`.")
            else:
                parts, lacking = by_value.split(data, keys)
                results = {value: of_one_part(part, pool, options)[0] for value, part in parts.items()}
                result, notices = by_value.joined_by(results, ", ".join(keys)), [*notices, *lacking]
            return _labelled(_warned(result, notices), _DECLARED[name], data)

        vars(run)["__signature__"] = _with_shared(signature)
        public = checked(run, "corewatt.analyze", work.__name__)
        _DECLARED[name] = Analysis(
            name,
            title,
            public,
            needs,
            record_with,
            method,
            pools,
            takes_timings,
            chooses_rows,
            estimates,
            charts or {},
        )
        return cast(Function, public)

    return declare


def _with_shared(signature: inspect.Signature) -> inspect.Signature:
    """With the keywords of `Shared` spelt out, for `help` and for completion in a notebook."""
    *parameters, _ = signature.parameters.values()
    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    shared = [
        keyword("where", default=None, annotation=Where),
        keyword("pool", default=False, annotation=bool),
        keyword("sidecar", default=None, annotation=Sidecar),
        keyword("columns", default=None, annotation=ColumnChoice),
    ]
    if "by" not in signature.parameters:
        shared.append(keyword("by", default=None, annotation=str | Sequence[str] | None))
    return signature.replace(parameters=[*parameters, *shared])


def pooled(data: Dataset, pool: bool) -> tuple[Dataset, list[Notice]]:
    """The inputs as they are pooled, and how they differ. Unlike machines are refused without `pool`."""
    distinct, doubled = without_duplicates(data)
    return data.only(distinct), [*doubled, *mixtures(distinct, pool)]


def meeting_needs(data: Dataset, needs: Sequence[Need]) -> tuple[Dataset, list[str]]:
    """The inputs that have all that is needed, and a sentence for each thing that others lack."""
    by_lack: dict[str, list[Input]] = {}
    for recording in data:
        lack = " and no ".join(need.description for need in needs if not need.met(recording))
        by_lack.setdefault(lack, []).append(recording)
    return data.only(by_lack.pop("", [])), [
        f"{listed(recording.name for recording in alike)} {'has' if len(alike) == 1 else 'have'} no {lack}."
        for lack, alike in by_lack.items()
    ]


def missing_data(lack: str, record_with: str) -> Notice:
    return Notice("missing-data", f"{lack} To record it: {record_with}")


def _without_empty_charts(result: Result) -> Result:
    empty = {chart.name for chart in result.charts if chart.table.empty}
    return replace(
        result,
        charts=[chart for chart in result.charts if chart.name not in empty],
        answers=[replace(answer, chart="") if answer.chart in empty else answer for answer in result.answers],
    )


def _warned(result: Result, notices: list[Notice]) -> Result:
    groups = result.results or [GroupResult("all")]
    return replace(result, results=[replace(group, warnings=[*group.warnings, *notices]) for group in groups])


def _labelled(result: Result, declared: Analysis, data: Dataset) -> Result:
    inputs = result.inputs or list(map(InputInfo.of, data))
    titles = {
        answer.chart: answer.headline.removesuffix(".")
        for answer in reversed(result.answers)
        if len(answer.headline) <= LONGEST_TITLE
    }
    charts = [replace(chart, title=titles.get(chart.name, chart.title)) for chart in result.charts]
    return replace(
        result,
        notes=[*result.notes, *_basis_note(result.results)],
        charts=[
            chart.captioned(caption(inputs), any(described.simulated for described in inputs))
            for chart in charts
        ],
        analysis=declared.name,
        title=declared.title,
        method=result.method or declared.method,
        inputs=inputs,
    )


def _basis_note(groups: Sequence[GroupResult]) -> list[str]:
    bases = {estimate.basis for group in groups for estimate in group.estimates.values()}
    return [WITHIN_RUN] if "within-run" in bases else []


def _passed_on(recordings: Sequence[Recording], caveats: set[str]) -> list[Notice]:
    """Of the recordings' own warnings, those that bear on this result."""
    damage = [
        Notice(warning.code, f"{each.name}: {warning.message}")
        for each in recordings
        for warning in each.warnings
        if warning.code in ALWAYS_PASSED_ON or warning.code in caveats
    ]
    damage = _folded(damage)
    return [*damage, UNCHECKED] if any(UNCHECKED in each.warnings for each in recordings) else damage


def _folded(notices: list[Notice]) -> list[Notice]:
    """Of many inputs' warnings, the first of each code, with the number of the rest."""
    if len(notices) <= _MOST_PASSED_ON:
        return notices
    by_code = {each.code: each for each in reversed(notices)}
    counts = Counter(each.code for each in notices)
    return [
        replace(each, message=f"{each.message} The same holds for {counted(counts[code] - 1, 'more input')}.")
        if counts[code] > 1
        else each
        for code, each in by_code.items()
    ]
