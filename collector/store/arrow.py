"""Columns of numpy arrays as Arrow tables. Made from buffers, because `pa.array` would load pandas."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corewatt.collector.model.schema import RECORDING_ID, SCHEMAS
from corewatt.collector.model.stream import Coded, Columns

_CODED = pa.dictionary(pa.int32(), pa.string())
_REAL, _FLAG = pa.float64(), pa.bool_()


@cache
def fields_of(table: str) -> dict[str, pa.Field]:
    return {each.name: each for each in SCHEMAS[table]}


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
