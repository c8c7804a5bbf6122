"""The soundest tables that a recording's folder can give, with a warning of whatever is wrong with it."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from corewatt.collector.ingest.stale_runs import with_sleep_noted
from corewatt.collector.ingest.stored_sources import Sources
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.manifest import Manifest, repair_command
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.wording import counted
from corewatt.collector.store import checksums
from corewatt.collector.store.checksums import Faults, in_words
from corewatt.collector.store.table_writer import ALWAYS_WRITTEN
from corewatt.collector.store.tables import FolderTables, MemoryTables, MixedTables, Tables, row_count

KILLED = Notice("interrupted", "The recorder did not finish. Every complete sample it saved is here.")


def recover(path: Path, manifest: Manifest, live: bool) -> tuple[Manifest, Tables]:
    """Nothing is written."""
    if manifest.status == "recording":
        return _unfinished(path, manifest, live)
    sources, broken = Sources(path, manifest), table_faults(path, manifest)
    if not broken:
        if sources.faults:
            return with_source_faults(manifest, sources.faults), FolderTables(path)
        return with_sleep_noted(path, manifest, FolderTables(path))
    rebuilt = MemoryTables()
    built = sources.rebuild(rebuilt, past_damage=False)
    intact = _intact(path, manifest)
    if not sources.faults:
        sources.faults |= shortfall(path, intact, rebuilt)
    if sources.faults:
        return _patched(path, manifest, intact, rebuilt, broken, sources.faults)
    verdict = (
        "nothing is lost" if manifest.checksums else "no loss shows, but there are no checksums to prove it"
    )
    message = (
        f"{in_words(broken)}. The tables were rebuilt from the raw log, and {verdict}. "
        f"To store them again, run: {repair_command(path)}"
    )
    return _warned(built, Notice("table-rebuilt", message)), rebuilt


def with_source_faults(manifest: Manifest, faults: Faults) -> Manifest:
    message = (
        f"{in_words(faults)}. The tables are used as they are, but could not be rebuilt if they were lost "
        "too. Restore the recording from a copy."
    )
    others = [each for each in manifest.warnings if each.code != "source-damaged"]
    return replace(manifest, warnings=[*others, Notice("source-damaged", message)])


def require_whole_sources(path: Path, manifest: Manifest) -> None:
    """Resuming rebuilds every table, and so would lose what only the tables still hold."""
    sources, rebuilt = Sources(path, manifest), MemoryTables()
    if not manifest.checksums:
        sources.rebuild(rebuilt)
        sources.faults = sources.faults or shortfall(path, _intact(path, manifest), rebuilt)
    if sources.faults:
        raise CorewattError(
            f"{path} cannot be resumed: {in_words(sources.faults)}. Restore that from a copy, or record "
            "under another name."
        )


def _intact(path: Path, manifest: Manifest) -> list[str]:
    broken = table_faults(path, manifest)
    return [name for name in stored_tables(path, manifest) if f"{name}.parquet" not in broken]


def stored_tables(path: Path, manifest: Manifest) -> list[str]:
    """The tables that the folder has, or should have."""
    return [
        name
        for name in SCHEMAS
        if name in ALWAYS_WRITTEN
        or f"{name}.parquet" in manifest.checksums
        or (path / f"{name}.parquet").exists()
    ]


def table_faults(path: Path, manifest: Manifest) -> Faults:
    names = stored_tables(path, manifest)
    found = checksums.faults(path, manifest, [f"{name}.parquet" for name in names])
    for name in names:
        if f"{name}.parquet" not in {*found, *manifest.checksums}:
            try:
                row_count(FolderTables(path), name)
            except (pa.ArrowException, OSError, UnicodeError):
                found[f"{name}.parquet"] = "is damaged"
    return found


def shortfall(path: Path, intact: list[str], rebuilt: Tables) -> Faults:
    """A stored table that has more rows than its source gives shows that the source has lost some."""
    return {
        source: f"has fewer {name} than {name}.parquet"
        for name, source in (("samples", "raw/"), ("runs", "events.jsonl"), ("threads", "events.jsonl"))
        if name in intact and row_count(FolderTables(path), name) > row_count(rebuilt, name)
    }


def _unfinished(path: Path, manifest: Manifest, live: bool) -> tuple[Manifest, Tables]:
    sources = Sources(path, manifest)
    tables: Tables = MemoryTables()
    built = sources.rebuild(tables)
    if live:
        return built, tables
    if not sources.faults:
        return _warned(replace(built, status="interrupted"), KILLED), tables
    if not table_faults(path, manifest) and shortfall(path, _intact(path, manifest), tables):
        # They are from before it was resumed.
        built, tables = manifest, FolderTables(path)
    held = (
        f"{counted(row_count(tables, 'samples'), 'sample')} and {counted(row_count(tables, 'runs'), 'run')}"
    )
    message = (
        f"The recorder did not finish, and {in_words(sources.faults)}. Only {held} could be read. "
        "Restore the recording from a copy to get the rest."
    )
    return _warned(replace(built, status="damaged"), Notice("data-lost", message)), tables


def _patched(
    path: Path, manifest: Manifest, intact: list[str], rebuilt: Tables, broken: Faults, lost: Faults
) -> tuple[Manifest, Tables]:
    """The intact tables, and in place of the others as much as the damaged sources give."""
    # Runs are put on the time axis by when samples arrived, so without samples they would be out of step.
    unplaced = (
        "samples" in intact and row_count(FolderTables(path), "samples") and not row_count(rebuilt, "samples")
    )
    places: dict[str, Tables] = {} if unplaced else dict.fromkeys(SCHEMAS, rebuilt)
    tables = MixedTables(places | dict.fromkeys(intact, FolderTables(path)))
    names = [name.removesuffix(".parquet") for name in broken]
    rows = ", ".join(f"{name} ({counted(row_count(tables, name), 'row')})" for name in names)
    message = (
        f"{in_words(lost | broken)}. These tables hold only what could be recovered: {rows}. "
        + ("The others are intact. " if intact else "")
        + "Restore the recording from a copy to get the rest."
    )
    return _warned(replace(manifest, status="damaged"), Notice("data-lost", message)), tables


def _warned(manifest: Manifest, notice: Notice) -> Manifest:
    return replace(manifest, warnings=[*manifest.warnings, notice])
