"""A user's formula: its columns, its units, and the slips that would silently mean something else."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis.quantities import one_of, unit_in
from corewatt.analysis.stats.regression import names_in, unfitted
from corewatt.collector.model.cells import plain_name
from corewatt.collector.model.errors import UsageError

_MOST_TERMS = 100
#: A heading as a sheet spells it: `Q("GPU Energy (J)")`, or the same between backticks.
_HEADING = re.compile(r"""\bQ\(\s*(["'])(.*?)\1\s*\)|`(.*?)`""")
#: For a term in one column, its coefficient's unit from those of the response and the column.
_UNITS_OF_TERMS = {
    r"(\w+)": "{}/{}",
    r"np\.(?:minimum|maximum|clip)\((\w+)(?:,[-\d.]+)+\)": "{}/{}",
    r"I\(1/(\w+)\)": "{}·{}",
    r"I\((\w+)\*\*2\)": "{}/{}²",
}


@dataclass(frozen=True)
class Formula:
    text: str

    @classmethod
    def read(cls, typed: str) -> "Formula":
        text = " ".join(
            _HEADING.sub(lambda heading: plain_name(heading[2] or heading[3] or ""), typed).split()
        )
        response, _, terms = text.partition("~")
        if text.count("~") != 1 or not names_in(response) or not terms.strip():
            raise UsageError(
                f"A formula is a column, ~ and the terms, as in 'energy_j ~ tokens', not {typed!r}."
            )
        # To a formula, x ** 2 is x crossed with itself, and ^ is Python's exclusive or.
        outside = re.sub(r"\w\((?:[^()]|\([^()]*\))*\)", "", terms)
        if "^" in text or re.search(r"\w\s*\*\*", outside):
            raise UsageError(
                f"In a formula, write a power as I(x ** 2). {typed!r} would mean something else."
            )
        return cls(text)

    @property
    def response(self) -> str:
        return self.text.partition("~")[0].strip()

    @property
    def predictors(self) -> list[str]:
        return names_in(self.text.partition("~")[2])

    @property
    def variables(self) -> list[str]:
        return names_in(self.text)

    def unit_of(self, term: str) -> str:
        """Of a coefficient. Empty where a product, or a function such as a logarithm, leaves it in doubt."""
        unit = unit_in(self.response)
        if term == "Intercept" or re.fullmatch(r"[^:]*\[.*\]", term):
            return unit
        for pattern, wording in _UNITS_OF_TERMS.items():
            if unit and (column := re.fullmatch(pattern, term.replace(" ", ""))):
                return wording.format(unit, unit_in(column[1]) or one_of(column[1]))
        return ""

    def is_category(self, name: str, frame: pd.DataFrame) -> bool:
        return frame[name].dtype.kind not in "iuf" or bool(re.search(rf"\bC\(\s*{name}\b", self.text))

    def model(self, frame: pd.DataFrame) -> Any:
        """statsmodels' unfitted model. A formula that cannot be worked out for these rows is refused."""
        from statsmodels.tools.sm_exceptions import MissingDataError

        categories = {
            name: frame[name].nunique() for name in self.predictors if self.is_category(name, frame)
        }
        if many := [name for name, count in categories.items() if count > _MOST_TERMS]:
            raise UsageError(
                f"{many[0]} has {categories[many[0]]:,} values, and each would be a term. The limit "
                f"is {_MOST_TERMS}."
            )
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                model = unfitted(self.text, frame)
        except MissingDataError as error:
            raise self._undefined() from error
        except Exception as error:  # The formula is the user's own code, and may raise anything.
            raise UsageError(f"The formula cannot be worked out: {str(error).splitlines()[0]}") from error
        if model.endog.ndim > 1:
            raise UsageError(
                f"The left of a formula must be one number for each row, and {self.response} is not."
            )
        if len(model.exog_names) > _MOST_TERMS:
            raise UsageError(f"The formula has {len(model.exog_names):,} terms. The limit is {_MOST_TERMS}.")
        if len(model.endog) < len(frame) or not np.isfinite(model.endog).all():
            raise self._undefined()
        return model

    def _undefined(self) -> UsageError:
        return UsageError(
            "The formula has no value for some rows, as with the logarithm of 0. Leave them out, as with "
            f"--where '{(names_in(self.text.partition('log')[2].partition('(')[2]) or self.variables)[0]}>0'."
        )


def inseparable(design: pd.DataFrame) -> list[str]:
    """The terms of which one is a sum of the others."""
    scaled = design.to_numpy() / np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(scaled, mode="r"))
    tangled = (np.abs(directions[sizes < 1e-9]) > 1e-6).any(axis=0)
    return list(design.columns[tangled])
