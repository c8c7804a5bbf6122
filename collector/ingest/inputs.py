"""Opening an INPUT: a recording, a folder of recordings or a raw log."""

import os
from collections.abc import Iterable
from pathlib import Path

from corewatt.collector.ingest.importer import scan_log
from corewatt.collector.ingest.recovery import recover
from corewatt.collector.ingest.stored_sources import read_manifest
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.store import folder
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import MemoryTables

PathLike = str | os.PathLike[str]
Input = Recording | PathLike


def open_recording(path: PathLike) -> Recording:
    """Open a recording or a raw powermetrics log. Nothing is written."""
    path = Path(path).expanduser()
    if folder.is_recording(path):
        return _open_folder(path)
    if path.is_dir():
        raise CorewattError(
            f"{path} is a folder but not a recording: it has no recording.json. "
            "For a folder of recordings, use corewatt.open_all()."
        )
    tables = MemoryTables()
    return Recording(path, scan_log(path, tables), tables)


def open_all(*inputs: Input | Iterable[Input]) -> list[Recording]:
    """Open recordings, raw logs, folders of recordings, and lists of those."""
    opened: list[Recording] = []
    for each in inputs:
        if isinstance(each, Recording):
            opened.append(each)
        elif not isinstance(each, str | os.PathLike):
            opened += open_all(*each)
        elif (path := Path(each).expanduser()).is_dir() and not folder.is_recording(path):
            inside = sorted(filter(folder.is_recording, path.iterdir()))
            if not inside:
                raise CorewattError(
                    f"{path} is not a recording and holds none. To read raw logs, name the files themselves."
                )
            opened += map(_open_folder, inside)
        else:
            opened.append(open_recording(path))
    return opened


def _open_folder(path: Path) -> Recording:
    # The lock comes first: a recorder that finishes between the two looks is then not taken for killed.
    live = folder.is_locked(path)
    return Recording(path, *recover(path, read_manifest(path), live))
