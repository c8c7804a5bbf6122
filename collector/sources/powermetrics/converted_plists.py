"""Plist samples that a script has gathered in one array, or saved as JSON, as one plist each again."""

import codecs
import json
import plistlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.sources.powermetrics.altered_text import ending_with
from corewatt.collector.sources.powermetrics.scanning import MAX_SAMPLE_BYTES, TOO_LARGE

_ARRAY = re.compile(rb"<plist[^<>]*>\s*<array>\s*<dict>")
_DICT_TAG = re.compile(rb"(</?dict>)")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"')
_JSON_KEY = re.compile(rb'"(?:is_delta|hw_model|processor)"\s*:')
_BETWEEN_OBJECTS = re.compile(r"[\s\[\],\0]*")


def as_plists(head: bytes, chunks: Iterable[bytes]) -> Iterable[bytes]:
    """`chunks` is the whole log, and `head` how it begins. Any other form passes unchanged."""
    if _JSON.match(head) and b'"elapsed_ns"' in head and _JSON_KEY.search(head):
        return _from_json(chunks)
    if _ARRAY.match(head, max(head.find(b"<plist"), 0)) and b"<key>elapsed_ns<" in head:
        return _from_array(chunks)
    return chunks


def _from_array(chunks: Iterable[bytes]) -> Iterator[bytes]:
    depth = 0
    for chunk in ending_with(b">", chunks):
        kept = []
        for part in _DICT_TAG.split(chunk):
            if part == b"<dict>":
                kept.append(part if depth else b'<plist version="1.0">\n<dict>')
                depth += 1
            elif part == b"</dict>" and depth:
                depth -= 1
                kept.append(part if depth else b"</dict>\n</plist>\n")
            elif depth:
                kept.append(part)
        yield b"".join(kept)


def _from_json(chunks: Iterable[bytes]) -> Iterator[bytes]:
    try:
        for document in _documents(chunks):
            yield b"".join(plistlib.dumps(sample, sort_keys=False) for sample in _samples_in(document))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise CorewattError(
            f"The log is a plist saved as JSON, but is cut off or damaged ({reason}). "
            "Use the plist that it was made from."
        ) from error


def _documents(chunks: Iterable[bytes]) -> Iterator[Any]:
    """The objects of an array, or of a file with one after another, without holding them all."""
    decoder, held = json.JSONDecoder(object_pairs_hook=_as_in_a_plist), ""
    for text in chain(codecs.iterdecode(chunks, "utf-8-sig", "replace"), [None]):
        held, done = held + (text or ""), 0
        while (between := _BETWEEN_OBJECTS.match(held, done)) and between.end() < len(held):
            try:
                document, done = decoder.raw_decode(held, between.end())
            except json.JSONDecodeError:
                if text is None:
                    raise
                break
            yield document
        held = held[done:]
        if len(held) > MAX_SAMPLE_BYTES:
            raise CorewattError(TOO_LARGE)


def _as_in_a_plist(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A plist has no null, and JSON has no date. A plist's dates are in UTC."""
    content = {key: value for key, value in pairs if value is not None}
    if isinstance(stamp := content.get("timestamp"), str):
        # The scanner reports a stamp that stays text as damage.
        with suppress(ValueError):
            date = datetime.fromisoformat(stamp)
            content["timestamp"] = date.astimezone(UTC) if date.tzinfo else date
    elif isinstance(stamp, int | float):
        with suppress(ValueError, OverflowError, OSError):
            content["timestamp"] = datetime.fromtimestamp(stamp, UTC)
    return content


def _samples_in(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, dict) and "elapsed_ns" in document:
        yield document
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _samples_in(part)
