"""`corewatt measure`: the time and energy of commands, side by side."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.analysis.option_help import GATE_OPTIONS
from corewatt.analysis.text import listed
from corewatt.cli import completion, console, options, progress
from corewatt.collector.experiments import measure_commands
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.schedule import (
    FEWEST_ROUNDS,
    MAX_TIME_S,
    MOST_ROUNDS,
    PRECISION,
    UNHURRIED_ROUNDS,
    Schedule,
)

if TYPE_CHECKING:
    from corewatt.analysis.gate.outcome import GatedResult
    from corewatt.collector.experiments.rounds import Standing
    from corewatt.collector.store.recording import Recording


@click.command(
    "measure",
    epilog=options.examples(
        "corewatt measure 'gzip -kf big.tar' 'zstd -f big.tar'",
        "corewatt measure -P jobs 1 8 --prepare 'make clean' 'make -j{jobs}' --export-markdown make.md",
        "corewatt measure -n build make --baseline main.json --fail-if 'energy_j>+5%'",
        "corewatt measure --source simulate:m4-pro float:loops=5e8 float:loops=5e8,qos=background",
    ),
)
@click.argument("commands", metavar="'CMD'...", nargs=-1, required=True, shell_complete=completion.commands)
@click.option(
    "-r",
    "--runs",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Exactly this many runs of each command, and at most {measure_commands.MAX_RUNS:,} in all. "
    "Default: until the answer is clear.",
)
@click.option(
    "-m",
    "--min-runs",
    type=int,
    metavar="N",
    help=f"The fewest runs of each command.  [default: {FEWEST_ROUNDS}]",
)
@click.option(
    "-M",
    "--max-runs",
    type=int,
    metavar="N",
    help=f"The most runs of each command.  [default: {MOST_ROUNDS}]",
)
@click.option(
    "--max-time",
    metavar="TIME",
    help="After the fewest runs, begin no round that would end later than this.  [default: "
    f"{MAX_TIME_S / 60:g}min, but only after {UNHURRIED_ROUNDS} rounds]",
)
@click.option(
    "--precision",
    metavar="PERCENT",
    help="Stop once a difference, or a lone command's margin, is known to be within this.  [default: "
    f"{PRECISION:.0%}]",
)
@click.option(
    "-w",
    "--warmup",
    type=click.IntRange(min=0),
    default=1,
    show_default=True,
    metavar="N",
    help="Runs of each command that come first, and are not counted.",
)
@click.option(
    "-s",
    "--setup",
    metavar="CMD",
    help="Run this once, first. A server that it starts with & lives until the end.",
)
@click.option("--teardown", metavar="CMD", help="Run this once, last, however measuring ends.")
@click.option(
    "-p",
    "--prepare",
    metavar="CMD",
    multiple=True,
    help="Run this before every run and warm-up, unmeasured. If it fails, measuring stops.",
)
@click.option(
    "-c", "--cleanup", metavar="CMD", multiple=True, help="Run this after every run and warm-up, unmeasured."
)
@click.option(
    "-n",
    "--command-name",
    "names",
    metavar="NAME",
    multiple=True,
    help="Name each command, in order. Default: its text, with secrets masked.",
)
@click.option(
    "-P",
    "--parameter-scan",
    "scans",
    nargs=3,
    metavar="NAME MIN MAX",
    multiple=True,
    help="Make a command for each number from MIN to MAX, which replaces {NAME}.",
)
@click.option(
    "-D", "--parameter-step-size", "step", metavar="STEP", help="The step of --parameter-scan.  [default: 1]"
)
@click.option(
    "-L",
    "--parameter-list",
    "lists",
    nargs=2,
    metavar="NAME A,B,...",
    multiple=True,
    help="Make a command for each value, which replaces {NAME}. \\, is a comma within a value.",
)
@click.option(
    "-N",
    "--no-shell",
    is_flag=True,
    help="Never use a shell. Otherwise a command with shell syntax runs in /bin/sh, whose start-up is "
    "counted.",
)
@click.option(
    "--input",
    "inputs",
    metavar="FILE",
    multiple=True,
    shell_complete=completion.files,
    help="Give every run this file as its standard input.",
)
@click.option(
    "--timeout", metavar="TIME", help="Stop a run that takes longer, such as 90 or 5min. It counts as failed."
)
@click.option(
    "--ignore-failure",
    is_flag=True,
    help="Count runs whose exit status is not 0. One that timed out is still left out.",
)
@click.option(
    "--against",
    metavar="NAME",
    help="The command to compare the others with: its name, its text, or its only parameter's value. "
    "Default: the first.",
)
@click.option("--show-output", is_flag=True, help="Let the commands print. Otherwise their output is hidden.")
@click.option(
    "--count",
    "counts",
    metavar="NAME=REGEX",
    multiple=True,
    help="Count a run's work from its output: 'tokens=(\\d+) tokens'. The last match counts. May be "
    "repeated.",
)
@click.option(
    "--per",
    metavar="NAME",
    help="Also give the cost of one unit of this count or parameter. Default: the only count.",
)
@click.option("--baseline", type=options.PATH, metavar="REC|JSON", help=GATE_OPTIONS["baseline"])
@click.option("--fail-if", metavar="LIMIT", multiple=True, help=GATE_OPTIONS["fail_if"])
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="REC",
    help="Keep the recording, from which `analyze measure` gives the result again, and figures.",
)
@options.as_json
@options.show_all
@click.option(
    "--export-json",
    type=options.PATH,
    metavar="FILE",
    help="Write the result as JSON, which --baseline takes. - prints it.",
)
@click.option(
    "--export-csv", type=options.PATH, metavar="FILE", help="Write CSV, a row for each command. - prints it."
)
@click.option(
    "--export-markdown", type=options.PATH, metavar="FILE", help="Write a Markdown table. - prints it."
)
@options.interval
@options.machine
@options.force
def command(
    commands: tuple[str, ...],
    prepare: tuple[str, ...],
    cleanup: tuple[str, ...],
    inputs: tuple[str, ...],
    names: tuple[str, ...],
    scans: tuple[tuple[str, str, str], ...],
    step: str | None,
    lists: tuple[tuple[str, str], ...],
    no_shell: bool,
    per: str | None,
    baseline: Path | None,
    fail_if: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    show_all: bool,
    export_json: Path | None,
    export_csv: Path | None,
    export_markdown: Path | None,
    source: str | None,
    powermetrics: Path | None,
    sudo: bool,
    seed: int | None,
    **settings: Any,
) -> None:
    """Compare the time and energy of commands, each with a 95% interval.

    The commands take turns until each is shown to cost more than the first, less, or much the same.
    Energy is the whole machine's, so quit other programs. Give --prepare, --cleanup or --input once for all
    the commands, or once for each.
    """
    from corewatt.cli import exports
    from corewatt.collector.experiments.measure import record_measurement
    from corewatt.collector.experiments.measure_counts import count_patterns
    from corewatt.collector.sources.choose import choose_machine
    from corewatt.collector.store.outputs import STDOUT

    if step is not None and not scans:
        raise UsageError("--parameter-step-size needs a --parameter-scan.")
    parameters = [measure_commands.scan(*each, step or "1") for each in scans]
    parameters += [measure_commands.listed(*each) for each in lists]
    chosen = measure_commands.candidates(
        commands, names=names, prepare=prepare, cleanup=cleanup, inputs=inputs, parameters=parameters
    )
    schedule = Schedule.of(*map(settings.pop, ["runs", "min_runs", "max_runs", "max_time", "precision"]))
    wanted = [("json", export_json), ("csv", export_csv), ("markdown", export_markdown)]
    files = [(form, path) for form, path in [*wanted, ("json", STDOUT if as_json else None)] if path]
    prints_data = any(path == STDOUT for _, path in files)
    exports.check_kinds(files)
    exports.check_exports([path for _, path in files], output, baseline, settings["force"])
    if settings["show_output"] and prints_data:
        raise UsageError("--show-output would mix with the result. Export to a file, as with --export-json.")
    counted = list(count_patterns(settings["counts"]))
    per = per or (counted[0] if len(counted) == 1 else None)
    machine = choose_machine(source, powermetrics=powermetrics, sudo=sudo, seed=seed)
    gate = None
    if baseline or fail_if:
        from corewatt.analysis.analyses.measure import before

        gate = before.checked_gate(baseline, fail_if, per, machine, [each.name for each in chosen])

    def judge(so_far: Callable[[], "Recording"]) -> "Standing":
        # Loaded only now, so that the first run does not wait for pandas.
        from corewatt.analysis.analyses.measure.standing import standing

        return standing(so_far(), schedule, per, gate)

    with tempfile.TemporaryDirectory(prefix="corewatt-") as scratch:
        path, stopped = output or Path(scratch) / "measurement", None
        with progress.shown(bar=not settings["show_output"]) as show:
            try:
                record_measurement(
                    chosen,
                    path,
                    machine,
                    runs=schedule,
                    judge=judge,
                    per=per,
                    forewarn=lambda spoiler: console.note(f"Warning: {spoiler}"),
                    shell=not no_shell,
                    temporary=not output,
                    progress=show,
                    **settings,
                )
            except (KeyboardInterrupt, CorewattError) as error:
                if not show.began:
                    raise
                stopped = str(error) if isinstance(error, CorewattError) else "Interrupted."
        from corewatt.analysis.analyses.measure import just_measured

        result, unknown_count = just_measured(path, per, gate)
    if result.supported:
        _publish(result, files, prints_data, show_all, settings["force"])
    if stopped:
        raise CorewattError(
            stopped + (" The result holds the runs that finished." if result.supported else "")
        )
    if not result.supported:
        raise CorewattError("Every run was paused by sleep or Ctrl-Z, so there is no result. Measure again.")
    exports.end_with(result.gate, shown=not prints_data)
    if failing := [group.group for group in result.results if group.details["always_failed"]]:
        raise CorewattError(f"Every run of {listed(failing)} failed. Add --show-output to see why.")
    if unknown_count:
        raise CorewattError(f"{unknown_count.message} The rest of the result stands.")


def _publish(
    result: "GatedResult", files: list[tuple[str, Path]], prints_data: bool, show_all: bool, force: bool
) -> None:
    from corewatt.analysis.analyses.measure import output
    from corewatt.cli import exports
    from corewatt.cli.results import print_caveats, print_result

    if prints_data:
        print_caveats(result, show_all)
    else:
        print_result(result, show_all=show_all)
    for form, path in files:
        exports.write(path, output.FORMATS[form](result), force)
