"""`analyze compare` on 1,000 short logs, without `--by`.

Target: at most 20 times the CPU time of `import pandas`. Each is the best of 3.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import run_python, verdict
from many_logs import write_study

TARGET = 20

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_study(Path(scratch), 1000)
        commands = [["-m", "corewatt", "analyze", "compare", Path(scratch, "logs")], ["-c", "import pandas"]]
        pairs = [[run_python(*command).cpu_s for command in commands] for _ in range(3)]
    ours_s, pandas_s = map(min, zip(*pairs, strict=True))
    ratio = ours_s / pandas_s
    print(
        f"1,000 logs: {ours_s:.1f} s of CPU time, import pandas {pandas_s:.2f} s: {ratio:.1f} times "
        f"(target {TARGET}: {verdict(ratio <= TARGET)})"
    )
