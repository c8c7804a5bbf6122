"""The source `powermetrics+ioreport`: as each sample of powermetrics arrives, IOReport is read too.

The reading goes into the same raw log, on a line of its own just before the sample.
"""

from contextlib import suppress

from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.instant import Instant
from corewatt.collector.sources.ioreport.notices import UNPROVEN_BESIDE
from corewatt.collector.sources.ioreport.process import PATIENCE_S, SamplerProcess
from corewatt.collector.sources.machine import Sink
from corewatt.collector.sources.powermetrics.machine import PowermetricsMachine

#: A sample of powermetrics is held no longer than this for its reading, nor longer than half an interval.
_LONGEST_WAIT_S = 0.1


class BesideMachine(PowermetricsMachine):
    source = "powermetrics+ioreport"
    gives_running_totals = True
    _readings: "_WithReadings | None" = None

    def start(self, sink: Sink, interval_s: float) -> None:
        self._readings = _WithReadings(sink, interval_s)
        self._readings.start()
        super().start(self._readings, interval_s)

    def stop(self) -> None:
        readings, self._readings = self._readings, None
        try:
            super().stop()
        finally:
            if readings:
                readings.stop()


class _WithReadings:
    """A sink that adds a reading to each sample. Whatever becomes of the sampler, the samples go through."""

    def __init__(self, sink: Sink, interval_s: float) -> None:
        self._sink, self._interval_s = sink, interval_s
        self.flush, self.warn = sink.flush, sink.warn
        self._sampler: SamplerProcess | None = None
        self._failed = False
        #: Samples since a request that is still unanswered.
        self._waited = 0

    def start(self) -> None:
        try:
            self._sampler = SamplerProcess(self._interval_s, on_request=True)
            header = self._sampler.line()
            # It was taken before powermetrics began, so no sample starts there.
            self._sampler.line()
        except CorewattError as error:
            self._give_up(str(error))
        else:
            self.warn(UNPROVEN_BESIDE)
            self._sink.feed(b"\n" + header, None)

    def feed(self, data: bytes, sample_began: Instant | None) -> None:
        reading = None
        if sample_began is not None and self._sampler and not self._failed:
            try:
                reading = self._reading(self._sampler)
            except CorewattError as error:
                self._give_up(str(error))
        self._sink.feed(b"\n" + reading + data if reading else data, sample_began)

    def _reading(self, sampler: SamplerProcess) -> bytes | None:
        # A late answer belongs to no sample.
        if self._waited and not sampler.line_within(0):
            if self._waited * self._interval_s > PATIENCE_S:
                raise CorewattError("IOReport stopped answering.")
            self._waited += 1
            return None
        sampler.request()
        reading = sampler.line_within(min(self._interval_s / 2, _LONGEST_WAIT_S))
        self._waited = 0 if reading else 1
        return reading

    def _give_up(self, why: str) -> None:
        self._failed = True
        message = f"IOReport failed, and powermetrics records on alone. {why}"
        self.warn(Notice("ioreport-failed", message))

    def stop(self) -> None:
        if self._sampler:
            with suppress(CorewattError):
                self._sampler.stop()
