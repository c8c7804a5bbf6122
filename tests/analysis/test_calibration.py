from statistics import mean

from benchmarks.calibration import CONTROL, coverage


def test_intervals_cover_the_truth_where_plain_ones_do_not():
    # Twelve seeds can only catch a gross fault. The benchmark holds the narrow target.
    found = coverage(range(12))
    control_pct = found.pop(CONTROL)[0]
    assert mean(covered_pct for covered_pct, _, _ in found.values()) >= 85 > control_pct
    for name, (covered_pct, error_pct, half_width_pct) in found.items():
        assert covered_pct > 65, name
        assert abs(error_pct) < 5, name
        assert half_width_pct < 30, name
