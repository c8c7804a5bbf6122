"""Each sample's time, power and activity."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corewatt.analysis.dataset.power import RAILS, SYSTEM, Rail
from corewatt.analysis.dataset.rest import judge_rest, summed_tiers
from corewatt.analysis.stats.stretches import Columns, Floats, Integers
from corewatt.analysis.text import listed
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

if TYPE_CHECKING:
    from corewatt.analysis.dataset.dataset import Dataset, Input


def stored_power(recording: "Input") -> dict[str, Floats]:
    """`elapsed_s` and each rail's column, for the rows of `sample_table`."""
    return timed_columns(recording, [rail.column for rail in RAILS.values()])


def sample_table(recording: "Input") -> Columns:
    """A row for each sample that has a length, in time order. What is unknown or wrong is NaN.

    `power_mw` is the total. `low` says that the machine could have been at rest, `quiet` that it was also at
    its lowest level, and `at_rest` that it was all but unused. They are judged over the whole recording.
    """
    columns = timed_columns(recording, ["sample", "segment", "start_s", "gpu_active_pct"])
    power, by_tier_pct = recording.power, tier_residency(recording, columns["sample"])
    total_pct = summed_tiers(by_tier_pct)
    unknown, of_each_sample = np.full(len(total_pct), np.nan), power.rails
    if power.burst_s:
        of_each_sample = {rail: values for rail, values in power.rails.items() if rail == SYSTEM}
    table = (
        columns
        | {"end_s": columns["start_s"] + columns["elapsed_s"], "total_active_pct": total_pct}
        | {rail.column: of_each_sample.get(rail, unknown) for rail in RAILS.values()}
        | {"power_mw": power.total_mw, "cpu_power_mw": power.cpu_mw}
    )
    if recording is not recording.whole:
        whole = recording.whole.sample_columns
        rows = np.searchsorted(whole["sample"], columns["sample"])
        return table | {name: whole[name][rows] for name in ("low", "quiet", "at_rest")}
    return judge_rest(table, power, by_tier_pct)


def timed_columns(recording: "Input", names: list[str]) -> dict[str, NDArray[Any]]:
    """`elapsed_s` and those stored columns, for the rows of `sample_table`."""
    stored = recording.arrays("samples", ["elapsed_s", *names])
    has_length = stored["elapsed_s"] > 0
    return {name: values[has_length] for name, values in stored.items()}


def with_energy(data: "Dataset", rail: Rail | None) -> tuple["Dataset", list[Notice]]:
    """The recordings that give an energy on that rail, or on any, and the reason for each of the others."""
    usable, reasons = [], []
    by_rails: dict[str, list[str]] = {}
    has_chips = any(recording.whole.power.scope not in (None, SYSTEM.title) for recording in data)
    meters = []
    for recording in data:
        power = recording.whole.power
        if not rail and has_chips and power.scope == SYSTEM.title:
            meters.append(recording.name)
        elif power.on(rail).scope:
            usable.append(recording)
        elif rail and power.rails:
            by_rails.setdefault(", ".join(each.name for each in power.rails), []).append(recording.name)
        elif power.problem:
            reasons.append(power.problem)
    if rail:
        reasons += [_no_such_rail(rail, names, known) for known, names in by_rails.items()]
    if meters:
        message = (
            f"Left out, since a whole machine's power cannot be set beside a chip's: {listed(meters)}. Add "
            "--rail system, or analyse them apart."
        )
        reasons.append(Notice("no-such-rail", message))
    return data.only(usable), reasons


def _no_such_rail(rail: Rail, names: list[str], known: str) -> Notice:
    lack = f"no sound {rail.title} power"
    if len(names) == 1:
        message = f"{names[0]} has {lack}. Its rails are: {known}."
    else:
        message = f"{counted(len(names), 'input')} have {lack}: {listed(names)}. Their rails are: {known}."
    return Notice("no-such-rail", message)


def with_cpu_power(data: "Dataset") -> tuple["Dataset", list[Notice]]:
    """The recordings whose CPU power can be fitted, and the reason for each of the others."""
    problems = {recording: recording.power.problem or _system_only(recording) for recording in data}
    return data.only(each for each in problems if not problems[each]), list(filter(None, problems.values()))


def _system_only(recording: "Input") -> Notice | None:
    message = f"{recording.name} has the whole machine's power, and not the CPU's."
    return Notice("no-power", message) if recording.power.scope == SYSTEM.title else None


def tier_residency(recording: "Input", numbers: Integers) -> Floats:
    """Total active residency, by sample and tier. It is never a sum over only some of a tier's clusters."""
    clusters = recording.cluster_columns
    known = np.isin(clusters["sample"], numbers) & np.isfinite(clusters["tier"])
    tiers, column = np.unique(clusters["tier"][known], return_inverse=True)
    cell = np.searchsorted(numbers, clusters["sample"][known]) * len(tiers) + column
    size = len(numbers) * len(tiers)
    sums = np.bincount(cell, clusters["total_active_pct"][known], size)
    return np.where(np.bincount(cell, minlength=size) > 0, sums, np.nan).reshape(len(numbers), len(tiers))
