"""The one shape that every analysis returns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from corewatt.analysis import markdown
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.layout import SIMULATED
from corewatt.analysis.quantities import in_plain_words
from corewatt.analysis.stats.compare import compare
from corewatt.analysis.stats.estimate import Estimate, as_columns
from corewatt.analysis.stats.regression import Fit, names_in
from corewatt.analysis.tables import records
from corewatt.analysis.text import first_few, number
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.manifest import MachineInfo
from corewatt.collector.model.masking import masked
from corewatt.collector.sources import registry
from corewatt.collector.store.output_kinds import MARKDOWN_MAKER
from corewatt.collector.store.recording import Recording

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.axes import Axes

SCHEMA_VERSION = 1
#: A longer headline would crowd its figure out, which then keeps its plain title.
LONGEST_TITLE = 190
_WITHOUT_A_MACHINE = {"csv": "Timings", "table": "Runs"}
WITHIN_RUN = (
    "An interval marked “within this run” describes only the data at hand. Another run of the same work "
    "may well fall outside it: only repeats show that spread."
)
#: `measure` gives three ratios these names. A limit may use either, on any result.
SHORT_NAMES = {
    "seconds_ratio": "time_ratio",
    "energy_j_ratio": "energy_ratio",
    "net_energy_j_ratio": "net_energy_ratio",
}


@dataclass(frozen=True)
class Summary:
    """A short table for people, as text."""

    headings: list[str]
    rows: list[list[str]]
    #: How to read it.
    notes: Sequence[str] = ()
    #: The codes of warnings that its cells say themselves, or that concern only what it leaves out.
    covers: Sequence[str] = ()


@dataclass(frozen=True)
class Finding:
    """One thing that an analysis found, worded once.

    The terminal, the figure and the report only lay it out.
    """

    #: The answer, in one sentence that can stand alone.
    headline: str
    #: The name of the chart that shows it, whose title the headline becomes.
    chart: str = ""
    more: Sequence[str] = ()
    #: What a reader must know before quoting it.
    caveat: str = ""
    #: What it answers, where a report may lead with it, and a name for that. Neither is a user's text.
    question: str = ""
    topic: str = ""

    @property
    def sentences(self) -> list[str]:
        return [self.headline, *self.more, *filter(None, [self.caveat])]


class LazyRecords(Sequence[dict[str, object]]):
    """The rows of a long table, each made into a dict only when it is read. A million dicts take 500 MB."""

    _ROWS_AT_ONCE = 10_000

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, rows: Any) -> Any:
        return (
            records(self._table.iloc[rows])
            if isinstance(rows, slice)
            else records(self._table.iloc[[rows]])[0]
        )

    def __iter__(self) -> Iterator[dict[str, object]]:
        for first in range(0, len(self), self._ROWS_AT_ONCE):
            yield from self[first : first + self._ROWS_AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} rows; list(...) gives them>"


class NoModelError(CorewattError, AttributeError):
    """So that `hasattr(group, "model")` tells a regression from any other group."""


@dataclass
class GroupResult:
    """Estimates for one group. With none, a warning says what is missing and how to record it."""

    #: Its name.
    group: str
    #: How many runs or samples it rests on.
    n: int = 0
    #: The share of the variation that its fit explains.
    r2: float | None = None
    #: Each `Estimate`, by name.
    estimates: dict[str, Estimate] = field(default_factory=dict)
    #: Each has a `code` and a `message`.
    warnings: list[Notice] = field(default_factory=list)
    #: Further facts for the JSON, such as counts of samples left out. Plain Python values only,
    #: except that the `runs` of a group of 20,000 or more are `LazyRecords`, which `to_dict` makes a list.
    details: dict[str, Any] = field(default_factory=dict)
    #: The regression behind the estimates, if there is one.
    fit: Fit | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.n = int(self.n)
        self.r2 = float(self.r2) if self.r2 is not None and math.isfinite(self.r2) else None

    @property
    def values(self) -> dict[str, float]:
        """Each estimate's value alone."""
        return {name: estimate.value for name, estimate in self.estimates.items()}

    @property
    def model(self) -> Any:
        """statsmodels' results. Its own errors take every row for independent, and `estimates` do not."""
        return self._regression.model

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were fitted. They join to those of `corewatt.table`."""
        return self._regression.data

    @overload
    def predict(self, frame: pd.DataFrame, *, interval: Literal[False] = False) -> "pd.Series[float]": ...
    @overload
    def predict(self, frame: pd.DataFrame, *, interval: Literal[True]) -> pd.DataFrame: ...
    def predict(self, frame: pd.DataFrame, *, interval: bool = False) -> "pd.Series[float] | pd.DataFrame":
        """The left side of the formula, for each row.

        `interval` gives `value`, `low` and `high` of its mean.
        """
        fit, rows = self._regression, pd.DataFrame(frame)
        needed = [name for name in names_in(fit.formula.partition("~")[2]) if name in fit.data]
        if lacking := [name for name in needed if name not in rows]:
            raise UsageError(f"To predict from {fit.formula}, the frame needs the column {lacking[0]}.")
        predicted = fit.predict(rows)
        return predicted if interval else predicted.value

    @property
    def _regression(self) -> Fit:
        if self.fit is None:
            raise NoModelError(f"The group {self.group!r} has no regression.")
        return self.fit

    def estimate(self, key: str) -> Estimate | None:
        """By its name, or by the short one that `measure` gives it."""
        return self.estimates.get(key) or self.estimates.get(SHORT_NAMES.get(key, ""))

    def typical(self, key: str) -> float:
        """The median of its runs, or else the estimate's value."""
        return float(self.details.get("medians", {}).get(key, self.estimates[key].value))

    def runs_with(self, key: str) -> int:
        """How many runs lie behind one of its means."""
        repeats = self.estimates[key].repeats if key in self.estimates else None
        return len(repeats.values) if repeats else 0

    def ratio(self, key: str) -> Estimate | None:
        """The ratio to the reference that goes with the verdict: the typical run's, or else the mean's."""
        return self.estimate(f"{key}_typical_ratio") or self.estimate(f"{key}_ratio")

    def verdict(self, key: str) -> str | None:
        """That of one estimate against the reference, if they were compared."""
        verdicts: dict[str, str] = self.details.get("verdicts", {})
        return verdicts.get(key)

    def to_dict(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "n": self.n,
            "r2": self.r2,
            "estimates": {name: estimate.to_dict() for name, estimate in self.estimates.items()},
            "warnings": list(map(asdict, self.warnings)),
            "details": {
                key: list(fact) if isinstance(fact, LazyRecords) else deepcopy(fact)
                for key, fact in self.details.items()
            },
        }


