"""A damaged or killed recording: the soundest tables that it can give, and mending it in place.

Nothing is deleted: a damaged file is moved aside.
"""

import shutil
import uuid
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pyarrow as pa

from corewatt.collector.ingest.stored_sources import Sources, read_manifest
from corewatt.collector.ingest.upgrade import with_sleep_noted
from corewatt.collector.model import manifest
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.manifest import Manifest, repair_command
from corewatt.collector.model.schema import RECORDING_ID, SCHEMAS
from corewatt.collector.model.wording import counted
from corewatt.collector.sources import registry
from corewatt.collector.store import checksums, drafts, event_file, folder, permissions, raw
from corewatt.collector.store.checksums import Faults, in_words, stored_tables, table_faults
from corewatt.collector.store.tables import (
    ALWAYS_WRITTEN,
    FolderTables,
    MemoryTables,
    MixedTables,
    Tables,
    row_count,
)
from corewatt.collector.system import interrupts

KILLED = Notice("interrupted", "The recorder did not finish. Every complete sample it saved is here.")

_UNREADABLE = (pa.ArrowException, OSError, UnicodeError)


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


def repair(path: Path) -> list[str]:
    """Returns what was done, in sentences."""
    if not folder.made_by_corewatt(path):
        raise CorewattError(f"{path} is not a recording, so there is nothing to repair. Check the path.")
    with folder.locked(path), drafts.draft_in(path, path) as draft:
        try:
            stored, remade = read_manifest(path), False
        except manifest.LaterFormatError:
            raise
        except CorewattError:
            stored, remade = _reconstructed(path), True
        broken = _broken_tables(path, stored)
        if stored.checksums and not broken and not remade and not _lacks_columns(path, stored):
            return []
        sources = Sources(path, stored)
        built = sources.rebuild(FolderTables(draft))
        intact = [name for name in stored_tables(path, stored) if f"{name}.parquet" not in broken]
        faults = sources.faults or shortfall(path, intact, FolderTables(draft))
        whole = not faults
        limits = permissions.of_replaced(folder.own_files(path))
        with interrupts.postponed(), permissions.written_within(path, limits):
            # Without sources to rebuild it from, a table that fails its checksum stays, and is not read.
            aside = [name for name in broken if whole or name not in stored.checksums]
            done = [_keep_aside(path / name) for name in aside if (path / name).exists()]
            if remade and (path / manifest.FILE_NAME).exists():
                done.append(_keep_aside(path / manifest.FILE_NAME))
            if remade:
                built = _with_lost_fields(built, stored)
                done.append(f"Wrote a new {manifest.FILE_NAME}.")
            if whole:
                for table in draft.glob("*.parquet"):
                    table.replace(path / table.name)
                if built.status == "recording":
                    built = replace(built, status="interrupted", warnings=[*built.warnings, KILLED])
                built = checksums.sealed(path, built)
                done.append("Rebuilt the tables from the raw log, and stored their checksums.")
            else:
                # The warnings of a rebuild whose tables are not used would be false of those that are.
                kept = replace(built, warnings=stored.warnings) if remade else stored
                built = with_source_faults(kept, faults)
            built.write(path)
    return done


def _lacks_columns(path: Path, stored: Manifest) -> bool:
    """As an earlier release's tables do. Most tools cannot read those as one dataset with later ones."""
    for name in stored_tables(path, stored):
        if (file := FolderTables(path).open(name)) is not None:
            with file:
                if set(SCHEMAS[name].names) - set(file.schema_arrow.names):
                    return True
    return False


def _broken_tables(path: Path, stored: Manifest) -> list[str]:
    """Opening reads only the end of a table that has no checksum. Here all of it is read."""
    broken = list(table_faults(path, stored))
    for name in stored_tables(path, stored):
        if f"{name}.parquet" not in {*broken, *stored.checksums} and (file := FolderTables(path).open(name)):
            try:
                with file:
                    for group in range(file.num_row_groups):
                        file.read_row_group(group).validate(full=True)
            except _UNREADABLE:
                broken.append(f"{name}.parquet")
    return broken


def _keep_aside(file: Path) -> str:
    names = (f"{file.name}.damaged" + (f"-{number}" if number > 1 else "") for number in count(1))
    kept = next(file.with_name(name) for name in names if not file.with_name(name).exists())
    shutil.move(file, kept)
    return f"Kept the damaged {file.name} as {kept.name}."


def _reconstructed(path: Path) -> Manifest:
    """What is sound in the old manifest, then what the recorder noted, then what the files show."""
    start = next((each for each in event_file.read_events(path) if each["event"] == "start"), {})
    fields = manifest.salvage(path, start)
    named = (each for each in (fields.get("source"), start.get("source")) if isinstance(each, str))
    source = fields["source"] = next(filter(registry.find, named), None) or _source(
        path, recorded=bool(start)
    )
    fields.setdefault("id", _id(path, source))
    fields.setdefault("simulated", source.startswith("simulate"))
    if "status" not in fields:
        fields["status"] = _status(path) if start else "complete"
        message = f"{manifest.FILE_NAME} was lost, and its status, {fields['status']}, is inferred."
        fields["warnings"] = [] if registry.is_imported(source) else [Notice("status-inferred", message)]
    return Manifest(**fields)


def _with_lost_fields(built: Manifest, stored: Manifest) -> Manifest:
    """A simulated log reads as powermetrics', and tells only when it is read what it is."""
    if built.simulated and built.source == "powermetrics":
        built = replace(built, source=f"simulate:{(built.machine.chip or '').lower().replace(' ', '-')}")
    return replace(built, warnings=list(dict.fromkeys([*built.warnings, *stored.warnings])))


def _source(path: Path, recorded: bool) -> str:
    first = raw.stream_path(path, 0)
    head = next(iter(raw.StoredStream(first))) if first.exists() else b""
    if not head:
        return "none" if recorded else "import"
    if not (candidates := registry.recognising(head)):
        raise CorewattError(f"{path} has a raw log that this corewatt cannot read. Upgrade corewatt.")
    return next((each for each in candidates if each.imported != recorded), candidates[0]).name


def _stored_id(path: Path) -> str | None:
    for name in SCHEMAS:
        with suppress(*_UNREADABLE):
            if (file := FolderTables(path).open(name)) is not None:
                with file:
                    if file.num_row_groups:
                        return str(file.read_row_group(0, [RECORDING_ID.name])[0][0])
    return None


def _id(path: Path, source: str) -> str:
    first = raw.stream_path(path, 0)
    return _stored_id(path) or (
        raw.fingerprint(first) if registry.is_imported(source) and first.exists() else uuid.uuid4().hex
    )


def _status(path: Path) -> str:
    """That of a recorder's recording."""
    if not any((path / f"{name}.parquet").exists() for name in ALWAYS_WRITTEN):
        return "recording"
    last, failed = None, False
    for event in event_file.read_events(path):
        if event["event"] in ("trial", "begin"):
            last = event
        failed |= event.get("code") == "recording-failed"
    cut = last and (last["event"] == "begin" or any(run.get("interrupted") for run in last["runs"]))
    return "interrupted" if cut or failed else "complete"
