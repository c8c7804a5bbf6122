"""`compress`: the threads take a file's blocks in turn, compress each with zstd and write it out."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import zstandard

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.loads.workloads import Tally, Workload, compression_report, passes
from corewatt.collector.loads.workloads.inputs import BLOCK_BYTES, BlockReader, nameless_file, open_input

LEVEL = 3


class Compress(Workload):
    variant = "zstd"

    def __init__(self, spec: LoadSpec, clear_up: ExitStack) -> None:
        self.thread_count, self._to_volume = spec.threads, "dir" in spec.options
        self._input, self._size = open_input(spec, clear_up)
        self._output = nameless_file(spec, clear_up).fileno()
        self._offsets = (at for _ in range(passes(spec)) for at in range(0, self._size, BLOCK_BYTES))
        self._written = 0
        self._turn = threading.Lock()

    def steps(self, tally: Tally) -> Iterator[None]:
        compressor = zstandard.ZstdCompressor(level=LEVEL)
        reader = BlockReader(self._input)
        yield
        while (offset := self._next_block()) is not None:
            block = reader.read(offset)
            frame = compressor.compress(block)
            tally.output_bytes += os.pwrite(self._output, frame, self._room_for(len(frame)))
            tally.bytes += len(block)
            yield

    def settle(self) -> None:
        if self._to_volume:
            os.fsync(self._output)

    def _next_block(self) -> int | None:
        with self._turn:
            offset = next(self._offsets, None)
            if offset == 0:  # Each pass writes over the last, so a long load does not fill the disk.
                self._written = 0
            return offset

    def _room_for(self, size: int) -> int:
        with self._turn:
            self._written += size
            return self._written - size

    def report(self, tallies: list[Tally]) -> dict[str, Any]:
        return compression_report(tallies, self._size)
