"""What an Apple silicon Mac's cores do under load, and what that costs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corewatt import analyze as analyze
    from corewatt.collector.ingest.inputs import open_all as open_all
    from corewatt.collector.ingest.inputs import open_recording
    from corewatt.collector.model.errors import CorewattError as CorewattError
    from corewatt.collector.store.recording import Recording as Recording
    from corewatt.recording_api import record as record
    from corewatt.sweep_api import sweep as sweep

    open = open_recording

# Loaded on first use, so that `corewatt --help` does not wait for pandas.
_PUBLIC = {
    "CorewattError": "collector.model.errors:CorewattError",
    "Recording": "collector.store.recording:Recording",
    "analyze": "analyze",
    "load_ipython_extension": "magic:load_ipython_extension",
    "open": "collector.ingest.inputs:open_recording",
    "open_all": "collector.ingest.inputs:open_all",
    "record": "recording_api:record",
    "sweep": "sweep_api:sweep",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("corewatt.collector.model.installation").version()
    if name not in _PUBLIC:
        raise AttributeError(f"module 'corewatt' has no attribute {name!r}")
    module, _, attribute = _PUBLIC[name].partition(":")
    loaded = import_module(f"corewatt.{module}")
    return getattr(loaded, attribute) if attribute else loaded


def __dir__() -> list[str]:
    return [*_PUBLIC, "__version__"]
