"""CPU time, energy impact, wakeups and P-core share for each process or coalition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from corewatt.analysis.core import needs
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import Result
from corewatt.analysis.data.grouping import keys_in
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.study import OPTIONS, By
from corewatt.analysis.studies.processes.choice import Choice
from corewatt.analysis.studies.processes.groups import in_groups
from corewatt.analysis.studies.processes.pooled import pooled
from corewatt.collector.model.errors import UsageError

_CAVEATS = ("summary-skipped",)
_COALITIONS = needs.column(
    "coalitions", "cpu_ms_per_s", "coalitions (powermetrics' --show-process-coalition)", _CAVEATS
)

ANALYSIS = Analysis(
    "processes",
    "What each process used",
    needs=[needs.column("tasks", "cpu_ms_per_s", "list of processes (the tasks sampler)", _CAVEATS)],
    record_with="corewatt record --tasks -o REC --duration 30",
    method=(
        "Each sample's rates are weighted by its measured time, and processes of one name are added "
        "together. A process that a sample does not list used nothing in it. With groups, each run gives one "
        "value, and intervals come from the runs."
    ),
    options={
        "by": OPTIONS["by"],
        "against": "With --by, the group that the others are compared with. Default: the first.",
        "coalitions": "Count each app together with its helpers, as macOS groups them.",
        "name": "Only names that contain this, in any letter case, or any of several: safari,webkit.",
        "top": "How many to show.",
        "sort": "What to rank by: CPU time, Apple's energy impact score, or interrupt wakeups.",
    },
)


def processes(
    *inputs: Inputs,
    by: By = None,
    against: str | None = None,
    coalitions: bool = False,
    name: str | Sequence[str] | None = None,
    top: int = 10,
    sort: Literal["cpu", "impact", "wakeups"] | None = "cpu",
    where: Where = None,
    pool: bool = False,
) -> Result:
    """CPU time, Apple's energy impact score, wakeups and P-core share of the `top` processes.

    `coalitions` counts each app with its helpers, and `name` keeps the names that contain a text. `by` makes
    a group of runs for each value of a factor, and compares each with the group `against`.
    """
    choice, keys = Choice.of(coalitions, name, top, sort or "cpu"), keys_in(by)
    if against is not None and not keys:
        raise UsageError("--against names one of the groups that --by makes. Add --by FACTOR.")
    analysis = replace(ANALYSIS, needs=[_COALITIONS]) if coalitions else ANALYSIS
    recordings = open_inputs(inputs, where)
    if not keys:
        return analysis.run(pooled, recordings, pool, choice)
    # With groups, it is each group that must come from one kind of machine.
    return replace(analysis, pools=False).run(in_groups, recordings, pool, choice, keys, against, pool)
