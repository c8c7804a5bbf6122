"""Writes a recording's Parquet tables, a row group at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from types import TracebackType
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.model.stream import Columns
from corewatt.collector.store.arrow import to_table

#: Every finished recording has these, even if empty. The rest are there when they have rows.
ALWAYS_WRITTEN = ("samples", "clusters", "cores", "dvfs", "runs", "threads")
#: These have few rows in a batch, which wait for more: each row group has a fixed cost for every column.
_GATHERED = ("samples", "clusters")
_LEAST_GROUP_BYTES = 1 << 20


class TableWriter:
    """A context manager. The tables appear when it ends well, and none does otherwise."""

    def __init__(
        self, create: Callable[[str], AbstractContextManager[pa.NativeFile]], recording_id: str
    ) -> None:
        self._create, self._recording_id = create, recording_id
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._waiting: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes: Counter[str] = Counter()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None:
            self._stack.__exit__(kind, error, trace)
            return
        with self._stack:
            for table in list(self._waiting):
                self._write_waiting(table)
            for table in ALWAYS_WRITTEN:
                self._writer(table, SCHEMAS[table])

    def add(self, table: str, columns: Columns) -> None:
        self.add_table(table, to_table(table, columns, self._recording_id))

    def add_table(self, table: str, rows: pa.Table) -> None:
        if len(rows):
            self._waiting[table].append(rows)
            self._waiting_bytes[table] += rows.get_total_buffer_size()
            if table not in _GATHERED or self._waiting_bytes[table] >= _LEAST_GROUP_BYTES:
                self._write_waiting(table)

    def _write_waiting(self, table: str) -> None:
        del self._waiting_bytes[table]
        # Arrow's own pool would keep 20 MB more.
        rows = pa.concat_tables(self._waiting.pop(table)).combine_chunks(pa.system_memory_pool())
        self._writer(table, rows.schema).write_table(rows)

    def _writer(self, table: str, schema: pa.Schema) -> pq.ParquetWriter:
        if table not in self._writers:
            sink = self._stack.enter_context(self._create(table))
            text = [each.name for each in SCHEMAS[table] if each.type == pa.string()]
            # Shares of time are most of the bytes, and zstd would take twice as long to save a seventh.
            # Text is already small, as positions in a dictionary.
            light = {"time_pct", *text}
            writer = pq.ParquetWriter(
                sink,
                schema,
                compression={name: "snappy" if name in light else "zstd" for name in schema.names},
                compression_level={name: 3 for name in schema.names if name not in light},
                write_batch_size=1 << 16,
                use_dictionary=text,
                # Statistics let a query skip row groups, which only these columns' order allows.
                write_statistics=["sample", "run", "start_s", "time"],
                # Without it, text that is written from dictionaries reads back as plain text.
                store_schema=False,
            )
            self._writers[table] = self._stack.enter_context(writer)
        return self._writers[table]
