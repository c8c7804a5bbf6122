"""Records a machine's telemetry and what ran on it."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

from corewatt.collector.clock import Instant
from corewatt.collector.errors import Notice
from corewatt.collector.loads.results import RunResult
from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.machine import Machine
from corewatt.collector.store import events, folder, raw
from corewatt.collector.store.manifest import Manifest
from corewatt.collector.store.tables import FolderTables


class Recorder:
    """A context manager: telemetry flows from entry to exit, and exit publishes the tables."""

    def __init__(
        self,
        path: Path,
        machine: Machine,
        *,
        interval_s: float = 0.1,
        force: bool = False,
        resume: bool = False,
        recording_id: str | None = None,
    ) -> None:
        self.path, self.machine, self.interval_s = path, machine, interval_s
        self._force, self._resume = force, resume
        self._id = recording_id or uuid.uuid4().hex
        self._stack = ExitStack()
        self._writing = threading.Lock()
        self._pending = bytearray()
        self._arrivals: list[tuple[int, Instant]] = []
        self._offset = 0

    def __enter__(self) -> Self:
        if self._resume:
            self.manifest = replace(Manifest.read(self.path), status="recording")
        else:
            folder.create(self.path, self._force)
            self.manifest = Manifest(
                self._id,
                self.machine.source,
                self.machine.simulated,
                machine=self.machine.describe(),
                interval_s=self.interval_s,
            )
        self._stack.enter_context(folder.locked(self.path))
        self.manifest.write(self.path)
        self._stream = max(raw.stream_paths(self.path), default=-1) + 1
        self._raw = raw.RawWriter(self.path, self._stream)
        self._events = events.EventWriter(self.path)
        self._stack.callback(self._raw.close)
        self._stack.callback(self._events.close)
        self._power_mode = self.machine.describe().power_mode
        self.note(events.start(self._stream, self.machine.now()))
        self.machine.start(self, self.interval_s)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        from corewatt.collector.store.build import rebuild

        with self._stack:
            self.machine.stop()
            self._flush()
            built = rebuild(self.path, self.manifest, FolderTables(self.path))
            self.manifest = replace(built, status="interrupted" if kind else "complete")
            self.manifest.write(self.path)

    def feed(self, data: bytes, sample_began: Instant | None) -> None:
        if sample_began is not None:
            if self._arrivals and sample_began.uptime_ns - self._arrivals[0][1].uptime_ns > 0.8e9:
                self._flush()
            self._arrivals.append((self._offset, sample_began))
        self._pending += data
        self._offset += len(data)

    def _flush(self) -> None:
        self._raw.write_frame(self._pending)
        self.note(events.arrivals(self._stream, self._arrivals))
        self._pending, self._arrivals = bytearray(), []

    def note(self, event: events.Event) -> None:
        """Append an event, such as a plan."""
        with self._writing:
            self._events.write(event)

    def warn(self, notice: Notice) -> None:
        self.note(events.warning(notice))

    def wait(self, seconds: float) -> None:
        self.machine.wait(seconds)

    def add(
        self, runs: Sequence[RunResult], *, role: str = "load", repeat: int = 0, **labels: object
    ) -> None:
        """Store runs that began together. `labels` may hold `label`, `experiment` and a plan's notes."""
        self.note(
            events.trial(self._stream, runs, role=role, repeat=repeat, power_mode=self._power_mode, **labels)
        )

    def run(
        self, specs: Sequence[LoadSpec], *, role: str = "load", repeat: int = 0, **labels: object
    ) -> list[RunResult]:
        """Run loads together as one trial, and store it."""
        results = self.machine.run(specs)
        self.add(results, role=role, repeat=repeat, **labels)
        return results

    @contextmanager
    def mark(self, label: str, *, role: str = "mark", repeat: int = 0, **labels: object) -> Iterator[None]:
        """Label the time that the block takes."""
        start_ns = self.machine.now().uptime_ns
        try:
            yield
        finally:
            marked = RunResult(start_ns, self.machine.now().uptime_ns, label=label)
            self.add([marked], role=role, repeat=repeat, **labels)

    def idle(self, seconds: float, **labels: object) -> None:
        """Take an idle baseline."""
        with self.mark("idle", role="idle", repeat=0, **labels):
            self.wait(seconds)

    @contextmanager
    def power_mode(self, mode: str) -> Iterator[None]:
        before = self._power_mode
        with self.machine.power_mode(mode):
            self._power_mode = mode
            try:
                yield
            finally:
                self._power_mode = before
