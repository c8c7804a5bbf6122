import numpy as np
import pandas as pd
import pytest

from corewatt.analysis.analyses.cluster_power import cluster_power
from corewatt.analysis.analyses.cluster_power.split import trial_split
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.collector.model.manifest import Cluster
from tests.support.planted import TOPOLOGY, cluster, planted, samples
from tests.support.simulated import plant, record_trials, truth
from tests.support.sound_results import codes

LOADS = [f"float:threads={count},seconds=1" for count in (1, 4, 10, 12, 14)] + [
    "float:threads=4,qos=9,seconds=1"
]


def log(active, mw_per_core, topology=TOPOLOGY, noise=0.03, report=False, core_steps=True):
    """Each cluster's first core is active for the given shares of the windows, at its top step."""
    count, random = len(active[0]), np.random.default_rng(0)
    power = [np.asarray(each) * mw for each, mw in zip(active, mw_per_core, strict=True)]
    clusters, cores, dvfs = [], [], []
    for each, busy, mw in zip(topology, active, power, strict=True):
        clusters.append(cluster(100 * busy, each.name, each.tier, power_mw=mw if report else np.nan))
        for cpu in each.cpus:
            cores.append(
                pd.DataFrame(
                    {"sample": range(count), "cpu": cpu, "active_pct": 100.0 * busy * (cpu == each.cpus[0])}
                )
            )
            dvfs.append(
                pd.DataFrame(
                    {
                        "sample": range(count),
                        "unit": f"cpu{cpu}" if core_steps else each.name,
                        "freq_mhz": each.steps_mhz[-1],
                        "time_pct": 100.0,
                    }
                )
            )
    tables = {"clusters": pd.concat(clusters), "cores": pd.concat(cores), "dvfs": pd.concat(dvfs)}
    total = sum(power) * (1 + random.normal(0, noise, count))
    shares = [100 * each.sum() / sum(power).sum() for each in power]
    return planted(topology=topology, samples=samples(count, 1.0, cpu_power_mw=total), **tables), shares


@pytest.mark.parametrize(
    "pattern", ["m1-macos11-*av1*", "m1-macos11-*geekbench*", "m1-macos12-*fixture*", "m1-macos12-*gemm*"]
)
def test_the_estimate_is_within_five_points_on_real_m1_logs(captures, pattern):
    (path,) = captures.glob(pattern)
    reported, estimated = (cluster_power(path, estimate=hidden)["E"] for hidden in (False, True))
    assert (reported.details["source"], estimated.details["source"]) == ("reported", "estimated")
    share, found = reported.estimates["share_pct"].value, estimated.estimates["share_pct"]
    assert found.value == pytest.approx(share, abs=5)
    assert found.low < share < found.high


@pytest.mark.parametrize("e_mw", [30, 110, 1500])
def test_planted_shares_are_recovered_far_from_the_prior(tmp_path, e_mw):
    chip = plant(kernels={"float": {"e_mw": e_mw}}, idle_mw=0)
    recording = record_trials(tmp_path / "a.cw", LOADS, chip, idle_s=0)
    truths = [truth(load, chip) for load in LOADS]
    expected = 100 * sum(each.clusters[0].energy_j for each in truths) / sum(each.energy_j for each in truths)
    result = cluster_power(recording)
    found = result["E"].estimates["share_pct"]
    assert found.value == pytest.approx(expected, abs=2.5)
    assert found.low < expected < found.high
    assert codes(result) == ["estimated"]

    data = Dataset([recording])
    split, trials = trial_split(data[0]), data.trials
    assert split.estimates(trials[1:2])["P_share_pct"].value > 97
    assert split.estimates(trials[-1:])["E_energy_j"].value == pytest.approx(truths[-1].energy_j, rel=0.15)


def test_reported_power_is_used_as_it_is_and_ignored_on_request():
    active = np.random.default_rng(1).random((2, 80))
    recording, (e_share, _) = log(active, [500, 2000], report=True)
    reported = cluster_power(recording)
    assert reported["E"].estimates["energy_j"].value == pytest.approx(0.5 * active[0].sum())
    assert (reported["E"].estimates["share_pct"].value, reported.warnings) == (pytest.approx(e_share), [])
    assert [len(chart.figure().axes) for chart in reported.charts] == [1, 1]
    hidden = cluster_power(log(active, [500, 2000])[0])
    assert cluster_power(recording, estimate=True)["E"].estimates == hidden["E"].estimates


def test_clusters_that_are_always_busy_together_cannot_be_separated():
    busy = np.random.default_rng(2).random(200)
    assert "clusters-inseparable" in codes(cluster_power(log([busy, busy], [500, 2000])[0]))


def test_one_window_says_that_it_rests_on_the_prior():
    result = cluster_power(log(np.ones((2, 1)), [500, 2000])[0])
    assert codes(result) == ["estimated", "clusters-inseparable", "clusters-inseparable"]


def test_three_kinds_of_core_are_split():
    topology = [
        Cluster("E", 2, (0,), (2000.0,)),
        Cluster("P", 1, (1,), (3000.0,)),
        Cluster("S", 0, (2,), (4000.0,)),
    ]
    recording, shares = log(np.random.default_rng(3).random((3, 200)), [600, 900, 3000], topology)
    found = {group.group: group.estimates["share_pct"].value for group in cluster_power(recording).results}
    assert found == pytest.approx(dict(zip("EPS", shares, strict=True)), abs=2)


def test_a_kind_that_never_ran_gets_no_energy():
    busy = np.random.default_rng(4).random(50)
    result = cluster_power(log([busy, 0 * busy], [500, 2000])[0])
    assert result["E"].estimates["share_pct"].value == pytest.approx(100)


def test_one_kind_of_core_has_nothing_to_split():
    assert codes(cluster_power(log(np.ones((1, 20)), [500], TOPOLOGY[1:])[0])) == ["missing-data"]


def test_an_input_needs_the_steps_of_its_cores_unless_its_clusters_report_power():
    active = np.random.default_rng(5).random((2, 20))
    lacking, reporting = (
        log(active, [500, 2000], report=report, core_steps=False)[0] for report in (False, True)
    )
    (warning,) = cluster_power(lacking).warnings
    assert "has no power for each cluster, nor each core's time at each frequency step" in warning.message
    assert cluster_power(reporting)["E"].details["source"] == "reported"
