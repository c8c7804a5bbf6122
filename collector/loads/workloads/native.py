"""The harness's own calls for QoS, the current core and counters: kernels/harness/platform.h."""

import ctypes
import os

from corewatt.collector.model import installation
from corewatt.collector.model.errors import CorewattError

# PyDLL keeps the interpreter's lock, which is cheaper than giving it up for calls as short as these.
_library = ctypes.PyDLL(str(installation.native_file("load-platform.so")))


def set_thread_qos(qos: int) -> None:
    if error := _library.set_thread_qos(qos):
        raise CorewattError(f"the system refused QoS {qos}: {os.strerror(error)}")


def thread_qos() -> int:
    return int(_library.thread_qos())


def thread_priority() -> int:
    """The base priority that macOS really gives this thread, or -1."""
    return int(_library.thread_priority())


def current_cpu() -> int:
    return int(_library.current_cpu())


def counters() -> list[int]:
    """P-core time, cycles and energy so far, each -1 where the system does not count it."""
    counted = (ctypes.c_int64 * 4)()
    _library.read_counters(os.getpid(), counted)
    return list(counted[:3])
