from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from corewatt import analyze
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.throttling import throttled
from corewatt.analysis.report.contents import gather
from corewatt.analysis.stats.falls import lasting_fall
from tests.support.planted import cluster, planted, runs, samples
from tests.support.sound_results import assert_sound, codes, values

CASES = Path(__file__).parent.parent / "fixtures" / "cases"
SLIDE = np.interp(np.arange(120), [30, 90], [3200, 2400])


def said(result):
    return " ".join(result.findings)


def estimates(recording):
    return values(analyze.throttling(recording).results[0])


def cores_log(mhz, load_pct=400.0, power_mw=None, **tables):
    mhz = np.asarray(mhz, float)
    return planted(
        samples=samples(len(mhz), 1.0, cpu_power_mw=4 * mhz if power_mw is None else power_mw),
        clusters=cluster(np.broadcast_to(load_pct, len(mhz)), freq_mhz=mhz),
        **tables,
    )


def gpu_log(mhz, power_mw, active_pct=100.0, cpu_mw=500.0, **columns):
    count = len(power_mw)
    gpu = {"gpu_freq_mhz": mhz, "gpu_power_mw": power_mw, "gpu_active_pct": active_pct}
    return planted(
        samples=samples(count, 1.0, cpu_power_mw=cpu_mw, **gpu, **columns),
        clusters=cluster(np.full(count, 2)),
    )


@pytest.mark.parametrize("analysis", [analyze.throttling, analyze.compare])
@pytest.mark.parametrize(
    ("name", "before_mhz", "after_mhz", "onset_s"),
    [
        ("slide-missed", 3609, 2005, 5),
        ("slide-start", 3647, 1949, 15),
        ("as-low-as", 3958, 2301, 6),
        ("intel-fall", 3500, 800, 10),
    ],
)
def test_a_fall_has_its_true_start_and_end(analysis, name, before_mhz, after_mhz, onset_s):
    result = analysis(CASES / f"{name}.txt")
    fall = values(result[f"{name}.txt: limits"])
    assert (fall["freq_before_mhz"], fall["freq_after_mhz"]) == pytest.approx((before_mhz, after_mhz), abs=8)
    assert fall["frequency_fall_mhz"] == pytest.approx(before_mhz - after_mhz, abs=10)
    assert fall["fall_at_s"] == pytest.approx(onset_s, abs=0.1)
    assert fall["speed_lost_pct"] == pytest.approx(100 * (1 - after_mhz / before_mhz), abs=0.3)
    assert codes(result) == ["throttling"] and "Going by frequency" in said(result)
    assert_sound(result)


def test_the_low_is_the_lowest_sample_and_no_mean():
    assert "as low as 2.29 GHz" in said(analyze.throttling(CASES / "as-low-as.txt"))
    held = analyze.throttling(cores_log(np.tile([2400, 2000, 2200], 10)))
    assert codes(held) == ["frequency-held"] and "as low as 2.00 GHz" in said(held)


def test_power_that_falls_at_a_constant_frequency_gets_no_all_clear():
    result = analyze.throttling(CASES / "gpu-power-fall.txt")
    assert "GPU power fell from 54.7 to 16.0 W" in result.answers[0].headline
    assert values(result.results[0])["gpu_power_fall_at_s"] == pytest.approx(50, abs=0.1)
    assert "no sign" not in said(result) and "gpu_speed_lost_pct" not in result.results[0].estimates


@pytest.mark.parametrize(
    ("seconds", "later_cpu_mw", "pressure", "leads"),
    [
        (10, 500, "Nominal", True),
        (1, 500, "Nominal", False),
        (10, 6000, "Nominal", False),
        (1, 500, "Heavy", True),
    ],
)
def test_a_fall_in_power_leads_only_if_nothing_points_to_other_work(seconds, later_cpu_mw, pressure, leads):
    time_s = np.arange(60)
    power_mw, cpu_mw = (
        np.interp(time_s, [20, 20 + seconds], [3e4, 1e4]),
        np.where(time_s > 20, later_cpu_mw, 500.0),
    )
    result = analyze.throttling(gpu_log(1578.0, power_mw, cpu_mw=cpu_mw, thermal_pressure=pressure))
    assert any("GPU power fell" in answer.headline for answer in result.answers) == leads
    assert "GPU power fell from 30.0 to 10.0 W" in said(result) and "no sign" not in said(result)


def test_a_slide_is_followed_across_the_pauses_of_a_benchmark():
    working = np.arange(120) % 20 < 12
    fall = estimates(
        gpu_log(np.where(working, SLIDE / 2, 400), np.where(working, 8 * SLIDE, 50), 100.0 * working)
    )
    assert (fall["gpu_freq_before_mhz"], fall["gpu_freq_after_mhz"]) == (1600, 1200)


def test_a_long_fall_counts_though_the_chip_recovers():
    result = analyze.throttling(
        cores_log(np.interp(np.arange(200), [30, 60, 130, 160], [3200, 2600, 2600, 3200]))
    )
    assert "fell from 3.20 to 2.60 GHz" in said(result) and "recovered" in said(result)


