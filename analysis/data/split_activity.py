"""What each kind of core did in each sample, reduced from the cores' step histograms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corewatt.analysis.data.residency import by_core
from corewatt.analysis.stats.fitting import Floats
from corewatt.collector.store.recording import Recording

#: Power goes as frequency times voltage squared, and voltage rises about in step with frequency.
EXPONENTS = (1, 2, 3)


def activity(recording: Recording, samples: pd.DataFrame, tiers: Sequence[int]) -> Floats:
    """By sample, tier and term: active cores weighted by f, f² and f³, then the clusters' own active time.

    f is a share of the tier's top step. The last term stands for the cache and clock that a cluster's
    cores share. A sample in which a core's residency is missing is all NaN.
    """
    clusters = [each for each in recording.topology if each.tier in tiers]
    cpus = pd.Index([cpu for each in clusters for cpu in each.cpus])
    cluster_of = np.repeat(np.arange(len(clusters)), [len(each.cpus) for each in clusters])
    tier_of = np.array([tiers.index(each.tier) for each in clusters])
    numbers = pd.Index(samples["sample"])
    active = by_core(recording, "active_pct", numbers).reindex(columns=cpus).to_numpy(float) / 100

    terms = np.zeros((len(samples), len(tiers), len(EXPONENTS) + 1))
    names = pa.array([f"cpu{cpu}" for cpu in cpus])
    top_mhz = np.ones(len(tiers))
    for number, cluster in enumerate(clusters):
        top_mhz[tier_of[number]] = max([top_mhz[tier_of[number]], *cluster.steps_mhz])
        terms[:, tier_of[number], -1] += np.minimum(active[:, cluster_of == number].sum(axis=1), 1)
    for batch in recording.batches("dvfs", ["sample", "unit", "freq_mhz", "time_pct"]):
        used = batch.filter(pc.and_(pc.greater(batch["time_pct"], 0), pc.greater(batch["freq_mhz"], 0)))
        row = numbers.get_indexer(used["sample"].to_numpy())
        core = pc.index_in(used["unit"], names).fill_null(-1).to_numpy()
        known = (row >= 0) & (core >= 0)
        row, core = row[known], core[known]
        tier = tier_of[cluster_of[core]]
        time = active[row, core] * used["time_pct"].to_numpy()[known] / 100
        speed = used["freq_mhz"].to_numpy()[known] / top_mhz[tier]
        for term, exponent in enumerate(EXPONENTS):
            np.add.at(
                terms.reshape(-1), (row * len(tiers) + tier) * terms.shape[2] + term, time * speed**exponent
            )
    terms[np.isnan(active).any(axis=1)] = np.nan
    return terms
