"""How the time for a fixed amount of work falls as threads are added."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.damage import damage_of
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.labels import describe, in_mode, where_distinct, workload_of
from corewatt.analysis.dataset.needs import TIMED_WORK
from corewatt.analysis.dataset.phases import load_span, load_stretches
from corewatt.analysis.dataset.runs import LOG, finished_work
from corewatt.analysis.dataset.tabled import stated_seconds
from corewatt.analysis.dataset.tidy import joinable
from corewatt.analysis.dataset.varied import UNNAMED
from corewatt.analysis.inputs.machines import cores_by_tier, hardware
from corewatt.analysis.inputs.measured_runs import TABLE
from corewatt.analysis.inputs.opening import Inputs, without_duplicates
from corewatt.analysis.inputs.timings import MAX_THREADS
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Lines, Scale, Series, looks
from corewatt.analysis.plot.style import MOST_SERIES
from corewatt.analysis.quantities import for_reading
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.regression import Fit, polynomial
from corewatt.analysis.text import capitalised, figures, listed, number, span
from corewatt.collector.model.errors import Notice, UsageError
from corewatt.collector.model.masking import with_tilde
from corewatt.collector.model.wording import counted

_FEWEST_COUNTS = 3
#: A power law that misses the mean time at some thread count by more than this does not describe the data.
_POOR_FIT = 0.1
_BUSY_PART = "Each time is that for which a log's cores were busy."
_WHOLE_LOG = (
    "Each time is that of a whole log, with any rest in it. A column `seconds` in a "
    "sheet gives the work's own."
)
_RATE_UNITS = {"bytes": (1e-9, "GB/s"), "loops": (1e-6, "Mloops/s"), "runs": (1.0, "runs/s")}


@dataclass(frozen=True)
class _Series:
    name: str
    #: The same for a figure, without the usual power mode.
    short_name: str
    #: `threads`, `seconds` and `rate`, for each run.
    runs: pd.DataFrame
    rate_unit: str
    #: Cores of the fastest kind, where there are others too.
    fast_cores: int | None
    #: Runs with more threads than that, which are not in `runs`.
    left_out: int
    #: What all its runs share: `kernel` and `power_mode`.
    factors: dict[str, str | None]
    #: Where its times come from, if that needs saying.
    timing: str = ""

    @property
    def too_short(self) -> bool:
        """Timed at several thread counts, but too few of them are left to fit."""
        counts = self.runs.threads.nunique()
        return counts < _FEWEST_COUNTS and counts + self.left_out > 1


@analysis(
    "Scaling with threads",
    needs=[TIMED_WORK],
    record_with="corewatt sweep compression-scaling -o REC",
    method=(
        "Runs of one workload at three or more thread counts T, or the rows of a CSV of threads,seconds, are "
        "fitted three ways by least squares: time as a power of T (on logarithms), rate as a line in T, and "
        "time by Amdahl's law. Each run is one observation. Runs that did unequal work are scaled to equal "
        "work."
    ),
    estimates={
        "power_law_scale, power_law_exponent": "Of time = scale / threads^exponent",
        "rate_intercept, rate_slope": "Of rate = intercept + slope × threads",
        "amdahl_one_thread, amdahl_serial_pct": (
            "The time on one thread, and the serial share, by Amdahl's law"
        ),
        "predicted_seconds, predicted_rate, predicted_amdahl_seconds": "Each model's figure for --predict",
    },
    pools=False,
    takes_timings=True,
    charts={
        "time": "Time against threads",
        "rate": "Rate against threads",
    },
)
def scaling(
    *inputs: Inputs,
    gigabytes: Annotated[
        float | None, "The data that each row of a CSV processed, for rates in GB/s."
    ] = None,
    predict: Annotated[int | None, "Also give each model's value at this number of threads."] = None,
    max_threads: Annotated[
        int | None, "Fit runs of up to this many threads. Default: the fastest cores."
    ] = None,
    **shared: Unpack[Shared],
) -> Result:
    """Power law, linear rate and Amdahl's law, from sweeps, tables and any runs with a factor `threads`."""
    data = Dataset.of(inputs)
    data = data.only(without_duplicates(data)[0])
    if gigabytes is not None and not 1e-9 <= gigabytes <= 1e9:
        raise UsageError(f"--gigabytes is {gigabytes:g}. Give the size of the data, such as 15.517.")
    for flag, count in (("--predict", predict), ("--max-threads", max_threads)):
        if count is not None and not 1 <= count <= MAX_THREADS:
            raise UsageError(f"{flag} is {count}. Give a number of threads from 1 to {MAX_THREADS:,}.")
    runs = _runs(data, max_threads)
    # One curve cannot follow work onto slower cores, so those runs count only if nothing fits without them.
    for fastest_only in [max_threads is None, False]:
        found = list(_series(data, runs, gigabytes, fastest_only))
        if fitted := [each for each in found if each.runs.threads.nunique() >= _FEWEST_COUNTS]:
            break
    # Real workloads come before loops.
    fitted.sort(key=lambda each: each.rate_unit == _RATE_UNITS["loops"][1])
    if not fitted:
        raise MissingDataError("No workload was timed alone at three or more thread counts.")
    groups, tables, curves = zip(*(_fit(data, series, predict) for series in fitted), strict=True)
    if short := [each.name for each in found if each.too_short]:
        groups[0].warnings.append(
            Notice(
                "few-thread-counts", f"Not fitted, with under three thread counts in range: {listed(short)}."
            )
        )
    if gigabytes is not None and not any(map(_is_table, data)):
        unused = "--gigabytes applies to a CSV, and is not used: a recording knows the work of each run."
        groups[0].warnings.append(Notice("option-not-used", unused))
    table = pd.concat(tables, ignore_index=True)
    answers = list(map(_speed_up, groups, tables, fitted))
    notes = [sentence for group in groups for sentence in _laws(group)]
    names = where_distinct({series.name: series.short_name for series in fitted})
    return Result(list(groups), table, _charts(list(groups), table, list(curves), names), answers, notes)


