"""Tidy tables as CSV, and one wide table for a spreadsheet."""

import gzip
import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import SpooledTemporaryFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corewatt.analysis.dataset import wide
from corewatt.analysis.export import check_tables
from corewatt.analysis.inputs.opening import files_read
from corewatt.analysis.tables import csv_header, csv_lines, write_csv
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stages import OnStage, unreported
from corewatt.collector.store import outputs
from corewatt.collector.store.recording import Recording

ENDINGS = (".csv", ".csv.gz")
TABLES = ["wide", "recordings", *SCHEMAS]

#: Rows are spelled about this many at a time: enough to repeat their values, and still little memory.
_PIECE_ROWS = 1 << 16
_WIDE_BYTES_IN_MEMORY = 32 << 20


def export(
    recordings: Sequence[Recording],
    path: Path,
    tables: Sequence[str],
    force: bool,
    progress: OnStage = unreported,
) -> None:
    """A folder with a file for each table that has rows or, if `path` is a CSV file or `-`, one table."""
    check_tables(tables, TABLES, "csv")
    inputs = files_read([], recordings)
    if path.name.lower().endswith(ENDINGS) or path == outputs.STDOUT:
        if len(tables) > 1:
            raise UsageError(f"{path} can hold one table. For several, give -o a folder's name.")
        if not tables and not _row_count(recordings, "wide"):
            raise CorewattError(
                "There are no samples for a wide table. Choose another, such as --table runs."
            )
        with outputs.new_file(path, force, inputs) as draft:
            _write(recordings, {tables[0] if tables else "wide": draft}, progress)
        return
    chosen = tables or [table for table in TABLES if _row_count(recordings, table)]
    with outputs.new_folder(path, "export", force, inputs) as draft:
        _write(recordings, {table: draft / f"{table}.csv" for table in chosen}, progress)


def _row_count(recordings: Sequence[Recording], table: str) -> int:
    if table == "recordings":
        return len(recordings)
    return sum(recording.count("samples" if table == "wide" else table) for recording in recordings)


def _write(recordings: Sequence[Recording], paths: dict[str, Path], progress: OnStage) -> None:
    done, total = 0, sum(_row_count(recordings, table) for table in paths)
    for table, path in paths.items():
        progress(f"Writing {table}", done, total)
        # The highest level would take ten times as long as the export.
        with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
            for row_count, text in _text(recordings, table):
                file.write(text)
                done += row_count
                progress(f"Writing {table}", done, total)


def _text(recordings: Sequence[Recording], table: str) -> Iterator[tuple[int, bytes | pa.Buffer]]:
    """The file in pieces, each with its number of rows."""
    if table == "recordings":
        # A factor may be a number in one row and text in another, which Arrow cannot hold.
        write_csv(pd.DataFrame(map(_described, recordings)), text := io.StringIO())
        yield len(recordings), text.getvalue().encode(errors="replace")
        return
    parts = _wide_parts(recordings) if table == "wide" else _stored_parts(recordings, table)
    yield 0, csv_header(next(parts).column_names)
    for piece in _in_pieces(parts):
        yield len(piece), csv_lines(piece)


def _in_pieces(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Long parts are cut, and short ones, such as those of a study's logs, are joined."""
    waiting, row_count = [], 0
    for part in parts:
        for first in range(0, len(part), _PIECE_ROWS):
            waiting.append(part.slice(first, _PIECE_ROWS))
            row_count += len(waiting[-1])
            if row_count >= _PIECE_ROWS:
                yield pa.concat_tables(waiting)
                waiting, row_count = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _stored_parts(recordings: Sequence[Recording], table: str) -> Iterator[pa.Table]:
    """The first has no rows, and gives the header."""
    schema = SCHEMAS[table]
    is_timed = table != "samples" and "sample" in schema.names
    yield (schema.insert(1, SCHEMAS["samples"].field("start_s")) if is_timed else schema).empty_table()
    for recording in recordings:
        samples = recording.arrow("samples", ["sample", "start_s"]) if is_timed else None
        for batch in recording.batches(table):
            part = pa.Table.from_batches([batch])
            if samples is not None:
                rows = pc.index_in(part["sample"], samples["sample"])
                part = part.add_column(1, "start_s", samples["start_s"].take(rows))
            yield part


def _wide_parts(recordings: Sequence[Recording]) -> Iterator[pa.Table]:
    """The first has no rows, and gives the header. The rest wait for it, since machines differ in columns."""
    with SpooledTemporaryFile(_WIDE_BYTES_IN_MEMORY) as waiting:
        schemas = []
        for recording in recordings:
            part = pa.Table.from_pandas(_wide(recording), preserve_index=False, nthreads=1)
            schemas.append(part.schema)
            pickle.dump(part, waiting, pickle.HIGHEST_PROTOCOL)
        header = pa.unify_schemas(schemas, promote_options="permissive").empty_table()
        yield header
        waiting.seek(0)
        for _ in recordings:
            yield pa.concat_tables([header, pickle.load(waiting)], promote_options="permissive")


def _described(recording: Recording) -> dict[str, object]:
    return {
        "recording_id": recording.id,
        "name": recording.name,
        "source": recording.source,
        "simulated": recording.simulated,
        "status": recording.status,
        **asdict(recording.machine),
        "warnings": " ".join(dict.fromkeys(warning.code for warning in recording.warnings)),
        **{f"factor_{name}": value for name, value in recording.given.factors.items()},
    }


def _wide(recording: Recording) -> pd.DataFrame:
    """A row for each sample: its run, then the machine's, each cluster's and each core's figures."""
    samples = recording.samples.set_index("sample")
    parts = [samples.dropna(axis=1, how="all") if len(samples) else samples]
    for column in ["freq_mhz", "active_pct", "total_active_pct", "power_mw"]:
        parts.append(wide.by_cluster(recording, column, samples.index).add_suffix(f"_{column}"))
    for column in ["freq_mhz", "active_pct"]:
        parts.append(
            wide.by_core(recording, column, samples.index).add_prefix("cpu").add_suffix(f"_{column}")
        )
    # The figures are as reported, so say where they contradict each other.
    suspect = wide.by_cluster(recording, "suspect", samples.index)
    parts.append(suspect.loc[:, suspect.any()].astype("boolean").add_suffix("_suspect"))
    parts.append(pd.DataFrame({"simulated": recording.simulated}, index=samples.index))
    return pd.concat(parts, axis=1).copy().reset_index()
