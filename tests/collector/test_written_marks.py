"""From lines written to `$COREWATT_MARKS` to runs. Each line here arrives 1 ns after the one before."""

import json

import pytest

import corewatt
from corewatt.collector.ingest import run_tables
from corewatt.collector.ingest.noted import read_noted
from corewatt.collector.model import events
from corewatt.collector.model import marks as mark_lines
from corewatt.collector.model.events import RunResult
from corewatt.collector.recorder import mark_reader


def read(*lines):
    """The command's counts, its marks, and the warnings by code."""
    command = [RunResult(0, 100, kernel="command", label="work")]
    labels = {"serial": 0, "role": "command", "repeat": 0, "power_mode": None}
    written = [{"event": "marks", "stream": 0, "at_ns": at, "text": line} for at, line in enumerate(lines, 1)]
    noted = read_noted([events.begin(0, command, **labels), *written, events.trial(0, command, **labels)])
    work, *marks = noted.runs
    warnings = {event["code"]: event["message"] for event in noted.events}
    return work.details.get("counts"), marks, warnings


def spans(marks):
    return [(mark.label, mark.start_ns, mark.end_ns) for mark in marks]


def test_marks_nest_and_overlap():
    _, marks, warnings = read("begin a", "begin b", "begin a", "end a", "end a", "begin c", "end b", "end")
    assert spans(marks) == [("a", 1, 5), ("b", 2, 7), ("a", 3, 4), ("c", 6, 8)]
    assert not warnings


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("load the  model", "load the model"),
        ('"load x=1"', "load x=1"),
        ("n=5", "n=5"),
        ("it's Bob's", "it's Bob's"),
        ("データ", "データ"),
    ],
)
def test_a_label_is_whatever_stands_before_the_pairs(typed, label):
    _, [mark], warnings = read(f"\ufeff BEGIN\t{typed} size=7\r", "", f"end {typed} tokens=1,024 \r")
    assert (mark.label, warnings) == (label, {})
    assert mark.details == {"factors": {"size": 7}, "counts": {"tokens": 1024}}


def test_factors_are_typed_and_may_be_repeated_at_the_end():
    _, [mark], warnings = read('begin a model="big one" python=3.10 heat=0.5', "end a model='big one'")
    assert mark.details == {"factors": {"model": "big one", "python": "3.10", "heat": 0.5}}
    assert not warnings


def test_a_count_adds_to_the_latest_open_mark_or_else_to_the_command():
    lines = ["count n=1", "begin a", "count n=2", "begin b", "count n=4 m=.5", "end b n=8", "count n=16"]
    counts, (a, b), _ = read(*lines, "end a", "count n=32")
    assert (counts, a.details["counts"], b.details["counts"]) == (
        {"n": 33},
        {"n": 18},
        {"n": 12, "m": 0.5},
    )


@pytest.mark.parametrize(
    "junk", ["hello", "begin", "end b", "count", "count n", "count n=x", "count n=-1", "\0"]
)
def test_junk_is_quoted_once_and_spoils_nothing(junk):
    counts, marks, warnings = read("begin a", junk, junk, "end a")
    assert (counts, spans(marks), marks[0].details) == (None, [("a", 1, 4)], {})
    assert list(warnings) == ["marks-unread"]
    assert "2 lines" in warnings["marks-unread"]
    assert repr(junk) in warnings["marks-unread"]


def test_a_bad_count_still_ends_its_mark():
    _, [mark], warnings = read("begin a", "end a n=nan m=2")
    assert (mark.end_ns, mark.details, list(warnings)) == (2, {"counts": {"m": 2}}, ["marks-unread"])


def test_a_mark_never_ended_is_interrupted_and_ends_with_the_command():
    _, [mark], warnings = read("begin a")
    assert (mark.end_ns, mark.interrupted, list(warnings)) == (100, True, ["marks-unended"])


def test_lines_that_were_buffered_are_pointed_out():
    assert list(read("begin a\nend a\nbegin b\nend b")[2]) == ["marks-untimed"]


def test_the_longest_line_is_kept_and_one_byte_more_is_not():
    longest = "begin " + "é" * 2045
    _, marks, warnings = read(longest + "\r", "end", longest + "x", longest + "y")
    assert (spans(marks), list(warnings)) == ([("é" * 2045, 1, 2)], ["marks-unread"])


def test_marks_past_the_limit_take_their_counts_with_them(monkeypatch):
    monkeypatch.setattr(mark_lines, "MAX_MARKS", 1)
    counts, marks, warnings = read("begin a", "begin a", "count n=1", "end a n=2", "end a n=4")
    assert (counts, spans(marks), list(warnings)) == (None, [("a", 1, 5)], ["marks-unread"])
    assert marks[0].details == {"counts": {"n": 4}}


def test_the_reader_joins_pieces_and_bounds_what_it_stores(tmp_path, monkeypatch):
    monkeypatch.setattr(mark_reader, "MAX_STORED_LINES", 3)
    (path := tmp_path / "events").touch()
    store = mark_reader._Store(str(path), 0)
    for piece in [b"begin \xc3", b"\xa9\n", *[b"x" * 5000] * 20, b"\nend\n", b"more\n", b"more\n"]:
        store.add(piece, 1)
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines()]
    assert max(len(text or "") for text in texts) < 5000
    _, marks, warnings = read(*texts)
    assert (spans(marks), texts[2:], list(warnings)) == ([("é", 1, 2)], [None], ["marks-unread"])


def test_marks_that_fill_several_pieces_keep_their_numbers_counts_and_factors(tmp_path, monkeypatch):
    monkeypatch.setattr(run_tables, "_TRIALS_IN_A_PIECE", 2)
    with corewatt.record(tmp_path / "rec", source="simulate:m1") as session:
        for size in range(3):
            with session.mark("step", size=size) as mark:
                session.run("float:seconds=0.2", "int:seconds=0.2")
            mark.count(tokens=10 * size)
    runs = session.recording.runs
    assert (runs.run.tolist(), runs.trial.tolist()) == (list(range(9)), [0, 0, 1, 2, 2, 3, 4, 4, 5])
    assert list(map(json.loads, runs.details[runs.role == "mark"])) == [
        {"factors": {"size": size}, "counts": {"tokens": 10 * size}} for size in range(3)
    ]
    assert session.recording.threads.run.tolist() == [0, 1, 3, 4, 6, 7]
