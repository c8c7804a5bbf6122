"""Peak memory of `corewatt import` on 400 MB and on 4 GB. Targets: under 400 MB, and at most 1.2 times that.

It needs 5 GB free in the temporary folder.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from long_logs import MB, PLIST, TEXT, run_import, verdict, write_repeated


def peak_mb(name: str, size: int) -> float:
    with TemporaryDirectory() as scratch:
        write_repeated(name, Path(scratch, "log"), size)
        return run_import(Path(scratch, "log")).peak_mb


if __name__ == "__main__":
    for log in (PLIST, TEXT):
        small, large = peak_mb(log, 400 * MB), peak_mb(log, 4000 * MB)
        print(
            f"{log}: {small:.0f} MB for 400 MB (target 400: {verdict(small < 400)}); "
            f"{large:.0f} MB for 4 GB, {large / small:.2f} times "
            f"(target 1.2: {verdict(large <= 1.2 * small)})"
        )
