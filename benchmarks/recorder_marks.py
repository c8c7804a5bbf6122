"""A million marks, each with a label and a count, from Python and through $COREWATT_MARKS. Target: 700 MB.

The samples are made up by the tests' stand-in for powermetrics. It needs 1 GB free in the temporary folder.

Usage: python benchmarks/recorder_marks.py [MARKS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import STAND_IN, import_pandas_s, run_python, verdict

TARGET_MB = 700

FROM_PYTHON = """
import sys, corewatt
with corewatt.record(sys.argv[1], powermetrics=sys.argv[2]) as session:
    for number in range(int(sys.argv[3])):
        with session.mark("decode") as mark:
            mark.count(tokens=number)
"""
FROM_A_PROGRAM = """
import os, sys
with open(os.environ["COREWATT_MARKS"], "w", buffering=1) as marks:
    for number in range(int(sys.argv[1])):
        marks.write(f"begin decode\\nend decode tokens={number}\\n")
"""

if __name__ == "__main__":
    count, unit_s = sys.argv[1] if sys.argv[1:] else 1_000_000, import_pandas_s()
    with TemporaryDirectory() as scratch:
        python, piped = Path(scratch, "python.cw"), Path(scratch, "piped.cw")
        record = ["-m", "corewatt", "record", "-o", piped, "--powermetrics", STAND_IN]
        jobs = {
            "From Python": ["-c", FROM_PYTHON, python, STAND_IN, count],
            "Through $COREWATT_MARKS": [*record, "--", sys.executable, "-c", FROM_A_PROGRAM, count],
            "info": ["-m", "corewatt", "info", python],
            "export as CSV": ["-m", "corewatt", "export", python, "-o", Path(scratch, "tables")],
            "export for Perfetto": ["-m", "corewatt", "export", python, "-o", Path(scratch, "a.pftrace")],
            "repair, with runs.parquet lost": ["-m", "corewatt", "repair", python],
        }
        for job, arguments in jobs.items():
            if "repair" in arguments:
                (python / "runs.parquet").unlink()
            used = run_python(*arguments)
            print(
                f"{job}: {used.peak_mb:.0f} MB (target {TARGET_MB}: {verdict(used.peak_mb < TARGET_MB)}); "
                f"{used.cpu_s:.1f} s of CPU time, {used.cpu_s / unit_s:.1f} times `import pandas`",
                flush=True,
            )
