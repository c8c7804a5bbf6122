"""pytest on one empty test, with and without corewatt's plugin. Target: within 3% by CPU time."""

import statistics
import tempfile
from pathlib import Path

from long_logs import run_python, verdict

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing():\n    pass\n")
        pytest = ["-m", "pytest", "--rootdir", folder, folder]
        run_python(*pytest)  # It caches the bytecode.
        pairs = [(run_python(*pytest), run_python(*pytest, "-p", "no:corewatt")) for _ in range(15)]
    ratios = [ours.cpu_s / plain.cpu_s for ours, plain in pairs]
    low, ratio, high = statistics.quantiles(ratios, n=4)
    print(
        f"With the plugin over without, by CPU time: {ratio:.3f} (quartiles {low:.3f} to {high:.3f}; "
        f"target 1.03: {verdict(ratio < 1.03)})"
    )
