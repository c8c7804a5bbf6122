"""Corrects, in memory, a stored `runs` table whose writer did not know that sleep pauses a run."""

import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.ingest import paused_runs
from corewatt.collector.ingest.run_tables import event_warnings
from corewatt.collector.ingest.stored_sources import stored_events
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.store.tables import MemoryTables, ParquetTables, Tables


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
    events = paused_runs.with_paused_runs(stored_events(folder))
    notices = [each for each in event_warnings(events) if each.code == "paused-runs"]
    runs = [run for event in events if event["event"] == "trial" for run in event["runs"]]
    if not notices or len(runs) != len(stored):
        return manifest, tables
    corrected = {
        "interrupted": [run["interrupted"] for run in runs],
        "details": [json.dumps(run["details"]) if run["details"] else None for run in runs],
    }
    for name, values in corrected.items():
        field = stored.field(name)
        stored = stored.set_column(stored.column_names.index(name), field, pa.array(values, field.type))
    return replace(manifest, warnings=[*manifest.warnings, *notices]), _WithOtherRuns(tables, stored)
