"""The bytes that are written."""

import mmap

import numpy as np

CHUNK_BYTES = 16 << 20
_BLOCK_BYTES = 4096


class Payload:
    """Random bytes that a drive or file system can neither compress nor deduplicate.

    Making them all anew would be slower than a fast drive and would let it rest. So each block that is
    handed out gets a new random stamp, which takes microseconds.
    """

    def __init__(self) -> None:
        # Never seeded: a second run must not repeat the blocks of the first.
        self._chance = np.random.default_rng()
        # A mapping starts on a page, as I/O past the cache requires.
        self._memory = memoryview(mmap.mmap(-1, CHUNK_BYTES))
        words = np.frombuffer(self._memory, np.uint64)
        words[:] = self._chance.bit_generator.random_raw(len(words))
        self._stamps = words[:: _BLOCK_BYTES // 8]
        self.read_buffer = memoryview(mmap.mmap(-1, CHUNK_BYTES))
        # Touched now, so that no read is timed with its page faults.
        self.read_buffer[:] = self._memory

    def fresh(self, size: int) -> memoryview:
        """Up to a chunk of bytes, valid until the next call."""
        blocks = -(-min(size, CHUNK_BYTES) // _BLOCK_BYTES)
        self._stamps[:blocks] = self._chance.bit_generator.random_raw(blocks)
        return self._memory[:size]
