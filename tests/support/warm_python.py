"""`python -m corewatt` or another module, forked from a process that has already imported what is slow.

Each command still has its own process.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import resource
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

IMPORTED = [
    "corewatt.analysis.report",
    "corewatt.collector.experiments.measure",
    "corewatt.collector.experiments.plans.sweep",
    "corewatt.collector.ingest.importer",
    "corewatt.collector.sources.simulator.machine",
    "matplotlib.backends.backend_svg",
    "matplotlib.figure",
    "pydantic.main",
    "pytest",
    "rich.progress",
    "scipy.optimize",
]
#: macOS's frameworks do not survive a fork.
CAN_FORK = sys.platform == "linux"
_READ_LATER = {"PATH", "PYTEST_CURRENT_TEST", "TMPDIR"}
_LONGEST_REQUEST = 1 << 20


def _read_at_start(environment):
    """The variables that Python or a library may have read before the fork."""
    return {name: environment[name] for name in environment.keys() - _READ_LATER}


class Forked:
    """A running command, with as much of `Popen` as the tests use."""

    def __init__(self, channel):
        self._channel, self.pid, self.returncode = channel, int(channel.recv(16)), None

    def poll(self):
        ended = self.returncode is not None or select.select([self._channel], [], [], 0)[0]
        return self.wait() if ended else None

    def wait(self):
        if self.returncode is None:
            self.returncode = int(self._channel.recv(16))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextlib.contextmanager
def serving():
    """One process does the importing for all the workers. This gives its address."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        # Python sets its streams up for what they are at its start, so they are pipes already.
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], process_group=0, **pipes) as server:
            listener.close()
            try:
                yield address
            finally:
                server.kill()


class WarmPython:
    """One worker's use of that process. It runs one command at a time."""

    def __init__(self, address):
        self._address, self._environment = address, dict(os.environ)
        self._channel = self._parent = self._latest = None

    def can_run(self):
        free = not self._latest or self._latest.poll() is not None
        return CAN_FORK and free and _read_at_start(os.environ) == _read_at_start(self._environment)

    def start(self, arguments, cwd, streams, module="corewatt", own_session=False, largest_file=None):
        """`streams` are the descriptors of its input, output and errors."""
        if not self._channel:
            self._channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._channel.connect(self._address)
            self._parent = int(self._channel.recv(16))
        asked = [module, arguments, str(cwd), dict(os.environ), own_session, largest_file]
        request = json.dumps(asked).encode()
        socket.send_fds(self._channel, [request], streams)
        self._latest = Forked(self._channel)
        return self._latest

    def run(self, arguments, cwd, module="corewatt", stdin=None, text=True, largest_file=None):
        """As `subprocess.run` with the output captured. `stdin` is an open file."""
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        with ThreadPoolExecutor() as pool, Path(os.devnull).open() as nothing:
            outputs = pool.map(_read_all, readers, [text] * 2)
            try:
                try:
                    streams = [(stdin or nothing).fileno(), *writers]
                    command = self.start(arguments, cwd, streams, module, largest_file=largest_file)
                finally:
                    for each in writers:
                        os.close(each)
                return subprocess.CompletedProcess(arguments, command.wait(), *outputs)
            except BaseException:
                # After a timeout, the next test must not be given this one's answer.
                self.close()
                raise

    def close(self):
        if self._channel:
            os.killpg(self._parent, signal.SIGKILL)
            self._channel.close()
            self._channel = self._parent = self._latest = None


def limit_files(largest_bytes):
    if largest_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_bytes, largest_bytes))


def _read_all(descriptor, text):
    with os.fdopen(descriptor, "r" if text else "rb") as pipe:
        return pipe.read()


def _fork_for_each_worker(listener):
    """Returns only in a child, with its worker's channel. Its input closes when the tests end."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        channel, _ = listener.accept()
        if not os.fork():
            os.setpgid(0, 0)
            channel.send(b"%d" % os.getpid())
            return channel
        channel.close()
    sys.exit()


def _fork_for_each_request(channel):
    """Returns only in a child, with its request and its streams."""
    while True:
        request, streams, *_ = socket.recv_fds(channel, _LONGEST_REQUEST, 3)
        if not request:
            sys.exit()
        if not (child := os.fork()):
            return json.loads(request), streams
        for each in streams:
            os.close(each)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def lead_a_session():
    """If the input is a terminal, it becomes the session's own."""
    if os.isatty(0):
        os.login_tty(os.dup(0))
    else:
        os.setsid()


def _begin_session():
    """Leave things as a new Python would find them in a job that a shell had started."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    lead_a_session()
    if os.isatty(0):
        sys.stdout.reconfigure(line_buffering=True)


def _end(status):
    """As Python does, but without taking every module apart, which is slower than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _serve():
    for name in IMPORTED:
        importlib.import_module(name)
    # A child would otherwise copy every page that its garbage collector visits.
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        channel = _fork_for_each_worker(listener)
    with channel:
        (module, arguments, cwd, environment, own_session, largest_file), streams = _fork_for_each_request(
            channel
        )
        for target, stream in enumerate(streams):
            os.dup2(stream, target)
            os.close(stream)
        if own_session:
            _begin_session()
        channel.send(b"%d" % os.getpid())
    limit_files(largest_file)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.path.insert(0, str(Path.cwd()))
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if isinstance(ending.code, int):
            _end(ending.code)
        raise


if __name__ == "__main__":
    _serve()
