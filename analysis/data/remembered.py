"""What is worked out from recordings is kept for as long as they live, since many analyses ask for it."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary, ref

from corewatt.collector.store.recording import Recording

Found = TypeVar("Found")


def for_each_recording(read: Callable[[Recording], Found]) -> Callable[[Recording], Found]:
    kept: WeakKeyDictionary[Recording, Found] = WeakKeyDictionary()

    @wraps(read)
    def remembering(recording: Recording) -> Found:
        if recording not in kept:
            kept[recording] = read(recording)
        return kept[recording]

    return remembering


def for_recordings(read: Callable[[Sequence[Recording]], Found]) -> Callable[[Sequence[Recording]], Found]:
    """Each recording keeps what was found for it alone, and for the latest list that began with it."""
    alone = for_each_recording(lambda recording: read([recording]))
    kept: WeakKeyDictionary[Recording, tuple[list[ref[Recording]], Found]] = WeakKeyDictionary()

    @wraps(read)
    def remembering(recordings: Sequence[Recording]) -> Found:
        first, others = recordings[0], [ref(each) for each in recordings[1:]]
        if not others:
            return alone(first)
        if first not in kept or kept[first][0] != others:
            kept[first] = others, read(recordings)
        return kept[first][1]

    return remembering
