"""`corewatt export` on one simulated hour of an M4 Pro at 0.1 s, beside `import pandas`. Target: 7 times.

It needs 1 GB free in the temporary folder. Usage: python benchmarks/export_speed.py [RECORDING]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import print_wait, run_python

TARGET = 7

RECORD_AN_HOUR = """
import sys, corewatt
with corewatt.record(sys.argv[1], source="simulate:m4-pro", seed=0) as session:
    for minute in range(60):
        session.run(f"float:threads={1 + minute % 14},seconds=45")
        session.idle(15)
"""

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        recording = Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "hour.cw")
        if not sys.argv[1:]:
            run_python("-c", RECORD_AN_HOUR, recording)
        for name in ("tables", "wide.csv", "hour.pftrace"):
            print_wait(f"-o {name}", TARGET, "export", recording, "-o", Path(scratch, name), "--force")
