"""`corewatt report` beside `import pandas`, by the CPU time of each one's whole process tree.

Targets: 7 times as much for a real log of 112 samples, and 25 for the `full` plan on the simulator.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import capture, print_wait, run_python

LOG = "m1pro-macos15-text-500ms-heavy-cpu.txt"


def measure(case: str, target: int, recording: Path) -> None:
    output = recording.with_suffix(".report")
    print_wait(case, target, "report", recording, "-o", output, "--force")
    print(f"  with {len(list(output.glob('figures/*.png')))} figures")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        log, full = Path(scratch, LOG), Path(scratch, "full.cw")
        log.write_bytes(capture(LOG))
        measure("A log of 112 samples", 7, log)
        simulated = ["--source", "simulate:m4-pro", "--seed", 0]
        run_python("-m", "corewatt", "sweep", "full", *simulated, "--change-power-mode", "-o", full)
        measure("The full plan", 25, full)
