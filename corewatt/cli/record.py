"""`corewatt record`."""

import math
import shlex
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.cli import completion, console, options, recorded
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.wording import counted

if TYPE_CHECKING:
    from corewatt.collector.loads.spec import LoadSpec
    from corewatt.collector.model.events import RunResult
    from corewatt.collector.recorder.recorder import Recorder


@click.command(
    "record",
    context_settings={"allow_interspersed_args": False},
    epilog=options.examples(
        "corewatt record -o idle.cw --duration 60",
        "corewatt record -o four.cw --load float:threads=4,seconds=5",
        "corewatt record -o build.cw --name build -- make -j8",
    ),
)
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="REC", help="The recording to make, a folder."
)
@options.interval
@click.option(
    "--duration",
    type=float,
    metavar="S",
    help="Stop after this many seconds, and end any real load or command that is still running.",
)
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="Stop after this many samples, in place of --duration.",
)
@options.loads
@click.option("-n", "--name", metavar="NAME", help="Name the command's run. Default: its command line.")
@click.option(
    "--tasks", is_flag=True, help="Also sample each process, for `analyze processes`. Only powermetrics can."
)
@options.machine
@recorded.as_json
@options.force
@click.argument(
    "words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED, shell_complete=completion.files
)
def command(
    output: Path,
    interval_s: float,
    duration: float | None,
    samples: int | None,
    loads: tuple[str, ...],
    name: str | None,
    as_json: bool,
    force: bool,
    words: tuple[str, ...],
    **source: Any,
) -> None:
    """Record telemetry, alone or around loads or a command.

    Recording ends with --duration or --samples, else when the loads and the command have ended, else
    at Ctrl-C. The exit status is the command's, or 128 plus the signal that ended it. The command keeps
    standard input, output and error, except that --json sends its output to standard error.

    The command may mark its phases by writing `begin LABEL` and `end LABEL tokens=512` to the path in
    $COREWATT_MARKS.
    """
    from corewatt.collector.loads.spec import command_spec, input_files, parse_spec, shown_apart
    from corewatt.collector.model.masking import Masker
    from corewatt.collector.recorder.recorder import Recorder
    from corewatt.collector.sources.choose import choose_machine
    from corewatt.collector.store.outputs import protect_inputs

    if duration is not None and samples is not None:
        raise UsageError("--duration and --samples both say when to stop. Give one of them.")
    if duration is not None and not 0 < duration < math.inf:
        raise UsageError(f"--duration must be a number of seconds above 0, not {duration:g}.")
    if name is not None and not words:
        raise UsageError("--name names a command. Give one after --, or name a load with label= in its SPEC.")
    if name is not None and not name.strip():
        raise UsageError("--name is empty. Give a name, such as --name build.")
    commands = [command_spec(words, label=name, show_output=True)] if words else []
    specs = shown_apart([*map(parse_spec, loads), *commands], Masker())
    protect_inputs(output, input_files(specs))
    machine = choose_machine(**source)
    machine.check(specs)
    open_ended = not (specs or duration or samples)
    if open_ended and machine.simulated:
        raise UsageError("A simulation has no real time to wait in. Add --duration, --samples or --load.")
    if machine.simulated:
        from corewatt.collector.sources.simulator.machine import check_length

        check_length(duration or min(samples or 0, 10**18) * interval_s, interval_s)
    if machine.source == "none" and (samples or not specs):
        raise UsageError("--source none takes no samples. Give it --load or a command, and no --samples.")

    results: list[RunResult] = []
    marks = any(spec.kernel == "command" for spec in specs)
    recorder = Recorder(
        output, machine, interval_s=interval_s, force=force, sample_limit=samples, marks=marks
    )
    recorder.check_trials([specs] if specs else [])
    with recorded.described(output, as_json) as added, recorder:
        added["exit_code"] = None
        if open_ended:
            _until_interrupted(recorder)
        else:
            console.note(f"Recording to {output}.")
            results = _until_done(recorder, specs, duration, samples)
            if words:
                added["exit_code"] = results[-1].exit_code
    from corewatt.collector.store.tables import FolderTables, row_count

    if recorder.manifest.simulated:
        console.note(console.SIMULATED)
    console.warn(recorder.manifest.warnings)
    runs = f" and {counted(len(results), 'run')}" if results else ""
    if marks and (marked := row_count(FolderTables(output), "runs") - len(results)) > 0:
        runs += f" with {counted(marked, 'mark')}"
    # A recorded command, or the JSON, owns standard output.
    (console.note if words or as_json else console.say)(
        f"Recorded {counted(recorder.samples_seen, 'sample')}{runs} in {output}. "
        f"Next: corewatt report {shlex.quote(str(output))} -o report"
    )
    for failed in (run for run in reversed(results) if run.exit_code and not run.interrupted):
        message = f"`{failed.label or failed.spec}` exited with status {failed.exit_code}."
        if not (words and failed is results[-1]):
            raise CorewattError(message)
        console.note(message)
        sys.exit(failed.exit_code)


def _until_interrupted(recorder: "Recorder") -> None:
    try:
        console.note(f"Recording to {recorder.path}. Press Ctrl-C to finish.")
        recorder.wait(math.inf)
    except KeyboardInterrupt as ending:
        if getattr(ending, "signal", None) == signal.SIGHUP:
            raise
        console.note("\nWriting the tables.")


def _until_done(
    recorder: "Recorder", specs: "list[LoadSpec]", duration: float | None, samples: int | None
) -> "list[RunResult]":
    began_ns = recorder.machine.now().uptime_ns
    results = _run(recorder, specs, duration) if specs else []
    if duration:
        recorder.wait(max(duration - (recorder.machine.now().uptime_ns - began_ns) / 1e9, 0))
    while samples and recorder.samples_seen < samples:
        recorder.wait(min(recorder.interval_s * (samples - recorder.samples_seen) / 2, 1.0))
    if any(run.interrupted for run in results):
        limit = "--duration" if duration else "--samples"
        recorder.warn(
            Notice("load-stopped", f"A load was still running at the {limit} limit, and was stopped.")
        )
    return results


def _run(recorder: "Recorder", specs: "list[LoadSpec]", duration: float | None) -> "list[RunResult]":
    limit = threading.Timer(min(duration or math.inf, threading.TIMEOUT_MAX), recorder.stop_loads)
    limit.daemon = True
    limit.start()
    try:
        only_commands = all(spec.kernel == "command" for spec in specs)
        return recorder.run(specs, role="command" if only_commands else "load")
    finally:
        limit.cancel()
