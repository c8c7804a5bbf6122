"""Logs of `macmon pipe`, which are read for their power and temperatures."""

import re
from typing import TYPE_CHECKING

from corewatt.collector.sources.source import Source

if TYPE_CHECKING:
    from corewatt.collector.model.stream import StreamReader

#: Not `cpu_power`, which mactop and powermetrics write too.
_OWN_KEY = re.compile(rb'"(?:all|sys)_power"\s*:')


def _reader() -> "StreamReader":
    from corewatt.collector.sources.macmon.reader import MacmonReader

    return MacmonReader()


SOURCES = [
    Source("macmon", "imported macmon log", _reader, recognises=lambda head: bool(_OWN_KEY.search(head)))
]
