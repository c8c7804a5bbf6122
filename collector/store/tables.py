"""Where Parquet tables are kept: in the recording's folder, or in memory when nothing may be written."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq


class Tables(Protocol):
    def create(self, table: str) -> AbstractContextManager[pa.NativeFile]:
        """A sink for the table's Parquet bytes. The table appears only if the block ends well."""

    def open(self, table: str) -> pq.ParquetFile | None: ...


class FolderTables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def create(self, table: str) -> Iterator[pa.NativeFile]:
        draft = self._folder / f".{table}.draft"
        try:
            with pa.OSFile(os.fsencode(draft), "wb") as sink:
                yield sink
            draft.replace(self._folder / f"{table}.parquet")
        finally:
            draft.unlink(missing_ok=True)

    def open(self, table: str) -> pq.ParquetFile | None:
        path = self._folder / f"{table}.parquet"
        return pq.ParquetFile(pa.OSFile(os.fsencode(path))) if path.exists() else None


class MemoryTables:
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
