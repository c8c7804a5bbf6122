"""The published figures, and the same figures found in recordings."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from corewatt.analysis import fitting, studies
from corewatt.analysis.comparison.sides import observations, read_levels
from corewatt.analysis.frequency_curve import curve, points
from corewatt.analysis.frequency_curve.levels import WHOLE_CORES_PCT
from corewatt.analysis.result import Estimate, GroupResult, Result
from corewatt.analysis.timed_runs import BACKGROUND, timed_runs
from corewatt.collector.store.recording import Recording

#: An estimate, and the number of runs or windows behind it.
Found = tuple[Estimate, int]

_FEWEST_WINDOWS = 5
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
    #: Which runs or windows; for an analysis, patterns for a result's group and details.
    where: Mapping[str, Any]
    #: The column of `observations`, or the analysis's estimate.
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


def read_studies() -> list[Study]:
    stored = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
    return [
        Study(**each | {"figures": [Figure(**row) for row in each["figures"]]}) for each in stored["study"]
    ]


class Finder:
    """Finds figures in recordings, working out each source of them once."""

    def __init__(self, recordings: Sequence[Recording], done: Iterable[Result] = ()) -> None:
        self._recordings = recordings
        self._results = {each.analysis: each for each in done if each.analysis not in _OPTIONS}

    def find(self, figure: Figure) -> Found | None:
        own = {"runs": self._in_runs, "staircase": self._on_staircase, "curve": self._on_curve}
        return own.get(figure.how, self._by_analysis)(figure)

    @property
    def unlabelled(self) -> bool:
        """Whether nothing says what was running, so that the staircase is taken from all the work."""
        return bool(self._points.workload.isna().all())

    @cached_property
    def _trials(self) -> pd.DataFrame:
        parts = []
        for number, recording in enumerate(self._recordings):
            windows = read_levels(recording)
            trials = observations(recording, windows)
            runs = timed_runs([recording])
            uneven = runs.trial[(runs.duty < 1) | runs.demote_s.notna()]
            parts.append(trials.assign(input=number, even=~trials.trial.isin(uneven)))
        trials = pd.concat(parts, ignore_index=True)
        kernels = [" + ".join(sorted(str(each).split(" + "))) for each in trials.kernel]
        return trials.assign(
            kernel=kernels, background=trials.qos == BACKGROUND, low_power=trials.power_mode == "low"
        )

    @cached_property
    def _points(self) -> pd.DataFrame:
        """The fastest cores' windows, outside Low Power mode."""
        found = points.read_points(self._recordings)
        usual = found.tier == 0
        for number, recording in enumerate(self._recordings):
            modes = recording.runs.set_index("run").power_mode
            samples = recording.samples
            low = samples.run.map(modes).astype(object).fillna(recording.machine.power_mode or "") == "low"
            usual &= (found.input != number) | ~found["sample"].isin(samples["sample"][low])
        return found[usual]

    def _in_runs(self, figure: Figure) -> Found | None:
        rows = self._trials[self._trials.even]
        for column, wanted in {"background": False, "low_power": False, **figure.where}.items():
            rows = rows[rows[column] == wanted]
        values = rows[figure.take].astype(float)
        if figure.loops:
            values = values * figure.loops * rows.threads / rows.loops.where(rows.loops > 0)
        values = values.dropna()
        return (fitting.mean(values, figure.unit), len(values)) if len(values) else None

    def _on_staircase(self, figure: Figure) -> Found | None:
        rows = self._points
        rows = rows[
            (points.Filter(95, None, 99).verdicts(rows) == points.KEPT)
            & ((rows.total_active_pct - 100 * figure.where["busy_cores"]).abs() <= WHOLE_CORES_PCT)
            & (self.unlabelled | rows.workload.isin(["float", "neon"]))
        ]
        if len(rows) < _FEWEST_WINDOWS:
            return None
        return fitting.mean(rows.freq_mhz, figure.unit, points.units(rows)), len(rows)

    def _on_curve(self, figure: Figure) -> Found | None:
        """By the published method: compression, from 150 to 500%, with no other filter."""
        rows = self._points[self._points.workload == "compress"]
        rows = rows[points.Filter(150, 500, 0).verdicts(rows) == points.KEPT]
        at = figure.where["residency_pct"]
        if not rows.total_active_pct.min() <= at <= rows.total_active_pct.max():
            return None
        if (fit := curve.fit_curve(rows, 2)) is None:
            return None
        return fit.combination([at**power for power in range(len(fit.coefficients))], figure.unit), fit.n

    def _by_analysis(self, figure: Figure) -> Found | None:
        if figure.how not in self._results:
            options = _OPTIONS.get(figure.how, {})
            self._results[figure.how] = studies.find(figure.how)(self._recordings, pool=True, **options)
        matching = [group for group in self._results[figure.how].results if _matches(group, figure)]
        if not matching:
            return None
        group = max(matching, key=lambda each: each.n)
        factor = figure.loops / group.details["loops_per_thread"] if figure.loops else 1.0
        return fitting.scaled(group.estimates[figure.take], factor, figure.unit), group.n


def _matches(group: GroupResult, figure: Figure) -> bool:
    facts = {"group": group.group, **group.details}
    # An analysis adds the power mode to a workload's name where there are several.
    usual = {key: str(value).replace(" (automatic power)", "") for key, value in facts.items()}
    unlike = figure.how == "per-thread" and facts.get("qos") == BACKGROUND
    return (
        figure.take in group.estimates
        and not (unlike or facts.get("power_mode") == "low" or "(low power)" in group.group)
        and (not figure.loops or bool(facts.get("loops_per_thread")))
        and all(fnmatchcase(usual.get(key, ""), pattern) for key, pattern in figure.where.items())
    )