@pytest.mark.parametrize(
    ("mhz", "load_pct", "power_mw"),
    [
        (np.repeat([3200, 2900], 30), np.repeat([100, 400], 30), None),
        (np.repeat([3200, 2950], 30), np.repeat([270, 300], 30), None),
        (np.repeat([3200, 2900], 30), 400, np.repeat([8000.0, 14000], 30)),
        (np.repeat([3200, 600, 2900], 20), np.repeat([400, 2, 400], 20), None),
        (np.repeat([3200, 2987], [11, 5]), [280] * 11 + [311, 300, 300, 250, 280], None),
        (np.repeat([3200, 2700], [58, 2]), 400, None),
        (np.repeat([3200, 2900], [2, 58]), 400, None),
    ],
    ids=[
        "more threads",
        "a heavier burst",
        "heavier work",
        "other work after a pause",
        "ends on a burst",
        "the end",
        "the start",
    ],
)
def test_a_change_of_load_is_no_throttling(mhz, load_pct, power_mw):
    result = analyze.throttling(cores_log(mhz, load_pct, power_mw))
    assert not result.answers and values(result.results[0])["throttled_stretches"] == 0


@pytest.mark.parametrize("role", ["load", "command", "mark"])
def test_repeated_runs_give_the_cost_by_their_work_rates(role):
    """The work waits on memory, and so loses 10% where frequency loses 25%."""
    seconds = np.interp(np.arange(20), [5, 14], [4.5, 5.0])
    work = {"load": {"loops": 10**9}, "command": {}, "mark": {"details": '{"counts": {"tokens": 50}}'}}[role]
    repeats = [
        {"role": role, "repeat": place, "start_s": 6.0 * place, "end_s": 6 * place + length, **work}
        for place, length in enumerate(seconds)
    ]
    result = analyze.throttling(cores_log(SLIDE, runs=runs(*repeats)))
    fall = values(result.results[0])
    assert (fall["frequency_fall_mhz"], fall["speed_lost_pct"]) == pytest.approx((800, 10))
    assert "Going by the work rates" in said(result)


def test_noise_seldom_passes_for_a_fall_and_does_not_hide_a_slide():
    noise = 1 + np.random.default_rng(0).normal(0, 0.03, (100, len(SLIDE)))
    elapsed_s = np.ones(len(SLIDE))
    assert sum(lasting_fall(3000 * row, elapsed_s, 0.05) is not None for row in noise) <= 2
    shares = [lasting_fall(SLIDE * row, elapsed_s, 0.05).share for row in noise]
    assert np.mean(shares) == pytest.approx(0.25, abs=0.015)


def test_each_span_of_each_input_is_judged_by_itself():
    data = Dataset([cores_log(SLIDE), cores_log(np.full(120, 3000)), cores_log(SLIDE[::20])])
    spans = pd.DataFrame({"input": [0, 1, 0, 2], "start_s": 0, "end_s": [120, 120, 30, 6]}, list("abcd"))
    assert throttled(data, spans).to_dict() == {"a": True, "b": False, "c": False, "d": False}


@pytest.mark.parametrize("busy_samples", [[], [2, 8, 14, 20, 26]])
def test_an_idle_or_briefly_busy_log_says_that_nothing_was_busy_for_long_enough(busy_samples):
    busy = np.isin(np.arange(30), busy_samples)
    result = analyze.throttling(cores_log(np.where(busy, 3200, 600), np.where(busy, 400.0, 2.0)))
    assert not result.supported and codes(result) == ["missing-data"]
    shown = " ".join(repr(result).split())
    assert shown.count("nothing was steadily busy for long enough to tell") == 1
    assert "No estimates" not in shown and "corewatt record" not in shown


def test_a_busy_gpu_of_unknown_frequency_is_not_said_to_be_idle():
    (warning,) = analyze.throttling(gpu_log(np.nan, np.full(30, 3e4))).warnings
    assert "its frequency is not in the log" in warning.message and "corewatt record" in warning.message


@pytest.mark.parametrize(("after_mw", "heavier"), [(32800, True), (30210, False), (27000, False)])
def test_a_fall_in_which_power_rose_may_be_heavier_work(after_mw, heavier):
    result = analyze.throttling(gpu_log(np.repeat([1578.0, 1530], 30), np.repeat([30200.0, after_mw], 30)))
    assert "the GPU fell from 1.58 to 1.53 GHz" in result.answers[0].headline
    assert ("so this may just be heavier work" in repr(result)) == heavier


@pytest.mark.parametrize("names", [["slide-start"], ["three-level-curve", "intel-fall"]])
def test_a_report_has_the_fall_among_its_first_answers_with_a_figure(names):
    entries = gather(Dataset.of([CASES / f"{name}.txt" for name in names]), False, print, {}).entries
    (answer,) = [entry.answer for entry in entries[:3] if entry.answer.finding.topic == "throttling"]
    assert "fell from 3." in answer.finding.headline and answer.chart.name == "fall"


def test_a_real_gpu_falls_in_a_sawtooth(studies):
    fall = estimates(studies / "gpu-sustained")
    assert (fall["gpu_freq_before_mhz"], fall["gpu_freq_after_mhz"]) == pytest.approx((1578, 1471), abs=2)
    assert (fall["gpu_power_before_mw"], fall["gpu_power_after_mw"]) == pytest.approx((21100, 17000), abs=60)
    assert fall["gpu_fall_at_s"] == pytest.approx(44, abs=1)


def test_no_run_of_a_real_bursty_study_is_throttled(studies):
    result = analyze.throttling(sorted(studies.glob("neural-networks/*/raw*/*.txt")))
    assert len(result.table) > 20 and not result.answers
