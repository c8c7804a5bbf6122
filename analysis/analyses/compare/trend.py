"""How a study's cost changes over a numeric factor."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.energy import balance
from corewatt.analysis.analyses.energy.study import Study, with_few_values
from corewatt.analysis.dataset.factors import as_axis
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.regression import Fit
from corewatt.analysis.text import figures, number

_FEWEST_VALUES, _MOST_LINES = 3, 200
#: A law that misses the typical run at some value by more than this share does not describe the study.
_MOST_MISSED = 0.15


def trend_findings(study: Study) -> Iterator[str]:
    """Over the factor of `--by` that has the most numbers.

    It also leaves `trend` in the first group's details.
    """
    runs = study.counted_runs
    axes = {name: as_axis(study.factors.loc[runs.index, name]) for name in study.factors.columns}
    along = max(axes, key=lambda name: axes[name].nunique())
    others = (
        study.factors.drop(columns=along).loc[runs.index].join(study.others[with_few_values(study.others)])
    )
    data = pd.DataFrame({"x": axes[along], "y": runs[study.quantity.key], "line": balance.labels_of(others)})
    # A line that has one value of the factor says nothing of its effect.
    data = data[data.groupby("line").x.transform("nunique") > 1]
    if data.x.nunique() < _FEWEST_VALUES or data.line.nunique() > _MOST_LINES or (data.y <= 0).any():
        return
    stored = Quantity.of(study.costs.key)
    laws = {"slope": _law(data, stored.unit, in_logarithms=False)}
    if (data.x > 0).all():
        laws["doubling"] = _law(data, stored.unit, in_logarithms=True)
    study.results[0].details["trend"] = {"factor": along} | {
        name: law.to_dict() for name, (law, _) in laws.items()
    }
    best = min(laws, key=lambda name: laws[name][1])
    (law, missed), title = laws[best], study.quantity.title
    if missed > _MOST_MISSED:
        relative = np.log(data.y) - np.log(data.y).groupby(data.line).transform("mean")
        typical = relative.groupby(data.x).median()
        yield (
            f"The trend of {title} over {along} follows neither a line nor a power law. It is least at "
            f"{number(typical.idxmin())}, and greatest at {number(typical.idxmax())}."
        )
    elif not law.shows(1 if best == "doubling" else 0):
        yield f"The runs show no clear trend in {title} over {along}."
    elif best == "doubling":
        yield (
            f"The trend: each doubling of {along} multiplies {title} by {figures(law.value)} (95%: "
            f"{law.interval})."
        )
    else:
        size = law.scaled(np.sign(law.value), stored.unit)
        told = stored.suiting(size.value).told(size)
        yield (
            f"The trend: {title} {'rises' if law.value > 0 else 'falls'} by {told} for each "
            f"one more in {along}."
        )


def _law(data: pd.DataFrame, unit: str, in_logarithms: bool) -> tuple[Estimate, float]:
    """The slope, or the factor for a doubling; and the share by which it misses the worst value's typical
    run.
    """
    fitted = data.assign(x=np.log2(data.x), y=np.log2(data.y)) if in_logarithms else data
    fit = Fit("y ~ C(line) + x", fitted, {"runs": data.index})
    slope = fit.combination(np.eye(len(fit.coefficients))[-1], unit)
    predicted = fitted.y - fit.residuals
    misses = (2**predicted if in_logarithms else predicted) / data.y - 1
    law = slope.mapped(lambda exponent: 2**exponent, "×") if in_logarithms else slope
    return law, float(misses.groupby(data.x).median().abs().max())
