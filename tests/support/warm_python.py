"""`python -m corewatt`, forked from a process that has already imported the slow libraries.

Each command still has its own process, imports corewatt anew, and ends as Python does.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LIBRARIES = [
    "matplotlib.figure",
    "pandas",
    "pyarrow.parquet",
    "pydantic.main",
    "rich.progress",
    "scipy.stats",
]
_LONGEST_REQUEST = 1 << 20


def _read_at_start(environment):
    """The variables that Python or a library may have read before the fork."""
    return {name: environment[name] for name in environment.keys() - {"PATH", "PYTEST_CURRENT_TEST"}}


class WarmPython:
    def __init__(self):
        self._environment, self._server = dict(os.environ), None

    def can_run(self):
        # macOS's frameworks do not survive a fork.
        return sys.platform == "linux" and _read_at_start(os.environ) == _read_at_start(self._environment)

    def run(self, arguments, cwd):
        """As `subprocess.run` with no input, and with the output captured as text."""
        if not self._server:
            self._start()
        request = json.dumps([arguments, str(cwd), dict(os.environ)]).encode()
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(_read_all, readers)
            try:
                try:
                    socket.send_fds(self._channel, [request], writers)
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
    """Returns only in a child, with its request and its two streams."""
    while True:
        request, streams, *_ = socket.recv_fds(channel, _LONGEST_REQUEST, 2)
        if not request:
            sys.exit()
        if not (child := os.fork()):
            return json.loads(request), streams
        for each in streams:
            os.close(each)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _serve():
    for name in LIBRARIES:
        importlib.import_module(name)
    # A child would otherwise copy every page that its garbage collector visits.
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        (arguments, cwd, environment), streams = _fork_for_each_request(channel)
    for target, stream in enumerate(streams, start=1):
        os.dup2(stream, target)
        os.close(stream)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.path.insert(0, str(Path.cwd()))
    sys.argv[1:] = arguments
    runpy.run_module("corewatt", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
