"""Cluster frequency against total active residency."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.amounts import gigahertz
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.records import records
from corewatt.analysis.core.result import Estimate, GroupResult, Result
from corewatt.analysis.data import frequency_curve
from corewatt.analysis.data.frequency_points import KEPT, REASONS, Filter, read_points
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.topology import pooled_kinds
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.frequency import charts, checks, levels
from corewatt.analysis.studies.frequency.checks import RECORD_WITH
from corewatt.analysis.studies.frequency.levels import Cores
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.store.recording import Recording

_UNITS = {"intercept": "MHz", "slope": "MHz/%", "curvature": "MHz/%²"}
#: A frequency that stays within this is constant, and is not fitted.
_CONSTANT_MHZ = 1.0


@dataclass
class _Group:
    cores: Cores
    result: GroupResult
    points: pd.DataFrame
    fit: fitting.Fit | None
    mixed_qos: bool = False

    @cached_property
    def kept(self) -> pd.DataFrame:
        return self.points[self.points.verdict == KEPT]

    @property
    def is_staircase(self) -> bool:
        return any(each.code == "staircase" for each in self.result.warnings)


ANALYSIS = Analysis(
    "frequency",
    "Frequency against total active residency",
    needs=[needs.CLUSTER_FREQUENCY, needs.CORE_RESIDENCY],
    record_with=RECORD_WITH,
    method=(
        "Least squares of each cluster's frequency F on its total active residency R, for each kind of core, "
        "over samples in which the cluster was busy throughout, less gross outliers. The curve is quadratic "
        "if the 95% interval of its curvature excludes zero, else linear. Intervals treat a repeat as the "
        "independent unit, else a trial, else a block of neighbouring samples."
    ),
    options={
        "degree": "1 for a line, 2 for a quadratic. Chosen from the data if not given.",
        "min_residency": "Least total active residency, in %. One busy core is 100.",
        "max_residency": "Greatest total active residency, in %.",
        "min_busy": "Least share of a sample for which the cluster was active, in %.",
        "workload": "Use only the samples of this kernel or label, such as compress.",
    },
)


def frequency(
    *inputs: Inputs,
    degree: Literal[1, 2] | None = None,
    min_residency: float = 95.0,
    max_residency: float | None = None,
    min_busy: float = 99.0,
    workload: str | None = None,
    where: Where = None,
    pool: bool = False,
) -> Result:
    """Fit F = intercept + slope R (+ curvature R²) for each kind of core.

    `workload="compress", min_busy=0, min_residency=150, degree=2` is Howard Oakley's own method.
    """
    return ANALYSIS.run(
        _compute, open_inputs(inputs, where), pool, degree, min_residency, max_residency, min_busy, workload
    )


def _compute(
    recordings: list[Recording],
    degree: int | None,
    min_residency: float,
    max_residency: float | None,
    min_busy: float,
    workload: str | None,
) -> Result:
    if degree not in (None, 1, 2):
        raise UsageError(f"The degree is 1 or 2, not {degree!r}.")
    chosen = Filter(min_residency, max_residency, min_busy)
    points = read_points(recordings)
    if workload is not None:
        points = _of_workload(points, workload)
    points["verdict"] = chosen.verdicts(points)
    kinds, names = pooled_kinds(recordings), [each.name for each in recordings]
    groups: list[_Group] = []
    whole: list[_Group] = []
    # A power mode may cap frequency, so each has its own curves.
    for mode in sorted({"", *points["mode"].unique()}):
        for tier, kind in kinds.items():
            own = points[(points.tier == tier) & (points["mode"] == mode)]
            if mode and not (own.verdict == KEPT).any():
                continue
            cores = Cores(kind, mode)
            if tier > 0 and tier == max(kinds):
                found = _slowest_groups(cores, own, chosen, degree, names)
            else:
                found = [_group(cores, own, chosen, degree, names)]
            groups += found
            whole.append(found[0])

    tables = [levels.levels(group.kept, group.result.group) for group in whole]
    for group, table in zip(whole, tables, strict=True):
        group.result.details["levels"] = records(table)
        group.result.details |= {"kind": group.cores.kind, "cores": str(group.cores)}
    table = pd.concat([each for each in tables if len(each)] or tables, ignore_index=True)

    sloping = [group for group in groups if group.fit]
    drawn = sloping or [max(groups, key=lambda group: group.result.n)]
    main, *others = [
        charts.fit_chart(group.cores, group.points, group.fit, group is drawn[0], group.is_staircase)
        for group in drawn[:3]
    ]
    by_name = {group.cores.name: group.cores for group in whole}
    figures = [main, *_level_charts(table, by_name)]
    findings = []
    for group in (each for each in groups if each.result.n):
        fitted = [] if group.mixed_qos else [_finding(group)]
        by_cores = list(_level_findings(table[table.group == group.cores.name], group.cores))
        findings += [*by_cores, *fitted] if group.is_staircase else [*fitted, *by_cores]
    if groups[0].kept.direction.any() and len(pairs := levels.up_and_down(groups[0].kept)):
        first = groups[0].result
        lag = first.estimates["hysteresis"] = levels.hysteresis(pairs)
        verdict = "hysteresis" if fitting.shows(lag) else "no evidence of hysteresis"
        findings.append(
            f"{first.group} cores: frequency on the way down less the way up is {lag}: {verdict}."
        )
        figures.append(charts.mountain_chart(groups[0].cores, pairs, lag))
    findings += [_left_out(group) for group in whole if group.result.n]
    return Result([group.result for group in groups], table, [*figures, *others], findings)


def _of_workload(points: pd.DataFrame, workload: str) -> pd.DataFrame:
    if not (points.workload == workload).any():
        known = "; ".join(points.workload.value_counts().index[:20]) or "none, as nothing says what ran"
        raise CorewattError(f"No sample belongs to the workload {workload!r}. The workloads are: {known}.")
    return points[points.workload == workload].copy()


def _slowest_groups(
    cores: Cores, points: pd.DataFrame, chosen: Filter, degree: int | None, names: list[str]
) -> list[_Group]:
    """The slowest cores' frequency follows QoS, so a curve is fitted only within one."""
    kind = cores.name
    qos = points.qos[points.verdict == KEPT]
    classes = sorted(qos.dropna().unique())
    if len(classes) > 1:
        whole = _Group(
            cores, GroupResult(kind, len(qos), details=_counts(points)), points, None, mixed_qos=True
        )
        message = f"{kind}: frequency follows QoS, not residency, so each QoS has its own fit."
        whole.result.warnings.append(Notice("mixed-qos", message))
        parts = {replace(cores, qos=each): points[points.qos == each] for each in classes}
        return [whole, *(_group(own, part, chosen, degree, names) for own, part in parts.items())]
    group = _group(cores, points, chosen, degree, names)
    if group.fit and qos.isna().mean() > 0.1:
        message = (
            f"{kind}: frequency follows QoS, which is not known here. A slope holds only within one QoS."
        )
        group.result.warnings.append(Notice("unknown-qos", message))
    return [group]


