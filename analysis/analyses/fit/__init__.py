"""Any regression of the user's own, with corewatt's filters and intervals."""

from dataclasses import replace
from typing import Annotated, Unpack

import pandas as pd

from corewatt.analysis.analyses.fit import charts, findings
from corewatt.analysis.analyses.fit.formula import Formula, inseparable
from corewatt.analysis.analyses.fit.rows import Chosen, read_rows, spoken, units_of
from corewatt.analysis.by_value import joined_by
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import keys_in
from corewatt.analysis.dataset.selection import in_words
from corewatt.analysis.dataset.tidy import Rows
from corewatt.analysis.inputs.machines import mixtures
from corewatt.analysis.inputs.opening import Inputs, without_duplicates
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, InputInfo, Result
from corewatt.analysis.stats.regression import Fit
from corewatt.analysis.text import joined
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.model.wording import counted


class _CannotFitError(Exception):
    """Says why one group's rows cannot be fitted. The other groups still are."""


@analysis(
    "Your own regression",
    record_with="corewatt sweep quick -o REC",
    method=(
        "Least squares by statsmodels, over the rows of corewatt.table that have all of the formula's "
        "columns. A formula with a frequency keeps the rows that were busy throughout, and one that sets "
        "samples against a run's factors keeps the steady samples. Of runs that lie within one another, as a "
        "mark and its loads do, a group keeps the outermost. Intervals treat a repeat as the "
        "independent unit, else a run, else a block of neighbouring samples."
    ),
    estimates={
        "TERM": "The coefficient of each term, under statsmodels' name for it",
    },
    pools=False,
    chooses_rows=True,
    charts={
        "fit": "The rows, and what was fitted to them",
        "residuals": "How far the fit misses each row",
    },
)
def fit(
    *inputs: Inputs,
    formula: Annotated[str | None, "As statsmodels takes it: 'freq_mhz ~ total_active_pct'."] = None,
    rows: Annotated[
        Rows | None, "What a row is. Default: the coarsest that has the formula's columns."
    ] = None,
    **shared: Unpack[Shared],
) -> Result:
    """Fit a formula to the rows of `corewatt.table`. `where` and `by` take any of its columns.

    The group is `all`, or there is one for each value of `by`. Each has `model`, `data` and `predict`.
    """
    if not formula:
        raise UsageError("Give the regression with --formula, as in 'freq_mhz ~ total_active_pct'.")
    data, keys = Dataset.of(inputs), keys_in(shared.get("by"))
    distinct, doubled = without_duplicates(data)
    data = data.only(distinct)
    chosen = read_rows(data, Formula.read(formula), rows, shared.get("where"), keys)
    groups, pool = dict(chosen.groups()), shared.get("pool", False)
    parts = {name: _fitted(chosen, frame, data, pool) for name, frame in groups.items() if len(frame)}
    if parts:
        result = joined_by(parts, ", ".join(keys)) if keys else parts["all"]
        result.notes += chosen.left_out([name for name in groups if name not in parts])
    else:
        result = _fitted(chosen, chosen.frame[:0], data, pool)
    for group in result.results:
        group.warnings += doubled
    asked = in_words(shared.get("where"))
    described = [InputInfo.of(recording) for recording in data]
    described = [
        replace(info, selection="; ".join(filter(None, [info.selection, asked]))) for info in described
    ]
    return replace(result, inputs=described, summary=findings.summary(result.results, ", ".join(keys)))


def _fitted(chosen: Chosen, frame: pd.DataFrame, data: Dataset, pool: bool) -> Result:
    formula = chosen.formula
    group = GroupResult("all", len(frame), details={"formula": formula.text, "rows": chosen.rows})
    # With the chip in the formula, unlike machines are the point.
    if {"chip", "input"}.isdisjoint(formula.predictors):
        group.warnings += mixtures(chosen.inputs_of(frame, data), pool)
    try:
        _check_rows(chosen, frame)
        model = formula.model(frame)
        _check_terms(pd.DataFrame(model.exog, columns=model.exog_names), spoken(chosen.rows))
    except _CannotFitError as error:
        why = str(error)
        return Result(
            [replace(group, warnings=[*group.warnings, Notice("missing-data", why)])], answers=[Finding(why)]
        )
    fitted = Fit(formula.text, frame, units_of(frame, chosen.rows), model)
    if fitted.independent is None and chosen.rows == "runs":
        # A lone run fixes one term, and leaves only the scatter of the others to go by.
        fitted = Fit(formula.text, frame, model=model)
    terms = list(fitted.model.params.index)
    group.fit, group.r2 = fitted, fitted.r2
    group.estimates = fitted.estimates({term: formula.unit_of(term) for term in terms})
    group.details |= {"independent_unit": fitted.independent, "independent_units": fitted.unit_count}
    table = frame.assign(fitted=fitted.model.fittedvalues, residual=fitted.residuals)
    table = table[[*chosen.keys, *formula.variables, "fitted", "residual"]]
    figures = charts.charts(formula, fitted, spoken(chosen.rows))
    return Result(
        [group], table.loc[:, ~table.columns.duplicated()], figures, [findings.answer(chosen, group, fitted)]
    )


def _check_rows(chosen: Chosen, frame: pd.DataFrame) -> None:
    if frame.empty:
        raise _CannotFitError(f"There are no {chosen.wanted}, so there is nothing to fit.")
    if constant := [name for name in chosen.formula.predictors if frame[name].nunique() < 2]:
        raise _CannotFitError(
            f"In these {spoken(chosen.rows)}, {joined(constant)} never varies, so its effect cannot be known."
        )


def _check_terms(design: pd.DataFrame, rows: str) -> None:
    if len(design) <= len(design.columns):
        raise _CannotFitError(
            f"The formula has {counted(len(design.columns), 'term')}, which needs "
            f"more than {len(design)} {rows}."
        )
    if tangled := inseparable(design):
        raise _CannotFitError(
            f"In these {rows}, {joined(tangled)} cannot be told apart: one follows from the others. "
            "Leave one out of the formula."
        )
