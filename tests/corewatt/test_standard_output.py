"""`-` in place of a file's name."""

import io
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.support.study_logs import write_log


@pytest.fixture(autouse=True)
def nothing_is_named_a_dash(tmp_path):
    write_log(tmp_path / "a.txt", 2000)
    yield
    assert not (tmp_path / "-").exists()


def test_a_table_and_a_figure_are_all_that_is_printed(cli):
    table = cli("analyze", "energy", "a.txt", "--csv", "-").stdout
    assert list(pd.read_csv(io.StringIO(table)).energy_j) == [8]
    assert ElementTree.fromstring(cli("analyze", "energy", "a.txt", "--plot", "-").stdout).tag.endswith("svg")
    cli("analyze", "energy", "a.txt", "--plot", "-", "--csv", "-", status=2)
    cli("analyze", "energy", "a.txt", "--json", "--csv", "-", status=2)


def test_an_export_is_what_its_file_would_hold(cli, tmp_path):
    for form, name in [("csv", "wide.csv"), ("perfetto", "a.pftrace")]:
        cli("export", "a.txt", "--format", form, "-o", name)
        assert (
            cli("export", "a.txt", "--format", form, "-o", "-", text=False).stdout
            == (tmp_path / name).read_bytes()
        )


def test_a_report_prints_its_page_without_links_to_files(cli):
    page = cli("report", "a.txt", "--by", "input", "--format", "svg", "-o", "-").stdout
    assert page.lstrip().startswith("<!DOCTYPE html>") and page.rstrip().endswith("</html>")
    assert 'href="figures/' not in page and "Energy for each run, by input" in page


@pytest.mark.parametrize(
    "words", [["import", "a.txt"], ["record", "--source", "simulate:m1", "--duration", "1"], ["demo"]]
)
def test_a_folder_cannot_go_there(cli, words):
    assert "is a folder, which cannot go to standard output" in cli(*words, "-o", "-", status=2).stderr
