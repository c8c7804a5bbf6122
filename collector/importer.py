"""Existing powermetrics logs as recordings.

A log is read twice: every row carries the recording's id, and that is a hash of the whole log.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import xxhash
import zstandard

from corewatt.collector import interrupts
from corewatt.collector.errors import CorewattError
from corewatt.collector.parse.log_file import CHUNK_BYTES, LogFile
from corewatt.collector.parse.native import MAX_SAMPLE_BYTES, TOO_LARGE
from corewatt.collector.parse.powermetrics import PowermetricsReader
from corewatt.collector.store import events, folder, raw
from corewatt.collector.store.build import build
from corewatt.collector.store.manifest import FILE_NAME, Manifest
from corewatt.collector.store.tables import FolderTables, Tables

#: Called with what is being done, the bytes done and, if known, the bytes in all.
Progress = Callable[[str, int, int | None], None]

_SAMPLE_MARK = re.compile(rb"<plist|\*\*\* Sampled system activity")


def scan_log(path: Path, tables: Tables) -> Manifest:
    """Build the tables of a raw log. Nothing is written but `tables`."""
    kept = io.BytesIO()
    with LogFile(path) as log:
        recording_id, size = _copy(log, kept, _unreported)
    chunks = _read_back(kept, size, _unreported)
    return _build(log, recording_id, chunks, [*map(events.warning, log.warnings)], tables)


def import_log(
    path: Path,
    output: Path,
    *,
    run: Mapping[str, object] | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Manifest:
    """Make a recording of a log; `-` is standard input. `run` says what was running, as columns of `runs`.

    Until the whole log has been read, `output` stays as it was.
    """
    progress = progress or _unreported
    folder.check_output(output, force)
    place = folder.writable_place(output)
    with LogFile(path) as log, TemporaryDirectory(prefix=".corewatt-import-", dir=place) as scratch:
        draft = Path(scratch, "recording")
        stream = raw.stream_path(draft, 0)
        stream.parent.mkdir(parents=True)
        with stream.open("x+b") as kept:
            recording_id, size = _copy(log, kept, progress)
            noted = [*([events.declared(**run)] if run else []), *map(events.warning, log.warnings)]
            manifest = _build(log, recording_id, _read_back(kept, size, progress), noted, FolderTables(draft))
        writer = events.EventWriter(draft)
        for event in noted:
            writer.write(event)
        writer.close()
        manifest.write(draft)
        with interrupts.postponed():
            _publish(draft, output, force)
    return manifest


def _unreported(stage: str, done: int, total: int | None) -> None:
    pass


def _copy(log: LogFile, kept: BinaryIO, progress: Progress) -> tuple[str, int]:
    """Compress the log into `kept`. Returns its hash and its length."""
    digest = xxhash.xxh3_128()
    size = unmarked = 0
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True, threads=2)
    with compressor.stream_writer(kept, closefd=False) as sink:
        for chunk in log.chunks():
            # The scanner holds the exact limit. This spares copying an endless input before it can.
            unmarked = 0 if _SAMPLE_MARK.search(chunk) else unmarked + len(chunk)
            if unmarked > MAX_SAMPLE_BYTES + 2 * CHUNK_BYTES:
                raise CorewattError(TOO_LARGE)
            digest.update(chunk)
            sink.write(chunk)
            size += len(chunk)
            progress("Compressing", log.position, log.size)
    if not size:
        raise CorewattError(f"{log.name} is empty. Check that powermetrics ran: it needs sudo.")
    return digest.hexdigest(), size


def _read_back(kept: BinaryIO, size: int, progress: Progress) -> Iterator[bytes]:
    kept.seek(0)
    reader = zstandard.ZstdDecompressor().stream_reader(kept, closefd=False)
    while chunk := reader.read(CHUNK_BYTES):
        yield chunk
        progress("Parsing", reader.tell(), size)


def _build(
    log: LogFile, recording_id: str, chunks: Iterable[bytes], noted: list[events.Event], tables: Tables
) -> Manifest:
    reader = PowermetricsReader(imported=True)
    try:
        manifest = build(
            reader, {0: chunks}, noted, Manifest(recording_id, "import", status="complete"), tables
        )
    except CorewattError as error:
        raise CorewattError(f"{log.name}: {error}") from error
    if not reader.recognised:
        raise CorewattError(
            f"{log.name} is not a powermetrics log: it has no sample, as text or as a plist. "
            "Make one with `sudo powermetrics -i 100 -n 50 -o log.txt`."
        )
    return manifest


def _publish(draft: Path, output: Path, force: bool) -> None:
    scratch = draft.parent
    if not (output.is_dir() and scratch.parent.samefile(output)):
        folder.check_output(output, force)
        output.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(output)
        return
    # An existing folder stays, since it may be a mount or somebody's working directory.
    with folder.locked(output):
        for entry in output.iterdir():
            if entry.name not in (scratch.name, FILE_NAME):
                entry.rename(scratch / f"old-{entry.name}")
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == FILE_NAME):
            entry.replace(output / entry.name)
