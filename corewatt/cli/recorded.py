"""What `import`, `record` and `sweep` print with `--json`: the recording that they leave."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from corewatt.cli import console
from corewatt.collector.model.errors import CorewattError

SCHEMA_VERSION = 1

as_json = click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the recording's path, status, counts of rows and warnings as JSON. All else goes to "
    "standard error.",
)


@contextmanager
def described(path: Path, as_json: bool) -> Iterator[dict[str, object]]:
    """Print the recording that the block writes at `path`, with any keys that it adds to the dictionary.

    After a failure or Ctrl-C it is printed too, if the block got as far as writing it. One that was there
    before is never passed off as the result.
    """
    added: dict[str, object] = {}
    if not as_json:
        yield added
        return
    before = _last_written(path)
    try:
        with _stdout_to_stderr():
            yield added
    except (CorewattError, KeyboardInterrupt, OSError):
        # The first failure is the one to report. Ctrl-C also ends the reader of a pipe.
        with suppress(CorewattError, OSError):
            if _last_written(path) != before:
                _print(path, added)
        raise
    _print(path, added)


def _last_written(path: Path) -> tuple[int, int] | None:
    from corewatt.collector.model.manifest import FILE_NAME

    with suppress(OSError):
        status = (path / FILE_NAME).stat()
        return status.st_ino, status.st_mtime_ns
    return None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Send what recorded commands print to standard error. They inherit the descriptor, not `sys.stdout`."""
    stdout = os.dup(1)
    try:
        os.dup2(2, 1)
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _print(path: Path, added: dict[str, object]) -> None:
    """The keys are those of an input of `info --json`, less the ones that take an analysis."""
    from corewatt.collector.model.manifest import Manifest
    from corewatt.collector.model.schema import SCHEMAS
    from corewatt.collector.store.tables import FolderTables, row_count

    manifest = Manifest.read(path)
    has_tables = manifest.status != "recording"
    rows = {table: row_count(FolderTables(path), table) for table in SCHEMAS} if has_tables else None
    console.print_json(
        {"schema_version": SCHEMA_VERSION, "path": str(path), **manifest.to_dict(), "rows": rows, **added}
    )
