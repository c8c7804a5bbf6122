"""The running sampler, and its output as whole lines."""

import os
import platform
import selectors
import time
from collections.abc import Callable

from corewatt.collector.model import installation
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.sources.powermetrics.machine import Selector
from corewatt.collector.system import macos
from corewatt.collector.system.child import Child

#: A line this much later than it is due is not coming.
PATIENCE_S = 10.0
_TICK_S = 0.2
_READ_BYTES = 1 << 16
_REMEDY = "Leave --source out to record with powermetrics alone."


def require_macos() -> None:
    if not macos.IS_MAC:
        raise CorewattError(
            f"The source ioreport reads IOReport, which only macOS has, and this is {platform.system()}. "
            "Leave --source out, or use --source simulate:m4-pro."
        )


class SamplerProcess:
    """It ends by itself when its input does, so it cannot outlive corewatt."""

    def __init__(self, interval_s: float, *, on_request: bool = False) -> None:
        require_macos()
        command = [str(installation.native_file("ioreport-sampler")), str(round(interval_s * 1000))]
        self._child = Child([*command, "energy"] if on_request else command, through_sudo=False)
        self._pipe = Selector()
        self._pipe.register(self._child.output, selectors.EVENT_READ)
        self._unread = b""
        self._stopping = False

    def request(self) -> None:
        try:
            self._child.input.write(b"\n")
        except BrokenPipeError:
            raise self._ended() from None

    def line_within(self, seconds: float) -> bytes | None:
        deadline = time.monotonic() + seconds
        while b"\n" not in self._unread:
            if not self._pipe.select(max(deadline - time.monotonic(), 0)):
                return None
            if not (data := os.read(self._child.output.fileno(), _READ_BYTES)):
                raise self._ended()
            self._unread += data
        line, newline, self._unread = self._unread.partition(b"\n")
        return line + newline

    def line(self, due_in_s: float = 0.0, when_overdue: Callable[[], None] = lambda: None) -> bytes:
        # Counted in short waits, not by the clock, so that time spent suspended is not held against it.
        for tick in range(1, round((due_in_s + PATIENCE_S) / _TICK_S) + 1):
            if line := self.line_within(_TICK_S):
                return line
            if self._stopping:
                raise self._ended()
            if tick * _TICK_S > due_in_s:
                when_overdue()
        raise CorewattError(f"IOReport gave no answer in {due_in_s + PATIENCE_S:.0f} s. {_REMEDY}")

    def _ended(self) -> CorewattError:
        how, said = self._child.how_it_ended(), " / ".join(self._child.said().splitlines())
        quoted = f' It said: "{said}".' if said else ""
        return CorewattError(f"The IOReport sampler {how}.{quoted} {_REMEDY}")

    def stop(self, after_asking: Callable[[], None] = lambda: None) -> None:
        """`after_asking` runs while its output can still be read."""
        self._stopping = True
        self._child.stop(after_asking)
