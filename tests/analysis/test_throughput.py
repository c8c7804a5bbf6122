import pytest

from corewatt import CorewattError, analyze
from tests.support.simulated import NOISELESS, plant, record_trials
from tests.support.sound_results import assert_sound, codes, values

SETTINGS = ["threads=1", "threads=10", "threads=14", "qos=9", "threads=4,qos=9"]


def trials(*kernels, settings=SETTINGS):
    return [f"{kernel}:{setting},seconds=0.3" for kernel in kernels for setting in settings]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    kernels = {
        "empty": {"p_cycles": 2, "e_cycles": 4},
        "float": {"p_cycles": 12, "e_cycles": 54},
        "int": {"p_cycles": 2, "e_cycles": 9},
    }
    frequencies = {"staircase_mhz": {1: 4000, 5: 2000}, "background_mhz": {1: 1500}}
    chip = plant(kernels=kernels, **frequencies, **NOISELESS)
    return record_trials(tmp_path_factory.mktemp("throughput") / "a.cw", trials(*kernels), chip, idle_s=0)


def test_each_setting_gives_frequency_over_the_kernels_own_cycles(recording):
    result = analyze.throughput(recording)
    expected = {
        "P, 1 thread": 4000 / 10,
        "P, 10 threads": 2000 / 10,
        "fast E": 2592 / 50,
        "slow E, 1 thread": 1500 / 50,
        "slow E, 4 threads": 1500 / 50,
    }
    found = {cores: values(result[f"float: {cores}"])["rate"] for cores in expected}
    assert found == pytest.approx(expected, rel=1e-3)
    assert values(result["float: P, 1 thread"])["gross_rate"] == pytest.approx(4000 / 12, rel=1e-3)
    assert values(result["float: slow E, 1 thread"])["of_fastest_pct"] == pytest.approx(7.5, rel=1e-3)
    assert_sound(result)


def test_a_kernel_as_fast_as_the_empty_loop_has_only_a_gross_rate(recording):
    result = analyze.throughput(recording)
    assert "rate" not in result["int: P, 1 thread"].estimates
    assert codes(result) == ["as-fast-as-empty"]


def test_a_reference_with_other_cores_is_matched_by_setting(recording, tmp_path):
    kernels = {"empty": {"p_cycles": 1, "e_cycles": 1}, "float": {"p_cycles": 31, "e_cycles": 41}}
    chip = plant("m1", kernels, staircase_mhz={1: 3000, 4: 1500}, **NOISELESS)
    settings = ["threads=1", "threads=4", "threads=8"]
    record_trials(tmp_path / "m1.cw", trials("empty", "float", settings=settings), chip, idle_s=0)
    result = analyze.throughput(recording, reference=tmp_path / "m1.cw")
    assert values(result["float: P, 10 threads"])["of_reference_pct"] == pytest.approx(400, rel=1e-3)
    assert values(result["float: fast E"])["of_reference_pct"] == pytest.approx(100 * 51.84 / 51.6, rel=1e-3)
    assert values(result["float: slow E, 1 thread"])["of_reference_core_pct"] == pytest.approx(30, rel=1e-3)
    assert "simulated-reference" in codes(result)
    assert_sound(result)


def test_a_reference_without_kernels_is_refused(recording, tmp_path):
    with pytest.raises(CorewattError, match="sweep throughput"):
        analyze.throughput(recording, reference=record_trials(tmp_path / "idle.cw", [], idle_s=0))


def test_repeats_give_an_interval_and_doubtful_loads_a_warning(tmp_path):
    loads = [f"float:threads={threads},loops=5e7" for threads in (1, 10, 14)]
    result = analyze.throughput(record_trials(tmp_path / "a.cw", loads, repeats=4, idle_s=0))
    rate = result["float: P, 1 thread"].estimates["gross_rate"]
    assert 205 < rate.low < 4511 / 21.16 < rate.high < 220
    assert codes(result) == ["no-empty-loop", "uneven-threads"]


def test_spilt_threads_that_ended_together_are_preferred(tmp_path):
    loads = ["float:threads=14,loops=5e7", *trials("float", settings=SETTINGS[:3])]
    result = analyze.throughput(record_trials(tmp_path / "a.cw", loads, idle_s=0))
    assert (result["float: fast E"].n, codes(result)) == (1, ["no-empty-loop"])
