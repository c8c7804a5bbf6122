"""Corrects, in memory, tables that an earlier release built wrongly from the raw log or the events.

What needs neither of those is in `store/upgrade.py`.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.ingest.noted import read_noted
from corewatt.collector.ingest.run_tables import event_warnings, interrupt_paused_runs
from corewatt.collector.ingest.stored_sources import Sources
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.plausibility import TEMPERATURE_COLUMNS, without_dead_sensors
from corewatt.collector.model.stream import Columns
from corewatt.collector.sources import registry
from corewatt.collector.sources.powermetrics.reader import MACOS_12
from corewatt.collector.store.checksums import table_faults
from corewatt.collector.store.event_file import read_events
from corewatt.collector.store.tables import FolderTables, MemoryTables, ParquetTables, Tables

#: The releases that misread are those that did not write this column.
_LATER_COLUMN = "busy_cores"
_BUSY_CORES_UNREAD = {"Avg Num of Cores Active", "packages.average_num_cores"}
#: What line prefixes, colours and repeated samples left in an import's warnings.
_TRACES = {"gaps", "damaged-values", "lost-samples", "stray-text", "no-cpu", "no-power"}


class _WithOtherRuns(MemoryTables):
    def __init__(self, stored: ParquetTables, runs: pa.Table) -> None:
        super().__init__()
        self._stored = stored
        with self.create("runs") as sink:
            pq.write_table(runs, sink)

    def open(self, table: str) -> pq.ParquetFile | None:
        return super().open(table) or self._stored.open(table)


def with_sleep_noted(folder: Path, manifest: Manifest, tables: ParquetTables) -> tuple[Manifest, Tables]:
    """It takes only the events, so the samples are not parsed again."""
    codes = {each.code for each in manifest.warnings}
    if "slept" not in codes or "paused-runs" in codes or (file := tables.open("runs")) is None:
        return manifest, tables
    with file:
        if not file.num_row_groups:
            return manifest, tables
        stored = file.read()
    noted = read_noted(read_events(folder))
    interrupt_paused_runs(noted)
    notices = [each for each in event_warnings(noted.events) if each.code == "paused-runs"]
    runs = list(noted.runs)
    if not notices or len(runs) != len(stored):
        return manifest, tables
    corrected = {
        "interrupted": [run.interrupted for run in runs],
        "details": [run.details_json for run in runs],
    }
    for name, values in corrected.items():
        field = stored.field(name)
        stored = stored.set_column(stored.column_names.index(name), field, pa.array(values, field.type))
    return replace(manifest, warnings=[*manifest.warnings, *notices]), _WithOtherRuns(tables, stored)


def read_again(path: Path, manifest: Manifest) -> tuple[Manifest, Tables] | None:
    """None if the stored tables stand: they are right, or the raw log can give no better."""
    if manifest.status == "recording" or not _may_be_misread(path, manifest) or table_faults(path, manifest):
        return None
    sources, tables = Sources(path, manifest), MemoryTables()
    try:
        rebuilt = sources.rebuild(tables)
    except CorewattError:
        # A log that is refused today must not keep its recording from opening.
        return None
    return None if sources.faults else (rebuilt, tables)


def _earlier_samples(path: Path) -> Columns:
    """The telling columns, if an earlier release wrote them. Damage is for `recover` to report."""
    with suppress(pa.ArrowException, OSError, UnicodeError):
        if (file := FolderTables(path).open("samples")) is not None:
            with file:
                if _LATER_COLUMN not in file.schema_arrow.names and file.num_row_groups:
                    table = file.read(["ane_power_mw", "combined_power_mw", *TEMPERATURE_COLUMNS])
                    return {name: table[name].to_numpy() for name in table.column_names}
    return {}


def _may_be_misread(path: Path, manifest: Manifest) -> bool:
    if not (stored := _earlier_samples(path)):
        return False
    sound = without_dead_sensors(stored)
    has_dead_sensor = any(not np.array_equal(stored[name], sound[name], equal_nan=True) for name in stored)
    may_be_macos_12 = (manifest.machine.os_build or MACOS_12).startswith(MACOS_12)
    used_ane = (stored["ane_power_mw"] > 0) & np.isnan(stored["combined_power_mw"])
    codes = {notice.code for notice in manifest.warnings}
    return bool(
        has_dead_sensor
        or (may_be_macos_12 and used_ane.any())
        or _BUSY_CORES_UNREAD.intersection(manifest.passed_over)
        or (registry.is_imported(manifest.source) and codes & _TRACES)
    )
