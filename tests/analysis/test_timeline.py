import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from matplotlib.text import Text

import corewatt
from corewatt.collector.model.errors import Notice
from tests.support import planted
from tests.support.histories import AWKWARD, ULTRA, awkward, history, tables
from tests.support.simulated import record_trials

timeline = corewatt.analyze.timeline

CHARTS = ["overview", "power", "core-history", "frequency", "residency-by-cluster", "residency-by-core"]


def drawn(result, chart):
    ax = Figure().add_subplot()
    assert result.plot(ax, chart) is ax
    return ax


def areas(ax):
    return [each.get_data() for each in ax.get_children() if isinstance(each, StepPatch)]


@pytest.fixture(scope="module")
def long():
    return timeline(history(20_000, ULTRA, gap=(5003, 300), spike=12_345))


def test_totals_count_sampled_time_and_not_the_gap():
    result = timeline(history(100, gap=(50, 1000), spike=7))
    found = {name: each.value for name, each in result["all"].estimates.items()}
    assert found["sampled_s"] == pytest.approx(10)
    assert found["cpu_energy_j"] == pytest.approx(99 * 0.2 + 5)
    assert (found["mean_cpu_power_mw"], found["peak_cpu_power_mw"]) == pytest.approx((2480, 50_000))
    assert "ane_energy_j" not in found
    assert result["E"].estimates["mean_total_active_pct"].value == pytest.approx((99 * 46 + 400) / 100)
    assert "2.48 W" in result.findings[0]


def test_a_mean_frequency_follows_active_time_and_ignores_a_cluster_that_is_off():
    clusters = planted.cluster([100, 25, 0], freq_mhz=[3000.0, 1000.0, 0.0])
    result = timeline(planted.planted(samples=planted.samples(3), clusters=clusters))
    assert result["P"].estimates["mean_freq_mhz"].value == pytest.approx(2600)
    assert result.chart("frequency").table.P_freq_mhz.isna().tolist() == [False, False, True]


def test_power_that_comes_in_bursts_has_a_total_but_no_peak():
    result = timeline(planted.planted([Notice("bursty-power", "It comes in bursts.")], **tables(10)))
    assert {"cpu_energy_j", "peak_cpu_power_mw"} & result["all"].estimates.keys() == {"cpu_energy_j"}
    assert [each.code for each in result.warnings] == ["bursty-power"]


@pytest.mark.parametrize("chart", CHARTS)
def test_one_sample_is_drawn_across_the_whole_plot(chart):
    ax = drawn(timeline(history(1)), chart)
    assert ax.get_xlim() == pytest.approx((0, 0.1))
    panel = ax.child_axes[0] if chart in ("overview", "frequency") else ax
    edges = areas(panel)[0].edges if areas(panel) else panel.lines[0].get_xdata()
    assert list(edges) == pytest.approx([0, 0.1])


def test_thinning_keeps_a_peak_one_sample_wide_and_the_energy(long):
    table = long.chart("power").table
    assert len(table) <= 152 and table.windows.sum() == 20_000
    assert table.max_cpu_power_mw.max() == 50_000 and table.cpu_power_mw.max() < 3000
    assert (table.cpu_power_mw * (table.end_s - table.start_s)).sum() / 1000 == pytest.approx(4004.8)
    assert max(np.nanmax(each.values) for each in areas(drawn(long, "power"))) == 50
    clusters = drawn(long, "residency-by-core").child_axes
    assert sum(max(np.nanmax(layer.values) for layer in areas(cluster)) for cluster in clusters) == 3200


@pytest.mark.parametrize("chart", CHARTS)
def test_nothing_is_drawn_across_a_gap(long, chart):
    ax = drawn(long, chart)
    assert ax.get_xlabel() == "Time (minutes)"
    marks = 0
    for axes in [*ax.figure.axes, *ax.child_axes]:
        for values, edges, _ in areas(axes):
            assert np.isnan(values[(60 * edges[:-1] < 800.29) & (60 * edges[1:] > 500.31)]).all()
            marks += 1
        for x, y in (line.get_data() for line in axes.lines):
            assert np.isnan((y[:-1] + y[1:])[(60 * x[:-1] < 800.29) & (60 * x[1:] > 500.31)]).all()
    assert marks > 1


