"""What holds of every analysis. A new one is covered as soon as its module exists."""

import pytest

import corewatt
from corewatt.analysis import analyses, registry
from corewatt.collector.model.errors import CorewattError, Notice
from tests.support.planted import planted, square_waves
from tests.support.simulated import record_trials
from tests.support.sound_results import assert_sound, codes

ANALYSES = [registry.find(name).function for name in analyses.ready_made()]
TRIALS = [
    *(f"float:threads={threads},seconds=0.8" for threads in (1, 2, 3)),
    ["float:seconds=0.8", "float:threads=2,seconds=0.8"],
    "float:seconds=1,demote=0.5",
]
each_analysis = pytest.mark.parametrize("analysis", ANALYSES, ids=analyses.ready_made())


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Two of an M4 Pro, then one of an M1."""
    folder = tmp_path_factory.mktemp("every")
    return [
        record_trials(folder / f"{seed}.cw", TRIALS, chip, seed=seed, idle_s=0)
        for seed, chip in enumerate(["m4-pro", "m4-pro", "m1"])
    ]


def assert_result_or_reason(*inputs, **options):
    for analysis in ANALYSES:
        assert_sound(analysis(inputs, **options), draw=False)


def test_real_logs_of_unlike_machines_and_samplers_can_be_pooled(captures):
    patterns = ["intel-macos1[45]-*", "m1-macos12-*", "m4pro-macos15-*", "m5pro-*"]
    logs = [corewatt.open(path) for pattern in patterns for path in sorted(captures.glob(pattern))]
    assert_result_or_reason(*logs, pool=True)


@pytest.mark.parametrize("span_s", [(0, 0.1), (0.55, 0.95), (0.3, 2.0)])
def test_a_sliver_of_a_recording_gives_a_result_or_a_reason(recordings, span_s):
    assert_result_or_reason(recordings[0].select(*span_s))


@pytest.mark.parametrize("table", ["samples", "runs"])
def test_a_recording_of_one_table_gives_a_result_or_a_reason(table):
    assert_result_or_reason(planted(**{table: square_waves((1, 3))[table]}))


@each_analysis
def test_a_second_recording_counts(analysis, recordings):
    one, two = analysis(recordings[0]), analysis(recordings[:2])
    assert_sound(two, draw=False)
    assert two.supported == one.supported
    assert not one.supported or not two.estimates.equals(one.estimates)


@each_analysis
def test_unlike_machines_are_kept_apart_or_pooled_only_when_asked(analysis, recordings):
    pools = registry.find(analysis.__name__).pools
    if pools:
        with pytest.raises(CorewattError, match="unlike machines"):
            analysis(recordings)
    result = analysis(recordings, pool=True)
    assert_sound(result, draw=False)
    assert not pools or "unlike-machines" in codes(result)


@each_analysis
def test_inputs_that_lack_the_data_get_one_warning_that_says_how_to_record_it(analysis):
    result = analysis(planted(topology=[]) for _ in range(5))
    assert not result.supported
    definition = registry.find(analysis.__name__)
    assert not definition.needs or codes(result) == ["missing-data"]
    assert not definition.needs or definition.record_with in result.warnings[0].message


def test_bursty_power_is_not_fitted(tmp_path):
    recording = record_trials(tmp_path / "a.cw", ["float:seconds=1"], idle_s=0)
    recording.warnings.append(Notice("bursty-power", "Planted."))
    result = registry.find("cluster-power").function(recording)
    assert (result.supported, codes(result)) == (False, ["bursty-power"])


def test_a_log_of_a_machine_at_rest_gets_no_chart_with_nothing_in_it(captures):
    log = corewatt.open(captures / "m4-macos26-text-100ms-codecarbon-idle.txt")
    assert all(len(chart.table) for analysis in ANALYSES for chart in analysis(log).charts)
    with pytest.raises(CorewattError, match="nothing to plot"):
        corewatt.analyze.frequency(log).chart()
