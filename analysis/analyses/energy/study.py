"""A study: runs in groups, and what each group costs. `energy` and `compare` both start here."""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.energy import balance
from corewatt.analysis.dataset.alike import (
    MANY_ROWS,
    as_objects,
    compact_table,
    map_alike,
    rows_of,
)
from corewatt.analysis.dataset.cost import Costs, read_costs
from corewatt.analysis.dataset.damage import cut_caveats
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import (
    as_axis,
    by_factors,
    factor,
    keys_in,
    other_factors,
    spoken,
    unlike_runs,
    value_in,
)
from corewatt.analysis.dataset.idle import Idle, read_idle
from corewatt.analysis.dataset.labels import WHOLE, group_names
from corewatt.analysis.dataset.power import Rail, find_rail
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES, LOG, failure_details
from corewatt.analysis.dataset.samples import with_energy
from corewatt.analysis.dataset.tabled import TabledCosts, is_tabled, tabled_costs
from corewatt.analysis.dataset.trials import largest_groups
from corewatt.analysis.inputs import patterns
from corewatt.analysis.inputs.machines import between_machines
from corewatt.analysis.inputs.measured_runs import ROW
from corewatt.analysis.inputs.names import file_names
from corewatt.analysis.inputs.opening import without_duplicates
from corewatt.analysis.option_help import STUDY_OPTIONS
from corewatt.analysis.quantities import Quantity
from corewatt.analysis.result import GroupResult, LazyRecords
from corewatt.analysis.stats.compare import outlying
from corewatt.analysis.tables import records
from corewatt.analysis.text import listed
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.paths import expanded
from corewatt.collector.store.recording import Recording

_OF_A_RUN = ["run_name", "details", "units", "seconds", "energy_j", "energy_per_unit_j", "outlier"]
#: Columns of the trials that a study has no use for, and would copy with every choice of rows.
_UNUSED = ["whole_start_s", "whole_end_s", "all_start_s", "all_end_s", "split_s"]
#: A factor, several joined by commas, or a list of them.
By = Annotated[str | Sequence[str] | None, STUDY_OPTIONS["by"]]
Per = Annotated[str | None, STUDY_OPTIONS["per"]]
GivenIdle = Annotated[Idle | None, STUDY_OPTIONS["idle"]]
RailName = Annotated[str | None, STUDY_OPTIONS["rail"]]
EnergyColumn = Annotated[str | None, STUDY_OPTIONS["energy"]]


@dataclass(frozen=True)
class Question:
    """What `--by`, `--per`, `--idle`, `--rail`, `--energy` and `--match` ask for."""

    by: tuple[str, ...] = ()
    per: str | None = None
    idle: Idle | None = None
    rail: Rail | None = None
    energy: str | None = None
    match: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, by: By, per: str | None, idle: Idle | None, rail: str | None, energy: str | None
    ) -> "Question":
        return cls(keys_in(by), per, idle, find_rail(rail), energy)


@dataclass(frozen=True)
class Group:
    result: GroupResult
    #: Its rows of the study's table that count, with the columns of `_OF_A_RUN` and of its estimates.
    runs: pd.DataFrame


