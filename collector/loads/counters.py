"""What macOS counted for a load, from readings before and after it. See kernels/harness/platform.h."""

from collections.abc import Sequence

from corewatt.collector.model.results import WITHOUT_CHILDREN, RunResult, TierCounters

#: In the harness's order, by their names in a RunResult. Seconds and joules arrive in billionths.
OF_A_PROCESS = (
    "p_core_s",
    "cycles",
    "process_energy_j",
    "instructions",
    "p_cycles",
    "p_energy_j",
    "p_instructions",
    "children_cpu_s",
)
OF_A_TIER = ("user_s", "system_s", "cycles", "instructions", "energy_j")
MOST_TIERS = 4

Reading = Sequence[int]


def _in_units(name: str, count: int) -> float:
    return count / 1e9 if name.endswith(("_s", "_j")) else count


def add_process_counters(result: RunResult, before: Reading, after: Reading) -> None:
    """A reading of -1 was not counted."""
    counted = {
        name: _in_units(name, max(0, last - max(first, 0)))
        for name, first, last in zip(OF_A_PROCESS, before, after, strict=True)
        if last >= 0
    }
    result.children_cpu_s = counted.pop("children_cpu_s", None)
    if not result.children_cpu_s:
        vars(result).update(counted)
    elif counted:
        # One process is not the whole of a load that ran others, so these stay out of its columns.
        result.details[WITHOUT_CHILDREN] = counted


def tier_counters(before: Sequence[Reading], after: Sequence[Reading]) -> list[TierCounters]:
    """A thread's, with a reading for each tier. What is 0 on every tier is something that macOS lacks."""
    if len(before) != len(after):
        return []
    counted = {name for reading in after for name, count in zip(OF_A_TIER, reading, strict=True) if count}
    if not counted:
        return []
    counted |= {"user_s", "system_s"}
    return [
        {
            name: _in_units(name, last - first) if name in counted else None
            for name, first, last in zip(OF_A_TIER, *readings, strict=True)
        }
        for readings in zip(before, after, strict=True)
    ]
