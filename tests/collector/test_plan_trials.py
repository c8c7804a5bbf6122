import pytest

from corewatt.collector.experiments.plans import builtin_names, trials
from corewatt.collector.experiments.plans.plan import load_plan
from corewatt.collector.experiments.plans.sweep import prepare_sweep
from corewatt.collector.model.errors import CorewattError, UsageError


class Paper:
    """A machine that can be planned for, but not run."""

    source = "powermetrics"

    def __init__(self, tiers=(10, 4), lacks=(), modes=("low", "automatic", "high")):
        self.cores_by_tier, self.power_modes, self._lacks = lambda: tiers, lambda: modes, lacks

    def check(self, specs):
        if specs[0].kernel in self._lacks:
            raise CorewattError(f"{specs[0].kernel} is unavailable.")


@pytest.fixture
def prepared(tmp_path):
    def prepare(text, machine=None, **options):
        (tmp_path / "plan.toml").write_text(text)
        return prepare_sweep(load_plan(tmp_path / "plan.toml"), machine or Paper(), **options)

    return prepare


def loads(sweep):
    return [step for step in sweep.steps if step.role == "load"]


def specs(sweep):
    return [spec for step in loads(sweep) for spec in step.trial.specs]


def test_lists_multiply_and_baselines_surround_each_round(prepared):
    sweep = prepared(
        'repeats = 2\norder = "listed"\nwarmup = 1\n[[experiment]]\n'
        'load = {kernel = ["int", "neon"], threads = [1, "P+1"], seconds = 1}'
    )
    one_round = [f"{kernel}:threads={n},qos=33,seconds=1" for kernel in ("int", "neon") for n in (1, 11)]
    idle = "idle baseline"
    assert [step.description for step in sweep.steps] == [
        one_round[0],
        idle,
        *one_round,
        idle,
        *one_round,
        idle,
    ]
    assert sweep.steps[0].role == "warmup"
    assert [step.trial.repeat for step in loads(sweep)] == [0] * 4 + [1] * 4
    assert sweep.expected_s == 9 * (1 + 1) + 3 * 2


def test_a_seed_fixes_the_order_and_each_round_holds_every_trial(prepared):
    def order(**options):
        text = 'repeats = 2\nseed = 5\n[[experiment]]\nload = {kernel = "int", threads = "1..all"}'
        return [spec.threads for spec in specs(prepared(text, **options))]

    first = order()
    assert first == order(seed=5) != order(seed=6)
    assert first[:14] != first[14:]
    assert sorted(first[:14]) == sorted(first[14:]) == list(range(1, 15))


def test_alone_adds_each_load_by_itself_without_its_delay(prepared):
    sweep = prepared(
        '[[experiment]]\nalone = true\nload = [{kernel = "int"}, {kernel = "neon", start = 1.5}]'
    )
    found = {tuple((spec.kernel, spec.start_s) for spec in step.trial.specs) for step in loads(sweep)}
    assert found == {(("int", 0),), (("neon", 0),), (("int", 0), ("neon", 1.5))}


def test_counts_that_coincide_make_one_trial_and_impossible_ones_are_reported(prepared):
    sweep = prepared('[[experiment]]\nload = {kernel = "int", threads = ["fast", "all", "slow"]}', Paper([2]))
    assert [spec.threads for spec in specs(sweep)] == [2]
    assert ['threads = "slow"' in notice.message for notice in sweep.notices] == [True]


def test_an_unavailable_kernel_is_refused_unless_the_plan_lets_it_be_left_out(prepared):
    text, machine = '[[experiment]]\nload = {kernel = ["int", "gpu"]}', Paper(lacks=["gpu"])
    with pytest.raises(CorewattError, match=r"gpu is unavailable.*skip_unavailable"):
        prepared(text, machine)
    sweep = prepared("skip_unavailable = true\n" + text, machine)
    assert [spec.kernel for spec in specs(sweep)] == ["int"]
    assert "gpu is unavailable" in sweep.notices[0].message


@pytest.mark.parametrize("top", ["repeats = 100001", "warmup = 100000", f"repeats = {10**18}"])
def test_too_many_runs_are_refused_before_any_is_made(prepared, monkeypatch, top):
    monkeypatch.delattr(trials, "make_spec")
    with pytest.raises(UsageError, match="limit is 100,000"):
        prepared(top + '\n[[experiment]]\nload = {kernel = "int"}')
    with pytest.raises(UsageError, match="limit is 100,000"):
        prepared("[[experiment]]\n" + '[[experiment.load]]\nkernel = "int"\nthreads = "1..1024"\n' * 9)


def test_loads_that_differ_only_in_size_cost_one_check(prepared):
    machine, checks = Paper(), []
    machine.check = checks.append
    prepared(
        '[[experiment]]\nload = {kernel = ["int", "neon"], threads = "1..50", seconds = [1, 2]}', machine
    )
    assert [len(checked) for checked in checks] == [100, 100]


def test_a_plan_at_the_limit_is_accepted(prepared, monkeypatch):
    monkeypatch.setattr(trials, "MAX_RUNS", 6)
    assert (
        len(specs(prepared('repeats = 3\n[[experiment]]\nload = [{kernel = "int"}, {kernel = "neon"}]'))) == 6
    )


@pytest.mark.parametrize("tiers", [(4, 4), (8, 2), (10, 4), (24, 8), (6, 12), (2, 4, 6)])
@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_plan_fits_every_apple_topology_whole(name, tiers):
    sweep = prepare_sweep(load_plan(name), Paper(tiers), change_power_mode=True)
    assert loads(sweep)
    assert sweep.notices == []
    assert None not in [step.seconds for step in sweep.steps]


def test_full_on_two_equal_cores_says_what_it_leaves_out():
    sweep = prepare_sweep(load_plan("full"), Paper([2], lacks=["vdsp-mmul"], modes=[]))
    said = " ".join(notice.message for notice in sweep.notices)
    assert all(word in said for word in ["e-core-boost", "vdsp-mmul", "power-modes"])
    assert max(spec.threads for spec in specs(sweep)) == 2
    with pytest.raises(CorewattError, match=r"Nothing in the plan e-core-boost.*slow = 2"):
        prepare_sweep(load_plan("e-core-boost"), Paper([2]))


def test_full_includes_every_other_plan_but_quick_and_memory():
    assert {section.name for section in load_plan("full").sections} == set(builtin_names()) - {
        "quick",
        "memory",
    }


def test_the_power_mode_changes_only_when_asked():
    def modes(name, machine=None, **options):
        sweep = prepare_sweep(load_plan(name), machine or Paper(), **options)
        return {step.trial.power_mode for step in sweep.steps} - {None}

    assert [name for name in builtin_names() if modes(name)] == ["power-modes"]
    assert modes("full", change_power_mode=True) == {"low", "automatic", "high"}
    assert modes("power-modes", Paper(modes=["low", "automatic"])) == {"low", "automatic"}
