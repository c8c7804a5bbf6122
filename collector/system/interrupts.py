"""SIGTERM and a closed terminal end corewatt the way Ctrl-C does: by an exception that unwinds."""

import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

_ENDINGS = (signal.SIGTERM, signal.SIGHUP)
#: How a signal waits for an import to end: up to two seconds in all.
_RETRY_S, _RETRIES = 0.05, 40


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)
        super().__init__(self.signal.name)


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            if signal.getsignal(number) is handler:
                signal.signal(number, earlier)


@contextmanager
def as_exceptions() -> Iterator[None]:
    """Raise `Terminated` at the first such signal. A program's own handlers, and nohup, are respected."""
    raised, retries, owner = False, _RETRIES, os.getpid()
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal raised, retries
        if os.getpid() != owner:
            # A worker that the recorded program forked, and now ends as it always would.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        _silence_if_closed(terminals, hung_up=number == signal.SIGHUP)
        # A closing terminal sends two, and the second must not cut the clean-up short.
        if raised:
            return
        if retries and _importing(frame):
            # Some compiled modules, such as numpy.random, swallow every exception while they load.
            retries -= 1
            threading.Timer(_RETRY_S, signal.pthread_kill, (threading.get_ident(), number)).start()
            return
        raised = True
        raise Terminated(number)

    with _handled([each for each in _ENDINGS if signal.getsignal(each) is signal.SIG_DFL], interrupt):
        yield


@contextmanager
def postponed() -> Iterator[None]:
    """Hold interruptions back until a short clean-up is over."""
    arrived: list[int] = []
    numbers = [each for each in (signal.SIGINT, *_ENDINGS) if callable(signal.getsignal(each))]
    try:
        with _handled(numbers, lambda number, frame: arrived.append(number)):
            yield
    finally:
        for number in dict.fromkeys(arrived):
            signal.raise_signal(number)


def _importing(frame: FrameType | None) -> bool:
    return any(each.f_code.co_name == "_find_and_load" for each, _ in traceback.walk_stack(frame))


def _silence_if_closed(terminals: Iterable[int], hung_up: bool) -> None:
    """Printing to a terminal that has gone raises an error, in the middle of whatever is cleaning up."""
    for descriptor in terminals:
        # On macOS it still counts as a terminal then, so the signal is the only sign.
        if hung_up or not os.isatty(descriptor):
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, descriptor)
            os.close(nowhere)


@contextmanager
def passed_on() -> Iterator[None]:
    """In somebody else's program: once corewatt has cleaned up, let the signal do what it would have."""
    try:
        yield
    except Terminated as ending:
        if signal.getsignal(ending.signal) is signal.SIG_DFL:
            signal.raise_signal(ending.signal)
        raise
