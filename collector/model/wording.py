"""Wording that several messages share, and how a SPEC writes a value."""

import re
from collections.abc import Iterable

CREDIT = "Howard Oakley, The Eclectic Light Company"

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """The text without control characters: a label or process name must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", str(text))


def counted(count: float, noun: str) -> str:
    """`1 thread`, `1,024 threads`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 's')) else 's'}"


def closest(typed: str, known: Iterable[str]) -> str | None:
    """The name that was most likely meant, if any is close."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(typed[:100].lower(), list(known), n=1)), None)


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to follow another, with its leading space. Empty if no name is close."""
    return f" Did you mean {meant}?" if (meant := closest(typed, known)) else ""


def spell(value: object) -> str:
    """A value as a SPEC writes it."""
    text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if re.search(r'[\s,"]', text):
        return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
    return text


def unescaped(quoted: str) -> str:
    """The value that stood between double quotes."""
    return re.sub(r'\\(["\\])', r"\1", quoted)
