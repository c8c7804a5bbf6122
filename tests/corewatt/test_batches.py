"""Folders of logs, and batches in which one input holds nothing."""

import gzip
import json

import pytest

import corewatt
from corewatt.collector.model.errors import CorewattError
from tests.support import logs
from tests.support.in_process import invoke


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    folder.mkdir()
    (folder / "a.txt").write_bytes(logs.log("text"))
    (folder / "b").write_bytes(gzip.compress(logs.log("plist", logs.samples(seed=1))))
    return folder


def names(recordings):
    return [each.name for each in recordings]


def test_a_folder_gives_its_logs_and_recordings_and_passes_over_the_rest(study, tmp_path):
    (tmp_path / "log").write_bytes(logs.log("text", logs.samples(seed=2)))
    corewatt.import_log(tmp_path / "log", study / "c.cw")
    (study / "figures").mkdir()
    for name in ("README", "notes.md", "times.csv", "figures/power.png", ".DS_Store"):
        (study / name).write_text("CPU Power: 5 mW\n")
    found = corewatt.open_all(study)
    assert (names(found), found[0].left_out) == (["a.txt", "b", "c.cw"], ())


def test_a_log_beside_its_own_import_is_read_as_the_recording(study):
    corewatt.import_log(study / "a.txt", study / "a.cw", run="float:threads=2")
    assert names(corewatt.open_all(study)) == ["a.cw", "b"]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("wide.txt", logs.log("text").decode().encode("utf-16"), "UTF-16"),
        ("power.txt", b"CPU Power: 5 mW\n", "lines are missing"),
        ("log.csv", logs.log("text"), "holds a sample"),
        ("more/log.txt", logs.log("text"), "folder within a folder"),
    ],
    ids=["utf-16", "no headings", "misnamed", "nested"],
)
def test_no_log_in_a_folder_is_passed_over_silently(study, name, content, reason):
    (study / name).parent.mkdir(exist_ok=True)
    (study / name).write_bytes(content)
    found = corewatt.open_all(study)
    (notice,) = found[0].left_out
    assert (names(found), notice.code) == (["a.txt", "b"], "unread-input")
    assert name.split("/")[0] in notice.message and reason in notice.message


@pytest.mark.parametrize("content", [b"", logs.header("Mac14,2")], ids=["no bytes", "header only"])
@pytest.mark.parametrize("as_folder", [True, False])
def test_an_empty_log_is_left_out_by_name(study, tmp_path, content, as_folder):
    (study / "0.txt").write_bytes(content)
    inputs = [str(study)] if as_folder else sorted(map(str, study.iterdir()))
    result = corewatt.analyze.energy(inputs)
    (notice,) = {each for each in result.warnings if each.code == "empty-input"}
    assert ("0.txt" in notice.message, len(result.inputs)) == (True, 2)
    for command in (
        ["analyze", "steps", "--from", "1"],
        ["export", "--format", "csv", "-o", str(tmp_path / "tables")],
        ["info"],
    ):
        done = invoke(*command, *inputs)
        assert "0.txt" in done.stdout + done.stderr, command


def test_a_report_and_json_name_the_empty_log(study, tmp_path, undrawn):
    (study / "b").write_bytes(b"")
    page = corewatt.report(study, tmp_path / "report", formats=["svg"])
    assert "b is empty" in page.read_text()
    described = json.loads(invoke("info", str(study), "--json").stdout)
    assert [each["code"] for each in described["left_out"]] == ["empty-input"]


def test_an_empty_log_with_no_other_input_is_an_error(tmp_path):
    (tmp_path / "log.txt").touch()
    for path in (tmp_path, tmp_path / "log.txt"):
        with pytest.raises(CorewattError, match=r"log\.txt is empty"):
            corewatt.analyze.energy(path)


def test_no_output_replaces_a_log_in_an_input_folder(study):
    invoke("export", study, "--format", "perfetto", "-o", study / "a.txt", "--force", status=2)
    assert (study / "a.txt").read_bytes() == logs.log("text")
