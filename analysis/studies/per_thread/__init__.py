"""Power, time and energy for each added thread."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from corewatt.analysis.core import needs
from corewatt.analysis.core.amounts import figures, watts_within
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import Estimate, GroupResult, Result, number
from corewatt.analysis.data import own_counters
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.samples import with_cpu_power
from corewatt.analysis.data.topology import cores_by_tier, pooled_kinds
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.per_thread.charts import charts
from corewatt.analysis.studies.per_thread.observations import observations
from corewatt.analysis.studies.per_thread.sections import QUANTITIES, Section, sections
from corewatt.analysis.studies.per_thread.sections import is_measurable as is_measurable
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

RECORD_WITH = "corewatt sweep threads -o REC"
_FEW_COUNTS = 3
_COMPARED = [
    "power_per_thread",
    "time_per_thread",
    "energy_per_thread",
    "integrated_energy_per_thread",
    "own_energy_per_thread",
]


ANALYSIS = Analysis(
    "per-thread",
    "Power, time and energy for each added thread",
    needs=[needs.THREAD_COUNTS],
    record_with=RECORD_WITH,
    method=(
        "For runs that differ only in thread count, one line for the threads that the fastest cores hold and "
        "one for those that spill to slower cores. Power is CPU power over steady samples. Energy is given "
        "both as steady power × mean thread time and integrated over the run. Intervals come from the "
        "repeats, or with fewer than three from the scatter of the runs about the line."
    ),
)


def per_thread(*inputs: Inputs, where: Where = None, pool: bool = False) -> Result:
    """What one more thread costs on each kind of core, and the ratios between kinds.

    It also takes logs imported with `--run KERNEL:threads=N`, one for each thread count.
    """
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool)


def _compute(recordings: list[Recording]) -> Result:
    rows = observations(recordings)
    cores = _cores(recordings)
    shared = with_cpu_power(recordings)[1]
    if not cores:
        cores = {"all cores": int(rows.threads.max()) if len(rows) else 0}
        message = "The kinds of core are not known without telemetry, so one line serves all thread counts."
        shared.append(Notice("no-topology", message))
    if len(logs := rows[rows.role == "declared"]):
        message = (
            "Imported logs time no threads, so thread time comes from residency. That needs rest before and "
            f"after the load, which {logs.thread_s.count()} of {len(logs)} logs show."
        )
        shared.append(Notice("inferred-time", message))
    chosen, passed_over = _series(rows)
    found = {name: list(sections(name, rows[rows.series == name], cores)) for name in chosen}
    fitted = [section for series in found.values() for section in series]
    if not fitted:
        message = (
            "A line needs the same load at two or more thread counts on one kind of core. Give more "
            f"recordings, or record them: {RECORD_WITH}"
        )
        return Result([GroupResult("all", warnings=[Notice("missing-data", message), *shared])])

    groups: list[GroupResult] = []
    findings: list[str] = []
    for name, series in found.items():
        beyond = int(((rows.series == name) & (rows.threads > sum(cores.values()))).sum())
        message = f"{name}: {beyond} runs have more threads than there are cores, and are left out."
        warnings = [Notice("oversubscribed", message)] if beyond else []
        own = [_group(section, [*warnings, *shared]) for section in series]
        ratios = [
            _ratios(section, series[0], group, own[0])
            for section, group in zip(series[1:], own[1:], strict=True)
        ]
        ratios = [each for each in ratios if each.estimates]
        groups += own + ratios
        findings += map(_finding, series, own)
        findings += filter(None, map(_ratio_finding, ratios))
        findings += filter(None, map(_own_finding, series, own))
    findings += own_counters.explanation([group.estimates for group in groups])
    if passed_over:
        findings.append(
            f"{len(passed_over)} series of a set time and at most {_FEW_COUNTS} thread counts are passed "
            "over. To fit one, select it with --where."
        )
    return Result(groups, _table(fitted), list(charts(fitted)), findings)


def _series(rows: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The series to fit, those with the same work for each thread first, and those passed over.

    Other experiments leave series of a few thread counts and a set time, which would bury a real sweep.
    """
    series = rows.groupby("series").agg(
        fixed_time=("fixed_time", "any"), streams=("bytes", "count"), counts=("threads", "nunique")
    )
    series = series[series.counts > 1].assign(streams=lambda each: each.streams > 0)
    series = series.sort_values(["fixed_time", "streams", "counts"], ascending=[True, True, False])
    incidental = series.fixed_time & (series.counts <= _FEW_COUNTS) & (series.counts.max() > _FEW_COUNTS)
    return list(series.index[~incidental]), list(series.index[incidental])


def _cores(recordings: Sequence[Recording]) -> dict[str, int]:
    """How many cores of each kind there are, fastest first."""
    kinds, counts = pooled_kinds(recordings), max(map(cores_by_tier, recordings), key=len)
    return {kinds[tier]: count for tier, count in counts.items() if count}


