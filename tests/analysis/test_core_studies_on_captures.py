import corewatt
from corewatt import analyze
from tests.support.sound_results import assert_sound, values


def test_every_real_log_gives_a_result_or_a_reason(capture):
    recording = corewatt.open(capture)
    for name in [
        "capacity",
        "contention",
        "demotion",
        "mobility",
        "scaling",
        "steps",
        "storage",
        "throughput",
    ]:
        assert_sound(getattr(analyze, name)(recording), draw=False)


def test_a_real_m1_has_straight_e_steps_and_a_real_m4_pro_bowed_ones(captures):
    m1 = analyze.steps(captures / "m1-macos11-text-1000ms-geekbench.txt")
    assert m1["E"].details["steps_mhz"] == {"E": [600, 972, 1332, 1704, 2064]}
    assert abs(values(m1["E"])["bow"]) < 0.01
    assert values(analyze.steps(captures / "m4pro-macos26-text-1000ms-resnet18.txt")["E"])["bow"] > 0.1