def having(groups: Iterable[GroupResult], *keys: str) -> list[GroupResult]:
    """The groups that have all of those estimates."""
    return [group for group in groups if group.estimates.keys() >= set(keys)]


def set_against(
    pairs: Sequence[tuple[GroupResult, GroupResult]], keys: Sequence[str], leading: str = ""
) -> None:
    """Give the first group of each pair its difference from the second, its ratios to it and its verdict.

    That is done for each of `keys` that both have. The verdicts are corrected together.
    """
    estimates = {
        (place, key): (group.estimates[key], reference.estimates[key])
        for place, (group, reference) in enumerate(pairs)
        for key in keys
        if key in group.estimates and key in reference.estimates
    }
    for group, _ in pairs:
        group.details.setdefault("verdicts", {})
    for (place, key), comparison in compare(
        estimates, [pair for pair in estimates if pair[1] == leading]
    ).items():
        group = pairs[place][0]
        group.estimates |= comparison.estimates(key)
        group.details["verdicts"][key] = comparison.verdict
        group.details.setdefault("smallest_shown", {})[key] = comparison.smallest_shown


def comparison_columns(group: GroupResult, key: str) -> dict[str, float | None]:
    """For a row of a table: how one quantity compares with the reference's."""
    columns: dict[str, float | None] = {}
    for name in ("difference", "ratio", "typical_ratio"):
        columns |= as_columns(name, group.estimate(f"{key}_{name}"))
    return columns


