"""What must hold of any analysis's result."""

import json
import pickle
import re

from corewatt.analysis import registry


def values(group):
    return {name: estimate.value for name, estimate in group.estimates.items()}


def codes(result):
    return [warning.code for warning in result.warnings]


def undeclared(result):
    """The estimates and charts that its analysis does not explain, and that its help would therefore lack."""
    analysis = registry.find(result.analysis)
    names = [name for names in analysis.estimates for name in names.split(", ")]
    # NAME stands for another estimate, and any other word in capitals for any text.
    plain = "|".join(re.sub("[A-Z]+", ".+", name) for name in names if "NAME" not in name)
    ends = [name.partition("NAME") for name in names if "NAME" in name]
    before, after = ("|".join(parts[side] for parts in ends) for side in (0, 2))
    keys = {key for group in result.results for key in group.estimates}
    # A number or a kind of core may follow a chart's name.
    charts = tuple(f"{name}-" for name in analysis.charts)
    return {
        *(key for key in keys if not re.fullmatch(f"({before})?({plain})({after})?", key)),
        *(chart.name for chart in result.charts if not f"{chart.name}-".startswith(charts)),
    }


def assert_sound(result, draw=True):
    """An estimate or a reason for each group, values within their intervals, no NaN, figures that draw."""
    assert all(group.estimates or group.warnings for group in result.results)
    assert not re.search(r"\b(nan|inf)\b", json.dumps(result.to_dict(), allow_nan=False))
    for group in result.results:
        for name, each in group.estimates.items():
            assert each.low is None or each.low - 1e-9 <= each.value <= each.high + 1e-9, (group.group, name)
    assert not re.search(r"\de-1\d", " ".join(result.findings)), "rounding error passes for a figure"
    assert result.findings or not result.supported
    assert not undeclared(result)
    pickle.dumps(result)
    for chart in result.charts if draw else []:
        ax = chart.figure().axes[0]
        assert any(each.has_data() for each in (ax, *ax.child_axes))
