import csv
import gzip
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

import corewatt
from corewatt.analysis import export
from corewatt.analysis.export import csv as csv_export
from corewatt.collector.model.errors import CorewattError, UsageError
from tests.support import planted
from tests.support.histories import AWKWARD, ULTRA, awkward, history, tables
from tests.support.processes import Job
from tests.support.simulated import record_trials

to_csv, to_perfetto = export.find("csv"), export.find("perfetto")


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def traced(tmp_path, *recordings, chosen=()):
    """Each track's events by its name, as Perfetto's own definitions read them."""
    to_perfetto(recordings, tmp_path / "trace", chosen, False)
    trace = Trace.FromString((tmp_path / "trace").read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    tracks, events = {}, defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks and (not track.parent_uuid or track.parent_uuid in tracks)
            tracks[track.uuid] = track
        else:
            track = tracks[packet.track_event.track_uuid]
            assert track.HasField("counter") == (packet.track_event.type == TrackEvent.TYPE_COUNTER)
            events[track.name].append((packet.timestamp / 1e9, packet.track_event))
    return {track.name: track for track in tracks.values()}, events


def slices(events):
    """(name, start, end, depth), paired as Perfetto pairs them: in time order, an end closes the last."""
    open_slices, found = [], []
    for moment, event in sorted(events, key=lambda pair: pair[0]):
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            open_slices.append((event.name, moment))
        else:
            found.append((*open_slices.pop(), moment, len(open_slices)))
    assert not open_slices
    return found


def test_csv_has_a_tidy_file_for_each_table_with_rows_and_a_wide_one(tmp_path):
    to_csv([history(3, spike=1)], tmp_path / "out", [], False)
    assert {path.stem for path in (tmp_path / "out").glob("*.csv")} == {
        "samples",
        "clusters",
        "cores",
        "wide",
        "recordings",
    }
    cores, wide = rows(tmp_path / "out/cores.csv"), rows(tmp_path / "out/wide.csv")
    assert len(cores) == 24 and (cores[9]["start_s"], cores[9]["cpu"], cores[9]["freq_mhz"]) == (
        "0.1",
        "1",
        "",
    )
    assert [row["cpu5_active_pct"] for row in wide] == ["15.0", "100.0", "15.0"]
    assert [row["E_total_active_pct"] for row in wide] == ["46.0", "400.0", "46.0"]
    assert wide[0]["simulated"] == rows(tmp_path / "out/recordings.csv")[0]["simulated"] == "True"


def test_csv_keeps_labels_and_process_names_as_text(tmp_path):
    to_csv([awkward()], tmp_path, [], False)
    expected = {text.replace("=", "'=") for text in AWKWARD}
    for table, column in [("runs", "label"), ("wide", "label"), ("tasks", "name")]:
        assert {row[column] for row in rows(tmp_path / f"{table}.csv")} - {""} == expected


def test_a_large_count_beside_a_null_keeps_every_digit(tmp_path):
    runs = planted.runs({}, {}).assign(loops=pd.array([2**60 + 1, None], "Int64"))
    to_csv([planted.planted(runs=runs)], tmp_path / "runs.csv", ["runs"], False)
    assert [row["loops"] for row in rows(tmp_path / "runs.csv")] == [str(2**60 + 1), ""]


def test_the_wide_table_of_unlike_machines_has_the_columns_of_both(tmp_path):
    to_csv([history(2).select(0, 0.1), history(1, ULTRA)], tmp_path / "both.CSV", [], False)
    found = rows(tmp_path / "both.CSV")
    assert [(row["P_freq_mhz"], row["P3_freq_mhz"]) for row in found] == [("1000.0", ""), ("", "1000.0")]


@pytest.mark.parametrize(
    ("exporter", "name"),
    [(to_csv, "folder"), (to_csv, "a.csv"), (to_csv, "a.csv.gz"), (to_perfetto, "trace")],
)
def test_an_export_is_replaced_only_by_force_and_an_unknown_table_is_named(tmp_path, exporter, name):
    exporter([history(1)], tmp_path / name, [], False)
    with pytest.raises(CorewattError, match="--force"):
        exporter([history(1)], tmp_path / name, [], False)
    with pytest.raises(UsageError, match="no table 'core'"):
        exporter([history(1)], tmp_path / name, ["core"], True)
    exporter([history(1)], tmp_path / name, [], True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_counters_hold_every_sample_and_drop_where_nothing_is_known(tmp_path):
    frames = tables(5, gap=(3, 400_000_000), spike=4)
    frames["samples"].loc[1, "cpu_power_mw"] = np.nan
    tracks, events = traced(tmp_path, planted.planted(**frames))
    later = 400_000_000
    assert [moment for moment, _ in events["cpu_power_mw"]] == pytest.approx(
        [0, 0.1, 0.2, 0.3, later + 0.3, later + 0.4, later + 0.5], abs=1e-6
    )
    assert [each.double_counter_value for _, each in events["cpu_power_mw"]] == [
        2000,
        0,
        2000,
        0,
        2000,
        50_000,
        0,
    ]
    assert events["cpu7 active_pct"][0][1].double_counter_value == 17
    assert events["P total_active_pct"][0][1].double_counter_value == 62
    assert tracks["P freq_mhz"].counter.unit_name == "MHz" and "ane_power_mw" not in tracks
    assert slices(events["Gaps"]) == [("no samples", 0.3, pytest.approx(later + 0.3), 0)]
    assert next(iter(tracks)).startswith("SIMULATED planted")


def test_overlapping_runs_get_tracks_of_their_own_and_none_starts_before_zero(tmp_path):
    spans = [("推論", -1.0, 2.0), ("b", 1.0, 3.0), ("c", 2.0, 4.0)]
    runs = planted.runs(*({"label": label, "start_s": start, "end_s": end} for label, start, end in spans))
    tracks, events = traced(tmp_path, history(50, runs=runs), chosen=["runs"])
    assert slices(events["Runs"]) == [("推論", 0, 3, 0), ("c", 3, 5, 0)]
    assert slices(events["Runs 2"]) == [("b", 2, 4, 0)]
    assert {each.name: each.int_value for each in events["Runs"][0][1].debug_annotations}["qos"] == 33
    assert "cpu_power_mw" not in tracks


def test_each_thread_is_a_slice_that_holds_its_stays_on_each_core(tmp_path):
    recording = record_trials(tmp_path / "a.cw", ["float:threads=2,seconds=1"], idle_s=0)
    found = slices(traced(tmp_path, recording)[1]["Thread 1"])
    thread, stays = recording.threads.iloc[1], recording.placements.query("thread == 1")
    assert found[-1] == (
        recording.runs.label[0],
        pytest.approx(thread.start_s),
        pytest.approx(thread.end_s),
        0,
    )
    assert len(stays) > 1
    assert [(name, depth) for name, _, _, depth in found[:-1]] == [(f"cpu{cpu}", 1) for cpu in stays.cpu]


def test_timings_without_samples_get_a_reason_instead_of_an_empty_wide_table(tmp_path):
    timings = planted.planted(topology=[], runs=planted.runs({"start_s": 0.0, "end_s": 1.0}))
    with pytest.raises(CorewattError, match="--table runs"):
        to_csv([timings], tmp_path / "wide.csv", [], False)
    to_csv([timings], tmp_path / "tables", [], False)
    assert {path.name for path in tmp_path.glob("**/*.csv")} == {"recordings.csv", "runs.csv"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record_trials(tmp_path_factory.mktemp("export") / "a.cw", ["float:seconds=1"], "m1", idle_s=0)


def test_every_stored_value_reads_back_exactly_from_a_table_written_in_pieces(
    tmp_path, recorded, monkeypatch
):
    monkeypatch.setattr(csv_export, "_PIECE_ROWS", 100)
    reports = []
    to_csv([recorded, recorded], tmp_path, [], False, lambda _, *counts: reports.append(counts))
    for table in ("samples", "cores", "dvfs", "runs", "placements"):
        stored = pd.concat([recorded.read(table)] * 2, ignore_index=True).dropna(axis=1, how="all")
        written = pd.read_csv(tmp_path / f"{table}.csv", engine="pyarrow")
        if "time" in written:
            written["time"] = pd.to_datetime(written.time).dt.as_unit("us")
        pd.testing.assert_frame_equal(written[stored.columns], stored, check_dtype=False, check_exact=True)
    assert reports == sorted(reports) and reports[-1][0] == reports[-1][1]


def test_a_compressed_table_holds_the_same_and_replaces_no_other_archive(tmp_path):
    for name in ("a.csv", "a.CSV.GZ"):
        to_csv([history(3)], tmp_path / name, [], False)
    assert gzip.decompress((tmp_path / "a.CSV.GZ").read_bytes()) == (tmp_path / "a.csv").read_bytes()
    (tmp_path / "mine.csv.gz").write_bytes(gzip.compress(b"log,model\na.txt,q4\n"))
    with pytest.raises(CorewattError, match="not even --force"):
        to_csv([history(3)], tmp_path / "mine.csv.gz", [], True)


@pytest.mark.parametrize(
    ("name", "asked", "meant"),
    [
        *((name, None, "csv") for name in ("tables", "-", "a.csv", "a.CSV", "a.csv.gz", ".")),
        *((name, None, "perfetto") for name in ("a.pftrace", "a.csv.PFTRACE", "a.perfetto-trace")),
        ("out.v2", "csv", "csv"),
        ("trace", "perfetto", "perfetto"),
        ("-", "perfetto", "perfetto"),
    ],
)
def test_the_format_is_the_one_asked_for_or_else_follows_the_name(name, asked, meant):
    assert export.format_for(Path(name), asked) == meant


def test_a_folder_that_exists_gets_csv_whatever_its_ending(tmp_path):
    (tmp_path / "out.v2").mkdir()
    assert export.format_for(tmp_path / "out.v2") == "csv"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-o a.json", "ending .json"),
        ("-o a.pftrace.gz", "add --format"),
        ("-o a.csv --format perfetto", "named like a csv file"),
        ("-o a.pftrace --format csv", "named like a perfetto file"),
    ],
)
def test_a_name_that_implies_no_format_or_another_is_refused(cli, tmp_path, recorded, words, said):
    assert said in cli("export", recorded.path, *words.split(), status=2).stderr
    assert not list(tmp_path.iterdir())


def test_progress_shows_on_a_terminal_and_nowhere_else(cli, tmp_path, recorded):
    assert "Writing" not in cli("export", recorded.path, "-o", "piped.csv").stderr
    environment = os.environ | {"TERM": "xterm"}
    with Job("export", recorded.path, "-o", "shown.csv", terminal=True, cwd=tmp_path, env=environment) as job:
        job.expect("Writing wide")
        assert job.finish() == 0
    assert (tmp_path / "shown.csv").read_bytes() == (tmp_path / "piped.csv").read_bytes()


def test_alike_runs_keep_their_own_numbers_and_times_in_a_trace(tmp_path):
    spans = [("100%b", 0.0, 1.0), ("100%b", 1.0, 1.0), ("other", 1.0, 2.0), ("100%b", 2.0, 3.0)]
    runs = planted.runs(*({"label": label, "start_s": start, "end_s": end} for label, start, end in spans))
    events = traced(tmp_path, history(50, runs=runs), chosen=["runs"])[1]["Runs"]
    assert slices(events) == [(*span, 0) for span in spans]
    facts = [fact for _, event in events for fact in event.debug_annotations]
    assert [fact.int_value for fact in facts if fact.name == "run"] == [0, 1, 2, 3]


def test_the_wide_table_marks_the_samples_in_which_a_cluster_is_suspect(tmp_path, captures):
    log = corewatt.open(captures / "m4-macos15-text-100ms-codecarbon.txt")
    to_csv([log], tmp_path / "wide.csv", [], False)
    suspect = log.clusters.query("cluster == 'P' and suspect")["sample"].tolist()
    assert suspect
    assert [
        int(row["sample"]) for row in rows(tmp_path / "wide.csv") if row["P_suspect"] == "True"
    ] == suspect
