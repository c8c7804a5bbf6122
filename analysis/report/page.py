"""The HTML page. It holds its pictures and style, runs no script and fetches nothing."""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from corewatt.analysis.notices import by_code
from corewatt.analysis.plot import lettering
from corewatt.analysis.report.commands import Commands
from corewatt.analysis.report.contents import Contents
from corewatt.analysis.result import ROW_HEADINGS
from corewatt.analysis.screen import warnings_of
from corewatt.analysis.text import number, unbroken
from corewatt.collector.model import installation
from corewatt.collector.model.warning_codes import MEANINGS
from corewatt.collector.model.wording import counted

_ROWS_SHOWN, _INPUTS_LISTED = 20, 200


def render_page(
    contents: Contents,
    pictures: Mapping[str, bytes],
    formats: Sequence[str],
    size: str,
    explorers: Mapping[str, str],
    commands: Commands,
) -> str:
    """`pictures` holds each figure's SVG, by name. `explorers` names the input of each zoomable page."""
    page = _template().render(
        contents=contents,
        pictures=pictures,
        formats=formats,
        size=size,
        explorers=explorers,
        commands=commands,
        most_listed=_INPUTS_LISTED,
        estimate_headings=ROW_HEADINGS,
        version=installation.version(),
    )
    return lettering.printable(page)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "unbroken": unbroken,
        "meaning": lambda code: MEANINGS.get(code, code),
        "prose": _prose,
        "cells": _cells,
        "by_code": lambda notices: list(by_code(notices).items()),
        "bearing_warnings": warnings_of,
        "data_uri": _data_uri,
        "split_after": _split_after,
        "counted": counted,
    }
    return environment.get_template("page.html")


def _split_after(entries: Sequence[object], count: int) -> tuple[Sequence[object], Sequence[object]]:
    """What is shown and what is folded away. One more entry is not worth a fold."""
    return (entries, []) if len(entries) <= count + 1 else (entries[:count], entries[count:])


def _data_uri(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _prose(text: str) -> Markup:
    """Messages quote commands in backticks. A user's own backticks are left as they are."""
    return Markup(re.sub(r"`((?:corewatt |taskpolicy |--)[^`]*)`", r"<code>\1</code>", str(escape(text))))


def _cells(table: pd.DataFrame) -> list[list[str]]:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else number(cell, 5)
        return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)

    return [[text(cell) for cell in row] for row in table.head(_ROWS_SHOWN).itertuples(index=False)]
