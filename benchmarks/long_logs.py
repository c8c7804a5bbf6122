"""Long logs made by repeating real ones, and the plistlib baseline. Shared by the import benchmarks."""

import os
import plistlib
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

MB = 1_000_000
CAPTURES = Path(os.environ.get("COREWATT_CAPTURES", Path(__file__).parents[2] / "shared" / "captures"))
STAND_IN = Path(__file__).parents[1] / "tests" / "support" / "powermetrics_stand_in.py"
PLIST = "m4-macos26-plist-500ms-ane-profile.plist"
PLIST_WITH_TASKS = "m1pro-macos15-plist-1000ms-hog-show-all.plist"
TEXT = "m4max-macos15-text-1000ms-lmstudio-glm45.txt"


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def capture(name: str) -> bytes:
    if not (CAPTURES / name).exists():
        sys.exit(f"This benchmark needs the real log {name}. Set COREWATT_CAPTURES to its folder.")
    return (CAPTURES / name).read_bytes()


def write_repeated(name: str, path: Path, size: int) -> int:
    """Returns the exact size."""
    data = capture(name)
    with path.open("wb") as file:
        return sum(file.write(data) for _ in range(-(-size // len(data))))


def plistlib_rate(name: str = PLIST, size: int = 20 * MB) -> float:
    """Bytes for each second of CPU time, at plistlib's best over passes through `size` bytes in all."""
    data = capture(name)
    documents, best_s = data.split(b"\0"), float("inf")
    for _ in range(-(-size // len(data))):
        start_s = time.process_time()
        for document in documents:
            plistlib.loads(document)
        best_s = min(best_s, time.process_time() - start_s)
    return len(data) / best_s


def run_python(*arguments: object) -> Usage:
    start_s = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    # Users have the bytecode cached.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"Failed: {' '.join(command)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, peak / MB)


def import_pandas_s() -> float:
    """The CPU time against which waits are stated, so that a figure holds on other machines."""
    return min(run_python("-c", "import pandas").cpu_s for _ in range(3))


def print_wait(case: str, target: float | None, *arguments: object) -> None:
    """A corewatt command's CPU time over that of `import pandas`. Each is the least of 3, in turns."""
    commands = [["-m", "corewatt", *arguments], ["-c", "import pandas"]]
    rounds = [[run_python(*command).cpu_s for command in commands] for _ in range(3)]
    ours_s, pandas_s = map(min, zip(*rounds, strict=True))
    ratio = ours_s / pandas_s
    judged = f" (target {target}: {verdict(ratio <= target)})" if target else ""
    print(f"{case:<34}{ours_s:.2f} s, import pandas {pandas_s:.2f} s: {ratio:.2f}{judged}")


def run_import(log: Path) -> Usage:
    return run_python("-m", "corewatt", "import", log, "-o", log.with_suffix(".cw"), "--force")


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
