"""Cutting powermetrics' plist stream into samples, without parsing it."""

from corewatt.collector.clock import Instant
from corewatt.collector.errors import CorewattError

MAX_SAMPLE_BYTES = 64 << 20

_END = b"</plist>"
_BETWEEN_SAMPLES = b"\0\r\n"


class Framer:
    """A sample ends at `</plist>`. The NUL that separates two may come with either, so it times neither."""

    def __init__(self) -> None:
        self.count = 0
        self._held = bytearray()
        self._began: Instant | None = None

    @property
    def within_sample(self) -> bool:
        return self._began is not None

    def add(self, data: bytes, arrived: Instant) -> list[tuple[bytes, Instant]]:
        """The samples that `data` completes, each with the arrival of its first byte."""
        searched = max(len(self._held) - len(_END), 0)
        self._held += data
        samples = []
        while (end := self._held.find(_END, searched)) >= 0:
            end += len(_END)
            end += self._held.startswith(b"\n", end)
            samples.append((bytes(self._held[:end]), self._began or arrived))
            del self._held[:end]
            self._began, searched = None, 0
        if self._began is None and self._held[searched:].strip(_BETWEEN_SAMPLES):
            self._began = arrived
        if len(self._held) > MAX_SAMPLE_BYTES:
            self._held.clear()
            raise CorewattError(
                "powermetrics wrote more than 64 MiB, the limit for one sample, without ending a plist. "
                "Check the program after --powermetrics."
            )
        self.count += len(samples)
        return samples

    def rest(self) -> bytes:
        """What came after the last whole sample."""
        return bytes(self._held)
