"""Which rows a formula is fitted to, and what counts as independent among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.fit.formula import Formula
from corewatt.analysis.by_value import MOST_VALUES
from corewatt.analysis.dataset import tidy
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import within_another
from corewatt.analysis.dataset.residency import BUSY_PCT
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.dataset.selection import Where, keys_of
from corewatt.analysis.dataset.tabled import is_tabled
from corewatt.analysis.inputs.names import file_names
from corewatt.analysis.stats.means import Units, blocks
from corewatt.analysis.text import joined, listed
from corewatt.collector.model.cells import plain_name
from corewatt.collector.model.errors import UsageError
from corewatt.collector.model.wording import counted, did_you_mean

_KEYS = ["input", "run", "sample", "cluster", "cpu", "pid"]


@dataclass(frozen=True)
class Chosen:
    formula: Formula
    rows: tidy.Rows
    #: Before corewatt's own filters, so that a group which they empty is still named.
    frame: pd.DataFrame
    kept: "pd.Series[bool]"
    #: What those filters ask of a row, in words.
    filters: list[str]
    by: list[str]
    #: The runs that pass the filters, and are not kept because another of their group holds them.
    inner: "pd.Series[bool]"

    @property
    def keys(self) -> list[str]:
        """The columns that identify a row."""
        return [name for name in _KEYS if name in self.frame]

    def groups(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if not self.by:
            yield "all", self.frame[self.kept]
            return
        groups = self.frame.groupby(self.by, sort=False)
        if groups.ngroups > MOST_VALUES:
            raise UsageError(f"--by makes {groups.ngroups:,} groups. The limit is {MOST_VALUES}.")
        for values, rows in groups:
            name = ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
            yield name, rows[self.kept[rows.index]]

    @property
    def wanted(self) -> str:
        """The rows that pass the filters, in words: `runs that have items`."""
        return spoken(self.rows) + (f" that {joined(self.filters)}" if self.filters else "")

    def left_out(self, empty_groups: list[str]) -> Iterator[str]:
        if count := int(self.inner.sum()):
            yield (
                f"Left out, so that no time counts twice: {counted(count, 'run')} within another "
                f"({listed(self.frame.label[self.inner].dropna().unique())}). Only the outermost are fitted, "
                "unless you choose others by label or role with --where."
            )
        if empty_groups:
            yield f"Left out, with no {self.wanted}: {listed(empty_groups)}."

    @staticmethod
    def inputs_of(frame: pd.DataFrame, data: Dataset) -> list[Input]:
        names = set(frame.input.unique())
        return [recording for recording, name in zip(data, file_names(data), strict=True) if name in names]


def read_rows(
    data: Dataset, formula: Formula, rows: tidy.Rows | None, where: Where, by: Sequence[str]
) -> Chosen:
    rows = rows or _coarsest(data, [*formula.variables, *keys_of(where), *by])
    frame = tidy.tidy_table(data, rows)
    if unknown := [name for name in formula.variables if name not in frame]:
        known = list(dict.fromkeys([*frame.columns, *([] if is_tabled(data) else _measured())]))
        guess = did_you_mean(plain_name(unknown[0]), [name for name in known if name != unknown[0]])
        raise UsageError(
            f"The {rows} have no column {unknown[0]}.{guess} "
            f"They have: {', '.join(frame.columns)}. {_other_rows(data, rows)}".strip()
        )
    frame = tidy.chosen(frame, where)
    filters = dict(_filters(frame, formula, rows, keys_of(where)))
    kept = pd.DataFrame(filters, frame.index).all(axis=1)
    lacking = [name for name in formula.variables if frame[name][kept].isna().any()]
    told = [words for words, met in filters.items() if not met.all()]
    told += [f"have {joined(lacking)}"] if lacking else []
    kept &= frame[formula.variables].notna().all(axis=1)
    by = [str(tidy.column_of(frame, key).name) for key in by]
    inner = pd.Series(False, frame.index)
    if rows == "runs" and "role" in frame and (frame.role[kept] == "mark").any():
        inner |= _is_inner(data, frame[kept], by).reindex(frame.index, fill_value=False)
    return Chosen(formula, rows, frame, kept & ~inner, told, by, inner)


def _is_inner(data: Dataset, runs: pd.DataFrame, by: list[str]) -> "pd.Series[bool]":
    """Whether each lies within another of its input and group, whose joules include its own."""
    ends = data.trials[["run", "end_s"]].assign(input=np.array(file_names(data))[data.trials.input])
    spans = runs[["input", "run", "role", "start_s"]].merge(ends, how="left").set_axis(runs.index)
    # Each group of an input is judged as an input of its own.
    return within_another(spans.assign(input=runs.groupby(list({"input", *by}), dropna=False).ngroup()))


def _coarsest(data: Dataset, names: list[str]) -> tidy.Rows:
    """A name that no kind of row has is a factor, which they all have, or a slip."""
    if is_tabled(data):
        return "runs"
    needed = set(_measured()).intersection(names)
    return max(tidy.ROWS, key=lambda rows: len(needed.intersection(tidy.could_have(rows))))


def _measured() -> list[str]:
    return [name for rows in tidy.ROWS for name in tidy.could_have(rows)]


def _other_rows(data: Dataset, rows: tidy.Rows) -> str:
    others = [other for other in tidy.ROWS if other != rows]
    return "" if is_tabled(data) else f"--rows {joined(others, 'or')} have other columns."


def _filters(
    frame: pd.DataFrame, formula: Formula, rows: tidy.Rows, asked: list[str]
) -> Iterator[tuple[str, "pd.Series[bool]"]]:
    """Each in words, with the rows that pass. One that the user's own `where` names is left to that."""
    if "finished" in frame and "finished" not in asked:
        yield "finished", frame.finished.astype(bool)
    if rows == "runs":
        return
    # The frequency of something that partly slept is a mean that it never ran at.
    if "freq_mhz" in formula.variables and "busy" not in asked:
        yield "were busy throughout", frame.busy
    if "gpu_freq_mhz" in formula.variables and {"busy", "gpu_active_pct"}.isdisjoint(asked):
        yield "had a busy GPU", frame.get("gpu_active_pct", pd.Series(100, frame.index)) >= BUSY_PCT
    # A sample at the edge of a run has its factors, and only a part of its load.
    factors = set(formula.variables) - {"input", "chip", *tidy.could_have(rows)}
    if factors and "steady" not in asked and "role" in frame:
        yield "lie in the steady part of a run", frame.steady | (frame.role == LOG)


def units_of(frame: pd.DataFrame, rows: tidy.Rows) -> Units:
    def numbered(*names: str) -> "pd.Series[int]":
        return frame.groupby([name for name in names if name in frame], dropna=False).ngroup()

    if rows == "runs":
        is_repeated = "repeat" in frame and frame.repeat.nunique() > 1
        return ({"repeats": numbered("input", "repeat")} if is_repeated else {}) | {"runs": frame.index}
    moments = numbered("input", "sample")
    runs = frame.assign(run=frame.groupby("input").run.ffill()) if "run" in frame else frame
    return {
        "repeats": numbered("input", "repeat"),
        "runs": runs.groupby([name for name in ("input", "run") if name in runs], dropna=False).ngroup(),
        "blocks": blocks(moments.nunique())[moments],
    }


def spoken(rows: str) -> str:
    """What a number of such rows is called."""
    return {
        "clusters": "readings of a cluster",
        "cores": "readings of a core",
        "processes": "readings of a process",
    }.get(rows, rows)
