"""The table of trials with their cost: time, energy on each rail, and idle power."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corewatt.analysis.dataset.alike import (
    NamedColumns,
    compact_table,
    distinct,
    rows_of,
)
from corewatt.analysis.dataset.damage import damage_of, damage_warnings
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.energy import Integral, Overlap, energy_over, integrated, spans_of
from corewatt.analysis.dataset.idle import IdlePower, given_baseline, idle_baseline, require_same_machine
from corewatt.analysis.dataset.labels import run_names
from corewatt.analysis.dataset.power import COMBINED, RAILS, SYSTEM, Power, Rail
from corewatt.analysis.dataset.runs import chosen_rows
from corewatt.analysis.dataset.work import count_name, uncounted, with_units
from corewatt.analysis.quantities import PER_UNIT, Quantity
from corewatt.analysis.stats.estimate import Estimate, Repeats
from corewatt.analysis.stats.means import mean_of
from corewatt.analysis.stats.stretches import Columns, Flags, Floats, Table, rows_at
from corewatt.analysis.text import listed, number
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

_ENERGIES = ["energy_j", "net_energy_j", *(rail.energy for rail in RAILS.values())]
#: What is averaged over a group's runs.
_AVERAGED = [
    *("seconds", "mean_power_mw", *(key for key in _ENERGIES if key != COMBINED.energy)),
    *("loops_per_j", "bytes_per_j", *PER_UNIT),
]
#: With more of its time than this in samples that are split by time, a run's energy is mostly a guess.
_MOST_SPLIT = 0.5
FEWEST_BURSTS = 2
_ABOVE_THE_RUNS, _LEAST_COVERED = 1.1, 0.98
#: The SMC's reading is about a second late, so a shorter run that corewatt timed would lose over a tenth.
_SHORTEST_ON_SYSTEM_S = 10.0


@dataclass(frozen=True)
class Costs:
    data: Dataset
    #: `Dataset.trials`, with the columns of `span_energy`, `mean_power_mw`, `idle_power_mw`, `idle_source`,
    #: `damage`, `round` and each rail's energy. What is unknown is NaN.
    table: pd.DataFrame
    #: One for each input.
    baselines: list[IdlePower | None]
    powers: list[Power]
    #: The count of work that the columns of `with_units` are for, if the table has them.
    per: str | None = None
    #: What a run must have to count as measured: `seconds`, for a table of times alone.
    key: str = "energy_j"

    def estimates(self, rows: pd.DataFrame, keys: Sequence[str] = tuple(_AVERAGED)) -> dict[str, Estimate]:
        """Means over `rows`, which are repeats of one thing. A quantity that none of them has is left out."""
        means: dict[str, Estimate] = {}
        looks = max((tuple(facts.get("looks", ())) for facts in distinct(rows.details)), key=len, default=())
        rounds = rows["round"]
        has_round = rounds.notna().to_numpy()
        for key in keys:
            if key not in rows or not (known := ~np.isnan(column := rows[key].to_numpy(float))).any():
                continue
            in_rounds = bool(has_round[known].all() and rounds[known].is_unique)
            index = pd.Index(rounds[known]) if in_rounds else rows.index[known]
            values = pd.Series(column[known], index, name=key, copy=False)
            repeats = Repeats(values, in_rounds, looks=looks)
            unit = Quantity.of(key, self.per).unit
            if key.startswith("net_"):
                error, gross = self._idle_error(rows, known, key), means[key.removeprefix("net_")]
                means[key] = _net_mean(replace(repeats, shared=error), gross, unit)
            else:
                means[key] = mean_of(repeats, unit).bounded()
        return means

    def _idle_error(self, rows: pd.DataFrame, known: Flags, key: str) -> Estimate:
        """What the idle baseline's own error adds to a net energy. The least certain stands for them all."""
        levels = [
            baseline.power_mw
            for position in rows.input[known].unique()
            if (baseline := self.baselines[position])
        ]
        level = max(levels, key=lambda power: power.margin)
        seconds = (rows.seconds if key == "net_energy_j" else 1 / rows.units_per_s) * (1 + rows.overhang)
        return Estimate(
            0, se=float(integrated(level.se or 0, seconds[known].mean())), df=level.df, basis="runs"
        )

    def caveats(self, rows: pd.DataFrame) -> list[Notice]:
        """Why these rows have no energy, no net energy, or less certain energy."""
        powers = {index: self.powers[index] for index in rows.input.unique().tolist()}
        found = [power.problem for power in powers.values() if power.problem]
        found += damage_warnings(run_names(rows, damaged := rows.damage != ""), rows.damage[damaged])
        found += uncounted(rows, self.per) if self.per else []
        # The other caveats concern inputs that have a power for each sample.
        inputs = [index for index, power in powers.items() if power.scope and not power.burst_s]
        sampled = rows.input.isin(inputs)
        if (unresolved := sampled & rows.unresolved).any():
            short = rows.loc[unresolved, ["input", "name", "seconds"]]
            sample_s = np.median(self.data[short.input.iloc[0]].whole.sound_samples.elapsed_s)
            message = (
                f"The energy of {listed(short['name'].fillna('unlabelled'))} cannot be measured here: a run "
                f"takes about {number(short.seconds.median(), 2)} s, and shares samples of "
                f"{number(sample_s, 2)} s with other work. Mark a longer stretch of each, or lower -i."
            )
            found.append(Notice("below-resolution", message))
        on_system = [index for index, power in powers.items() if power.scope == SYSTEM.title]
        if len(brief := rows["name"][rows.input.isin(on_system) & _outruns_the_smc(rows, rows.seconds)]):
            message = (
                f"The system's energy in {listed(brief.fillna('unlabelled'))} cannot be measured here: its "
                f"sensor is about a second late. Make each run last {_SHORTEST_ON_SYSTEM_S:g} s or more."
            )
            found.append(Notice("below-resolution", message))
        if not (resolved := sampled & ~unresolved).all():
            rows = rows_of(rows, resolved)
        if incomplete := (rows.incomplete & (rows.damage == "")).sum():
            message = (
                f"{incomplete} of {len(rows)} runs include time with no power reading. Nothing is "
                "integrated over it: a timed run is left out, and any other counts its measured seconds."
            )
            found.append(Notice("energy-gap", message))
        if shared := rows.shared_sample.sum():
            message = (
                f"{shared} of {len(rows)} runs share a sample with other work, and its energy is "
                "split by time. Leave two idle samples between runs."
            )
            found.append(Notice("shared-window", message))
        gross_mw, idle_mw = rows.mean_power_mw.to_numpy(), rows.idle_power_mw.to_numpy()
        given = rows.idle_source.to_numpy() == "given"
        if len(above_mw := idle_mw[given & (idle_mw > _ABOVE_THE_RUNS * gross_mw)]):
            message = (
                f"The idle power given, {number(above_mw[0])} mW, is above that of "
                f"{counted(len(above_mw), 'run')}, so it cannot be their baseline. Check --idle."
            )
            found.append(Notice("idle-above-runs", message))
        if never_idle := [self.data[index].name for index in inputs if not self.baselines[index]]:
            message = (
                f"Nothing in {listed(never_idle)} is clearly the machine at rest, so there is no energy net "
                "of idle. Give a baseline with --idle (an idle log, or a power such as 680mW), or record a "
                "few seconds of rest around the work."
            )
            found.append(Notice("no-idle-baseline", message))
        return found


