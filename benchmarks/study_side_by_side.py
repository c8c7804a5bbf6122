"""`analyze compare` on 1,000 short logs, without `--by`.

Target: at most 20 times the CPU time of `import pandas`. Each is the best of 3.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import print_wait
from many_logs import write_study

TARGET = 20

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_study(Path(scratch), 1000)
        print_wait("1,000 logs", TARGET, "analyze", "compare", Path(scratch, "logs"))
