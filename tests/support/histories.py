"""Planted recordings of any length and number of cores, for the figures, the report and the exports."""

import numpy as np
import pandas as pd

from corewatt.collector.model.manifest import Cluster
from tests.support import planted

#: Text that a page, a figure or a spreadsheet might take for something else.
AWKWARD = ["<script>alert(1)</script>", "$x$ and $\\bad{$", "=1+1", "_private", "推論 नमस्ते"]

ULTRA = [
    Cluster(name, int(name[0] == "E"), tuple(range(first, first + count)))
    for name, first, count in [
        ("E0", 0, 4),
        ("P0", 4, 6),
        ("P1", 10, 6),
        ("E1", 16, 4),
        ("P2", 20, 6),
        ("P3", 26, 6),
    ]
]


def tables(count, topology=planted.TOPOLOGY, gap=None, spike=None):
    """CPU n is 10 + n % busy, at 1000 MHz and 2 W in all, in windows of 0.1 s.

    `gap` is (the first sample after it, its seconds). In sample `spike` every core is fully busy, at 50 W.
    """
    samples = planted.samples(count, 0.1, cpu_power_mw=2000.0, gpu_power_mw=500.0)
    cpus = {cpu: cluster.name for cluster in topology for cpu in cluster.cpus}
    active = np.tile(10.0 + np.array(list(cpus)), (count, 1))
    if gap:
        samples.loc[gap[0] :, "start_s"] += gap[1]
        samples.loc[gap[0] :, "segment"] = 1
    if spike is not None:
        samples.loc[spike, "cpu_power_mw"], active[spike] = 50_000.0, 100.0
    cores = pd.DataFrame(
        {
            "sample": np.repeat(np.arange(count), len(cpus)),
            "cpu": np.tile(list(cpus), count),
            "active_pct": active.ravel(),
        }
    )
    clusters = [
        planted.cluster(
            active[:, [name == each.name for name in cpus.values()]].sum(axis=1),
            each.name,
            each.tier,
            freq_mhz=1000.0,
        )
        for each in topology
    ]
    return {
        "samples": samples,
        "cores": cores,
        "clusters": pd.concat(clusters).sort_values("sample", kind="stable"),
    }


def history(count, topology=planted.TOPOLOGY, gap=None, spike=None, **more):
    return planted.planted(topology=topology, **{**tables(count, topology, gap, spike), **more})


def awkward():
    """Ten seconds for each awkward text, which is both a run's label and a process's name."""
    runs = planted.runs(
        *({"label": text, "start_s": 10.0 * n + 1, "end_s": 10.0 * n + 9} for n, text in enumerate(AWKWARD))
    )
    tasks = pd.DataFrame({"sample": 0, "pid": range(len(AWKWARD)), "name": AWKWARD, "cpu_ms_per_s": 500.0})
    return history(100 * len(AWKWARD), runs=runs, tasks=tasks)
