from dataclasses import replace

import pytest

from corewatt.analysis.analyses.published import published
from corewatt.analysis.analyses.published.finder import read_studies
from corewatt.collector.experiments.plans import builtin_names
from tests.support.simulated import LINEAR_POWER, NOISELESS, plant, record_trials


def codes(result):
    return {each.code for each in result.warnings}


def test_a_chip_far_from_the_published_one_shows_the_planted_differences(tmp_path):
    chip = plant(
        **NOISELESS,
        **LINEAR_POWER,
        staircase_mhz={1: 3000},
        kernels={"float": {"p_mw": 2000, "p_cycles": 30}},
    )
    result = published(
        record_trials(tmp_path / "a.cw", [f"float:threads={n},loops=1e8" for n in (1, 2, 3)], chip)
    )
    differences = {each.group: each.estimates["difference"].value for each in result.results}
    assert differences["P frequency, 2 busy cores"] == pytest.approx(3000 - 4415, abs=0.1)
    assert differences["Power for each float thread on P"] == pytest.approx(2000 - 1300, abs=0.1)
    assert differences["Time for 1e9 float loops"] == pytest.approx(10 - 4.69)
    assert differences["Time for each float thread on P"] == pytest.approx(5 - 2.4)
    assert codes(result) == {"figures-not-recorded", "proves-nothing"}
    assert "Howard Oakley" in result.findings[0] and "proves nothing" in result.findings[0]
    assert "Howard Oakley" in result.chart().caption and result.chart().figure().axes[0].lines


def test_every_m4_pro_figure_is_found_in_a_recording_of_its_loads(tmp_path):
    loops = {"float": 1.5e8, "neon": 1e9, "vdsp-mmul": 4e6}
    trials = [
        *(
            f"{kernel}:threads={n},loops={count}"
            for kernel, count in loops.items()
            for n in (1, 2, 3, 5, 10, 11, 12)
        ),
        *(f"compress:threads={n},size=500MB" for n in (1, 2, 3)),
        *("float:qos=9,loops=1e8", "neon:qos=9,loops=2e8", "float:seconds=30", "float:threads=3,seconds=6"),
        ["neon:qos=9,loops=2e8", "float:threads=11,seconds=1"],
        ["neon:threads=10,seconds=1", "gpu:seconds=1"],
    ]
    chip = plant(power_drift=0, power_noise=0)
    usual = record_trials(tmp_path / "a.cw", trials, chip, gap_s=0.25)
    low = record_trials(tmp_path / "b.cw", ["float:threads=10"], chip, power_modes=["low"])
    result = published(usual, low)
    ratios = {each.group: each.estimates["ratio"].value for each in result.results}
    assert set(ratios) == {figure.what for figure in read_studies()[0].figures}
    assert {what: ratio for what, ratio in ratios.items() if abs(ratio - 1) > 0.3} == {}
    assert ratios["P frequency, 5 busy cores"] == pytest.approx(1, abs=0.002)


def test_low_power_runs_do_not_stand_in_for_the_usual_ones(tmp_path):
    trials = [f"float:threads={n},loops=2e8" for n in (1, 2, 10)]
    result = published(record_trials(tmp_path / "a.cw", trials, power_modes=["low"]))
    assert {each.group for each in result.results if not each.group.startswith("Stay")} == {
        "Power, 10 float threads, Low Power",
        "Frequency, 10 float threads, Low Power",
    }


def test_a_chip_without_published_figures_is_told_which_have_them(tmp_path):
    result = published(
        record_trials(tmp_path / "a.cw", [], replace(plant("m1"), title="M9", model="Mac99,1"))
    )
    assert not result.supported and "for M9. There are for: M4 Pro" in result.warnings[0].message


def test_each_figure_names_a_built_in_plan():
    assert {figure.plan for study in read_studies() for figure in study.figures} <= set(builtin_names())


def test_a_real_log_is_set_beside_its_family_with_a_warning_that_its_work_is_unknown(captures):
    result = published(captures / "m1-macos11-text-1000ms-geekbench.txt")
    assert result["P frequency, 1 busy core"].estimates["difference"].value == pytest.approx(
        3204 - 3228, abs=1
    )
    assert codes(result) == {"figures-not-recorded", "unlike-method"}
