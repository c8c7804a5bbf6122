"""How a study's time grows with its size. It needs 1.5 GB free in the temporary folder.

Targets: 10,000 logs take at most 12 times as long as 1,000, in under 1 GB; and rows that cut stretches from
an hour-long log cost at most twice what they do with a log of six minutes.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import Usage, run_python, verdict
from many_logs import write_stretches, write_study


def analyze(*arguments: object) -> Usage:
    return run_python("-m", "corewatt", "analyze", *arguments)


def many_logs(scratch: Path) -> None:
    small, large = scratch / "small", scratch / "large"
    write_study(small, 1000)
    write_study(large, 10_000)
    # A batch is ten logs, so the groups grow in number with them.
    for name, path, *options in [
        ("energy", "logs"),
        ("compare", "runs.csv", "--by=batch", "--per=inferences"),
    ]:
        few, many = (analyze(name, folder / path, *options) for folder in (small, large))
        ratio = many.cpu_s / few.cpu_s
        print(
            f"{' '.join([name, path, *options])}: {few.cpu_s:.1f} s of CPU time for 1,000 logs and "
            f"{many.cpu_s:.1f} s for 10,000: {ratio:.1f} times (target 12: {verdict(ratio <= 12)}), "
            f"in {many.peak_mb:.0f} MB (target 1,000: {verdict(many.peak_mb < 1000)})"
        )


def rows_cost_s(scratch: Path, minutes: int) -> float:
    """The CPU time that 1,000 rows add to a sheet of 10."""
    sheets = (write_stretches(scratch / "stretches", rows, minutes) for rows in (10, 1010))
    few, many = (
        min(analyze("energy", sheet, "--by=model", "--per=tokens").cpu_s for _ in range(3))
        for sheet in sheets
    )
    return many - few


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        many_logs(Path(scratch))
    with TemporaryDirectory() as scratch:
        short_s, long_s = (rows_cost_s(Path(scratch), minutes) for minutes in (6, 60))
    print(
        f"1,000 stretches: {short_s:.2f} s of CPU time from 6 minutes and {long_s:.2f} s from an hour: "
        f"{long_s / short_s:.1f} times (target 2: {verdict(long_s <= 2 * short_s)})"
    )
