"""What must hold of any analysis's result."""

import json
import re


def values(group):
    return {name: estimate.value for name, estimate in group.estimates.items()}


def codes(result):
    return [warning.code for warning in result.warnings]


def assert_sound(result, draw=True):
    """An estimate or a reason for each group, no NaN in JSON or words, and figures that draw."""
    assert all(group.estimates or group.warnings for group in result.results)
    assert not re.search(r"\b(nan|inf)\b", json.dumps(result.to_dict(), allow_nan=False))
    assert bool(result.findings) == result.supported
    for chart in result.charts if draw else []:
        assert chart.figure().axes[0].has_data()
