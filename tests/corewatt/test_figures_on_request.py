"""A report draws the figures that answer a question, and gives the command for each of the others."""

import html
import json
import re
import shlex
import shutil

import pytest

import corewatt
from corewatt.analysis import analyses
from tests.support.simulated import record_trials

PLAN = """
repeats = 3
[[experiment]]
name = "demotion"
[[experiment.load]]
kernel = "float"
seconds = 3
demote = 1
restore = 2
[[experiment]]
name = "throughput"
[[experiment.load]]
kernel = ["float", "int"]
seconds = 1
"""


@pytest.fixture(scope="module")
def two_loads(tmp_path_factory):
    trials = ["float:seconds=1,label=one", "neon:threads=4,seconds=1,label=four"]
    return record_trials(tmp_path_factory.mktemp("loads") / "run.cw", trials, "m1", idle_s=0).path


@pytest.fixture
def only(monkeypatch):
    """Keep to a few analyses, to save time."""
    return lambda *names: monkeypatch.setattr(analyses, "ready_made", lambda: list(names))


def page_in(folder):
    return html.unescape((folder / "index.html").read_text(encoding="utf-8"))


def commands_in(folder):
    """Each one's arguments, by the file that it writes."""
    commands = map(shlex.split, re.findall('<pre class="command">(.*?)</pre>', page_in(folder)))
    return {words[-1]: words[1:] for words in commands}


def figures_in(folder):
    return {path.name for path in folder.glob("figures/*.svg")}


@pytest.mark.usefixtures("undrawn")
def test_each_figure_is_either_drawn_or_has_a_command(two_loads, tmp_path, only):
    only("timeline", "energy")
    few = corewatt.report(two_loads, tmp_path / "few").parent
    every = corewatt.report(two_loads, tmp_path / "every", all_figures=True).parent
    assert figures_in(few) == {"energy.svg", "timeline-overview.svg"}
    assert figures_in(few) | commands_in(few).keys() == figures_in(every)
    assert not commands_in(every)


@pytest.mark.usefixtures("undrawn")
def test_no_mean_over_unlike_loads_is_given_unless_it_is_asked_for(cli, two_loads, tmp_path, only):
    only("timeline", "capacity", "cluster-power", "steps")
    means = [
        "W on average",
        "cores were busy",
        "of the CPU's energy",
        "of their top frequency",
        "active time at",
    ]
    for name, options in {"mixed": [], "asked": ["--all-figures"], "alone": ["--label", "four"]}.items():
        cli("report", two_loads, *options, "-o", name)
    assert not [mean for mean in means if mean in page_in(tmp_path / "mixed")]
    assert {"capacity.svg", "cluster-power.svg", "steps.svg"} <= commands_in(tmp_path / "mixed").keys()
    assert all(mean in page_in(tmp_path / name) for mean in means for name in ("asked", "alone"))


@pytest.mark.usefixtures("undrawn")
def test_each_of_several_logs_has_its_mean_but_they_are_not_averaged_together(captures, tmp_path, only):
    only("timeline", "capacity")
    logs = [captures / f"m4pro-macos26-text-1000ms-{model}.txt" for model in ("resnet18", "tinyvit")]
    page = page_in(corewatt.report(logs, tmp_path).parent)
    assert "W on average" in page and "of their top frequency" not in page


def test_a_command_draws_the_same_figure_of_the_same_selection(cli, two_loads, tmp_path, only):
    only("energy")
    shutil.copytree(two_loads, tmp_path / "-it's $HOME; a.cw")
    options = [
        "--where",
        "threads>=1",
        "--from",
        "0.2",
        "--idle",
        "40mW",
        "--rail",
        "cpu",
        "--size",
        "column",
    ]
    cli("report", "./-it's $HOME; a.cw", *options, "--format", "svg", "-o", "few")
    cli("report", "./-it's $HOME; a.cw", *options, "--format", "svg", "--all-figures", "-o", "every")
    name, command = commands_in(tmp_path / "few").popitem()
    cli(*command)
    assert (tmp_path / name).read_bytes() == (tmp_path / "every/figures" / name).read_bytes()


@pytest.mark.usefixtures("undrawn")
def test_commands_name_one_input_of_several_and_none_of_the_folders_above(two_loads, tmp_path, only):
    only("timeline")
    folder = tmp_path / "private-client"
    shutil.copytree(two_loads, folder / "a.cw")
    record_trials(folder / "b.cw", ["int:seconds=1"], "m1", idle_s=0)
    plain = corewatt.report([folder / "a.cw", folder / "b.cw"], tmp_path / "plain").parent
    matched = corewatt.report(folder / "{name}.cw", tmp_path / "matched", where={"input": ["a.cw", "b.cw"]})
    assert commands_in(plain)["timeline-2-power.svg"][2:-4] == ["b.cw"]
    assert commands_in(matched.parent)["timeline-2-power.svg"][2:-4] == ["{name}.cw", "--where", "input=b.cw"]
    assert "private-client" not in page_in(plain) + page_in(matched.parent)


@pytest.mark.usefixtures("undrawn")
def test_data_that_no_command_can_name_gets_none(two_loads, tmp_path, only):
    only("timeline")
    folder = corewatt.report(corewatt.open(two_loads).select(0, 1), tmp_path).parent
    assert not commands_in(folder) and "--all-figures" in page_in(folder)


@pytest.mark.usefixtures("undrawn")
def test_a_plans_analysis_keeps_to_the_experiment_that_was_made_for_it(cli, tmp_path, only):
    only("demotion")
    (tmp_path / "plan.toml").write_text(PLAN)
    cli("sweep", "plan.toml", "--source", "simulate:m1", "-o", "rec")
    cli("report", "rec", "-o", "out")
    commands = commands_in(tmp_path / "out")
    narrowed = commands["demotion-of-demotion-power.svg"][:-4]
    assert narrowed == ["analyze", "demotion", "rec", "--where", "experiment=demotion"]
    assert json.loads((tmp_path / "out/results.json").read_text()) == [
        json.loads(cli(*narrowed, "--json").stdout)
    ]
    assert figures_in(tmp_path / "out") == {"answer-demotion.svg"} and "demotion.svg" in commands