def test_a_day_between_two_logs_leaves_most_of_the_axis_to_the_data():
    ax = drawn(timeline(history(100, gap=(50, 86_400))), "power")
    left, right = ax.transData.transform([(5 / 3600, 0), (86_405 / 3600, 0)])[:, 0]
    assert 0.02 < (right - left) / ax.bbox.width < 0.15


def test_a_recording_that_is_all_gaps_is_still_thinned():
    samples = planted.samples(20_000, 0.1, cpu_power_mw=1.0)
    samples = samples.assign(segment=samples["sample"], start_s=samples.start_s * 1.5)
    assert len(timeline(planted.planted(samples=samples)).table) <= 152


def test_cores_are_stacked_to_their_sum():
    tops = [each.values[0] for each in areas(drawn(timeline(history(3)), "residency-by-core"))]
    assert tops == list(np.cumsum(range(10, 18)))


def test_each_of_an_ultras_cores_has_a_labelled_row_clear_of_the_next(long):
    labels = long.chart("core-history").figure("column").axes[0].get_yticklabels()
    assert len(labels) == 32 and labels[-1].get_text() == "P3 CPU 31"
    assert labels[0].get_window_extent().y0 >= labels[1].get_window_extent().y1


def test_runs_are_named_above_the_plot_and_processes_are_ranked():
    result = timeline(awkward())
    strip = drawn(result, "power").child_axes[0]
    assert {"=1+1", "_private"} <= {text.get_text() for text in strip.texts}
    processes = result.chart("processes").table
    assert sorted(processes.name) == sorted(AWKWARD) and processes.cpu_s.tolist() == pytest.approx([0.05] * 5)


def test_a_mark_within_another_is_named_on_a_row_of_its_own():
    marks = [
        {"label": "outer", "start_s": 1.0, "end_s": 9.0},
        {"label": "inner", "start_s": 4.0, "end_s": 6.0},
    ]
    strip = drawn(timeline(history(100, runs=planted.runs(*marks).assign(role="mark"))), "power").child_axes[
        0
    ]
    heights = {text.get_text(): text.get_position()[1] for text in strip.texts}
    assert heights["outer"] > heights["inner"]


def test_a_selection_sets_the_time_axis():
    assert drawn(timeline(history(100).select(3, 6)), "overview").get_xlim() == pytest.approx((3, 6))


def test_a_chart_is_offered_only_where_there_is_data_for_it():
    samples = planted.samples(5, package_power_mw=9000.0, gpu_active_pct=40.0)
    result = timeline(planted.planted(topology=[], samples=samples))
    assert [chart.name for chart in result.charts] == ["power", "gpu"]
    assert not timeline(planted.planted(samples=pd.DataFrame({"sample": [0]}))).supported


def test_an_intel_mac_counts_each_physical_core_once_and_has_its_temperature():
    samples = planted.samples(1, package_power_mw=9000.0, cpu_freq_mhz=2600.0, cpu_die_c=71.5)
    cores = pd.DataFrame(
        {"sample": 0, "cpu": range(4), "core": [0, 0, 1, 1], "active_pct": [80.0, 80, 30, 30]}
    )
    result = timeline(planted.planted(topology=[], samples=samples, cores=cores))
    assert all(fact in " ".join(result.findings) for fact in ("1.10", "2.60 GHz", "71.5 °C"))
    assert [label.get_text() for label in drawn(result, "core-history").get_yticklabels()] == [
        "Core 0",
        "Core 1",
    ]
    assert drawn(result, "temperature").lines[0].get_ydata()[0] == 71.5


def test_several_recordings_are_kept_apart():
    result = timeline(history(10), history(20, ULTRA))
    assert len(result.chart("power-1").table) == 10 and len(result.chart("power-2").table) == 20


def strip_of(recording):
    strip = timeline(recording).chart("power").figure().axes[0].child_axes[0]
    return [each.get_text() for each in strip.texts]


def test_titles_state_the_planted_figures():
    titles = {chart.name: chart.title for chart in timeline(history(10)).charts}
    assert titles == {
        "overview": "The CPU drew 2.00 W on average, the GPU 0.500 W",
        "power": "The CPU drew 2.00 W on average, the GPU 0.500 W",
        "core-history": "The busiest core, P CPU 7, was active 17% of the time",
        "frequency": "While active, E averaged 1.00 GHz, P 1.00 GHz",
        "residency-by-cluster": "On average, 0.46 E cores and 0.62 P cores were busy",
        "residency-by-core": "In all, 1.08 of 8 cores were busy",
    }


