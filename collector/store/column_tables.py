"""The tables of a raw log, kept in memory as its reader gave them.

Parquet's fixed costs are many times those of parsing a short log, and a study may hold thousands.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corewatt.collector.model.stream import Coded, Columns
from corewatt.collector.store.arrow import fields_of, to_batch

#: A smaller column is not worth compressing.
_LEAST_PACKED_BYTES = 1024
_CODEC = pa.Codec("zstd", 1)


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
