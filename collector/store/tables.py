"""Where Parquet tables are kept: in the recording's folder, or in memory when nothing may be written."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq


class Tables(Protocol):
    @property
    def folder(self) -> Path | None:
        """Where new tables go, if to a disk."""

    def create(self, table: str) -> AbstractContextManager[pa.NativeFile]:
        """A sink for the table's Parquet bytes. The table appears only if the block ends well."""

    def open(self, table: str) -> pq.ParquetFile | None: ...


class FolderTables:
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


class MemoryTables:
    folder = None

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

    def open(self, table: str) -> pq.ParquetFile | None:
        return self._places[table].open(table) if table in self._places else None


def row_count(tables: Tables, table: str) -> int:
    if (file := tables.open(table)) is None:
        return 0
    with file:
        return int(file.metadata.num_rows)
