"""`python -m corewatt` or another module, forked from a process that has already imported what is slow.

Each command still has its own process.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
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


class WarmPython:
    def __init__(self):
        self._environment, self._server = dict(os.environ), None

    def can_run(self):
        return CAN_FORK and _read_at_start(os.environ) == _read_at_start(self._environment)

    def run(self, arguments, cwd, module="corewatt", stdin=None):
        """As `subprocess.run` with the output captured as text. `stdin` is an open file."""
        if not self._server:
            self._start()
        request = json.dumps([module, arguments, str(cwd), dict(os.environ)]).encode()
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(_read_all, readers)
            try:
                try:
                    socket.send_fds(
                        self._channel, [request], [*writers, *([stdin.fileno()] if stdin else [])]
                    )
                finally:
                    for each in writers:
                        os.close(each)
                return subprocess.CompletedProcess(arguments, int(self._channel.recv(16)), *outputs)
            except BaseException:
                # After a timeout, the next test must not be given this one's answer.
                self.close()
                raise

    def close(self):
        if self._server:
            os.killpg(self._server.pid, signal.SIGKILL)
            self._server.communicate()
            self._channel.close()
            self._server = None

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
        (module, arguments, cwd, environment), streams = _fork_for_each_request(channel)
    for target, stream in zip((1, 2, 0), streams, strict=False):
        os.dup2(stream, target)
        os.close(stream)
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