@dataclass(frozen=True)
class Study:
    costs: Costs
    #: The table of costs, with `recording`, `group`, `run_name`, `counted`, `outlier`, and the `usual` cost
    #: of runs like each.
    table: pd.DataFrame
    #: A column for each factor of `--by`, with the same rows.
    factors: pd.DataFrame
    groups: list[Group]
    #: What the groups are chiefly compared by.
    quantity: Quantity
    #: A column for each other factor that was varied, for the runs that count.
    others: pd.DataFrame

    @cached_property
    def scopes(self) -> list[str]:
        if isinstance(self.costs, TabledCosts):
            return [self.costs.scope]
        return list(dict.fromkeys(str(power.scope) for power in self.costs.powers))

    @cached_property
    def unbalanced(self) -> list[str]:
        """The other factors of which the groups have unlike mixes."""
        return balance.unbalanced(self.others, self.group_of_others)

    @cached_property
    def counted_runs(self) -> pd.DataFrame:
        """Those of the groups that have the quantity, group by group."""
        labels = [group.runs.index[group.runs[self.quantity.key].notna()] for group in self.groups]
        return rows_of(self.table, self.table.index.get_indexer(pd.Index(np.concatenate(labels))))

    def values_of(self, names: Sequence[str]) -> pd.DataFrame:
        """A column for each of those factors, for every row of the table. A missing value is `unknown`."""
        columns = pd.concat([factor(self.costs.data, self.table, name) for name in names], axis=1)
        return columns.where(columns.notna(), "unknown")

    def in_number_order(self) -> "Study":
        """For a table that people read: a factor's numbers rise, and other values stay as they came."""
        factors = pd.DataFrame([group.details["factors"] for group in self.results], dtype=object)
        if (numbers := factors.apply(as_axis).dropna(axis=1)).empty:
            return self
        places = factors.apply(lambda values: values.factorize()[0])
        places[numbers.columns] = numbers
        return replace(self, groups=[self.groups[place] for place in places.sort_values(list(places)).index])

    @property
    def group_of_others(self) -> "pd.Series[str]":
        """The group of each row of `others`."""
        return self.table.group[self.others.index]

    @property
    def results(self) -> list[GroupResult]:
        return [group.result for group in self.groups]


def read_study(
    data: Dataset, question: Question, pool: bool = False, *, or_times: bool = False
) -> tuple[Study | None, list[Notice]]:
    """Without a study, the warnings say why. With one, its groups carry them.

    With `or_times`, a table that has no energy is a study of its times.
    """
    distinct, notices = without_duplicates(data)
    if not (costs := _costs(data.only(distinct), question, notices, or_times)):
        return None, notices
    # The table as it was read is let go, since it may have a million rows.
    costs = replace(costs, table=_named(costs))
    data, table = costs.data, costs.table
    if question.by:
        factors, names, left_out = by_factors(data, table, question.by)
        table = rows_of(table, names.index.to_numpy()).assign(group=names)
        notices += left_out
    else:
        factors, table = table[[]], table.assign(group=group_names(table))
    table["counted"] = table.finished | ~table.finished.groupby(table.group).transform("any")
    if question.by or table.group.duplicated().any():
        # Where nothing is compared or pooled, a damaged run still shows what its input holds.
        table["counted"] &= table.damage == ""
    quantity = (
        Quantity.of("seconds").suiting(table.seconds.max())
        if costs.key == "seconds"
        else leading_quantity(costs.per, table)
    )
    counted = rows_of(table, table.counted & table[quantity.key].notna())
    besides = [*factors.columns, costs.per or ""]
    others = other_factors(data, counted, besides) if question.by and len(counted) else counted[[]]
    alike = counted.groupby([counted.group, *(others[name] for name in with_few_values(others))]).ngroup()
    table["outlier"] = outlying(counted[quantity.key], alike).reindex(table.index, fill_value=False)
    table["usual"] = counted[quantity.key].groupby(alike).transform("median")
    chosen, too_many = largest_groups(
        table[["group", "role", costs.key]], costs.key, as_they_come=bool(question.by)
    )
    study = Study(costs, table, factors, [], quantity, others)
    notices += [*too_many, *costs.caveats(table), *cut_caveats(data)]
    if len(study.scopes) > 1:
        notices.append(Notice("mixed-inputs", f"The inputs mix kinds of power: {', '.join(study.scopes)}."))
    study.groups.extend(
        _group(study, name, rows_of(table, table.index.get_indexer(rows.index)), pool)
        for name, rows in chosen
    )
    if question.by:
        notices += between_machines(data[index] for index in table.input.unique())
    for result in study.results:
        result.warnings += notices
    return study, notices


