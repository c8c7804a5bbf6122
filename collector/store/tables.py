"""A recording's tables: writing them, and keeping them as Parquet in its folder or in memory.

Those of a raw log stay as its reader gave them: Parquet's fixed costs are many times those of parsing a short
log, and a study may hold thousands. Arrays are made from buffers, because `pa.array` would load pandas.
"""

import os
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corewatt.collector.model.schema import RECORDING_ID, SCHEMAS
from corewatt.collector.model.stream import Coded, Columns

if TYPE_CHECKING:
    import pandas as pd

_CODED = pa.dictionary(pa.int32(), pa.string())
_REAL, _FLAG = pa.float64(), pa.bool_()

#: Every finished recording has these, even if empty. The rest are there when they have rows.
ALWAYS_WRITTEN = ("samples", "clusters", "cores", "dvfs", "runs", "threads")
#: These have few rows in a batch, which wait for more: each row group has a fixed cost for every column.
_GATHERED = ("samples", "clusters")
_LEAST_GROUP_BYTES = 1 << 20

#: With fewer, handing the columns to other threads takes longer than reading them.
_ROWS_WORTH_THREADS = 10_000

#: A smaller column is not worth compressing.
_LEAST_PACKED_BYTES = 1024
_CODEC = pa.Codec("zstd", 1)


@cache
def fields_of(table: str) -> dict[str, pa.Field]:
    return {each.name: each for each in SCHEMAS[table]}


@cache
def real_columns(table: str) -> frozenset[str]:
    return frozenset(field.name for field in SCHEMAS.get(table, ()) if field.type == _REAL)


@cache
def coded_schema(table: str) -> pa.Schema:
    """The schema with text as dictionaries, which Parquet takes without looking at every string."""
    return pa.schema(
        [each.with_type(_CODED) if each.type == pa.string() else each for each in SCHEMAS[table]]
    )


def to_table(
    table: str, columns: Columns, recording_id: str | None, *, dictionaries: bool = True
) -> pa.Table:
    count = len(columns[SCHEMAS[table].names[0]])
    schema = coded_schema(table) if dictionaries else SCHEMAS[table]
    return pa.Table.from_batches([to_batch(schema, columns, count, recording_id)])


def to_batch(schema: pa.Schema, columns: Columns, count: int, recording_id: str | None) -> pa.RecordBatch:
    if recording_id is not None and RECORDING_ID.name in schema.names:
        columns = {**columns, RECORDING_ID.name: Coded(np.zeros(count, np.int32), [recording_id])}
    arrays = [
        _array(columns[each.name], each.type) if each.name in columns else pa.nulls(count, each.type)
        for each in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _array(values: NDArray[Any] | Coded, kind: pa.DataType) -> pa.Array:
    if isinstance(values, Coded):
        coded = pa.DictionaryArray.from_arrays(
            _array(values.codes, pa.int32()), _strings(values.names), safe=False
        )
        return coded if kind == _CODED else coded.dictionary_decode()
    if kind == _FLAG:
        return pa.Array.from_buffers(kind, len(values), [None, _bits(values)])
    dtype = np.dtype(np.float64 if kind == _REAL else f"int{kind.bit_width}")
    valid = None
    if values.dtype.kind == "f":
        valid = np.isfinite(values) if dtype.kind == "f" else np.abs(values) < 2.0 ** (kind.bit_width - 1) - 1
        if dtype.kind == "i":
            values = np.where(valid, values, 0).round()
    validity = None if valid is None or valid.all() else _bits(valid)
    return pa.Array.from_buffers(
        kind, len(values), [validity, pa.py_buffer(np.ascontiguousarray(values, dtype))]
    )


def _bits(flags: NDArray[Any]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _strings(texts: list[str]) -> pa.Array:
    # A command's arguments need not be UTF-8, but Arrow's text must be.
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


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


@dataclass(frozen=True, slots=True)
class _Packed:
    data: bytes
    dtype: np.dtype[Any]
    size: int


class ColumnTables:
    folder = None

    def __init__(self) -> None:
        self._batches: defaultdict[str, list[tuple[int, Columns]]] = defaultdict(list)
        self._recording_id = ""

    def writer(self, recording_id: str) -> AbstractContextManager[Self]:
        self._recording_id = recording_id
        return nullcontext(self)

    def add(self, table: str, columns: Columns) -> None:
        kept = {name: _packed(values) for name, values in columns.items() if name in fields_of(table)}
        self._batches[table].append((len(columns["sample"]), kept))

    def add_table(self, table: str, rows: pa.Table) -> None:
        assert not len(rows), "Only a recording has runs."

    def batches(self, table: str, schema: pa.Schema, most_rows: int) -> Iterator[pa.RecordBatch]:
        for count, kept in self._batches.get(table, ()):
            columns = {name: _unpacked(kept[name]) for name in schema.names if name in kept}
            batch = to_batch(schema, columns, count, self._recording_id)
            yield from (batch.slice(first, most_rows) for first in range(0, count, most_rows))

    def reals(self, table: str, name: str) -> NDArray[np.float64]:
        """A column of real numbers, with NaN for null. Going through Arrow takes several times as long."""
        parts = [
            _unpacked(kept[name]) if name in kept else np.full(count, np.nan)
            for count, kept in self._batches.get(table, ())
        ]
        values: NDArray[np.float64] = np.concatenate([np.empty(0), *parts])
        values[np.isinf(values)] = np.nan
        return values

    def row_count(self, table: str) -> int:
        return sum(count for count, _ in self._batches.get(table, ()))


def _packed(values: NDArray[Any] | Coded) -> Any:
    if isinstance(values, Coded):
        return Coded(_packed(values.codes), values.names)
    if values.nbytes < _LEAST_PACKED_BYTES:
        return values
    return _Packed(_CODEC.compress(np.ascontiguousarray(values), asbytes=True), values.dtype, values.nbytes)


def _unpacked(values: NDArray[Any] | Coded | _Packed) -> Any:
    if isinstance(values, Coded):
        return Coded(_unpacked(values.codes), values.names)
    if isinstance(values, _Packed):
        return np.frombuffer(_CODEC.decompress(values.data, values.size), values.dtype)
    return values
