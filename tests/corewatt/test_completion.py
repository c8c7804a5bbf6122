"""What Tab offers, through the protocols of bash, zsh and fish."""

import re

import pytest
from click.testing import CliRunner

from corewatt.cli import main
from corewatt.collector.experiments import plans

FILES, FOLDERS = "<file>", "<dir>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plans").mkdir()
    names = {"quiet.toml", "quiet.txt", "float2.c", "my plan.toml"}
    for name in names:
        (tmp_path / name).touch()
    yield
    assert {path.name for path in tmp_path.rglob("*")} == {*names, "plans"}, "Tab wrote something"


def answer(shell, words, current):
    asked = {"_COREWATT_COMPLETE": f"{shell}_complete", "COMP_WORDS": words, "COMP_CWORD": str(current)}
    done = CliRunner().invoke(main, env=asked, prog_name="corewatt", catch_exceptions=False)
    assert done.exit_code == 0
    return done.output.removesuffix("\n").splitlines()


def offers(typed, shell="zsh"):
    """Those for Tab at the end of `typed`."""
    words = ["corewatt", *typed.split(" ")]
    if shell == "zsh":
        lines = answer(shell, " ".join(words), len(words) - 1)
        pairs = zip(lines[::3], lines[1::3], strict=True)
    else:
        if shell == "bash":
            words = [piece for word in words for piece in re.findall("[:=]+|[^:=]+", word) or [""]]
        lines = answer(shell, " ".join(words), len(words) - 1 if shell == "bash" else words[-1])
        pairs = (line.partition("\t")[0].split(",", 1) for line in lines)
    return [value if kind == "plain" else f"<{kind}>" for kind, value in pairs]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("analyze cl", ["cluster-power"]),
        ("sweep qui", ["quick", "quiet.toml"]),
        ("sweep ./qui", ["./quiet.toml"]),
        ("sweep pl", [FILES]),
        ("sweep my", [FILES]),
        ("sweep --source simulate:m1 mob", ["mobility"]),
        ("record --source io", ["ioreport"]),
        ("record --source mac", []),
        ("storage . --source s", []),
        ("predict --chip m1", ["m1", "m1-pro"]),
        ("load int:threads=2 flo", ["float", "float-mmul", "float2.c"]),
        ("watch --load ne", ["neon"]),
        ("load float:thr", []),
        ("measure --source simulate:m1 ne", ["neon"]),
        ("measure ne", [FILES]),
        ("analyze energy --where a=b run.cw --rail d", ["dram"]),
        ("analyze energy --idle ", [FILES]),
        ("analyze energy ", [FILES]),
        ("analyze energy --json ", [FILES]),
        ("record -o a.cw -- cat ", [FILES]),
        ("storage ", [FOLDERS]),
        ("record -i soon --tas", ["--tasks"]),
    ],
)
def test_tab_offers_what_a_command_takes_there(shell, typed, expected):
    assert offers(typed, shell) == expected


@pytest.mark.parametrize(
    ("typed", "whole_word", "in_bash"),
    [
        ("--source simulate:m4", "simulate:m4-pro", "m4-pro"),
        ("--source=lin", "--source=linux", "linux"),
        ("--source=simulate:m3", "--source=simulate:m3-pro", "m3-pro"),
    ],
)
def test_an_offer_is_what_the_shell_replaces(typed, whole_word, in_bash):
    assert offers(f"record {typed}", "zsh") == offers(f"record {typed}", "fish") == [whole_word]
    assert offers(f"record {typed}", "bash") == [in_bash]


def test_bash_is_offered_the_chips_straight_after_the_colon():
    assert offers("record --source simulate:", "bash") == offers("predict --chip ")
    assert "m4-pro" in offers("predict --chip ")


def test_a_failure_offers_nothing_and_says_nothing(monkeypatch):
    monkeypatch.setattr(plans, "builtin_names", lambda: 1 / 0)
    assert offers("sweep ") == []


def test_the_charts_are_those_of_the_analysis_that_is_being_typed(cli):
    assert offers("analyze memory run.cw --chart ") == ["bandwidth", "latency"]
    assert offers("analyze frequency --chart b") == ["busy-cores"]
    assert "Frequency by busy cores" in cli("analyze", "frequency", "--help").stdout
