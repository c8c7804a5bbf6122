"""A column's texts as numbers and as times. What could be read in two ways is refused."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from corewatt.collector.model.cells import MISSING, Cell, Table, plain_name, shown_mark, why_no_count
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.stream import Floats
from corewatt.collector.model.table_files import Rows
from corewatt.collector.sources.power_table.header import UNITS, Column, examples_of

_DAY_S = 86400
#: From 2010 to 2039. A bare number that is no such time, at any scale, has an unknown unit.
_UNIX_S = (1.26e9, 2.2e9)
_AMOUNT = re.compile(r"([-−]?)(.*?\d\.?) ?([^\W\d_]*)")
_PLAIN_NUMBER = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,30})?")
_CLOCK = re.compile(
    r"(?<![\d:])(?P<h>\d{1,2}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?(?![\d:])\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z\b|(?:utc|gmt)?[+-]\d\d:?(?:\d\d)?|utc|gmt)?",
    re.IGNORECASE,
)
#: With a hyphen between the parts, and without the day of the week or the name of a zone.
_DATE_FORMATS = [
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    *("%d-%b-%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y", "%d-%b-%y"),
]
_NO_PART_OF_A_DATE = re.compile(r"T|at|(?i:(mon|tue|wed|thu|fri|sat|sun)[a-z]*)|(?!OCT|SEPT)[A-Z]{2,4}T")


@dataclass(frozen=True)
class Texts:
    """One column's cells."""

    column: Column
    texts: Sequence[str]
    #: Gives the place of a cell, for messages, from its position.
    place: Callable[[int], str]

    def refusal(self, position: int, problem: str) -> CorewattError:
        return CorewattError(f"{self.place(position)}, {self.column.heading}: {problem}")

    def needs_a_unit(self) -> CorewattError:
        role, heading = self.column.role, self.column.heading
        return CorewattError(
            f"Nothing gives the unit of the column {heading}, which "
            f"begins with {self.texts[0][:40]}. Add it, "
            f"as in --columns '{role}={heading}:{examples_of(role).partition(',')[0]}'. It may be "
            f"{examples_of(role)}."
        )


@dataclass(frozen=True)
class Times:
    seconds: Floats
    #: Whether they count from 1970.
    is_dated: bool
    utc_offset_s: int | None = None
    #: Whether they are of some unknown zone, and were taken for UTC.
    lacks_zone: bool = False


def amounts(cells: Texts, table: Rows) -> tuple[Floats, Floats]:
    """Each number, and the size of its unit in s, W or J. Either is NaN where the table does not give it."""
    units, heading_unit = UNITS[cells.column.role], cells.column.unit
    if _are_plain(cells.texts):
        return np.array(cells.texts, float), np.full(len(cells.texts), units.get(heading_unit, np.nan))
    parts = {text: _AMOUNT.fullmatch(text[:80]) for text in dict.fromkeys(cells.texts)}
    digits = [Cell("", part[2]) for part in parts.values() if part]
    alone = Table("", [""], [], table.separator, table.known_mark)
    mark = alone.decimal_mark(digits, small=units.get(heading_unit, 1) >= 1)
    read = {}
    for text, part in parts.items():
        unit = plain_name(part[3]) if part and part[3] else heading_unit
        if text.casefold() in MISSING:
            read[text] = np.nan, units.get(unit, np.nan)
        elif not part or (unit and unit not in units) or (number := alone.count_in(part[2], mark)) is None:
            raise cells.refusal(cells.texts.index(text), why_no_count(text))
        elif heading_unit and units[unit] != units[heading_unit]:
            raise cells.refusal(cells.texts.index(text), f"{text} is not in the column's unit. Correct it.")
        else:
            read[text] = -number if part[1] else number, units.get(unit, np.nan)
    numbers, sizes = np.array([read[text] for text in cells.texts]).T
    return numbers, sizes


def _are_plain(texts: Sequence[str]) -> bool:
    """Whether all are bare numbers in which a point can only be the decimal mark, as most meters write."""
    if not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return False
    return all(map(str.isdigit, texts)) or shown_mark(Cell("", text) for text in texts) == "."


