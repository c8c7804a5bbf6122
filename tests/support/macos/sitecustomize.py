"""Makes Linux look like macOS to corewatt's Python. `python.install` puts a copy where Python will load it.

It shows only the behaviour written here, which is modelled on Apple's sources. Libraries such as psutil
still need to know that this is Linux, so only corewatt's own imports are given the altered modules.
"""

import builtins
import ctypes
import errno
import fcntl
import os
import platform
import select
import signal
import sys
import termios
import time
from pathlib import Path
from types import ModuleType

HERE = Path(__file__).parent
NGROUPS = 16
F_NOCACHE, F_FULLFSYNC = 48, 51
#: What Python has on Linux and lacks on macOS, by how the names begin.
LINUX_ONLY = {
    "os": "O_DIRECT O_NOATIME O_PATH O_TMPFILE POSIX_FADV_ copy_file_range eventfd fdatasync getrandom "
    "getresgid getresuid getxattr listxattr memfd_ pidfd_ pipe2 posix_fadvise posix_fallocate removexattr "
    "sched_getaffinity sched_setaffinity sched_setscheduler setresgid setresuid setxattr splice waitid",
    "time": "CLOCK_BOOTTIME CLOCK_TAI pthread_getcpuclockid",
    "signal": "SIGPWR SIGRT pidfd_ sigtimedwait sigwaitinfo",
    # poll is there in some builds only.
    "select": "epoll poll",
    "fcntl": "F_GETPIPE_SZ F_SETPIPE_SZ",
}

linux_import, linux_setgroups, linux_sysconf = builtins.__import__, os.setgroups, os.sysconf
linux_tcgetattr, linux_tcsetattr = termios.tcgetattr, termios.tcsetattr


def isatty(descriptor):
    """Libc's isatty.c asks what kind of device it is, and a hang-up does not change that."""
    try:
        linux_tcgetattr(descriptor)
    except termios.error as error:
        return error.args[0] == errno.EIO
    return True


def tcsetattr(descriptor, when, settings):
    """xnu's tty.c sets PENDIN on a return to line editing, unless the input is flushed."""
    settings = list(settings)
    if settings[3] & ~linux_tcgetattr(descriptor)[3] & termios.ICANON and when != termios.TCSAFLUSH:
        settings[3] |= termios.PENDIN
    linux_tcsetattr(descriptor, when, settings)


def getgroups():
    """The directory's list for the effective user, which the kernel's limit does not bound."""
    return [os.getegid(), *range(701, 701 + NGROUPS + 3)]


def setgroups(groups):
    """setgroups1 in xnu's kern_prot.c."""
    if len(groups) > NGROUPS:
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
    linux_setgroups(groups)


def sysconf(name):
    return NGROUPS if name == "SC_NGROUPS_MAX" else linux_sysconf(name)


def control(descriptor, command, argument=0):
    if command == F_FULLFSYNC:
        os.fsync(descriptor)
    return 0 if command in (F_NOCACHE, F_FULLFSYNC) else fcntl.fcntl(descriptor, command, argument)


def load_library(name, *arguments, **keywords):
    """On a Mac every process has libSystem."""
    if name is None or "libSystem" in str(name):
        name = str(HERE / "native" / "libSystem.so")
    return ctypes.CDLL(name, *arguments, **keywords)


class Altered(ModuleType):
    def __init__(self, module, **changes):
        super().__init__(module.__name__)
        lacking = tuple(LINUX_ONLY.get(module.__name__, "").split())
        vars(self).update(changes, _module=module, _lacking=lacking)

    def __getattr__(self, name):
        if name.startswith(self._lacking) and name != "O_DIRECTORY":
            raise AttributeError(f"macOS has no {self.__name__}.{name}")
        return getattr(self._module, name)

    def __setattr__(self, name, value):
        setattr(self._module, name, value)


ALTERED = {
    module.__name__: module
    for module in (
        Altered(sys, platform="darwin"),
        Altered(
            platform,
            system=lambda: "Darwin",
            machine=lambda: "arm64",
            mac_ver=lambda: ("15.5", ("", "", ""), "arm64"),
        ),
        Altered(os, isatty=isatty, getgroups=getgroups, setgroups=setgroups, sysconf=sysconf),
        Altered(time, CLOCK_UPTIME_RAW=time.CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW=time.CLOCK_BOOTTIME),
        Altered(fcntl, fcntl=control, F_NOCACHE=F_NOCACHE, F_FULLFSYNC=F_FULLFSYNC),
        Altered(ctypes, CDLL=load_library),
        Altered(termios, tcsetattr=tcsetattr),
        Altered(select),
        Altered(signal),
    )
}


def darwin_import(name, importer=None, local_names=None, fromlist=(), level=0):
    package = (importer or {}).get("__package__") or ""
    if name in ALTERED and not level and package.partition(".")[0] == "corewatt":
        return ALTERED[name]
    return linux_import(name, importer, local_names, fromlist, level)


def pretend():
    builtins.__import__ = darwin_import
    from corewatt.collector.model import installation
    from corewatt.collector.system import macos

    for tool in ("sysctl", "pmset", "caffeinate", "powermetrics"):
        setattr(macos, tool.upper(), HERE / "bin" / tool)
    os.environ["PATH"] = f"{HERE / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if (HERE / "native").exists():
        installation.native_file = (HERE / "native").joinpath


pretend()
