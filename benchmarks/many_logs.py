"""A study of many short logs, made from real ones. Shared by the benchmarks of studies."""

import csv
import re
import sys
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from long_logs import CAPTURES

STUDIES = CAPTURES.parent / "studies"
_ELAPSED = re.compile(rb"(\d\.\d\d)(ms elapsed)")
_MARK = b"*** Sampled system activity ("


def real_logs() -> list[Path]:
    """Of 20 samples each, and named as in 001_resnet18_repeat1.txt."""
    if not (found := sorted(STUDIES.glob("neural-networks/*/raw_powermetrics/*.txt"))):
        sys.exit(f"This benchmark needs the real study neural-networks, in {STUDIES}.")
    return found


def write_study(folder: Path, count: int) -> list[Path]:
    """Logs in `folder`/logs, named as in resnet18-7.txt, and their run sheet, `folder`/runs.csv."""
    (folder / "logs").mkdir(parents=True)
    originals = [("_".join(each.stem.split("_")[1:-1]), each.read_bytes()) for each in real_logs()]
    paths = []
    with (folder / "runs.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["log", "model", "batch", "inferences"])
        for number, (model, data) in enumerate(islice(cycle(originals), count)):
            paths.append(folder / "logs" / f"{model}-{number}.txt")
            # More digits in the first sample's length, or copies of one log would count once.
            paths[-1].write_bytes(_ELAPSED.sub(rb"\g<1>%05d\g<2>" % number, data, count=1))
            sheet.writerow([paths[-1].relative_to(folder), model, number // 10, 2000])
    return paths


def write_stretches(folder: Path, rows: int, minutes: int) -> Path:
    """One log of ten samples a second, and a run sheet that cuts stretches of 3 s from it."""
    folder.mkdir(exist_ok=True)
    sample = _MARK + real_logs()[0].read_bytes().split(_MARK)[1].partition(b"\n")[2]
    with (folder / "long.txt").open("wb") as file:
        for number in range(minutes * 600):
            stamp = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=(number + 1) / 10)
            heading = f"{stamp:%a %b %d %H:%M:%S %Y %z}) (100.00ms elapsed) ***\n"
            file.write(sample.replace(_MARK, _MARK + heading.encode()))
    starts_s = [round(row * (minutes * 60 - 3) / rows, 1) for row in range(rows)]
    lines = [f"long.txt,{each},{each + 3:.1f},{'abcde'[row % 5]},100\n" for row, each in enumerate(starts_s)]
    (folder / "runs.csv").write_text("".join(["log,from,to,model,tokens\n", *lines]))
    return folder / "runs.csv"
