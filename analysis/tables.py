"""A table as CSV, and as the rows of JSON."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from corewatt.collector.model.wording import plain

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEEDS_QUOTES = re.compile(r'[",\n]')


def write_csv(frame: pd.DataFrame, path_or_file: Path | TextIO) -> None:
    """Write the columns, without the index, as UTF-8. What was not reported is an empty cell."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not is_numeric_dtype(dtype) and not is_datetime64_any_dtype(dtype):
            cells = frame.iloc[:, position].astype(object)
            safe.isetitem(position, cells.map(_as_text, na_action="ignore").to_numpy())
    safe.columns = pd.Index([_as_text(name) for name in frame.columns])
    safe.to_csv(path_or_file, index=False, lineterminator="\n", compression=None)


def csv_header(names: Sequence[str]) -> bytes:
    return f"{','.join(map(_quoted, names))}\n".encode()


def csv_lines(rows: pa.Table) -> pa.Buffer:
    """Rows as `write_csv` writes them, for tables of millions, which would keep pandas busy for minutes.

    Arrow's own writer would quote every text, and write 15.0 as 15, which reads back as an integer.
    """
    endings = [","] * (rows.num_columns - 1) + ["\n"]
    lines = pc.binary_join_element_wise(*map(_cells, rows.columns, endings), "")
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _cells(column: pa.ChunkedArray, ending: str) -> pa.Array:
    """Each distinct value is spelled once, since most columns repeat a few."""
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    cells = pc.binary_join_element_wise(_spelled(coded.dictionary), ending, "", null_handling="replace")
    return cells.take(coded.indices)


def _spelled(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"^-?\d+$", r"\0.0")
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_timestamp(values.type):
        return pc.binary_join_element_wise(values.cast(pa.timestamp("us")).cast(pa.string()), "+00:00", "")
    return pa.array([None if value is None else _quoted(value) for value in values.to_pylist()], pa.string())


def _quoted(cell: object) -> str:
    text = str(_as_text(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    runs = cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    text = plain(cell.replace("\r\n", "\n"))
    return f"'{text}" if runs else text


def records(table: pd.DataFrame) -> list[dict[str, object]]:
    """What is unknown is None."""
    columns = [[None if pd.isna(each) else each for each in table[name].tolist()] for name in table]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]
