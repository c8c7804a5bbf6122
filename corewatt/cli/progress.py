"""Progress on stderr. That of loads does no work while one runs, because that work would be measured."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from corewatt.cli import console
from corewatt.collector.model.stages import OnStage, unreported

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

    from corewatt.collector.experiments import Progress

#: The simulator takes hundreds of steps a second.
_PAUSE_BETWEEN_FRAMES_S, _PAUSE_BETWEEN_LINES_S = 0.1, 1.0


def clock_time(seconds: float) -> str:
    """`0:01:05`."""
    return str(timedelta(seconds=round(min(seconds, 1e12))))


class Display:
    def __init__(self, bar: "Bar | None") -> None:
        self._bar = bar
        self._shown_s, self._standing = -math.inf, ""
        #: Whether the first step was reached, so that there is a recording to look at after a failure.
        self.began = False

    def __call__(self, progress: "Progress") -> None:
        self.began = True
        pause_s = _PAUSE_BETWEEN_FRAMES_S if self._bar else _PAUSE_BETWEEN_LINES_S
        if time.monotonic() - self._shown_s < pause_s and progress.standing == self._standing:
            return
        self._shown_s, self._standing = time.monotonic(), progress.standing
        left = "" if progress.remaining_s is None else f", {clock_time(progress.remaining_s)} left"
        so_far = f"so far {progress.standing} | " if progress.standing else ""
        line = (
            f"[{progress.done + 1}/{progress.total}{left}] {so_far}{' '.join(progress.description.split())}"
        )
        if self._bar is None:
            console.note(line)
            return
        self._bar.update(
            self._bar.task_ids[0],
            completed=progress.done,
            total=progress.total,
            description=console.plain(line),
        )
        # Not started sooner, so that it cannot draw over sudo's prompt.
        self._bar.start()
        self._bar.refresh()


@contextmanager
def shown(bar: bool = True) -> Iterator[Display]:
    """A callback for `progress=`: a bar on a terminal, else lines, both on stderr."""
    if not (bar and sys.stderr.isatty()):
        yield Display(None)
        return
    from rich import progress as rich
    from rich.console import Console
    from rich.table import Column

    drawn = rich.Progress(
        rich.BarColumn(20),
        rich.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        expand=True,
    )
    drawn.add_task("")
    try:
        yield Display(drawn)
    finally:
        if drawn.live.is_started:
            drawn.stop()


@contextmanager
def share_done(first_stage: str, wanted: bool = True) -> Iterator[OnStage]:
    """A callback for the stage, the work done and the work in all: a bar on a terminal, else nothing."""
    if not (wanted and sys.stderr.isatty()):
        yield unreported
        return
    from rich import progress as rich
    from rich.console import Console

    columns = ("{task.description}", rich.BarColumn(), rich.TaskProgressColumn())
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(first_stage, total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