def _group(section: Section, shared: list[Notice]) -> GroupResult:
    estimates = {
        QUANTITIES[column].slope: fit.combination([0, 1], f"{QUANTITIES[column].unit}/thread")
        for column, fit in section.fits.items()
    }
    column, main = next(iter(section.fits.items()))
    if column == "power_mw":
        estimates["power_intercept"] = main.combination([1, 0], "mW")
    estimates |= own_counters.own_estimates(_fullest(section))
    shared = [*own_counters.children_warnings(section.series, estimates), *shared]
    first = section.rows.iloc[0]
    details = {
        "series": section.series,
        "kernel": str(first.kernel),
        "kind": section.kind,
        "qos": None if pd.isna(first.qos) else int(first.qos),
        "power_mode": None if pd.isna(first.power_mode) else first.power_mode,
        "loops_per_thread": None
        if pd.isna(first.loops) or first.fixed_time
        else float(first.loops / first.threads),
        "threads": [int(section.rows.threads.min()), int(section.rows.threads.max())],
        "independent_unit": "runs" if main.independent == "observations" else main.independent,
        "residuals": {
            "of": column,
            "by_threads": {
                str(n): each for n, each in section.residuals(column).groupby(level=0).mean().items()
            },
        },
    }
    return GroupResult(section.name, main.n, main.r2, estimates, [*_warnings(section), *shared], details)


def _fullest(section: Section) -> pd.DataFrame:
    """The runs with the most threads, which are those that use the section's own kind of core most."""
    return section.rows.nlargest(1, "threads", keep="all")


def _own_finding(section: Section, group: GroupResult) -> str | None:
    runs = _fullest(section)
    machine_j = fitting.mean(runs.integrated_j.dropna(), "J") if runs.integrated_j.notna().any() else None
    who = f"With {counted(int(runs.threads.iloc[0]), 'thread')}, {section.series}"
    return own_counters.own_sentence(who, group.estimates, machine_j)


def _warnings(section: Section) -> Iterator[Notice]:
    if curved := [
        each for each in ("power_mw", "thread_s") if each in section.fits and section.is_curved(each)
    ]:
        misses, quantity = section.residuals(curved[0]).groupby(level=0).mean().abs(), QUANTITIES[curved[0]]
        yield Notice(
            "not-linear",
            f"{section.name} is not linear: at N = {misses.idxmax()} the line is "
            f"{number(misses.max(), 3)} {quantity.unit} off ({quantity.title}). The slope is an average.",
        )
    rows = section.rows
    if rows.fixed_time.any():
        yield Notice(
            "fixed-time",
            "The time and energy of a load that ran for a set time say nothing of the work done. Give "
            "loops= in place of seconds= to compare those.",
        )
    elif (rows.kernel == "compress").any():
        yield Notice(
            "shared-work",
            "The threads of compress share one input, so an added thread brings no added work, and time and "
            "energy may fall. `corewatt analyze scaling` describes that.",
        )
    if 0 < rows.power_mw.count() < len(rows):
        yield Notice(
            "few-steady-windows",
            f"{section.name}: {rows.power_mw.isna().sum()} runs have no steady sample with power. Run for "
            "longer, or record with a shorter interval (-i).",
        )


def _ratios(section: Section, fastest: Section, slow: GroupResult, fast: GroupResult) -> GroupResult:
    estimates = {
        name.replace("per_thread", "ratio"): fitting.ratio(slow.estimates[name], fast.estimates[name])
        for name in _COMPARED
        if name in slow.estimates
        and name in fast.estimates
        and fast.estimates[name].value > 0
        and slow.estimates[name].value > 0
    }
    return GroupResult(f"{section.series} {section.kind}/{fastest.kind}", slow.n + fast.n, None, estimates)


def _finding(section: Section, group: GroupResult) -> str:
    def size(estimate: Estimate) -> Estimate:
        return replace(estimate, unit=estimate.unit.partition("/")[0])

    found = {name: size(each) for name, each in group.estimates.items()}
    clauses = []
    if (power := found.get("power_per_thread")) and is_measurable(power):
        clauses.append(f"draws {watts_within(power)}")
    elif power:
        limit = f" (under {figures(power.high / 1000, 2)} W)" if power.high and power.high > 0 else ""
        clauses.append(f"adds too little power to measure here{limit}")
    if section.adds_work:
        for name, wording in [
            ("time_per_thread", "adds {} s of thread time"),
            ("integrated_energy_per_thread", "takes {} J of CPU energy"),
            ("own_energy_per_thread", "adds {} J to the load's own count"),
        ]:
            if name in found and is_measurable(found[name]):
                clauses.append(wording.format(number(found[name].value, 3)))
    said = ", ".join(clauses) or "has no cost that can be measured here"
    return f"{section.name}: each extra thread {said}."


def _ratio_finding(group: GroupResult) -> str | None:
    names = {"power_ratio": "power", "time_ratio": "time", "integrated_energy_ratio": "CPU energy"}
    ratios = [
        f"{said} {ratio.value:.0%}" + ("" if ratio.low is None else f" ({ratio.low:.0%} to {ratio.high:.0%})")
        for name, said in names.items()
        if (ratio := group.estimates.get(name)) and is_measurable(ratio)
    ]
    return f"{group.group}, for each extra thread: {', '.join(ratios)}." if ratios else None


def _table(fitted: Sequence[Section]) -> pd.DataFrame:
    """Means for each thread count, and how far power lies from its line."""
    parts = []
    for section in fitted:
        by_count = section.rows.groupby(section.rows.threads.astype(int))
        part = by_count[[each for each in QUANTITIES if each in section.rows]].mean()
        part.insert(0, "runs", by_count.size())
        if "power_mw" in section.fits:
            part["power_residual_mw"] = section.residuals("power_mw").groupby(level=0).mean()
        parts.append(part[part.index >= section.first_count])
    table = pd.concat(parts, keys=[each.name for each in fitted], names=["section", "threads"])
    return table.reset_index().dropna(axis=1, how="all")
