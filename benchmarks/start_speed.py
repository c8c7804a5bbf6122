"""Each command's --help, and Tab, beside `import pandas`: the CPU time of whole processes.

Target: half of it. An analysis's own options come from its function, and rails from the code that reads
them, so those cases load numpy or pandas, and are given without a target.
"""

import os
from unittest import mock

from long_logs import print_wait

from corewatt.cli import COMMANDS

TARGET = 0.5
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
    print_wait(case, target, *arguments)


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
