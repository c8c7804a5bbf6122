"""Noticing that the machine slept, or that corewatt was suspended, while it was recording."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from corewatt.collector.ingest.paused_runs import Pause
from corewatt.collector.ingest.timeaxis import SLEEP_SLACK_S
from corewatt.collector.model.instant import Instant


class PauseWatch:
    """It costs nothing while loads run, and so knows only between which two looks a pause fell."""

    def __init__(self, now: Callable[[], Instant]) -> None:
        self._now = now
        self._looked = now()
        self._lock = threading.Lock()
        self._found: deque[Pause] = deque()
        self.was_suspended = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """SIGSTOP cannot be caught, but the SIGCONT that ends any suspension can, in the main thread."""
        before = signal.getsignal(signal.SIGCONT)
        if threading.current_thread() is not threading.main_thread() or before is None:
            yield
            return

        def continued(number: int, frame: FrameType | None) -> None:
            # No lock and no writing here: the interrupted code may be in the middle of either.
            self.was_suspended = True
            self._found.append(Pause("suspension", self._looked.uptime_ns, self._now().uptime_ns))
            if callable(before):
                before(number, frame)

        signal.signal(signal.SIGCONT, continued)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGCONT) is continued:
                signal.signal(signal.SIGCONT, before)

    def look(self) -> list[Pause]:
        """The pauses since the last look."""
        with self._lock:
            last, self._looked = self._looked, self._now()
            if self._looked.slept_s_since(last) > SLEEP_SLACK_S:
                self._found.append(Pause("sleep", last.uptime_ns, self._looked.uptime_ns))
            return [self._found.popleft() for _ in range(len(self._found))]
