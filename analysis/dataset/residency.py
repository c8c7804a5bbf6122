"""Clusters' and cores' residency and frequency, less what is known to be wrong.

Every analysis and figure reads them here. Exports and `Input` give them as reported.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corewatt.analysis.dataset import wide
from corewatt.analysis.stats.stretches import Columns
from corewatt.collector.model.plausibility import Wrong, what_is_wrong

if TYPE_CHECKING:
    from corewatt.analysis.dataset.dataset import Input

#: A cluster this busy ran at the frequency that it reports.
BUSY_PCT = 90.0

_REPORTED = ["sample", "tier", "freq_mhz", "active_pct", "down_pct", "total_active_pct"]


def by_cluster(recording: "Input", column: str, samples: "pd.Index[int]") -> pd.DataFrame:
    """A row for each sample, and a column for each cluster that ever has a value."""
    names = [each.name for each in recording.topology]
    return wide.with_values(_sideways(recording, column, samples), samples, names)


def by_core(recording: "Input", column: str, samples: "pd.Index[int]") -> pd.DataFrame:
    """`active_pct` or `freq_mhz`, with a column for each CPU."""
    cores = wide.by_core(recording, column, samples)
    for cluster, wrong in zip(recording.topology, _sideways(recording, "wrong", samples).T, strict=True):
        cpus = [cpu for cpu in cluster.cpus if cpu in cores]
        if (wrong >= Wrong.CORES).any():
            cores.loc[wrong == Wrong.CORES, cpus] = np.nan
            cores.loc[wrong == Wrong.BOTH, cpus] = 0.0 if column == "active_pct" else np.nan
    return cores


def working_mhz(recording: "Input", samples: "pd.Index[int]") -> pd.DataFrame:
    """Each cluster's frequency while it worked: its own where that was delivered, and else its cores'."""
    own = _sideways(recording, "freq_mhz", samples)
    delivered = _sideways(recording, "delivered", samples) == 1
    if not delivered.all():
        active, asked = (by_core(recording, column, samples) for column in ("active_pct", "freq_mhz"))
        for position, cluster in enumerate(recording.topology):
            mhz = asked.reindex(columns=cluster.cpus)
            weights = active.reindex(columns=cluster.cpus).where(mhz > 0)
            of_cores = ((mhz * weights).sum(axis=1) / weights.sum(axis=1)).to_numpy(float)
            own[:, position] = np.where(
                delivered[:, position] | np.isnan(of_cores), own[:, position], of_cores
            )
    names = [each.name for each in recording.topology]
    # A cluster that is powered off reports 0 MHz, which is no frequency.
    return wide.with_values(np.where(own > 0, own, np.nan), samples, names)


def _sideways(recording: "Input", column: str, samples: "pd.Index[int]") -> NDArray[np.float64]:
    rows = recording.cluster_columns
    values, row = (
        np.full((len(samples), len(recording.topology)), np.nan),
        samples.get_indexer(pd.Index(rows["sample"])),
    )
    values[row[row >= 0], rows["cluster"][row >= 0]] = rows[column][row >= 0]
    return values


def cluster_table(recording: "Input") -> Columns:
    """`cluster` is a position in the topology, and `wrong` a `Wrong`. What is wrong is NaN, or 0 if asleep.

    `delivered` says that the cluster's frequency and histogram are those of the time that it worked. All this
    is worked out afresh, so that a recording stored before a check existed gets it too.
    """
    stored = recording.arrow("clusters", [*_REPORTED, "cluster", "suspect"])
    names = pa.array([each.name for each in recording.topology], pa.string())
    position = pc.index_in(stored["cluster"], names).fill_null(-1).to_numpy()
    rows = {name: stored[name].to_numpy() for name in _REPORTED}
    rows |= {"cluster": position, "suspect": stored["suspect"].fill_null(False).to_numpy()}
    rows = {name: values[position >= 0] for name, values in rows.items()}
    power = recording.arrays("samples", ["sample", "cpu_power_mw"])
    by_sample = np.full(np.append(power["sample"], rows["sample"]).max(initial=0) + 1, np.nan)
    by_sample[power["sample"]] = power["cpu_power_mw"]
    wrong = what_is_wrong(rows, recording.topology, by_sample[rows["sample"]])

    def unless(name: str, fault: Wrong, asleep: float) -> NDArray[Any]:
        return np.where(wrong == fault, np.nan, np.where(wrong == Wrong.BOTH, asleep, rows[name]))

    active_pct = unless("active_pct", Wrong.CLUSTER, 0)
    return rows | {
        "wrong": wrong,
        "suspect": wrong != Wrong.NOTHING,
        "reported_mhz": rows["freq_mhz"],
        "reported_total_pct": rows["total_active_pct"],
        "freq_mhz": unless("freq_mhz", Wrong.CLUSTER, np.nan),
        "active_pct": active_pct,
        "total_active_pct": unless("total_active_pct", Wrong.CORES, 0),
        # Chips that report no down time count idle time in a cluster's frequency, or some of them do.
        "delivered": np.isfinite(rows["freq_mhz"])
        & ((active_pct >= BUSY_PCT) | (np.isfinite(rows["down_pct"]) & np.isfinite(active_pct))),
    }


def cluster_names(recording: "Input") -> NDArray[Any]:
    """For each row of `cluster_table`."""
    return np.array([cluster.name for cluster in recording.topology], object)[
        recording.cluster_columns["cluster"]
    ]
