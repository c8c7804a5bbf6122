"""A load's process and the socket to it. kernels/harness/channel.h describes the messages."""

import json
import socket
import struct
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from corewatt.collector.loads.spawn import spawn

ORDER = struct.Struct("=q")
STOP = 0
#: Longer than the harness takes over a command that ignores SIGTERM.
PATIENCE_S = 6.0

Message = dict[str, Any]


class Channel:
    """`arguments` is given the number of the child's end of the socket."""

    def __init__(
        self,
        arguments: Callable[[str], Sequence[str]],
        *,
        measured: bool = False,
        on_terminal: bool = False,
        output_files: tuple[int, int] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.ready: Message | None = None
        self.done: Message | None = None
        self.error: str | None = None
        self.closed = False
        self._received = bytearray()
        with ExitStack() as stack:
            self._socket, theirs = socket.socketpair()
            stack.enter_context(self._socket)
            # A measured command may write without end, and storing that would be measured too.
            self._stderr = None if measured else stack.enter_context(tempfile.TemporaryFile())
            streams: dict[str, Any] = {"stderr": self._stderr or subprocess.DEVNULL}
            if on_terminal:
                streams = {"stdin": None, "stdout": None, "stderr": None}
            if output_files:
                streams["stdout"], streams["stderr"] = output_files
            with theirs:
                number = theirs.fileno()
                self.process = spawn(
                    arguments(str(number)),
                    measured=measured,
                    pass_fds=[number],
                    variables=variables,
                    **streams,
                )
            self._files = stack.pop_all()

    def fileno(self) -> int:
        return self._socket.fileno()

    def order(self, start_ns: int) -> None:
        """Give the time at which to start, or STOP. A process that has ended needs neither."""
        with suppress(OSError):
            self._socket.sendall(ORDER.pack(start_ns))

    def receive(self) -> None:
        """Wait for bytes, and take in the messages that they complete."""
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionResetError:
            data = b""
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                message = json.loads(line.decode(errors="replace"))
                self.ready = message.get("ready", self.ready)
                self.done = message.get("done", self.done)
                self.error = message.get("error", self.error)
        self.closed = not data

    def wait_until_ready(self) -> None:
        while self.ready is None and not self.closed:
            self.receive()

    def last_words(self) -> str:
        """What the process wrote last to stderr."""
        if not self._stderr:
            return ""
        self._stderr.seek(max(0, self._stderr.seek(0, 2) - 500))
        return self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]

    def failure(self) -> str:
        """Why the socket closed with no result."""
        if self.error:
            return self.error
        status = self.process.wait()
        ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        said = self.last_words()
        return f"its process {ending}" + (f" ({said})" if said else "")

    def close(self) -> None:
        """The process takes a closed socket as the order to clear up and end."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._files.close()
        try:
            self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
