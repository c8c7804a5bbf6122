import shutil

import pytest

import corewatt
from corewatt.collector.experiments import plans
from corewatt.collector.experiments.plans import builtin_names, plan
from corewatt.collector.experiments.plans.plan import load_plan
from corewatt.collector.experiments.plans.sweep import prepare_sweep, run_sweep
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.sources.simulator.machine import simulated_machine
from tests.support.simulated import plant

SMALL = """repeats = 2
warmup = 1
baseline_s = 0.5
gap_s = 0.4
[[experiment]]
name = "small"
load = {kernel = "float", threads = "1..4", seconds = 0.5}
"""


@pytest.fixture
def plan_of(tmp_path):
    def read(text):
        (tmp_path / "plan.toml").write_text(text)
        return load_plan(tmp_path / "plan.toml")

    return read


def finished(path):
    runs = corewatt.open(path).runs
    done = runs[(runs.role == "load") & ~runs.interrupted]
    return list(zip(done.repeat, done.threads, strict=True))


def cut_in_run(machine, number):
    """Make that run end as a native one does at Ctrl-C."""
    whole, calls = machine.run, iter(range(number))

    def run(specs):
        results = whole(specs)
        if next(calls, None) is not None:
            return results
        results[0].interrupted = True
        interruption = KeyboardInterrupt()
        interruption.results = results
        raise interruption

    machine.run = run
    return machine


def test_quick_takes_about_a_minute_as_foretold(tmp_path):
    sweep, seen = prepare_sweep(load_plan("quick"), simulated_machine("m4-pro")), []
    sweep.run(tmp_path / "quick", progress=seen.append)
    recording = corewatt.open(tmp_path / "quick")
    assert sorted(finished(recording.path)) == [(0, threads) for threads in range(1, 15)]
    assert recording.runs.role.iloc[[0, -1]].tolist() == ["idle", "idle"]
    assert set(recording.runs.experiment) == {"quick"}
    assert 45 < recording.duration_s < 75
    assert sweep.expected_s == pytest.approx(recording.duration_s, rel=0.1)
    assert [each.done for each in seen] == list(range(16))


@pytest.mark.parametrize("chip", ["m4-pro", "m1", "m1-pro", "m3-pro"])
def test_the_simulator_accepts_the_whole_study(chip):
    sweep = prepare_sweep(load_plan("full"), simulated_machine(chip), change_power_mode=True)
    assert {step.trial.experiment for step in sweep.steps} == set(builtin_names()) - {
        "quick",
        "full",
        "memory",
    }


def test_a_resumed_sweep_ends_with_the_trials_and_order_of_an_unbroken_one(tmp_path, plan_of):
    plan, path = plan_of(SMALL), tmp_path / "cut"
    run_sweep(plan, tmp_path / "whole", simulated_machine("m1"), seed=7)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(plan, path, cut_in_run(simulated_machine("m1"), 4), seed=7, interval_s=0.05)
    assert (corewatt.open(path).status, len(finished(path))) == ("interrupted", 3)
    run_sweep(plan_of("# A comment.\n" + SMALL), path, simulated_machine("m1"), resume=True)
    recording = corewatt.open(path)
    assert finished(path) == finished(tmp_path / "whole")
    assert (recording.status, recording.runs.interrupted.sum()) == ("complete", 1)
    assert recording.runs.query("role == 'warmup'").segment.tolist() == [0, 1]
    assert recording.samples.elapsed_s.max() < 0.08


@pytest.mark.parametrize("name", ["small", "whole"])
def test_a_sweep_resumes_with_the_builtin_plan_that_it_began_with(tmp_path, monkeypatch, name):
    for module in (plans, plan):
        monkeypatch.setattr(module, "BUILTIN_FOLDER", tmp_path)
    (tmp_path / "whole.toml").write_text('include = ["small"]')
    (tmp_path / "small.toml").write_text(SMALL)
    begun_with, path = load_plan(name), tmp_path / "cut"
    order = [step.trial for step in prepare_sweep(begun_with, simulated_machine("m1")).steps]
    with pytest.raises(KeyboardInterrupt):
        run_sweep(begun_with, path, cut_in_run(simulated_machine("m1"), 3))
    (tmp_path / "small.toml").write_text(SMALL.replace("1..4", "1..6"))
    with pytest.raises(KeyboardInterrupt):
        run_sweep(load_plan(name), path, cut_in_run(simulated_machine("m1"), 3), resume=True)
    run_sweep(load_plan(name), path, simulated_machine("m1"), resume=True)
    assert finished(path) == list(dict.fromkeys((each.repeat, each.specs[0].threads) for each in order))


