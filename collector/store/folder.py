"""Making a recording's folder, and the lock that tells a live recording from a killed one."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corewatt.collector.errors import CorewattError
from corewatt.collector.store import manifest


def is_recording(path: Path) -> bool:
    return (path / manifest.FILE_NAME).is_file()


def check_output(path: Path, force: bool) -> None:
    """Refuse a place where a new recording would destroy something."""
    if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir())):
        return
    if not is_recording(path):
        raise CorewattError(
            f"{path} already exists and is not a recording, so not even --force replaces it. "
            "Choose another name."
        )
    if not force:
        raise CorewattError(f"{path} already exists. Choose another name, or add --force to replace it.")
    if is_locked(path):
        raise CorewattError(f"{path} is being recorded. Stop that recording, or choose another name.")


def create(path: Path, force: bool) -> None:
    """Make an empty folder for a recording, replacing an old recording if `force`."""
    check_output(path, force)
    if is_recording(path):
        shutil.rmtree(path.resolve())
    path.resolve().mkdir(parents=True, exist_ok=True)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the writer's lock. It is on the folder itself, so the kernel drops it when its holder dies."""
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CorewattError(f"{folder} is being recorded by another process. Stop that first.") from None
        yield


def is_locked(folder: Path) -> bool:
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
