"""Users' text in a figure: any length, any script, never markup."""

import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.ft2font import FT2Font
    from matplotlib.text import Text

#: It comes with matplotlib, so figures are laid out alike on every machine.
FONT = "DejaVu Sans"

# Control characters would make an SVG invalid, and a file name's stray bytes cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\t", " "))


def width_em(text: str) -> float:
    """The width of the longest line, in units of the font size."""
    return max(sum(map(_advance_em, line)) for line in printable(text).split("\n"))


def wrap(text: str, room_em: float, most_lines: int = 3) -> str:
    """Break lines to fit. What is still too long loses its middle, since labels often differ at the end."""
    text = printable(text)
    if width_em(text) <= room_em and text.count("\n") < most_lines:
        return text
    keep = max(int(room_em * most_lines * 4), 2)
    while True:
        shown = text if len(text) <= keep else f"{text[: keep - keep // 2]}…{text[-(keep // 2) :]}"
        lines = [line for paragraph in shown.split("\n") for line in _lines(paragraph, room_em)]
        if len(lines) <= most_lines or keep <= 2:
            return "\n".join(lines)
        keep = max(min(keep, len(text)) * 9 // 10, 2)


def _lines(paragraph: str, room_em: float) -> list[str]:
    characters = int(len(paragraph) * room_em / max(width_em(paragraph), 0.1)) + 2
    while True:
        lines = textwrap.wrap(paragraph, characters, break_on_hyphens=False) or [""]
        if characters <= 1 or max(map(width_em, lines)) <= room_em:
            return lines
        characters -= 1


def drawable(text: str) -> str:
    """Spell as `\\u63a8` what no installed font can draw: empty boxes would make all labels look alike."""
    return "".join(each if _font_for(each) else ascii(each)[1:-1] for each in printable(text))


def choose_fonts(artist: "Text") -> None:
    """Add an installed font for each script that the main one lacks."""
    needed = dict.fromkeys(filter(None, map(_font_for, artist.get_text())))
    if others := [name for name in needed if name != FONT]:
        artist.set_fontfamily([FONT, *others, "sans-serif"])


@contextmanager
def measuring_any_script() -> Iterator[None]:
    """Text that is only measured here, or is left to an SVG viewer's fonts, needs no glyphs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


@cache
def _main_font() -> "FT2Font":
    from matplotlib import font_manager, ft2font

    font = ft2font.FT2Font(str(font_manager.findfont(FONT)))
    font.set_size(100, 72)
    return font


@cache
def _advance_em(character: str) -> float:
    if not _main_font().get_char_index(ord(character)):
        return 1.15 if _font_for(character) else width_em(drawable(character))
    return _main_font().load_char(ord(character)).linearHoriAdvance / 65536 / 100


@cache
def _font_for(character: str) -> str | None:
    if character == "\n" or _main_font().get_char_index(ord(character)):
        return FONT
    return next((name for name, covered in _other_fonts() if ord(character) in covered), None)


@cache
def _other_fonts() -> list[tuple[str, frozenset[int]]]:
    """Upright fonts of normal weight, the widest repertoire first."""
    from matplotlib import font_manager, ft2font

    # The last-resort fonts claim every character and draw a box; `cm` and `STIX` fonts are for formulas.
    unsuited = re.compile(r"^\.|^cm|^STIX|Last ?Resort|Emoji")
    found = {}
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.fname):
        plain = entry.style == "normal" and entry.weight == 400
        if plain and entry.name not in found and not unsuited.search(entry.name):
            try:
                found[entry.name] = frozenset(ft2font.FT2Font(entry.fname).get_charmap())
            except (OSError, RuntimeError):
                continue  # Removed since matplotlib listed it.
    return sorted(found.items(), key=lambda font: (-len(font[1]), font[0]))
