"""The cells of a table, and the numbers and names in them, as Numbers, Excel and people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from corewatt.collector.model.errors import CorewattError

NUMBER = re.compile(r"\+?(\d++[.,]?\d*+|[.,]\d++)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<between>[.,'\u2019\s])\d{3}((?P=between)\d{3})*([.,]\d+)?")
#: As R, pandas, spreadsheets and meters write a value that they lack.
MISSING = ("", "na", "n/a", "#n/a", "[n/a]", "nan", "null", "none", "-", "unavailable", "unknown")
_MARK_BY_SEPARATOR = {",": ".", ";": ","}


class Cell(NamedTuple):
    #: The file and line, for messages.
    place: str
    text: str


@dataclass(frozen=True)
class Table:
    #: The place of the header.
    place: str
    header: list[str]
    rows: list[list[Cell]]
    separator: str
    #: The decimal mark, where the source itself settles it.
    known_mark: str | None = None
    #: Whether rows may lack fields as a matter of course, as JSON's do.
    is_sparse: bool = False

    def decimal_mark(self, cells: Sequence[Cell], *, small: bool = False) -> str | None:
        """The decimal mark of a column, or None if it is in doubt.

        Other columns may hold versions such as 3.1 or lists such as 0,1, so they are not believed against the
        separator, nor where they would put 1.234 beside 987. A `small` quantity, such as seconds or watts,
        seldom has its thousands set off, and is often written to three places.
        """
        if mark := shown_mark(cells):
            return mark
        texts = [cell.text for cell in cells]
        for text in texts:
            if _GROUPED.fullmatch(text) and len(marks := re.findall("[.,]", text)) > 1:
                return marks[-1] if marks[0] != marks[-1] else "." if marks[0] == "," else ","
        by_separator, usual = _MARK_BY_SEPARATOR.get(self.separator), self._usual_mark
        mark = usual or ("." if by_separator == "." or small else None)
        doubtful = {text[-4] for text in texts if _MAYBE_THOUSANDS.fullmatch(text)}
        if self.known_mark and doubtful == {self.known_mark}:
            return self.known_mark
        is_beside_hundreds = looks_like_thousands(texts) and not (small and mark == ".")
        if mark in doubtful and (by_separator not in (None, mark) or is_beside_hundreds):
            return None
        return None if "," in doubtful and (usual is None or (small and usual == ".")) else mark

    @cached_property
    def _usual_mark(self) -> str | None:
        """The decimal mark that the columns show, if they agree."""
        marks = {shown_mark(cells) for cells in zip(*self.rows, strict=True)} - {None}
        return marks.pop() if len(marks) == 1 else None

    @staticmethod
    def count_in(text: str, mark: str | None) -> float | None:
        """A number from 0 up, perhaps with its thousands set off. `mark` is the decimal mark, if known."""
        if mark is None and _MAYBE_THOUSANDS.fullmatch(text):
            return None
        mark = mark or ("," if text.count(".") > 1 else ".")
        count = number_in(without_thousands(text, mark), mark)
        return count if count is not None and math.isfinite(count) else None

    def number(self, cell: Cell, mark: str | None) -> float:
        """`count_in`, for a cell that must hold a number."""
        if (number := self.count_in(cell.text, mark)) is None:
            raise CorewattError(f"{cell.place}: {why_no_count(cell.text)}")
        return number


def plain_name(heading: str) -> str:
    """A name that a formula can use: `GPU Energy (J)` is `gpu_energy_j`."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).casefold().replace("%", " pct "))
    name = "_".join(words)
    return f"_{name}" if name[:1].isdigit() else name or heading.strip()


def shown_mark(cells: Iterable[Cell]) -> str | None:
    """The decimal mark of the first value in which it can be nothing else."""
    for _, text in cells:
        if re.search("[.,]", text) and NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text):
            return "," if "," in text else "."
    return None


def looks_like_thousands(texts: Sequence[str]) -> bool:
    """As in 512, 1.024 and 2.048: three digits after every mark, beside whole numbers of three digits."""
    marked = [text for text in texts if re.search("[.,]", text)]
    is_beside = bool(marked) and any(re.fullmatch(r"[1-9]\d\d", text) for text in texts)
    return is_beside and all(map(_MAYBE_THOUSANDS.fullmatch, marked))


def without_thousands(text: str, mark: str | None) -> str:
    """`1024` for `1,024`, if the decimal mark is known to be another."""
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped["between"], "") if grouped and mark and grouped["between"] != mark else text


def why_no_count(text: str) -> str:
    if _MAYBE_THOUSANDS.fullmatch(text):
        plain = re.sub("[.,]", "", text)
        return f"the mark in {text} could set off decimals or thousands. Write {text}0 or {plain}."
    return f"{text[:40]!r} is not a number from 0 up, written like the others. Correct the row or remove it."


def number_in(text: str, mark: str) -> float | None:
    other = "." if mark == "," else ","
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) and other not in text else None
