"""What does the collector burn while it records M4-size plist samples at 0.1 s, written line by line?

Beside it runs a reader that parses each sample with plistlib, as other tools do.

Usage: python benchmarks/recorder_cost.py [--seconds 120]
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.support import powermetrics_stand_in as stand_in

TARGET_PCT, FLAT_MB = 1.0, 2.0
VERDICT = {True: "met", False: "MISSED"}
#: Long enough for the recorder's store of recent samples to fill.
SETTLE_S = 40

PLISTLIB_READER = """
import plistlib, subprocess, sys
flags = "-f plist -b 0 -i 100 -s cpu_power,gpu_power,thermal".split()
lines = []
for line in subprocess.Popen([sys.argv[1], *flags], stdout=subprocess.PIPE).stdout:
    lines.append(line.lstrip(b"\\0"))
    if line.startswith(b"</plist>"):
        plistlib.loads(b"".join(lines))
        lines.clear()
"""


class Progress(NamedTuple):
    cpu_s: float
    samples: int


def progress(process: psutil.Process, folder: Path) -> Progress:
    used = process.cpu_times()
    return Progress(used.user + used.system, len(stand_in.read_truth(folder)[1]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        folders, recording = [Path(ours), Path(theirs)], Path(ours, "cost.cw")
        # A light load keeps the collector doing what it does during a run.
        load = f"float:duty=0.01,seconds={2 * (SETTLE_S + seconds)}"
        record = ["record", "-o", recording, "--load", load, "--powermetrics", stand_in.install(Path(ours))]
        both = [
            psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for arguments in (
                ["-m", "corewatt", *record],
                ["-c", PLISTLIB_READER, stand_in.install(Path(theirs))],
            )
        ]
        try:
            time.sleep(SETTLE_S)
            before, before_mb = list(map(progress, both, folders)), both[0].memory_info().rss / 1e6
            time.sleep(seconds)
            after, after_mb = list(map(progress, both, folders)), both[0].memory_info().rss / 1e6
        finally:
            for each in both:
                each.send_signal(signal.SIGTERM)
                each.wait()

    # By the sample, at ten a second: a busy machine slows the stand-in, which would flatter both.
    ours_pct, theirs_pct = (
        100 * 10 * (new.cpu_s - old.cpu_s) / (new.samples - old.samples)
        for old, new in zip(before, after, strict=True)
    )
    cheap, flat = ours_pct < TARGET_PCT, after_mb - before_mb < FLAT_MB
    print(f"{after[0].samples - before[0].samples:,} samples in {seconds:g} s. At ten a second:")
    print(f"  corewatt record: {ours_pct:5.2f}% of one core; under {TARGET_PCT:g}%: {VERDICT[cheap]}")
    print(f"  plistlib, live:  {theirs_pct:5.2f}% of one core, {theirs_pct / ours_pct:.0f} times as much")
    print(f"  memory: {before_mb:.1f} MB, then {after_mb:.1f} MB; flat: {VERDICT[flat]}")
    return 0 if cheap and flat else 1


if __name__ == "__main__":
    sys.exit(main())