def _net_mean(repeats: Repeats, gross: Estimate, unit: str) -> Estimate:
    """One run's interval is the baseline's alone, and says nothing of how another run would differ."""
    net, error = mean_of(repeats, unit), repeats.shared
    if error and error.se:
        scatter = mean_of(replace(repeats, shared=None))
        wider = max(scatter, error, key=lambda part: part.margin)
        if scatter.se is None:
            net = replace(net, se=error.se, df=error.df, basis="within-run")
        elif net.margin < wider.margin:
            # With few degrees of freedom, Welch's method lets a second error narrow an interval.
            net = replace(net, df=wider.df)
    # Work that costs less than the baseline wavers reads below zero, which no work costs.
    return net.bounded(0, gross.value if gross.high is None else gross.high)


def read_costs(
    data: Dataset,
    rail: Rail | None = None,
    idles: Sequence[Recording | float | None] = (),
    per: str | None = None,
) -> Costs:
    """A selection chooses trials. Their edge samples and idle baseline come from the whole recording.

    `rail` is what `energy_j` covers, in place of the usual total. `idles` has each input's given baseline.
    `per` names a count of work.
    """
    trials = data.every_trial
    spans, starts = spans_of(trials), np.searchsorted(trials.input, np.arange(len(data) + 1))
    given = cache(given_baseline)
    # The parts of one recording share its baseline and its sums, and a run sheet may cut thousands.
    shared: dict[tuple[Input, Recording | float | None], _Meter] = {}
    meters, parts = [], []
    for index, recording in enumerate(data):
        own, idle = rows_at(spans, slice(starts[index], starts[index + 1])), idles[index] if idles else None
        if (key := (recording.whole, idle)) not in shared:
            samples = recording.whole.sample_columns
            power = recording.whole.power.on(rail)
            if idle is not None and power.scope:
                if isinstance(idle, Recording):
                    require_same_machine(idle, recording.whole)
                shared[key] = _Meter(samples, power, given(idle, power.scope, rail))
            else:
                shared[key] = _Meter(samples, power, idle_baseline(samples, own, power.total_mw))
        meters.append(shared[key])
        parts.append(shared[key].cost(own))
    baselines, powers = [each.baseline for each in meters], [each.power for each in meters]
    table = chosen_rows(
        compact_table(chain(trials.items(), _measured(trials, parts), _idle_columns(trials, baselines)))
    )
    table = table.assign(damage=damage_of(data, table, table.seconds), round=_rounds(data, table))
    # A run may repeat something short, and its figures are then those of one call.
    if (table.calls != 1).any():
        table = table.assign(**{name: table[name] / table.calls for name in ["seconds", *_ENERGIES]})
    if per is not None:
        per = count_name(data, table, per)
        table = with_units(data, table, per)
    return Costs(data, compact_table(table.items()), baselines, powers, per)


