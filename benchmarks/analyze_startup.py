"""`analyze energy` on one log beside `import pandas`, each a whole process. Target: twice the time."""

from long_logs import run_python, verdict
from many_logs import real_logs

if __name__ == "__main__":
    log = real_logs()[0]
    # An idle baseline has an interval, for which SciPy is loaded. Any log serves as one here.
    for case, options in {"one log": [], "with an idle log": ["--idle", real_logs()[1]]}.items():
        command = ["-m", "corewatt", "analyze", "energy", log, *options]
        pairs = [(run_python(*command), run_python("-c", "import pandas")) for _ in range(7)]
        ours, theirs = (min(runs) for runs in zip(*pairs, strict=True))
        ratio = ours.wall_s / theirs.wall_s
        print(
            f"{case}: {ours.wall_s * 1000:.0f} ms, import pandas {theirs.wall_s * 1000:.0f} ms: {ratio:.2f} "
            f"(target 2: {verdict(ratio <= 2)}); by CPU time {ours.cpu_s / theirs.cpu_s:.2f}"
        )
