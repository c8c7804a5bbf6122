"""What `$COREWATT_MARKS` names: a FIFO that always has a reader.

A regular file would need no reader, but each `>` would erase lines that had not been read yet, and nothing
would say when a line was written. A FIFO has neither fault. Its danger is a writer that waits, or gets
SIGPIPE, when nobody reads. So `mark_reader` reads it, even while corewatt is suspended, and a guard takes
over when that has ended.
"""

import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector

from corewatt.collector.loads.spawn import spawn
from corewatt.collector.system import invoking_user

_PATIENCE_S = 10.0

# Its input ends when the reader does, and its output is the FIFO's reading end. If corewatt has not removed
# the FIFO by then, something was killed, and the path leads to /dev/null from now on. Whoever has the FIFO
# open already, or was just opening it, is read to the end.
_GUARD = """
trap '' HUP INT TERM
cd /
exec 3<&0 4<&1 >/dev/null
(
    read -r never <&3
    [ -p "$FIFO" ] && ln -s /dev/null "$FIFO.next" && mv -f "$FIFO.next" "$FIFO"
    cat <&4; sleep 0.2; exec cat <&4
) &
"""


class MarkPipe:
    """Lines written to `path` are appended to the file of `events`, which need not exist until then."""

    def __init__(self, events: Path, stream: int) -> None:
        # In no folder of its own, so that a late `>>` still succeeds once it has been removed.
        self.path = Path(tempfile.gettempdir(), f"corewatt-marks-{uuid.uuid4().hex[:16]}")
        os.mkfifo(self.path, 0o600)
        try:
            self._reader = self._start(events, stream)
        except BaseException:
            self.path.unlink()
            raise

    def _start(self, events: Path, stream: int) -> "subprocess.Popen[bytes]":
        if os.geteuid() == 0 and (ids := invoking_user.sudo_ids()):
            os.chown(self.path, *ids)
        with ExitStack() as stack:
            fifo = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            watched, held = os.pipe()
            for descriptor in (fifo, watched, held):
                stack.callback(os.close, descriptor)
            os.set_blocking(fifo, True)
            variables = {"FIFO": str(self.path), "PATH": os.defpath}
            spawn(["/bin/sh", "-c", _GUARD], stdin=watched, stdout=fifo, variables=variables).wait()
            module = "corewatt.collector.recorder.mark_reader"
            arguments = [sys.executable, "-P", "-m", module, str(self.path), str(events), str(stream)]
            pipe = subprocess.PIPE
            if os.geteuid():
                return spawn(arguments, stdin=pipe, stdout=pipe, pass_fds=[held])
            # corewatt stays root where the user behind sudo cannot read this Python.
            return subprocess.Popen(
                arguments,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                pass_fds=[held],
                process_group=0,
            )

    def wait_until_ready(self) -> bool:
        """False if the reader has died."""
        assert self._reader.stdout
        with DefaultSelector() as selector:
            selector.register(self._reader.stdout, EVENT_READ)
            # In steps, so that a suspension does not use up the patience.
            answered = any(selector.select(_PATIENCE_S / 10) for _ in range(10))
        return answered and bool(os.read(self._reader.stdout.fileno(), 1))

    def catch_up(self) -> bool:
        """Return once all that has been written is stored. False if the reader has died."""
        assert self._reader.stdin
        with suppress(BrokenPipeError):
            os.write(self._reader.stdin.fileno(), b".")
        return self.wait_until_ready()

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        with self._reader:
            self._reader.kill()
