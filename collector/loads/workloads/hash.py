"""`hash`: SHA-256 cannot be divided, so each thread streams the whole file."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.loads.workloads import Tally, Workload, passes
from corewatt.collector.loads.workloads.inputs import BLOCK_BYTES, BlockReader, open_input


class Hash(Workload):
    variant = "sha256"

    def __init__(self, spec: LoadSpec, clear_up: ExitStack) -> None:
        self._spec, self.thread_count = spec, spec.threads
        self._input, self._size = open_input(spec, clear_up)

    def steps(self, tally: Tally) -> Iterator[None]:
        tally.loops, reader = 0, BlockReader(self._input)
        for _ in range(passes(self._spec)):
            digest = hashlib.sha256()
            for offset in range(0, self._size, BLOCK_BYTES):
                yield
                block = reader.read(offset)
                digest.update(block)
                tally.bytes += len(block)
            tally.loops += 1
            tally.checksum = digest.hexdigest()

    def report(self, tallies: list[Tally]) -> dict[str, Any]:
        return {"bytes": sum(tally.bytes for tally in tallies), "details": {"input_bytes": self._size}}
