"""The whole `corewatt import` process on 400 MB, beside plistlib. Targets: plist 25 times, text 20 or 15."""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import MB, PLIST, PLIST_WITH_TASKS, TEXT, plistlib_rate, run_import, verdict, write_repeated

#: Many samples and lines for each byte, where TEXT has many frequency steps.
SMALL_TEXT = ("m1-macos11-text-1000ms-geekbench.txt", "intel-macos12-text-1000ms-smc-only.txt")

if __name__ == "__main__":
    for name, baseline, target in (
        (PLIST, PLIST, 25),
        (PLIST_WITH_TASKS, PLIST_WITH_TASKS, 25),
        (TEXT, PLIST, 20),
        *((text, PLIST, 15) for text in SMALL_TEXT),
    ):
        with TemporaryDirectory() as scratch:
            log = Path(scratch, "log")
            size = write_repeated(name, log, 400 * MB)
            theirs, best = plistlib_rate(baseline), min(run_import(log) for _ in range(3))
        ratio = size / best.wall_s / theirs
        print(
            f"{name}: {best.wall_s:.2f} s, {size / best.wall_s / MB:.0f} MB/s, "
            f"plistlib {theirs / MB:.1f} MB/s: "
            f"{ratio:.1f} times (target {target}: {verdict(ratio >= target)}); "
            f"by CPU time, {best.cpu_s:.2f} s: {size / best.cpu_s / theirs:.1f} times"
        )
