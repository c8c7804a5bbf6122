"""`--by`, `--against` and `--per`: the run is the unit."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy

import corewatt
from corewatt import analyze
from corewatt.analysis.stats.compare import compare
from corewatt.analysis.stats.means import mean
from tests.support.in_process import invoke
from tests.support.planted import planted, runs, samples
from tests.support.sound_results import assert_sound, codes
from tests.support.study_logs import means, write_log


def marked(*marks):
    """Each mark is (label, start, end, factors, counts), on a machine that draws 1 W throughout."""
    rows = [
        {"role": "mark", "label": label, "kernel": None, "start_s": start, "end_s": end}
        | {"details": json.dumps({"factors": factors, "counts": counts})}
        for label, start, end, factors, counts in marks
    ]
    return planted(
        samples=samples(int(max(each[2] for each in marks)) + 1, 1.0, cpu_power_mw=1000.0), runs=runs(*rows)
    )


def study(groups):
    """Runs that take the given whole numbers of joules. A key holds the factors' values."""
    marks, now = [], 0
    for key, joules in groups.items():
        for each in joules:
            factors = dict(zip(["model", "size"], key if isinstance(key, tuple) else [key], strict=False))
            marks.append(("work", now, now + each, factors, {"tokens": 10}))
            now += each + 1
    return marked(*marks)


def run(*arguments):
    results = json.loads(invoke("analyze", *arguments, "--json").stdout)["results"]
    return {each["group"]: each for each in results}


def test_which_network_costs_least_for_each_inference(studies):
    (sheet,) = studies.glob("neural-networks/*/measured_energy_trials.csv")
    groups = run("compare", sheet, "--by", "model", "--per", "inferences")
    right = {
        "mobilenetv3_small": (0.06245, 0.04359, 0.08131, None),
        "efficientnet_b0": (0.20911, 0.18773, 0.23049, "more"),
        "mobilenetv2": (0.06719, 0.05353, 0.08085, "more"),
        "tiny_vit_5m": (0.17916, 0.15836, 0.19995, "more"),
        "resnet18": (0.07479, 0.06896, 0.08062, "more"),
    }
    assert list(groups) == list(right)
    for name, (*bounds, verdict) in right.items():
        found = groups[name]["estimates"]["energy_per_unit_j"]
        assert [found[key] for key in ("value", "low", "high")] == pytest.approx(bounds, abs=1e-5)
        assert groups[name]["details"].get("verdicts", {}).get("energy_per_unit_j") == verdict
    assert groups["mobilenetv3_small"]["details"]["outliers"] == ["028_mobilenetv3_small_repeat6.txt"]


def test_what_one_coding_task_costs(studies, monkeypatch):
    monkeypatch.chdir(studies)
    pattern, idle = (
        "language-models/{model}/trial-{repeat}.power.txt",
        "language-models/{model}/idle_baseline.txt",
    )
    groups = run("energy", pattern, "--by", "model", "--idle", idle)
    right = {
        "q4": ([3876.65, 1108.07, 1223.72], 261.4),
        "q6": ([1552.65, 1444.47, 1625.71], 333),
        "deepseek": ([258.62, 231.84, 174.05], 322),
    }
    for name, (joules, idle_mw) in right.items():
        details = groups[name]["details"]
        assert [each["energy_j"] for each in details["runs"]] == pytest.approx(joules, abs=0.01)
        assert groups[name]["estimates"]["energy_j"]["value"] == pytest.approx(np.mean(joules), abs=0.01)
        assert details["idle_power_mw"] == pytest.approx(idle_mw, abs=1)
        assert details["outliers"] == (["q4/trial-1.power.txt"] if name == "q4" else [])
    assert groups["q4"]["details"]["medians"]["net_energy_j"] == pytest.approx(1209.7, abs=0.05)


