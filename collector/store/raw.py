"""`raw/NNN.zst`: a source's exact bytes, one file for each process, in independent zstd frames."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import xxhash
import zstandard

from corewatt.collector.model.errors import CorewattError

_CHUNK_BYTES = 4 << 20
_READ_BYTES = 1 << 16


def stream_path(folder: Path, stream: int) -> Path:
    return folder / "raw" / f"{stream:03d}.zst"


def stream_paths(folder: Path) -> dict[int, Path]:
    found = {int(path.stem): path for path in (folder / "raw").glob("*.zst") if path.stem.isdecimal()}
    return dict(sorted(found.items()))


class RawWriter:
    """Appends whole frames, so that a kill loses only what was not yet handed over."""

    def __init__(self, folder: Path, stream: int) -> None:
        path = stream_path(folder, stream)
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("xb")
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)

    def write_frame(self, data: bytes | bytearray | memoryview) -> None:
        self._file.write(self._compressor.compress(data))
        self._file.flush()

    def close(self) -> None:
        # Each frame was flushed, so only a write that has already been reported can fail here.
        with suppress(OSError):
            self._file.close()


class StoredStream:
    """A stream's bytes in chunks, as far as they are sound. Afterwards, `fault` says why they ended early."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self.fault: Literal["is cut short", "is damaged"] | None = None

    def __iter__(self) -> Iterator[bytes]:
        self.size, self.fault = 0, None
        chunk = bytearray()
        for frame in self._frames():
            self.size += len(frame)
            chunk += frame
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)

    def _frames(self) -> Iterator[bytes]:
        """A frame is held back until its checksum is verified. One that was cut off gives what it can."""
        decompressor = zstandard.ZstdDecompressor()
        frame, held = None, list[bytes]()
        with self.path.open("rb") as file:
            data = b""
            while data := data or file.read(_READ_BYTES):
                frame = frame or decompressor.decompressobj()
                try:
                    held.append(frame.decompress(data))
                except zstandard.ZstdError:
                    self.fault = "is damaged"
                    return
                data = b""
                if frame.eof:
                    yield b"".join(held)
                    data, frame, held = frame.unused_data, None, []
        if frame:
            self.fault = "is cut short"
            yield b"".join(held)


def read_stream(path: Path) -> Iterator[bytes]:
    """The stream's bytes in chunks, for a caller that cannot do with only a part of them."""
    stream = StoredStream(path)
    yield from stream
    if stream.fault == "is damaged":
        raise CorewattError(f"{path} is damaged. Restore it from a copy.")


def fingerprint(path: Path) -> str:
    """The id that an import of the stream's bytes would have."""
    digest = xxhash.xxh3_128()
    for chunk in StoredStream(path):
        digest.update(chunk)
    return digest.hexdigest()
