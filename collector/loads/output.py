"""Keeping a command's output, to be read once it has ended.

It goes to files without names. A pipe would need a reader, whose work would be measured too, and would
hold the command up whenever it was full.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, TextIO

from corewatt.collector.system import invoking_user

_SHOW_EVERY_S = 0.25
_BLOCK_BYTES = 1 << 16


class KeptOutput(NamedTuple):
    """The descriptors of the two files."""

    stdout: int
    stderr: int

    def texts(self) -> Iterator[TextIO]:
        """Standard error, then standard output. A carriage return ends a line too."""
        for descriptor in (self.stderr, self.stdout):
            with open(descriptor, encoding="utf-8", errors="replace", closefd=False) as text:
                text.seek(0)
                yield text


@contextmanager
def kept_output(shown: bool) -> Iterator[KeptOutput]:
    """If it is `shown`, it is also passed on to this process's own output, a few times a second."""
    with ExitStack() as stack:
        output = KeptOutput(*(stack.enter_context(tempfile.TemporaryFile("a+b")).fileno() for _ in range(2)))
        if ids := invoking_user.sudo_ids():
            # On Linux, a command that opens /dev/stderr opens the file anew, as that user.
            for descriptor in output:
                os.fchown(descriptor, ids[0], -1)
        if shown:
            ended = threading.Event()
            showing = threading.Thread(target=_show, args=(output, ended), daemon=True)
            showing.start()
            stack.callback(showing.join)
            stack.callback(ended.set)
        yield output


def _show(output: KeptOutput, ended: threading.Event) -> None:
    shown_bytes = dict.fromkeys(output, 0)
    last = False
    while not last:
        last = ended.wait(_SHOW_EVERY_S)
        for source, target in ((output.stderr, 2), (output.stdout, 1)):
            # Whoever read corewatt's output may have gone, which is no reason to lose the count.
            with suppress(OSError):
                while data := os.pread(source, _BLOCK_BYTES, shown_bytes[source]):
                    shown_bytes[source] += os.write(target, data)
