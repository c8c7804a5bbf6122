"""Power, time and energy for each added thread."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack, cast

import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.per_thread.charts import CHART_NAMES, charts
from corewatt.analysis.analyses.per_thread.sections import (
    QUANTITIES,
    SLOPES,
    Section,
    is_measurable,
    observations,
    sections,
)
from corewatt.analysis.dataset import needs, own_counters
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.labels import Load, describe, series_names
from corewatt.analysis.dataset.samples import with_cpu_power
from corewatt.analysis.dataset.tabled import is_tabled
from corewatt.analysis.dataset.tidy import joinable
from corewatt.analysis.inputs.machines import cores_by_tier, pooled_kinds
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Lines
from corewatt.analysis.quantities import watts_within
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import figures, number
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

RECORD_WITH = "corewatt sweep threads -o REC"
_FEW_COUNTS = 3
#: The two energies are different measures, so each says which it is.
_WORDINGS = {
    "thread_s": "Each {thread} adds thread time of {cost}.",
    "integrated_j": "Summed over the whole run, each {thread} takes CPU energy of {cost}.",
    "energy_j": "By another measure, steady power × mean thread time, each {thread} takes {cost}.",
    "own_energy_j": "By the load's own count, each {thread} takes {cost}.",
}
_COMPARED = [
    "power_per_thread",
    "time_per_thread",
    "energy_per_thread",
    "integrated_energy_per_thread",
    "own_energy_per_thread",
]


@analysis(
    "Power, time and energy for each added thread",
    needs=[needs.THREAD_COUNTS],
    record_with=RECORD_WITH,
    method=(
        "For runs that differ only in thread count, one line for the threads that the fastest cores hold and "
        "one for those that spill to slower cores. Power is CPU power over steady samples. Energy is given "
        "both as steady power × mean thread time and integrated over the run. Intervals come from the "
        "repeats, or with fewer than three from the scatter of the runs about the line."
    ),
    estimates={
        "power_per_thread": "Slope of steady CPU power against the number of threads",
        "time_per_thread, slowest_time_per_thread": "That of summed thread time, and of the slowest thread's",
        "energy_per_thread": "That of steady power × mean thread time, as Howard Oakley has it",
        "integrated_energy_per_thread": "That of CPU energy over the whole run",
        "own_energy_per_thread": "That of the load's own energy",
        "power_intercept": "The line of power at no threads",
        "power_ratio, time_ratio, energy_ratio, integrated_energy_ratio, own_energy_ratio": (
            "In a group such as float E/P, the slower kind's slope over the fastest's"
        ),
        **estimate_help.OWN,
    },
    charts={
        "power": "Power by thread count",
        "energy": "Energy by thread count",
        "integrated-energy": "The same, integrated over the run",
        "time": "A thread's mean time",
        "slowest-thread": "The slowest thread's time",
        "residuals": "How far the lines miss each run",
    },
)
def per_thread(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """What one more thread costs on each kind of core, and the ratios between kinds.

    It also takes commands, marks, logs and rows of a table that have a factor `threads`.
    """
    data = Dataset.of(inputs)
    result, fitted = fit_lines(data)
    drawn = list(charts(fitted)) if fitted else []
    if not is_tabled(data):
        return replace(result, charts=drawn)
    answers = [
        replace(answer, caveat=answer.caveat.replace("CPU power", "the table's mean power"))
        for answer in result.answers
    ]
    return replace(result, charts=list(map(_of_a_table, drawn)), answers=answers)


def fit_lines(data: Dataset) -> tuple[Result, list[Section]]:
    """The result without its charts, which take as long as all the rest, and the sections that they show."""
    rows = observations(data)
    cores = _cores(data)
    caveats = [] if is_tabled(data) else with_cpu_power(data)[1]
    if not cores:
        cores = {"all cores": int(rows.threads.max()) if len(rows) else 0}
        message = "The kinds of core are not known without telemetry, so one line serves all thread counts."
        caveats.append(Notice("no-topology", message))
    if len(logs := rows[(rows.role == "declared") & ~rows.is_own_work]):
        message = (
            "Imported logs time no threads, so thread time comes from residency. That needs rest before and "
            f"after the load, which {logs.thread_s.count()} of {len(logs)} logs show."
        )
        caveats.append(Notice("inferred-time", message))
    chosen, passed_over = _series(rows)
    rows = rows.assign(series=rows.series.map(series_names(chosen).get))
    found = {
        name: list(sections(name, rows[rows.series == name], cores)) for name in series_names(chosen).values()
    }
    fitted = [section for series in found.values() for section in series]
    if not fitted:
        message = (
            "A line needs the same load at two or more thread counts on one kind of core. Give more "
            f"recordings, or record them: {RECORD_WITH}"
        )
        return Result.without_estimates([Notice("missing-data", message), *caveats]), []

    groups: list[GroupResult] = []
    answers: list[Finding] = []
    notes: list[str] = []
    for name, series in found.items():
        beyond = int(((rows.series == name) & (rows.threads > sum(cores.values()))).sum())
        message = f"{name}: {beyond} runs have more threads than there are cores, and are left out."
        warnings = [Notice("oversubscribed", message)] if beyond else []
        own = [_group(data, section, [*warnings, *caveats]) for section in series]
        ratios = [
            _ratios(section, series[0], group, own[0])
            for section, group in zip(series[1:], own[1:], strict=True)
        ]
        ratios = [each for each in ratios if each.estimates]
        groups += own + ratios
        answers += _findings(series)
        notes += filter(None, map(_ratio_finding, ratios))
        notes += filter(None, map(_own_finding, series, own))
    notes += own_counters.explanation([group.estimates for group in groups])
    if passed_over:
        notes.append(
            f"{len(passed_over)} series of a set time and at most {_FEW_COUNTS} thread counts are passed "
            "over. To fit one, select it with --where."
        )
    return Result(groups, _table(fitted), [], answers, notes), fitted


def _of_a_table(chart: Chart) -> Chart:
    """A table's joules need not be the CPU's, and its power is that of whole runs."""

    def reworded(text: str) -> str:
        return text.replace("Steady CPU power", "Mean power").replace("Integrated CPU energy", "Energy")

    mark = cast(Lines, chart.mark)
    axis = replace(mark.y, title=reworded(mark.y.title))
    return replace(chart, title=reworded(chart.title), mark=replace(mark, y=axis))


def _series(rows: pd.DataFrame) -> tuple[list[Load], list[Load]]:
    """The series to fit, those with the same work for each thread first, and those passed over.

    Other experiments leave series of a few thread counts and a set time, which would bury a real sweep.
    """
    series = rows.groupby("series", sort=False).agg(
        duty=("duty", "max"),
        fixed_time=("fixed_time", "any"),
        streams=("bytes", "count"),
        counts=("threads", "nunique"),
    )
    series = series[series.counts > 1].assign(streams=lambda each: each.streams > 0)
    series = series.assign(name=list(map(describe, series.index)))
    order = ["fixed_time", "streams", "counts", "duty", "name"]
    series = series.sort_values(order, ascending=[True, True, False, False, True])
    incidental = series.fixed_time & (series.counts <= _FEW_COUNTS) & (series.counts.max() > _FEW_COUNTS)
    return list(series.index[~incidental]), list(series.index[incidental])


def _cores(data: Dataset) -> dict[str, int]:
    """How many cores of each kind there are, fastest first."""
    kinds, counts = pooled_kinds(data), max(map(cores_by_tier, data), key=len)
    return {kinds[tier]: count for tier, count in counts.items() if count}


def _group(data: Dataset, section: Section, caveats: list[Notice]) -> GroupResult:
    estimates = {
        SLOPES[column]: fit.combination([0, 1], f"{QUANTITIES[column].unit}/thread")
        for column, fit in section.fits.items()
    }
    column, main = next(iter(section.fits.items()))
    if column == "power_mw":
        estimates["power_intercept"] = main.combination([1, 0], "mW")
    estimates |= own_counters.own_estimates(_fullest(section))
    caveats = [*own_counters.children_warnings(section.series, estimates), *caveats]
    first = section.rows.iloc[0]
    details = {
        "series": section.series,
        "kernel": None if pd.isna(first.kernel) else str(first.kernel),
        "kind": section.kind,
        "qos": None if pd.isna(first.qos) else int(first.qos),
        "power_mode": None if pd.isna(first.power_mode) else first.power_mode,
        "duty": float(first.duty),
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
    return GroupResult(
        section.name,
        main.n,
        main.r2,
        estimates,
        [*_warnings(section), *caveats],
        details,
        joinable(main, data),
    )


def _fullest(section: Section) -> pd.DataFrame:
    """The runs with the most threads, which are those that use the section's own kind of core most."""
    return section.rows.nlargest(1, "threads", keep="all")


