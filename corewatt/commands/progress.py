"""A progress display that does no work while a load runs, because that work would be measured."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from corewatt.commands import console

if TYPE_CHECKING:
    from corewatt.collector.progress import OnProgress, Progress

#: The simulator takes hundreds of steps a second.
_LEAST_PAUSE_S = {"bar": 0.1, "line": 1.0}


def clock_time(seconds: float) -> str:
    """`0:01:05`."""
    return str(timedelta(seconds=round(min(seconds, 1e12))))


@contextmanager
def shown() -> Iterator["OnProgress"]:
    """A callback for `progress=`: a bar on a terminal, else lines, both on stderr."""
    from rich import progress as rich
    from rich.console import Console
    from rich.table import Column

    form = "bar" if sys.stderr.isatty() else "line"
    text = rich.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    bar = rich.Progress(
        rich.BarColumn(20),
        text,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        expand=True,
    )
    task = bar.add_task("")
    last_s = -float("inf")

    def show(progress: "Progress") -> None:
        nonlocal last_s
        if time.monotonic() - last_s < _LEAST_PAUSE_S[form]:
            return
        last_s = time.monotonic()
        left = "" if progress.remaining_s is None else f", {clock_time(progress.remaining_s)} left"
        what = " ".join(console.plain(progress.description).split())
        line = f"[{progress.done + 1}/{progress.total}{left}] {what}"
        if form == "line":
            console.note(line)
        else:
            # Not started sooner, so that it cannot draw over sudo's prompt.
            bar.start()
            bar.update(task, completed=progress.done, total=progress.total, description=line, refresh=True)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
