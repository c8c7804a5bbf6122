import json

import pytest


def test_predict_prints_placement_frequency_time_power_energy_and_the_basis_of_each_input(cli):
    shown = " ".join(cli("predict", "--chip", "m4-pro", "float:threads=12,loops=5e8").stdout.split())
    for expected in [
        "SIMULATED",
        "10 at 3852 MHz 2 at 2592 MHz",
        "Time: 3.86 s",
        "mW at most",
        "J net of idle",
    ]:
        assert expected in shown
    for expected in ["kernels.float.p_mw 1300 published", "idle_mw 25 assumed", "Howard Oakley"]:
        assert expected in shown


def test_predict_as_json_is_labelled_and_lists_only_the_figures_used(cli):
    found = json.loads(cli("predict", "--chip", "m3-pro", "--json", "float:loops=1e9").stdout)
    assert (found["simulated"], found["seconds"]) == (True, pytest.approx(6.04, abs=0.01))
    basis = {each["name"]: each["basis"] for each in found["figures"]}
    assert (basis["kernels.float.p_cycles"], basis["p_cluster_mw"]) == ("published", "assumed")
    assert not {"kernels.float.e_mw", "gpu_mw", "low_power_mhz"} & set(basis)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [(["--chip", "m9", "float"], "m1, m1-pro, m3-pro, m4-pro"), (["command:run=ls"], "real commands")],
)
def test_predict_names_what_it_cannot_model(cli, arguments, remedy):
    assert remedy in cli("predict", *arguments, status=2).stderr
