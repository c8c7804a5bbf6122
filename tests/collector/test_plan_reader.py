import re
from pathlib import Path

import pytest

from corewatt.collector.experiments.plans.plan import load_plan
from corewatt.collector.experiments.plans.sweep import prepare_sweep
from corewatt.collector.experiments.plans.trials import core_counts, thread_counts
from corewatt.collector.model.errors import UsageError
from corewatt.collector.sources.simulator.machine import simulated_machine

LOAD = '[[experiment]]\n[[experiment.load]]\nkernel = "float"\n'
MANUAL = (Path(__file__).parents[2] / "docs" / "plans.md").read_text(encoding="utf-8")


def written(folder, text, name="plan.toml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("repeat = 3\n" + LOAD, ["`repeat` is not a key", "Did you mean `repeats`", "gap_s"]),
        ("repeats = 0\n" + LOAD, ["`repeats` is 0", "from 1 up"]),
        ('repeats = "3"\n' + LOAD, ["`repeats` is '3'", "whole number"]),
        ("repeats = true\n" + LOAD, ["`repeats` is True"]),
        ('order = "shuffled"\n' + LOAD, ["`order`", '"random" or "listed"']),
        ("gap_s = nan\n" + LOAD, ["`gap_s`", "seconds"]),
        ("wait = 3\n" + LOAD, ["`wait` is 3", "[wait] table"]),
        ("[wait]\nrepeats = 2\n" + LOAD, ["`wait.repeats`", "belongs at the top"]),
        (LOAD + "[[experiment]]\nloads = []", ["`experiment[2].loads`", "Did you mean `load`"]),
        ("[[experiment]]\n", ["`experiment[1].load` is missing"]),
        ('[[experiment]]\nload = ["float"]', ["`experiment[1].load` is 'float'", "tables"]),
        ('[[experiment]]\npower_mode = ["low", "eco"]\nload = {kernel = "int"}', ["'eco'", '"automatic"']),
        ('[[experiment]]\nmin_cores = {big = 1}\nload = {kernel = "int"}', ["min_cores.big", "fast, slow"]),
        ("[[experiment]]\nload = {threads = 2}", ["`experiment[1].load[1]`", "`kernel` is missing"]),
        (LOAD.replace("float", "flaot"), ["`experiment[1].load[1]`", "flaot", "neon"]),
        (LOAD + 'qos = [9, "fast"]', ["`experiment[1].load[1]`", "qos=fast", "background"]),
        (LOAD + "thread = 2", ["'thread'", "threads"]),
        (LOAD + "loops = []", ["`loops` is []"]),
        (LOAD + "loops = [[1]]", ["`loops`", "a list of those"]),
        (LOAD + "threads = 1\nThreads = 2", ["given twice"]),
        (LOAD + 'threads = "many"', ["`experiment[1].load[1].threads`", "fast+1"]),
        (LOAD + 'threads = "1..99999999999"', ["threads", "1,024"]),
        ("", ["nothing would run"]),
        ("repeats: 3", ["not valid TOML", "line 1"]),
        ("a = " + "[" * 5000, ["not valid TOML"]),
        (LOAD.encode("utf-16"), ["UTF-8"]),
        ('include = ["plan.toml"]', ["a second time"]),
        ('include = ["quik"]', ["quik", "quick"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_names_its_key_and_what_is_allowed(tmp_path, text, parts):
    with pytest.raises(UsageError) as caught:
        prepare_sweep(load_plan(written(tmp_path, text)), simulated_machine("m1"))
    assert [part for part in parts if part not in str(caught.value)] == []


def test_line_ends_a_byte_order_mark_and_comments_do_not_change_a_plan(tmp_path):
    clean = load_plan(written(tmp_path, LOAD))
    saved = load_plan(written(tmp_path, ("\ufeff# mine\n\n" + LOAD).replace("\n", "\r\n"), "other.toml"))
    changed = load_plan(written(tmp_path, LOAD + "threads = 2", "third.toml"))
    assert clean.fingerprint == saved.fingerprint != changed.fingerprint


def test_included_files_are_found_beside_the_plan_and_run_first(tmp_path):
    written(tmp_path, LOAD, "part.toml")
    plan = load_plan(written(tmp_path, 'include = ["part.toml", "quick"]\n' + LOAD))
    assert [section.name for section in plan.sections] == ["part", "quick", "plan"]


@pytest.mark.parametrize(
    ("value", "tiers", "counts"),
    [
        (3, [10, 4], [3]),
        ("P+1", [10, 4], [11]),
        (" e ", [10, 4], [4]),
        ("fast", [6, 12], [6]),
        ("fast", [2, 4, 6], [6]),
        ("2*all - 1", [2], [3]),
        ("all/2 .. min(9, fast)", [10, 4], [7, 8, 9]),
        ("fast-3..fast", [2], [1, 2]),
        ("slow", [2], []),
        ("1..slow", [2], []),
    ],
)
def test_thread_counts_follow_the_tiers(value, tiers, counts):
    assert list(thread_counts(value, core_counts(tiers))) == counts


@pytest.mark.parametrize(
    "value", [0, -1, 1.5, True, 1025, "4..2", "1..2..3", "all/0", "2**3", "min(1)", "", "\0"]
)
def test_anything_else_is_not_a_thread_count(value):
    with pytest.raises(UsageError, match=r"(?i)thread count"):
        thread_counts(value, core_counts([10, 4]))


def test_the_manual_s_example_has_the_trials_that_it_claims(tmp_path):
    example = re.search(r"```toml file=mine.toml\n(.*?)```", MANUAL, re.DOTALL)[1]
    sweep = prepare_sweep(load_plan(written(tmp_path, example)), simulated_machine("m4-pro"))
    sizes = [len(step.trial.specs) for step in sweep.steps if step.role == "load"]
    assert (sizes.count(2), sizes.count(1)) == (4 * 5, 5 * 5)
