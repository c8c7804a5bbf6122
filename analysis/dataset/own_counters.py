"""What macOS counted for a load alone. None of it is ever added to, or taken from, the machine's energy.

Which cores macOS counts as P on a chip with super cores, such as the M5 Pro, is not known. A setuid command
has no counters, and a child that is never waited for adds no time.
"""

import json
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.quantities import with_margin
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import percent
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.events import WITHOUT_CHILDREN

ENERGY, PER_CYCLE, CHILDREN = "own_energy_j", "instructions_per_cycle", "children_cpu_pct"
EXPLANATION = (
    "Own CPU energy is macOS's estimate for one process, and for the CPU alone. It is counted apart from the "
    "whole machine's energy, so do not add or subtract the two."
)

_OF_THE_PROCESS = ["process_energy_j", "p_energy_j", "cycles", "instructions"]
_SHARE, _PER_CYCLE_ON = re.compile(r"own_on_(.+)_pct"), re.compile(rf"{PER_CYCLE}_on_(.+)")
#: With more of the CPU time than this in its children, the first process says little of a command.
_MOST_CHILDREN_PCT = 50
#: A kind of core with less of a load's cycles ran little but its start.
_LEAST_CYCLE_SHARE = 0.01


def with_own_counters(data: Dataset, runs: pd.DataFrame) -> pd.DataFrame:
    """`runs`, by `input` and `run`, with a column for each of `own_estimates` that was counted."""
    counted = [
        _counted(recording.whole).assign(input=index)
        for index, recording in enumerate(data)
        if recording.whole.has_values("runs", ["children_cpu_s", *_OF_THE_PROCESS])
    ]
    if not counted:
        return runs
    table = pd.concat(counted).set_index("input", append=True).dropna(axis=1, how="all")
    return runs.join(table, on=["run", "input"])


def _counted(recording: Input) -> pd.DataFrame:
    runs = recording.read("runs", ["run", "cpu_s", "children_cpu_s", "details", *_OF_THE_PROCESS])
    runs = runs.set_index("run")
    parents = runs.details[runs.children_cpu_s > 0].dropna()
    apart = {run: own for run, text in parents.items() if (own := json.loads(text).get(WITHOUT_CHILDREN))}
    first_process = pd.DataFrame(list(apart.values()), list(apart), _OF_THE_PROCESS, dtype=float)
    own = runs[_OF_THE_PROCESS].astype(float).fillna(first_process)
    # A command's `cpu_s` includes its children's.
    children_pct = (100 * runs.children_cpu_s / runs.cpu_s).clip(upper=100)
    energy_j = own.process_energy_j.where(own.process_energy_j > 0)
    by_kind = _by_kind(recording).reindex(runs.index)
    on_p_pct = (100 * own.p_energy_j / energy_j).where(by_kind.isna().all(axis=1))
    table = pd.DataFrame(
        {
            ENERGY: energy_j,
            "own_on_P_pct": on_p_pct,
            PER_CYCLE: own.instructions / own.cycles.where(own.cycles > 0),
            CHILDREN: children_pct.where(runs.index.isin(list(apart))),
        }
    )
    table = table.combine_first(by_kind)[list(dict.fromkeys([ENERGY, *by_kind, *table]))]
    table.loc[table[CHILDREN] > _MOST_CHILDREN_PCT, table.columns != CHILDREN] = float("nan")
    return table


def _by_kind(recording: Input) -> pd.DataFrame:
    """From the counters of each run's threads."""
    counters = recording.read("counters", ["run", "tier", "energy_j", "cycles", "instructions"])
    tiers = sorted(counters.tier.unique().tolist())
    if len(tiers) < 2:
        return pd.DataFrame()
    kinds = recording.kinds if len(recording.kinds) == len(tiers) else {n: f"tier_{n}" for n in tiers}
    energy_j, cycles, instructions = (
        counters.groupby(["run", "tier"])[name].sum(min_count=1).unstack().rename(columns=kinds)
        for name in ("energy_j", "cycles", "instructions")
    )
    shares = 100 * energy_j.div(energy_j.sum(axis=1), axis=0)
    per_cycle = (instructions / cycles).where(cycles.div(cycles.sum(axis=1), axis=0) >= _LEAST_CYCLE_SHARE)
    return shares.add_prefix("own_on_").add_suffix("_pct").join(per_cycle.add_prefix(f"{PER_CYCLE}_on_"))


def own_estimates(repeats: pd.DataFrame) -> dict[str, Estimate]:
    """Means over rows of `with_own_counters`. Where children did most of the work, only their share."""
    found = {}
    for key in repeats.columns:
        is_share = key == CHILDREN or _SHARE.fullmatch(key)
        if (is_share or key == ENERGY or key.startswith(PER_CYCLE)) and repeats[key].notna().any():
            values = repeats[key].fillna(0) if key == CHILDREN else repeats[key].dropna()
            level = mean(values, "%" if is_share else "J" if key == ENERGY else "")
            found[key] = level.bounded(most=100) if is_share else level.bounded()
    if CHILDREN in found and repeats[CHILDREN].max() > _MOST_CHILDREN_PCT:
        return {CHILDREN: found[CHILDREN]}
    return found


def children_warnings(name: str, estimates: Mapping[str, Estimate]) -> list[Notice]:
    if CHILDREN not in estimates:
        return []
    share = estimates[CHILDREN].value / 100
    fate = (
        "So its own CPU energy and instructions are not given. To count a program, run it directly: with no "
        "shell, pipe or wrapper."
        if not estimates.keys() & {ENERGY, PER_CYCLE}
        else "Its own CPU energy and instructions leave them out."
    )
    message = (
        f"{name} started other processes, which took {percent(share)} of its CPU time, and macOS does "
        f"not count children. {fate} The whole machine's energy includes them."
    )
    return [Notice("children-not-counted", message)]


def _by_pattern(pattern: re.Pattern[str], estimates: Mapping[str, Estimate]) -> dict[str, float]:
    matches = ((pattern.fullmatch(key), each.value) for key, each in estimates.items())
    return {f"{found[1].replace('_', ' ')} cores": value for found, value in matches if found}


def split_in_words(estimates: Mapping[str, Estimate]) -> str:
    """`94% on P cores, 6% on E cores`."""
    return ", ".join(f"{share:.0f}% on {cores}" for cores, share in _by_pattern(_SHARE, estimates).items())


def own_sentence(who: str, estimates: Mapping[str, Estimate], machine_j: Estimate | None) -> str | None:
    """`machine_j` is the CPU energy of the whole machine over the same runs."""
    clauses = []
    if energy := estimates.get(ENERGY):
        split = split_in_words(estimates)
        clauses.append(f"took {with_margin(energy)} of its own CPU energy" + (f" ({split})" if split else ""))
    rates = [f"{rate:.2f} on {cores}" for cores, rate in _by_pattern(_PER_CYCLE_ON, estimates).items()]
    if PER_CYCLE in estimates:
        by_kind = f" ({', '.join(rates)})" if len(rates) > 1 else ""
        clauses.append(f"ran {estimates[PER_CYCLE].value:.2f} instructions a cycle{by_kind}")
    if not clauses:
        return None
    beside = f" The whole machine's CPU took {with_margin(machine_j)}." if energy and machine_j else ""
    who += ", its children aside," if CHILDREN in estimates else ""
    return f"{who} {' and '.join(clauses)}.{beside}"


def explanation(counted: Sequence[Mapping[str, Estimate]]) -> list[str]:
    return [EXPLANATION] if any(ENERGY in each for each in counted) else []
