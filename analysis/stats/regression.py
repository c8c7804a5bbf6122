"""Regressions. statsmodels fits them, and their errors allow for correlated observations."""

import keyword
import math
import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import Sandwich, Units, basis_of
from corewatt.analysis.stats.stretches import Floats
from corewatt.analysis.text import number

#: A term or a residual this small, against the largest term, is rounding error.
_ROUNDING = 1e-11
_CONTRASTS = ("Treatment", "Sum", "Poly", "Diff", "Helmert")


class Fit:
    """An ordinary least-squares regression, and the intervals that its data warrants.

    `independent` names the labelling of `units` that was used; if none will do, there are no intervals.
    Without `units`, the observations are independent and the intervals are the classical ones.
    `model` is what `unfitted` gave, if the caller has it already.
    """

    def __init__(
        self, formula: str, data: pd.DataFrame, units: Units | None = None, model: Any = None
    ) -> None:
        self.formula, self.data = formula, data
        if model is not None:
            self.model = model.fit(method="qr")
        design, fitted = self._solved.model.exog, np.asarray(self._solved.params)
        reach = np.abs(fitted) * np.abs(design).max(axis=0)
        #: A flat line has a slope of 0, and not of 4e-15.
        self.coefficients: Floats = np.where(reach > _ROUNDING * reach.max(), fitted, 0.0)
        self.residuals: Floats = np.asarray(self._solved.resid)
        self.n = len(self.residuals)
        self._is_exact = np.abs(self.residuals).max() <= _ROUNDING * reach.max()
        self._sandwich: Sandwich | None = None
        self.independent: str | None = None
        if units is None and self._solved.df_resid > 0:
            self.independent = "observations"
        elif chosen := Sandwich.first_of(design, self.residuals, units or {}):
            self.independent, self._sandwich = chosen

    @cached_property
    def model(self) -> Any:
        """statsmodels' results. Its own errors take every row for independent."""
        return unfitted(self.formula, self.data).fit(method="qr")

    @cached_property
    def _solved(self) -> Any:
        """The results that the estimates come from."""
        return self.model

    @property
    def variables(self) -> list[str]:
        return [name for name in names_in(self.formula) if name in self.data]

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`value`, `low` and `high` of the mean response for each row. NaN where they are unknown."""
        from statsmodels.base.model import Results

        # With the identity for its coefficients, a model predicts its own design.
        design = Results(self.model.model, np.eye(len(self.coefficients))).predict(frame)
        return self._bounds(np.asarray(design, float)).set_axis(frame.index)

    def _bounds(self, design: Floats) -> pd.DataFrame:
        distinct, places = np.unique(design, axis=0, return_inverse=True)
        bounds = [(fitted.value, fitted.low, fitted.high) for fitted in map(self.combination, distinct)]
        return pd.DataFrame(np.array(bounds, float)[places.ravel()], columns=["value", "low", "high"])

    def __getstate__(self) -> dict[str, Any]:
        """A parsed formula cannot be pickled, so the model is fitted again when it is next asked for."""
        return {name: value for name, value in vars(self).items() if name not in ("model", "_solved")}

    @property
    def unit_count(self) -> int:
        return len(self._sandwich.scores) if self._sandwich else self.n if self.independent else 0

    @property
    def r2(self) -> float | None:
        """None where the response does not vary."""
        return float(self._solved.rsquared) if np.ptp(self._solved.model.endog) > 0 else None

    def estimates(self, units: Mapping[str, str]) -> dict[str, Estimate]:
        """The coefficients, in order, under the given names and with their units of measure."""
        rows = np.eye(len(self.coefficients))
        return {
            name: self.combination(row, unit) for (name, unit), row in zip(units.items(), rows, strict=False)
        }

    def combination(self, weights: ArrayLike, unit: str = "") -> Estimate:
        """A weighted sum of the coefficients: one of them, a contrast or a prediction."""
        row = np.asarray(weights, dtype=float)
        value = float(row @ self.coefficients)
        if self.independent is None:
            return Estimate(value, unit=unit)
        if self._sandwich:
            se, df = self._sandwich.error(row)
        else:
            se, df = math.sqrt(max(row @ self._covariance @ row, 0)), self._solved.df_resid
        return Estimate(
            value, unit=unit, se=0 if self._is_exact else se, df=df, basis=basis_of(self.independent)
        )

    @cached_property
    def _covariance(self) -> Floats:
        return np.asarray(self._solved.cov_params())

    def band(self, x: ArrayLike) -> pd.DataFrame:
        """For a polynomial: columns `x`, `value`, `low` and `high`. The bounds are NaN with no interval."""
        points = np.asarray(x, dtype=float)
        rows = np.vander(points, len(self.coefficients), increasing=True)
        return self._bounds(rows).assign(x=points)

    def equation(self, y: str, x: str) -> str:
        """For a polynomial: `F = 3276 − 0.72 R`."""
        text = f"{y} = {'−' if self.coefficients[0] < 0 else ''}{number(abs(self.coefficients[0]))}"
        for coefficient, power in zip(self.coefficients[1:], ["", "²", "³"], strict=False):
            text += f" {'−' if coefficient < 0 else '+'} {number(abs(coefficient))} {x}{power}"
        return text


def unfitted(formula: str, data: pd.DataFrame) -> Any:
    """statsmodels' model. A formula finds `np` and these functions by their names here."""
    from numpy import exp, log, log2, log10, sqrt  # noqa: F401
    from statsmodels.regression.linear_model import OLS

    return OLS.from_formula(formula, data)


