"""The installed package's version and compiled files."""

from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def version() -> str:
    return metadata.version("corewatt")


def native_file(name: str) -> Path:
    """Where the build put `name`. In an editable install that is not beside the sources."""
    return Path(str(metadata.distribution("corewatt").locate_file(f"corewatt/native/{name}")))
