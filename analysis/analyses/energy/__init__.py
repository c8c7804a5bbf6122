"""The energy of each run, gross and net of idle, and the work done for each joule."""

from collections.abc import Iterator
from typing import Unpack

import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.energy import findings
from corewatt.analysis.analyses.energy.background import background_saving
from corewatt.analysis.analyses.energy.charts import study_charts
from corewatt.analysis.analyses.energy.findings import cost_sentence
from corewatt.analysis.analyses.energy.rails import rails_chart
from corewatt.analysis.analyses.energy.study import (
    By,
    EnergyColumn,
    GivenIdle,
    Per,
    Question,
    RailName,
    Study,
    read_study,
)
from corewatt.analysis.analyses.energy.trade_off import trade_off_chart
from corewatt.analysis.analyses.energy.verdicts import spread_of
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.alike import distinct, map_alike
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.labels import (
    WHOLE,
    amounts_of,
    group_names,
    in_unusual_mode,
    where_distinct,
    without_amounts,
)
from corewatt.analysis.dataset.power import COMBINED, PARTS, RAILS
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.dataset.tabled import TabledCosts
from corewatt.analysis.inputs.names import shortened
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.rows import Form, row_chart
from corewatt.analysis.quantities import PER_UNIT, Quantity
from corewatt.analysis.registry import Choosing, analysis
from corewatt.analysis.result import Finding, GroupResult, Result, having
from corewatt.analysis.text import capitalised, joined
from corewatt.collector.model.wording import counted

_MOST_BARS = 16
#: A rail with less than this share of the energy goes unmentioned.
_NOTABLE_SHARE = 0.01
#: Past this many rows, gross and net energy share a bar.
_ROOMY_ROWS = 6
_IDLE_SOURCES = {
    "given": "as given",
    "idle runs": "in idle runs",
    "quiet samples": "in which the machine was at rest",
    "samples between runs": "between the runs, in which the machine was busy with other work",
}


@analysis(
    "Energy of each run",
    needs=needs.ENERGY,
    record_with="corewatt sweep qos -o REC",
    method=(
        "Energy is power times measured elapsed time. Every sample that overlaps a run counts whole, less "
        "idle power for the part outside it; net energy also takes off idle power for the run itself. "
        "Nothing is integrated over a gap. Intervals come from the repeats and the idle baseline."
    ),
    estimates={
        **estimate_help.COST,
        **estimate_help.RAILS,
        **estimate_help.PER_UNIT,
        **estimate_help.WORK,
    },
    charts={
        "energy": "Energy of each run",
        "loops-per-joule": "Work for each joule",
        "bytes-per-joule": "Input for each joule",
        "background": "Time and energy in the background, against the foreground",
        **estimate_help.STUDY_CHARTS,
    },
)
def energy(
    *inputs: Inputs,
    by: By = None,
    per: Per = None,
    idle: GivenIdle = None,
    rail: RailName = None,
    energy: EnergyColumn = None,
    **shared: Unpack[Choosing],
) -> Result:
    """Gross and net energy and work per joule, for each kind of run, or for a log as a whole.

    `by` makes a group for each value of a factor, and `per` adds the cost of one unit of a count of work.
    `idle` is the baseline: an idle log, a pattern of them, or a power such as `"680mW"`. `rail` is what
    `energy_j` covers, and `energy` is its column in a table of runs that has no logs.
    """
    question = Question.of(by, per, idle, rail, energy)
    study, reasons = read_study(Dataset.of(inputs), question, shared.get("pool", False))
    if study is None:
        return Result.without_estimates(reasons)
    charts = [*(study_charts(study) if by else []), *_charts(study)]
    answers = _costs(study, charts[0].name if charts else "")
    if saving := background_saving(study):
        answers.append(saving[0])
        charts.append(saving[1])
    if by:
        charts += [*rails_chart(study), *trade_off_chart(study, study.unbalanced)]
    notes = [*([] if answers else findings.gaps(study)), *_idle_power(study)]
    summary = findings.summary(study.in_number_order()) if by else None
    return Result(study.results, _table(study), charts, answers, notes, summary=summary)


