"""The zoomable timelines that lie beside a report's page."""

from pathlib import Path

from corewatt.analysis.core import needs
from corewatt.analysis.data.names import short_names
from corewatt.analysis.explore import timeline_page
from corewatt.analysis.report.contents import Contents
from corewatt.collector.model.errors import CorewattError, Notice

_MOST_PAGES = 5


def write_explorers(contents: Contents, folder: Path) -> dict[str, str]:
    """One for each of the first few recordings. Gives each file's name, with its recording's."""
    recordings = contents.recordings
    if contents.grouped and len(recordings) > 1:
        return {}
    written: dict[str, str] = {}
    for recording, name in zip(recordings[:_MOST_PAGES], short_names(recordings), strict=False):
        if not needs.SAMPLES.met(recording):
            continue
        file = f"explore-{len(written) + 1}.html" if written else "explore.html"
        try:
            page = timeline_page(recording)
        except CorewattError as error:
            contents.warnings.append(Notice("no-explorer", f"There is no zoomable timeline. {error}"))
        except Exception as error:
            contents.note_fault(f"The zoomable timeline of {name}", error)
        else:
            (folder / file).write_text(page, encoding="utf-8")
            written[file] = name
    return written
