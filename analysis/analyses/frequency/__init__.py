"""Cluster frequency against total active residency."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Unpack

import pandas as pd

from corewatt.analysis.analyses.frequency import charts, curve, findings, levels
from corewatt.analysis.analyses.frequency.curve import RECORD_WITH
from corewatt.analysis.analyses.frequency.levels import Cores
from corewatt.analysis.analyses.frequency.points import KEPT, REASONS, Filter, read_points
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.running import ONE_CORE_PCT, THROUGHOUT_PCT
from corewatt.analysis.dataset.tidy import joinable
from corewatt.analysis.inputs.machines import pooled_kinds
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.regression import Fit
from corewatt.analysis.tables import records
from corewatt.analysis.text import gigahertz
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.wording import counted

_UNITS = {"intercept": "MHz", "slope": "MHz/%", "curvature": "MHz/%²"}
#: A frequency that stays within this is constant, and is not fitted.
_CONSTANT_MHZ = 1.0
#: A report does not lead with a frequency from fewer samples.
_FEWEST_TO_LEAD = 10
_ABOUT_THE_CURVE = ("staircase", "outlier-sensitive", "no-interval")


@dataclass
class _Group:
    cores: Cores
    result: GroupResult
    points: pd.DataFrame
    #: The curve that is stated and drawn.
    fit: Fit | None
    mixed_qos: bool = False

    @cached_property
    def kept(self) -> pd.DataFrame:
        return self.points[self.points.verdict == KEPT]

    @property
    def is_staircase(self) -> bool:
        return any(each.code == "staircase" for each in self.result.warnings)


@analysis(
    "Frequency against total active residency",
    needs=[needs.CLUSTER_FREQUENCY, needs.CORE_RESIDENCY],
    record_with=RECORD_WITH,
    method=(
        "Least squares of each cluster's frequency F on its total active residency R, for each kind of core, "
        "over samples in which the cluster was busy throughout, less gross outliers. The curve is quadratic "
        "if four levels of R test it and its curvature is clear, else linear. Intervals treat a "
        "repeat as the "
        "independent unit, else a trial, else a block of neighbouring samples."
    ),
    estimates={
        "intercept, slope, curvature": "Of F = intercept + slope × R + curvature × R², in MHz and %",
        "busy_N_freq_mhz": "The level with N cores busy, where no curve is stated",
        "hysteresis": "Frequency as load falls, less that as it climbed, with as many cores busy",
    },
    charts={
        "fit": "Frequency against residency; fit-NAME for further kinds of core",
        "busy-cores": "Frequency by busy cores and workload",
        "threads": "Frequency by thread count and workload",
        "hysteresis": "Frequency as threads are added, and taken away",
    },
)
def frequency(
    *inputs: Inputs,
    degree: Annotated[
        Literal[1, 2] | None, "1 for a line, 2 for a quadratic. Chosen from the data if not given."
    ] = None,
    min_residency: Annotated[
        float, "Least total active residency, in %. One busy core is 100."
    ] = ONE_CORE_PCT,
    max_residency: Annotated[float | None, "Greatest total active residency, in %."] = None,
    min_busy: Annotated[
        float, "Least share of a sample for which the cluster was active, in %."
    ] = THROUGHOUT_PCT,
    workload: Annotated[str | None, "Use only the samples of this kernel or label, such as compress."] = None,
    **shared: Unpack[Shared],
) -> Result:
    """Fit F = intercept + slope R (+ curvature R²) for each kind of core.

    `workload="compress", min_busy=0, min_residency=150, degree=2` is Howard Oakley's own method.
    """
    data = Dataset.of(inputs)
    if degree not in (None, 1, 2):
        raise UsageError(f"The degree is 1 or 2, not {degree!r}.")
    chosen = Filter(min_residency, max_residency, min_busy)
    points = read_points(data)
    if workload is not None:
        points = _of_workload(points, workload)
    points["verdict"] = chosen.verdicts(points)
    kinds, names = pooled_kinds(data), [each.name for each in data]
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

    for group in groups:
        group.result.fit = group.fit and joinable(group.fit, data)
    tables = [levels.levels(group.kept, group.result.group) for group in whole]
    for group, table in zip(whole, tables, strict=True):
        group.result.details["levels"] = records(table)
        group.result.details |= {"kind": group.cores.kind, "cores": str(group.cores)}
    table = pd.concat([each for each in tables if len(each)] or tables, ignore_index=True)

    sloping = [group for group in groups if group.fit]
    drawn = sloping or [max(groups, key=lambda group: group.result.n)]
    main, *others = [_fit_chart(group, table, group is drawn[0]) for group in drawn[:3]]
    figures = [main, *_level_charts(table, {group.cores.name: group.cores for group in whole})]
    answers, existing = [], {figure.name for figure in (*figures, *others)}
    for group in (group for group in groups if group.result.n):
        wanted = [charts.fit_name(group.cores, group is drawn[0])]
        if group is groups[0]:
            wanted += ["busy-cores", "threads"]
        chart = next((name for name in wanted if name in existing), "")
        answers += _answers(group, table, chart, leads=group is groups[0])
    if groups[0].kept.direction.any() and len(pairs := levels.up_and_down(groups[0].kept)):
        lag = groups[0].result.estimates["hysteresis"] = levels.hysteresis(pairs)
        answers.append(findings.hysteresis(groups[0].cores, lag))
        figures.append(charts.mountain_chart(groups[0].cores, pairs))
    notes = [
        f"For {group.cores}, that rests on the {counted(group.result.n, 'sample')} {chosen.description}."
        for group in whole
        if group.result.n
    ]
    return Result([group.result for group in groups], table, [*figures, *others], answers, notes)


def _steps(group: _Group, table: pd.DataFrame) -> pd.DataFrame:
    """The levels that the text quotes and the figures draw.

    A curve for one QoS has those of its own samples.
    """
    rows = table[table.group == group.cores.name]
    return levels.main_levels(rows if len(rows) else levels.levels(group.kept, group.cores.name))


def _fit_chart(group: _Group, table: pd.DataFrame, is_main: bool) -> Chart:
    steps = _steps(group, table)
    name = charts.fit_name(group.cores, is_main)
    return charts.fit_chart(
        name,
        group.cores,
        group.points,
        group.fit,
        steps if group.is_staircase or not group.fit else steps[:0],
    )


def _answers(group: _Group, table: pd.DataFrame, chart: str, leads: bool) -> list[Finding]:
    steps = _steps(group, table)
    by_level = findings.by_busy_cores(group.cores, steps)
    if group.mixed_qos:
        # A level over several QoS classes is that of none.
        return []
    level = by_level or findings.typical(group.cores, group.kept, chart)
    if not leads and by_level:
        level = replace(level, chart=chart)
    if group.result.n < _FEWEST_TO_LEAD or group.cores.name != group.cores.kind:
        level = replace(level, question="", topic="")
    if group.fit is None:
        return [level]
    fitted = findings.fitted_curve(
        group.cores, group.kept, group.fit, chart, steps if group.is_staircase else None
    )
    return [level, fitted] if group.is_staircase else [fitted, level]


def _of_workload(points: pd.DataFrame, workload: str) -> pd.DataFrame:
    if not (wanted := (points.workload == workload) | (points.label == workload)).any():
        known = "; ".join(points.workload.value_counts().index[:20]) or "none, as nothing says what ran"
        raise CorewattError(f"No sample belongs to the workload {workload!r}. The workloads are: {known}.")
    return points[wanted].copy()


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
    if len(outliers := kept.index[curve.gross_outliers(kept)]):
        points = points.assign(verdict=points.verdict.mask(points.index.isin(outliers), "outlier"))
        kept = kept.drop(outliers)
    fit = curve.fit_curve(kept, degree)
    fitted_degree = len(fit.coefficients) - 1 if fit else 1
    result = GroupResult(name, len(kept), fit.r2 if fit else None, details=_counts(points))
    result.details["looser_filters"] = looser = curve.looser_fits(points, chosen, fitted_degree)
    loaded = int(chosen.in_range(points).sum())
    result.warnings += curve.few_survive(name, len(kept), loaded, looser)
    if fit is None:
        if len(kept) >= curve.FEWEST_SAMPLES:
            message = (
                f"{name}: residency is only ever {findings.residency_span(kept)}, so no line is "
                "warranted. The median is "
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
        "robust": dict(zip(_UNITS, curve.robust_coefficients(kept, fitted_degree).tolist(), strict=False)),
    }
    if degree == 2 and fitted_degree == 1:
        message = f"{name}: a quadratic needs four levels of residency, so this is a line."
        result.warnings.append(Notice("too-few-levels", message))
    result.warnings += curve.misleading(name, kept, fit, names)
    group = _Group(cores, result, points, fit)
    is_tested = curve.can_test(kept, fitted_degree) or curve.is_borne_out(kept, fit)
    if degree == fitted_degree or (is_tested and (curve.can_test(kept, 2) or not group.is_staircase)):
        return group
    # Two levels cannot test a line, and three that refute it can test nothing else. The levels stand alone.
    result.r2 = None
    if is_tested:
        result.estimates = levels.estimates(kept)
        del result.details["degree"], result.details["equation"], result.details["robust"]
    result.warnings = [warning for warning in result.warnings if warning.code not in _ABOUT_THE_CURVE]
    return replace(group, fit=None)


def _counts(points: pd.DataFrame) -> dict[str, object]:
    kept, counts = points[points.verdict == KEPT], points.verdict.value_counts()
    details: dict[str, object] = {"left_out": {reason: int(counts[reason]) for reason in REASONS}}
    if len(kept):
        details["median_mhz"] = float(kept.freq_mhz.median())
        details["residency_pct"] = [float(kept.total_active_pct.min()), float(kept.total_active_pct.max())]
    return details


def _level_charts(table: pd.DataFrame, cores: dict[str, Cores]) -> Iterator[Chart]:
    for by, name, title, xlabel in [
        ("busy cores", "busy-cores", "Frequency by busy cores and workload", "Busy cores in the cluster"),
        ("threads", "threads", "Frequency by thread count and workload", "Threads"),
    ]:
        if len(rows := table[(table.by == "busy cores") == (by == "busy cores")]) > 1:
            yield charts.levels_chart(name, rows, cores, title, xlabel)
