"""A study's final table, and the sentences that `energy` and `compare` share."""

import math
from collections.abc import Callable, Iterator, Sequence

from corewatt.analysis.analyses.energy.study import Study
from corewatt.analysis.dataset.factors import spoken
from corewatt.analysis.dataset.power import PACKAGE, PACKAGE_STORY, SYSTEM, scope_note
from corewatt.analysis.dataset.runs import LOG
from corewatt.analysis.quantities import PER_UNIT, Quantity, one_of
from corewatt.analysis.result import GroupResult, Summary, having
from corewatt.analysis.stats.compare import UNCLEAR
from corewatt.analysis.text import duration, joined, joules, listed, number, watts
from corewatt.collector.model.wording import counted

MOST_TOLD = 6
#: Net energy below this share of the gross is what remains of a baseline taken from the same samples.
_LEAST_NET = 0.001
_PLAIN_NET = 0.5
#: A mean this far from its median, as a share of it, would mislead if it stood alone.
_PULLED = 0.1
#: Logs differ in length from this ratio on, and that matters if it is this share of the change in energy.
_OTHER_LENGTH, _REAL_PART = 1.02, 0.25


def ranked(groups: Sequence[GroupResult], key: str) -> list[GroupResult]:
    """By the typical run, the costliest first."""
    return sorted(groups, key=lambda group: group.typical(key), reverse=True)


def name_of(group: GroupResult) -> str:
    """Within a sentence, where a bare number would be taken for a result: `threads=4`."""
    name, keys = group.group, list(group.details.get("factors", {}))
    if len(values := name.split(", ")) == len(keys):
        name = ", ".join(spoken(value, [key]) for key, value in zip(keys, values, strict=True))
    return f"“{name}”" if keys and "," in name else name


def net_of_some(group: GroupResult) -> str:
    """A net mean of only some runs must not be read against the gross mean of them all."""
    runs = group.details.get("net_runs")
    return f" (only {counted(runs, 'run')})" if runs else ""


def damaged_runs(study: Study) -> Iterator[str]:
    runs = study.table[study.table.damage != ""]
    if len(runs):
        fate = "gives only what its input holds" if runs.counted.all() else "is left out"
        yield f"A run that is not whole {fate}: {listed(runs.run_name + ' (' + runs.damage + ')')}."


def whole_runs(study: Study) -> Iterator[str]:
    if study.costs.per and study.quantity.key == "energy_j":
        unit = one_of(study.costs.per)
        yield f"No run has a cost for each {unit}, so these figures are for whole runs. The warnings say why."


def gaps(study: Study) -> list[str]:
    """What the figures leave out, which a reader must know before quoting them."""
    return [*damaged_runs(study), *whole_runs(study), *unmeasured(study.results, study.quantity.key)]


def unlike_lengths(study: Study, reference: GroupResult) -> Iterator[str]:
    """A log lasts until its logger is stopped, so it may hold more energy for the same work."""
    runs, keys = study.table, ("seconds", "energy_j", "mean_power_mw")
    if study.costs.per or study.factors.empty or not runs.role[runs.counted].isin([LOG, "declared"]).all():
        return
    # Where the user cut a log short, its end is not the logger's.
    if all(math.isfinite(recording.asked_s[1]) for recording in study.costs.data):
        return

    def change(group: GroupResult, key: str) -> float:
        return abs(math.log(group.values[key] / reference.values[key]))

    groups = [group for group in having(study.results, *keys) if group.values["energy_j"] > 0]
    unlike = [
        group
        for group in (groups if any(group is reference for group in groups) else [])
        if change(group, "seconds") >= max(math.log(_OTHER_LENGTH), _REAL_PART * change(group, "energy_j"))
    ]
    if unlike:
        furthest = max(unlike, key=lambda group: change(group, "seconds"))
        told = (
            f"{duration(group.values['seconds'])} at {watts(group.values['mean_power_mw'])} "
            f"for {name_of(group)}"
            for group in (furthest, reference)
        )
        yield (
            "The logs differ in length, which need not be the work's, so compare mean power too: "
            f"{', against '.join(told)}."
        )


def has_measurable_net(group: GroupResult, key: str = "energy_j") -> bool:
    if (net := group.estimates.get(f"net_{key}")) is None:
        return False
    # Runs that scatter widely give an interval down to zero, however far above idle each of them is.
    return net.value > (_PLAIN_NET if net.low == 0 else _LEAST_NET) * group.estimates[key].value


def summary(study: Study, *, with_pace: bool = True) -> Summary:
    """A row for each group. Columns that no group has are left out."""
    rows = [
        _cost_cells(group, study) | (_pace_cells(group, study) if with_pace else {})
        for group in study.results
    ]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    by = ", ".join(study.factors.columns)
    cells = [
        [group.group, *(row[each] for each in headings)]
        for group, row in zip(study.results, rows, strict=True)
    ]
    return Summary([by, *headings], cells)


def _cost_cells(group: GroupResult, study: Study) -> dict[str, str]:
    quantity, per = study.quantity, study.costs.per
    unit = quantity.unit + (f"/{one_of(per)}" if per and quantity.key != "energy_j" else "")
    mean = group.estimates.get(quantity.key)
    return {
        "runs": str(group.runs_with(quantity.key)),
        f"typical {unit}": quantity.figure(group.typical(quantity.key)) if mean else "",
        "mean": quantity.figure(mean.value) if mean else "",
        "95% interval": quantity.span(mean) if mean else "",
        "net of idle": _net_cell(group, quantity),
    }


