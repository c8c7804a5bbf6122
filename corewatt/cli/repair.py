"""`corewatt repair`: mend a damaged or killed recording in place."""

from pathlib import Path

import click

from corewatt.cli import console, options
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.wording import counted


@click.command("repair", epilog=options.examples("corewatt repair run.cw"))
@click.argument("path", metavar="REC", type=options.PATH)
def command(path: Path) -> None:
    """Rebuild a recording's recording.json and tables from its raw log and events.

    A damaged file is kept beside its replacement, as NAME.damaged. An earlier release's tables are replaced
    by ones with today's columns and corrections. The raw log and the events are never changed.
    """
    from corewatt.collector.ingest.inputs import open_recording
    from corewatt.collector.ingest.recovery import repair

    for done in repair(path) or ["Nothing was changed."]:
        console.say(done)
    recording = open_recording(path)
    console.warn(recording.warnings)
    held = f"{counted(recording.count('samples'), 'sample')} and {counted(recording.count('runs'), 'run')}"
    if recording.status == "damaged":
        raise CorewattError(f"{path} opens, with {held}, but what it has lost cannot be rebuilt.")
    console.say(f"{path} has {held}.")
