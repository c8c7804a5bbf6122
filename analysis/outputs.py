"""Writing a file or a folder so that a failure loses nothing, and --force spares a user's own files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corewatt.collector.errors import CorewattError
from corewatt.collector.store.folder import is_recording

_STORED = (".json", ".jsonl", ".parquet", ".zst")


def check_folder(folder: Path, kind: str, force: bool) -> None:
    """Refuse a place where a new `kind` of output, such as a report, would destroy or bury something."""
    if not os.path.lexists(folder):
        return
    if _listing(folder, kind).is_file():
        if not force:
            raise _exists(folder)
    elif not folder.is_dir() or any(
        not (each.name[0] == "." or is_recording(each)) for each in folder.iterdir()
    ):
        raise CorewattError(
            f"{folder} already exists and is no {kind} of corewatt's, so not even --force replaces it. "
            "Choose another name."
        )


@contextmanager
def new_folder(folder: Path, kind: str, force: bool) -> Iterator[Path]:
    """Yields an empty draft. If the block ends well, its files take the place of the last output's."""
    check_folder(folder, kind, force)
    with _draft_in(folder) as draft:
        yield draft
        _publish(draft, folder, _listing(folder, kind))


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Path]:
    """Yields a draft's path. If the block ends well, the draft becomes `path`."""
    check_file(path, force)
    target = path.resolve()
    with _draft_in(target.parent) as draft:
        yield draft / target.name
        (draft / target.name).replace(target)


def check_file(path: Path, force: bool) -> None:
    if path.exists() and not path.is_file():
        raise CorewattError(f"{path} already exists and is not a plain file. Choose another name.")
    if path.exists() and path.suffix in _STORED and any(map(is_recording, path.resolve().parents)):
        raise CorewattError(f"{path} is part of a recording, so not even --force replaces it.")
    if path.exists() and not force:
        raise _exists(path)


def _exists(path: Path) -> CorewattError:
    return CorewattError(f"{path} already exists. Choose another name, or add --force to replace it.")


def _listing(folder: Path, kind: str) -> Path:
    """Names the files that corewatt wrote there, one a line."""
    return folder / f".corewatt-{kind}"


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".corewatt-draft-", dir=folder))
    except OSError as error:
        raise CorewattError(f"Cannot write in {folder}: {error.strerror}. Choose another place.") from error
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # It is empty only after a failure.
                folder.rmdir()


def _publish(draft: Path, folder: Path, listing: Path) -> None:
    old = set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()
    new = sorted(each.relative_to(draft).as_posix() for each in draft.rglob("*") if each.is_file())
    for name in new:
        if name not in old and os.path.lexists(folder / name):
            raise CorewattError(
                f"{folder / name} is in the way, and corewatt did not write it. Move it away."
            )
        (folder / name).parent.mkdir(exist_ok=True)
    # Both sets are listed while files move, so that an interruption leaves nothing unaccounted for.
    _list(listing, draft, sorted({*old, *new}))
    for name in new:
        (draft / name).replace(folder / name)
    stale = old - set(new)
    for path in [*folder.glob("*"), *folder.glob("*/*")]:
        if path.relative_to(folder).as_posix() in stale:
            path.unlink()
    _list(listing, draft, new)


def _list(listing: Path, draft: Path, names: list[str]) -> None:
    (draft / listing.name).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    (draft / listing.name).replace(listing)
