"""Any regression of the user's own, with corewatt's filters and intervals."""

from dataclasses import replace
from typing import Annotated, Any, Unpack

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


@analysis(
    "Your own regression",
    record_with="corewatt sweep quick -o REC",
    method=(
        "Least squares by statsmodels, over the rows of corewatt.table that have all of the formula's "
        "columns. A formula with a frequency keeps the rows that were busy throughout, and one that sets "
        "samples against a run's factors keeps the steady samples. Intervals treat a repeat as the "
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
    parts = {name: _fitted(chosen, frame, data, shared.get("pool", False)) for name, frame in chosen.groups()}
    result = joined_by(parts, ", ".join(keys)) if keys else parts["all"]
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
    model = _model_or_why_not(formula, frame, spoken(chosen.rows))
    if isinstance(why := model, str):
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


def _model_or_why_not(formula: Formula, frame: pd.DataFrame, rows: str) -> Any:
    """The unfitted model, or a sentence that says why these rows cannot be fitted."""
    if frame.empty:
        return f"None of the {rows} is left to fit."
    if constant := [name for name in formula.predictors if frame[name].nunique() < 2]:
        return f"In these {rows}, {joined(constant)} never varies, so its effect cannot be known."
    model = formula.model(frame)
    design = pd.DataFrame(model.exog, columns=model.exog_names)
    if len(frame) <= len(design.columns):
        return (
            f"The formula has {counted(len(design.columns), 'term')}, which needs "
            f"more than {len(frame)} {rows}."
        )
    if tangled := inseparable(design):
        return (
            f"In these {rows}, {joined(tangled)} cannot be told apart: one follows from the others. "
            "Leave one out of the formula."
        )
    return model