def _is_table(recording: Input) -> bool:
    return recording.source in ("csv", TABLE)


def _runs(data: Dataset, most: int | None) -> pd.DataFrame:
    """Those that can be fitted, with the `seconds` and `work` of each, and their `timing` in words."""
    runs = finished_work(data.runs)
    runs = runs[
        runs.alone
        & ~runs.kernel.isin(["empty"])
        & runs.demote_s.isna()
        & (runs.threads <= (most or MAX_THREADS))
    ]
    stated = stated_seconds(data, runs)
    runs = runs.assign(seconds=stated.fillna(runs.seconds), timing="")
    logs = runs[runs.role.isin([LOG, "declared"]) & stated.isna()]
    cut_short = logs.index[damage_of(data, logs, logs.seconds) != ""]
    for _, alike in logs.drop(cut_short).groupby("series"):
        busy_s = pd.Series([_busy_seconds(data[position]) for position in alike.input], alike.index)
        if busy_s.notna().all():
            runs.loc[alike.index, "seconds"] = busy_s
        runs.loc[alike.index, "timing"] = _BUSY_PART if busy_s.notna().all() else _WHOLE_LOG
    counting = runs[runs.role.isin(["command", "mark"]) & (runs.work_unit == "runs")]
    for _, alike in counting.groupby("series"):
        names = {name for counts in alike.counts for name in counts}
        if len(names) == 1:
            name = names.pop()
            runs.loc[alike.index, "work"] = [counts.get(name, np.nan) for counts in alike.counts]
            runs.loc[alike.index, "work_unit"] = name
    # A command that was stopped on time did an unknown share of its work.
    stopped = pd.Series([bool(facts.get("stopped_on_time")) for facts in runs.details], runs.index, bool)
    return runs[(runs.seconds > 0) & (runs.work > 0) & ~stopped & ~runs.index.isin(cut_short)]


def _busy_seconds(recording: Input) -> float:
    """The time between the rests at a log's ends, or NaN if it does not show both."""
    samples, load = recording.sound_samples, load_stretches(recording).iloc[0]
    start_s, end_s, _ = load_span(samples, load["first"], load["stop"])
    within = samples.elapsed_s[(samples.start_s >= start_s) & (samples.end_s <= end_s)]
    return float(within.iloc[1:-1].sum()) or np.nan


