"""Drawing a report's figures on several cores, while its analyses still run.

The workers are new interpreters. A fork is unsafe once Accelerate, Arrow or a Jupyter kernel has started
threads, and `multiprocessing` would run the caller's script again. Each chart is saved in a folder, and its
number is written to a pipe, from which whoever is free takes the next.
"""

import gc
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from corewatt.analysis.core.chart import Chart
from corewatt.collector.model.errors import UsageError
from corewatt.collector.system import interrupts

#: A figure's file in each format.
Files = dict[str, bytes]

#: Each takes a second to start, and a report has only seconds of drawing.
_MOST_PROCESSES = 4
_NUMBER_BYTES = 4
#: A larger chart holds the samples of a long recording, of which each worker would need a copy.
_MOST_SENT_BYTES = 30_000_000


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_SENT_BYTES:
            raise OverflowError
        return super().write(data)


class Drawing:
    """`add` charts as they are made, then `finish`. The files are the same whoever draws them."""

    def __init__(self, formats: Sequence[str], size: str, folder: Path, stack: ExitStack) -> None:
        self._formats, self._size, self._folder = formats, size, folder
        reader, writer = os.pipe()
        self._queue = stack.enter_context(os.fdopen(reader, "rb", buffering=0))
        self._queue_end = stack.enter_context(os.fdopen(writer, "wb", buffering=0))
        self._queued: list[Chart] = []
        self._seen: set[Chart] = set()
        self._workers: list[subprocess.Popen[bytes]] = []
        stack.callback(self._stop_workers)
        for _ in range(_process_count() - 1):
            with interrupts.postponed(), suppress(OSError):
                self._workers.append(self._start_worker())

    def add(self, charts: Iterable[Chart]) -> None:
        for chart in charts:
            if self._workers and chart not in self._seen:
                self._seen.add(chart)
                # A chart that cannot be sent is drawn here.
                with suppress(Exception):
                    self._send(chart)

    def finish(
        self, charts: Sequence[Chart], progress: Callable[[str], object]
    ) -> dict[Chart, Files | Exception]:
        """The files of each chart, or the fault that drawing it raised."""
        drawn: dict[Chart, Files | Exception] = {}

        def draw_here(chart: Chart) -> None:
            progress(f"Drawing: {chart.title}")
            try:
                drawn[chart] = chart.render(self._formats, self._size)
            except Exception as error:
                drawn[chart] = error

        self._queue_end.close()
        for chart in charts:
            if chart not in self._queued:
                draw_here(chart)
        for number in _numbers(self._queue.fileno()):
            draw_here(self._queued[number])
        if taken := {number: chart for number, chart in enumerate(self._queued) if chart not in drawn}:
            for worker in self._workers:
                worker.wait()
        for number, chart in taken.items():
            if (answer := self._folder / f"{number}.files").exists():
                drawn[chart] = pickle.loads(answer.read_bytes())
            else:
                # Its worker failed or was killed. A fault in the chart itself is raised again here.
                draw_here(chart)
        return drawn

    def _send(self, chart: Chart) -> None:
        # Unlike pickle, it can save the function that a chart draws with.
        import cloudpickle

        number, saved = len(self._queued), _LimitedBuffer()
        cloudpickle.dump((chart, self._formats, self._size), saved)
        (self._folder / f"{number}.chart").write_bytes(saved.getvalue())
        self._queued.append(chart)
        self._queue_end.write(number.to_bytes(_NUMBER_BYTES))

    def _start_worker(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import work; work()", self._folder],
            stdin=self._queue,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )

    def _stop_workers(self) -> None:
        with interrupts.postponed():
            for worker in self._workers:
                worker.kill()
                worker.wait()


@contextmanager
def start_drawing(formats: Sequence[str], size: str) -> Iterator[Drawing]:
    """No worker outlives the block."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="corewatt-figures-")))
        yield Drawing(formats, size, folder, stack)


def work() -> None:
    """A worker's whole life: draw the charts whose numbers come on standard input."""
    folder = Path(sys.argv[1])
    gc.disable()
    for module in ("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"):
        import_module(module)
    gc.freeze()
    gc.enable()
    for number in _numbers(sys.stdin.fileno()):
        with suppress(Exception):
            chart, formats, size = pickle.loads((folder / f"{number}.chart").read_bytes())
            draft = folder / f"{number}.draft"
            draft.write_bytes(pickle.dumps(chart.render(formats, size)))
            draft.rename(draft.with_suffix(".files"))
    # The report is waiting, and there is nothing to tidy.
    os._exit(0)


def _numbers(queue: int) -> Iterator[int]:
    while number := os.read(queue, _NUMBER_BYTES):
        yield int.from_bytes(number)


def _process_count() -> int:
    if not (chosen := os.environ.get("COREWATT_JOBS", "").strip()):
        return min(os.cpu_count() or 1, _MOST_PROCESSES)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 64:
        raise UsageError(f"COREWATT_JOBS is {chosen!r}. Set it to a number of processes from 1 to 64.")
    return int(chosen)
