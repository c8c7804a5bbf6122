"""CPU time, energy impact, wakeups and P-core share for each process or coalition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Unpack

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.energy.study import By
from corewatt.analysis.analyses.processes.choice import Choice
from corewatt.analysis.analyses.processes.groups import in_groups
from corewatt.analysis.analyses.processes.pooled import taken_together
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.factors import keys_in
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.registry import Choosing, MissingDataError, analysis, meeting_needs, missing_data
from corewatt.analysis.result import Result
from corewatt.collector.model.errors import UsageError

_CAVEATS = ("summary-skipped",)
_RECORD_WITH = "corewatt record --tasks -o REC --duration 30"
_TASKS = needs.column("tasks", "cpu_ms_per_s", "list of processes (the tasks sampler)", _CAVEATS)
_COALITIONS = needs.column(
    "coalitions", "cpu_ms_per_s", "coalitions (powermetrics' --show-process-coalition)", _CAVEATS
)


@analysis(
    "What each process used",
    needs=[replace(_TASKS, met=lambda recording: _TASKS.met(recording) or _COALITIONS.met(recording))],
    record_with=_RECORD_WITH,
    method=(
        "Each sample's rates are weighted by its measured time, and processes of one name are added "
        "together. A process that a sample does not list used nothing in it. With groups, each run gives one "
        "value, and intervals come from the runs."
    ),
    estimates={
        "cpu_s, cpu_pct": "CPU time, and its share of the time sampled; a busy core is 100%",
        "energy_impact": "Apple's score, which has no unit and cannot be turned into joules",
        "interrupt_wakeups_per_s, idle_wakeups_per_s": "Wakeups by an interrupt, and from idle",
        "p_core_pct": "The share of CPU time spent on P cores",
        **estimate_help.COMPARED,
    },
    charts={
        "processes": "CPU time of the busiest",
        "impact": "Apple's energy impact score",
        "wakeups": "Interrupt wakeups",
    },
)
def processes(
    *inputs: Inputs,
    by: By = None,
    against: Annotated[
        str | None, "With --by, the group that the others are compared with. Default: the first."
    ] = None,
    coalitions: Annotated[bool, "Count each app together with its helpers, as macOS groups them."] = False,
    name: Annotated[
        str | Sequence[str] | None,
        "Only names that contain this, in any letter case, or any of several: safari,webkit.",
    ] = None,
    top: Annotated[int, "How many to show."] = 10,
    sort: Annotated[
        Literal["cpu", "impact", "wakeups"] | None,
        "What to rank by: CPU time, Apple's energy impact score, or interrupt wakeups.",
    ] = "cpu",
    **shared: Unpack[Choosing],
) -> Result:
    """CPU time, Apple's energy impact score, wakeups and P-core share of the `top` processes.

    `coalitions` counts each app with its helpers, and `name` keeps the names that contain a text. `by` makes
    a group of runs for each value of a factor, and compares each with the group `against`.
    """
    choice, keys = Choice.of(coalitions, name, top, sort or "cpu"), keys_in(by)
    if against is not None and not keys:
        raise UsageError("--against names one of the groups that --by makes. Add --by FACTOR.")
    data, lacks = meeting_needs(Dataset.of(inputs), [_COALITIONS if coalitions else _TASKS])
    if not data:
        raise MissingDataError(" ".join(lacks))
    result = (
        in_groups(data, choice, keys, against, shared.get("pool", False))
        if keys
        else taken_together(data, choice)
    )
    for group in result.results:
        group.warnings = [*group.warnings, *(missing_data(lack, _RECORD_WITH) for lack in lacks)]
    return result