def _series(
    data: Dataset, runs: pd.DataFrame, gigabytes: float | None, fastest_only: bool
) -> Iterator[_Series]:
    origins = _origins(data)
    runs = runs.assign(origin=runs.input.map(dict(enumerate(origins))))
    for origin, own in runs.groupby("origin", sort=False):
        recording = data[own.input.iloc[0]]
        if from_csv := _is_table(recording):
            names = short_names = own.series.replace(UNNAMED, str(origin))
            own = own.assign(work=gigabytes * 1e9, work_unit="bytes") if gigabytes else own
        else:
            in_modes = list(map(in_mode, own.series.fillna(""), own.power_mode))
            named = (
                own.series.mask(own.series.notna(), in_modes) if runs.power_mode.nunique() > 1 else own.series
            )
            own = own.assign(workload=named.fillna(own.workload))
            several = own.groupby("workload").qos.transform("nunique") > 1
            qos = own.qos.map(", QoS {:.0f}".format).where(several, "")
            plain = own.series.fillna(own.load.map(lambda load: describe(workload_of(load)) if load else ""))
            names, short_names = (
                own.workload + qos,
                own.workload.mask(own.power_mode == "automatic", plain) + qos,
            )
        fastest, *slower = cores_by_tier(recording).values() or [0]
        for name, rows in own.groupby(names, sort=not from_csv):
            factor, unit = _RATE_UNITS.get(rows.work_unit.iloc[0], (1.0, f"{rows.work_unit.iloc[0]}/s"))
            on_fastest = rows[rows.threads <= fastest]
            left_out = 0
            # A series that lies wholly past the fastest cores has no break in it.
            if slower and fastest_only and len(on_fastest):
                rows, left_out = on_fastest, len(rows) - len(on_fastest)
            rate = rows.work / rows.seconds
            same_work = rows.work[rows.threads == rows.threads.min()].median()
            place = f"{origin}: " if len(set(origins)) > 1 and name != origin else ""
            yield _Series(
                f"{place}{name}",
                f"{place}{short_names[rows.index[0]]}",
                rows[["input", "run"]].assign(
                    threads=rows.threads.astype(int), seconds=same_work / rate, rate=rate * factor
                ),
                unit,
                fastest if slower else None,
                left_out,
                {key: next(iter(rows[key].dropna()), None) for key in ("kernel", "power_mode")},
                rows.timing.iloc[0],
            )


def _origins(data: Dataset) -> list[str]:
    """Recordings of one machine share an origin, and are pooled. Each CSV is its own."""
    stems = [each.path.stem for each in data]
    return [
        (stem if stems.count(stem) == 1 else with_tilde(str(each.path)))
        if _is_table(each)
        else hardware(each)
        for each, stem in zip(data, stems, strict=True)
    ]


