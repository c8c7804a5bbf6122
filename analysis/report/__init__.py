"""The answers that the data holds, and the analyses behind them, as one HTML page and a folder of figures."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.explore import timeline_page
from corewatt.analysis.inputs.names import short_names
from corewatt.analysis.inputs.opening import files_read
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.report.commands import Commands, Origin
from corewatt.analysis.report.contents import Contents, gather
from corewatt.analysis.report.drawing import Files, draw_all
from corewatt.analysis.report.page import render_page
from corewatt.analysis.tables import write_csv
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.paths import expanded
from corewatt.collector.store import outputs
from corewatt.collector.store.recording import Recording

PAGE = "index.html"


def check_output(folder: Path, force: bool) -> None:
    if folder != outputs.STDOUT:
        outputs.check_folder(folder, "report", force)


def write_report(
    recordings: Sequence[Recording],
    folder: Path,
    *,
    formats: Sequence[str] = ("svg", "png"),
    size: str = "blog",
    title: str | None = None,
    pool: bool = False,
    all_figures: bool = False,
    also_drawn: Collection[str] = (),
    force: bool = False,
    origin: Origin | None = None,
    progress: Callable[[str], object] = lambda doing: None,
    **asked: object,
) -> Contents:
    """Write `index.html`, `results.json`, `explore.html` and `figures/`.

    `origin` says how the recordings were come by, if not each from its own file. `progress` is told what is
    being done.
    `asked` holds the options of a study, such as `by`. If `folder` is `-`, the page alone is printed.
    """
    if not (data := Dataset.of([recordings])):
        raise CorewattError("A report needs at least one recording or log.")
    with_svg = list(dict.fromkeys(["svg", *formats]))
    origin, idle = origin or Origin(recordings, recordings), asked.get("idle")
    named = [expanded(given) for given in (*origin.inputs, idle) if isinstance(given, str | os.PathLike)]
    inputs = files_read(named, origin.opened)
    outputs.protect_inputs(folder, [path for path in inputs if not path.is_dir()])
    with _draft(folder, force, inputs) as draft:
        contents = gather(data, pool, progress, asked, all_figures)
        contents.title, contents.also_drawn = title or contents.title, also_drawn
        explorers = {} if folder == outputs.STDOUT else write_explorers(contents, draft)
        drawn = draw_all(list(contents.figures.values()), with_svg, size, progress)
        pictures = _write_figures(contents, drawn, formats, draft / "figures")
        results = [section.result.to_dict() for section in contents.sections]
        (draft / "results.json").write_text(
            json.dumps(results, indent=2, allow_nan=False) + "\n", encoding="utf-8"
        )
        linked = [] if folder == outputs.STDOUT else [*formats, "csv"]
        commands = Commands(origin, idle, pool, [*formats, "svg"][0], size)
        page = render_page(contents, pictures, linked, size, explorers, commands)
        (draft / PAGE).write_text(page, encoding="utf-8")
        contents.files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
    return contents


def _write_figures(
    contents: Contents, drawn: Mapping[Chart, Files | Exception], formats: Sequence[str], folder: Path
) -> dict[str, bytes]:
    """Gives each figure's SVG, by name."""
    folder.mkdir()
    pictures = {}
    for name, chart in contents.figures.items():
        if isinstance(files := drawn[chart], Exception):
            contents.note_fault(f"The figure {name}", files)
            continue
        for ending in formats:
            (folder / f"{name}.{ending}").write_bytes(files[ending])
        write_csv(chart.table, folder / f"{name}.csv")
        pictures[name] = files["svg"]
    return pictures


@contextmanager
def _draft(folder: Path, force: bool, inputs: Sequence[Path]) -> Iterator[Path]:
    if folder != outputs.STDOUT:
        with outputs.new_folder(folder, "report", force, inputs) as draft:
            yield draft
        return
    with outputs.new_file(folder, force) as page:
        yield page.parent
        (page.parent / PAGE).rename(page)


_MOST_PAGES = 5


def write_explorers(contents: Contents, folder: Path) -> dict[str, str]:
    """One for each of the first few recordings. Gives each file's name, with its recording's."""
    data = contents.data
    if contents.grouped and len(data) > 1:
        return {}
    written: dict[str, str] = {}
    for recording, name in zip(list(data)[:_MOST_PAGES], short_names(data), strict=False):
        if not needs.SAMPLES.met(recording):
            continue
        file = f"explore-{len(written) + 1}.html" if written else "explore.html"
        try:
            page = timeline_page(recording)
        except CorewattError as error:
            contents.warnings.append(Notice("timelines-left-out", f"There is no zoomable timeline. {error}"))
        except Exception as error:
            contents.note_fault(f"The zoomable timeline of {name}", error)
        else:
            (folder / file).write_text(page, encoding="utf-8")
            written[file] = name
    return written
