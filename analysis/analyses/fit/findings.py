"""A regression in words: what it found, how well it fits, and what would mislead."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.fit.formula import Formula
from corewatt.analysis.analyses.fit.rows import Chosen
from corewatt.analysis.dataset.power import RAILS
from corewatt.analysis.quantities import one_of, unit_in
from corewatt.analysis.result import Finding, GroupResult, Summary
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.regression import Fit, names_in
from corewatt.analysis.text import joined, number, percent

_MOST_TERMS_TOLD = 5
#: A fit is poor if it explains less than this share of the variation, or its residuals bend this much.
_POOR_R2, _BEND = 0.5, 0.4
#: A term is hard to tell from the others if they explain this share of it.
_MOST_SHARED = 0.9
#: One line through several values of these is seldom true of any.
_SETTINGS = {"kind": "kinds of core", "power_mode": "power modes", "power_scope": "kinds of power"}
_UNITS = {
    "repeats": "repeats",
    "runs": "runs",
    "observations": "runs",
    "blocks": "blocks of neighbouring samples",
}


def answer(chosen: Chosen, group: GroupResult, fit: Fit) -> Finding:
    formula = chosen.formula
    terms = {name: estimate for name, estimate in group.estimates.items() if name != "Intercept"}
    effects = [_effect(formula, fit, name, estimate) for name, estimate in terms.items()]
    equation = f"The fit is {_equation(formula, group.estimates)}."
    if fit.r2 is None:
        sentences = [f"{formula.response} is {number(fit.model.model.endog[0])} throughout."]
    elif len(terms) > _MOST_TERMS_TOLD:
        clear = sum(estimate.excludes() for estimate in terms.values())
        sentences = [f"Of the {len(terms)} terms for {formula.response}, {clear} are clearly not zero."]
    else:
        sentences = [*effects, equation] if len(terms) == 1 else [equation, *effects]
    headline, *more = sentences
    doubts = [*_poor(fit), *_entangled(fit), *_mixed(chosen, fit)]
    return Finding(
        headline, "fit", [*more, _basis(chosen, fit)], " ".join(doubts), "What does the formula show?", "fit"
    )


def _equation(formula: Formula, estimates: dict[str, Estimate]) -> str:
    parts = [
        f"{'−' if estimate.value < 0 else '+'} {number(abs(estimate.value))}"
        + ("" if name == "Intercept" else f" {name.replace(':', ' × ')}")
        for name, estimate in estimates.items()
    ]
    return f"{formula.response} = {re.sub('^− ', '−', ' '.join(parts).removeprefix('+ '))}"


def _effect(formula: Formula, fit: Fit, term: str, estimate: Estimate) -> str:
    response = formula.response
    size = estimate.scaled(1 if estimate.value >= 0 else -1, unit_in(response))
    variables = set(names_in(term.partition("[")[0]))
    others = [name for name in fit.model.params.index if name != term]
    # A variable that is also in a product or a power has no one effect.
    is_alone = ":" not in term and not any(
        variables & set(names_in(name)) for name in others if "[" not in name or ":" in name
    )
    if is_alone and estimate.basis and not estimate.excludes():
        return f"The term {term} has no clear effect on {response}: {estimate}."
    if is_alone and term.isidentifier():
        return f"{response} {'rises' if estimate.value >= 0 else 'falls'} by {size} for each {_step(term)}."
    if is_alone and (level := re.fullmatch(r"(?:C\((\w+)\)|(\w+))\[T\.(.*)\]", term)):
        name = level[1] or level[2]
        first = min(fit.data[name].unique())
        return (
            f"{response} is {size} {'higher' if estimate.value >= 0 else 'lower'} with {name}={level[3]} "
            f"than with {first}."
        )
    is_unclear = estimate.basis and not estimate.excludes()
    return f"The term {term.replace(':', ' × ')} is {estimate}{', and could be zero' if is_unclear else ''}."


def _step(column: str) -> str:
    """`added token`, or `1 MHz more of freq_mhz`."""
    if not (unit := unit_in(column)):
        return f"added {one_of(column)}"
    return f"1{'' if unit == '%' else ' '}{unit} more of {column}"


def _basis(chosen: Chosen, fit: Fit) -> str:
    explained = (
        ""
        if fit.r2 is None or _is_a_mean(fit)
        else f"It explains {percent(max(fit.r2, 0))} of the variation, and rests"
    )
    outermost = "outermost " if chosen.inner.any() else ""
    rows = f"{explained or 'It rests'} on the {fit.n:,} {outermost}{chosen.wanted}."
    if fit.independent is None:
        return f"{rows} They are too few, or too close together, for an interval."
    return (
        rows
        if fit.unit_count == fit.n
        else f"{rows} Its intervals count {fit.unit_count:,} {_UNITS[fit.independent]} as independent."
    )


def _is_a_mean(fit: Fit) -> bool:
    """As `seconds ~ 1` is, which sets out to explain nothing."""
    return list(fit.model.params.index) == ["Intercept"]


def _poor(fit: Fit) -> Iterator[str]:
    if _is_a_mean(fit):
        return
    predicted = fit.model.fittedvalues.to_numpy()
    if fit.r2 is not None and fit.r2 < _POOR_R2:
        yield "The fit is poor: most of the variation comes from something that the formula lacks."
    elif fit.n >= 10 and fit.r2 is not None and fit.r2 < 1 - 1e-9:
        bend = np.linalg.qr(np.column_stack([fit.model.model.exog, (predicted - predicted.mean()) ** 2]))
        has_room = abs(bend.R[-1, -1]) > 1e-9 * np.linalg.norm(bend.R[:, -1])
        share = abs(bend.Q[:, -1] @ fit.residuals) / np.linalg.norm(fit.residuals)
        if has_room and share > max(_BEND, 2.5 / np.sqrt(fit.n)):
            yield "The fit is poor in shape: its residuals bend. Try a power, a logarithm or a product."


def _entangled(fit: Fit) -> Iterator[str]:
    """Of each variable only the first term is looked at, since its powers and products move with it."""
    design = pd.DataFrame(fit.model.model.exog, columns=fit.model.params.index)
    first = {
        tuple(names_in(term)): term
        for term in reversed(design.columns)
        if ":" not in term and "[" not in term
    }
    terms = [
        term
        for term in design.columns
        if (term in first.values() or re.fullmatch(r"[^:]*\[T\..*", term)) and design[term].std() > 0
    ]
    if len({term.partition("[")[0] for term in terms}) < 2:
        return
    shared = 1 - 1 / np.diag(np.linalg.pinv(design[terms].corr()))
    if (
        len(
            tangled := dict.fromkeys(
                term.partition("[")[0]
                for term, share in zip(terms, shared, strict=True)
                if share > _MOST_SHARED
            )
        )
        > 1
    ):
        yield (
            f"The terms {joined(tangled)} move together in these rows, so their effects "
            "can hardly be told apart."
        )


def _mixed(chosen: Chosen, fit: Fit) -> Iterator[str]:
    of_a_sample = set(names_in(chosen.formula.response)) & {
        "power_mw",
        *(rail.column for rail in RAILS.values()),
    }
    if (
        of_a_sample
        and chosen.rows != "samples"
        and "sample" in fit.data
        and fit.data.duplicated(["input", "sample"]).any()
    ):
        yield (
            f"{joined(of_a_sample)} is that of the whole sample, which several of these {chosen.rows} share."
        )
    for name, words in _SETTINGS.items():
        is_told_apart = {name, *(["cluster", "tier", "cpu"] if name == "kind" else [])} & set(
            chosen.formula.predictors
        )
        if name in fit.data and not is_told_apart and len(values := fit.data[name].dropna().unique()) > 1:
            yield (
                f"The rows mix {words} ({joined(map(str, values))}), and one line need not hold for "
                "any of them. "
                f"Add --by {name}, or choose one with --where."
            )


def summary(groups: Sequence[GroupResult], by: str) -> Summary:
    rows = [
        [group.group if not place else "", term, number(estimate.value), estimate.interval, estimate.unit]
        for group in groups
        for place, (term, estimate) in enumerate(group.estimates.items())
    ]
    first = 0 if by else 1
    return Summary([by, "term", "coefficient", "95% interval", "unit"][first:], [row[first:] for row in rows])