def _group(
    cores: Cores, points: pd.DataFrame, chosen: Filter, degree: int | None, names: list[str]
) -> _Group:
    name = cores.name
    kept = points[points.verdict == KEPT]
    if len(outliers := kept.index[frequency_curve.gross_outliers(kept)]):
        points = points.assign(verdict=points.verdict.mask(points.index.isin(outliers), "outlier"))
        kept = kept.drop(outliers)
    fit = frequency_curve.fit_curve(kept, degree)
    fitted_degree = len(fit.coefficients) - 1 if fit else 1
    result = GroupResult(name, len(kept), fit.r2 if fit else None, details=_counts(points))
    result.details["looser_filters"] = looser = checks.looser_fits(points, chosen, fitted_degree)
    loaded = int(chosen.in_range(points).sum())
    result.warnings += checks.few_survive(name, len(kept), loaded, looser)
    if fit is None:
        if len(kept) >= frequency_curve.FEWEST_SAMPLES:
            message = (
                f"{name}: residency is only ever {_span(kept)}, so no line is warranted. The median is "
                f"{gigahertz(kept.freq_mhz.median())}. To record a range: {RECORD_WITH}"
            )
            result.warnings.append(Notice("narrow-range", message))
        return _Group(cores, result, points, None)
    if kept.freq_mhz.max() - kept.freq_mhz.min() < _CONSTANT_MHZ:
        level = Estimate(kept.freq_mhz.median(), unit="MHz")
        result.r2, result.estimates = None, {"intercept": level, "slope": Estimate(0, unit="MHz/%")}
        result.details |= {"degree": 0, "equation": f"F = {level.value:.0f}"}
        return _Group(cores, result, points, None)
    result.estimates = fit.estimates(_UNITS)
    result.details |= {
        "degree": fitted_degree,
        "equation": fit.equation("F", "R"),
        "independent_unit": fit.independent,
        "independent_units": fit.unit_count,
        "robust": dict(
            zip(_UNITS, frequency_curve.robust_coefficients(kept, fitted_degree).tolist(), strict=False)
        ),
    }
    if degree == 2 and fitted_degree == 1:
        message = f"{name}: a quadratic needs a third level of residency, so this is a line."
        result.warnings.append(Notice("too-few-levels", message))
    result.warnings += checks.misleading(name, kept, fit, names)
    return _Group(cores, result, points, fit)