def _measured(trials: pd.DataFrame, parts: list[dict[str, NDArray[Any]]]) -> NamedColumns:
    """Every input's costs end to end. It empties `parts` as it goes, since there may be a million trials."""
    sizes = [len(part["seconds"]) for part in parts]

    def joined(name: str) -> NDArray[Any]:
        pieces = zip(parts, sizes, strict=True)
        return np.concatenate(
            [part.pop(name) if name in part else np.full(size, np.nan) for part, size in pieces]
        )

    costs = {name: joined(name) for name in ("seconds", "split_s", "overhang", "shared_sample", "incomplete")}
    unresolved = costs["unresolved"] = _unresolved(trials, costs["split_s"], costs["seconds"])
    for name in _ENERGIES:
        yield name, (energy_j := pd.Series(np.where(unresolved, np.nan, joined(name)), copy=False))
        if name == "energy_j":
            yield from _rates(trials, energy_j, costs["seconds"])
    yield from pd.DataFrame(costs, copy=False).items()


def _idle_columns(trials: pd.DataFrame, baselines: list[IdlePower | None]) -> NamedColumns:
    idle_mw = np.array([baseline.power_mw.value if baseline else np.nan for baseline in baselines])
    sources = np.array([baseline.source if baseline else None for baseline in baselines], object)
    yield "idle_power_mw", pd.Series(idle_mw[trials.input])
    yield "idle_source", pd.Series(sources[trials.input], dtype=object)


def _outruns_the_smc(spans: Table, seconds: ArrayLike) -> Flags:
    return np.asarray(np.asarray(spans["timed"]) & (np.asarray(seconds) < _SHORTEST_ON_SYSTEM_S))


def _rounds(data: Dataset, trials: pd.DataFrame) -> "pd.Series[str]":
    """For commands that `measure` ran in turns, a name for the round. Whatever reads them compares by it."""
    commands = trials[trials.role == "command"]
    commands = commands[commands.groupby("input")["repeat"].transform("nunique") > 1]
    names = [
        f"{data[position].id} {repeat}"
        for position, repeat in zip(commands.input, commands["repeat"], strict=True)
    ]
    return pd.Series(names, commands.index, object).reindex(trials.index)


def _unresolved(trials: pd.DataFrame, split_s: Floats, seconds: Floats) -> Flags:
    """Judged over a name's repeats, or those that happen to fit one sample would stand for them all."""
    alike = trials.groupby(["input", "name"], dropna=False, sort=False).ngroup().to_numpy()
    all_split_s, all_s = (np.bincount(alike, np.nan_to_num(each))[alike] for each in (split_s, seconds))
    return all_split_s > _MOST_SPLIT * all_s


def _rates(trials: pd.DataFrame, energy_j: "pd.Series[float]", seconds: Floats) -> NamedColumns:
    yield "mean_power_mw", 1000 * energy_j / seconds
    # A declared count is the user's word for the load, and the log may hold more or less than that.
    known = (energy_j > 0) & (trials.role != "declared")
    for work in ("loops", "bytes"):
        yield f"{work}_per_j", (trials[work] / energy_j).where(known & (trials[work] > 0))


class _Meter:
    """The cost of any spans of one recording."""

    def __init__(self, samples: Columns, power: Power, baseline: IdlePower | None) -> None:
        self.power, self.baseline, self._samples = power, baseline, samples
        elapsed_s = samples["elapsed_s"]
        self._total = Integral.of(elapsed_s, power.summed_mw, baseline.power_mw.value if baseline else None)
        self._rails = {
            rail: Integral.of(elapsed_s, power_mw, baseline.mean_of(power_mw, rail) if baseline else None)
            for rail, power_mw in power.rails.items()
        }

    def cost(self, spans: Columns) -> dict[str, NDArray[Any]]:
        overlap = Overlap.of(self._samples, spans)
        found = energy_over(self._total, overlap)
        for rail, integral in self._rails.items():
            seconds, energy_j = itemgetter("seconds", "energy_j")(energy_over(integral, overlap))
            # macmon leaves holes in the system's power, and what is left would pass for the whole run's.
            has_holes = (rail == SYSTEM) & (seconds < _LEAST_COVERED * found["seconds"])
            found[rail.energy] = np.where(has_holes, np.nan, energy_j)
        for name in found.keys() & _ENERGIES:
            found[name][found["seconds"] < FEWEST_BURSTS * self.power.burst_s] = np.nan
        of_system = ["energy_j", "net_energy_j"] if self.power.scope == SYSTEM.title else []
        for name in found.keys() & [*of_system, SYSTEM.energy]:
            found[name][_outruns_the_smc(spans, found["seconds"])] = np.nan
        return found
