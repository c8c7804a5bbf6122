"""Existing logs as recordings. A log is a file or standard input: plain, gzip or zstd.

It is read twice: every row carries the recording's id, and that is a hash of the whole log.
"""

import gzip
import io
import os
import stat
import sys
import tarfile
import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Self

import xxhash
import zstandard

from corewatt.collector.ingest.build import build
from corewatt.collector.ingest.noted import read_noted
from corewatt.collector.model import events, installation
from corewatt.collector.model.errors import CorewattError, NotALogError, Notice, UsageError
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.stages import OnStage, unreported
from corewatt.collector.model.table_files import ColumnChoice, is_workbook, read_columns
from corewatt.collector.sources import power_table, powermetrics, registry
from corewatt.collector.sources.powermetrics.scanning import MAX_SAMPLE_BYTES, TOO_LARGE
from corewatt.collector.sources.source import Source
from corewatt.collector.store import checksums, event_file, outputs, raw
from corewatt.collector.store.tables import FolderTables, Tables

STANDARD_INPUT = Path("-")
CHUNK_BYTES = 1 << 20

Chunks = Generator[bytes, None, None]

_GZIP = b"\x1f\x8b"
#: The second begins a skippable frame, which pzstd writes first.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
#: Small, because it may unpack to 32,768 times as much.
_ZSTD_READ_BYTES = 1024
_UTF_16 = "is UTF-16 text. Convert it with `iconv -f UTF-16 -t UTF-8`"
_ARCHIVE = "is {}, not one log. Unpack it, and name the logs or their folder"
_UNREAD = {
    b"\xff\xfe": _UTF_16,
    b"\xfe\xff": _UTF_16,
    b"PK\x03\x04": "is a zip archive. Unpack the log first",
    **dict.fromkeys([b"070701", b"070702", b"070707", b"\xc7\x71"], _ARCHIVE.format("a cpio archive")),
    **dict.fromkeys([b"AA01", b"YAA1", b"pbz"], _ARCHIVE.format("an Apple Archive")),
    b"!<arch>\n": _ARCHIVE.format("an ar archive"),
    b"7z\xbc\xaf": _ARCHIVE.format("a 7-Zip archive"),
    b"Rar!": _ARCHIVE.format("a RAR archive"),
    b"xar!": _ARCHIVE.format("a xar archive"),
    b"BZh": "is compressed with bzip2. Unpack it first: only gzip and zstd are read",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first: only gzip and zstd are read",
    b"bplist": "is a binary plist. Convert it with `plutil -convert xml1`",
    b"{\\rtf": "is rich text. Convert it with `textutil -convert txt`",
}


_UNSEARCHED_BYTES = 16 * CHUNK_BYTES
_CHUNKS_IN_FLIGHT = 8


def _why_unread(head: bytes) -> str | None:
    """What is wrong with a file that begins so, once it is unpacked."""
    if is_workbook(head):
        return None
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return next((problem for magic, problem in _UNREAD.items() if head.startswith(magic)), None)
    return _ARCHIVE.format("a tar archive")


class _Rewound(io.RawIOBase):
    """A file whose first bytes were already read, which a pipe cannot take back."""

    def __init__(self, head: bytes, file: BinaryIO) -> None:
        self._head, self._file = head, file
        self.position = 0

    def read(self, size: int = -1, /) -> bytes:
        data, self._head = self._head[:size], self._head[size:]
        data += self._file.read(size - len(data))
        self.position += len(data)
        return data


def _unzstd(file: BinaryIO) -> Iterator[bytes]:
    """Raises EOFError at a cut end, which zstandard's own reader would take for the real one."""
    decompressor, frame = zstandard.ZstdDecompressor(), None
    while data := file.read(_ZSTD_READ_BYTES):
        while data:
            frame = frame or decompressor.decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError


