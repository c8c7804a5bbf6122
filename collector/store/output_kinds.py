"""Telling corewatt's single-file outputs from each other and from everything else, by what they hold.

A name says nothing: a run sheet is a CSV too, and a README is Markdown. A mark outside the file, such as an
extended attribute, would not survive git or a CI cache.
"""

import csv
import os
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path

CSV, JSON, MARKDOWN = "CSV table", "JSON result", "Markdown summary"
FIGURE, TIMELINE, TRACE, SELF_TEST = "figure", "timeline", "Perfetto trace", "self-test"
PACKED_CSV = "compressed CSV table"

_READ_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"

#: How a file of each kind begins.
_OPENINGS = {
    JSON: rb'\{\s*"schema_version": ?\d+,\s*"analysis": ?"[\w-]+",\s*"inputs"',
    SELF_TEST: rb'\{\s*"schema_version": ?\d+,\s*"corewatt": ?"',
    # The maker that an SVG or a PNG names in its metadata. A PDF names it at its end.
    FIGURE: rb"<\?xml [^<]*<!DOCTYPE svg[^<]*<svg [^<>]*>\s*<metadata>.{,900}<dc:title>corewatt</dc:title>"
    rb"|\x89PNG.{,60}tEXtSoftware\0corewatt",
    TIMELINE: rb'<!doctype html>.{,900}"generator" content="corewatt .{,900}<title>[^<]*Timeline of ',
    # A packet of sequence 1 that describes track 1, whose name ends with its machine in brackets.
    TRACE: rb"\n.{1,2}\x50\x01\xe2\x03.{1,2}\x08\x01\x12.{,2000}\)\x60\x01\x58\x03",
}

#: Columns that each table always has. Others come and go with the options and the machine.
_COLUMNS = [
    # export
    "recording_id sample",
    "recording_id run",
    "recording_id source simulated",
    # measure
    "name runs failed_runs power_scope simulated",
    # analyze, in the order of the analyses' names
    "load kind cpu_pct weighted_pct",
    "kind source energy_j share_pct",
    "group estimate value low high basis",
    "quantity ratio_low ratio_high basis verdict",
    "load beside overlap_pct slowdown",
    "load phase slow_pct delay_s",
    "group repeat start_s seconds mean_power_mw",
    "input fitted residual",
    "group workload windows freq_mhz basis",
    "command repeat start_s seconds counted",
    "access setting size_bytes cpu_share",
    "group core_moves",
    "group cluster_moves",
    "group thread_core_moves",
    "section threads runs thread_s",
    "section threads runs power_mw",
    "group steady_start_s steady_end_s",
    "name cpu_s sampled_s",
    "name cpu_pct sampled_s",
    "figure recorded published published_by",
    "series threads speed_up amdahl_s",
    "group step freq_mhz normalised time_pct",
    "volume test operation gb_per_s",
    "sweep band_mb could_be_fastest",
    "volume write_rate_low task_rate_low",
    "group series value low high unit",
    "side unit fell_in fall_at_s",
    "workload kernel placement gross_rate",
    "start_s end_s windows",
]
#: Opens a result's Markdown, and is not seen on the page.
MARKDOWN_MAKER = "<!-- Written by corewatt -->"
_SUMMARY_OPENING = re.compile(
    rf"{MARKDOWN_MAKER}\n"
    r"|\*\*(Gate (FAILED|NOT CHECKED|undecided|partly checked|passed)|Against the baseline ).*\*\*\n"
    r"|\| (Command|Test) \| Runs \|.*\n\| :-- \| --: \|"
    r"|\|.* \| (runs \|.* mean|estimate \| value \| 95% interval) .*\n\| :-- \| --: \|"
)


def kind_of(file: Path) -> str | None:
    """None for a file that corewatt did not write."""
    head = _head(file)
    if head.startswith(_GZIP):
        return PACKED_CSV if _is_table(_unpacked(head).decode(errors="replace")) else None
    for kind, opening in _OPENINGS.items():
        if re.match(opening, head, re.DOTALL):
            return kind
    if _is_figure(file, head):
        return FIGURE
    text = head.decode(errors="replace").replace("\r\n", "\n")
    if _is_summary(text):
        return MARKDOWN
    return CSV if _is_table(text) else None


def are_alike(old: Path, new: Path) -> bool:
    """Whether two files are of one kind. Files of a kind that is not known here must begin alike."""
    if kind := kind_of(new):
        return kind == kind_of(old)
    return _first_line(old) == _first_line(new)


def _first_line(file: Path) -> bytes:
    head = _head(file)
    return (_unpacked(head) if head.startswith(_GZIP) else head).partition(b"\n")[0]


def _head(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_READ_BYTES)


def _unpacked(head: bytes) -> bytes:
    with suppress(zlib.error):
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _READ_BYTES)
    return head


def _is_table(text: str) -> bool:
    if text == "\n":  # A result with no table.
        return True
    try:
        columns = set(next(csv.reader([text.partition("\n")[0]]), []))
    except csv.Error:
        return False
    # With a column `log`, somebody has made a run sheet of it.
    return "log" not in columns and any(columns >= set(names.split()) for names in _COLUMNS)


def _is_summary(text: str) -> bool:
    """A summary holds only tables and paragraphs of one line. Anything more is somebody's notes."""
    blocks = [block.splitlines() for block in text.split("\n\n")]
    paragraphs = [lines for lines in blocks if not all(line.startswith("|") for line in lines)]
    return bool(_SUMMARY_OPENING.match(text)) and all(
        len(lines) == 1 and not re.match(r"[#>`]|[-*+] |\d+\. ", lines[0]) for lines in paragraphs
    )


def _is_figure(file: Path, head: bytes) -> bool:
    """A PDF that names corewatt as its maker, or a figure of the last release, which named none.

    Those are 7 or 3.5 inches wide and, unlike other figures by Matplotlib, hold no date.
    """
    if png := re.match(rb"\x89PNG.{8}IHDR(.{4}).{4}\x08\x02.{11}pHYs(.{4}).{13}IDAT", head, re.DOTALL):
        pixels, pixels_a_metre = struct.unpack(">II", png[1] + png[2])
        return (pixels, pixels_a_metre) in ((1400, 7874), (1400, 15748))
    if head.startswith(b"%PDF-1.4\n%\xac\xdc \xab\xba\n"):
        with file.open("rb") as opened:
            opened.seek(max(opened.seek(0, os.SEEK_END) - _READ_BYTES, 0))
            ends = head + opened.read()
        if b"/Creator (corewatt)" in ends:
            return True
        width = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ", ends)
        is_undated = b"/Creator (Matplotlib" in ends and b"/CreationDate" not in ends
    else:
        width = re.match(rb'<\?xml [^<]*<!DOCTYPE svg[^<]*<svg [^<>]* width="([\d.]+)pt"', head)
        metadata = head.partition(b"</metadata>")[0]
        is_undated = b"<dc:title>Matplotlib" in metadata and b"<dc:date>" not in metadata
    return width is not None and is_undated and width[1] in (b"504", b"252")