@dataclass(frozen=True)
class InputInfo:
    id: str
    name: str
    machine: MachineInfo
    simulated: bool
    source: str
    #: What chose a part of it, in words. Empty for the whole.
    selection: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", masked(self.name))
        object.__setattr__(self, "selection", masked(self.selection))

    @classmethod
    def of(cls, recording: Recording) -> "InputInfo":
        return cls(
            recording.id,
            recording.name,
            recording.machine,
            recording.simulated,
            recording.source,
            "; ".join(recording.selection),
        )


def _source(described: InputInfo) -> str:
    if described.source in _WITHOUT_A_MACHINE:
        return f"{_WITHOUT_A_MACHINE[described.source]} from {described.name}"
    return registry.caption(described.source)


def caption(inputs: Sequence[InputInfo]) -> str:
    """The machine and the source, for the foot of a figure."""
    machines = [each.machine for each in inputs if each.source not in _WITHOUT_A_MACHINE]
    names = list(dict.fromkeys(map(str, machines)))
    if len(names) > 2:
        names = list(dict.fromkeys(each.chip or each.model or str(each) for each in machines))
    sources = dict.fromkeys(_source(each) for each in inputs)
    parts = list(dict.fromkeys(each.selection for each in inputs if each.selection))
    chosen = f"only {parts[0]}" if len(parts) == 1 else "only a part of each" if parts else ""
    text = "; ".join(filter(None, [first_few(names, " | "), first_few(list(sources), ", "), chosen]))
    return f"{SIMULATED} {text}" if any(each.simulated for each in inputs) else text


