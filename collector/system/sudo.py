"""Asking sudo for root. sudo reads the password itself: it never passes through corewatt."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from corewatt.collector.model.errors import CorewattError

RULE_REMEDY = "install the rule that `corewatt doctor --sudoers` prints"
_LEAVING_S = 5.0


class PasswordNeeded(CorewattError):
    """sudo would not run the command without a password."""


def executable(remedy: str = "") -> str:
    if (found := shutil.which("sudo")) is None:
        otherwise = f", or {remedy}" if remedy else ""
        raise CorewattError(f"This needs root, and sudo is not installed. Run corewatt as root{otherwise}.")
    return found


def wants_password(stderr: str) -> bool:
    return re.search(r"^sudo.*(password|authentication) is required", stderr, re.MULTILINE) is not None


def has_terminal() -> bool:
    """Whether sudo could prompt: there is a terminal, and this job is in its foreground."""
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def authenticate(purpose: str, askpass: Path | None, remedy: str) -> None:
    """Have sudo ask for the password, on the terminal or else through an askpass helper."""
    environment = dict(os.environ)
    if askpass is not None:
        environment["SUDO_ASKPASS"] = str(askpass.absolute())
    prompts = askpass is None and has_terminal()
    if not prompts and not environment.get("SUDO_ASKPASS"):
        raise CorewattError(
            f"{purpose} needs root, and sudo has no terminal on which to ask for your password. "
            f"Run corewatt in a terminal, or set SUDO_ASKPASS to a helper that asks, or {remedy}."
        )
    prompt = f"{purpose} needs root. Password for %p: "
    with subprocess.Popen(
        [executable(), *([] if prompts else ["-A"]), "-v", "-p", prompt],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=environment,
        encoding="utf-8",
        errors="replace",
    ) as asking:
        try:
            _, stderr = asking.communicate()
        except BaseException:
            # Not `subprocess.run`, which would kill sudo before it has turned the terminal's echo back on.
            with suppress(PermissionError):
                asking.terminate()
            with suppress(subprocess.TimeoutExpired):
                asking.wait(_LEAVING_S)
            raise
    if asking.returncode:
        said = stderr.strip().rpartition("\n")[2].rstrip(".") or "no reason given"
        raise CorewattError(
            f"{purpose} needs root, and sudo refused ({said}). Use an administrator's account and "
            f"password, or {remedy}."
        )


def rule(user: str, command: Sequence[str]) -> str:
    """A sudoers line that lets `user` run exactly this command, and with no other arguments."""
    program, *arguments = (re.sub(r"([,:=\\ #])", r"\\\1", word) for word in command)
    name = user if re.fullmatch(r"[a-z_][\w.-]*", user, re.ASCII) else '"' + user.replace('"', '\\"') + '"'
    return f"{name} ALL = (root) NOPASSWD: {' '.join([program, *arguments])}"
