"""Starting the processes that loads need."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from typing import IO, Any

from corewatt.collector.model import installation
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.system.invoking_user import sudo_ids

Stream = int | IO[bytes] | None


@cache  # Finding the installation takes about as long as starting the harness.
def harness() -> str:
    path = installation.native_file("load-harness")
    if not path.exists():
        raise CorewattError(f"The load harness is missing from {path.parent}. Install corewatt again.")
    return str(path)


def system_tool(name: str) -> str | None:
    """Where a macOS tool is. The PATH of cron or of an IDE may lack /usr/sbin."""
    return shutil.which(name) or shutil.which(name, path="/usr/bin:/usr/sbin")


def spawn(
    arguments: Sequence[str],
    *,
    measured: bool = False,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.DEVNULL,
    stderr: Stream = subprocess.DEVNULL,
    pass_fds: Sequence[int] = (),
    variables: Mapping[str, str] | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a child as the user behind any sudo. Only what is `measured` keeps the user's locale.

    The child gets its own process group, so that Ctrl-C reaches corewatt alone, which then collects results.
    """
    environment = dict(os.environ) if measured else {**os.environ, "LC_ALL": "C"}
    environment.update(variables or {})
    identity: dict[str, Any] = {}
    if ids := sudo_ids():
        name = str(ids[0])
        try:
            account = pwd.getpwuid(ids[0])
        except KeyError:
            pass
        else:
            name = account.pw_name
            environment.update(HOME=account.pw_dir, USER=name, LOGNAME=name)
        # Only root can set groups and give up the real uid, and this process may have lowered its own.
        identity = {"user": 0, "group": os.getgid()}
        arguments = [harness(), "as-user", name, *map(str, ids), *arguments]
    return subprocess.Popen(
        arguments,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=pass_fds,
        env=environment,
        process_group=0,
        **identity,
    )
