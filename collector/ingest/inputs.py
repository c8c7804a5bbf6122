"""Opening an INPUT: a recording, a raw log or a folder of either."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import xxhash

from corewatt.collector.ingest import beside_logs
from corewatt.collector.ingest.build import build
from corewatt.collector.ingest.importer import CHUNK_BYTES, EmptyLogError, LogFile, scan_log
from corewatt.collector.ingest.noted import Noted
from corewatt.collector.ingest.recovery import recover
from corewatt.collector.ingest.stored_sources import read_manifest
from corewatt.collector.ingest.upgrade import read_again
from corewatt.collector.model.errors import CorewattError, NotALogError, Notice, UnclearTableError
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.paths import expanded, is_lock_file
from corewatt.collector.model.table_files import SUFFIXES, ColumnChoice, read_columns
from corewatt.collector.sources import registry
from corewatt.collector.sources.power_table import POWER_TABLE, may_be_one
from corewatt.collector.sources.powermetrics import SAMPLE_KEY, has_a_sample
from corewatt.collector.store import folder
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import ColumnTables

PathLike = str | os.PathLike[str]
Input = Recording | PathLike

#: What is kept beside logs: notes, tables, figures and scripts. Notes may well quote a sample.
_OTHER_SUFFIXES = {
    *(".md", ".rst", ".html", ".pdf", ".csv", ".tsv", ".xlsx", ".numbers", ".parquet", ".pftrace"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".py", ".ipynb", ".sh", ".r", ".toml", ".yaml", ".yml"),
}
_OTHER_NAMES = {"README", "LICENSE", "MAKEFILE"}
_REASONS_GIVEN = 3
_MOST_LOOKED_AT = 200


def open_recording(path: PathLike, *, columns: ColumnChoice = None) -> Recording:
    """Open a recording, a raw log or a table of power against time. Nothing is written.

    `columns` names those of such a table, as in `"time=Elapsed:s,power=Load:W"`.
    """
    path = expanded(path)
    if folder.is_recording(path):
        return _open_folder(path)
    if path.is_dir():
        raise CorewattError(
            f"{path} is a folder but not a recording: it has no recording.json. "
            "For a folder of recordings or logs, use corewatt.open_all()."
        )
    tables = ColumnTables()
    return Recording(path, scan_log(path, tables, columns), tables)


#: `corewatt.open`. It is here, and not in `api.py`, so that it does not wait for the analyses to load.
open = open_recording


def open_table(name: Path, data: bytes, columns: ColumnChoice) -> Recording:
    """A table of power against time that is held in memory."""
    tables = ColumnTables()
    blank = Manifest(xxhash.xxh3_128_hexdigest(data), POWER_TABLE.name, status="complete")
    try:
        reader = registry.reader_for(blank.source, read_columns(columns))
        manifest = build(reader, {0: [data]}, Noted(), blank, tables)
    except CorewattError as error:
        raise type(error)(f"{name}: {error}") from error
    return Recording(name, manifest, tables)


def open_each(named: Input, left_out: list[Notice], columns: ColumnChoice = None) -> list[Recording]:
    """What one input holds. The reason for anything that is left out goes to `left_out`."""
    if isinstance(named, Recording):
        return [named]
    if (path := expanded(named)).is_dir() and not folder.is_recording(path):
        return _open_inside(path, left_out, columns)
    try:
        return [open_recording(path, columns=columns)]
    except EmptyLogError as error:
        if beside_logs.role_in_name(path):
            left_out += beside_logs.passed_over([path])
        else:
            left_out.append(Notice("empty-input", str(error)))
        return []


def without_those(opened: list[Recording], notices: list[Notice]) -> list[Recording]:
    """The recordings, with a warning for each input that was left out. An error if those were all."""
    if notices and not opened:
        raise CorewattError(_reasons(notices))
    return noting(opened, [Notice(each.code, f"Left out: {each.message}") for each in notices])


def noting(recordings: list[Recording], notices: Iterable[Notice]) -> list[Recording]:
    """The recordings, each with these warnings in its `left_out`, so that any selection keeps them."""
    noted = tuple(dict.fromkeys([*left_out_of(recordings), *notices]))
    return [each if each.left_out == noted else replace(each, left_out=noted) for each in recordings]


def left_out_of(recordings: Iterable[Recording]) -> list[Notice]:
    # The recordings of one call share one tuple, which may be as long as their list.
    distinct = {id(each.left_out): each.left_out for each in recordings}
    return list(dict.fromkeys(notice for notices in distinct.values() for notice in notices))


def with_logs_inside(paths: Iterable[Path]) -> Iterator[Path]:
    """The paths, and the files in a folder among them that may be read as logs, for `protect_inputs`."""
    for path in paths:
        yield path
        if (parent := expanded(path)).is_dir() and not folder.is_recording(parent):
            yield from (each for each in parent.iterdir() if each.is_file() and has_a_logs_name(each))


def _reasons(notices: list[Notice]) -> str:
    return " ".join(each.message for each in notices[:_REASONS_GIVEN])


def _open_inside(parent: Path, notices: list[Notice], columns: ColumnChoice) -> list[Recording]:
    """A folder's recordings and logs, by name. What may be a log and is not read goes to `notices`."""
    paths = sorted(parent.iterdir())
    stored = {path: _open_folder(path) for path in paths if folder.is_recording(path)}
    imported = {each.id for each in stored.values()}
    opened: list[Recording] = []
    errors: dict[Path, CorewattError] = {}
    for path in paths:
        try:
            if path in stored:
                opened.append(stored[path])
            # A log beside its own import is read once, as the recording, which may say what was running.
            elif (log := _open_if_log(path, columns)) and log.id not in imported:
                opened.append(log)
        except CorewattError as error:
            errors[path] = error
    logs = beside_logs.Logs(
        [path for path in paths if path.is_file() and has_a_logs_name(path) and path not in errors]
    )
    # Beside logs, a table of power was most likely made from them, and would count their runs twice.
    made_tables = []
    if not columns and any(log.source != POWER_TABLE.name for log in opened):
        made_tables = [log for log in opened if log.source == POWER_TABLE.name and log.path not in stored]
        opened = [log for log in opened if log not in made_tables]
        errors = {
            path: error
            for path, error in errors.items()
            if has_a_logs_name(path) or not _may_be_a_power_table(path, None)
        }
    others = [
        path
        for path, error in errors.items()
        if isinstance(error, NotALogError)
        and not isinstance(error, UnclearTableError)
        and not logs.would_include(path)
    ]
    unread = [
        Notice("empty-input" if isinstance(error, EmptyLogError) else "unread-input", str(error))
        for path, error in errors.items()
        if path not in others
    ]
    message = "{} is a table of power among logs of another kind. If it is a run, name it too."
    unread += [Notice("unread-input", message.format(table.path)) for table in made_tables]
    if not opened:
        remedy = _reasons(unread) or "Name a recording, a powermetrics log, or a folder of those."
        raise CorewattError(
            f"{parent} is not a recording and holds none, nor a log that can be read. {remedy}"
        )
    notices += [*unread, *beside_logs.passed_over(others)]
    return opened


