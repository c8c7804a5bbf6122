"""Each command's --help, and Tab, beside `import pandas`: the CPU time of whole processes.

Target: half of it. An analysis's own options come from its function, and rails from the code that reads
them, so those cases load numpy or pandas, and are given without a target.
"""

import os
from unittest import mock

from long_logs import run_python, verdict

from corewatt.cli import COMMANDS

TARGET = 0.5
REPEATS = 3
#: Tab is pressed at the end of each.
TYPED = [
    "",
    "analyze ",
    "analyze freq",
    "analyze frequency ",
    "sweep ",
    "record --source ",
    "predict --chip ",
    "load ",
    *(f"{name} --" for name in COMMANDS),
]
LOADS_AN_ANALYSIS = ["analyze frequency --", "analyze frequency --chart ", "analyze energy --rail "]


def measure(case: str, *arguments: str, target: float | None = TARGET) -> None:
    pairs = [
        (run_python("-m", "corewatt", *arguments).cpu_s, run_python("-c", "import pandas").cpu_s)
        for _ in range(REPEATS)
    ]
    ours_s, pandas_s = map(min, zip(*pairs, strict=True))
    ratio = ours_s / pandas_s
    judged = f" (target {target}: {verdict(ratio <= target)})" if target else ""
    print(f"{case:<34}{ours_s:.2f} s, import pandas {pandas_s:.2f} s: {ratio:.2f}{judged}")


def measure_tab(typed: str, target: float | None = TARGET) -> None:
    asked = {
        "_COREWATT_COMPLETE": "zsh_complete",
        "COMP_WORDS": f"corewatt {typed}",
        "COMP_CWORD": str(len(typed.split(" "))),
    }
    with mock.patch.dict(os.environ, asked):
        measure(f"{typed}<Tab>", target=target)


if __name__ == "__main__":
    measure("--help", "--help")
    for name in COMMANDS:
        measure(f"{name} --help", name, "--help")
    for typed in TYPED:
        measure_tab(typed)
    measure("analyze frequency --help", "analyze", "frequency", "--help", target=None)
    for typed in LOADS_AN_ANALYSIS:
        measure_tab(typed, target=None)
