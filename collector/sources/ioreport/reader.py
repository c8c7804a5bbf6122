"""Reads the sampler's lines. A sample is the difference between two readings that follow each other."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.stream import Batch, Findings
from corewatt.collector.sources.ioreport.chip import Chip
from corewatt.collector.sources.ioreport.lines import MISSHAPEN, Header, Reading, Windows
from corewatt.collector.sources.ioreport.notices import IF_STALE, UNPROVEN
from corewatt.collector.sources.ioreport.power import Meters, Staleness
from corewatt.collector.sources.ioreport.tables import batch_of
from corewatt.collector.sources.linux.reader import whole_lines

_BATCH_SAMPLES = 512


class Named(NamedTuple):
    """A stream's header, and what corewatt makes of it."""

    header: Header
    chip: Chip
    meters: Meters


class Decoder:
    """Takes one stream's lines in turn."""

    def __init__(self) -> None:
        self.named: Named | None = None
        self.damaged = 0

    def decode(self, line: bytes) -> Reading | None:
        """None for the header, and for a damaged line."""
        try:
            stored = json.loads(line)
            if self.named:
                return self.named.header.reading(stored)
            chip = Chip(header := Header(stored))
            self.named = Named(header, chip, Meters(header, chip))
        except MISSHAPEN:
            self.damaged += 1
        return None


def follows(earlier: Reading, later: Reading) -> bool:
    return later.number == earlier.number + 1 and later.uptime_s > earlier.uptime_s


class _Sample(NamedTuple):
    offset: int
    after_gap: bool
    readings: tuple[Reading, Reading]


class IOReportReader:
    def __init__(self) -> None:
        self._named: Named | None = None
        self._staleness = Staleness(IF_STALE)
        self._damaged = 0

    def read(self, chunks: Iterable[bytes], first_sample: int) -> Iterator[Batch]:
        decoder = Decoder()
        samples = _samples(decoder, chunks)
        while (some := list(islice(samples, _BATCH_SAMPLES))) and decoder.named:
            header, chip, meters = decoder.named
            offsets, after_gap, pairs = zip(*some, strict=True)
            numbers = first_sample + np.arange(len(some))
            batch = batch_of(Windows.between(header, pairs), numbers, chip, meters, self._staleness)
            batch["samples"] |= {"offset": np.array(offsets), "after_gap": np.array(after_gap)}
            yield batch
            first_sample += len(some)
        self._named = decoder.named or self._named
        self._damaged += decoder.damaged

    def findings(self) -> Findings:
        warnings = [UNPROVEN, *self._staleness.warnings()]
        if self._damaged:
            message = f"Damaged lines of the raw log, left out: {self._damaged:,}."
            warnings.append(Notice("lost-samples", message))
        if self._named is None:
            return Findings(warnings=warnings)
        _, chip, meters = self._named
        return Findings(clusters=chip.clusters, warnings=[*warnings, *chip.warnings(), *meters.warnings()])


def _samples(decoder: Decoder, chunks: Iterable[bytes]) -> Iterator[_Sample]:
    earlier, after_gap = None, False
    for offset, line in whole_lines(chunks):
        if reading := decoder.decode(line):
            if earlier and follows(earlier, reading):
                yield _Sample(offset, after_gap, (earlier, reading))
                after_gap = False
            else:
                after_gap = earlier is not None
            earlier = reading
