"""Building a stored recording's tables from `raw/` and `events.jsonl`, and noticing what those have lost."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from corewatt.collector.ingest.build import build
from corewatt.collector.ingest.noted import Noted, read_noted
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import FILE_NAME, Manifest, repair_command
from corewatt.collector.sources import registry
from corewatt.collector.store import checksums, event_file, raw
from corewatt.collector.store.tables import Tables, row_count

#: What an event of the wrong shape raises.
_MISSHAPEN = (KeyError, TypeError, ValueError, IndexError, OverflowError, AttributeError)


def read_manifest(path: Path) -> Manifest:
    """Refuses a recording whose raw log no source here can read."""
    manifest = Manifest.read(path)
    if registry.find(manifest.source) is None:
        raise CorewattError(
            f"{path} comes from the source {manifest.source!r}, which this corewatt does not know. "
            f"Upgrade corewatt or, if {FILE_NAME} is damaged, run: {repair_command(path)}"
        )
    return manifest


class Sources:
    """After `rebuild`, `faults` has all that is known to be wrong with them.

    Checksums tell most. A recording that has none is checked against itself: the events say how many
    bytes arrived, and an import's id is the hash of its log.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path, self._manifest = path, manifest
        self._imported = registry.is_imported(manifest.source)
        self.faults = checksums.source_faults(path, manifest)

    def rebuild(self, tables: Tables, *, past_damage: bool = True) -> Manifest:
        """Write every table, and return the manifest with what they add.

        Unless `past_damage`, no stream after a damaged one is read, so that samples keep their numbers.
        """
        try:
            return self._build(self._read_events(), tables, past_damage)
        except _MISSHAPEN:
            # If the events were not the cause, this raises the same error again.
            built = self._build(Noted(), tables, past_damage)
            self.faults[event_file.FILE_NAME] = "has an event that cannot be understood"
            return built

    def _read_events(self) -> Noted:
        unread: list[int] = []
        noted = read_noted(event_file.read_events(self._path, unread))
        # A kill or a full disk may leave half of the last line.
        if unread and self._manifest.status != "complete" and not self._ends_with_a_whole_line():
            unread.pop()
        if unread:
            self.faults[event_file.FILE_NAME] = f"is damaged at line {unread[0]:,}"
        return noted

    def _ends_with_a_whole_line(self) -> bool:
        with (self._path / event_file.FILE_NAME).open("rb") as file:
            file.seek(-1, 2)
            return file.read() == b"\n"

    def _build(self, noted: Noted, tables: Tables, past_damage: bool) -> Manifest:
        started = {each["stream"] for each in noted.events if each["event"] == "start"}
        arrived = {each["stream"]: each["rows"] for each in noted.events if each["event"] == "arrivals"}
        stored = raw.stream_paths(self._path)
        numbers = sorted({0, *started, *stored})

        def chunks(number: int) -> Iterator[bytes]:
            if not past_damage and any(self._name(each) in self.faults for each in numbers if each < number):
                return
            if number not in stored:
                self.faults[self._name(number)] = "is missing"
                return
            stream = raw.StoredStream(stored[number])
            yield from self._hashed(stream) if self._imported else stream
            rows = arrived.get(number, ())
            may_be_cut = self._manifest.status != "complete" or number != numbers[-1]
            if len(rows) and rows[-1][0] >= stream.size:
                self.faults[self._name(number)] = stream.fault or "is cut short"
            elif stream.fault == "is damaged" or (stream.fault and not may_be_cut):
                self.faults[self._name(number)] = stream.fault

        streams = {number: chunks(number) for number in numbers}
        columns = next((event["columns"] for event in noted.events if event["event"] == "columns"), None)
        reader = registry.reader_for(self._manifest.source, columns)
        built = build(reader, streams, noted, self._manifest, tables)
        if not self._imported and not self._manifest.checksums:
            unstarted = not started or any(stored[each].stat().st_size for each in stored.keys() - started)
            untimed = row_count(tables, "samples") > sum(map(len, arrived.values()))
            if unstarted or (untimed and self._manifest.status == "complete" and len(numbers) == 1):
                self.faults.setdefault(event_file.FILE_NAME, "is cut short")
        return built

    def _hashed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        digest = xxhash.xxh3_128()
        for chunk in chunks:
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != self._manifest.id:
            self.faults.setdefault(self._name(0), "is not the whole log that was imported")

    def _name(self, stream: int) -> str:
        return raw.stream_path(Path(), stream).as_posix()