def _fit(
    data: Dataset, series: _Series, predict: int | None
) -> tuple[GroupResult, pd.DataFrame, dict[str, pd.DataFrame]]:
    """The estimates, a row for each thread count, and the fitted curves."""
    power = Fit("np.log(seconds) ~ np.log(threads)", series.runs)
    line = polynomial(series.runs, "rate", "threads")
    # Divided by the time, so that each run's error counts in proportion, as it does in the power law.
    amdahl = Fit("one ~ 0 + I(1 / seconds) + I(1 / threads / seconds)", series.runs.assign(one=1.0))
    one_thread = amdahl.combination([1, 1], "s")
    estimates = {
        "power_law_scale": _exponential(power.combination([1, 0])),
        "power_law_exponent": power.combination([0, -1]),
        **line.estimates(
            {"rate_intercept": series.rate_unit, "rate_slope": f"{series.rate_unit} per thread"}
        ),
    }
    if one_thread.value > 0:
        serial = amdahl.coefficients[0] / one_thread.value
        # The delta method: a/(a+b) moves as (1 − s)a − s·b does.
        spread = amdahl.combination(np.array([1 - serial, -serial]) / one_thread.value)
        estimates["amdahl_serial_pct"] = replace(spread, centre=serial).scaled(100, "%")
        estimates["amdahl_one_thread"] = one_thread
    if predict:
        estimates["predicted_seconds"] = _exponential(power.combination([1, math.log(predict)]))
        estimates["predicted_rate"] = line.combination([1, predict], series.rate_unit)
        estimates["predicted_amdahl_seconds"] = amdahl.combination([1, 1 / predict], "s")

    means = series.runs.groupby("threads", as_index=False).agg(
        runs=("seconds", "size"), seconds=("seconds", "mean"), rate=("rate", "mean")
    )
    counts = means.threads.to_numpy(float)
    table = means.assign(
        rate_unit=series.rate_unit,
        speed_up=means.seconds.iloc[0] / means.seconds,
        power_law_s=np.exp(power.coefficients[0]) * counts ** power.coefficients[1],
        amdahl_s=amdahl.coefficients[0] + amdahl.coefficients[1] / counts,
    )
    table.insert(0, "series", series.name)
    details = {
        "threads": [int(counts[0]), int(counts[-1])],
        "rate_r2": line.r2,
        "predicted_at": predict,
        **series.factors,
    }
    warnings = list(_warnings(series, table, estimates, predict))
    group = GroupResult(series.name, power.n, power.r2, estimates, warnings, details, joinable(power, data))
    at = np.geomspace(counts[0], counts[-1], 60)
    time = power.band(np.log(at)).clip(upper=700).apply(np.exp)
    return group, table, {"seconds": time, "rate": line.band(at)}


def _exponential(logarithm: Estimate) -> Estimate:
    return logarithm.mapped(lambda power: math.exp(min(power, 700)), "s")


def _warnings(
    series: _Series, table: pd.DataFrame, estimates: dict[str, Estimate], predict: int | None
) -> Iterator[Notice]:
    fewest, most = table.threads.min(), table.threads.max()
    if predict and not fewest <= predict <= most:
        yield Notice(
            "outside-fitted-range",
            f"{series.name} was fitted from {fewest} to {most} threads, and {predict} is outside that. "
            "Neither the prediction nor its interval allows for running out of cores or of bandwidth: time "
            "it instead.",
        )
    if series.fast_cores and fewest <= series.fast_cores < most:
        yield Notice(
            "spans-core-kinds",
            f"Past {series.fast_cores} threads the work spills to slower cores, which one curve cannot "
            "follow. Quote the table, or fit the fastest cores alone.",
        )
    if series.left_out:
        yield Notice(
            "slower-cores-left-out",
            f"Runs on more than {series.fast_cores} threads spill to slower cores, and are left out. "
            "To fit them too, raise --max-threads.",
        )
    misses = (table.power_law_s / table.seconds - 1).abs()
    if misses.max() > _POOR_FIT:
        yield Notice(
            "poor-fit",
            f"The power law misses the time of {series.name} by {misses.max():.0%} at "
            f"{counted(table.threads.iloc[int(misses.argmax())], 'thread')}. Quote the table, or fit a "
            "narrower range.",
        )
    serial = estimates.get("amdahl_serial_pct")
    if serial is None or not -0.5 <= serial.value <= 100.5:
        yield Notice(
            "poor-fit",
            f"Amdahl's law finds no serial share between 0 and 100% for {series.name}: added threads helped "
            "more than in proportion, or did harm.",
        )


def _equations(group: GroupResult) -> tuple[str, str]:
    value = {name: estimate.value for name, estimate in group.estimates.items()}
    slope = f"{'−' if value['rate_slope'] < 0 else '+'} {number(abs(value['rate_slope']), 3)}"
    return (
        f"{value['power_law_scale']:.6g} / T^{value['power_law_exponent']:.6g}",
        f"{number(value['rate_intercept'], 3)} {slope} T",
    )


def _laws(group: GroupResult) -> Iterator[str]:
    found, (time, rate) = group.estimates, _equations(group)
    fewest, most = group.details["threads"]
    serial = found.get("amdahl_serial_pct")
    yield (
        f"{group.group}: on T = {fewest} to {most} threads, the time is {time} s and the rate is {rate} "
        f"{found['rate_intercept'].unit}."
        + (
            f" It scales as if {number(serial.value, 3)}% were serial."
            if serial and 0 <= serial.value <= 100
            else ""
        )
    )
    if at := group.details["predicted_at"]:
        yield (
            f"{group.group} at {counted(at, 'thread')}: {found['predicted_seconds']} by the power law, "
            f"{found['predicted_amdahl_seconds']} by Amdahl's law, {found['predicted_rate']} by the line."
        )


