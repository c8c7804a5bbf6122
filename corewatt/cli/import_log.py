"""`corewatt import`: a powermetrics log as a recording."""

import os
from pathlib import Path

import click

from corewatt.cli import completion, console, options, recorded
from corewatt.cli.progress import share_done
from corewatt.collector.model.wording import counted


@click.command(
    "import",
    epilog=options.examples(
        "corewatt import powermetrics.txt -o run.cw",
        "corewatt import four-threads.plist.gz -o runs/4.cw --run float:threads=4",
        "corewatt import llama.txt -o runs/q4.cw --run model=q4,tokens=512",
        "corewatt import meter.csv -o meter.cw --columns time=t:ms,power=Load:W",
        "ssh mini cat power.log | corewatt import - -o mini.cw",
    ),
)
@click.argument("log", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="REC", help="The recording to make, a folder."
)
@click.option(
    "--run",
    metavar="LABELS",
    shell_complete=completion.kernel_names,
    help="What was running, such as float:threads=4, or your own factors and counts: model=q4,tokens=512.",
)
@options.columns
@recorded.as_json
@options.force
def command(
    log: Path, output: Path, run: str | None, columns: str | None, as_json: bool, force: bool
) -> None:
    """Turn a powermetrics or macmon log, or a table of power, into a recording.

    LOG is text or plist, plain, gzip or zstd; `-` is standard input.
    """
    # An import does no linear algebra, and OpenBLAS's idle threads would spin on the cores it needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps 15 to 25 MB more at the peak, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from corewatt.collector.ingest.importer import import_log
    from corewatt.collector.loads.spec import declared_run
    from corewatt.collector.store.tables import FolderTables, row_count

    declared = None if run is None else declared_run(run)
    with recorded.described(output, as_json), share_done("Reading") as progress:
        manifest = import_log(log, output, run=declared, columns=columns, force=force, progress=progress)
    count = row_count(FolderTables(output), "samples")
    (console.note if as_json else console.say)(
        f"{output}: {counted(count, 'sample')} from {manifest.machine}"
    )
    if manifest.simulated:
        console.note(console.SIMULATED)
    console.warn(manifest.warnings)
