"""`corewatt watch`."""

import math
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.cli import console, options
from corewatt.cli.watch_server import Address, parse_address, serving
from corewatt.collector.model.errors import CorewattError, UsageError

if TYPE_CHECKING:
    from corewatt.cli.watch_view import View
    from corewatt.collector.recorder.frames import Frame

#: Drawing costs power too, and that is in the measurement.
_REDRAW_S = 0.09
#: A replay does not sit through the time between two logs.
_LONGEST_GAP_S = 1.0

Draw = Callable[["Frame"], None]
#: Gives the functions that take each sample.
Screen = AbstractContextManager[list[Draw]]


@dataclass(frozen=True)
class _Outlets:
    """Where the samples go."""

    footer: str
    as_json: bool
    address: Address | None


@click.command(
    "watch",
    context_settings={"default_map": {"interval_s": "0.5"}},
    epilog=options.examples(
        "corewatt watch",
        "corewatt watch -o session.cw --load float:threads=4,seconds=10",
        "corewatt watch log.txt --speed 5",
        "corewatt watch --json | jq .cpu_power_mw",
        "corewatt watch --prometheus 9101",
    ),
)
@click.argument("replay", metavar="[INPUT]", required=False, type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, metavar="REC", help="Also record what is shown, in this folder."
)
@options.interval
@click.option(
    "--duration",
    type=float,
    metavar="S",
    help="Stop after this many seconds of samples. Default: at q or Ctrl-C.",
)
@options.loads
@click.option(
    "--speed",
    type=float,
    metavar="X",
    help="Play a replay or a simulation this many times as fast. Default: real time.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each sample.")
@click.option(
    "--prometheus",
    "address",
    metavar="[HOST:]PORT",
    callback=parse_address,
    help="Serve metrics for Prometheus; port 0 is any free one. Without a HOST only this computer can read "
    "them, and there is never a password.",
)
@options.machine
@options.force
def command(
    replay: Path | None,
    output: Path | None,
    interval_s: float,
    duration: float | None,
    loads: tuple[str, ...],
    speed: float | None,
    as_json: bool,
    address: Address | None,
    force: bool,
    **source: Any,
) -> None:
    """Show clusters, cores, frequency, power and thermal state live, or replay a log or recording.

    Press q or Ctrl-C to finish. Without a terminal it prints a line for each sample, unless it is serving
    metrics.
    """
    from corewatt.cli.watch_feed import every_frame
    from corewatt.collector.loads.spec import input_files, parse_spec
    from corewatt.collector.recorder import frames
    from corewatt.collector.sources.choose import choose_machine
    from corewatt.collector.store.outputs import protect_inputs

    for flag, value in (("--duration", duration), ("--speed", speed)):
        if value is not None and not value > 0:
            raise UsageError(f"{flag} must be a number above 0, not {value:g}.")
    outlets = _Outlets("q to finish" + (f"   recording to {output}" if output else ""), as_json, address)
    if replay:
        if loads or any(value not in (None, False) for value in source.values()):
            raise UsageError("A replay runs nothing. Leave out either INPUT, or --load and the source.")
        _replay(replay, output, force, outlets, duration, speed or 1)
    else:
        specs, machine = [parse_spec(text) for text in loads], choose_machine(**source)
        if machine.source == "none":
            raise UsageError("--source none has no telemetry to show. Choose another source.")
        if speed and not machine.simulated:
            raise UsageError("--speed applies to a replay or a simulation, not to a real machine.")
        machine.check(specs)
        if output:
            protect_inputs(output, input_files(specs))
        title = f"{machine.describe()} ({machine.source})"
        # In this order, so that a port in use is found before a password is asked for.
        with (
            _opened(outlets, title, machine.source, machine.simulated) as screen,
            frames.live(machine, interval_s, specs, output, force) as feed,
        ):
            shown = every_frame(feed, machine) if as_json or address else feed.frames()
            _show(shown, screen, duration, (speed or 1) if machine.simulated else math.inf)
        console.warn(feed.warnings[feed.told :])
    if output:
        console.note(f"Recorded in {output}.")


