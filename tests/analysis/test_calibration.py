from statistics import mean

import pytest

from benchmarks.calibration import CASES, CONTROL, coverage


def test_intervals_cover_the_truth_where_plain_ones_do_not():
    # Twelve seeds can only catch a gross fault. The benchmark holds the narrow target.
    found = coverage(range(12))
    control_pct = found.pop(CONTROL)[0]
    assert mean(covered_pct for covered_pct, _, _ in found.values()) >= 85 > control_pct
    for name, (covered_pct, error_pct, half_width_pct) in found.items():
        assert covered_pct > 65, name
        assert abs(error_pct) < 5, name
        assert half_width_pct < 30, name


@pytest.mark.thorough
def test_runs_as_uneven_as_real_ones_widen_the_intervals_of_power():
    mild, rough = (coverage(range(2), CASES[case]) for case in ("mild", "rough"))
    for name in ("power per thread, 4 repeats", "measure: energy, 10 runs"):
        assert rough[name][2] > 2 * mild[name][2], name