class LogFile:
    """A context manager. `chunks` gives the log's bytes as powermetrics wrote them."""

    def __init__(self, path: Path) -> None:
        self.name = "Standard input" if path == STANDARD_INPUT else str(path)
        self.warnings: list[Notice] = []
        self._path = path
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            file = (
                self._standard_input() if self._path == STANDARD_INPUT else stack.enter_context(self._open())
            )
            status = os.fstat(file.fileno())
            #: Of the file as stored. None for a pipe.
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
            self._source, self._start = file, file.tell() if self.size else 0
            self._head = file.read(8)
            self._file = _Rewound(self._head, file)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def position(self) -> int:
        return self._file.position

    @property
    def is_plain_file(self) -> bool:
        return bool(self.size) and not self._head.startswith((_GZIP, *_ZSTD))

    def again(self, size: int) -> Chunks:
        """A plain file's first `size` bytes once more. powermetrics may have added to it since."""
        self._source.seek(self._start)
        while chunk := self._source.read(min(size, CHUNK_BYTES)):
            size -= len(chunk)
            yield chunk

    def chunks(self) -> Chunks:
        with closing(self._unpacked()) as chunks:
            for first in islice(chunks, 1):
                if problem := _why_unread(first):
                    raise CorewattError(f"{self.name} {problem}.")
                yield first
            yield from chunks

    def _unpacked(self) -> Chunks:
        held: list[bytes] = []
        size = 0
        try:
            for piece in self._pieces():
                held.append(piece)
                size += len(piece)
                if size >= CHUNK_BYTES:
                    yield b"".join(held)
                    held, size = [], 0
        except EOFError:
            message = "The compressed file is cut off. What can be unpacked before the cut is read."
            self.warnings.append(Notice("truncated-archive", message))
        except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
            raise CorewattError(
                f"{self.name} cannot be decompressed ({error}). Copy it again, or unpack what you can with "
                "`gzip -dc` or `zstd -dc` and import that."
            ) from error
        if size:
            yield b"".join(held)

    def _pieces(self) -> Iterator[bytes]:
        source: Any = self._file
        if self._head.startswith(_ZSTD):
            return _unzstd(source)
        # read1 hands over what it has before it meets a cut end.
        read = gzip.GzipFile(fileobj=source, mode="rb").read1 if self._head.startswith(_GZIP) else source.read
        return iter(lambda: read(CHUNK_BYTES), b"")

    def _standard_input(self) -> BinaryIO:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("`-` reads the log from standard input, but nothing is piped in. Name the file.")
        return sys.stdin.buffer

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb")
        except FileNotFoundError:
            raise CorewattError(f"{self.name} does not exist. Check the path.") from None
        except IsADirectoryError:
            raise CorewattError(
                f"{self.name} is a folder, not a log. Name a powermetrics log file."
            ) from None
        except OSError as error:
            raise CorewattError(
                f"{self.name} cannot be read: {error.strerror}. Check the path and its permissions."
            ) from None


class EmptyLogError(NotALogError):
    """A log of no bytes, which must not stop a batch."""


def scan_log(path: Path, tables: Tables, columns: ColumnChoice = None) -> Manifest:
    """Build the tables of a raw log. Nothing is written but `tables`."""
    with LogFile(path) as log:
        return _read(log, None, [], tables, unreported, read_columns(columns))


def import_log(
    path: Path,
    output: Path,
    *,
    run: Mapping[str, object] | None = None,
    columns: ColumnChoice = None,
    force: bool = False,
    progress: OnStage = unreported,
) -> Manifest:
    """Make a recording of a log; `-` is standard input. `run` says what was running, as columns of `runs`.

    Until the whole log has been read, `output` stays as it was.
    """
    outputs.check_recording(output, force)
    outputs.protect_inputs(output, [path])
    with outputs.new_recording(output, force, [path]) as draft, LogFile(path) as log:
        stream = raw.stream_path(draft, 0)
        stream.parent.mkdir(parents=True)
        noted = [events.declared(**run)] if run else []
        with stream.open("x+b") as kept:
            manifest = _read(log, kept, noted, FolderTables(draft), progress, read_columns(columns))
        if log.size is None:
            outputs.protect_piped_input(output, manifest.id)
        writer = event_file.EventWriter(draft)
        for event in noted:
            writer.write(event)
        writer.close()
        manifest = checksums.sealed(draft, manifest)
        manifest.write(draft)
    return manifest


