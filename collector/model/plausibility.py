"""Which figures can be true: temperatures, and a cluster, its cores and the CPU's power against each other.

A sensor that is absent, off or dead still gives a number. The bounds on power are loose on purpose: they come
from about 4,500 real samples, M1 to M5 Pro, in which a fast core at its top step drew 1.5 to 7 W.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Cluster
from corewatt.collector.model.stream import Columns, Floats

TEMPERATURE_COLUMNS = ("cpu_die_c", "gpu_die_c")
#: Dead sensors read 0, about 10, -127 or 128. A Mac is made for air of 10 °C and up, and its chip is warmer.
COLDEST_C, HOTTEST_C = 15, 127
#: No part of a machine is cooler than a room while another is this much hotter.
_ROOM_C, _WIDEST_GAP_C = 20, 30


class Wrong(IntEnum):
    NOTHING = 0
    #: Its frequency and residency. The cores' own figures hold.
    CLUSTER = 1
    #: Their counters came early or late. The cluster's own figures hold.
    CORES = 2
    #: Both count time for which the cluster was asleep.
    BOTH = 3


#: For one fast core that is always active. The second of each is multiplied by (F / top step)².
_LEAST_MW, _LEAST_AT_TOP_MW = 20.0, 150.0
_USUAL_AT_TOP_MW = 2000.0
_MOST_MW, _MOST_AT_TOP_MW = 1500.0, 12_000.0
#: Less work than this, in cores, is too little to tell from the power.
_TELLING = 0.25
#: Asleep, every core reads as active for as long as its cluster does, and near the lowest step.
_IN_STEP, _NEAR_LOWEST, _SLOW, _SOME_PCT = 0.8, 1.5, 0.3, 5.0


def what_is_wrong(
    rows: Mapping[str, NDArray[Any]], layout: Sequence[Cluster | None], cpu_power_mw: Floats
) -> NDArray[np.int8]:
    """A `Wrong` for each row of `clusters`. `rows["cluster"]` is a position in `layout`.

    `rows["suspect"]` says that the cluster and its cores disagree. The power is that of each row's sample.
    """
    slowest = max((each.tier for each in layout if each), default=0)
    facts = [
        (len(each.cpus), min(each.steps_mhz), max(each.steps_mhz), each.tier < slowest)
        if each and each.steps_mhz
        else (np.nan, np.nan, np.nan, False)
        for each in layout
    ]
    cores, lowest_mhz, top_mhz, fast = np.array(facts, float).reshape(-1, 4)[rows["cluster"]].T
    active, total, freq_mhz = rows["active_pct"] / 100, rows["total_active_pct"] / 100, rows["freq_mhz"]
    # 0 mW is what a broken rail reports.
    judged = (fast > 0) & (cpu_power_mw > 0)
    speed = np.minimum(freq_mhz / top_mhz, 1) ** 2
    by_cores, by_cluster = (np.nan_to_num(each * speed * fast) for each in (total, active))
    sample = np.unique(rows["sample"], return_inverse=True)[1]
    by_others = np.bincount(sample, np.fmax(by_cores, by_cluster))[sample] - np.fmax(by_cores, by_cluster)

    too_little_power = (total >= _TELLING) & (cpu_power_mw < total * (_LEAST_MW + _LEAST_AT_TOP_MW * speed))
    powers_down, disagree, cores_higher = rows["down_pct"] >= _SOME_PCT, rows["suspect"], total > active
    in_step = powers_down & (cores > 1) & (100 * active >= _SOME_PCT) & (total >= _IN_STEP * cores * active)
    asleep = in_step & (freq_mhz > 0) & (freq_mhz <= _NEAR_LOWEST * lowest_mhz) & (speed < _SLOW**2)
    needs_the_cores = cpu_power_mw > _MOST_MW + _MOST_AT_TOP_MW * (by_cluster + by_others)
    # Cores' counters are read late once their cluster has powered down: too low then, and too high later.
    cores_high = cores_higher & (powers_down | too_little_power) & ~needs_the_cores
    cores_low = ~cores_higher & (
        (powers_down & (cpu_power_mw >= _USUAL_AT_TOP_MW * by_cluster))
        | ((by_cluster >= _TELLING) & (cpu_power_mw >= _USUAL_AT_TOP_MW * (by_cluster + by_others)))
    )
    verdicts = {
        Wrong.BOTH: judged & ((asleep & ~needs_the_cores) | (too_little_power & ~disagree)),
        Wrong.CORES: judged & disagree & (cores_high | cores_low),
        Wrong.CLUSTER: disagree,
    }
    return np.select(list(verdicts.values()), list(verdicts), Wrong.NOTHING).astype(np.int8)


def residency_warnings(counts: NDArray[Any]) -> list[Notice]:
    """`counts` has the number of rows for each `Wrong`."""
    if counts[Wrong.NOTHING] == counts.sum():
        return []

    def among(wrong: Wrong) -> str:
        return f"In {counts[wrong]:,} of {counts.sum():,} cluster rows"

    kept = "The rows are stored as reported and marked suspect."
    notices = {
        Wrong.CLUSTER: Notice(
            "suspect-clusters",
            f"{among(Wrong.CLUSTER)}, the cluster's residency or frequency contradicts its cores. {kept} "
            "Analyses use the cores' figures.",
        ),
        Wrong.CORES: Notice(
            "suspect-cores",
            f"{among(Wrong.CORES)}, the cores' residency contradicts both their cluster and the power, as "
            f"when their counters arrive late. {kept} Analyses leave those cores out.",
        ),
        Wrong.BOTH: Notice(
            "phantom-residency",
            f"{among(Wrong.BOTH)}, sleeping cores are reported as active, which the power and the cluster's "
            f"time powered down rule out. {kept} Analyses count those cores as asleep.",
        ),
    }
    return [notice for wrong, notice in notices.items() if counts[wrong]]


def without_dead_sensors(samples: Columns) -> Columns:
    """The same columns, with null for each temperature that a running chip cannot have."""
    in_range = {
        name: np.where((samples[name] >= COLDEST_C) & (samples[name] <= HOTTEST_C), samples[name], np.nan)
        for name in TEMPERATURE_COLUMNS
        if name in samples
    }
    if not in_range:
        return samples
    hottest_c = np.fmax.reduce(list(in_range.values()))
    return samples | {
        name: np.where((celsius < _ROOM_C) & (hottest_c - celsius > _WIDEST_GAP_C), np.nan, celsius)
        for name, celsius in in_range.items()
    }
