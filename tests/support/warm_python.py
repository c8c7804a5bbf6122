"""`python -m corewatt` or another module, forked from a process that has already imported what is slow.

Each command still has its own process.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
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
_LONGEST_REQUEST = 1 << 20


def _read_at_start(environment):
    """The variables that Python or a library may have read before the fork."""
    return {name: environment[name] for name in environment.keys() - {"PATH", "PYTEST_CURRENT_TEST"}}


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


class WarmPython:
    """It runs one command at a time."""

    def __init__(self):
        self._environment, self._server, self._latest = dict(os.environ), None, None

    def can_run(self):
        free = not self._latest or self._latest.poll() is not None
        return CAN_FORK and free and _read_at_start(os.environ) == _read_at_start(self._environment)

    def start(self, arguments, cwd, streams, module="corewatt", own_session=False):
        """`streams` are the descriptors of its input, output and errors."""
        if not self._server:
            self._start()
        request = json.dumps([module, arguments, str(cwd), dict(os.environ), own_session]).encode()
        socket.send_fds(self._channel, [request], streams)
        self._latest = Forked(self._channel)
        return self._latest

    def run(self, arguments, cwd, module="corewatt", stdin=None):
        """As `subprocess.run` with the output captured as text. `stdin` is an open file."""
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        with ThreadPoolExecutor() as pool, Path(os.devnull).open() as nothing:
            outputs = pool.map(_read_all, readers)
            try:
                try:
                    command = self.start(arguments, cwd, [(stdin or nothing).fileno(), *writers], module)
                finally:
                    for each in writers:
                        os.close(each)
                return subprocess.CompletedProcess(arguments, command.wait(), *outputs)
            except BaseException:
                # After a timeout, the next test must not be given this one's answer.
                self.close()
                raise

    def close(self):
        if self._server:
            os.killpg(self._server.pid, signal.SIGKILL)
            self._server.communicate()
            self._channel.close()
            self._server = self._latest = None

    def _start(self):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Python sets its streams up for what they are at its start, so they are pipes already.
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=self._environment,
                process_group=0,
            )


def _read_all(descriptor):
    with os.fdopen(descriptor) as pipe:
        return pipe.read()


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


def _begin_session():
    """Leave things as a new Python would find them in a job that a shell had started."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    if os.isatty(0):
        os.login_tty(os.dup(0))
        sys.stdout.reconfigure(line_buffering=True)
    else:
        os.setsid()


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
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        (module, arguments, cwd, environment, own_session), streams = _fork_for_each_request(channel)
        for target, stream in enumerate(streams):
            os.dup2(stream, target)
            os.close(stream)
        if own_session:
            _begin_session()
        channel.send(b"%d" % os.getpid())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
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
