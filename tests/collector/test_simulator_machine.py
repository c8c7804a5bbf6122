"""What the simulated machine emits, read by plistlib and by the real parser."""

import plistlib
from itertools import pairwise
from random import Random

import numpy as np
import pytest
import scipy

import corewatt
from corewatt.collector.model.errors import UsageError
from corewatt.collector.sources.simulator.chip import chip_names
from corewatt.collector.sources.simulator.machine import simulated_machine
from corewatt.collector.sources.simulator.scheduler import Trial
from corewatt.collector.store import raw
from tests.support.simulated import NOISELESS, plant, record_trials, specs_of, truth


class Tape:
    def __init__(self, trials, chip="m4-pro", seed=0, interval_s=0.1):
        self.documents, self.arrivals, self.runs = [], [], []
        machine = simulated_machine(chip, seed)
        machine.start(self, interval_s)
        for trial in trials:
            self.runs += machine.run(specs_of(trial))
            machine.wait(3 * interval_s)
        machine.stop()

    def feed(self, data, sample_began):
        self.documents.append(data)
        self.arrivals.append(sample_began.uptime_ns)

    def samples(self):
        return [plistlib.loads(each) for each in b"".join(self.documents).split(b"\0")]


def runs_without_telemetry(trial, chip="m4-pro", repeats=1):
    machine = simulated_machine(chip)
    return [machine.run(specs_of(trial))[0] for _ in range(repeats)]


def active(unit):
    return 1 - unit["idle_ratio"] - unit.get("down_ratio", 0)


def test_a_seed_fixes_every_byte():
    first, again, other = (Tape(["compress:threads=2,seconds=1"], seed=seed) for seed in (1, 1, 2))
    assert (first.documents, first.runs) == (again.documents, again.runs)
    assert first.documents != other.documents


@pytest.mark.parametrize("chip", chip_names())
def test_every_sample_is_a_labelled_plist_whose_figures_agree(chip):
    for sample in Tape(
        [["compress:threads=3,seconds=0.6", "int:qos=9,duty=0.5,seconds=0.4", "gpu:seconds=0.3"]], chip
    ).samples():
        processor = sample["processor"]
        assert sample["kern_bootargs"] == "corewatt-simulated"
        assert processor["cpu_power"] == pytest.approx(
            processor["cpu_energy"] * 1e9 / sample["elapsed_ns"], 1e-5
        )
        assert processor["combined_power"] == pytest.approx(
            processor["cpu_power"] + processor["gpu_power"], 1e-4
        )
        for unit in (each for cluster in processor["clusters"] for each in (cluster, *cluster["cpus"])):
            assert sum(step["used_ratio"] for step in unit["dvfm_states"]) == pytest.approx(
                active(unit), abs=1e-5
            )
            cycles = sum(step["used_ratio"] * step["freq"] for step in unit["dvfm_states"])
            assert cycles == pytest.approx(unit["freq_hz"] / 1e6 * active(unit), abs=0.05)


def test_windows_last_about_107_ms_and_arrive_as_they_end():
    tape = Tape(["float:seconds=2"])
    elapsed = [sample["elapsed_ns"] for sample in tape.samples()]
    assert 106e6 <= min(elapsed) < max(elapsed) <= 108e6
    assert np.diff(tape.arrivals).tolist() == elapsed[1:]


def test_an_unused_p_cluster_is_down_at_0_mhz():
    clusters = Tape(["float:threads=3"], plant(**NOISELESS, cluster_dwell_s=np.inf)).samples()[5][
        "processor"
    ]["clusters"]
    assert [(each["freq_hz"], each["down_ratio"]) for each in clusters[1:]] == [(3924e6, 0), (0, 1)]


def test_without_noise_the_windows_hold_exactly_the_predicted_energy():
    chip, trial = (
        plant(**NOISELESS),
        ["float:threads=12,loops=2e8", "neon:qos=9,start=0.3,seconds=1", "gpu:seconds=1"],
    )
    samples = Tape([trial], chip).samples()
    net_j = (
        sum((each["processor"]["combined_power"] - chip.idle_mw) * each["elapsed_ns"] for each in samples)
        / 1e12
    )
    assert net_j == pytest.approx(truth(trial, chip).net_energy_j, rel=1e-5)


def test_power_noise_has_the_planted_size_and_correlation():
    chip = plant("m1", **NOISELESS | {"power_noise": 0.05}, correlation=0.8)
    documents = Tape(["float:threads=4,seconds=330"], chip).documents[2:-5]
    power = np.array([float(each.split(b"cpu_power</key>\n<real>")[1].split(b"<")[0]) for each in documents])
    assert power.mean() == pytest.approx(truth("float:threads=4", chip).peak_power_mw, rel=0.01)
    assert power.std() / power.mean() == pytest.approx(0.05, rel=0.1)
    assert np.corrcoef(power[1:], power[:-1])[0, 1] == pytest.approx(0.8, abs=0.04)


