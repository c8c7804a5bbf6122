"""Cutting powermetrics' output into samples, without parsing it."""

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.instant import Instant

MAX_SAMPLE_BYTES = 64 << 20

_PLIST_END = b"</plist>"
_TEXT_START = b"*** Sampled system activity"
_BETWEEN_PLISTS = b"\0\r\n"

#: A sample's bytes, and when the first of them arrived.
Sample = tuple[bytes, Instant]


class Framer:
    """corewatt asks for plists, but a wrapper around powermetrics may give text all the same."""

    def __init__(self) -> None:
        self.count = 0
        self.is_text = False
        self._held = bytearray()
        self._began: Instant | None = None

    @property
    def within_sample(self) -> bool:
        return self._began is not None

    def add(self, data: bytes, arrived: Instant) -> list[Sample]:
        """The samples that `data` completes."""
        old = len(self._held)
        self._held += data
        if not (self.count or self.is_text) and self._find(_TEXT_START, old) >= 0:
            self.is_text, self._began = True, None
        samples = self._texts(old, arrived) if self.is_text else self._plists(old, arrived)
        if len(self._held) > MAX_SAMPLE_BYTES:
            self._held.clear()
            raise CorewattError(
                "powermetrics wrote more than 64 MiB, the limit for one sample, without ending a sample. "
                "Check the program after --powermetrics."
            )
        return samples

    def pause(self) -> list[Sample]:
        """The output has paused. Text marks no end to a sample, so this stands for one."""
        if (
            self.is_text
            and self._began
            and (end := self._held.rfind(b"\n") + 1) > self._held.find(_TEXT_START)
        ):
            return [self._take(end, self._began)]
        return []

    def rest(self) -> bytes:
        """What came after the last whole sample."""
        return bytes(self._held)

    def _plists(self, old: int, arrived: Instant) -> list[Sample]:
        """The NUL that separates two may come with either, so it times neither."""
        samples = []
        while (end := self._find(_PLIST_END, old)) >= 0:
            end += len(_PLIST_END)
            samples.append(self._take(end + self._held.startswith(b"\n", end), self._began or arrived))
            old = 0
        if self._began is None and self._held[old:].strip(_BETWEEN_PLISTS):
            self._began = arrived
        return samples

    def _texts(self, old: int, arrived: Instant) -> list[Sample]:
        samples = []
        while (start := self._find(_TEXT_START, old)) >= 0:
            if self._began:
                samples.append(self._take(start, self._began))
                start = 0
            self._began, old = arrived, start + len(_TEXT_START)
        return samples

    def _find(self, marker: bytes, old: int) -> int:
        """The first `marker` that does not lie wholly within the `old` bytes, which have been searched."""
        return self._held.find(marker, max(old - len(marker) + 1, 0))

    def _take(self, end: int, began: Instant) -> Sample:
        data = bytes(self._held[:end])
        del self._held[:end]
        self._began = None
        self.count += 1
        return data, began
