import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import corewatt
from corewatt.collector.model.errors import CorewattError, UsageError
from tests.support import planted
from tests.support.simulated import record_trials


@pytest.fixture
def marked():
    """Ten windows of a second; a mark from 1 to 8 s holds the first two loads."""
    runs = planted.runs(
        {"start_s": 1.0, "end_s": 8.0, "role": "mark", "label": "<b>outer</b>"},
        {"start_s": 2.0, "end_s": 4.0, "label": "a", "threads": 2},
        {"start_s": 5.2, "end_s": 6.9, "label": "b", "threads": 3},
        {"start_s": 9.0, "end_s": 10.0, "label": "a", "threads": 2},
    )
    threads = pd.DataFrame({"run": [1, 1, 2, 3], "thread": [0, 1, 0, 0]})
    return planted.planted(
        samples=planted.samples(10, 1.0), clusters=planted.cluster(range(10)), runs=runs, threads=threads
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return record_trials(tmp_path_factory.mktemp("stored") / "a.cw", ["float:seconds=1"], idle_s=0).path


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "copy.cw")


def edit_manifest(path, **changes):
    manifest = path / "recording.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_a_window_carries_its_time_and_the_innermost_run_around_its_middle(marked):
    assert marked.clusters.run.fillna(-1).tolist() == [-1, 0, 1, 1, 0, 2, 2, 0, -1, 3]
    assert marked.clusters.start_s.tolist() == list(range(10))
    assert marked.samples.label[5] == "b"


def test_a_span_keeps_its_windows_and_only_whole_timed_runs(marked):
    part = marked.select(3, 7)
    assert part.clusters.total_active_pct.tolist() == [3, 4, 5, 6]
    assert part.runs.run.tolist() == [0, 2]
    assert part.threads.run.tolist() == [2]


def test_a_label_keeps_every_run_that_bears_it(marked):
    part = marked.select(label="a")
    assert part.samples["sample"].tolist() == [2, 3, 9]
    assert part.select(0, 5).runs.run.tolist() == [1]


def test_a_mark_keeps_the_runs_inside_it(marked):
    assert marked.select(label="<b>outer</b>").runs.run.tolist() == [0, 1, 2]


def test_an_empty_selection_says_what_there_is(marked):
    with pytest.raises(CorewattError, match="'a', 'b'"):
        marked.select(label="c")
    with pytest.raises(CorewattError, match=r"0\.0 to 10\.0 s"):
        marked.select(20, 30)
    with pytest.raises(UsageError):
        marked.select(5, 2)


def test_a_column_that_was_not_written_reads_as_null_and_an_unknown_one_is_named(marked):
    assert marked.read("samples", ["gpu_power_mw"]).gpu_power_mw.isna().all()
    with pytest.raises(UsageError, match="no column 'watts'"):
        marked.read("samples", ["watts"])


def test_a_name_stays_text_in_the_notebook_repr(stored, tmp_path):
    shown = corewatt.open(shutil.copytree(stored, tmp_path / "<script>"))._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "SIMULATED" in shown


def test_missing_tables_are_rebuilt_without_writing(stored, copy):
    (copy / "cores.parquet").unlink()
    pd.testing.assert_frame_equal(corewatt.open(copy).cores, corewatt.open(stored).cores)
    assert not (copy / "cores.parquet").exists()


def test_a_later_format_is_refused_but_added_keys_are_not(copy):
    edit_manifest(copy, added=1, machine={"chip": "M9", "added": 1})
    assert corewatt.open(copy).machine.chip == "M9"
    edit_manifest(copy, format_version=2)
    with pytest.raises(CorewattError, match="Upgrade corewatt"):
        corewatt.open(copy)


def test_a_damaged_manifest_is_named(copy):
    (copy / "recording.json").write_text("[]")
    with pytest.raises(CorewattError, match=r"recording\.json is damaged"):
        corewatt.open(copy)


def test_a_folder_of_recordings_opens_as_a_list(stored, copy, tmp_path):
    assert [each.name for each in corewatt.open_all(tmp_path, [stored])] == ["copy.cw", "a.cw"]
    (tmp_path / "nothing").mkdir()
    with pytest.raises(CorewattError, match="holds none"):
        corewatt.open_all(tmp_path / "nothing")


def test_an_edited_event_is_named_by_its_line(copy):
    (copy / "runs.parquet").unlink()
    (copy / "events.jsonl").write_text('{"event": "later"}\n{"event": "warning", "code": "x"}\n')
    assert "events.jsonl is damaged at line 2" in corewatt.open(copy).warnings[-1].message


def test_a_file_name_that_is_not_utf_8_can_stand_in_a_table(marked):
    assert replace(marked, path=Path(os.fsdecode(b"caf\xe9.cw"))).name == "caf?.cw"