def _costs(data: Dataset, question: Question, notices: list[Notice], or_times: bool) -> Costs | None:
    if is_tabled(data):
        if question.idle is not None or question.rail:
            raise UsageError(
                f"--idle and --rail need logs, and {data[0].name} is a table of runs. Choose its column with "
                "--energy."
            )
        return tabled_costs(data, question.energy, question.per, or_times=or_times)
    if question.energy is not None:
        raise UsageError("--energy is for a table of runs with no logs. For logs, choose with --rail.")
    idles = _idles(data, question.idle)
    if question.by:
        notices += _without_idle_logs(idles)
    data, powerless = with_energy(data.only(idles), question.rail)
    notices += powerless
    return (
        read_costs(data, question.rail, [idles[recording] for recording in data], question.per)
        if data
        else None
    )


def with_few_values(factors: pd.DataFrame) -> list[str]:
    """Those by which runs are alike. One of many values, such as a random prompt, would leave no two so."""
    return [name for name in factors.columns if factors[name].nunique() <= balance.FEW_VALUES]


def leading_quantity(count: str | None, runs: pd.DataFrame) -> Quantity:
    """Energy for each unit of work where that is known, and else for each run."""
    if count and runs.energy_per_unit_j.notna().any():
        return Quantity.of("energy_per_unit_j", count).suiting(runs.energy_per_unit_j.max())
    return Quantity("energy_j", "energy for each run", "J").suiting(runs.energy_j.max())


def _named(costs: Costs) -> pd.DataFrame:
    table = rows_of(
        costs.table.drop(columns=_UNUSED, errors="ignore"), ~costs.table.role.isin(AUXILIARY_ROLES)
    ).reset_index(drop=True)
    several = len(costs.data) > 1
    files = map_alike(file_names(costs.data).__getitem__, table.input)
    is_log = table.role.isin([LOG, ROW])
    names = {
        key: as_objects(table[key]).mask(is_log, files if several else WHOLE) for key in ("label", "name")
    }
    places = map_alike(lambda details: details.get("place"), table.details)

    def within(file: str, name: str, start_s: float, place: str | None) -> str:
        text = place or f"{name} at {start_s:,.1f} s"
        # Hundreds of marks may begin in one tenth of a second.
        return sys.intern(f"{file}, {text}" if several else text)

    told = pd.Series(
        list(map(within, files, names["name"].fillna("a run"), table.start_s, places)), dtype=object
    )
    run_names = told.where(table.input.duplicated(keep=False), files)
    return compact_table(table.assign(**names, recording=files, run_name=run_names).items())


def _group(study: Study, name: str, rows: pd.DataFrame, pool: bool) -> Group:
    warnings, unfinished = [], ~rows.finished
    if unfinished.any():
        fate = "are all there is" if unfinished.all() else "are left out"
        message = f"{name}: {unfinished.sum()} of {len(rows)} runs failed or were interrupted, and {fate}."
        warnings.append(Notice("unfinished-runs", message))
    first_row, damaged = rows.index[0], int((rows.damage != "").sum())
    label, kernel = str(rows.label.iloc[0]), next(iter(rows.kernel.dropna()), None)
    rows = rows_of(rows, rows.counted)
    estimates = study.costs.estimates(rows)
    details = {
        "label": label,
        "kernel": kernel,
        "power_scope": " or ".join(study.scopes),
        **failure_details(unfinished),
        "medians": {key: max(float(np.nanmedian(rows[key].to_numpy(float))), 0.0) for key in estimates},
    }
    if damaged:
        details["damaged_runs"] = damaged
    if rows.idle_power_mw.notna().any():
        details["idle_power_mw"] = float(rows.idle_power_mw.mean())
    net_key = f"net_{study.quantity.key}"
    if net_key in estimates and (net_runs := int(rows[net_key].count())) < rows[study.quantity.key].count():
        details["net_runs"] = net_runs
    if study.costs.per:
        details["per"] = study.costs.per
    if len(study.factors.columns):
        details["factors"] = study.factors.loc[first_row].to_dict()
        details["outliers"] = rows.run_name[rows.outlier].tolist()
        details["runs"] = listed_runs(study, rows, estimates)
        told = spoken(name, list(study.factors.columns))
        warnings += unlike_runs(told, study.costs.data, rows, pool)
        warnings += _outliers(told, rows, study.quantity)
    result = GroupResult(name, rows[study.costs.key].count(), None, estimates, warnings, details)
    return Group(result, rows[[key for key in rows if key in _OF_A_RUN or key in estimates]])