def test_which_browser_plays_video_on_less(studies):
    groups = run("energy", *sorted(studies.glob("video-m1/*Netflix*")), "--by", "input", "--rail", "package")
    found = {name: group["estimates"]["energy_j"]["value"] for name, group in groups.items()}
    right = {"Chrome-Netflix-720p.txt": 21.334, "Safari-Netflix-1080p.txt": 21.976}
    assert found == pytest.approx(right, abs=1e-3)


def test_phases_can_be_found_in_package_power(studies):
    result = analyze.phases(studies / "video-m1" / "Chrome-Netflix-720p.txt", rail="package")
    assert all(g.estimates["power_mw"].value == g.estimates["package_power_mw"].value for g in result.results)
    assert "package power" in result.findings[1]


def test_a_groups_figures_are_those_of_its_runs():
    small, large = [10, 12, 11, 15], [20, 26, 23, 21, 24]
    result = analyze.compare(study({"small": small, "large": large}), by="model", per="tokens", idle="200mW")
    found = result["large"].estimates
    assert (found["energy_j"].low, found["energy_j"].high) == pytest.approx(
        scipy.stats.ttest_1samp(large, 0).confidence_interval()
    )
    assert found["units_per_j"].value == pytest.approx(np.mean(10 / np.array(large)))
    assert found["net_energy_per_unit_j"].value == pytest.approx(0.08 * np.mean(large))
    assert found["energy_j_ratio"].value == pytest.approx(np.mean(large) / np.mean(small))
    welch = scipy.stats.ttest_ind(large, small, equal_var=False).confidence_interval()
    assert 0 < found["energy_j_difference"].low <= welch.low < welch.high <= found["energy_j_difference"].high
    assert result["large"].details["medians"]["energy_j"] == 23
    said = result["large"].details["verdicts"]
    assert (said["energy_j"], said["units_per_j"], said["mean_power_mw"]) == (
        "more",
        "less",
        "no clear difference",
    )
    assert result.findings[0] == "large takes 2.0 times as much energy for each token as small."
    assert_sound(result)


def test_against_names_the_reference_and_one_run_gets_no_verdict():
    recording = study({"a": [10, 11, 12], "b": [30], "c": [20, 21, 22]})
    result = analyze.compare(recording, by="Model", against="C")
    assert [each.details.get("verdicts", {}).get("energy_j") for each in result.results] == [
        "less",
        "too few runs",
        None,
    ]
    with pytest.raises(corewatt.CorewattError, match="The groups are: a, b, c"):
        analyze.compare(recording, by="model", against="d")


def test_a_verdict_is_harder_to_earn_among_many_groups():
    pair = {"a": [20, 21, 22, 23, 24], "b": [23, 25, 25, 26, 27]}
    crowd = pair | dict.fromkeys("cdefghij", pair["a"])
    said = [
        analyze.compare(study(each), by="model")["b"].details["verdicts"]["energy_j"]
        for each in (pair, crowd)
    ]
    assert said == ["more", "no clear difference"]


def test_an_interval_that_is_cut_at_zero_does_not_narrow_the_difference():
    found = analyze.compare(study({"a": [10, 11, 12], "b": [15, 16, 200]}), by="model")["b"].estimates
    assert found["energy_j"].low == 0
    assert found["energy_j_difference"].low < -150


def test_a_mark_within_a_run_of_its_group_is_no_repeat_of_it():
    recording = marked(
        ("all", 0, 30, {}, {}),
        ("answer", 0, 10, {"model": "a"}, {"tokens": 5}),
        ("decode", 4, 10, {"model": "a"}, {"tokens": 3}),
        ("answer", 15, 29, {"model": "a"}, {"tokens": 7}),
    )
    result = analyze.energy(recording, by="model", per="tokens")
    assert (result["a"].n, means(result, "energy_per_unit_j")) == (2, {"a": 2})
    assert not {"no-such-factor", "mixed-work", "no-count"} & set(codes(result))
    assert means(analyze.energy(recording, by="model,label")) == {"a, answer": 12, "a, decode": 6}


