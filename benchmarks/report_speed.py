"""`corewatt report` beside `import pandas`, each a whole process.

Targets: 12 times as long for the demo's recording, and 15 for a study of 50 real logs.
"""

import csv
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import run_python, verdict
from many_logs import real_logs


def write_sheet(path: Path) -> Path:
    """The study's own models and counts of inferences, as a run sheet."""
    folder = real_logs()[0].parents[1]
    with (folder / "measured_energy_trials.csv").open() as published, path.open("w", newline="") as sheet:
        rows = [
            [(folder.parent / row["raw_powermetrics_log"]).resolve(), row["model"], row["inferences"]]
            for row in csv.DictReader(published)
        ]
        csv.writer(sheet).writerows([["log", "model", "inferences"], *rows])
    return path


def measure(case: str, target: int, output: Path, *arguments: object) -> None:
    command = ["-m", "corewatt", "report", *arguments, "-o", output, "--force"]
    pairs = [(run_python(*command), run_python("-c", "import pandas")) for _ in range(3)]
    ours, theirs = (min(runs) for runs in zip(*pairs, strict=True))
    ratio = ours.wall_s / theirs.wall_s
    print(
        f"{case}, {len(list(output.glob('figures/*.png')))} figures: {ours.wall_s:.2f} s, "
        f"import pandas {theirs.wall_s:.2f} s: {ratio:.1f} (target {target}: {verdict(ratio <= target)}); "
        f"by CPU time {ours.cpu_s / theirs.cpu_s:.1f}; load average {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        demo = Path(scratch, "quick.cw")
        run_python("-m", "corewatt", "sweep", "quick", "--source", "simulate:m4-pro", "-o", demo)
        measure("The demo", 12, Path(scratch, "demo"), demo)
        sheet = write_sheet(Path(scratch, "runs.csv"))
        measure("The study", 15, Path(scratch, "study"), sheet, "--by", "model", "--per", "inferences")