def _holds_logs(inner: Path) -> bool:
    """A folder too large to look through may hold some."""
    files = (
        path
        for path in inner.rglob("[!.]*")
        if path.is_file() and (has_a_logs_name(path) or _may_be_a_power_table(path, None))
    )
    looked_at = list(islice(files, _MOST_LOOKED_AT))
    return len(looked_at) == _MOST_LOOKED_AT or any(map(_may_be_read, looked_at))


def _may_be_read(path: Path) -> bool:
    if folder.is_recording(path.parent):
        return True
    try:
        with LogFile(path) as log, closing(log.chunks()) as chunks:
            sources = registry.recognising(next(chunks, b""))
        # Any JSON may be a table, so only reading it tells.
        return bool(sources) and (sources != [POWER_TABLE] or bool(open_recording(path)))
    except CorewattError as error:
        return not isinstance(error, NotALogError)


def _open_if_log(path: Path, columns: ColumnChoice) -> Recording | None:
    if path.name.startswith(".") or is_lock_file(path):
        return None
    if path.is_dir():
        if _holds_logs(path):
            raise CorewattError(f"{path} is a folder within a folder. If it holds logs, name it too.")
        return None
    if path.exists() and not path.is_file():
        raise CorewattError(f"{path} is a pipe or a device. If it gives a log, name it too.")
    if has_a_logs_name(path) or _may_be_a_power_table(path, columns):
        return open_recording(path, columns=columns)
    if starts_like_a_log(path):
        raise CorewattError(f"{path} holds a sample, but is not named like a log. If it is one, name it too.")
    return None


def starts_like_a_log(path: Path) -> bool:
    return has_a_sample(_head(path))


def may_be_a_log(path: Path) -> bool:
    """By its first bytes, for a file that is named like a table."""
    return SAMPLE_KEY in (head := _head(path)) or bool(registry.recognising(head))


def _may_be_a_power_table(path: Path, columns: ColumnChoice) -> bool:
    return path.suffix.lower() in SUFFIXES and may_be_one(_head(path), read_columns(columns))


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(CHUNK_BYTES)
    return b""


def has_a_logs_name(path: Path) -> bool:
    return path.suffix.lower() not in _OTHER_SUFFIXES and path.stem.upper() not in _OTHER_NAMES


def _open_folder(path: Path) -> Recording:
    # The lock comes first: a recorder that finishes between the two looks is then not taken for killed.
    live = folder.is_locked(path)
    stored = read_manifest(path)
    return Recording(path, *(read_again(path, stored) or recover(path, stored, live)))
