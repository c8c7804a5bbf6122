"""The size of `corewatt explore`'s page for eight hours at 0.1 s. Target: under 30 MB.

Every reading is drawn at random over its whole range, so it compresses worse than any real recording would.

Usage: python benchmarks/explore_size.py [RECORDING to measure as well]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from long_logs import MB, verdict

import corewatt
from corewatt.collector.model.manifest import Cluster

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.support import planted

TARGET_MB, SAMPLES, RUNS = 30, 269_000, 7_000
TOPOLOGY = [
    Cluster("E", 1, (0, 1, 2, 3)),
    Cluster("P0", 0, (4, 5, 6, 7, 8)),
    Cluster("P1", 0, (9, 10, 11, 12, 13)),
]


def noise() -> corewatt.Recording:
    uniform = np.random.default_rng(0).uniform
    elapsed_s = uniform(0.104, 0.110, SAMPLES)
    samples = planted.samples(
        SAMPLES,
        elapsed_s,
        **{f"{rail}_power_mw": uniform(5000, 40_000, SAMPLES) for rail in ("cpu", "gpu", "ane")},
        gpu_active_pct=uniform(0, 100, SAMPLES),
        gpu_freq_mhz=uniform(300, 1600, SAMPLES),
    ).assign(start_s=np.cumsum(elapsed_s) - elapsed_s)
    active = uniform(0, 100, (SAMPLES, 14))
    cores = pd.DataFrame(
        {
            "sample": np.repeat(np.arange(SAMPLES), 14),
            "cpu": np.tile(np.arange(14), SAMPLES),
            "active_pct": active.ravel(),
        }
    )
    clusters = pd.concat(
        planted.cluster(
            active[:, each.cpus].sum(axis=1), each.name, each.tier, freq_mhz=uniform(1000, 4500, SAMPLES)
        )
        for each in TOPOLOGY
    ).sort_values("sample", kind="stable")
    starts_s = 4.1 * np.arange(RUNS) + uniform(0, 0.1, RUNS)
    runs = planted.runs(
        *({"label": f"run {n}", "start_s": at, "end_s": at + 3} for n, at in enumerate(starts_s))
    )
    return planted.planted(topology=TOPOLOGY, samples=samples, cores=cores, clusters=clusters, runs=runs)


if __name__ == "__main__":
    for name, recording in {"Noise": noise(), **{path: corewatt.open(path) for path in sys.argv[1:]}}.items():
        size_mb = len(recording.explore().html.encode()) / MB
        print(
            f"{name}, {recording.count('samples'):,} samples and {recording.count('runs'):,} runs: "
            f"{size_mb:.1f} MB (target {TARGET_MB}: {verdict(size_mb < TARGET_MB)})"
        )
