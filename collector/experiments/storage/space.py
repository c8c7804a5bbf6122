"""The space that a disk image takes as it is filled, emptied and compacted."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from corewatt.collector.experiments.storage import hdiutil
from corewatt.collector.experiments.storage.payload import Payload
from corewatt.collector.experiments.storage.scratch import DiskImage
from corewatt.collector.experiments.storage.settings import Image


def stages(disk: DiskImage, image: Image, sizes: Sequence[int]) -> Iterator[tuple[str, int]]:
    """Each stage's name, and the bytes taken after it. The image is detached then, so all is written out."""
    yield "new", disk.bytes_taken()
    _fill(disk.mount(), sizes)
    disk.detach()
    yield "full", disk.bytes_taken()
    inside = disk.mount()
    for number in range(len(sizes)):
        (inside / str(number)).unlink()
    disk.detach()
    yield "emptied", disk.bytes_taken()
    if image.kind == "read-write":
        # hdiutil compacts only the sparse kinds. APFS may give up free blocks when it is next mounted.
        disk.mount()
        disk.detach()
        yield "remounted", disk.bytes_taken()
    else:
        hdiutil.compact(disk.path)
        yield "compacted", disk.bytes_taken()


def _fill(folder: Path, sizes: Sequence[int]) -> None:
    payload = Payload()
    for number, size in enumerate(sizes):
        with (folder / str(number)).open("xb") as file:
            while left := size - file.tell():
                file.write(payload.fresh(left))
            file.flush()
            os.fsync(file.fileno())