def _table(study: Study) -> pd.DataFrame:
    """A row for each run."""
    columns = ["group", "label", "repeat", "start_s", "seconds", "mean_power_mw", "energy_j", "net_energy_j"]
    columns += ["loops_per_j", "bytes_per_j"]
    if len(study.costs.data) > 1:
        columns.insert(0, "recording")
    if study.costs.per:
        columns += ["units", *PER_UNIT]
    if len(study.factors.columns):
        columns += [*(rail.energy for rail in RAILS.values() if rail != COMBINED), "counted", "outlier"]
    table = study.table[[name for name in columns if name in study.table and study.table[name].notna().any()]]
    table = table.astype({"recording": str}) if "recording" in table else table
    return table.join(study.factors.drop(columns=columns, errors="ignore")).reset_index(drop=True)


def _idle_power(study: Study) -> Iterator[str]:
    if len(study.costs.baselines) == 1 and (baseline := study.costs.baselines[0]):
        samples = f"from {counted(len(baseline.positions), 'sample')} " if len(baseline.positions) else ""
        source = "from the idle log" if baseline.rails_mw else _IDLE_SOURCES[baseline.source]
        yield f"Idle power is {baseline.power_mw}, {samples}{source}."
    else:
        yield from findings.baselines(study.results)
    yield from findings.idle_spikes(study)


def _costs(study: Study, chart: str) -> list[Finding]:
    """What each group cost, the costliest first. Of many, only the two ends."""
    key, data = study.quantity.key, study.costs.data
    order = findings.ranked(having(study.results, key), key)
    commands = [group for group in order if group.details["kernel"] == "command"]
    if len(commands) == 1 and len(order) > 1 and (study.table.role == "mark").any():
        # A command holds its marks, so it is not one of the parts.
        order.remove(commands[0])
        of_the_whole = [cost_sentence("The whole command", commands[0], study.quantity)]
    else:
        of_the_whole = []
    if not order:
        return []
    short = shortened(data)

    def subject(group: GroupResult) -> str:
        if group.group != WHOLE:
            return short(findings.name_of(group))
        scope = group.details["power_scope"]
        if isinstance(study.costs, TabledCosts):
            return "A run"
        who = "the chip" if " + " in scope else f"the {scope}"
        return f"In the chosen stretch, {who}" if data[0].selection else capitalised(who)

    shown = order if len(order) <= findings.MOST_TOLD else [order[0], order[-1]]
    sentences = [cost_sentence(subject(group), group, study.quantity) for group in shown]
    if len(shown) < len(order):
        sentences = [f"Of {len(order):,}, the most: {sentences[0]}", f"The least: {sentences[1]}"]
    if mix := study.unbalanced:
        sentences.insert(
            0, f"The groups have unlike mixes of {joined(mix)}, so these figures do not rank them."
        )
        sentences.append("`corewatt analyze compare` sets like against like.")
    elif chart == "runs" and order[1:]:
        sentences.insert(0, spread_of(order, study.quantity))
    sentences += of_the_whole
    sentences += filter(
        None, (_net(subject(group) if order[1:] else "", group, study.quantity) for group in shown)
    )
    if len(order) == 1:
        sentences += _rails(order[0])
    sentences += [*findings.by_package(order, short), *findings.by_system(order, short)]
    caveats = [
        *findings.unlike_lengths(study, order[-1]),
        *findings.gaps(study),
        findings.scope_caveat(order),
    ]
    if all(group.n == 1 for group in order):
        caveats.append(
            "Each ran once, which cannot show whether they would differ again."
            if order[1:]
            else "One run cannot show how another would differ."
        )
        if order[1:] and (given := data[0].given.factors) and study.factors.empty:
            caveats.append(f"To pool repeats, name a factor, as in --by {next(iter(given))}.")
    what = "each log" if (study.table.role.isin([LOG, "declared"])).all() else "each part of the work"
    question = f"What did {what} cost?" if order[1:] else "How much energy did it take?"
    return [Finding(sentences[0], chart, sentences[1:], " ".join(caveats), question, "cost")]


