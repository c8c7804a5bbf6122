"""Text that other tools have been at. Colours and line prefixes are taken off; wrapped lines are refused."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from corewatt.collector.model.errors import CorewattError

_LONGEST_LINE = 1 << 16
_LONGEST_PREFIX = 300
_LINES_COMPARED = 10
#: A tab, or a letter of several bytes, makes a line's width differ from its length.
_WIDTH_SLACK = 8

_HEADING = b"*** Sampled system activity ("
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_SAMPLE_START = re.compile(rb"\*\*\* Sampled system activity \(|<\?xml version")
#: What begins a line within a text sample.
_LINE_START = re.compile(rb"\*\*\*\* \w|\*\*\* Running|CPU Power:|Combined Power")
_VARYING = re.compile(
    rb"(?P<number> *\d+)|(?P<separator>[:-])"
    rb"|(?P<name>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)|.",
    re.DOTALL,
)
#: grep ends its prefix with a colon on a matching line, and with a dash on the lines around it.
_PATTERNS = {"number": rb" *\d+", "separator": rb"[:-]", "name": rb"[A-Z][a-z][a-z]"}
#: The end of a line that goes on in the next: before a rest of only numbers and units, or within a heading.
#: Two patterns, since only one that has a fixed beginning is searched for quickly.
_BREAKS = (
    re.compile(rb"\n(?=[.%:(MHzums<\[\]/ -]*+[\d)][\d.%:()MHzums<\[\]/ -]{0,999}\r?\n)"),
    re.compile(rb"\*\*\* Sampled system activity \([^*\n]{0,99}\*{0,2}\r?\n"),
)
_READINGS = re.compile(
    rb" Power: +\d+ mW|Combined Power \(CPU|(?:residency|frequency): +[\d.]+(?:%| MHz)"
    rb"|die temperature: +\d|Intel energy model derived|Current pressure level: |\*\*\* Running tasks"
)


def as_written(head: bytes, chunks: Iterable[bytes]) -> Iterable[bytes]:
    """The log without what was added to its lines. `chunks` is all of it, and `head` how it begins."""
    if _COLOUR.search(head):
        head = _COLOUR.sub(b"", head)
        chunks = (_COLOUR.sub(b"", lines) for lines in ending_with(b"\n", chunks))
    if prefix := _first_prefix(head):
        head = b"".join(_without_prefixes([head]))
        chunks = _without_prefixes(chunks)
    _refuse_other_prefixes(head)
    _refuse_wrapping(head, len(prefix))
    return chunks


def lacks_headings(head: bytes) -> bool:
    return b"*** S" not in head and _READINGS.search(head) is not None


def ending_with(end: bytes, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only after `end` unless that is very long in coming."""
    held = b""
    for chunk in chunks:
        whole, found, held = (held + chunk).rpartition(end)
        yield whole + found
        if len(held) > _LONGEST_LINE:
            yield held
            held = b""
    yield held


def _before(text: bytes, position: int) -> bytes:
    """What precedes `position` in its line, but for the NUL between two plists."""
    before = text[max(position - _LONGEST_PREFIX, 0) : position]
    return before.rpartition(b"\n")[2].rpartition(b"\r")[2].rstrip(b"\0").removeprefix(b"\xef\xbb\xbf")


@lru_cache(maxsize=64)
def _like(prefix: bytes) -> re.Pattern[bytes]:
    """Matches this prefix with any other time or line number. A blank line may lack its last spaces."""
    stem = prefix.rstrip()
    parts = (_PATTERNS.get(part.lastgroup or "") or re.escape(part[0]) for part in _VARYING.finditer(stem))
    return re.compile(rb"(?m)^%b(?:%b|(?=\r?$))" % (b"".join(parts), re.escape(prefix[len(stem) :])))


def _first_prefix(head: bytes) -> bytes:
    """A prompt or a cut line may precede a sample too, but then the lines below do not begin alike."""
    start = _SAMPLE_START.search(head)
    if start is None or not (prefix := _before(head, start.start())).strip():
        return b""
    below = [line for line in head[start.end() :].splitlines()[1:] if line.strip()][:_LINES_COMPARED]
    alike = sum(_like(prefix).match(line) is not None for line in below)
    return prefix if 2 * alike > len(below) else b""


def _without_prefixes(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each sample's first line shows its prefix, which may change, as when grep names several files."""
    prefix = b""
    for lines in ending_with(b"\n", chunks):
        parts, done = [], 0
        for start in _SAMPLE_START.finditer(lines):
            line = max(lines.rfind(b"\n", done, start.start()) + 1, done)
            parts.append(_like(prefix).sub(b"", lines[done:line]))
            prefix, done = _before(lines, start.start()), line
        yield b"".join([*parts, _like(prefix).sub(b"", lines[done:])])


def _refuse_other_prefixes(head: bytes) -> None:
    if _HEADING not in head:
        return
    prefixes = []
    for line in _LINE_START.finditer(head):
        prefixes.append(_before(head, line.start()).strip())
        if not prefixes[-1]:
            return
    if len(prefixes) > 1:
        raise CorewattError(
            f"The log's lines have a prefix, such as {prefixes[0].decode(errors='replace')!r}, that changes "
            "too much to be taken off. Remove it with `cut` or `sed`."
        )


def _refuse_wrapping(head: bytes, prefix_size: int) -> None:
    """Joining the lines again would be a guess: nothing tells a full line from a wrapped one."""
    if not (samples := head.count(_HEADING)):
        return
    text = head[head.find(_HEADING) :]
    if not (breaks := {each.end() - 1 for pattern in _BREAKS for each in pattern.finditer(text)}):
        return
    width = max(map(len, text.splitlines()))
    wrapped = 0
    for end in breaks:
        length = prefix_size + end - (text.rfind(b"\n", 0, end) + 1)
        rest = text[end + 1 : end + 1 + width].partition(b"\n")[0]
        next_word = b"".join(rest.split()[:1])
        wrapped += length + len(rest) >= width and length + len(next_word) + _WIDTH_SLACK >= width
    # Among several samples, one broken line is damage.
    if wrapped >= min(samples, 2):
        raise CorewattError(
            f"The log's lines are wrapped at about {width} columns, as by `fold`, an email or a terminal, "
            "which parts values from their names. Use the log as powermetrics wrote it, with `-o log.txt`."
        )
