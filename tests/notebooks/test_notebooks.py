import json
import re

import nbformat
import pytest

from notebooks.refresh import NOTEBOOKS, STUDY, UNSEEN, needs_the_study, outputs, run, text_of

# nbclient leaves its sockets and event loop to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def figures(notebook):
    """The words of each."""
    return [text_of(output) for output in outputs(notebook) if "image/png" in output.get("data", {})]


def printed(notebook):
    return "\n".join(map(text_of, outputs(notebook)))


def words(text):
    """Without the spacing and rules of tables, which differ between versions."""
    return re.findall(r"\d+\.\d+|[^\s─\d]+|\d+", text)


def to_the_last_digit(word):
    """Another machine's arithmetic may round a decimal the other way."""
    if not re.fullmatch(r"\d+\.\d+", word):
        return word
    return pytest.approx(float(word), abs=1.01 * 10 ** -len(word.partition(".")[2]))


def as_number(word):
    return float(word) if re.fullmatch(r"\d+\.\d+", word) else word


@every_notebook
def test_a_notebook_is_stored_with_outputs_that_github_shows_and_no_errors(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert figures(notebook)
    assert UNSEEN not in printed(notebook)
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert output.get("data", {}).keys() <= {"text/plain", "text/html", "image/png"}
        assert "<script" not in output.get("data", {}).get("text/html", "")
    assert path.stat().st_size < 300_000


@every_notebook
def test_a_stored_notebook_does_not_say_where_or_when_it_ran(path):
    notebook = nbformat.read(path, 4)
    metadata = json.dumps([notebook.metadata, *(cell.metadata for cell in notebook.cells)])
    assert not re.search(
        r"(?<![\w)])/\w+/|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d| at 0x", printed(notebook) + metadata
    )


@every_notebook
def test_a_notebook_has_one_title_and_links_to_files_that_exist(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    levels = re.findall(r"^(#+) ", prose, re.M)
    assert levels == ["#"] + ["##"] * (len(levels) - 1)
    links = re.findall(r"\]\((?!https://)(.*?)\)", prose)
    assert links
    assert [link for link in links if not (path.parent / link).is_file()] == []


@pytest.mark.parametrize("path", NOTEBOOKS[:2], ids=lambda path: path.stem)
def test_each_figure_of_a_simulated_notebook_says_so(path):
    notebook = nbformat.read(path, 4)
    assert "**simulated**" in notebook.cells[0].source
    assert all("SIMULATED" in figure for figure in figures(notebook))


@pytest.mark.ci_only
@every_notebook
def test_a_notebook_run_afresh_shows_what_is_stored(path):
    """If this fails after a change that you meant, run `python -m notebooks.refresh`."""
    notebook = nbformat.read(path, 4)
    if needs_the_study(notebook) and not STUDY.is_dir():
        pytest.skip("the real study is not beside $COREWATT_CAPTURES")
    stored, stored_figures = printed(notebook), figures(notebook)
    run(notebook)
    assert UNSEEN not in printed(notebook)
    assert len(figures(notebook)) == len(stored_figures)
    assert list(map(as_number, words(printed(notebook)))) == list(map(to_the_last_digit, words(stored)))


@pytest.mark.ci_only
def test_a_curve_off_the_page_is_named_beside_its_figure():
    code = "import matplotlib.pyplot as plt\nplt.plot([4400, 4000], label='mine')\nplt.ylim(3, 5);"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    run(notebook)
    (figure,) = figures(notebook)
    assert f"{UNSEEN} Line2D 'mine' has no point within the limits" in figure


@pytest.mark.ci_only
def test_one_changed_line_takes_the_first_notebook_from_a_real_log_to_the_fit(captures):
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    (marked,) = [cell for cell in notebook.cells if "# Your own:" in cell.source]
    marked.source = f"LOG = {str(captures.resolve() / 'm1-macos11-text-1000ms-geekbench.txt')!r}"
    run(notebook)
    shown = printed(notebook)
    assert "CPU energy: 578.0 J" in shown
    assert "F = 3276 − 0.72" in shown
    assert "Each core up to 4: 2.15 W" in shown
    assert "SIMULATED" not in shown
    assert UNSEEN not in shown
