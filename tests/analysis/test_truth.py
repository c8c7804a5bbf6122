"""What must be true of anything that corewatt says about any real log."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import corewatt
from corewatt.analysis import studies
from corewatt.analysis.data.cost import read_costs
from corewatt.collector.store.tables import MemoryTables, MixedTables
from tests.support.sound_results import assert_sound

#: These describe a step table or a fit, and are no frequency at which anything ran.
NOT_A_FREQUENCY = re.compile(r"intercept|summed_top|_fall_|_difference|hysteresis|^difference|^published")


def test_idle_power_is_near_the_logs_lowest_level(real_log):
    recording = corewatt.open(real_log)
    samples = recording.samples
    parts = samples[["cpu_power_mw", "gpu_power_mw", "ane_power_mw"]].sum(axis=1, min_count=1)
    power_mw = samples.combined_power_mw.fillna(parts).fillna(samples.package_power_mw)
    costs = read_costs([recording])
    if baseline := costs.baselines[0]:
        assert baseline.power_mw.value <= min(2 * power_mw.rolling(5).median().min() + 25, 1200)
        assert 0 <= costs.table.net_energy_j[0] <= costs.table.energy_j[0]
    else:
        assert costs.table.net_energy_j.isna().all()


def test_every_result_is_possible(real_log):
    recording = corewatt.open(real_log)
    steps = [mhz for cluster in recording.topology for mhz in cluster.steps_mhz] or [0, np.inf]
    for name in studies.names():
        result = studies.find(name)(recording)
        assert_sound(result, draw=False)
        found = result.estimates
        assert (found.basis.dropna() == "within-run").all(), "one log is one run"
        assert not re.search(r"which differ|\b(more|less) (time|energy)", " ".join(result.findings))
        amounts = found[
            found.unit.isin(["mW", "J", "s", "%", "×"]) & ~found.estimate.str.contains("differ|_less_")
        ]
        assert not (amounts[["value", "low"]].astype(float) < 0).any(axis=None), name
        speeds = found[(found.unit == "MHz") & ~found.estimate.str.contains(f"gpu|{NOT_A_FREQUENCY.pattern}")]
        stated = [*speeds[["value", "low", "high"]].astype(float).to_numpy().ravel()]
        if name in ("frequency", "steps", "timeline"):
            stated += map(float, re.findall(r"(\d+) MHz", " ".join(result.findings)))
        assert not [mhz for mhz in stated if mhz < min(steps) - 1 or mhz > max(steps) + 1], name


def test_no_finding_rests_on_a_flagged_figure(real_log):
    """Changing the cores' figures where they are flagged as wrong must change nothing."""
    recording = corewatt.open(real_log)
    clusters, cores = recording.read("clusters"), recording.read("cores")
    flagged = clusters[clusters.wrong.isin(["cores", "both"])]
    if flagged.empty:
        return
    cluster_of = {cpu: cluster.name for cluster in recording.topology for cpu in cluster.cpus}
    keys = set(zip(flagged["sample"], flagged.cluster, strict=True))
    spoilt = [key in keys for key in zip(cores["sample"], cores.cpu.map(cluster_of), strict=True)]
    cores.loc[spoilt, ["active_pct", "freq_mhz"]] = 77.0, 1777.0
    other = MemoryTables()
    with other.create("cores") as sink:
        pq.write_table(pa.Table.from_pandas(cores), sink)
    places = dict.fromkeys(["samples", "clusters", "dvfs", "tasks", "runs"], recording._tables)
    changed = replace(recording, _tables=MixedTables(places | {"cores": other}))
    for name in ("timeline", "capacity", "mobility", "steps", "cluster-power", "phases"):
        assert studies.find(name)(changed).to_dict() == studies.find(name)(recording).to_dict(), name