def _read(
    log: LogFile,
    kept: BinaryIO | None,
    noted: list[events.Event],
    tables: Tables,
    progress: OnStage,
    columns: Mapping[str, str],
) -> Manifest:
    """Build the tables, compress the log into `kept`, and add to the events `noted`."""
    if log.is_plain_file:
        source, recording_id, size = _fingerprint(log, log.chunks(), progress, columns)
        chunks = log.again(size) if kept is None else _compressed(log.again(size), kept)
    else:
        kept = io.BytesIO() if kept is None else kept
        with closing(_compressed(log.chunks(), kept)) as copied:
            source, recording_id, size = _fingerprint(log, copied, progress, columns)
        kept.seek(0)
        chunks = _decompressed(kept)
    noted += map(events.warning, log.warnings)
    if columns and source is power_table.POWER_TABLE:
        # Without them, the tables could not be built again.
        noted.append({"event": "columns", "columns": dict(columns)})

    reader = registry.reader_for(source.name, columns)
    blank = Manifest(recording_id, source.name, status="complete", corewatt_version=installation.version())
    try:
        with closing(chunks):
            streams = {0: _reported(chunks, size, progress)}
            manifest = build(reader, streams, read_noted(noted), blank, tables)
    except CorewattError as error:
        raise type(error)(f"{log.name}: {error}") from error
    if not reader.findings().recognised:
        raise NotALogError(
            f"{log.name} is not a powermetrics log: it has no sample, as text or as a plist. "
            "Make one with `sudo powermetrics -i 100 -n 50 -o log.txt`. For a table of power against time, "
            "name its columns with --columns time=NAME,power=NAME."
        )
    return manifest


def _fingerprint(
    log: LogFile, chunks: Iterable[bytes], progress: OnStage, columns: Mapping[str, str]
) -> tuple[Source, str, int]:
    """The log's source, its hash and its length."""
    # A powermetrics log may begin with anything, such as a shell's prompt.
    source = powermetrics.IMPORTED
    digest = xxhash.xxh3_128()
    size = unmarked = 0
    for chunk in chunks:
        if not size:
            if columns and power_table.may_be_one(chunk, columns):
                source = power_table.POWER_TABLE
            source = next((each for each in registry.recognising(chunk) if each.imported), source)
        # The scanner holds the exact limit. This spares reading an endless input before it can.
        unmarked += len(chunk)
        if unmarked > _UNSEARCHED_BYTES and (
            powermetrics.has_a_sample(chunk) or powermetrics.SAMPLE_KEY in chunk
        ):
            unmarked = 0
        if source is powermetrics.IMPORTED and unmarked > MAX_SAMPLE_BYTES + 2 * _UNSEARCHED_BYTES:
            raise CorewattError(f"{log.name}: {TOO_LARGE}")
        digest.update(chunk)
        size += len(chunk)
        progress("Reading", log.position, log.size)
    if not size and log.warnings:
        raise CorewattError(f"{log.name} is cut off before anything that can be unpacked. Copy it again.")
    if not size:
        raise EmptyLogError(f"{log.name} is empty. Check that powermetrics ran: it needs sudo.")
    return source, digest.hexdigest(), size


def _compressed(chunks: Iterable[bytes], kept: BinaryIO) -> Chunks:
    """Pass the chunks on, while another thread compresses them into `kept`."""
    # A frame for each chunk: as one stream, zstd would first copy every byte.
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for chunk in chunks:
            pending.append(pool.submit(compressor.compress, chunk))
            if len(pending) > _CHUNKS_IN_FLIGHT:
                kept.write(pending.popleft().result())
            yield chunk
    kept.writelines(each.result() for each in pending)


def _decompressed(kept: BinaryIO) -> Chunks:
    reader = zstandard.ZstdDecompressor().stream_reader(kept, read_across_frames=True, closefd=False)
    while chunk := reader.read(CHUNK_BYTES):
        yield chunk


def _reported(chunks: Iterable[bytes], size: int, progress: OnStage) -> Iterator[bytes]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        progress("Parsing", done, size)
