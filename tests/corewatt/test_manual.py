"""The README, the docs and --help say what is so."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click.testing
import pytest
import zstandard
from matplotlib import pyplot

from corewatt.analysis import studies
from corewatt.cli import COMMANDS, main
from tests.support import powermetrics_stand_in
from tests.support.simulated import record_trials

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(text):
    lines = [line for line in text.splitlines() if line.strip().startswith("corewatt ")]
    return [shlex.split(re.split(r" [>|] ", line)[0], comments=True)[1:] for line in lines]


def parse(words):
    """Raises if the command line would be refused."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    command.make_context(command.name, words, parent=context)


def test_the_readmes_commands_run(cli, tmp_path, monkeypatch):
    trials = [f"float:threads={threads},seconds=1" for threads in range(1, 5)]
    raw = record_trials(tmp_path / "source.cw", trials).path / "raw" / "000.zst"
    with zstandard.open(raw) as log:
        (tmp_path / "log.txt").write_bytes(log.read())
    (tmp_path / "big.tar").write_bytes(os.urandom(1000))
    (tmp_path / "Makefile").write_text("all:\n\t@touch built\n")
    stand_in = ["--powermetrics", powermetrics_stand_in.install(tmp_path)]
    without_a_mac = {
        "doctor": stand_in,
        "sweep": ["--source", "simulate:m1"],
        "measure": [*stand_in, "--runs", "2"],
        "record": stand_in,
        "watch": [*stand_in, "--duration", "0.5"],
    }
    for name, *rest in commands("".join(blocks(PAGES[0], "sh"))):
        cli(name, *without_a_mac.get(name, []), *rest)
    made = ["report/index.html", "log-report/index.html", "built", "big.tgz", "fit.pdf", "log.pftrace"]
    assert [name for name in made if not (tmp_path / name).exists()] == []

    monkeypatch.chdir(tmp_path)
    for page in (PAGES[0], ROOT / "docs" / "python.md"):
        exec("".join(blocks(page, "python")), {})
    assert len(pyplot.get_fignums()) >= 2
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_link_of_a_page_exists(page):
    for words in commands("".join(blocks(page, "sh"))):
        parse(words)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_analysis_has_its_section():
    headings = re.findall(r"^## (.*)", (ROOT / "docs" / "analyses.md").read_text(encoding="utf-8"), re.M)
    assert set(studies.names()) <= set(headings)


@pytest.mark.parametrize("name", [*COMMANDS, *(f"analyze {name}" for name in studies.names())])
def test_every_help_has_an_example_that_parses(name):
    shown = click.testing.CliRunner().invoke(main, [*name.split(), "--help"]).output
    assert f"corewatt {name}" in shown.partition("Example")[2]
    for words in commands(shown.partition("Example")[2]):
        parse(words)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rec", "record"), ("analyze freq", "frequency"), ("analyze frequency --deg", "--degree")],
)
def test_the_shell_completes(cli, typed, offered):
    asked = {
        "_COREWATT_COMPLETE": "zsh_complete",
        "COMP_WORDS": f"corewatt {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert cli(env=os.environ | asked).stdout.splitlines()[1::3] == [offered]


def test_the_collector_loads_no_analysis_and_help_loads_no_numpy():
    script = """
import pkgutil, sys
import corewatt.cli
assert "numpy" not in sys.modules
import corewatt.collector as collector
for module in pkgutil.walk_packages(collector.__path__, "corewatt.collector."):
    if not module.name.endswith(("__main__", ".gpu")):
        __import__(module.name)
print({"corewatt.analysis", "matplotlib", "statsmodels"}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