def test_spikes_have_the_planted_share_and_size_and_keep_the_mean(tmp_path):
    chip = plant("m1", **NOISELESS, idle_mw=0, spike_share=0.2, spike_size=0.5)
    recording = record_trials(tmp_path / "rec", ["float:seconds=150"], chip, idle_s=0, gap_s=0)
    power = recording.samples.cpu_power_mw.iloc[2:-2]
    rise = power / power.median() - 1
    assert (rise > 1e-3).mean() == pytest.approx(0.2, abs=0.03)
    assert rise[rise > 1e-3].mean() == pytest.approx(0.5, rel=0.15)
    assert power.mean() == pytest.approx(truth("float", chip).peak_power_mw, rel=0.02)


def test_skewed_drift_has_the_planted_spread_and_skew_and_keeps_the_mean():
    chip = plant("m1", power_drift=0.14, power_drift_skew=3)
    specs, random = specs_of("float:seconds=1"), Random(0)
    power = np.array([sum(next(iter(Trial(chip, specs, "automatic", random))).point.mw) for _ in range(3000)])
    assert power.mean() == pytest.approx(truth(specs, chip).peak_power_mw - chip.idle_mw, rel=0.01)
    assert power.std() / power.mean() == pytest.approx(0.14, rel=0.1)
    assert scipy.stats.skew(power) == pytest.approx(3, rel=0.2)


def test_a_skew_that_could_make_power_negative_is_refused():
    with pytest.raises(UsageError, match="twice power_drift"):
        plant(power_drift=0.5, power_drift_skew=0.5)


def test_runs_drift_about_the_truth():
    chip = plant(**NOISELESS | {"speed_drift": 0.04})
    loops = np.array([run.loops for run in runs_without_telemetry("float:seconds=0.2", chip, 400)])
    assert loops.mean() == pytest.approx(truth("float:seconds=0.2", chip).loads[0].loops, rel=0.006)
    assert loops.std() / loops.mean() == pytest.approx(0.04, rel=0.15)


def test_compression_varies_in_residency_from_window_to_window():
    samples = Tape(["compress:seconds=5"]).samples()[2:-4]
    totals = [
        sum(active(cpu) for each in s["processor"]["clusters"][1:] for cpu in each["cpus"]) for s in samples
    ]
    assert 0.99 < min(totals) < 1.7 and 3.3 < max(totals) < 4.01


@pytest.mark.parametrize(
    ("load", "core_s", "cluster_s"),
    [("threads=3", 0.3, 1.35), ("threads=1", 0.3, 4.15), ("qos=9", 0.1, None), ("threads=7", 0.3, None)],
)
def test_threads_move_at_the_published_pace(load, core_s, cluster_s):
    (run,) = runs_without_telemetry(f"float:seconds=300,{load}")
    cpus = [cpu for _, cpu in run.threads[0].stays]
    moves = sum((a + 1) // 5 != (b + 1) // 5 for a, b in pairwise(cpus))
    assert 300 / len(cpus) == pytest.approx(core_s, rel=0.06)
    assert moves == (pytest.approx(300 / cluster_s, rel=0.08) if cluster_s else 0)


def test_spilt_threads_and_those_of_older_chips_stay_put():
    (spilling,), (older,) = (
        runs_without_telemetry("float:threads=11,loops=5e8"),
        runs_without_telemetry("float:threads=2", "m1-pro"),
    )
    assert [len(thread.stays) for thread in (spilling.threads[-1], *older.threads)] == [1, 1, 1]
    assert spilling.threads[-1].stays[0][1] < 4


def test_throttling_raises_thermal_pressure():
    samples = Tape(["float:seconds=2"], plant(throttle_after_s=1)).samples()
    assert [samples[place]["thermal_pressure"] for place in (5, 15, -1)] == ["Nominal", "Heavy", "Nominal"]


def test_a_power_mode_is_restored_and_an_unknown_one_refused():
    machine = simulated_machine("M4 Pro")
    with machine.power_mode("low"):
        assert machine.describe().power_mode == "low"
    assert machine.describe().power_mode == "automatic"
    with pytest.raises(UsageError, match="low, automatic, high"), machine.power_mode("turbo"):
        pass


def test_the_real_parser_reads_it_and_a_raw_log_stays_labelled(tmp_path):
    recording = record_trials(tmp_path / "a.cw", ["float:threads=3,seconds=1"], plant(**NOISELESS))
    assert [(each.name, each.tier, len(each.cpus)) for each in recording.topology] == [
        ("E", 1, 4),
        ("P0", 0, 5),
        ("P1", 0, 5),
    ]
    during = recording.clusters.query("kernel == 'float' and tier == 0 and total_active_pct > 299")
    assert len(during) >= 7 and set(during.freq_mhz) == {3924}
    (tmp_path / "log").write_bytes(b"".join(raw.read_stream(raw.stream_path(recording.path, 0))))
    assert recording.simulated and corewatt.open(tmp_path / "log").simulated
