"""The processes of all the inputs' samples, taken together."""

from collections.abc import Iterator

import pandas as pd

from corewatt.analysis.core.amounts import duration
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import Estimate, GroupResult, Result, Summary
from corewatt.analysis.data.processes import every_sample, read_usage
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.figures.processes import process_chart
from corewatt.analysis.studies.processes import caveats
from corewatt.analysis.studies.processes.choice import ALL, CHOSEN, Choice
from corewatt.analysis.studies.processes.measures import CPU, MEASURES, SORTS, Measure, figures
from corewatt.collector.store.recording import Recording

_MOST_BARS = 40


def pooled(recordings: list[Recording], choice: Choice) -> Result:
    usages, misses, sample_count = [], [], 0
    for recording in recordings:
        parts = every_sample(recording)
        usages.append(usage := read_usage(recording, parts, choice.coalitions))
        misses.append(caveats.against_total(recording, parts, usage.amounts.cpu_s.sum()))
        sample_count += len(parts)
    seconds = pd.concat([each.seconds for each in usages]).sum()
    if not seconds.cpu_s:
        return Result([])
    by_input = choice.apart_from_totals(pd.concat([each.amounts for each in usages]))
    amounts = by_input.groupby("name").sum(min_count=1)
    ranked = choice.ranked(figures(amounts, seconds))
    totals = {CHOSEN: amounts.loc[ranked].sum(min_count=1), ALL: amounts.sum(min_count=1)}
    amounts = pd.concat([amounts, pd.DataFrame(totals).T])
    table = figures(amounts, seconds).assign(count=amounts.ids.astype(int))
    names = ranked[: choice.top]
    shown = table.loc[[*names, *choice.totals(ranked)]]
    warnings = [*caveats.missed_totals(misses), *caveats.unknown_p_cores(shown, recordings)]
    groups = [
        GroupResult(
            str(name),
            sample_count,
            estimates={m.key: Estimate(row[m.key], unit=m.unit) for m in MEASURES if pd.notna(row[m.key])},
            warnings=warnings,
            details={"count": int(row["count"]), "total": name in totals, "sampled_s": float(seconds.cpu_s)},
        )
        for name, row in shown.iterrows()
    ]
    leaders = {
        each: str(values.idxmax())
        for each in SORTS.values()
        if len(ranked) > 1 and (values := table.loc[ranked, each.key]).max() > 0
    }
    findings = [
        *_findings(table, ranked, leaders, choice, seconds.cpu_s, len(recordings)),
        *caveats.notes(shown, [*names, *leaders.values()], recordings),
    ]
    return Result(
        groups,
        table.loc[ranked].rename_axis("name").reset_index().assign(sampled_s=seconds.cpu_s),
        _charts(table.loc[names[:_MOST_BARS]], choice),
        findings,
        summary=_summary(shown, choice),
    )


def _summary(shown: pd.DataFrame, choice: Choice) -> Summary:
    known = [each for each in MEASURES if shown[each.key].notna().any()]
    rows = [
        [str(name), f"{row['count']:.0f}", *(each.cell(row[each.key]) for each in known)]
        for name, row in shown.iterrows()
    ]
    return Summary([choice.noun, "count", *(each.heading for each in known)], rows)


def _findings(
    table: pd.DataFrame,
    ranked: list[str],
    leaders: dict[Measure, str],
    choice: Choice,
    seconds: float,
    inputs: int,
) -> Iterator[str]:
    all_s = table.cpu_s[ALL]

    def used(name: str) -> str:
        share = f", {100 * table.cpu_s[name] / all_s:.1f}% of all that is listed" if all_s else ""
        on_p = table.p_core_pct[name]
        where = f", and spent {on_p:.0f}% of that time on P cores" if pd.notna(on_p) else ""
        return f"{CPU.told(table.cpu_s[name])} of CPU time{share}{where}"

    yield (
        f"Over {duration(seconds)} of samples{f' in {inputs} inputs' if inputs > 1 else ''}, the listed "
        f"{choice.plural} used {CPU.told(all_s)} of CPU time: {all_s / seconds:.2f} cores busy on average."
    )
    if choice.texts:
        together = f"Together, the {len(ranked)} chosen names" if len(ranked) > 1 else ranked[0]
        yield f"{together} used {used(CHOSEN)}."
    among = " among those" if choice.texts else ""
    for measure, name in leaders.items():
        if measure == CPU:
            yield f"The busiest{among}, {name}, used {used(name)}."
        else:
            highest = measure.told(table[measure.key][name])
            yield f"The highest {measure.noun}{among} is that of {name}: {highest}."
    if len(ranked) > choice.top:
        yield f"Shown are {choice.top} of {len(ranked):,} names, by {choice.sort.noun}. --top shows more."


def _charts(shown: pd.DataFrame, choice: Choice) -> list[Chart]:
    """That of the measure which ranks them comes first."""
    charts: list[Chart] = []
    for name, measure in sorted(SORTS.items(), key=lambda each: each[1] != choice.sort):
        values = shown[measure.key].dropna().sort_values(ascending=False, kind="stable")
        if not values.any():
            continue
        title = "" if measure == CPU else f"{values.index[0]} has the highest {measure.noun}"
        if measure != choice.sort or choice.texts:
            which = "chosen" if choice.texts else "leading"
            title = f"Of the {which} {choice.plural}, {values.index[0]} has the highest {measure.noun}"
        if measure == CPU:
            charts += process_chart(
                values, shown.p_core_pct, title=title, plural=choice.plural, most=_MOST_BARS
            )
        else:
            bars = [
                (str(row), measure.noun, Estimate(value, unit=measure.unit)) for row, value in values.items()
            ]
            charts += bar_chart(name, title, measure.axis, bars)
    return charts
