import numpy as np
import pytest

from corewatt import analyze
from corewatt.analysis.dataset.cost import read_costs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.collector.model.errors import Notice
from tests.support.planted import planted, runs, share, square_waves


def trial_energy(recording):
    return read_costs(Dataset([recording]))


@pytest.mark.parametrize("elapsed_s", [0.107, 1.009, 5.02])
def test_energy_is_exact_wherever_the_edges_fall(elapsed_s):
    spans = [(10.3 * elapsed_s, 38.6 * elapsed_s), (50.2 * elapsed_s, 50.7 * elapsed_s)]
    energy = trial_energy(planted(**square_waves(*spans, elapsed_s=elapsed_s)))
    seconds = np.array([28.3, 0.5]) * elapsed_s
    assert energy.baselines[0].source == "quiet samples"
    assert energy.table.energy_j.tolist() == pytest.approx(5.2 * seconds)
    assert energy.table.net_energy_j.tolist() == pytest.approx(5.0 * seconds)
    assert energy.caveats(energy.table) == []


def test_idle_runs_are_preferred_to_quiet_windows():
    tables = square_waves((1, 3))
    tables["samples"].loc[60:, "cpu_power_mw"] = 90.0
    tables["runs"] = runs({"start_s": 1, "end_s": 3}, {"start_s": 7, "end_s": 9, "role": "idle"})
    baseline = trial_energy(planted(**tables)).baselines[0]
    assert (baseline.source, baseline.power_mw.value) == ("idle runs", pytest.approx(90))


def test_back_to_back_runs_do_not_both_get_the_window_they_share():
    energy = trial_energy(planted(**square_waves((1, 3.05), (3.05, 5))))
    assert energy.table.energy_j.tolist() == pytest.approx([5.2 * 2.05, 5.2 * 1.95])
    assert [each.code for each in energy.caveats(energy.table)] == ["shared-window"]


def test_loads_started_together_are_one_trial():
    tables = square_waves((1, 4))
    tables["runs"] = runs({"start_s": 1, "end_s": 3}, {"start_s": 2, "end_s": 4, "trial": 0, "label": "more"})
    (trial,) = trial_energy(planted(**tables)).table.itertuples()
    assert (trial.label, trial.threads, trial.net_energy_j) == ("work + more", 2, pytest.approx(15))


@pytest.mark.parametrize(("role", "expected_j"), [("load", np.nan), ("mark", 5.2 * 4)])
def test_nothing_is_integrated_over_a_gap(role, expected_j):
    tables = square_waves((1, 5))
    tables["samples"].loc[30:, ["start_s", "segment"]] += [600, 1]
    tables["runs"] = runs({"start_s": 1, "end_s": 605, "role": role})
    energy = trial_energy(planted(**tables))
    assert energy.table.energy_j[0] == pytest.approx(expected_j, nan_ok=True)
    assert [each.code for each in energy.caveats(energy.table)] == [
        "energy-gap" if role == "load" else "damaged-run"
    ]


@pytest.mark.parametrize("code", ["zero-power", "no-power"])
def test_missing_or_unsound_power_is_a_reason_and_never_zero_joules(code):
    tables = square_waves((1, 3))
    if code == "no-power":
        del tables["samples"]["cpu_power_mw"]
    energy = trial_energy(planted([Notice(code, "Planted.")], **tables))
    assert list(energy.estimates(energy.table)) == ["seconds"]
    assert [each.code for each in energy.caveats(energy.table)] == [code]


def test_runs_without_any_window_still_have_their_times():
    energy = trial_energy(planted(runs=runs({"start_s": 1, "end_s": 3})))
    assert {name: each.value for name, each in energy.estimates(energy.table).items()} == {"seconds": 2}


def test_the_gpu_counts_and_package_power_serves_only_alone():
    tables = square_waves((1, 3))
    both = tables["samples"].assign(gpu_power_mw=1000.0, package_power_mw=9e4)
    package = tables["samples"].rename(columns={"cpu_power_mw": "package_power_mw"})
    found = [
        trial_energy(planted(**{**tables, "samples": each})).table.energy_j[0] for each in (both, package)
    ]
    assert found == pytest.approx([12.4, 10.4])


def test_a_machine_that_is_never_idle_has_gross_energy_only():
    tables = square_waves((0, 10.7))
    energy = trial_energy(planted(**tables))
    assert "net_energy_j" not in energy.estimates(energy.table)
    assert energy.table.energy_j[0] == pytest.approx(5.2 * 10.7)
    assert [each.code for each in energy.caveats(energy.table)] == ["no-idle-baseline"]


def test_an_uncertain_baseline_widens_net_energy_even_when_repeats_agree():
    tables = square_waves((1, 2), (3, 4), (5, 6), count=200)
    windows = tables["samples"]
    windows["cpu_power_mw"] += 150 * (share(windows, 10, 15) - share(windows, 15, 20))
    energy = trial_energy(planted(**tables))
    means = energy.estimates(energy.table)
    gross_width, net_width = (means[key].high - means[key].low for key in ("energy_j", "net_energy_j"))
    assert net_width > 0.1 > 10 * gross_width


def test_a_load_within_a_mark_that_has_the_factor_is_not_said_to_be_left_out():
    mark = {"start_s": 0.9, "end_s": 5, "role": "mark", "details": '{"factors": {"items": 100}}'}
    within, apart = {"start_s": 1, "end_s": 3}, {"start_s": 6, "end_s": 8}
    for loads, warned in [([within], False), ([within, apart], True)]:
        recording = planted(**square_waves((1, 3), (6, 8)) | {"runs": runs(mark, *loads)})
        codes = [warning.code for warning in analyze.energy(recording, by="items").warnings]
        assert ("no-such-factor" in codes) == warned
