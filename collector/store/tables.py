"""Where tables are kept: as Parquet in the recording's folder, or in memory when nothing may be written."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.model.stream import Columns
from corewatt.collector.store.table_writer import TableWriter

if TYPE_CHECKING:
    import pandas as pd

#: With fewer, handing the columns to other threads takes longer than reading them.
_ROWS_WORTH_THREADS = 10_000


class Writer(Protocol):
    def add(self, table: str, columns: Columns) -> None: ...

    def add_table(self, table: str, rows: pa.Table) -> None: ...


class Tables(Protocol):
    @property
    def folder(self) -> Path | None:
        """Where new tables go, if to a disk."""

    def writer(self, recording_id: str) -> AbstractContextManager[Writer]: ...

    def batches(self, table: str, schema: pa.Schema, most_rows: int) -> Iterator[pa.RecordBatch]:
        """The columns of `schema`, in pieces. One that is not stored reads as null."""

    def row_count(self, table: str) -> int: ...


class ParquetTables(ABC):
    folder: Path | None = None

    @abstractmethod
    def create(self, table: str) -> AbstractContextManager[pa.NativeFile]:
        """A sink for the table's Parquet bytes. The table appears only if the block ends well."""

    @abstractmethod
    def open(self, table: str) -> pq.ParquetFile | None: ...

    def writer(self, recording_id: str) -> TableWriter:
        return TableWriter(self.create, recording_id)

    def batches(self, table: str, schema: pa.Schema, most_rows: int) -> Iterator[pa.RecordBatch]:
        if (file := self.open(table)) is None:
            return
        with file:
            # An older pyarrow cannot iterate over a file without row groups.
            if file.num_row_groups:
                stored = set(file.schema_arrow.names)
                columns = [name for name in schema.names if name in stored]
                threads = file.metadata.num_rows >= _ROWS_WORTH_THREADS
                for batch in file.iter_batches(most_rows, columns=columns, use_threads=threads):
                    yield _conform(batch, schema)

    def row_count(self, table: str) -> int:
        if (file := self.open(table)) is None:
            return 0
        with file:
            return int(file.metadata.num_rows)


class FolderTables(ParquetTables):
    folder: Path

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def create(self, table: str) -> Iterator[pa.NativeFile]:
        draft = self.folder / f".{table}.draft"
        try:
            with pa.OSFile(os.fsencode(draft), "wb") as sink:
                yield sink
            draft.replace(self.folder / f"{table}.parquet")
        finally:
            draft.unlink(missing_ok=True)

    def open(self, table: str) -> pq.ParquetFile | None:
        path = self.folder / f"{table}.parquet"
        return pq.ParquetFile(pa.OSFile(os.fsencode(path))) if path.exists() else None


class MemoryTables(ParquetTables):
    def __init__(self) -> None:
        self._buffers: dict[str, pa.Buffer] = {}

    @contextmanager
    def create(self, table: str) -> Iterator[pa.NativeFile]:
        sink = pa.BufferOutputStream()
        yield sink
        self._buffers[table] = sink.getvalue()

    def open(self, table: str) -> pq.ParquetFile | None:
        buffer = self._buffers.get(table)
        return None if buffer is None else pq.ParquetFile(pa.BufferReader(buffer))


class MixedTables(MemoryTables):
    """Of a damaged recording: each table from wherever it is soundest. Any other is empty."""

    def __init__(self, places: dict[str, Tables]) -> None:
        super().__init__()
        self._places = places

    def batches(self, table: str, schema: pa.Schema, most_rows: int) -> Iterator[pa.RecordBatch]:
        if table in self._places:
            yield from self._places[table].batches(table, schema, most_rows)

    def row_count(self, table: str) -> int:
        return self._places[table].row_count(table) if table in self._places else 0


def to_frame(rows: pa.Table | pa.RecordBatch) -> "pd.DataFrame":
    frame: pd.DataFrame = rows.to_pandas(use_threads=len(rows) >= _ROWS_WORTH_THREADS)
    return frame


def _conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A column that an earlier release did not write reads as null."""
    stored = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = [
        stored[each.name] if each.name in stored else pa.nulls(len(batch), each.type) for each in schema
    ]
    # This casts any column whose type differs.
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def row_count(tables: Tables, table: str) -> int:
    return tables.row_count(table)
