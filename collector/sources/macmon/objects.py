"""Finds the JSON objects in a log, whether it has one on each line or `jq` has spread them out."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

#: Several times the longest sample: an Ultra's, with every core, indented.
_MOST_BYTES = 1 << 16
_OPENING = re.compile(r'\{\s*(?:"|\Z)')
#: A whole number of any length then converts without an error.
_DECODER = json.JSONDecoder(parse_int=float)


def objects_in(chunks: Iterable[bytes]) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each object's offset and content, which is None if it is damaged. Those inside a damaged one follow."""
    text, text_offset = "", 0
    for chunk in chain(chunks, [None]):
        # Latin-1 has a character for each byte, so positions are offsets. macmon writes only ASCII.
        text += (chunk or b"").decode("latin-1")
        # An object that begins after this may end in the next chunk.
        limit = len(text) if chunk is None else len(text) - _MOST_BYTES
        position = 0
        while (opening := _OPENING.search(text, position)) and (start := opening.start()) < limit:
            try:
                found, length = _DECODER.raw_decode(text[start : start + _MOST_BYTES])
            except (ValueError, RecursionError):
                found, length = None, 1
            yield text_offset + start, found
            position = start + length
        position = max(position, limit)
        text, text_offset = text[position:], text_offset + position