@dataclass(repr=False)
class Result:
    """An analysis's estimates, the numbers behind them, and its figures. `result["P"]` gives one group."""

    #: A `GroupResult` for each group.
    results: list[GroupResult]
    #: A DataFrame of the numbers behind the estimates.
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Each `Chart` that the data supports, the main one first.
    charts: list[Chart] = field(default_factory=list)
    #: What was found, the main thing first.
    answers: list[Finding] = field(default_factory=list)
    #: Lesser facts, in plain sentences.
    notes: list[str] = field(default_factory=list)
    #: The registry fills in this and the next three.
    analysis: str = ""
    title: str = ""
    method: str = ""
    inputs: list[InputInfo] = field(default_factory=list)
    #: Shown in place of the list of every estimate, where the analysis has a final table.
    summary: Summary | None = None

    @classmethod
    def without_estimates(cls, reasons: Iterable[Notice]) -> "Result":
        return cls([GroupResult("all", warnings=list(reasons))])

    @property
    def findings(self) -> list[str]:
        """All that was found, in sentences."""
        sentences = [sentence for answer in self.answers for sentence in answer.sentences]
        return list(dict.fromkeys([*sentences, *self.notes]))

    @property
    def simulated(self) -> bool:
        """Whether any input was simulated."""
        return any(each.simulated for each in self.inputs)

    @property
    def supported(self) -> bool:
        """Whether the data gave any estimate."""
        return any(group.estimates for group in self.results)

    @property
    def warnings(self) -> list[Notice]:
        """Those of all the groups. Each has a `code` and a `message`."""
        return list(dict.fromkeys(warning for group in self.results for warning in group.warnings))

    @property
    def estimates(self) -> pd.DataFrame:
        """One row for each group and estimate."""
        rows = [
            {"group": group.group, "estimate": name, **estimate.to_dict(), "n": group.n, "r2": group.r2}
            for group in self.results
            for name, estimate in group.estimates.items()
        ]
        columns = ["group", "estimate", "value", "low", "high", "unit", "n", "r2", "basis"]
        return pd.DataFrame(rows, columns=columns)

    def __getitem__(self, group: str) -> GroupResult:
        for name in (group, masked(group)):
            for each in self.results:
                if each.group == name:
                    return each
        raise KeyError(f"No group {group!r}. The groups are {[each.group for each in self.results]}.")

    def chart(self, name: str | None = None) -> Chart:
        """The figure of that name, or the main one."""
        for chart in self.charts:
            if name in (None, chart.name):
                return chart
        if self.charts:
            raise CorewattError(f"No figure {name!r}. There are: {', '.join(c.name for c in self.charts)}.")
        raise CorewattError(" ".join(["There is nothing to plot.", *(w.message for w in self.warnings)]))

    def plot(self, ax: "Axes | None" = None, chart: str | None = None) -> "Axes":
        """Draw the main figure, or the named one, and return its axes."""
        return self.chart(chart).plot(ax)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "schema_version": SCHEMA_VERSION,
            "analysis": self.analysis,
            "inputs": [asdict(each) for each in self.inputs],
            "results": [group.to_dict() for group in self.results],
            "findings": self.findings,
        }

    def to_markdown(self) -> str:
        """The table, the source, the findings and the warnings."""
        return self._as_markdown([MARKDOWN_MAKER], self.findings)

    def _as_markdown(self, opening: Sequence[str], findings: Sequence[str]) -> str:
        shown, notes = self.shown, self.summary.notes if self.summary else ()
        rows = [dict(zip(shown.headings, map(markdown.escaped, row), strict=True)) for row in shown.rows]
        blocks = [
            *opening,
            *([markdown.table(rows)] if rows else []),
            *map(markdown.escaped, [f"{caption(self.inputs)}.", *findings, *notes]),
            *markdown.warnings(self.warnings),
        ]
        return "\n\n".join(blocks) + "\n"

    def rows(self) -> list[list[str]]:
        """The estimates as text, under the headings in `ROW_HEADINGS`."""
        rows = []
        for group in self.results:
            shared = [group.group, str(group.n), "" if group.r2 is None else f"{group.r2:.3f}"]
            for name, estimate in group.estimates.items():
                rows.append(
                    [
                        shared[0],
                        in_plain_words(name, group.details.get("per") or "units"),
                        number(estimate.value),
                        estimate.interval + (" (within this run)" if estimate.basis == "within-run" else ""),
                        estimate.unit,
                        *shared[1:],
                    ]
                )
                shared = ["", "", ""]
        return rows

    @property
    def shown(self) -> Summary:
        return self.summary or Summary(ROW_HEADINGS, self.rows())

    def __repr__(self) -> str:
        from corewatt.analysis import screen

        brief = screen.fitted(self)
        text = brief.text(remedy="See .findings, .estimates and .warnings.")
        return f"{text}\n{screen.warnings_text(brief.warnings)}".rstrip()

    def _repr_html_(self) -> str:
        from corewatt.analysis import screen

        chart = self.charts[0] if self.charts else None
        return _notebook_template().render(brief=screen.fitted(self), whole=screen.whole(self), chart=chart)


ROW_HEADINGS = ["group", "estimate", "value", "95% interval", "unit", "n", "R²"]


@cache
def _notebook_template() -> "Template":
    import jinja2

    # The two classes stop Jupyter from setting a `$` in a label as mathematics.
    return jinja2.Environment(autoescape=True).from_string(
        """{% macro laid_out(screen) %}
{% for text in screen.findings %}<p>{{ text }}</p>{% endfor %}
{% for table in screen.tables %}<table>
<tr>{% for heading in table.headings %}<th>{{ heading }}</th>{% endfor %}</tr>
{% for row in table.rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}
</table>{% endfor %}
{% for text in screen.remarks %}<p>{{ text }}</p>{% endfor %}
{% for notice in screen.warnings %}<p><em>Warning ({{ notice.code }}):</em> {{ notice.message }}</p>
{% endfor %}{% endmacro -%}
<div class="tex2jax_ignore mathjax_ignore">{{ laid_out(brief) }}
{% if chart %}<p><img src="{{ chart.data_url() }}" width="700" alt="{{ chart.title }}"></p>{% endif %}
{% if brief.left_out %}<details><summary>All of it, with {{ brief.left_out }}</summary>
{{ laid_out(whole) }}</details>{% endif %}
<small>{{ brief.source }}</small></div>""",
    )
