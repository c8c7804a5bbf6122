from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
# nbclient leaves its sockets and event loop to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


def outputs_of(notebook, folder, monkeypatch):
    from nbclient import NotebookClient

    monkeypatch.delenv("MPLBACKEND")
    monkeypatch.setenv("IPYTHONDIR", str(folder / ".ipython"))
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.ci_only
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_as_it_is_and_labels_simulated_data(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, 4)
    outputs = outputs_of(notebook, tmp_path, monkeypatch)
    plotting = [cell for cell in notebook.cells if cell.cell_type == "code" and ".plot(" in cell.source]
    assert plotting
    for cell in plotting:
        assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source
    assert not [output for output in outputs if "Warning:" in output.get("text", "")]
    assert any("**simulated**" in cell.source for cell in notebook.cells)


@pytest.mark.ci_only
def test_one_changed_line_takes_the_first_notebook_from_a_real_log_to_the_fit(
    captures, tmp_path, monkeypatch
):
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    (marked,) = [cell for cell in notebook.cells if "# Your own:" in cell.source]
    marked.source = f"LOG = {str(captures / 'm1-macos11-text-1000ms-geekbench.txt')!r}"
    shown = str(outputs_of(notebook, tmp_path, monkeypatch))
    assert "CPU energy: 578.0 J" in shown
    assert "F = 3276 − 0.72" in shown
    assert "SIMULATED" not in shown
