"""The source `ioreport`: one long-lived process, whose lines are passed on unparsed."""

import re
import threading
from pathlib import Path

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.instant import Instant
from corewatt.collector.sources.ioreport.notices import UNPROVEN
from corewatt.collector.sources.ioreport.process import SamplerProcess, require_macos
from corewatt.collector.sources.machine import Sink
from corewatt.collector.sources.native import NativeMachine
from corewatt.collector.system import clock

_UPTIME = re.compile(rb'"uptime_ns":(\d+)')


class IOReportMachine(NativeMachine):
    source = "ioreport"
    gives_running_totals = True

    def __init__(self, askpass: Path | None = None) -> None:
        require_macos()
        super().__init__(askpass)
        self._sampler: SamplerProcess | None = None
        self._reader: threading.Thread | None = None

    def start(self, sink: Sink, interval_s: float) -> None:
        super().start(sink, interval_s)
        self._sampler = sampler = SamplerProcess(interval_s)
        header = sampler.line()
        if b"CPU Core Performance States" not in header:
            raise CorewattError(
                "IOReport reports nothing about the cores, which is what happens in a virtual machine and on "
                "an Intel Mac. Record on Apple silicon, or use --source none for timings alone."
            )
        sink.warn(UNPROVEN)
        sink.feed(header + sampler.line(), None)
        _pass_on(sampler.line(interval_s), sink)
        self._reader = self.in_background(lambda: self._drain(sampler, sink, interval_s))

    def _drain(self, sampler: SamplerProcess, sink: Sink, interval_s: float) -> None:
        while True:
            try:
                line = sampler.line(interval_s, when_overdue=sink.flush)
            except CorewattError:
                if self._sampler is None:
                    return
                raise
            _pass_on(line, sink)

    def stop(self) -> None:
        sampler, self._sampler = self._sampler, None
        reader, self._reader = self._reader, None
        try:
            if sampler:
                sampler.stop(reader.join if reader else lambda: None)
        finally:
            super().stop()


def _pass_on(reading: bytes, sink: Sink) -> None:
    """A reading says when it was taken, so the time that it took to arrive does not shift the samples."""
    now, taken = clock.now(), _UPTIME.search(reading)
    late_ns = max(now.uptime_ns - int(taken[1]), 0) if taken else 0
    sink.feed(reading, Instant(*(each - late_ns for each in now)))
