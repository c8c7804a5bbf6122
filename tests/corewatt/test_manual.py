"""The README, the docs and --help say what is so."""

import os
import re
import subprocess
import sys
import tomllib

import click.testing
import pytest

import corewatt
from corewatt.analysis import analyses
from corewatt.cli import COMMANDS, main
from tests.conftest import STUDIES
from tests.support.cases import thorough
from tests.support.manual import GUIDE, PAGES, README, ROOT, Reader, command_lines, images

PYTHON = ROOT / "docs" / "python.md"


def page_name(page):
    return str(page.relative_to(ROOT))


def commands(text):
    """The arguments of each corewatt command."""
    return [words[1:] for words in command_lines(text) if words[0] == "corewatt"]


def shell_examples(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def parse(words):
    """Raises if the command line would be refused."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    command.make_context(command.name, words, parent=context)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("reader"), STUDIES)


@pytest.mark.parametrize(
    "page", [page if page in (README, PYTHON) else thorough(page) for page in PAGES], ids=page_name
)
def test_the_examples_run_print_what_is_shown_and_draw_their_data(reader, page):
    shown = page.read_text(encoding="utf-8")
    assert reader.follow(page) == shown, "To take the new output, run `python -m docs.refresh`."
    if not reader.can_run(shown):
        pytest.skip("the examples from real studies were left out")
    for words in commands(shell_examples(page)):
        if "--plot" in words:
            assert (reader.folder / words[words.index("--plot") + 1]).stat().st_size


@pytest.mark.parametrize(
    ("example", "fault"),
    [
        (PYTHON.read_text(encoding="utf-8").replace("bottom=3", "3800, 4600"), "within the limits"),
        ("```sh\nxz big.tar\n```\n", "Nothing runs xz"),
        ("```ruby\nputs 1\n```\n", "Nothing runs a block of ruby"),
    ],
    ids=["limits in MHz", "another program", "another language"],
)
def test_an_example_that_draws_nothing_or_is_not_run_is_found(tmp_path, example, fault):
    (page := tmp_path / "page.md").write_text(example, encoding="utf-8")
    with pytest.raises(AssertionError, match=fault):
        Reader(tmp_path, STUDIES).follow(page)


def test_the_readme_leads_to_a_report_that_holds_its_figures_of_frequency(reader):
    reader.follow(README)
    report = (reader.folder / "report" / "index.html").read_text(encoding="utf-8")
    quoted = re.findall(r"[\d.]+ GHz", README.read_text(encoding="utf-8"))
    assert quoted
    assert [figure for figure in quoted if figure not in report] == []


def test_every_output_follows_an_example_and_every_image_has_its_command():
    drawn = re.findall(r"--plot (\S+)", "".join(map(shell_examples, GUIDE)))
    for page in PAGES:
        assert not re.search(r"(?<!```)\n\n```text", page.read_text(encoding="utf-8"))
        assert [image for image in images(page) if image.name not in drawn or not image.exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_command_of_a_page_parses(page):
    for words in commands(shell_examples(page)):
        parse(words)


def test_the_package_its_citation_and_the_changelog_name_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    cited = dict(re.findall(r"^([\w-]+): (.+)", (ROOT / "CITATION.cff").read_text(encoding="utf-8"), re.M))
    assert corewatt.__version__ == cited["version"] == version
    releases = re.findall(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)
    assert releases[0] == f"{version} ({cited['date-released']})"


@pytest.mark.parametrize("name", [*COMMANDS, *(f"analyze {name}" for name in analyses.names())])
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
