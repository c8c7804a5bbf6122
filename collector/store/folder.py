"""Making a recording's folder, and the lock that tells a live recording from a killed one."""

import fcntl
import os
import shutil
import time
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


def writable_place(path: Path) -> Path:
    """The folder that `path` is, or the nearest one above it, if a recording can be made there."""
    place = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not place.is_dir():
        raise CorewattError(f"{path} cannot be made, because {place} is not a folder. Choose another name.")
    if not os.access(place, os.W_OK | os.X_OK, effective_ids=True):
        raise CorewattError(f"{path} cannot be written: {place} is read-only for you. Choose another place.")
    return place


def create(path: Path, force: bool) -> None:
    """Make an empty folder for a recording, replacing an old recording if `force`."""
    check_output(path, force)
    if is_recording(path):
        # The folder itself stays, since it may be a mount or somebody's working directory. The manifest
        # goes last, so that --force can still replace what an interruption here leaves.
        for entry in sorted(path.iterdir(), key=lambda entry: entry.name == manifest.FILE_NAME):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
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
        # A reader that asks `is_locked` holds a lock for a moment.
        for _ in range(20):
            if _try_lock(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise CorewattError(f"{folder} is being recorded by another process. Stop that first.")
        try:
            yield
        finally:
            # Closing is not enough if the recorded program has forked.
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def is_locked(folder: Path) -> bool:
    with _opened(folder) as descriptor:
        return not _try_lock(descriptor, fcntl.LOCK_SH)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
