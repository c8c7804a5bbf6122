"""Apple's powermetrics: running it, and reading its logs."""

from typing import TYPE_CHECKING

from corewatt.collector.sources.source import Request, Source

if TYPE_CHECKING:
    from corewatt.collector.model.stream import StreamReader
    from corewatt.collector.sources.machine import Machine

_SAMPLE_MARKS = (b"<plist", b"*** Sampled system activity")
_FIRST_BYTES = 1024
#: What marks the samples of a plist that was made into one array, or into JSON.
SAMPLE_KEY = b"elapsed_ns"


def _machine(request: Request) -> "Machine":
    from corewatt.collector.sources.powermetrics.machine import PowermetricsMachine

    return PowermetricsMachine(
        request.powermetrics, sudo=request.sudo, askpass=request.askpass, tasks=request.tasks
    )


def _reader(imported: bool = False) -> "StreamReader":
    from corewatt.collector.sources.powermetrics.reader import PowermetricsReader

    return PowermetricsReader(imported=imported)


def has_a_sample(data: bytes) -> bool:
    # Nearly every log shows a mark at once, which spares searching all of it for the other.
    return any(mark in part for part in (data[:_FIRST_BYTES], data) for mark in _SAMPLE_MARKS)


RECORDED = Source(
    "powermetrics", "recorded with powermetrics", _reader, _machine, has_a_sample, hint="default on macOS"
)
IMPORTED = Source(
    "import", "imported powermetrics log", lambda: _reader(imported=True), recognises=has_a_sample
)
SOURCES = [RECORDED, IMPORTED]
