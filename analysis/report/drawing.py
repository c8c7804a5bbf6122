"""Drawing a report's figures, on several cores where there are many."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from corewatt.analysis.plot.chart import Chart
from corewatt.collector.model.errors import UsageError

#: A figure's file in each format.
Files = dict[str, bytes]
#: Each process imports everything again, which costs as much as about six figures.
_MOST_PROCESSES, _FIGURES_FOR_A_PROCESS = 4, 18


def draw_all(
    charts: Sequence[Chart], formats: Sequence[str], size: str, progress: Callable[[str], object]
) -> dict[Chart, Files | Exception]:
    """The files of each chart, or the fault that drawing it raised. They are the same whoever draws them."""
    draw = partial(_draw, formats=formats, size=size)
    if (processes := _process_count(len(charts))) == 1:
        results = map(draw, charts)
    else:
        # joblib's workers are new interpreters that do not run the caller's script again. A fork would be
        # unsafe once Accelerate, Arrow or a Jupyter kernel has started threads.
        from joblib import Parallel, delayed

        results = Parallel(processes, return_as="generator")(map(delayed(draw), charts))
    drawn = {}
    for chart, files in zip(charts, results, strict=True):
        progress(f"Drawing: {chart.title}")
        drawn[chart] = files
    return drawn


def _draw(chart: Chart, formats: Sequence[str], size: str) -> Files | Exception:
    try:
        return chart.render(formats, size)
    except Exception as error:
        return error


def _process_count(figures: int) -> int:
    if not (chosen := os.environ.get("COREWATT_JOBS", "").strip()):
        return max(min(os.cpu_count() or 1, _MOST_PROCESSES, figures // _FIGURES_FOR_A_PROCESS), 1)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 64:
        raise UsageError(f"COREWATT_JOBS is {chosen!r}. Set it to a number of processes from 1 to 64.")
    return int(chosen)
