"""The same workload on each condition, with its difference from the first condition that ran it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.labels import WHOLE, Load, describe_together
from corewatt.analysis.dataset.phases import STEADY
from corewatt.analysis.dataset.power import ANE, CPU, GPU, PACKAGE
from corewatt.analysis.inputs.machines import cores_by_tier
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.result import GroupResult
from corewatt.analysis.stats.compare import Comparison, compare
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import correlated_mean, mean
from corewatt.analysis.stats.stretches import Columns, Floats, known_values, rows_at
from corewatt.analysis.text import in_number_order
from corewatt.collector.model.errors import Notice

#: What is compared, in order.
KEYS = [
    *("seconds", "rate", "power_mw", "energy_j", "cpu_power_mw", "gpu_power_mw", "ane_power_mw"),
    *("package_power_mw", "freq_mhz", "total_active_pct"),
]
UNDER_LOAD = "under load"
_FOR_TRIALS = ["seconds", "rate", "power_mw", "energy_j", "freq_mhz"]
_FEWEST_SAMPLES_FOR_AN_INTERVAL = 12
#: Below this a GPU is at rest, and a ratio to its power says only how near zero that was.
_GPU_AT_REST_MW = 50.0

_ONE_RUN = Notice(
    "one-run",
    "A workload that ran only once in a condition has no interval there, and nor has its difference. "
    "Record with repeats.",
)
_WITHIN_A_LOG = Notice(
    "unmatched-work",
    "An input shares no workload with the others, so wholes are compared. The intervals cover variation "
    "within each, not between runs, and a difference may lie in the work, not the machine. For like with "
    "like, run one plan on each machine, or label logs with `corewatt import --run`.",
)


@dataclass
class Cell:
    """One workload on one condition."""

    workload: str
    condition: Condition
    n: int
    means: dict[str, Estimate]
    reference: "Cell | None" = None
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    #: What this condition ran, where `workload` counts threads by its cores.
    ran: str | None = None
    #: How many runs lie behind each mean.
    runs: dict[str, int] = field(default_factory=dict)
    #: Quantities that under half its samples have, as frequency does where the fast cores are seldom busy.
    sparse: set[str] = field(default_factory=set)
    #: What `workload` is the name of, where it is made from loads.
    loads: tuple[Load, ...] = ()

    @property
    def ratios(self) -> dict[str, Estimate]:
        """Those that go with the verdicts."""
        return {
            key: ratio for key, comparison in self.comparisons.items() if (ratio := comparison.stated_ratio)
        }

    @property
    def verdicts(self) -> dict[str, str]:
        return {key: comparison.verdict for key, comparison in self.comparisons.items()}

    @property
    def whole(self) -> bool:
        """Whether it covers whatever the condition did, so that the work is not known to be alike."""
        return _WITHIN_A_LOG in self.warnings

    @property
    def has_a_set_time(self) -> bool:
        """Its time and energy then say nothing of the work done."""
        trials = self.condition.trials
        if trials.empty:
            return False
        return bool(trials.fixed_time[(trials.workload == self.workload) & (trials.role == "load")].any())

    def result(self) -> GroupResult:
        estimates: dict[str, Estimate] = {}
        for name, level in self.means.items():
            estimates[name] = level
            estimates |= self.comparisons[name].estimates(name) if name in self.comparisons else {}
        details = {
            "side": self.condition.name,
            "input": self.condition.recording.name,
            "workload": self.workload,
            "reference": self.reference.condition.name if self.reference else None,
            **({"verdicts": self.verdicts} if self.reference else {}),
        }
        return GroupResult(
            f"{self.condition.name}: {self.workload}", self.n, None, estimates, self.warnings, details
        )


def contrast(conditions: Sequence[Condition]) -> list[Cell]:
    """Workloads that two or more conditions ran. A condition that shares none is compared as a whole."""
    labelled = _labelled_trials(conditions)
    counts = Counter(workload for trials in labelled.values() for workload in trials.workload.unique())
    shared = sorted((workload for workload, count in counts.items() if count > 1), key=in_number_order)
    by_workload: dict[str, list[Cell]] = {workload: [] for workload in shared}
    unmatched = len(labelled) < len(conditions)
    for condition, trials in labelled.items():
        matched = trials[trials.workload.isin(shared)]
        unmatched |= matched.empty
        for workload, rows in matched.groupby("workload", sort=False):
            by_workload[str(workload)].append(_from_trials(str(workload), condition, rows))
    groups = list(by_workload.values())
    if unmatched:
        wholes = [
            condition for condition in conditions if condition.whole and len(condition.samples["sample"])
        ]
        any_rest = any(condition.samples["quiet"].any() for condition in wholes)
        for workload in (UNDER_LOAD, WHOLE) if any_rest else (WHOLE,):
            groups.append(
                [
                    _from_samples(workload, condition, _samples_of(condition, workload), [_WITHIN_A_LOG])
                    for condition in wholes
                ]
            )
    cells = []
    for group in groups:
        known = [cell for cell in group if cell.means]
        for cell in known[1:]:
            _set_against(cell, known[0])
        cells += known if len(known) > 1 else []
    _judge(cells)
    for cell in cells:
        steps = [mhz for cluster in cell.condition.recording.topology for mhz in cluster.steps_mhz]
        for name, level in cell.means.items():
            cell.means[name] = level.bounded(most=max(steps) if steps and name == "freq_mhz" else np.inf)
    return cells


def _judge(cells: Sequence[Cell]) -> None:
    """All are corrected together, since any one of them could be stated."""
    pairs = {
        (place, key): (cell.means[key], cell.reference.means[key])
        for place, cell in enumerate(cells)
        for key in KEYS
        if cell.reference and key in _comparable(cell, cell.reference)
    }
    for (place, key), comparison in compare(pairs).items():
        least = min(side.value for side in pairs[place, key])
        at_rest = key in (GPU.column, ANE.column) and least < _GPU_AT_REST_MW
        cells[place].comparisons[key] = (
            replace(comparison, ratio=None, typical_ratio=None) if at_rest else comparison
        )


def _comparable(cell: Cell, reference: Cell) -> set[str]:
    keys = cell.means.keys() & reference.means.keys()
    is_alike = cell.condition.power_scope == reference.condition.power_scope
    return keys if is_alike else keys - {"power_mw", "energy_j"}


def _labelled_trials(conditions: Sequence[Condition]) -> dict[Condition, pd.DataFrame]:
    """The trials with a workload, for each condition that has trials.

    Where chips differ in their cores, a trial that fills them counts again as `×fast` or `×all`.
    """
    tiers = [
        [count for _, count in sorted(cores_by_tier(condition.recording).items())] for condition in conditions
    ]
    fast, every = [sum(each[:-1] or each) for each in tiers], list(map(sum, tiers))
    names = {"fast": fast, "all": every} if fast != every else {"all": every}
    extended = {}
    for place, condition in enumerate(conditions):
        if condition.trials.empty:
            continue
        trials = condition.trials.dropna(subset="workload")
        parts = [trials.assign(ran=trials.workload)]
        loads = parts[0][trials.role == "load"]
        for name, counts in names.items():
            if len(loads) and len(set(counts) - {0}) > 1:
                filled = pd.Series([_filling(each, counts[place], name) for each in loads.loads], loads.index)
                renamed = filled.map(describe_together)
                # Each thread has the same loops, so the work differs, and with it time and energy.
                again = loads.assign(workload=renamed, loads=filled, seconds=np.nan, energy_j=np.nan)
                parts.append(again[renamed != loads.workload])
        extended[condition] = pd.concat(parts)
    return extended


def _filling(loads: tuple[Load, ...], cores: int, name: str) -> tuple[Load, ...]:
    return tuple(load.changed(threads=name) if load.get("threads") == cores else load for load in loads)


def _samples_of(condition: Condition, workload: str) -> Columns:
    samples = condition.samples
    if workload == WHOLE:
        return samples
    is_unknown = np.isnan(samples["total_active_pct"]) & np.isnan(samples["power_mw"])
    return rows_at(samples, ~samples["quiet"] & ~is_unknown)


def _from_trials(workload: str, condition: Condition, rows: pd.DataFrame) -> Cell:
    if (rows.role == "declared").all():
        steady = rows_at(condition.samples, slice(rows["first"].iloc[0], rows["stop"].iloc[0]))
        within = Notice(
            "one-run", "An imported log is one run: its intervals leave out run-to-run variation."
        )
        return _from_samples(workload, condition, steady, [within])
    units = {name: Quantity.of(name).unit for name in KEYS}
    if rows.bytes.notna().any():
        units["rate"] = "bytes/s"
    known = {name: rows[name].dropna() for name in _FOR_TRIALS}
    means = {name: mean(values, units[name]) for name, values in known.items() if len(values)}
    warnings = [_ONE_RUN] if len(rows) == 1 else []
    return Cell(
        workload,
        condition,
        len(rows),
        means,
        warnings=warnings,
        ran=rows.ran.iloc[0],
        loads=rows.loads.iloc[0],
        runs={name: len(values) for name, values in known.items()},
    )


def _from_samples(workload: str, condition: Condition, samples: Columns, warnings: list[Notice]) -> Cell:
    count, known = (
        len(samples["sample"]),
        {name: known_values(samples[name]) for name in STEADY if name in KEYS},
    )
    names = [name for name, values in known.items() if len(values)]
    if condition.power_scope == PACKAGE.title:
        names = [name for name in names if name not in (CPU.column, PACKAGE.column)]
    means = {name: sample_mean(known[name], Quantity.of(name).unit) for name in names}
    sparse = {name for name in names if 2 * len(known[name]) < count}
    return Cell(workload, condition, count, means, warnings=list(warnings), sparse=sparse)


def sample_mean(known: Floats, unit: str) -> Estimate:
    """The mean of samples in time order. A few correlated samples cannot support an interval."""
    if len(known) < _FEWEST_SAMPLES_FOR_AN_INTERVAL:
        return Estimate(known.mean(), unit=unit)
    return correlated_mean(known, unit)


def _set_against(cell: Cell, reference: Cell) -> None:
    cell.reference = reference
    ours, theirs = cell.condition, reference.condition
    if "power_mw" in cell.means.keys() & reference.means.keys() and ours.power_scope != theirs.power_scope:
        cell.warnings.append(
            Notice(
                "unlike-power",
                f"Power covers {ours.power_scope} in {ours.name} but {theirs.power_scope} in {theirs.name}, "
                "so the totals are not compared.",
            )
        )
