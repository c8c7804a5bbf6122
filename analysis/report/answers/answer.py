"""A question that the data was recorded to answer, and where its answer comes from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from corewatt.analysis import studies
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import GroupResult, Result, Summary
from corewatt.analysis.data.runs import AUXILIARY_ROLES, read_runs
from corewatt.collector.experiments.plans import builtin_names
from corewatt.collector.store.recording import Recording

_SMALL_NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


@dataclass(frozen=True)
class Answer:
    #: Its anchor, and the name of a figure that no section has. Never a user's text.
    slug: str
    question: str
    #: The answer, in a sentence or two that can stand alone.
    text: str
    #: The analysis behind it. Its warnings and method go with the answer.
    result: Result
    chart: Chart | None = None
    more: Sequence[str] = ()
    #: What a reader must know before quoting it.
    caveat: str = ""
    table: Summary | None = None


@dataclass
class Evidence:
    """Recordings that are analysed together, and each analysis's result for the whole of them."""

    recordings: list[Recording]
    results: dict[str, Result] = field(default_factory=dict)
    pool: bool = False
    #: `by`, `per` and the other options of a study that the user gave.
    asked: Mapping[str, object] = field(default_factory=dict)

    @cached_property
    def runs(self) -> pd.DataFrame:
        runs = read_runs(self.recordings)
        return runs[~runs.role.isin(AUXILIARY_ROLES)]

    @cached_property
    def experiments(self) -> set[str]:
        """Those of the built-in plans, whose purpose is known."""
        return set(self.runs.experiment.dropna()) & set(builtin_names())

    def whole(self, analysis: str) -> Result:
        return self.results.get(analysis) or Result([])

    def of(self, analysis: str, experiments: Collection[str], *, always: bool = False) -> Result:
        """From the experiments that were made for a question, since others would blur the answer.

        Other built-in experiments serve only with `always`. Loads of unknown purpose serve any question.
        """
        made_for_it = [name for name in experiments if name in self.experiments]
        if made_for_it and not self.runs.experiment.isin(made_for_it).all():
            return studies.find(analysis)(self.recordings, where={"experiment": made_for_it}, pool=self.pool)
        return self.whole(analysis) if made_for_it or always or not self.experiments else Result([])


def chart_of(result: Result, *names: str) -> Chart | None:
    """The first of those that it has, or else its main one."""
    named = [chart for name in names for chart in result.charts if chart.name == name]
    return next(iter([*named, *result.charts]), None)


def having(result: Result, *keys: str) -> list[GroupResult]:
    return [group for group in result.results if group.estimates.keys() >= set(keys)]


def in_words(count: float) -> str:
    return _SMALL_NUMBERS[int(count)] if count < len(_SMALL_NUMBERS) else f"{count:,.0f}"


def joined(texts: Iterable[str]) -> str:
    *others, last = texts
    return f"{', '.join(others)} and {last}" if others else last


def from_to(texts: Sequence[str]) -> str:
    """The first and the last, or one if they are the same."""
    return " to ".join(dict.fromkeys([texts[0], texts[-1]]))
