"""`corewatt report` beside `import pandas`, by the CPU time of each one's whole process tree.

Targets: 7 times as much for a real log of 112 samples, and 25 for the `full` plan on the simulator.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import capture, run_python, verdict

LOG = "m1pro-macos15-text-500ms-heavy-cpu.txt"


def measure(case: str, target: int, recording: Path) -> None:
    output = recording.with_suffix(".report")
    command = ["-m", "corewatt", "report", recording, "-o", output, "--force"]
    pairs = [(run_python(*command).cpu_s, run_python("-c", "import pandas").cpu_s) for _ in range(3)]
    ours_s, theirs_s = (min(times_s) for times_s in zip(*pairs, strict=True))
    ratio = ours_s / theirs_s
    print(
        f"{case}, {len(list(output.glob('figures/*.png')))} figures: {ours_s:.2f} s, "
        f"import pandas {theirs_s:.2f} s: {ratio:.1f} (target {target}: {verdict(ratio <= target)}); "
        f"load average {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        log, full = Path(scratch, LOG), Path(scratch, "full.cw")
        log.write_bytes(capture(LOG))
        measure("A log of 112 samples", 7, log)
        simulated = ["--source", "simulate:m4-pro", "--seed", 0]
        run_python("-m", "corewatt", "sweep", "full", *simulated, "--change-power-mode", "-o", full)
        measure("The full plan", 25, full)