def _own_finding(section: Section, group: GroupResult) -> str | None:
    runs = _fullest(section)
    machine_j = mean(runs.integrated_j.dropna(), "J") if runs.integrated_j.notna().any() else None
    who = f"With {counted(int(runs.threads.iloc[0]), 'thread')}, {section.series}"
    return own_counters.own_sentence(who, group.estimates, machine_j)


def _warnings(section: Section) -> Iterator[Notice]:
    if curved := [
        each for each in ("power_mw", "thread_s") if each in section.fits and section.is_curved(each)
    ]:
        misses, quantity = section.residuals(curved[0]).groupby(level=0).mean().abs(), QUANTITIES[curved[0]]
        yield Notice(
            "poor-fit",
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
        name.replace("per_thread", "ratio"): slow.estimates[name].over(fast.estimates[name])
        for name in _COMPARED
        if name in slow.estimates
        and name in fast.estimates
        and fast.estimates[name].value > 0
        and slow.estimates[name].value > 0
    }
    return GroupResult(f"{section.series} {section.kind}/{fastest.kind}", slow.n + fast.n, None, estimates)


def _findings(series: Sequence[Section]) -> Iterator[Finding]:
    """One for each figure, over the kinds of core that the series reached."""
    if powered := [section for section in series if "power_mw" in section.fits]:
        draws = ", and ".join(map(_draw, powered))
        caveat = (
            "That is a slope of CPU power against the number of threads. A first "
            "thread alone usually draws more."
        )
        if any(section.slope("power_mw").high is None for section in powered):
            caveat = f"A figure without a margin rests on too few runs to quote. {caveat}"
        name = series[0].series
        thread = f"thread of {name}" if series[0].rows.is_own_work.any() else f"{name} thread"
        headline = f"Each extra {thread} draws {draws}."
        yield Finding(headline, CHART_NAMES["power_mw"], [], caveat, "What does a thread cost?", "thread")
    for column, wording in _WORDINGS.items():
        costs = [
            f"{figures(section.slope(column).value)} {QUANTITIES[column].unit} on {section.cores}"
            for section in series
            if column in section.fits and section.adds_work and is_measurable(section.slope(column))
        ]
        if costs:
            headline = wording.format(thread=f"extra {series[0].series} thread", cost=", and ".join(costs))
            yield Finding(headline, CHART_NAMES.get(column, ""))


def _draw(section: Section) -> str:
    if is_measurable(power := section.slope("power_mw")):
        return f"{watts_within(power)} on {section.cores}"
    limit = f" (under {figures(power.high / 1000, 2)} W)" if power.high and power.high > 0 else ""
    return f"too little to measure on {section.cores}{limit}"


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
