"""Under `sudo corewatt`, acting for the user who typed it.

Only the effective ids change. The real user stays root, so powermetrics can still be started.
"""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sudo_ids() -> tuple[int, int] | None:
    """The user and group behind sudo, if this process is root through it."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.getuid() == 0 and uid.isdecimal() and gid.isdecimal() and int(uid):
        return int(uid), int(gid)
    return None


def become() -> bool:
    """Act as that user from now on. False if they could not read this Python, so that root must stay."""
    if (ids := sudo_ids()) is None or os.geteuid() != 0:
        return True
    uid, gid = ids
    # macOS lists more groups for root than it lets a process set.
    root_groups, root_gid = os.getgroups()[: os.sysconf("SC_NGROUPS_MAX")], os.getegid()
    os.setgroups([gid])
    account = None
    with suppress(KeyError):
        account = pwd.getpwuid(uid)
        os.initgroups(account.pw_name, gid)
    os.setegid(gid)
    os.seteuid(uid)
    if not all(os.access(module, os.R_OK, effective_ids=True) for module in (os.__file__, __file__)):
        os.seteuid(0)
        os.setegid(root_gid)
        os.setgroups(root_groups)
        return False
    if account:
        os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
    return True


@contextmanager
def as_root() -> Iterator[None]:
    """Take root back for a moment, if this process has it. It holds for every thread."""
    before = os.geteuid()
    if os.getuid() != 0 or before == 0:
        yield
        return
    os.seteuid(0)
    try:
        yield
    finally:
        os.seteuid(before)


def hand_over(folder: Path) -> None:
    """Give that user a folder written as root, as happens when a script of theirs runs under sudo."""
    if os.geteuid() == 0 and (ids := sudo_ids()):
        for _, _, files, descriptor in os.fwalk(folder.resolve()):
            os.chown(descriptor, *ids)
            for name in files:
                os.chown(name, *ids, dir_fd=descriptor, follow_symlinks=False)
