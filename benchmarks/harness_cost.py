"""What does the harness add to one second of `float`?

The same loops run in turn as one bare call of the kernel and as a load. The load is charged all the CPU time
of its process, start-up included, and all that the collector uses meanwhile.

Usage: python benchmarks/harness_cost.py
"""

import ctypes
import resource
import statistics
import time

from corewatt.collector.loads.launch import kernel_library
from corewatt.collector.loads.runner import run_loads
from corewatt.collector.loads.spec import make_spec

#: On a shared machine the same loops vary by a few percent, far more than the cost that is sought.
PAIRS = 121
TARGET_PCT = 1.0


def bare_s(loops: int) -> float:
    library, state = ctypes.CDLL(str(kernel_library("float"))), ctypes.create_string_buffer(8192)
    library.kernel_prepare(state)
    began_s = time.thread_time()
    library.kernel_run(state, ctypes.c_uint64(loops))
    return time.thread_time() - began_s


def all_cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def as_load_s(loops: int) -> tuple[float, float]:
    """CPU time in all, and of that the working thread's."""
    began_s = all_cpu_s()
    (result,) = run_loads([make_spec("float", {"loops": loops})])
    return all_cpu_s() - began_s, result.threads[0].cpu_s or 0


def main() -> None:
    loops = round(10**8 / bare_s(10**8))
    as_load_s(1)
    rounds = [(bare_s(loops), *as_load_s(loops)) for _ in range(PAIRS)]
    costs = sorted(100 * (total / bare - 1) for bare, total, _ in rounds)
    # About the square root of the count, either side of the middle, bounds a median at 95%.
    middle, reach = PAIRS // 2, round(PAIRS**0.5)
    low, cost, high = costs[middle - reach], costs[middle], costs[middle + reach]
    outside = statistics.median(100 * (total - thread) / bare for bare, total, thread in rounds)
    print(
        f"{loops:,} loops take {statistics.median(bare for bare, _, _ in rounds):.3f} s bare; {PAIRS} pairs"
    )
    print(f"CPU time outside the working thread: {outside:.2f}%")
    print(f"Harness cost, median: {cost:+.2f}% (95%: {low:+.2f}% to {high:+.2f}%)")
    print(f"Target, under {TARGET_PCT:g}%: {'met' if cost < TARGET_PCT else 'MISSED'}")


if __name__ == "__main__":
    main()
