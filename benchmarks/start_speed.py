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


def measure_tab(typed: str, target: float | None = TARGET) -> None:
    asked = {
        "_COREWATT_COMPLETE": "zsh_complete",
        "COMP_WORDS": f"corewatt {typed}",
        "COMP_CWORD": str(len(typed.split(" "))),
    }
    with mock.patch.dict(os.environ, asked):
        print_wait(f"{typed}<Tab>", target)


if __name__ == "__main__":
    print_wait("--help", TARGET, "--help")
    for name in COMMANDS:
        print_wait(f"{name} --help", TARGET, name, "--help")
    for typed in TYPED:
        measure_tab(typed)
    print_wait("analyze frequency --help", None, "analyze", "frequency", "--help")
    for typed in LOADS_AN_ANALYSIS:
        measure_tab(typed, target=None)
