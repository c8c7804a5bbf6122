"""--help, and the suggestion for a mistyped name."""

import subprocess
import sys

import click
import pytest

from corewatt.analysis import analyses
from corewatt.analysis.dataset.power import COMBINED, RAILS
from corewatt.analysis.option_help import STUDY_OPTIONS
from corewatt.analysis.registry import find
from corewatt.cli import main


def commands_of(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (command := group.get_command(context, name))
        if isinstance(command, click.Group):
            yield from commands_of(command)


def test_every_option_is_shown_and_explained():
    unexplained = [
        (command.name, option.name)
        for command in commands_of(main)
        for option in command.params
        if isinstance(option, click.Option) and (option.hidden or not option.help)
    ]
    assert unexplained == []


def test_the_help_of_rail_names_every_rail_but_the_default():
    assert [name for name in RAILS if name not in STUDY_OPTIONS["rail"]] == [COMBINED.name]


def test_the_list_of_analyses_has_the_titles_that_they_declare(cli):
    listed = [line.split(maxsplit=1) for line in cli("analyze", "--help").stdout.splitlines()]
    assert [name for name in analyses.names() if [name, find(name).title] not in listed] == []


def test_help_and_tab_load_no_large_library():
    script = """
import sys
from click.testing import CliRunner
from corewatt.cli import COMMANDS, main

for name in COMMANDS:
    assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0
for typed in ("analyze", "analyze energy", "sweep", "load", "record --source", "predict --chip"):
    words = f"corewatt {typed}"
    asked = {"_COREWATT_COMPLETE": "zsh_complete", "COMP_WORDS": words, "COMP_CWORD": str(len(words.split()))}
    assert CliRunner().invoke(main, env=asked, prog_name="corewatt").output.strip()
print({"numpy", "pyarrow", "pydantic", "rich"}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("reprot", "`corewatt report`"),
        ("analyse energy", "`corewatt analyze`"),
        ("Measure", "`corewatt measure`"),
        ("frequency run.cw", "`corewatt analyze frequency`"),
        ("analyze frequncy run.cw", "frequency"),
        ("sweep quik -o run.cw", "quick"),
        ("load flaot", "float"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(cli, typed, meant):
    assert f"Did you mean {meant}?" in cli(*typed.split(), status=2).stderr


def test_a_name_that_is_like_no_command_gets_none(cli):
    assert cli("xyzzy", status=2).stderr.endswith("No such command 'xyzzy'.\n")
