import pytest

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.store import outputs


def write(folder, files, force=False, kind="report", fail=False):
    with outputs.new_folder(folder, kind, force) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
        if fail:
            raise KeyboardInterrupt


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".corewatt-report")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_force_replaces_the_last_output_and_spares_the_users_own_files(tmp_path):
    write(tmp_path, {"index": "1", "figures/old": "1"})
    (tmp_path / "figures/edited").write_text("mine")
    with pytest.raises(CorewattError, match="add --force"):
        write(tmp_path, {"index": "2"})
    write(tmp_path, {"index": "2", "figures/new": "2"}, force=True)
    assert held(tmp_path) == {"index": "2", "figures/new": "2", "figures/edited": "mine"}


def test_a_users_file_with_the_name_of_a_new_one_stops_the_whole_replacement(tmp_path):
    write(tmp_path, {"a": "1"})
    (tmp_path / "b").write_text("mine")
    with pytest.raises(CorewattError, match="b is in the way"):
        write(tmp_path, {"a": "2", "b": "2"}, force=True)
    assert held(tmp_path) == {"a": "1", "b": "mine"}


@pytest.mark.parametrize("target", ["", "index.html"])
def test_not_even_force_replaces_what_corewatt_did_not_write(tmp_path, target):
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(CorewattError, match="not even --force"):
        write(tmp_path / target, {"index.html": "2"}, force=True)
    assert held(tmp_path) == {"index.html": "my site"}


def test_an_export_does_not_replace_a_report(tmp_path):
    write(tmp_path, {"index": "1"})
    with pytest.raises(CorewattError, match="is no export"):
        write(tmp_path, {"wide": "2"}, force=True, kind="export")


def test_a_failure_leaves_the_old_output_whole_and_no_new_folder(tmp_path):
    write(tmp_path / "old", {"index": "1"})
    for name in ["old", "new"]:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path / name, {"index": "2"}, force=True, fail=True)
    with pytest.raises(KeyboardInterrupt), outputs.new_file(tmp_path / "old/index", True) as draft:
        draft.write_text("2")
        raise KeyboardInterrupt
    assert held(tmp_path) == {"old/index": "1"} and not (tmp_path / "new").exists()


def test_an_edited_listing_cannot_remove_a_file_outside_the_folder(tmp_path):
    write(tmp_path / "out", {"index": "1"})
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "out/.corewatt-report").write_text(f"index\n../precious\n{tmp_path / 'precious'}\n")
    write(tmp_path / "out", {"index": "2"}, force=True)
    assert held(tmp_path) == {"out/index": "2", "precious": "mine"}