def _speed_up(group: GroupResult, points: pd.DataFrame, series: _Series) -> Finding:
    """From the mean times that are drawn, and not from a curve through them."""
    fewest, most = group.details["threads"]
    headline = (
        f"{capitalised(UNNAMED) if group.group == UNNAMED else group.group} ran "
        f"{figures(points.speed_up.iloc[-1], 2)} times as fast on {most} "
        f"threads as on {fewest}."
    )
    caveat = (
        f"It was timed from {fewest} to {most} threads, and need not scale alike beyond them. {series.timing}"
    ).strip()
    if not group.estimates["power_law_exponent"].excludes(0):
        caveat = f"These runs do not show that added threads change its time. {caveat}"
    return Finding(headline, "time", [], caveat, "How much faster is work on more threads?", "scaling")


def _charts(
    groups: list[GroupResult],
    table: pd.DataFrame,
    curves: list[dict[str, pd.DataFrame]],
    names: dict[str, str],
) -> list[Chart]:
    look = looks(list(names))

    def chart(name: str, title: str, chosen: list[int], rates: bool) -> Chart:
        points = table[table.series.isin([groups[index].group for index in chosen])]
        measured = "rate" if rates else "seconds"
        unit, size = (points.rate_unit.iloc[0], 1) if rates else for_reading("s", points.seconds.max())
        # A workload keeps its colour from one figure to the next, unless they are too many to have one each.
        own_look = look if len(look) <= MOST_SERIES else looks(list(points.series))
        series = []
        for index in chosen:
            group, line = groups[index].group, curves[index][measured]
            own, line = points[points.series == group], (line / size).assign(x=line.x)
            series.append(
                Series(names[group], own.threads, own[measured] / size, *own_look[group], fitted=line)
            )
        fits = "Lines" if rates else "Power laws"
        runs = f"Means of {points.runs.sum():,} runs" if points.runs.max() > 1 else "Each point is one run"
        axis = f"Rate ({unit})" if rates else f"Time for the same work ({unit})"
        amounts = Scale(axis, (0, 1.15 * points[measured].max() / size))
        mark = Lines(series, Scale("Threads", counts=True), amounts)
        return Chart(name, title, points, mark, f"{runs}. {fits} are fitted, with 95% bands.")

    rate_units = [group.estimates["rate_intercept"].unit for group in groups]
    charts = [chart("time", "Time for the same work, by threads", list(range(len(groups))), False)]
    for count, unit in enumerate(dict.fromkeys(rate_units), 1):
        chosen = [index for index, each in enumerate(rate_units) if each == unit]
        title = _rate_title([groups[index] for index in chosen], names, unit)
        charts.append(chart("rate" if count == 1 else f"rate-{count}", title, chosen, True))
    return charts


def _rate_title(groups: list[GroupResult], names: dict[str, str], unit: str) -> str:
    """From the slopes of the lines that are drawn."""
    slopes = {names[group.group]: group.estimates["rate_slope"] for group in groups}
    clear = {name: slope.value for name, slope in slopes.items() if slope.excludes(0)}
    if not clear:
        return "These runs do not show that added threads change the rate of work"
    low, high = min(clear.values()), max(clear.values())
    if low < 0 < high:
        return (
            f"Each added thread changes the rate by −{figures(-low)} to +{figures(high)} {unit}, by workload"
        )
    amounts = span([figures(size) for size in sorted(map(abs, clear.values()))], f" {unit}")
    whose = next(iter(clear)) if len(clear) == 1 else f"{len(clear)} of the {len(slopes)} workloads"
    title = f"Each added thread {'raises' if low > 0 else 'lowers'} the rate"
    return (
        f"{title} by {amounts}, by workload"
        if 1 < len(clear) == len(slopes)
        else f"{title} of {whose} by {amounts}"
    )
