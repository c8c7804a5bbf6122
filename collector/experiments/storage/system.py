"""What macOS and Linux each need to be told: bypass the cache, flush, use an I/O policy."""

import ctypes
import errno
import fcntl
import os
import sys
import threading
from pathlib import Path

import psutil

from corewatt.collector.model.errors import Notice

#: From Apple's <sys/fcntl.h> and <sys/resource.h>.
F_NOCACHE, F_FULLFSYNC = 48, 51
IOPOL_TYPE_DISK, IOPOL_SCOPE_THREAD = 0, 1
IOPOL = {"important": 1, "passive": 2, "throttle": 3, "utility": 4, "standard": 5}

#: Linux's (class, level): 2 is best effort and 3 is idle. It has nothing like `passive`.
_IO_PRIORITIES = {"important": (2, 0), "standard": (2, 4), "utility": (2, 7), "throttle": (3, 0)}
#: ENOTSUP and EOPNOTSUPP are one number on Linux, and two on macOS.
_NOT_OFFERED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.ENODEV}


class MacSystem:
    def bypass_cache(self, descriptor: int) -> bool:
        return _control(descriptor, F_NOCACHE, 1)

    def flush_drive(self, descriptor: int) -> bool:
        return _control(descriptor, F_FULLFSYNC, 0)

    def evict(self, descriptor: int) -> None:
        """macOS has no call that drops one file from the cache."""

    def set_policy(self, policy: str) -> Notice | None:
        """For the calling thread alone."""
        library = ctypes.CDLL(None, use_errno=True)
        if library.setiopolicy_np(IOPOL_TYPE_DISK, IOPOL_SCOPE_THREAD, IOPOL[policy]) != 0:
            return _policy_not_set(policy, os.strerror(ctypes.get_errno()))
        return None


if sys.platform == "darwin":
    NativeSystem = MacSystem
else:

    class NativeSystem:
        def bypass_cache(self, descriptor: int) -> bool:
            return _control(descriptor, fcntl.F_SETFL, os.O_DIRECT)

        def flush_drive(self, descriptor: int) -> bool:
            os.fsync(descriptor)
            return True

        def evict(self, descriptor: int) -> None:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

        def set_policy(self, policy: str) -> Notice | None:
            """For the calling thread alone."""
            if policy not in _IO_PRIORITIES:
                return _policy_not_set(policy, "Linux has no counterpart")
            try:
                psutil.Process(threading.get_native_id()).ionice(*_IO_PRIORITIES[policy])
            except (psutil.Error, OSError) as error:
                return _policy_not_set(policy, str(error))
            return Notice(
                "io-policy-mapped",
                f"On Linux the I/O policy {policy} became an I/O priority, which only some disk schedulers "
                "honour. It is not macOS's throttling.",
            )


def file_system(folder: Path) -> str | None:
    """The kind of file system that holds the folder, such as `apfs`."""
    device = folder.stat().st_dev
    # Only mounts above the folder are looked at: another could be a server that no longer answers.
    above = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    return next((each.fstype for each in above[::-1] if Path(each.mountpoint).stat().st_dev == device), None)


def _control(descriptor: int, command: int, argument: int) -> bool:
    """False where the file system does not offer the command."""
    try:
        fcntl.fcntl(descriptor, command, argument)
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise
        return False
    return True


def _policy_not_set(policy: str, reason: str) -> Notice:
    return Notice(
        "io-policy-not-set", f"The I/O policy {policy} was not set ({reason}): the default applied."
    )
