"""Recordings made straight from numbers, so that a test knows the exact answer."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from corewatt.collector.model.manifest import Cluster, MachineInfo, Manifest
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import MemoryTables

TOPOLOGY = [
    Cluster("E", 1, (0, 1, 2, 3), (600.0, 1300.0, 2000.0)),
    Cluster("P", 0, (4, 5, 6, 7), (600.0, 1500.0, 2400.0, 3200.0)),
]


def planted(warnings=(), topology=TOPOLOGY, **frames):
    """A recording of the given tables. Columns that are left out read as null."""
    tables = MemoryTables()
    for name, frame in frames.items():
        schema = pa.schema([SCHEMAS[name].field(column) for column in frame.columns])
        with tables.create(name) as sink:
            pq.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False), sink)
    manifest = Manifest(uuid.uuid4().hex, "simulate:planted", True, "complete", MachineInfo(chip="Planted"))
    manifest.clusters, manifest.warnings = list(topology), list(warnings)
    return Recording(Path("planted"), manifest, tables)


def samples(count, elapsed_s=0.107, **columns):
    number = np.arange(count)
    return pd.DataFrame(
        {"sample": number, "segment": 0, "start_s": number * elapsed_s, "elapsed_s": elapsed_s, **columns}
    )


def cluster(total_active_pct, name="P", tier=0, **columns):
    total = np.asarray(total_active_pct, dtype=float)
    known = {"sample": np.arange(len(total)), "cluster": name, "tier": tier, "total_active_pct": total}
    usual = {"active_pct": np.minimum(total, 100), "freq_mhz": 3000.0, "suspect": False}
    return pd.DataFrame({**known, **usual, **columns})


def runs(*rows):
    usual = {"role": "load", "label": "work", "kernel": "float", "threads": 1, "qos": 33, "repeat": 0}
    return pd.DataFrame([{"run": n, "trial": n, **usual, **row} for n, row in enumerate(rows)])


def share(windows, start_s, end_s):
    """The part of each window that lies between two times."""
    ends = windows.start_s + windows.elapsed_s
    return (
        (np.minimum(ends, end_s) - np.maximum(windows.start_s, start_s)).clip(lower=0)
    ) / windows.elapsed_s


def square_waves(*spans, count=100, elapsed_s=0.107, idle_mw=200.0, load_mw=5000.0):
    """Tables in which one thread draws `load_mw` on top of idle during each (start, end)."""
    windows = samples(count, elapsed_s)
    busy = sum(share(windows, *span) for span in spans)
    return {
        "samples": windows.assign(cpu_power_mw=idle_mw + load_mw * busy),
        "clusters": cluster(2 + 100 * busy),
        "runs": runs(
            *({"start_s": start, "end_s": end, "repeat": n} for n, (start, end) in enumerate(spans))
        ),
    }