def _replay(
    path: Path, output: Path | None, force: bool, outlets: _Outlets, duration: float | None, speed: float
) -> None:
    from corewatt.collector.ingest.importer import import_log
    from corewatt.collector.ingest.inputs import open_recording
    from corewatt.collector.recorder.frames import replayed

    if output and path.is_dir():
        raise UsageError(f"{path} is no raw log, so there is nothing to record. Leave -o out.")
    if output:
        import_log(path, output, force=force)
    recording = open_recording(output or path)
    if not recording.count("samples"):
        raise CorewattError(f"{path} has no samples to replay. `corewatt info` says why.")
    title = f"{recording.machine} (replay of {path.name})"
    with _opened(outlets, title, recording.manifest.source, recording.simulated) as screen:
        _show(replayed(recording), screen, duration, speed)
    console.warn(recording.warnings)


@contextmanager
def _opened(outlets: _Outlets, title: str, source: str, simulated: bool) -> Iterator[Screen]:
    """Starts any server. The screen that it gives is not yet entered: sudo may need the terminal first."""
    from corewatt.cli.watch_feed import json_line
    from corewatt.cli.watch_view import View, one_line

    view = View(title, simulated, outlets.footer)
    if simulated:
        console.note(console.SIMULATED)
    with ExitStack() as stack:
        takers: list[Draw] = []
        if outlets.address:
            from corewatt.cli.watch_metrics import Metrics

            metrics = Metrics(source, simulated)
            url = stack.enter_context(serving(metrics, outlets.address))
            console.note(f"Serving metrics at {url}")
            view.footer += f"   {url}"
            takers.append(metrics.note)
        if outlets.as_json:
            takers.append(lambda frame: console.say(json_line(frame, source, simulated)))
        elif _can_redraw():
            yield _screen(view, takers)
            return
        elif not outlets.address:
            takers.append(lambda frame: console.say(one_line(frame)))
        yield nullcontext(takers)


def _show(frames: Iterable["Frame | None"], screen: Screen, duration: float | None, speed: float) -> None:
    due, last_s = time.monotonic(), None
    with suppress(KeyboardInterrupt), _until_unread(), _keys() as quit_within, screen as takers:
        for frame in frames:
            if frame and last_s is not None:
                due += min(frame.end_s - last_s, (frame.sample["elapsed_s"] or 0) + _LONGEST_GAP_S) / speed
            if quit_within(max(due - time.monotonic(), 0)):
                return
            if frame:
                for take in takers:
                    take(frame)
                last_s = frame.end_s
                if duration and last_s >= duration:
                    return


@contextmanager
def _until_unread() -> Iterator[None]:
    """A reader that has had enough, such as `head`, finishes the watch as q does."""
    try:
        yield
    except BrokenPipeError:
        # Python would try to write the rest again as it exits.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _can_redraw() -> bool:
    from rich.console import Console

    terminal = Console()
    return terminal.is_terminal and not terminal.is_dumb_terminal


@contextmanager
def _screen(view: "View", others: list[Draw]) -> Iterator[list[Draw]]:
    from rich.console import Console
    from rich.live import Live

    terminal = Console()
    last, drawn_at = None, -math.inf

    def draw(frame: "Frame") -> None:
        nonlocal last, drawn_at
        view.note(last := frame)
        if time.monotonic() - drawn_at > _REDRAW_S:
            drawn_at = time.monotonic()
            screen.update(view.draw(frame, *terminal.size), refresh=True)

    with Live(console=terminal, screen=True, auto_refresh=False) as screen:
        yield [*others, draw]
    if last:
        # Otherwise a short replay would flash by and leave nothing to read.
        view.footer = ""
        terminal.print(view.draw(last, terminal.width, terminal.height - 1))


@contextmanager
def _keys() -> Iterator[Callable[[float], bool]]:
    """Gives a function that waits, and says whether q was pressed meanwhile."""
    listening = sys.stdin.isatty() and sys.stdout.isatty()

    def quit_within(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while select.select([sys.stdin] * listening, [], [], max(deadline - time.monotonic(), 0))[0]:
            if (typed := os.read(sys.stdin.fileno(), 64)) == b"" or b"q" in typed.lower():
                return True
        return False

    with ExitStack() as stack:
        if listening:
            stack.callback(_restore_terminal, termios.tcgetattr(sys.stdin))
            tty.setcbreak(sys.stdin)
        yield quit_within


def _restore_terminal(settings: list[Any]) -> None:
    # A terminal that has been closed has nothing to restore.
    with suppress(termios.error):
        # Without the flush, macOS would leave the flag PENDIN set.
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)
