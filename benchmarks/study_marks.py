"""Analysing a million marks. Target: each job in under 700 MB.

They are recorded against the stand-in for powermetrics, which takes a minute or two.

Usage: python benchmarks/study_marks.py [RECORDING, which is made if it does not exist]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import run_python, verdict

TARGET_MB = 700
STAND_IN = Path(__file__).parents[1] / "tests" / "support" / "powermetrics_stand_in.py"

# In a process of its own, since a child's peak memory is never less than its parent's.
RECORD = """
import sys, corewatt
with corewatt.record(sys.argv[1], powermetrics=sys.argv[2]) as session:
    session.idle(2)
    for number in range(1_000_000):
        with session.mark("decode" if number % 2 else "prefill") as mark:
            mark.count(tokens=1 + number % 64)
"""
JOBS = {
    "analyze energy": ["-m", "corewatt", "analyze", "energy"],
    "with --by and --per": ["-m", "corewatt", "analyze", "energy", "--by=label", "--per=tokens"],
    "corewatt.table": ["-c", "import sys, corewatt; corewatt.table(sys.argv[1])"],
}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        recording = Path(sys.argv[1] if len(sys.argv) > 1 else Path(scratch, "million.cw"))
        if not recording.exists():
            run_python("-c", RECORD, recording, STAND_IN)
        pandas_s = min(run_python("-c", "import pandas").cpu_s for _ in range(3))
        for name, arguments in JOBS.items():
            usage = run_python(*arguments, recording)
            print(
                f"{name}: {usage.peak_mb:.0f} MB (target {TARGET_MB}: {verdict(usage.peak_mb < TARGET_MB)}), "
                f"in {usage.cpu_s:.1f} s of CPU time, {usage.cpu_s / pandas_s:.0f} times import pandas"
            )
