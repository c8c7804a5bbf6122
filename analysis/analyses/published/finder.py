"""The published figures, and the same figures found in recordings."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis import registry
from corewatt.analysis.analyses.frequency import curve
from corewatt.analysis.analyses.frequency.points import (
    KEPT,
    WHOLE_CORES_PCT,
    Filter,
    read_points,
    units,
    within_steps,
)
from corewatt.analysis.analyses.per_thread import fit_lines
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.phases import read_speeds, steady_trials
from corewatt.analysis.dataset.runs import BACKGROUND
from corewatt.analysis.result import GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.means import correlated_mean, mean

#: An estimate, and the number of runs or samples behind it.
Found = tuple[Estimate, int]

_FEWEST_SAMPLES = 5
_OPTIONS: dict[str, dict[str, Any]] = {"scaling": {"max_threads": 5}}


@dataclass(frozen=True)
class Figure:
    what: str
    #: One value, or the ends of a range.
    value: float | list[float]
    unit: str
    #: The built-in plan that records it.
    plan: str
    #: `runs`, `staircase`, `curve`, or the name of an analysis.
    how: str
    #: Which runs or samples; for an analysis, the details of a group. A list means any of its values.
    where: Mapping[str, Any]
    #: The column of `steady_trials`, or the analysis's estimate.
    take: str = ""
    #: Loops for each thread, where the figure is in proportion to them.
    loops: float | None = None

    @property
    def middle(self) -> float:
        return fmean(self.value) if isinstance(self.value, list) else self.value


@dataclass(frozen=True)
class Study:
    chips: list[str]
    figures: list[Figure]
    fast_cores: int | None = None


@cache
def read_studies() -> list[Study]:
    stored = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
    return [
        Study(**each | {"figures": [Figure(**row) for row in each["figures"]]}) for each in stored["study"]
    ]


class Finder:
    """Finds figures in recordings, working out each source of them once."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._results: dict[str, Result] = {}

    def find(self, figure: Figure) -> Found | None:
        own = {"runs": self._in_runs, "staircase": self._on_staircase, "curve": self._on_curve}
        return own.get(figure.how, self._by_analysis)(figure)

    @property
    def unlabelled(self) -> bool:
        """Whether nothing says what was running, so that the staircase is taken from all the work."""
        return bool(self._points.workload.isna().all())

    @cached_property
    def _trials(self) -> pd.DataFrame:
        trials = pd.concat([steady_trials(each, read_speeds(each)) for each in self._data], ignore_index=True)
        return trials.assign(
            kernels=trials.loads.map(lambda loads: sorted(load.kernel for load in loads)),
            background=trials.qos == BACKGROUND,
            low_power=trials.power_mode == "low",
        )[(trials.duty == 1) & ~trials.demoted]

    @cached_property
    def _points(self) -> pd.DataFrame:
        """The fastest cores' samples, outside Low Power mode."""
        found = read_points(self._data)
        return found[(found.tier == 0) & (found.power_mode != "low")]

    @cached_property
    def _staircase(self) -> pd.DataFrame:
        rows = self._points
        kept = Filter(95, None, 99).verdicts(rows) == KEPT
        return rows[kept & (self.unlabelled | rows.workload.isin(["float", "neon"]))]

    def _in_runs(self, figure: Figure) -> Found | None:
        matching = np.ones(len(self._trials), bool)
        for column, wanted in {"background": False, "low_power": False, **figure.where}.items():
            matching &= np.array([each == wanted for each in self._trials[column]], bool)
        if not matching.any():
            return None
        rows = self._trials[matching]
        values = rows[figure.take].astype(float)
        if figure.loops:
            values = values * figure.loops * rows.threads / rows.loops.where(rows.loops > 0)
        values = values.dropna()
        return (mean(values, figure.unit), len(values)) if len(values) else None

    def _on_staircase(self, figure: Figure) -> Found | None:
        rows = self._staircase
        rows = rows[(rows.total_active_pct - 100 * figure.where["busy_cores"]).abs() <= WHOLE_CORES_PCT]
        if len(rows) < _FEWEST_SAMPLES:
            return None
        level = correlated_mean(rows.freq_mhz, figure.unit, units(rows))
        return within_steps(level, rows), len(rows)

    def _on_curve(self, figure: Figure) -> Found | None:
        """By the published method: compression, from 150 to 500%, with no other filter."""
        rows = self._points[self._points.workload == "compress"]
        rows = rows[Filter(150, 500, 0).verdicts(rows) == KEPT]
        at = figure.where["residency_pct"]
        near = (rows.total_active_pct - at).abs() <= curve.LEAST_SPAN_PCT
        if (
            near.sum() < _FEWEST_SAMPLES
            or not rows.total_active_pct.min() <= at <= rows.total_active_pct.max()
        ):
            return None
        if (fit := curve.fit_curve(rows, 2)) is None:
            return None
        return fit.combination([at**power for power in range(len(fit.coefficients))], figure.unit), fit.n

    def _by_analysis(self, figure: Figure) -> Found | None:
        if figure.how not in self._results:
            self._results[figure.how] = self._result_of(registry.find(figure.how))
        matching = [group for group in self._results[figure.how].results if _matches(group, figure)]
        if not matching:
            return None
        group = max(matching, key=lambda each: each.n)
        factor = figure.loops / group.details["loops_per_thread"] if figure.loops else 1.0
        return group.estimates[figure.take].scaled(factor, figure.unit), group.n

    def _result_of(self, analysis: registry.Analysis) -> Result:
        if analysis.name != "per-thread":
            return analysis.function(self._data, pool=True, **_OPTIONS.get(analysis.name, {}))
        usable, _ = registry.meeting_needs(self._data, analysis.needs)
        return fit_lines(usable)[0] if usable else Result([])


def _matches(group: GroupResult, figure: Figure) -> bool:
    facts = group.details
    in_low_power = facts.get("power_mode") == "low" or facts.get("low_power")
    return (
        figure.take in group.estimates
        and not (in_low_power or (figure.how == "per-thread" and facts.get("qos") == BACKGROUND))
        and facts.get("duty", 1) == 1
        and (not figure.loops or bool(facts.get("loops_per_thread")))
        and all(
            facts.get(key) in (each if isinstance(each, list) else [each])
            for key, each in figure.where.items()
        )
    )
