"""What a storage test will write."""

import math
import random
from dataclasses import dataclass

from corewatt.collector.model.errors import UsageError

KB, MB, GB = 10**3, 10**6, 10**9
#: Apple silicon's page. Only whole pages go past the cache.
PAGE_BYTES = 16384
MAX_FILES = 10_000
#: In the order in which they run: each leaves a drive's write cache fuller than the one before.
TESTS = ("probe", "speed", "task", "sustained")
POLICIES = ("important", "standard", "utility", "throttle", "passive")

PROBE_LARGE_BYTES = 50 * MB
PROBE_SMALL_FILES, PROBE_SMALL_BYTES = 500, 4096
STUDY_TASK_BYTES, STUDY_SUSTAINED_BYTES = 15_517 * MB, 100 * GB
#: What the study found that a write cache needs before a repeat.
CACHE_REST_S = 240

_STRETCHES = 200
_SHORTEST_STRETCH_BYTES = 1 << 20


@dataclass(frozen=True)
class Settings:
    tests: tuple[str, ...]
    #: Of the speed test's files.
    file_sizes: tuple[int, ...] = ()
    sustained_bytes: int = 0
    task_bytes: int = 0
    policy: str | None = None
    #: `drive` also empties the drive's own buffer, on macOS; `system` only hands the data over.
    flush: str = "drive"
    repeats: int = 1
    rest_s: float = 0.0
    together: bool = False
    seed: int = 0

    def sizes(self, test: str) -> list[int]:
        """The files that one test writes on one volume."""
        if test == "probe":
            return [whole_pages(PROBE_LARGE_BYTES), *[PROBE_SMALL_BYTES] * PROBE_SMALL_FILES]
        if test == "task":
            # Its input, and an output that is no larger.
            return [self.task_bytes] * 2
        if test == "sustained":
            stretch = whole_pages(max(self.sustained_bytes / _STRETCHES, _SHORTEST_STRETCH_BYTES))
            return [stretch] * max(round(self.sustained_bytes / stretch), 1)
        return list(self.file_sizes)

    @property
    def peak_bytes(self) -> int:
        """The most that one volume holds at a time: each test's files go before the next starts."""
        return max(sum(self.sizes(test)) for test in self.tests)

    @property
    def written_bytes(self) -> int:
        return self.repeats * sum(sum(self.sizes(test)) for test in self.tests)

    def describe(self, test: str) -> str:
        sizes = self.sizes(test)
        total = size_text(sum(sizes))
        if test == "probe":
            return (
                f"write one file of {size_text(PROBE_LARGE_BYTES)}, then {PROBE_SMALL_FILES} of 4 KB at once"
            )
        if test == "task":
            return f"write {size_text(self.task_bytes)}, compress it on every core and write the result"
        if test == "sustained":
            return f"write {total} without a pause"
        span = f"{size_text(min(sizes))} to {size_text(max(sizes))}"
        return f"write, then read, {len(sizes)} files of {span} ({total})"


def whole_pages(size: float) -> int:
    return max(round(size / PAGE_BYTES), 1) * PAGE_BYTES


def random_sizes(count: int, smallest: int, largest: int, seed: int) -> tuple[int, ...]:
    """One size from each of `count` equal parts of the logarithmic range, so the total varies little."""
    if smallest > largest:
        raise UsageError(
            f"The smallest file, {size_text(smallest)}, is larger than the largest, {size_text(largest)}. "
            "Set both --smallest and --largest."
        )
    chance, span = random.Random(seed), math.log(largest / smallest)
    return tuple(whole_pages(smallest * math.exp(span * (n + chance.random()) / count)) for n in range(count))


def study_sizes() -> tuple[int, ...]:
    """160 files of 2 MB to 2 GB, 53 GB in all."""
    megabytes = [step * decade for decade in (1, 10, 100) for step in (2, 4, 6, 8, 10)] + [2000]
    return tuple(whole_pages(size * MB) for size in megabytes) * 10


def size_text(size: float) -> str:
    for unit, scale in (("TB", 1000 * GB), ("GB", GB), ("MB", MB), ("KB", KB)):
        if size >= 0.9995 * scale:
            return f"{size / scale:.3g} {unit}" if size < 999.5 * scale else f"{size / scale:,.0f} {unit}"
    return f"{size:.0f} bytes"
