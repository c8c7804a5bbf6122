"""`raw/NNN.zst`: a source's exact bytes, one file for each process, in independent zstd frames."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import zstandard

from corewatt.collector.errors import CorewattError

READ_BYTES = 4 << 20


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


def read_stream(path: Path) -> Iterator[bytes]:
    """The stream's bytes in chunks. A last frame that was cut off gives what it can."""
    with path.open("rb") as file:
        reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        try:
            while chunk := reader.read(READ_BYTES):
                yield chunk
        except zstandard.ZstdError as error:
            raise CorewattError(
                f"{path} is damaged ({error}). Restore it from a copy, or save what precedes the damage "
                "with `zstd -dc` and import that."
            ) from error
