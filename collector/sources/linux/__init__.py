"""Linux's own counters: sampling them, and reading those samples."""

import platform
from typing import TYPE_CHECKING

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.sources.source import Request, Source

if TYPE_CHECKING:
    from corewatt.collector.model.stream import StreamReader
    from corewatt.collector.sources.machine import Machine

VERSION_KEY, VERSION = "corewatt_linux", 1


def _machine(request: Request) -> "Machine":
    if platform.system() != "Linux":
        raise CorewattError("The source linux works only on Linux. Leave --source out.")
    from corewatt.collector.sources.linux.machine import LinuxMachine

    return LinuxMachine()


def _reader() -> "StreamReader":
    from corewatt.collector.sources.linux.reader import LinuxReader

    return LinuxReader()


def _recognises(head: bytes) -> bool:
    return head.startswith(f'{{"{VERSION_KEY}"'.encode())


SOURCES = [Source("linux", "recorded from Linux", _reader, _machine, _recognises, hint="default on Linux")]