def read_times(cells: Texts, dates: Sequence[str] | None, table: Rows) -> Times:
    if ":" in cells.texts[0]:
        # A column of dates is needed only beside bare times of day.
        dates = dates if _CLOCK.fullmatch(cells.texts[0]) else None
        days = [day.removesuffix("T00:00:00") for day in dates or [""] * len(cells.texts)]
        return _clock_times(
            cells, [f"{day} {text}".strip() for day, text in zip(days, cells.texts, strict=True)]
        )
    if re.fullmatch(r"\d+([-/.])\d+\1\d+|\d{8}[T_-]\d+Z?", cells.texts[0]):
        raise _no_time(cells, 0)
    numbers, sizes = amounts(cells, table)
    if np.isnan(numbers).any():
        raise _no_time(cells, int(np.isnan(numbers).argmax()))
    for size in (1, 1e-3, 1e-6, 1e-9) if np.isnan(sizes).all() else (sizes,):
        if ((numbers * size >= _UNIX_S[0]) & (numbers * size < _UNIX_S[1])).all():
            return Times(numbers * size, is_dated=True)
    if np.isnan(sizes).any():
        raise cells.needs_a_unit()
    return Times(numbers * sizes, is_dated=False)


def _no_time(cells: Texts, position: int) -> CorewattError:
    return cells.refusal(
        position,
        f"{cells.texts[position][:40]!r} is not a time that can be read in only one way. Write every time "
        "like 2026-09-01T10:00:00, like 10:00:00, or as a number.",
    )


def _clock_times(cells: Texts, texts: list[str]) -> Times:
    days, clock_s, offsets_s = [], [], []
    for position, text in enumerate(texts):
        if not (clock := _CLOCK.search(text[:80])):
            raise _no_time(cells, position)
        day = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
        # Without a date, 10:05 may be hours and minutes, or minutes and seconds.
        if not (day or clock["s"]):
            raise _no_time(cells, position)
        hours = int(clock["h"])
        if clock["half"]:
            hours = hours % 12 + (12 if clock["half"].lower() == "pm" else 0)
        days.append(day)
        clock_s.append(3600 * hours + 60 * int(clock["m"]) + float((clock["s"] or "0").replace(",", ".")))
        offsets_s.append(_offset_s(clock["zone"]) if clock["zone"] else np.nan)
    for lacking in (np.isnan(offsets_s), np.array(days) == ""):
        if lacking.any() and not lacking.all():
            raise _no_time(cells, int((lacking != lacking[0]).argmax()))
    seconds = np.array(clock_s) - np.nan_to_num(offsets_s)
    if not days[0]:
        # Only a fall from late evening to early morning is midnight.
        midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -0.75 * _DAY_S)
        return Times(seconds + _DAY_S * midnights, is_dated=False)
    first, *others = _midnights(cells, days)
    if any((np.diff(other) != np.diff(first)).any() for other in others):
        raise cells.refusal(
            0, f"in {days[0]}, the day or the month may come first. Write dates as 2026-09-01."
        )
    # Where the date is in doubt, the time between readings is not.
    is_dated = not any(other[0] != first[0] for other in others)
    lacks_zone = bool(np.isnan(offsets_s[0]))
    return Times(first + seconds, is_dated, int(np.nan_to_num(offsets_s[0])), is_dated and lacks_zone)


def _offset_s(zone: str) -> float:
    if not (offset := re.search(r"([+-])(\d\d):?(\d\d)?", zone)):
        return 0
    return (-1 if offset[1] == "-" else 1) * (3600 * int(offset[2]) + 60 * int(offset[3] or 0))


def _midnights(cells: Texts, days: list[str]) -> list[Floats]:
    """The Unix time at which each row's day began, by every order of day and month that fits all rows."""
    formats, read = list(_DATE_FORMATS), {}
    for day in dict.fromkeys(days):
        words = re.findall(r"\d+|[^\W\d_]+", day)
        plain = "-".join(word for word in words if not _NO_PART_OF_A_DATE.fullmatch(word))
        for spelling in formats:
            with suppress(ValueError):
                read[day, spelling] = datetime.strptime(plain, spelling).replace(tzinfo=UTC).timestamp()
        if not (formats := [spelling for spelling in formats if (day, spelling) in read]):
            raise _no_time(cells, days.index(day))
    return [np.array([read[day, spelling] for day in days]) for spelling in formats]