def test_pooling_unlike_work_and_a_missing_count_are_said():
    recording = marked(("read", 0, 4, {"model": "a"}, {"tokens": 2}), ("write", 5, 9, {"model": "a"}, {}))
    result = analyze.energy(recording, by="model", per="tokens")
    assert {"mixed-work", "no-count"} <= set(codes(result))
    assert means(result, "energy_per_unit_j") == {"a": 2}


def test_a_commands_count_is_kept_when_a_load_began_with_it():
    span = {"start_s": 0, "end_s": 4, "trial": 0}
    together = runs(
        span | {"details": "{}"}, span | {"role": "command", "details": '{"counts": {"tokens": 2}}'}
    )
    result = analyze.energy(
        planted(samples=samples(5, 1.0, cpu_power_mw=1000.0), runs=together), per="tokens"
    )
    assert list(means(result, "energy_per_unit_j").values()) == [2]


def test_groups_may_come_from_unlike_machines_but_no_one_group(tmp_path):
    logs = [write_log(tmp_path / "a.txt", 1000), write_log(tmp_path / "b.txt", 2000, model="Macmini9,1")]
    frame = pd.DataFrame({"log": logs, "model": "q4"})
    assert "unlike-machines" in codes(analyze.energy(frame, by="chip"))
    with pytest.raises(corewatt.CorewattError, match="The runs of q4 come from unlike machines"):
        analyze.compare(frame, by="model")
    assert means(analyze.energy(frame, by="model", pool=True)) == {"q4": 6}


def test_the_figure_suits_the_factors():
    def charts(groups, by):
        result = analyze.compare(study(groups), by=by)
        assert_sound(result)
        return {chart.name: chart.table for chart in result.charts}

    points = charts({"a": [10, 11, 12, 11, 40], "b": [20]}, "model")["runs"]
    assert list(points.value) == [10, 11, 12, 11, 40, 20]
    assert list(points.run[points.outlier]) == ["work at 48.0 s"]
    two = charts({(m, s): [10, 12] for m in "ab" for s in "xy"}, "model,size")
    assert list(two) == ["bars", "runs", "ratios", "energy-time"]
    assert list(two["bars"].series) == ["size x", "size y"] * 2
    scan = charts({(m, s): [s + 1, s + 3] for m in "ab" for s in (32, 1, 4)}, "model,size")
    assert list(scan["curve"].query("series == 'model a'").value) == [3, 6, 34]


def test_five_runs_of_a_network_seldom_get_any_verdict_against_its_other_five(studies):
    """The statistics of `compare`, on every split. One split of each also goes through `compare` itself."""
    recordings = corewatt.open_all(next(studies.rglob("measured_energy_trials.csv")))
    for group in analyze.energy(recordings, by="model", per="inferences").results:
        values = pd.DataFrame(group.details["runs"])[list(group.estimates)]
        keys, table = list(values), values.to_numpy().T

        def judged(half, keys=keys, table=table):
            first = np.isin(range(10), half)
            pairs = {key: (mean(row[~first]), mean(row[first])) for key, row in zip(keys, table, strict=True)}
            return {key: said.verdict for key, said in compare(pairs, ["energy_per_unit_j"]).items()}

        splits = {half: judged(half) for half in combinations(range(10), 5) if 0 in half}
        false = [half for half, said in splits.items() if {"more", "less"} & set(said.values())]
        assert len(false) <= 0.05 * len(splits)
        half = next(iter(false or splits))
        own = [each for each in recordings if each.given.factors["model"] == group.group]
        sheet = pd.DataFrame(
            {"log": each.path, "inferences": each.given.counts["inferences"], "half": place not in half}
            for place, each in enumerate(own)
        )
        assert analyze.compare(sheet, by="half", per="inferences")["True"].details["verdicts"] == splits[half]


