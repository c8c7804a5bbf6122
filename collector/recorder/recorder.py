"""Records a machine's telemetry and what ran on it."""

import hashlib
import itertools
import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from corewatt.collector.ingest.stored_sources import read_manifest
from corewatt.collector.loads.reports import outline
from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.model import events
from corewatt.collector.model.durations import INTERVAL_LIMITS, LONGEST_INTERVAL_S, SHORTEST_INTERVAL_S
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.events import Instant, RunResult
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.masking import MarkMasker
from corewatt.collector.recorder.marks import Mark, MarkPipe, plain_factors
from corewatt.collector.recorder.spool import HeldFiles, PauseWatch, Spool, check_space
from corewatt.collector.sources.machine import Machine, NativeMachine, needs_the_sample_before
from corewatt.collector.store import checksums, event_file, folder, outputs, permissions, raw
from corewatt.collector.system import interrupts, invoking_user

if TYPE_CHECKING:
    from corewatt.collector.ingest.build import Recent
    from corewatt.collector.store.recording import Recording

#: A sample that arrives this soon after a moment may have ended before it.
_DELIVERY_NS = 50_000_000
#: Somebody who has pressed Ctrl-C is not kept waiting longer for the last samples.
_HURRIED_S = 1.0


class Recorder:
    """A context manager: telemetry flows from entry to exit, and exit publishes the tables.

    Nothing on disk is made or replaced until the first sample is in. The machine supplies all time,
    so a simulated one may feed the recorder from within `wait` and `run`.
    """

    def __init__(
        self,
        path: Path,
        machine: Machine,
        *,
        interval_s: float = 0.1,
        force: bool = False,
        resume: bool = False,
        power_modes: Sequence[str] = (),
        sample_limit: int | None = None,
        temporary: bool = False,
        marks: bool = False,
    ) -> None:
        """`power_modes` are those that will be used, so that root is asked for at the start.

        `temporary` says that the caller will delete `path`, so that no message sends the user there.
        `marks` gives the commands that `run` runs a `$COREWATT_MARKS`.
        """
        if not SHORTEST_INTERVAL_S <= interval_s <= LONGEST_INTERVAL_S:
            raise UsageError(f"The interval, {interval_s:g} s, is outside the limits, {INTERVAL_LIMITS}.")
        self.path, self.machine, self.interval_s = path, machine, interval_s
        self._force, self._resume = force, resume
        #: Whether a message may send the user to `path`.
        self._is_at_path = not temporary
        self._power_modes, self._sample_limit = power_modes, sample_limit or math.inf
        # A script may change its directory while it is being recorded.
        self._folder = path.absolute()
        self._native = machine if isinstance(machine, NativeMachine) else None
        self._stack = ExitStack()
        self._spool = Spool(0, interval_s)
        self._last_run_end_ns: int | None = None
        self._recording = False
        self._serials = itertools.count()
        #: Of the trial that `run` or `add_alone` stored last, for `amend`.
        self.last_serial = 0
        self._takes_marks = marks and self._native is not None
        self._mark_pipe: MarkPipe | None = None
        self._pauses = PauseWatch(machine.now)
        self._is_lost = False
        self._mask_mark = MarkMasker()

    def check_trials(self, trials: Iterable[Sequence[LoadSpec]]) -> None:
        """Refuse a trial that is too long to simulate, before anything is written or replaced."""
        if not self.machine.simulated:
            return
        from corewatt.collector.sources.simulator.machine import SimulatedMachine

        if isinstance(self.machine, SimulatedMachine):
            for specs in trials:
                self.machine.check_trial_length(specs, self.interval_s)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(interrupts.as_exceptions())
            if self._resume:
                from corewatt.collector.ingest.recovery import require_whole_sources

                stack.enter_context(folder.locked(self._folder))
                stored = read_manifest(self.path)
                require_whole_sources(self.path, stored)
                self.manifest = replace(stored, status="recording", checksums={})
                self._spool = Spool(max(raw.stream_paths(self._folder), default=-1) + 1, self.interval_s)
            else:
                outputs.check_recording(self.path, self._force)
            check_space(outputs.writable_place(self.path))
            stack.callback(self._spool.close)
            self._described = self.machine.describe()
            self._power_mode = self._described.power_mode
            try:
                self._start(stack)
            except BaseException:
                with interrupts.postponed():
                    self.machine.stop()
                raise
            if self._native:
                stack.enter_context(self._pauses.listening())
            self._stack = stack.pop_all()
        self._recording = True
        return self

    def _start(self, stack: ExitStack) -> None:
        if self._native and self._power_modes:
            self._native.prepare_power_modes(self._power_modes)
        described = {
            "source": self.machine.source,
            "interval_s": self.interval_s,
            "machine": asdict(self._described),
        }
        self.note(events.start(self._spool.stream, self.machine.now(), **described))
        if self._takes_marks:
            # Before the samples, which would show the cost of starting it.
            self._open_mark_pipe(stack)
        self.machine.start(self, self.interval_s)
        with interrupts.postponed():
            if not self._resume:
                stack.enter_context(outputs.claimed_recording(self._folder, self._force))
            self._limits = permissions.of_replaced(folder.own_files(self._folder))
            if not self._resume:
                outputs.clear_recording(self._folder)
                self.manifest = Manifest(
                    self._new_id(),
                    self.machine.source,
                    self.machine.simulated,
                    machine=self._described,
                    interval_s=self.interval_s,
                )
            with permissions.written_within(self._folder, self._limits):
                self.manifest.write(self._folder)
                self._spool.open(self._folder)
            self._held_files = HeldFiles(self._folder, stack)
            invoking_user.hand_over(self._folder)
        if self._mark_pipe:
            # Its reader now opens the events, before a command can remove them.
            self._mark_pipe.catch_up()

    def _open_mark_pipe(self, stack: ExitStack) -> None:
        try:
            self._mark_pipe = MarkPipe(self._folder / event_file.FILE_NAME, self._spool.stream)
        except OSError as error:
            self._lose_marks(f"could not be made ({error.strerror}; TMPDIR says where it goes)")
            return
        stack.callback(self._close_mark_pipe)
        if not self._mark_pipe.wait_until_ready():
            self._lose_marks("has no reader, which failed to start")

    def _close_mark_pipe(self) -> None:
        pipe, self._mark_pipe = self._mark_pipe, None
        if pipe:
            pipe.close()

    def _lose_marks(self, why: str) -> None:
        self._close_mark_pipe()
        self.warn(Notice("marks-lost", f"$COREWATT_MARKS {why}. Any marks from then on are missing."))

    def _new_id(self) -> str:
        if self.machine.simulated:
            return hashlib.sha256(self._spool.recent(1)).hexdigest()[:32]
        return uuid.uuid4().hex

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        problems = [error] if error else []
        self._recording = False
        with self._stack:
            with _collected(problems):
                self._cover_last_run(_HURRIED_S if error else math.inf)
                # A closing terminal sends SIGCONT too.
                if not error:
                    self._warn_of_suspension()
            with _collected(problems), interrupts.postponed():
                self._stop(problems)
            complete = not problems
            with _collected(problems), interrupts.postponed():
                self._recover_files()
            if not self._is_lost:
                with _collected(problems), permissions.written_within(self._folder, self._limits):
                    self._publish(complete)
        if problems:
            first, *later = problems
            for each in later:
                if isinstance(each, CorewattError):
                    first.add_note(str(each))
                elif not isinstance(each, KeyboardInterrupt):
                    raise each
            if isinstance(first, CorewattError | KeyboardInterrupt) and self._is_at_path:
                first.add_note(f"What was recorded until then is in {self.path}.")
            if first is not error:
                raise first

    def _cover_last_run(self, patience_s: float) -> None:
        """Wait for the sample in which the last run ended, and for one wholly after it."""
        self.wait(0)
        if self._last_run_end_ns is None or not self.samples_seen:
            return
        step_s, waited_s = min(self.interval_s / 2, 0.25), 0.0
        while (
            self._spool.samples_since(self._last_run_end_ns + _DELIVERY_NS) < 2
            and self.samples_seen < self._sample_limit
            and waited_s < min(patience_s, 4 * self.interval_s + 20)
        ):
            # Counted in steps, not by the clock, so that a suspension does not use up the patience.
            self.wait(step_s)
            waited_s += step_s

    def _warn_of_suspension(self) -> None:
        if self._pauses.was_suspended and self.samples_seen:
            message = (
                "corewatt was suspended, as by Ctrl-Z. No samples are read meanwhile, so that time may be "
                "one long sample, with no detail within it."
            )
            self.warn(Notice("suspended", message))

    def _note_pauses(self) -> None:
        for pause in self._pauses.look():
            # The arrivals of samples place a sleep more closely.
            if pause.cause != "sleep" or not self.samples_seen:
                self.note(pause.event(self._spool.stream))

    def _stop(self, problems: list[BaseException]) -> None:
        with _collected(problems):
            self._close_mark_pipe()
        with _collected(problems):
            self.machine.stop()
        with _collected(problems):
            self._spool.flush()
            if self._spool.failure:
                raise self._spool.failure
        with suppress(CorewattError):
            for each in problems:
                if isinstance(each, CorewattError):
                    self.warn(Notice("recording-failed", str(each)))
            self._warn_of_power_changes()
        self._spool.close()

    def _warn_of_power_changes(self) -> None:
        before, after = self._described, self.machine.describe()
        for what, old, new in (
            ("source", before.power_source, after.power_source),
            ("mode", before.power_mode, after.power_mode),
        ):
            if old != new:
                message = f"The power {what} changed from {old} to {new}, so runs may not be comparable."
                self.warn(Notice("power-changed", message))

    def _recover_files(self) -> None:
        """Put back what was removed meanwhile or, failing that, move the recording to another folder."""
        if not self._held_files.missing():
            return
        try:
            if self._held_files.put_back(self._limits):
                self.manifest.write(self._folder)
                return
            self._is_at_path = False
            self._folder = self._held_files.copy_elsewhere()
            self.manifest.write(self._folder)
        except OSError as error:
            self._is_at_path, self._is_lost = False, True
            raise CorewattError(
                f"{self.path} was removed while it was being recorded, and no copy could be written "
                f"({error.strerror}). The recording is lost. Record to a folder that nothing removes."
            ) from error
        raise CorewattError(
            f"{self.path} was removed or replaced while it was being recorded, and cannot be put back. "
            f"The recording is in {self._folder}. Move it to a lasting place."
        )

    def _publish(self, complete: bool) -> None:
        """If this fails, the status stays `recording`, and readers rebuild the tables for themselves."""
        from corewatt.collector.ingest.stored_sources import Sources
        from corewatt.collector.store.tables import FolderTables

        if self.machine.simulated and not self._resume:
            self.manifest = replace(self.manifest, id=_content_id(self._folder))
        try:
            sources = Sources(self._folder, self.manifest)
            built = sources.rebuild(FolderTables(self._folder))
            built = replace(built, status="complete" if complete else "interrupted")
            if sources.faults:
                lost = f"{checksums.in_words(sources.faults)}. The tables hold only what could be read."
                self.manifest = replace(built, warnings=[*built.warnings, Notice("data-lost", lost)])
            else:
                self.manifest = checksums.sealed(self._folder, built)
            self.manifest.write(self._folder)
        except OSError as error:
            raise CorewattError(
                f"The tables of {self.path} could not be written ({error.strerror or error}). "
                "It still opens, from its raw log."
            ) from error
        finally:
            invoking_user.hand_over(self._folder)

    def feed(self, data: bytes, sample_began: Instant | None) -> None:
        if self.samples_seen < self._sample_limit:
            self._spool.feed(data, sample_began)
            if self.samples_seen == self._sample_limit:
                self.stop_loads()

    def flush(self) -> None:
        self._spool.flush()

    @property
    def samples_seen(self) -> int:
        """How many whole samples have arrived since entry."""
        return self._spool.samples_seen

    def so_far(self) -> "Recording":
        """The recording as it stands. Not for use under load."""
        from corewatt.collector.ingest.inputs import open_recording

        self.flush()
        return open_recording(self._folder)

    def recent(self, count: int) -> "Recent | None":
        """The last `count` samples (at most 200), parsed; None without telemetry. Not for use under load."""
        from corewatt.collector.ingest.build import read_recent

        if not self.samples_seen:
            return None
        if needs_the_sample_before(self.machine):
            return read_recent(self.machine.source, self._spool.recent(count + 1), last=count)
        return read_recent(self.machine.source, self._spool.recent(count))

    def note(self, event: events.Event) -> None:
        """Append an event, such as a plan."""
        self._spool.note(event)

    def warn(self, notice: Notice) -> None:
        self.note(events.warning(notice))

    def wait(self, seconds: float) -> None:
        """Let time pass. Raises as soon as the source or the disk has failed."""
        self.machine.wait(seconds)
        if self._spool.failure:
            raise self._spool.failure

    def stop_loads(self) -> None:
        """From any thread: end running loads early. Simulated loads always run to their end."""
        if self._native:
            self._native.stop_loads()

    def add(
        self, runs: Sequence[RunResult], *, role: str = "load", repeat: int = 0, **labels: object
    ) -> None:
        """Store runs that began together. `labels` may hold `label`, `experiment` and a plan's notes."""
        self._require_recording()
        labels = {"role": role, "repeat": repeat, "power_mode": self._power_mode, **labels}
        self._last_run_end_ns = max([self._last_run_end_ns or 0, *(run.end_ns for run in runs)])
        self._note_pauses()
        self.note(events.trial(self._spool.stream, runs, **labels))

    def add_alone(self, run: RunResult, *, role: str, repeat: int) -> None:
        """Store a run that the caller timed, such that it can be amended."""
        self.last_serial = next(self._serials)
        self.add([run], role=role, repeat=repeat, serial=self.last_serial)

    def amend(self, serials: Sequence[int], *, role: str | None = None, **details: object) -> None:
        """Add to the `details` of trials that are stored already, or give them another role."""
        self._require_recording()
        self.note(events.amendment(self._spool.stream, serials, details, role))

    def count_last_run(self, counts: Mapping[str, float]) -> None:
        """Set counts of the load that `run` last ran alone."""
        self._count(self.last_serial, counts)

    def _count(self, serial: int, counts: Mapping[str, float]) -> None:
        self._require_recording()
        self.note(events.counts(self._spool.stream, serial, counts))

    @contextmanager
    def _trial(self, expected: Sequence[RunResult], **labels: Any) -> Iterator[list[RunResult]]:
        """Store a trial's beginning, in case of a kill, and then the runs that the block adds to the list."""
        self._require_recording()
        labels = {"power_mode": self._power_mode, **labels}
        runs: list[RunResult] = []
        try:
            self._note_pauses()
            self.note(events.begin(self._spool.stream, expected, **labels))
            yield runs
        finally:
            # Another thread's block may outlast the recording.
            if self._recording:
                self.add(runs, **labels)

    def run(
        self,
        specs: Sequence[LoadSpec],
        *,
        role: str = "load",
        repeat: int = 0,
        amend: Callable[[RunResult], RunResult] = lambda run: run,
        **labels: object,
    ) -> list[RunResult]:
        """Run loads together as one trial, and store it, or as much as ran before an interruption."""
        self._require_recording()
        self.wait(0)
        if self._takes_marks:
            path = str(self._mark_pipe.path) if self._mark_pipe and role != "warmup" else os.devnull
            specs = [replace(spec, marks_path=path) for spec in specs]
        now_ns = self.machine.now().uptime_ns
        starts_ns = [now_ns + round(spec.start_s * 1e9) for spec in specs]
        expected = list(map(amend, map(outline, specs, starts_ns, starts_ns)))
        self.last_serial = next(self._serials)
        with self._trial(expected, serial=self.last_serial, role=role, repeat=repeat, **labels) as results:
            try:
                results += map(amend, self.machine.run(specs))
            except KeyboardInterrupt as interruption:
                results += map(amend, getattr(interruption, "results", []))
                raise
            finally:
                # The lines that are stored before the trial is are its own.
                if self._mark_pipe and not self._mark_pipe.catch_up():
                    self._lose_marks("lost its reader, which was killed or stopped")
        self.wait(0)
        return results

    @contextmanager
    def mark(
        self,
        label: str,
        *,
        role: str = "mark",
        repeat: int = 0,
        factors: Mapping[str, object] | None = None,
        **labels: object,
    ) -> Iterator[Mark]:
        """Label the time that the block takes. Marks may nest, and may be made from any thread."""
        start_ns = self.machine.now().uptime_ns
        label, factors = self._mask_mark(label, plain_factors(factors or {}))
        details, serial = {"factors": factors} if factors else {}, next(self._serials)
        marked = RunResult(start_ns, start_ns, label=label, interrupted=True, details=details)
        mark = Mark(details, lambda counts: self._count(serial, counts))
        with self._trial([marked], serial=serial, role=role, repeat=repeat, **labels) as runs:
            runs.append(marked)
            # Storing the beginning is not part of the block.
            marked.start_ns = self.machine.now().uptime_ns
            try:
                yield mark
                marked.interrupted = False
            finally:
                marked.end_ns = self.machine.now().uptime_ns
                marked.details = mark._end()

    def idle(self, seconds: float, *, repeat: int = 0, **labels: object) -> None:
        """Take an idle baseline."""
        with self.mark("idle", role="idle", repeat=repeat, factors=None, **labels):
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

    def _require_recording(self) -> None:
        if not self._recording:
            raise UsageError(f"{self.path} is not being recorded. Do this inside the `with` block.")


@contextmanager
def _collected(problems: list[BaseException]) -> Iterator[None]:
    """Every step of finishing is tried, whatever happened to the one before."""
    try:
        yield
    except BaseException as problem:
        if problem not in problems:
            problems.append(problem)


def _content_id(path: Path) -> str:
    """The same seed and work give the same id, and different work another."""
    digest = hashlib.sha256()
    for part in (path / event_file.FILE_NAME, *raw.stream_paths(path).values()):
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
