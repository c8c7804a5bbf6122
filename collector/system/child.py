"""A long-lived child process that may be root, and that does not outlive corewatt."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.system import macos, sudo

T = TypeVar("T")

#: How long a process gets to obey a polite signal, and then a forceful one.
POLITE_S, FORCEFUL_S = 2.0, 4.0
_STDERR_SHOWN = 600

# If corewatt is killed outright, `read` meets the end of its input. A closed pipe alone would not do:
# a process only notices that when it writes, which may be in an hour, or never.
_GUARD = """
read -r dismissed && exit
kill -TERM "$1" || exit
for tenth in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; kill -0 "$1" || exit; done
kill "-$2" "$1"
"""


class Child:
    """Runs in a process group of its own, with pipes for its input and output.

    There Ctrl-C does not reach it, so corewatt decides when it ends; every sudo relays signals that
    come from another group; and unlike in a new session, sudo still honours the terminal's ticket.
    """

    def __init__(self, command: Sequence[str], *, through_sudo: bool) -> None:
        self.command, self.through_sudo = command, through_sudo
        # sudo cannot relay SIGKILL, but answers SIGALRM by sending it.
        self._forceful = signal.SIGALRM if through_sudo else signal.SIGKILL
        self._user = 0 if os.getuid() == 0 else None
        self._guard: subprocess.Popen[bytes] | None = None
        self._known: list[psutil.Process] = []
        whole = [sudo.executable(), "-n", "--", *command] if through_sudo else command
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                whole,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                bufsize=0,
                env=macos.helper_environment(),
                process_group=0,
                user=self._user,
            )
        except OSError as error:
            self._stderr.close()
            raise CorewattError(
                f"{whole[0]} cannot be run: {error.strerror}. Check that it is a program for this machine."
            ) from error
        assert self.process.stdin and self.process.stdout
        # sudo relays a signal. Any other program may be a script around the real one, so its group gets it.
        self._target = self.process.pid if through_sudo else -self.process.pid
        self.input, self.output = self.process.stdin, self.process.stdout

    def guard(self) -> None:
        """End this process even if corewatt is killed."""
        forceful = self._forceful.name.removeprefix("SIG")
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "corewatt-guard", str(self._target), forceful],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
            user=self._user,
        )

    def _dismiss_guard(self) -> None:
        guard, self._guard = self._guard, None
        if guard:
            guard.communicate(b"\n")

    def said(self) -> str:
        """The end of its standard error."""
        descriptor = self._stderr.fileno()
        start = max(os.fstat(descriptor).st_size - _STDERR_SHOWN, 0)
        return os.pread(descriptor, _STDERR_SHOWN, start).decode(errors="replace").strip()

    def how_it_ended(self) -> str:
        try:
            status = self.process.wait(POLITE_S)
        except subprocess.TimeoutExpired:
            return "closed its output"
        # Its pid is free now, and may be another process's by the time that corewatt ends.
        self._dismiss_guard()
        return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"

    def stop(self, after_asking: Callable[[], None] = lambda: None) -> None:
        """End it, politely at first. `after_asking` runs while its output can still be read."""
        family = self._family()
        try:
            self._send(signal.SIGTERM)
            after_asking()
            # An old sudo takes no signal from a user. Then the next write to the closed pipe ends it.
            self.output.close()
            self.input.close()
            if _survivors(family, POLITE_S):
                self._send(self._forceful)
            if left := _survivors(family, FORCEFUL_S):
                pids = " ".join(str(each.pid) for each in left)
                raise CorewattError(
                    f"{self.command[0]} could not be ended, and is still running (pid {pids}). "
                    f"End it with: sudo kill -9 {pids}"
                )
            self.process.wait()
        finally:
            self._stderr.close()
            self._dismiss_guard()

    def _send(self, number: signal.Signals) -> None:
        # Once they have all gone, the number may be another process's.
        if self.process.poll() is None or (self._target < 0 and _survivors(self._known, 0)):
            with suppress(PermissionError, ProcessLookupError):
                os.kill(self._target, number)

    def remember_family(self) -> None:
        """Note its descendants, which can no longer be found once a sudo above them has been killed."""
        self._known = self._family()

    def _family(self) -> list[psutil.Process]:
        found = list(self._known)
        if self.process.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(self.process.pid)
                found += [top, *top.children(recursive=True)]
        return list(dict.fromkeys(found))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _survivors(family: Sequence[psutil.Process], patience_s: float) -> list[psutil.Process]:
    deadline = time.monotonic() + patience_s
    while (alive := list(filter(_is_alive, family))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


def with_password(start: Callable[[], T], purpose: str, askpass: Path | None, remedy: str) -> T:
    """Call `start`, and again after authenticating if it needs that. A sudoers rule is then never asked."""
    with suppress(sudo.PasswordNeeded):
        return start()
    sudo.authenticate(purpose, askpass, remedy)
    try:
        return start()
    except sudo.PasswordNeeded:
        raise CorewattError(
            f"{purpose} needs root, and this sudo is set to forget a password at once. To go on, {remedy}."
        ) from None
