"""Analysing a million marks. Target: each job in under 700 MB.

They are recorded against the stand-in for powermetrics, which takes a minute or two for each recording.
Both have an idle run in their middle. In `alike` the marks differ in label and count, and in `numbered`
each also has a request number of its own. They are far shorter than a sample, and so have no energy.

Usage: python benchmarks/study_marks.py [FOLDER, where the recordings are kept and made if they are lacking]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import STAND_IN, import_pandas_s, run_python, verdict

TARGET_MB = 700

# In a process of its own, since a child's peak memory is never less than its parent's.
RECORD = """
import random, sys, corewatt
random.seed(1)
with corewatt.record(sys.argv[1], powermetrics=sys.argv[2]) as session:
    session.idle(2)
    for number in range(1_000_000):
        if number == 500_000:
            session.idle(2)
        factors = {"request": number} if sys.argv[3] == "numbered" else {}
        with session.mark("decode" if number % 2 else "prefill", **factors) as mark:
            mark.count(tokens=random.randrange(1, 2000))
"""
JOBS = {
    "analyze energy": ["-m", "corewatt", "analyze", "energy"],
    "with --by and --per": ["-m", "corewatt", "analyze", "energy", "--by=label", "--per=tokens"],
    "analyze compare": ["-m", "corewatt", "analyze", "compare", "--by=label", "--per=tokens"],
    "corewatt.table": ["-c", "import sys, corewatt; corewatt.table(sys.argv[1])"],
    "corewatt.report": [
        "-c",
        "import sys, tempfile, corewatt\n"
        "with tempfile.TemporaryDirectory() as folder: corewatt.report(sys.argv[1], folder + '/report')",
    ],
}


def measure(recording: Path, pandas_s: float) -> None:
    if not recording.exists():
        run_python("-c", RECORD, recording, STAND_IN, recording.stem)
    for name, arguments in JOBS.items():
        usage = run_python(*arguments, recording)
        print(
            f"{recording.stem}, {name}: {usage.peak_mb:.0f} MB "
            f"(target {TARGET_MB}: {verdict(usage.peak_mb < TARGET_MB)}), "
            f"in {usage.cpu_s:.1f} s of CPU time, {usage.cpu_s / pandas_s:.0f} times import pandas",
            flush=True,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for kind in ("alike", "numbered"):
            measure(Path(sys.argv[1] if len(sys.argv) > 1 else scratch, f"{kind}.cw"), import_pandas_s())
