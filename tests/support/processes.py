"""Starting corewatt as a user's shell would, and seeing what it leaves behind."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil


def until(condition, patience_s=60):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_running(process):
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def user_cpu_s(process):
    """0 once it has ended. macOS has no figures for a zombie."""
    try:
        return process.cpu_times().user
    except psutil.NoSuchProcess:
        return 0.0


def default_signals():
    """A test run that was started in the background has inherited some as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Job:
    """corewatt in a session of its own. Leaving the block kills whatever a failed test left."""

    def __init__(self, *arguments, launcher=(sys.executable, "-m", "corewatt"), terminal=False, **keywords):
        self.family, self.screen, self.terminal = [], b"", None
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if terminal:
            self.terminal, inside = os.openpty()
            os.set_blocking(self.terminal, False)
            streams = dict.fromkeys(streams, inside)

        def prepare():
            default_signals()
            if terminal:
                os.login_tty(os.dup(0))
            else:
                os.setsid()

        self.process = subprocess.Popen(
            [*map(str, launcher), *map(str, arguments)], preexec_fn=prepare, **streams, **keywords
        )
        if terminal:
            os.close(inside)
        else:
            os.set_blocking(self.process.stdout.fileno(), False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.look()
        for process in self.family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        # First, since macOS does not let even a killed process end while its terminal holds unread output.
        self.hang_up()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()

    def look(self):
        """Remember every process that it has now."""
        with contextlib.suppress(psutil.NoSuchProcess):
            top = psutil.Process(self.process.pid)
            self.family += [top, *top.children(recursive=True)]

    def output(self):
        pipe = self.process.stdout
        source = pipe.fileno() if pipe and not pipe.closed else self.terminal
        with contextlib.suppress(OSError):
            while source is not None and (data := os.read(source, 1 << 16)):
                self.screen += data
        return self.screen.decode(errors="replace")

    def expect(self, text):
        until(lambda: self.process.poll() is not None or text in self.output())
        assert text in self.output(), self.output()

    def type(self, keys):
        os.write(self.terminal, keys)

    def hang_up(self):
        if self.terminal is not None:
            os.close(self.terminal)
            self.terminal = None

    def end(self, how):
        {
            "ctrl-c": lambda: self.type(b"\x03"),
            "sigterm": self.process.terminate,
            "closed terminal": self.hang_up,
            "kill -9": self.process.kill,
        }[how]()

    def finish(self):
        """Its exit status, once it and everything that it started are gone."""
        until(lambda: self.output() is None or self.process.poll() is not None)
        until(lambda: not any(map(is_running, self.family)), patience_s=15)
        assert "Traceback" not in self.output(), self.output()
        return self.process.returncode
