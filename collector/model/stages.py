"""How a long import or export tells of its progress."""

from collections.abc import Callable

#: Called with the stage, the work done, and the work in all where that is known.
OnStage = Callable[[str, int, int | None], None]


def unreported(stage: str, done: int, total: int | None) -> None:
    """The `OnStage` that shows nothing."""
