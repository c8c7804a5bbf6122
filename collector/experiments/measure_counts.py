"""`measure --count NAME=REGEX`: how much work a run did, from what its command printed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TextIO

from corewatt.collector.loads.output import KeptOutput
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.model.own_values import COUNT, NAME, Counts, read_count

_EXAMPLE = r"as in --count 'tokens=(\d+) tokens'"
#: Output is searched this many characters at a time, and a match may reach this far into the next block.
_BLOCK, _LONGEST_MATCH = 1 << 20, 1 << 16
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER_APART = re.compile(rf"(?<![\w.,-]){COUNT}(?!\w|[.,][0-9])")


def count_patterns(texts: Sequence[str]) -> dict[str, re.Pattern[str]]:
    """Check each `NAME=REGEX`, and give the patterns by name."""
    patterns: dict[str, re.Pattern[str]] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        name, _, regex = text.partition("=")
        name = name.strip()
        if not regex or not re.fullmatch(NAME, name):
            raise UsageError(f"--count takes a name, = and a regular expression, {_EXAMPLE}, not {text!r}.")
        if name.casefold() in map(str.casefold, patterns):
            raise UsageError(f"The count {name} is given twice. Give it once.")
        try:
            patterns[name] = re.compile(regex, re.MULTILINE)
        except (re.error, OverflowError) as error:
            raise UsageError(
                f"--count {name} is not a regular expression ({error}). Put \\ before a bracket that stands "
                f"for itself, and ( ) around the number, {_EXAMPLE}."
            ) from None
    return patterns


class OutputCounter:
    """Finds the counts of each run, and warns once for each command and count."""

    def __init__(self, patterns: Mapping[str, re.Pattern[str]]) -> None:
        self._patterns = patterns
        self._warned: set[tuple[str, str, str]] = set()

    def read(self, output: KeptOutput, command: str) -> tuple[Counts, list[Notice]]:
        counts, notices = {}, []
        for name, pattern in self._patterns.items():
            count, notice = _last_count(output, pattern, f"--count {name}", f"a run of `{command}`")
            if count is not None:
                counts[name] = count
            if notice and (command, name, notice.code) not in self._warned:
                self._warned.add((command, name, notice.code))
                notices.append(notice)
        return counts, notices


def _last_count(
    output: KeptOutput, pattern: re.Pattern[str], option: str, run: str
) -> tuple[float | None, Notice | None]:
    last, matches, differ = None, 0, False
    for stream in output.texts():
        for found in _matches(stream, pattern):
            differ |= last is not None and found != last
            last, matches = found, matches + 1
    if last is None:
        message = (
            f"{option} matched nothing in the output of {run}, so that run has no such count. "
            "Add --show-output to see what it prints."
        )
        return None, Notice("count-not-found", message)
    numbers = _NUMBER_APART.findall(last)
    if len(numbers) != 1 or (count := read_count(numbers[0])) is None:
        message = (
            f"{option} matched {last[:60]!r} in the output of {run}. That is not one number from 0 up, so "
            f"that run has no such count. Put ( ) around the number, {_EXAMPLE}."
        )
        return None, Notice("count-not-found", message)
    message = (
        f"{option} matched {matches:,} times in the output of {run}, and the last, {numbers[0]}, was used. "
        "If another was meant, make the pattern match only that one."
    )
    return count, Notice("count-ambiguous", message) if differ else None


def _matches(stream: TextIO, pattern: re.Pattern[str]) -> Iterator[str]:
    """Of each match, the first group that took part, or else the whole."""
    text, start = "", 0
    while True:
        block = stream.read(_BLOCK)
        text += _COLOUR.sub("", block + stream.readline(_LONGEST_MATCH))
        ended = len(block) < _BLOCK
        settled = len(text) if ended else max(len(text) - _LONGEST_MATCH, 0)
        for match in pattern.finditer(text, start):
            if match.start() >= settled:
                break
            start = match.end()
            if found := next((group for group in match.groups() if group is not None), match[0]):
                yield found
        if ended:
            return
        # Some text stays before the place to go on from, for `^` and for looking behind.
        dropped = max(settled - _LONGEST_MATCH, 0)
        text, start = text[dropped:], max(start, settled) - dropped