def _net(name: str, group: GroupResult, quantity: Quantity) -> str | None:
    if (net := group.estimates.get(f"net_{quantity.key}")) is None:
        return None
    opening = f"Net of idle, {name or 'it'}"
    if findings.has_measurable_net(group, quantity.key):
        return f"{opening} took {quantity.told(net)}{findings.net_of_some(group)}."
    limit = f" (under {quantity.amount(net.high)})" if net.high else ""
    return f"{opening} took too little to measure here{limit}."


def _rails(group: GroupResult) -> Iterator[str]:
    """Which parts of the chip took it."""
    known = {rail.title: group.values[rail.energy] for rail in PARTS if rail.energy in group.estimates}
    if " + " not in group.details["power_scope"] or not sum(known.values()):
        return
    # Each rail is rounded by itself, so they need not add up to the reported total.
    shares = (pd.Series(known) / sum(known.values())).sort_values(ascending=False)
    notable = shares[shares >= _NOTABLE_SHARE]
    if len(notable) > 1:
        yield f"Of the energy, {joined(f'the {name} took {share:.0%}' for name, share in notable.items())}."
    else:
        yield f"{'All' if shares.iloc[0] == 1 else 'Nearly all'} of the energy went to the {shares.index[0]}."


def _charts(study: Study) -> Iterator[Chart]:
    measured = [group for group in study.results if "energy_j" in group.estimates]
    # The `empty` loop does no work, and its count would dwarf the others.
    working = [group for group in measured if group.details["kernel"] != "empty"]
    short = shortened(study.costs.data)
    for name, title, axis, groups, series in [
        (
            "energy",
            "Energy of each run",
            "Energy (J)",
            measured,
            {"energy_j": "Gross", "net_energy_j": "Net of idle"},
        ),
        ("loops-per-joule", "Work for each joule", "Million loops/J", working, {"loops_per_j": "Gross"}),
        ("bytes-per-joule", "Input for each joule", "MB/J", working, {"bytes_per_j": "Gross"}),
    ]:
        main = next(iter(series))
        having = [group for group in groups if main in group.estimates]
        having.sort(key=lambda group: -group.estimates[main].value)
        bars = [
            (short(group.group), label, found if found.unit == "J" else found.scaled(1e-6, axis))
            for group in having[:_MOST_BARS]
            for key, label in series.items()
            if (found := group.estimates.get(key))
        ]
        caption = f"The largest {_MOST_BARS} of {len(having)}." if len(having) > _MOST_BARS else ""
        caption += f" {runs_note(each.n for each in having)}"
        labels = _short_names(study, [group.group for group in having])
        labels = {short(group): short(label) for group, label in labels.items()}
        crowded = len(having) > _ROOMY_ROWS and len({label for _, label, _ in bars}) > 1
        form: Form | None = "parts" if crowded else None
        yield from row_chart(name, title, axis, bars, form=form, caption=caption, labels=labels)


def _short_names(study: Study, groups: list[str]) -> dict[str, str]:
    """Without the usual power mode, and without an amount of work that all these groups share."""
    if len(study.factors.columns) or not groups:
        return {}
    trials, is_drawn = study.table, study.table.group.isin(groups)
    if len(set(map(amounts_of, distinct(trials.loads[is_drawn])))) == 1:
        trials = trials.assign(
            **{key: map_alike(without_amounts, trials[key], trials.loads) for key in ("name", "title")}
        )
    names = group_names(trials, in_unusual_mode)
    return where_distinct(dict(zip(trials.group[is_drawn], names[is_drawn], strict=True)))