def _pace_cells(group: GroupResult, study: Study) -> dict[str, str]:
    def cell(key: str, scale: float = 1) -> str:
        return number(group.values[key] * scale, 3) if key in group.estimates else ""

    pace = {f"{study.costs.per}/s": cell("units_per_s")} if study.costs.per else {"seconds": cell("seconds")}
    return pace | {"watts": cell("mean_power_mw", 0.001)}


def _net_cell(group: GroupResult, quantity: Quantity) -> str:
    if not (net := group.estimates.get(f"net_{quantity.key}")):
        return ""
    span = quantity.span(net)
    return quantity.figure(net.value) + (f" ({span})" if span else "") + net_of_some(group)


def unmeasured(groups: list[GroupResult], key: str) -> Iterator[str]:
    if names := listed(name_of(group) for group in groups if key not in group.estimates):
        what = {"energy_j": "energy", "seconds": "time"}.get(key, "energy for each unit of work")
        # No warning names a kind of run that never counts its work.
        why = "It needs whole runs that counted their work." if key in PER_UNIT else "The warnings say why."
        yield f"The {what} of {names} is not measurable here, so it is not ranked. {why}"


def baselines(groups: list[GroupResult]) -> Iterator[str]:
    """Net energies can be set side by side only by a reader who knows what was taken off each."""
    levels = {
        name_of(each): each.details["idle_power_mw"] for each in groups if "idle_power_mw" in each.details
    }
    ordered = sorted(levels, key=lambda name: levels[name])
    if len(told := {number(levels[name], 3): name for name in ordered}) == 1:
        yield f"Net energy leaves out an idle power of {next(iter(told))} mW."
    elif told:
        (lowest, first), *_, (highest, last) = told.items()
        span = f"from {lowest} mW for {first} to {highest} mW for {last}"
        yield f"Net energy leaves out each run's own idle power, {span}."


def idle_spikes(study: Study) -> Iterator[str]:
    if any(baseline and baseline.spikes for baseline in study.costs.baselines):
        yield "Spikes are left out of idle power, and widen the interval of net energy."


def by_package(groups: list[GroupResult], name: Callable[[str], str] = str) -> Iterator[str]:
    """The package also covers memory and the video engines, and may tell another story."""
    having = [group for group in groups if {PACKAGE.energy, "energy_j"} <= group.estimates.keys()]
    if not any(
        g.estimates[PACKAGE.energy].value > PACKAGE_STORY * g.estimates["energy_j"].value for g in having
    ):
        return
    order = ranked(having, PACKAGE.energy)
    shown = order if len(having) <= MOST_TOLD else [order[0], order[-1]]
    figures = "; ".join(f"{name(name_of(group))} {group.estimates[PACKAGE.energy]}" for group in shown)
    is_ranked = all(group.verdict("energy_j") != UNCLEAR for group in having)
    told = "gives another order" if is_ranked and order != ranked(having, "energy_j") else "is larger"
    yield f"Package energy, which adds memory and the rest of the chip, {told}: {figures}."


def by_system(groups: list[GroupResult], name: Callable[[str], str] = str) -> Iterator[str]:
    """The whole machine's energy, where it is known beside the chip's."""
    order = ranked(having(groups, SYSTEM.energy), SYSTEM.energy)
    if not order or order[0].details["power_scope"] == SYSTEM.title:
        return

    def told(group: GroupResult) -> str:
        energy_j = group.values[SYSTEM.energy]
        figures = f"{joules(energy_j)}, at {watts(1000 * energy_j / group.values['seconds'])}"
        return f"{figures}, for {name(name_of(group))}" if groups[1:] else figures

    shown = order if len(order) <= MOST_TOLD else [order[0], order[-1]]
    yield f"The whole machine (--rail system) took {'; '.join(map(told, shown))}."


def scope_caveat(groups: Sequence[GroupResult]) -> str:
    return " ".join(scope_note([group.details["power_scope"] for group in groups]))


def cost_sentence(name: str, group: GroupResult, quantity: Quantity) -> str:
    """`q4 took 1,208 J in 61.0 s, at 19.8 W.`"""
    values, cost = group.values, quantity.told(group.estimates[quantity.key])
    if quantity.key != "energy_j":
        cost += f" for each {one_of(group.details['per'])}: {joules(values['energy_j'])}"
    if "mean_power_mw" in values:
        cost += f" in {duration(values['seconds'])}, at {watts(values['mean_power_mw'])}"
    if group.n < 2:
        return f"{name} took {cost}."
    typical = group.typical(quantity.key)
    is_pulled = abs(values[quantity.key] - typical) > _PULLED * typical
    other = f", though a typical one took {quantity.amount(typical)}" if is_pulled else ""
    return f"{name} took {cost}, on average over {counted(group.n, 'run')}{other}."


def for_each_unit(groups: list[GroupResult]) -> Iterator[str]:
    """`For each token, answer took 400 mJ and prompt took 20 mJ.` Nothing, if there are too many to name."""
    key = "energy_per_unit_j"
    order = ranked(having(groups, key), key)
    if 0 < len(order) <= MOST_TOLD:
        count = order[0].details["per"]
        quantity = Quantity.of(key, count).suiting(order[0].values[key])
        costs = (f"{name_of(group)} took {quantity.amount(group.typical(key))}" for group in order)
        yield f"For each {one_of(count)}, {joined(costs)}."
