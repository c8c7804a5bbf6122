"""The folders and disk images that a test works in: making them, removing them, and finding any left over."""

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from corewatt.collector.experiments.storage import hdiutil
from corewatt.collector.experiments.storage.settings import Image
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.system import interrupts

#: Spotlight leaves a folder with this ending alone.
_PREFIX, _SUFFIX = "corewatt-storage-", ".noindex"
_PATTERN = f"{_PREFIX}*{_SUFFIX}"
#: The pause before each try at detaching, and whether it forces. macOS looks into a new volume, and so
#: often keeps it busy for a moment.
_DETACH_TRIES = ((0, False), (0.2, False), (1, False), (1, True), (2, True), (5, True))


class DiskImage:
    """An image that is alone in a new folder. Only what is attached from that folder is ever detached."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def mount(self) -> Path:
        """Gives the folder to work in, on the image's volume."""
        inside = hdiutil.attach(self.path) / self.path.parent.name
        inside.mkdir(exist_ok=True)
        return inside

    def detach(self) -> None:
        with interrupts.postponed():
            _detach(self.path.parent)

    def bytes_taken(self) -> int:
        """On the volume that holds it. Its files may have holes, so their lengths would say too much."""
        return sum(each.lstat().st_blocks * 512 for each in (self.path, *self.path.rglob("*")))


@contextmanager
def new_folder(folder: Path, for_image: bool = False) -> Iterator[Path]:
    """Removed however the block ends. If it cannot be, the error says what is left and how to clear it."""
    made, failure = None, None
    try:
        with interrupts.postponed():
            try:
                made = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, folder))
            except OSError as error:
                raise CorewattError(
                    f"No folder can be made in {folder}: {error.strerror}. Name a folder of your own."
                ) from error
        yield made
    finally:
        earlier = sys.exception()
        try:
            with interrupts.postponed():
                failure = _remove(made, for_image) if made else None
        finally:
            # Also in place of an interruption, which would not tell the user that anything is left.
            if failure:
                raise CorewattError(f"{earlier} {failure}" if isinstance(earlier, CorewattError) else failure)


@contextmanager
def new_image(folder: Path, image: Image, capacity_bytes: int) -> Iterator[DiskImage]:
    with new_folder(folder, for_image=True) as made:
        yield DiskImage(hdiutil.create(made, image, capacity_bytes, made.stem))


def leftovers(folders: Sequence[Path], with_images: bool) -> list[Notice]:
    """They are only named: one may belong to a test that still runs."""
    steps = {left: "delete it" for folder in folders for left in sorted(folder.glob(_PATTERN))}
    attached = []
    if with_images:
        attached = hdiutil.attached()
    elif steps:
        # A test of plain folders does not need hdiutil.
        with suppress(CorewattError):
            attached = hdiutil.attached()
    for each in attached:
        if each.image.parent.match(_PATTERN):
            left = next((left for left in steps if _is_in(each, left)), each.image.parent)
            steps[left] = _how_to_clear(each)
    return [
        Notice(
            "leftover-files", f"{left} is from a test that was killed or still runs. If none runs, {step}."
        )
        for left, step in steps.items()
    ]


def _remove(made: Path, for_image: bool) -> str | None:
    """Gives what to tell the user, if it stays."""
    try:
        if for_image:
            _detach(made)
        if made.exists():
            shutil.rmtree(made)
    except CorewattError as error:
        return str(error)
    except OSError as error:
        return f"{made} could not be removed: {error.strerror}. Delete it yourself."
    return None


def _detach(made: Path) -> None:
    """hdiutil is asked what is attached each time: a failed create or attach may have left a device, and
    the number of a device that somebody has ejected may be another disk's by now."""
    step, cause = "eject its image in Disk Utility, then delete it", "hdiutil still lists it."
    for pause_s, force in _DETACH_TRIES:
        time.sleep(pause_s)
        try:
            own = _attached_from(made)
            if own and own[0].device:
                step = _how_to_clear(own[0])
                hdiutil.detach(own[0].device, force)
                own = _attached_from(made)
            if not own:
                return
        except CorewattError as error:
            cause = str(error)
    raise CorewattError(f"The image in {made} could not be detached: {cause} To clear that folder, {step}.")


def _attached_from(made: Path) -> list[hdiutil.Attached]:
    return [each for each in hdiutil.attached() if _is_in(each, made)]


def _is_in(attached: hdiutil.Attached, made: Path) -> bool:
    """hdiutil may spell a path another way: through a link, or with its accents decomposed."""
    folder = attached.image.parent
    try:
        # The name comes first, because somebody else's image may be on a server that no longer answers.
        return folder == made or (folder.name == made.name and folder.samefile(made))
    except OSError:
        return False


def _how_to_clear(attached: hdiutil.Attached) -> str:
    # The mount point has the folder's own name, while a device's number may be reused.
    if target := attached.mount_point or attached.device:
        return f"run `hdiutil detach -force {shlex.quote(str(target))}`, then delete it"
    return "eject its image in Disk Utility, then delete it"
