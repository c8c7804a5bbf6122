"""`corewatt explore`: one recording as a page that zooms."""

from pathlib import Path
from typing import Any

import click

from corewatt.cli import console, options, report
from corewatt.collector.model.errors import UsageError


@click.command(
    "explore",
    epilog=options.examples(
        "corewatt explore run.cw -o run.html",
        "corewatt explore log.txt --from 1h --to 2h -o second-hour.html",
    ),
)
@click.argument("source", metavar="INPUT", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    metavar="FILE.html",
    help="The page to write. - is standard output.",
)
@options.reading
@options.selection
@options.force
def command(source: Path, output: Path, force: bool, **given: Any) -> None:
    """Write a recording or log as a timeline that zooms, in one page that works offline.

    Point at it for values, jump to a run, or drag across a stretch to see its energy. --where and
    --label keep the time from the first such run to the last.
    """
    from corewatt.analysis.inputs.opening import files_read, open_inputs
    from corewatt.collector.ingest.inputs import left_out_of
    from corewatt.collector.store import output_kinds
    from corewatt.collector.store.outputs import STDOUT, check_file, keep_private, protect_inputs

    protect_inputs(output, [source])
    check_file(output, force, output_kinds.TIMELINE)
    opened = open_inputs([source], **options.reading_in(given))
    protect_inputs(output, files_read([source], opened))
    recordings = options.selection_in(given).of(opened)
    if len(recordings) > 1:
        raise UsageError(
            f"A timeline shows one recording or log, and {source} gives {len(recordings):,}. "
            f"Name one, such as {recordings[0].path}, or choose it with --where."
        )
    recordings[0].explore().save(output, force=force)
    # A timeline knows its log, but not the sheet that named it.
    keep_private(output, [source])
    report.warn_about(recordings)
    console.warn_once(left_out_of(recordings))
    if recordings[0].simulated:
        console.note(console.SIMULATED)
    if output != STDOUT:
        console.say(f"Timeline: {output}")
