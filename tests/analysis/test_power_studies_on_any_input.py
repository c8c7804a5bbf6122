import json
import re

import pytest

import corewatt
from corewatt.analysis import studies
from corewatt.collector.errors import Notice
from tests.support.planted import codes, planted, square_waves
from tests.support.simulated import record_trials

NAMES = ["phases", "frequency", "per-thread", "energy", "cluster-power"]


def assert_result_or_reason(recording):
    for name in NAMES:
        result = studies.find(name)(recording)
        assert all(group.estimates or group.warnings for group in result.results), name
        assert not re.search(r"\b(nan|inf)\b", json.dumps(result.to_dict(), allow_nan=False)), name


def test_every_real_log_gives_a_result_or_a_reason(capture):
    assert_result_or_reason(corewatt.open(capture))


@pytest.mark.parametrize("span_s", [(0, 0.1), (0.55, 0.95), (0.3, 2.0)])
def test_a_sliver_of_a_recording_gives_a_result_or_a_reason(tmp_path, span_s):
    recording = record_trials(tmp_path / "a.cw", ["float:seconds=1", "float:threads=2,seconds=1"], idle_s=0)
    assert_result_or_reason(recording.select(*span_s))


@pytest.mark.parametrize("table", ["samples", "runs"])
def test_a_recording_of_one_table_gives_a_result_or_a_reason(table):
    assert_result_or_reason(planted(**{table: square_waves((1, 3))[table]}))


@pytest.mark.parametrize("name", ["energy", "cluster-power"])
def test_bursty_power_is_not_fitted(tmp_path, name):
    recording = record_trials(tmp_path / "a.cw", ["float:seconds=1"], idle_s=0)
    recording.warnings.append(Notice("bursty-power", "Planted."))
    result = studies.find(name)(recording)
    assert (result.supported, codes(result)) == (False, {"bursty-power"})
