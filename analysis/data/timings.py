"""A CSV of `threads,seconds` as a recording in memory."""

import csv
import hashlib
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import MemoryTables

MAX_BYTES = 10_000_000
MAX_THREADS = 1_000_000

_HEADINGS = {
    "threads": {"threads", "thread", "threadcount"},
    "seconds": {"seconds", "secs", "times", "timeseconds", "secondss"},
    "series": {"series"},
}
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class _Row(NamedTuple):
    #: The file and line, for messages.
    place: str
    threads: str
    seconds: str
    series: str = ""


def read_timings(path: Path) -> Recording:
    """One run for each row, labelled with its `series`."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CorewattError(f"{path} is over the limit of 10 MB for timings. Keep only threads and seconds.")
    lines = io.StringIO(data.decode("utf-8-sig", errors="replace"), newline=None).readlines()
    try:
        header_line, separator = _find_header(path, lines)
        rows = list(_rows(path, lines, header_line, separator))
    except csv.Error as error:
        raise CorewattError(f"{path} is not valid CSV ({error}). Check its quotation marks.") from error
    if not rows:
        raise CorewattError(
            f"{path} has no timings under its header. Add a row for each run, such as 2,26.74."
        )
    mark = _decimal_mark(rows, separator)
    first_spelling = {row.series.casefold(): row.series or None for row in reversed(rows)}
    runs = [
        {
            "run": number,
            "trial": number,
            "role": "load",
            "label": first_spelling[row.series.casefold()],
            "interrupted": False,
        }
        | {"threads": _threads(row), "start_s": 0.0, "end_s": _seconds(row, mark)}
        for number, row in enumerate(rows)
    ]
    tables = MemoryTables()
    with tables.create("runs") as sink:
        pq.write_table(pa.Table.from_pylist(runs, SCHEMAS["runs"]), sink)
    return Recording(path, Manifest(hashlib.sha256(data).hexdigest()[:32], "csv", status="complete"), tables)


def _heading(cell: str) -> str | None:
    letters = re.sub(r"[\W_]", "", cell.casefold())
    return next((name for name, spellings in _HEADINGS.items() if letters in spellings), None)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for number, line in enumerate(lines):
        for separator in ",;\t|" if "thread" in line.casefold() else "":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if {"threads", "seconds"} <= set(map(_heading, cells)):
                return number, separator
    raise CorewattError(
        f"{path} has no header row with the columns threads and seconds. Add one above the timings, "
        "and save the file as CSV in UTF-8."
    )


def _rows(path: Path, lines: list[str], header_line: int, separator: str) -> Iterator[_Row]:
    stripped = (re.sub(f" +(?=[{separator}\\n]|$)", "", line) for line in lines[header_line:])
    # Without `strict`, a quotation mark that is never closed would swallow the rows below it.
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True, strict=True)
    header = next(reader)
    headings = [_heading(cell) for cell in header]
    if twice := [name for name in _HEADINGS if headings.count(name) > 1]:
        raise CorewattError(f"{path}, line {header_line + 1}: two columns are named {twice[0]}. Keep one.")
    width = max(index for index, cell in enumerate(header) if cell.strip()) + 1
    last_line = header_line + 1
    for raw in reader:
        place, cells = f"{path}, line {last_line + 1}", [cell.strip() for cell in raw]
        last_line = header_line + reader.line_num
        is_comment = bool(cells) and cells[0].startswith("#") and not any(map(_NUMBER.fullmatch, cells))
        if not any(cells) or is_comment or list(map(_heading, cells)) == headings:
            continue
        if any(cells[width:]):
            raise CorewattError(
                f"{place}: the row has more values than the header has columns. Name every column, and "
                "write decimals with a point, or separate the columns with semicolons."
            )
        if cells[0].casefold().rstrip(":") in ("total", "grand total", "sum", "average"):
            raise CorewattError(
                f"{place}: {cells[0]!r} sums up other rows, and is not a run. Remove the row."
            )
        named = {name: cell for name, cell in zip(headings, cells, strict=False) if name}
        if "series" in headings and not named.get("series"):
            raise CorewattError(f"{place}: series is empty. Name the series on every row.")
        yield _Row(place, named.get("threads", ""), named.get("seconds", ""), named.get("series", ""))


def _decimal_mark(rows: list[_Row], separator: str) -> str:
    """`1,234` is read only where another value, or the separator, shows what its mark means."""
    marked = [row for row in rows if _NUMBER.fullmatch(row.seconds) and re.search("[.,]", row.seconds)]
    for row in marked:
        if not _MAYBE_THOUSANDS.fullmatch(row.seconds):
            return "," if "," in row.seconds else "."
    if doubtful := [row for row in marked if "," in row.seconds or separator == ";"]:
        row = doubtful[0]
        raise CorewattError(
            f"{row.place}: the mark in {row.seconds} could set off decimals or thousands. "
            f"Write {row.seconds}0 or {re.sub('[.,]', '', row.seconds)}."
        )
    return "."


def _threads(row: _Row) -> int:
    whole = re.fullmatch(r"\+?(\d{1,7})([.,]0{1,2}|[.,]0{4,})?", row.threads, re.ASCII)
    if not whole or not 1 <= int(whole[1]) <= MAX_THREADS:
        raise CorewattError(
            f"{row.place}: threads is {row.threads[:40]!r}, which is not a whole number from 1 to "
            f"{MAX_THREADS:,}. Correct the row or remove it."
        )
    return int(whole[1])


def _seconds(row: _Row, mark: str) -> float:
    text = row.seconds.removesuffix("s").rstrip()
    other = "." if mark == "," else ","
    seconds = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) and other not in text else math.nan
    if not 1e-9 <= seconds <= 1e9:
        raise CorewattError(
            f"{row.place}: seconds is {row.seconds[:40]!r}, which is not a time above zero written like "
            f"1234{mark}5. Correct the row or remove it."
        )
    return seconds
