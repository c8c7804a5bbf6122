"""The questions that a report leads with, against published answers and the simulator's planted ones."""

import re

import pytest

import corewatt
from corewatt.analysis.core import amounts
from corewatt.analysis.report.contents import gather
from tests.support.simulated import record_plan, record_trials


def answered(*inputs, **asked):
    contents = gather(corewatt.open_all(*inputs), False, lambda doing: None, asked)
    assert not [each for each in contents.warnings if each.code == "analysis-failed"]
    assert all(each.answer.chart and each.answer.caveat for each in contents.entries)
    return contents.title, {
        each.answer.slug: " ".join([each.answer.text, *each.answer.more]) for each in contents.entries
    }


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"(?<![\w.])\d[\d,]*\.?\d*", text)]


def test_a_study_leads_with_its_groups_and_claims_only_what_the_runs_show(studies):
    title, said = answered(studies.rglob("measured_energy_trials.csv"), by="model", per="inferences")
    assert title == "Energy for each inference, by model"
    assert said["groups"] == (
        "In these runs, mobilenetv3_small took the least, 62.4 mJ on average, and efficientnet_b0 the most, "
        "209 mJ. The runs show that tiny_vit_5m (2.9×) and efficientnet_b0 (3.3×) took more than "
        "mobilenetv3_small. The runs vary too much to tell mobilenetv2 and resnet18 from mobilenetv3_small."
    )


def test_a_lone_log_says_what_it_cost_and_that_its_gpu_slowed(studies):
    title, said = answered(studies / "gpu-sustained")
    assert (title, list(said)[:2]) == ("What the M4 did in 107 s", ["log", "throttling"])
    assert "the GPU slowed from 1.58 GHz to 1.47 GHz" in said["throttling"]
    said = answered(studies / "video-m2pro" / "Firefox-VP9.txt")[1]
    assert said["log"].startswith("The chip took 155 J in 5.3 minutes") and "throttling" not in said


def test_two_logs_are_not_ranked_without_the_package_that_reverses_them(studies):
    said = answered(sorted(studies.glob("video-m1/*Netflix*")))[1]["cost"]
    assert re.search(r"Chrome.* took 14.0 J.*Safari.* took 5.96 J.*gives another order", said)


def test_the_demo_leads_with_the_frequency_levels_and_the_power_of_a_thread(tmp_path):
    title, said = answered(record_plan(tmp_path / "quick.cw", "quick"))
    assert (title, list(said)) == ("How the simulated M4 Pro runs threads", ["frequency", "thread"])
    assert numbers(said["frequency"])[:2] == pytest.approx([4.51, 3.85], abs=0.011)
    assert numbers(said["thread"])[0] == pytest.approx(1.3, abs=0.1)


def test_background_work_is_set_against_the_same_work_and_no_other(tmp_path):
    same = [f"float:loops=1e8,qos={qos}" for qos in (9, 33)]
    recording = record_trials(tmp_path / "a.cw", [*same, *same, "float:loops=3e8", "float:seconds=1,qos=9"])
    runs = recording.runs.query("loops == 1e8")
    seconds = (runs.end_s - runs.start_s).groupby(runs.qos).mean()
    times, share = numbers(answered(recording)[1]["background"])[:2]
    assert times == pytest.approx(seconds[9] / seconds[33], abs=0.05)
    assert 4 < share < 12


@pytest.mark.parametrize(
    ("plan", "slug", "pattern"),
    [
        ("frequency", "bursts", "about 4.5 GHz with one busy, and 3.[89] GHz with five"),
        ("mountain", "mountain", "^Not measurably"),
        ("e-core-boost", "boost", r"took 2\.[56]\d s alone, and 1\.0\d s .* from 1.04 GHz to 2.59 GHz"),
        ("demotion", "demotion", "spent 100% .* against 0% before"),
        (
            "contention",
            "contention",
            r"to 1\.9\d times as long at lower QoS.* to 1\.[01]\d times as long at higher",
        ),
        ("cpu-gpu", "cpu-gpu", r"the GPU (19|20)\.\d W"),
    ],
)
def test_a_plan_is_asked_its_own_question_first(tmp_path, plan, slug, pattern):
    said = answered(record_plan(tmp_path / "a.cw", plan))[1]
    assert next(iter(said)) == slug
    assert re.search(pattern, said[slug]), said[slug]


def test_amounts_keep_three_figures_and_one_unit():
    assert [amounts.watts(each) for each in (40000, 999.9, 41.7)] == ["40.0 W", "1.00 W", "0.042 W"]
    assert [amounts.duration(each) for each in (0.295, 107.2, 318, 28800)] == [
        "0.29 s",
        "107 s",
        "5.3 minutes",
        "8.0 hours",
    ]
    assert [amounts.percent(each) for each in (0.9991, 0.067, 0.0002)] == ["over 99%", "6.7%", "under 0.1%"]
