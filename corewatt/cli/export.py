"""`corewatt export`: a recording in a form that other tools read."""

import sys
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from corewatt.analysis import export
from corewatt.cli import completion, console, options, progress, report


def _table_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from corewatt.analysis.export.csv import TABLES

    return completion.starting_with(typed, TABLES)


@click.command(
    "export",
    epilog=options.examples(
        "corewatt export run.cw -o tables",
        "corewatt export log.txt --from 30 --to 60 -o wide.csv",
        "corewatt export run.cw --table dvfs -o dvfs.csv.gz",
        "corewatt export run.cw -o run.pftrace",
    ),
)
@options.inputs
@click.option(
    "--format",
    "format_name",
    type=click.Choice(export.formats(), case_sensitive=False),
    help="What to write. By default, the ending of PATH says.",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    metavar="PATH",
    help="The file or folder to write. - is standard output.",
)
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="NAME",
    shell_complete=_table_names,
    help="Export only this table, such as wide, recordings, samples, clusters, cores, dvfs, tasks or runs. "
    "May be repeated. By default, a folder or a trace gets all that it can hold, and a CSV file gets wide.",
)
@options.reading
@options.selection
@options.force
def command(
    inputs: tuple[Path, ...],
    format_name: str | None,
    output: Path,
    tables: tuple[str, ...],
    force: bool,
    **given: Any,
) -> None:
    """Write recordings or logs as CSV, or as a trace for ui.perfetto.dev.

    The ending of PATH, in any letter case, says what is written:

    \b
    none, or a folder  a CSV file for each table that has rows
    .csv, .csv.gz, -   one table: wide, with a row for each sample
    .pftrace           a Perfetto trace (also .perfetto-trace)

    Any other ending needs --format. A terminal shows the progress.
    """
    from corewatt.analysis.inputs.opening import files_read, open_inputs, without_duplicates
    from corewatt.collector.ingest.inputs import left_out_of
    from corewatt.collector.store.outputs import STDOUT, keep_private, protect_inputs

    exporter = export.find(export.format_for(output, format_name))
    # The bar would be drawn over a table that goes to the same terminal.
    with progress.share_done("Reading", not (output == STDOUT and sys.stdout.isatty())) as shown:
        opened = open_inputs(inputs, **options.reading_in(given))
        read = files_read(inputs, opened)
        protect_inputs(output, read)
        recordings, doubled = without_duplicates(options.selection_in(given).of(opened))
        exporter(recordings, output, list(dict.fromkeys(tables)), force, shown)
    # An exporter knows the logs, but not the sheet that named them.
    keep_private(output, read)
    report.warn_about(recordings)
    console.warn_once([*left_out_of(recordings), *doubled])
    if any(each.simulated for each in recordings):
        console.note(console.SIMULATED)
    if output != STDOUT:
        console.say(f"Exported: {output}")