def names_in(formula: str) -> list[str]:
    """Its variables: the names that are not of a function, a keyword or a module, and not in quotes."""
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "", formula)
    names = re.findall(r"(?<![\w.])[^\W\d]\w*+(?!\s*(?:[(.]|=(?!=)))", unquoted)
    return [name for name in dict.fromkeys(names) if not keyword.iskeyword(name) and name not in _CONTRASTS]


class _Polynomial(Fit):
    """Its formula is read only if `model` is asked for, since that takes several times as long as the fit."""

    def __init__(self, data: pd.DataFrame, y: str, x: str, degree: int, units: Units | None) -> None:
        self._y, self._x, self._degree = y, x, degree
        terms = [x, *(f"I({x} ** {power})" for power in range(2, degree + 1))]
        super().__init__(f"{y} ~ {' + '.join(terms)}", data, units)

    @cached_property
    def _solved(self) -> Any:
        from statsmodels.regression.linear_model import OLS

        y, x = (self.data[name].to_numpy(float) for name in (self._y, self._x))
        return OLS(y, np.vander(x, self._degree + 1, increasing=True), missing="drop").fit(method="qr")


def polynomial(data: pd.DataFrame, y: str, x: str, degree: int = 1, units: Units | None = None) -> Fit:
    """Column `y` against column `x`, which must hold more than `degree` distinct values."""
    return _Polynomial(data, y, x, degree, units)


def robust_polynomial(x: ArrayLike, y: ArrayLike, degree: int) -> Floats:
    """The coefficients of Huber's M-estimate, from the intercept up."""
    from statsmodels.robust.robust_linear_model import RLM

    design = np.vander(np.asarray(x, dtype=float), degree + 1, increasing=True)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # It warns where most observations lie exactly on the curve, as on one frequency step they do.
        warnings.simplefilter("ignore")
        return np.asarray(RLM(np.asarray(y, dtype=float), design).fit(conv="coefs", tol=1e-6).params)


def shared_trend(terms: pd.DataFrame, y: "pd.Series[float]") -> Floats:
    """Least-squares coefficients with no intercept. A term that never varies gets 0."""
    from statsmodels.regression.linear_model import OLS

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of terms that never vary.
        return np.asarray(OLS(y.to_numpy(float), terms.to_numpy(float)).fit().params)