@pytest.mark.parametrize(("qos", "is_said"), [(9, True), (33, False)])
def test_groups_that_differ_in_another_setting_say_so_beside_the_answer(qos, is_said):
    rows = [
        {"threads": threads, "qos": own, "start_s": 2 * place, "end_s": 2 * place + 1}
        for place, (threads, own) in enumerate([(1, 33), (2, qos)] * 2)
    ]
    recording = planted(samples=samples(9, 1.0, cpu_power_mw=1000.0), runs=runs(*rows))
    caveat = analyze.compare(recording, by="threads").answers[0].caveat
    assert caveat.startswith("The groups also differ in qos") == is_said


def test_no_two_series_of_bars_share_a_colour():
    recording = study({(model, size): [1] for model in "ab" for size in "stuvwxyz"})
    bars = analyze.compare(recording, by="model,size").charts[0]
    assert (bars.name, list(bars.table.series.unique())) == ("bars", ["model a", "model b"])


def test_each_of_sixty_groups_is_drawn():
    chart = analyze.compare(study({f"m{each}": [1] for each in range(60)}), by="model").charts[0]
    assert chart.table.group.nunique() == 60


def test_logs_that_lack_the_same_rail_share_one_warning(studies, tmp_path):
    logs = sorted(studies.rglob("00[1-5]_*_repeat1.txt"))

    def said(*inputs):
        [warning] = [each for each in analyze.energy(*inputs, rail="dram").warnings if "DRAM" in each.message]
        assert warning.code == "no-such-rail"
        return warning.message

    rails = "rails are: cpu, gpu, ane, combined."
    assert said(logs[0]) == f"{logs[0].name} has no sound DRAM power. Its {rails}"
    first = "; ".join(log.name for log in logs[:3])
    assert said(*logs) == f"5 inputs have no sound DRAM power: {first}; and 2 more. Their {rails}"
    namesakes = [tmp_path / folder / "trial.txt" for folder in "ab"]
    for log, namesake in zip(logs, namesakes, strict=False):
        namesake.parent.mkdir()
        namesake.write_bytes(log.read_bytes())
    assert said(*namesakes) == f"2 inputs have no sound DRAM power: trial.txt. Their {rails}"


def two_apps(folder, seconds, power_mw):
    """A sheet of logs. Those of `a` last 10 s at 2 W."""
    rows = ["log,app,calls"]
    for app, length_s, level_mw in [("a", 10, 2000), ("b", seconds, power_mw)]:
        for repeat in range(2):
            log = write_log(folder / f"{app}{repeat}.txt", level_mw + repeat, seconds=length_s)
            rows.append(f"{log.name},{app},5")
    (folder / "runs.csv").write_text("\n".join(rows))
    return folder / "runs.csv"


@pytest.mark.parametrize("analysis", [analyze.compare, analyze.energy])
def test_the_caveat_gives_mean_powers_where_longer_logs_explain_a_difference(analysis, tmp_path):
    sheet = two_apps(tmp_path, 11, 2200)
    caveat = analysis(sheet, by="app").answers[0].caveat
    assert "mean power too: 11.0 s at 2.20 W for b, against 10.0 s at 2.00 W for a." in caveat
    assert "differ in length" not in analysis(sheet, by="app", per="calls").answers[0].caveat


@pytest.mark.parametrize(("seconds", "power_mw"), [(10, 2200), (11, 8000)])
def test_lengths_that_explain_little_of_a_difference_go_unmentioned(seconds, power_mw, tmp_path):
    result = analyze.compare(two_apps(tmp_path, seconds, power_mw), by="app")
    assert "differ in length" not in result.answers[0].caveat


def test_the_length_of_a_mark_is_that_of_its_work():
    result = analyze.compare(study({"a": [10, 11], "b": [20, 21]}), by="model")
    assert "differ in length" not in result.answers[0].caveat


def test_the_length_of_a_stretch_that_a_sheet_cuts_is_that_of_its_work(tmp_path):
    write_log(tmp_path / "all.txt", 2000, seconds=30)
    (tmp_path / "runs.csv").write_text("log,app,from,to\nall.txt,a,0,10\nall.txt,b,10,25\n")
    assert "differ in length" not in analyze.compare(tmp_path / "runs.csv", by="app").answers[0].caveat