def _counts(points: pd.DataFrame) -> dict[str, object]:
    kept, counts = points[points.verdict == KEPT], points.verdict.value_counts()
    details: dict[str, object] = {"left_out": {reason: int(counts[reason]) for reason in REASONS}}
    if len(kept):
        details["median_mhz"] = float(kept.freq_mhz.median())
        details["residency_pct"] = [float(kept.total_active_pct.min()), float(kept.total_active_pct.max())]
    return details


def _span(kept: pd.DataFrame) -> str:
    ends = dict.fromkeys(f"{each:.0f}" for each in kept.total_active_pct.agg(["min", "max"]))
    return f"{' to '.join(ends)}%"


def _finding(group: _Group) -> str:
    result, kept = group.result, group.kept
    cores, count = group.cores, f"n = {result.n:,}"
    if group.fit is None:
        level = "hold" if result.details.get("degree") == 0 else "run at a median of"
        return (
            f"{cores} {level} {gigahertz(kept.freq_mhz.median())} "
            f"at a total active residency of {_span(kept)} ({count})."
        )
    quality = "" if result.r2 is None else f", r² = {result.r2:.2f}"
    equation = f"{result.details['equation']} (in MHz; {count}{quality})"
    if group.is_staircase:
        return (
            f"For {cores}, a curve through those steps is {equation}, with R the total active residency. It "
            "misses them, so quote the levels."
        )
    ends = group.fit.band([kept.total_active_pct.min(), kept.total_active_pct.max()]).value
    low, high = map(gigahertz, ends.clip(kept.freq_mhz.min(), kept.freq_mhz.max()))
    if low == high:
        return f"{cores} run at about {low} at a total active residency of {_span(kept)}: {equation}."
    terms = [result.estimates[name] for name in ("slope", "curvature") if name in result.estimates]
    doubt = all(each.interval and not fitting.excludes(each) for each in terms)
    return (
        f"{cores} go from about {low} to {high} as total active residency R rises from "
        f"{_span(kept)}: {equation}."
        + (" The trend could be chance: its 95% interval includes zero." if doubt else "")
    )


def _left_out(group: _Group) -> str:
    counts = group.result.details["left_out"]
    reasons = ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in counts.items() if count)
    return f"Left out for {group.cores}, of their clusters' samples: {reasons or 'none'}."


def _level_findings(table: pd.DataFrame, cores: Cores) -> Iterator[str]:
    if (steps := levels.main_levels(table)).freq_mhz.map(gigahertz).nunique() > 1:
        workload = steps.workload.iloc[0]
        work = "" if workload == levels.UNKNOWN_WORKLOAD else f" running {workload}"
        (first_mhz, first_count), *others = zip(steps.freq_mhz, steps["count"], strict=True)
        further = "".join(f", {mhz / 1000:.2f} with {count}" for mhz, count in others)
        lead = "slow down as more of them work:" if levels.shows_slowing(steps) else "ran at"
        yield f"{cores}{work} {lead} {gigahertz(first_mhz)} with {first_count} busy in a cluster{further}."


def _level_charts(table: pd.DataFrame, cores: dict[str, Cores]) -> Iterator[Chart]:
    for by, name, title, xlabel in [
        ("busy cores", "busy-cores", "Frequency by busy cores and workload", "Busy cores in the cluster"),
        ("threads", "threads", "Frequency by thread count and workload", "Threads"),
    ]:
        if len(rows := table[(table.by == "busy cores") == (by == "busy cores")]) > 1:
            yield charts.levels_chart(name, rows, cores, title, xlabel)
