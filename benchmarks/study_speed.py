"""`analyze energy` on 300 short logs, beside `import` of their bytes as one log. Target: 8 times as long."""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import run_import, run_python, verdict
from many_logs import write_study

TARGET = 8

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder, joined = Path(scratch), Path(scratch, "joined.txt")
        logs = write_study(folder, 300)
        joined.write_bytes(b"".join(each.read_bytes() for each in logs))
        for form, inputs in {
            "a folder": [folder / "logs"],
            "arguments": logs,
            "a pattern": [folder / "logs" / "{model}-{repeat}.txt", "--by", "model"],
            "a run sheet": [folder / "runs.csv", "--by", "model", "--per", "inferences"],
        }.items():
            pairs = [
                (run_python("-m", "corewatt", "analyze", "energy", *inputs), run_import(joined))
                for _ in range(3)
            ]
            ours, theirs = (min(runs) for runs in zip(*pairs, strict=True))
            ratio = ours.wall_s / theirs.wall_s
            print(
                f"As {form}: {ours.wall_s:.2f} s, import {theirs.wall_s:.2f} s: {ratio:.1f} times "
                f"(target {TARGET}: {verdict(ratio <= TARGET)}); by CPU time {ours.cpu_s / theirs.cpu_s:.1f}"
            )
