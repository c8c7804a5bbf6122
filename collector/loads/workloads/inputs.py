"""The file that `compress` and `hash` read: the user's, or a generated one."""

import fcntl
import mmap
import os
import random
import sys
import tempfile
from contextlib import ExitStack
from itertools import accumulate
from typing import IO

from corewatt.collector.loads.checks import given_file, scratch_folder
from corewatt.collector.loads.spec import LoadSpec

BLOCK_BYTES = 1 << 20
#: The generated text repeats after this much, which is further than zstd or aa look back here.
_TEXT_BYTES = 4 << 20


class BlockReader:
    """One thread's reads. Past the cache, macOS is slow unless the memory starts on a page."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._buffer = memoryview(mmap.mmap(-1, BLOCK_BYTES))

    def read(self, offset: int) -> memoryview:
        """The block is valid until the next call."""
        return self._buffer[: os.preadv(self._descriptor, [self._buffer], offset)]


def open_input(spec: LoadSpec, clear_up: ExitStack) -> tuple[int, int]:
    """A file descriptor and the file's size."""
    path = given_file(spec)
    file = clear_up.enter_context(path.open("rb")) if path else nameless_file(spec, clear_up)
    if not path:
        generate(spec, file)
    return file.fileno(), os.fstat(file.fileno()).st_size


def nameless_file(spec: LoadSpec, clear_up: ExitStack) -> IO[bytes]:
    """The system removes it however this process ends."""
    return clear_up.enter_context(tempfile.TemporaryFile(dir=scratch_folder(spec)))


def generate(spec: LoadSpec, file: IO[bytes]) -> None:
    """Write made-up words, the same every time. With `dir=`, reading them back must reach that volume."""
    size, uncached = spec.size_bytes or 0, "dir" in spec.options
    if sys.platform == "darwin":
        fcntl.fcntl(file, fcntl.F_NOCACHE, int(uncached))
    text = _words(min(size, _TEXT_BYTES))
    for offset in range(0, size, len(text)):
        file.write(text[: size - offset])
    file.flush()
    os.fsync(file.fileno())  # Or the system would write it out while the load is being timed.
    if sys.platform == "linux" and uncached:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _words(size: int) -> bytes:
    """Word frequencies fall with rank, as in prose, so it compresses about as prose does."""
    chance = random.Random(0)
    vocabulary = [bytes(chance.choices(range(97, 123), k=3 + rank % 8)) for rank in range(8192)]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    text = bytearray()
    while len(text) < size:
        text += b" ".join(chance.choices(vocabulary, cum_weights=weights, k=1000)) + b"\n"
    return bytes(text[:size])
