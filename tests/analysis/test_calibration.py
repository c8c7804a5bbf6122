from benchmarks.calibration import CONTROL, coverage


def test_intervals_cover_the_truth_where_plain_ones_do_not():
    # A true 95% gives fewer than 16 of 20 about once in 400 tries. The benchmark holds the narrow target.
    found = coverage(range(20))
    assert found.pop(CONTROL)[0] < 70
    for name, (covered_pct, error_pct, half_width_pct) in found.items():
        assert covered_pct >= 80, name
        assert abs(error_pct) < 3, name
        assert half_width_pct < 25, name
