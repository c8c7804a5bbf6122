"""`corewatt --help` beside `import pandas`, each a whole process. Target: under a fifth of the time."""

from long_logs import run_python, verdict

if __name__ == "__main__":
    pairs = [(run_python("-m", "corewatt", "--help"), run_python("-c", "import pandas")) for _ in range(15)]
    ours, theirs = (min(runs) for runs in zip(*pairs, strict=True))
    ratio = ours.wall_s / theirs.wall_s
    print(
        f"--help {ours.wall_s * 1000:.0f} ms, import pandas {theirs.wall_s * 1000:.0f} ms: {ratio:.2f} "
        f"(target 0.2: {verdict(ratio < 0.2)}); by CPU time {ours.cpu_s / theirs.cpu_s:.2f}"
    )
