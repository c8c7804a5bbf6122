"""The time axis of a log, and several runs in one file."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest

from corewatt.collector.model.errors import CorewattError
from tests.support import logs
from tests.support.logs import FAST, codes, opened

both_forms = pytest.mark.parametrize("form", ["text", "plist"])


@both_forms
@pytest.mark.parametrize("window_s", [0.1, 1, 5])
def test_time_is_the_sum_of_measured_windows_anchored_in_utc(tmp_path, form, window_s):
    made = logs.samples(40, logs.LAYOUT[:1], window_s)
    samples = opened(tmp_path, logs.log(form, made)).samples
    ends = np.cumsum([each.elapsed_ms / 1000 for each in made])
    assert (samples.start_s + samples.elapsed_s).tolist() == pytest.approx(ends)
    assert set(samples.segment) == {0}
    assert samples.time[0].timestamp() == pytest.approx(logs.START + 0.25, abs=0.4)


@pytest.mark.parametrize("day", ["2024-02-29", "2024-03-01", "2025-01-01", "2023-12-31", "2000-03-05"])
def test_dates_are_read_as_the_calendar_has_them(tmp_path, day):
    stamp = int(datetime.fromisoformat(f"{day}T23:30").replace(tzinfo=UTC).timestamp())
    for data in (
        logs.heading(stamp) + "CPU Power: 1 mW\n",
        logs.plist(logs.plist_head() | {"timestamp": time.gmtime(stamp)}),
    ):
        assert opened(tmp_path, data).samples.time[0].timestamp() == stamp - 0.5


@both_forms
@pytest.mark.parametrize(("later_s", "gap_s"), [(600, 596), (4.1, 0), (-600, 0)])
def test_an_appended_run_is_a_new_segment_that_keeps_its_own_time(tmp_path, form, later_s, gap_s):
    second = logs.samples(start=logs.START + later_s, seed=1)
    found = opened(tmp_path, logs.log(form).rstrip() + logs.log(form, second))
    samples = found.samples
    assert samples.segment.tolist() == [0] * 4 + [1] * 4
    assert samples.start_s[4] - samples.start_s[3] - samples.elapsed_s[3] == pytest.approx(gap_s, abs=0.5)
    assert samples.time[4].timestamp() == pytest.approx(logs.START + later_s, abs=1)
    assert codes(found) == {"appended-runs", "gaps"}


@both_forms
def test_sleep_within_a_run_is_a_gap(tmp_path, form):
    found = opened(tmp_path, logs.log(form, logs.samples(3) + logs.samples(3, start=logs.START + 900)))
    assert found.samples.segment.tolist() == [0, 0, 0, 1, 1, 1]
    assert codes(found) == {"gaps"}


def test_text_and_plist_runs_may_share_a_file(tmp_path):
    data = logs.log("text") + logs.log("plist", logs.samples(start=logs.START + 50)) + logs.log("text")
    assert opened(tmp_path, data).samples.segment.tolist() == [0] * 4 + [1] * 4 + [2] * 4


@both_forms
def test_runs_from_two_machines_are_refused_by_name(tmp_path, form):
    with pytest.raises(CorewattError, match=r"different machines \(Mac16,11 with M4 Pro and Mac14,2 with M2"):
        opened(tmp_path, logs.log(form) + logs.log(form, model="Mac14,2"))


def test_two_machines_are_told_apart_by_their_steps_when_the_headers_are_gone(tmp_path):
    other = logs.samples(layout=[("E", (0, 1), (600, 2800))])
    with pytest.raises(CorewattError, match=r"different machines \(cluster E"):
        opened(tmp_path, b"".join(map(logs.text_sample, logs.samples() + other)))


def test_one_model_with_two_core_counts_is_two_machines(tmp_path):
    binned = logs.samples(layout=[logs.LAYOUT[0], ("P0", (2, 3), FAST), ("P1", (4, 5), FAST)])
    with pytest.raises(CorewattError, match=r"different machines \(cluster P1 has CPUs"):
        opened(tmp_path, logs.log("text") + logs.log("text", binned))


def test_two_lone_samples_of_different_macs_are_refused(tmp_path):
    with pytest.raises(CorewattError, match="different machines"):
        opened(
            tmp_path, b"".join(logs.log("plist", logs.samples(1), model) for model in ("Mac16,1", "Mac14,2"))
        )


def test_gaps_too_short_to_see_do_not_add_up_to_a_wrong_time(tmp_path):
    # As from `powermetrics -n 1 -i 100 -f plist >> log`, run once a second.
    stamps = range(logs.START, logs.START + 60)
    found = opened(tmp_path, b"".join(logs.plist(logs.plist_head(stamp, 100.0)) for stamp in stamps))
    assert [each.timestamp() for each in found.samples.time] == pytest.approx(list(stamps), abs=2.5)
    assert "gaps" in codes(found)
