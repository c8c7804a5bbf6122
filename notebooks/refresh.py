"""Run the notebooks, and store what they show.

    venv/bin/python -m notebooks.refresh [NOTEBOOK ...]

The one about many logs needs the real studies, in the folder `studies` beside `$COREWATT_CAPTURES`.
"""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from nbclient import NotebookClient

from tests.conftest import ROOT, STUDIES
from tests.support.figures import unseen

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
#: The reader puts this folder beside the notebooks.
STUDY = STUDIES / "neural-networks" / "measured_energy_powermetrics"
UNSEEN = "UNSEEN:"

_SETUP = f"""
import sys
sys.path.append({str(ROOT)!r})
from notebooks.refresh import Figure, in_words
Figure._repr_pretty_ = lambda figure, printer, _: printer.text(in_words(figure))
"""
#: Jupyter would add the version of Python, which differs between machines.
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def in_words(figure: Figure) -> str:
    """A figure's titles, captions and faults. Stored beside the image, they can be compared as text."""
    faults = [f"{UNSEEN} {fault}" for fault in unseen(figure)]
    # Each version of matplotlib chooses its own ticks.
    axes = figure.findobj(Axis)
    ticks = {text for axis in axes for text in axis.findobj(Text) if text is not axis.label}
    texts = [text.get_text() for text in figure.findobj(Text) if text not in ticks]
    return "\n".join([*sorted({" ".join(text.split()) for text in texts} - {""}), *faults])


def needs_the_study(notebook: nbformat.NotebookNode) -> bool:
    return any(STUDY.name in cell.source for cell in notebook.cells)


def outputs(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def text_of(output: nbformat.NotebookNode) -> str:
    return output.get("text") or output.get("data", {}).get("text/plain", "")


def run(notebook: nbformat.NotebookNode) -> None:
    """Replace its outputs by running it in an empty folder, with nothing left of when or where it ran."""
    notebook.cells.insert(0, nbformat.v4.new_code_cell(_SETUP))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, STUDY.name).symlink_to(STUDY)
        environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
        # Without a shared profile, so that nobody's start-up files change what is stored.
        environment["IPYTHONDIR"] = str(Path(folder, ".ipython"))
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=environment)
    del notebook.cells[0]
    notebook.metadata = nbformat.from_dict(_METADATA)
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for counted in (cell, *cell.outputs):
            if "execution_count" in counted:
                counted.execution_count = count


def main() -> None:
    faults = []
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        notebook = nbformat.read(path, 4)
        if needs_the_study(notebook) and not STUDY.is_dir():
            faults.append(
                f"{path.name} is left as it was, since {STUDY} is missing. "
                "Set $COREWATT_CAPTURES to a folder beside the real studies."
            )
            continue
        run(notebook)
        nbformat.write(notebook, path)
        print(f"Stored {path.name}. Check that its prose still agrees with its outputs.")
        lines = [line for output in outputs(notebook) for line in text_of(output).splitlines()]
        faults += [f"{path.name}: {line}" for line in lines if line.startswith(UNSEEN)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