def test_a_trial_whose_last_window_was_lost_to_a_kill_is_run_again(tmp_path, plan_of):
    plan, path = plan_of(SMALL.replace("gap_s = 0.4", "gap_s = 0")), tmp_path / "killed"

    def kill_after_the_first_trial(progress):
        if progress.done == 3:
            shutil.copytree(tmp_path / "whole", path)

    run_sweep(plan, tmp_path / "whole", simulated_machine("m1"), progress=kill_after_the_first_trial)
    assert corewatt.open(path).runs.query("role == 'load'").interrupted.tolist() == [True]
    run_sweep(plan, path, simulated_machine("m1"), resume=True)
    assert finished(path) == finished(tmp_path / "whole")


def test_resuming_a_finished_sweep_changes_nothing(tmp_path, plan_of):
    path = tmp_path / "done"
    run_sweep(plan_of(SMALL), path, simulated_machine("m1"))
    before = (path / "events.jsonl").read_bytes()
    run_sweep(plan_of(SMALL), path, simulated_machine("m1"), resume=True)
    assert (path / "events.jsonl").read_bytes() == before


def test_resume_refuses_another_plan_seed_machine_or_power_mode(tmp_path, plan_of):
    plan, path, machine = plan_of(SMALL), tmp_path / "rec", simulated_machine("m1")
    with pytest.raises(CorewattError, match="nothing to resume"):
        run_sweep(plan, path, machine, resume=True)
    run_sweep(plan, path, machine)
    with pytest.raises(CorewattError, match="earlier version"):
        run_sweep(plan_of(SMALL.replace("1..4", "1..5")), path, machine, resume=True)
    with pytest.raises(CorewattError, match="seed 0"):
        run_sweep(plan, path, machine, resume=True, seed=1)
    with pytest.raises(CorewattError, match="simulate:m1, and now it is simulate:m4-pro"):
        run_sweep(plan, path, simulated_machine("m4-pro"), resume=True)
    with machine.power_mode("low"), pytest.raises(CorewattError, match="power mode automatic"):
        run_sweep(plan, path, machine, resume=True)


def test_runs_carry_their_power_mode_and_it_is_restored_after_an_interruption(tmp_path, plan_of):
    plan = plan_of('order = "listed"\n' + SMALL + 'power_mode = ["automatic", "low"]')
    machine = cut_in_run(simulated_machine("m4-pro"), 6)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(plan, tmp_path / "rec", machine)
    runs = corewatt.open(tmp_path / "rec").runs
    assert runs[runs.role == "load"].power_mode.tolist() == ["automatic"] * 4 + ["low"] * 2
    assert runs[runs.role == "idle"].power_mode.tolist() == ["automatic", "low"]
    assert machine.describe().power_mode == "automatic"


def test_a_trial_waits_until_the_last_one_has_died_away(tmp_path, plan_of):
    plan = plan_of(SMALL.replace("gap_s = 0.4", "gap_s = 0") + "[wait]")
    assert run_sweep(plan, tmp_path / "rec", simulated_machine("m1")).warnings == []
    runs = corewatt.open(tmp_path / "rec").runs
    rests = (runs.start_s.shift(-1) - runs.end_s)[runs.role == "load"]
    assert rests.between(0.45, 1.6).all()


def test_a_machine_that_never_goes_quiet_costs_three_time_limits_and_one_warning(tmp_path, plan_of):
    plan = plan_of(SMALL + "[wait]\ntimeout_s = 4")
    [warning] = run_sweep(plan, tmp_path / "rec", simulated_machine(plant("m1", idle_mw=900))).warnings
    assert warning.code == "not-quiet"
    assert warning.message.startswith("11 of")
    runs = corewatt.open(tmp_path / "rec").runs
    assert (runs.start_s.shift(-1) - runs.end_s > 3.9).sum() == 3


@pytest.mark.parametrize(("cool", "codes"), [("true", ["thermal-pressure"]), ("false", [])])
def test_a_trial_that_starts_hot_is_reported(tmp_path, plan_of, cool, codes):
    text = SMALL.replace("gap_s = 0.4", "gap_s = 0") + f"[wait]\ncool = {cool}\npower_mw = 1e6\ntimeout_s = 0"
    manifest = run_sweep(plan_of(text), tmp_path / "rec", simulated_machine(plant(throttle_after_s=0.1)))
    assert [
        each.code for each in manifest.warnings if each.code in ("not-quiet", "thermal-pressure")
    ] == codes