@pytest.mark.parametrize(("active_pct", "is_shown"), [(80.0, True), (0.5, False)])
def test_the_overview_has_the_gpu_where_it_worked(active_pct, is_shown):
    samples = tables(10)["samples"].assign(gpu_active_pct=active_pct, gpu_freq_mhz=1400.0)
    result = timeline(history(10, samples=samples))
    panels = drawn(result, "overview").child_axes
    assert len(panels) == 3 + is_shown and ("gpu_freq_mhz" in result.table) == is_shown
    assert [line.get_ydata()[0] for line in panels[-2].lines] == pytest.approx([1, 1, 1.4][: 2 + is_shown])


@pytest.mark.parametrize("size", ["blog", "column"])
def test_series_that_end_together_are_named_on_the_page_and_clear_of_each_other(long, size):
    figure = long.chart("overview").figure(size)
    figure.draw_without_rendering()
    names = {each.name for each in ULTRA}
    labels = [each for each in figure.axes[0].child_axes[1].findobj(Text) if each.get_text() in names]
    boxes = sorted((each.get_window_extent() for each in labels), key=lambda box: box.y0)
    assert len(boxes) == len(ULTRA) and all(box.x1 < figure.bbox.x1 for box in boxes)
    assert min(np.diff([box.y0 for box in boxes])) > 0.9 * boxes[0].height


def test_a_mountains_threads_climb_and_fall(tmp_path):
    mountain = [f"float:seconds=3.5,start={start}" for start in (0, 1.5, 3)]
    recording = record_trials(tmp_path / "a.cw", [mountain, ["float:seconds=2", "neon:threads=2,seconds=2"]])
    assert strip_of(recording) == ["float", "float + neon", "Runs", *"123213", "Threads"]


def test_hundreds_of_runs_are_counted_and_a_long_one_keeps_its_name():
    short = [{"label": "ab"[n % 3 == 0], "start_s": n / 10, "end_s": n / 10 + 0.05} for n in range(300)]
    runs = planted.runs(*short, {"label": "build", "start_s": 30.0, "end_s": 50.0})
    assert strip_of(history(500, runs=runs)) == ["300 runs: a, b", "build", "Runs"]


def test_short_runs_side_by_side_keep_their_whole_names():
    names = ["compression-scaling", "e-core-boost", "demotion"]
    runs = planted.runs(*({"label": each, "start_s": n, "end_s": n + 1.0} for n, each in enumerate(names)))
    assert strip_of(history(500, runs=runs))[:3] == names


def test_a_series_can_be_renamed_and_keeps_its_name_under_other_limits():
    chart = timeline(awkward()).chart("power").edited(rename={"GPU": "Graphics"}, ylim=(0, 30))
    figure = chart.figure()
    figure.draw_without_rendering()
    (name,) = (each for each in figure.findobj(Text) if each.get_text() == "Graphics")
    box, plot = name.get_window_extent(), figure.axes[0].bbox
    assert plot.y0 - 1 <= box.y0 < plot.y1 and box.x1 < figure.bbox.x1


def test_a_narrow_figure_takes_more_lines_to_keep_every_name():
    names = ["compression-scaling", "e-core-boost", "power-modes"]
    spans = ({"label": each, "start_s": 12.0 * n, "end_s": 12.0 * n + 11} for n, each in enumerate(names))
    chart = timeline(history(500, runs=planted.runs(*spans))).chart("power")
    for size, lines in [("blog", 1), ("column", 2)]:
        texts = chart.figure(size).axes[0].child_axes[0].texts[:3]
        assert [each.get_text() for each in texts] == names
        assert len({each.get_position()[1] for each in texts}) == lines


def test_a_timeline_that_is_not_drawn_does_not_load_matplotlib(tmp_path):
    recording = record_trials(tmp_path / "run.cw", ["gpu:seconds=1"], "m1", idle_s=0)
    code = "import sys, corewatt; corewatt.analyze.timeline(sys.argv[1]); print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, recording.path], text=True) == "False\n"