def listed_runs(
    study: Study, rows: pd.DataFrame, keys: Iterable[str], **more: Any
) -> Sequence[dict[str, object]]:
    """A group's `details["runs"]`: each run's name, its value of each of `keys`, its count, and `more`."""
    keys = [*keys, *(["units"] if study.costs.per else [])]
    table = rows[["run_name", *keys]].set_axis(["run", *keys], axis=1).assign(**more)
    return records(table) if len(table) < MANY_ROWS else LazyRecords(table)


def _outliers(name: str, rows: pd.DataFrame, quantity: Quantity) -> list[Notice]:
    if not rows.outlier.any():
        return []
    far = rows[rows.outlier]
    told = listed(
        f"{run} ({quantity.amount(value)}, against {quantity.amount(usual)})"
        for run, value, usual in zip(far.run_name, far[quantity.key], far.usual, strict=True)
    )
    lies = "one run lies far from its like" if len(far) == 1 else f"{len(far)} runs lie far from their like"
    return [Notice("outlier-run", f"{name}: {lies}: {told}. Every run still counts in the mean.")]


def _idles(data: Dataset, idle: Idle | None) -> dict[Input, Recording | float | None]:
    """`--idle` comes before a run sheet's column."""
    read: Callable[[Idle], Recording | float] = cache(partial(read_idle, columns=data[0].given.columns))  # type: ignore[assignment]
    if isinstance(idle, Recording | None) or not patterns.is_pattern(pattern := expanded(idle)):
        return {each: _of_row(each, read) if idle is None else read(idle) for each in data}
    if not (names := patterns.names_in(pattern)):
        raise UsageError(
            f"--idle takes one log, or one for each value of a factor: '{{model}}/idle.txt', not {idle}."
        )
    runs = data.runs
    runs = runs[~runs.role.isin(AUXILIARY_ROLES)]
    values = pd.DataFrame({name: factor(data, runs, name) for name in names}).dropna()
    by_input: dict[int, list[dict[Hashable, Any]]] = {}
    for index, own in zip(runs.input[values.index], values.to_dict("records"), strict=True):
        if own not in by_input.setdefault(index, []):
            by_input[index].append(own)
    found: dict[Input, Recording | float | None] = {}
    for index, recording in enumerate(data):
        if len(by_input.get(index, [])) != 1:
            raise CorewattError(
                f"{recording.given.place or recording.name} has no single value of {' and '.join(names)}, so "
                f"{idle} names no idle log for it. Give one log or a power to --idle, or choose with --where."
            )
        # As it was written, since a column makes 1.0 into 1.
        spelt = {name: value_in(recording.given.factors, name, by_input[index][0][name]) for name in names}
        if not (path := patterns.filled(pattern, spelt)).exists():
            raise CorewattError(f"The idle log of {recording.name}, {path}, does not exist. Check --idle.")
        found[recording] = read(path)
    return found


def _of_row(recording: Input, read: Callable[[Idle], Recording | float]) -> Recording | float | None:
    try:
        return read(recording.given.idle) if recording.given.idle else None
    except CorewattError as error:
        raise CorewattError(f"{recording.given.place}: {error}") from error


def _without_idle_logs(idles: dict[Input, Recording | float | None]) -> list[Notice]:
    """Take them out: a folder or a pattern may hold the idle log, which is no run of its group."""
    baselines = {each.contents for each in idles.values() if isinstance(each, Recording)}
    found = [each for each in idles if each.contents in baselines]
    if len(found) in (0, len(idles)):
        return []
    for each in found:
        del idles[each]
    return [Notice("idle-as-input", f"Used as a baseline, and not as a run: {listed(file_names(found))}.")]
