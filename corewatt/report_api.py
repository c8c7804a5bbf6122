"""`corewatt.report`: every analysis that the data supports, as one page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from corewatt.analysis.core.chart import formats_among
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.report import PAGE, write_report
from corewatt.collector.ingest.inputs import PathLike


def report(
    inputs: Inputs,
    path: PathLike,
    *,
    where: Where = None,
    formats: Sequence[str] = ("svg", "png"),
    size: Literal["blog", "column"] = "blog",
    pool: bool = False,
    force: bool = False,
) -> Path:
    """Write the report of one input, or a list of them, in the folder `path`. Returns its page.

    The options are those of `corewatt report`.
    """
    folder = Path(path).expanduser()
    recordings = open_inputs([inputs], where)
    write_report(recordings, folder, formats=formats_among(formats), size=size, pool=pool, force=force)
    return folder / PAGE
