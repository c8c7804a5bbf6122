"""A table of runs that has no logs: its own columns are the measurements."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.analysis.inputs import sheets
from corewatt.analysis.inputs.csv_input import read_table
from corewatt.collector.model.cells import NUMBER, Table, plain_name
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.masking import Masker, secret_values
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.table_files import SUFFIXES
from corewatt.collector.sources.power_table.header import JOULES_IN, is_time, may_be_readings, unit_in
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import MemoryTables

#: The source of such a recording, and the role of its runs.
TABLE, ROW = "table", "row"
#: The column by which `corewatt.table` marks rows that are no measurement. `simulated` may be a user's own.
SIMULATED = "corewatt_simulated"
_FEWEST_READINGS, _ROWS_TRIED = 5, 100
#: A meter's clock keeps this share of its steps within that share of the usual one.
_EVEN_STEPS, _UNEVEN_SHARE = 0.8, 0.15


def read_file(path: Path, worksheet: str | None) -> Table:
    def is_header(cells: list[str], below: list[str]) -> bool:
        # A file that is not named like a table may be any text, in which a line is one cell.
        fewest = 1 if path.suffix.lower() in SUFFIXES else 2
        is_words = sum(map(bool, cells)) >= fewest and not any(map(NUMBER.fullmatch, cells))
        # A title may stand right above a header, but that has no number in it.
        return is_words and any(map(NUMBER.fullmatch, below)) and not any(below[len(cells) :])

    wanted = (
        "with a column `log` that names each run's log or recording, or one of joules, such as `energy_j`"
    )
    return read_table(path, sheets.MOST_BYTES, is_header, wanted, sheets.MOST_ROWS, worksheet=worksheet)


def seems_readings(table: Table) -> bool:
    """Whether its rows are likelier to be readings against time than runs: their times rise evenly."""
    if not may_be_readings(table.header):
        return False
    columns = {heading: [cell.text for cell in cells] for heading, cells in sheets.columns_of(table).items()}
    times = [texts for heading, texts in columns.items() if is_time(heading)]
    if not any(map(_rises_evenly, times)):
        return False
    joules = [_as_numbers(texts) for heading, texts in columns.items() if unit_in(heading, JOULES_IN)]
    # Runs that are made in a loop begin at even times too. Their joules are no running total.
    is_total = any(column.is_monotonic_increasing for column in joules)
    has_lengths = len(times) > 1 or any(re.search("duration|runtime|latency", heading) for heading in columns)
    has_names = any(
        len(set(texts)) > 1 and _as_numbers(texts).isna().all()
        for texts in columns.values()
        if texts not in times
    )
    if joules:
        return len(table.rows) >= _FEWEST_READINGS and not has_names and (is_total or not has_lengths)
    return True


def _as_numbers(texts: list[str]) -> "pd.Series[float]":
    return pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce")


def _rises_evenly(texts: list[str]) -> bool:
    seconds = _as_numbers(texts := texts[:_ROWS_TRIED])
    if seconds.isna().any():
        moments = pd.to_datetime(pd.Series(texts), errors="coerce", format="mixed", utc=True)
        seconds = (moments - moments.iloc[0]).dt.total_seconds()
    steps = seconds.diff().iloc[1:]
    rising = steps[steps > 0]
    is_even = (rising - rising.median()).abs() <= _UNEVEN_SHARE * rising.median()
    return bool((steps >= 0).all() and is_even.mean() >= _EVEN_STEPS)


def read_runs(table: Table, path: Path, notices: list[Notice]) -> Recording:
    """A run for each row."""
    rows = row_details(table, table.header, notices)
    recording = in_memory(path, TABLE, [{"role": ROW, "end_s": 0.0, "details": details} for details in rows])
    flags = sheets.columns_of(table).get(SIMULATED, ())
    recording.manifest.simulated = any(cell.text.casefold() == "true" for cell in flags)
    return recording


def row_details(table: Table, headings: Sequence[str], notices: list[Notice]) -> list[str]:
    """Each row's `details`, which hold its cells in those columns as `factors`, and numbers as `counts`."""
    names = set(map(plain_name, headings))
    columns = {name: cells for name, cells in sheets.columns_of(table).items() if plain_name(name) in names}
    mask, rows = Masker(), []
    for given in sheets.told_of_runs(table, columns, notices):
        factors = mask.values(given.factors, secret_values(given.factors))
        place = given.place.rpartition(", ")[2]
        rows.append(json.dumps({"factors": factors, "counts": given.counts, "place": place}))
    return rows


def in_memory(path: Path, source: str, runs: Sequence[dict[str, Any]]) -> Recording:
    """A recording of those runs and no samples."""
    numbered = [
        {"run": number, "trial": number, "interrupted": False, "start_s": 0.0} | run
        for number, run in enumerate(runs)
    ]
    tables = MemoryTables()
    with tables.create("runs") as sink:
        pq.write_table(pa.Table.from_pylist(numbered, SCHEMAS["runs"]), sink)
    identity = hashlib.sha256(json.dumps(runs).encode()).hexdigest()[:32]
    return Recording(path, Manifest(identity, source, status="complete"), tables)
