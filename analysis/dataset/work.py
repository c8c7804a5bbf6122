"""The cost of one unit of work, such as a token, worked out for each run."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.alike import (
    distinct,
    map_alike,
    rows_of,
)
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.factors import as_number, header_of, listing, name_among, value_in
from corewatt.analysis.dataset.labels import run_names
from corewatt.analysis.dataset.runs import AUXILIARY_ROLES
from corewatt.analysis.dataset.trials import outermost
from corewatt.analysis.text import listed
from corewatt.collector.model.cells import why_no_count
from corewatt.collector.model.errors import CorewattError, Notice, UsageError

_OF_LOADS = ["loops", "bytes"]


def count_name(data: Dataset, trials: pd.DataFrame, typed: str) -> str:
    """The count that `--per` means."""
    counted = [
        name for own in (*distinct(trials.counts), *(each.given.counts for each in data)) for name in own
    ]
    counted += [name for name in _OF_LOADS if (trials[name] > 0).any()]
    factors = [
        name for own in (*distinct(trials.factors), *(each.given.empty for each in data)) for name in own
    ]
    if name := name_among(typed, list(dict.fromkeys([*counted, *factors]))):
        return name
    known = listing(list(dict.fromkeys(counted)))
    remedy = (
        f"They count: {known}."
        if known
        else "Give it in a column of a run sheet, with mark.count(), or with measure --count."
    )
    raise UsageError(f"{header_of(data)}The runs have no count {typed!r}. {remedy}")


def with_units(data: Dataset, costs: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table of costs with `units`, `units_cut` and the columns of `PER_UNIT`.

    `units_cut` marks a count that goes unused, since a selection or a gap left only a part of its run.
    """
    own = map_alike(
        partial(_own_count, name),
        costs.counts,
        costs.own_factors,
        costs[name if name in _OF_LOADS else "loops"],
    )
    units, from_s, to_s = own.astype(float), costs.whole_start_s.copy(), costs.whole_end_s.copy()
    givens = (recording.given for recording in data)
    told = [position for position, given in enumerate(givens) if given.counts or given.factors or given.empty]
    working = rows_of(costs, costs.input.isin(told) & ~costs.role.isin(AUXILIARY_ROLES))
    for index, rows in rows_of(working, outermost(working, working.input)).groupby("input").groups.items():
        recording = data[int(str(index))]
        if (count := _given_count(recording, name, len(rows))) is not None:
            units[rows[0]] = count
            from_s[rows[0]] = max(from_s[rows[0]], recording.given.bounds_s[0])
            to_s[rows[0]] = min(to_s[rows[0]], recording.given.bounds_s[1])
    # Only a run that is not timed is shortened to its measured seconds, and only if it has some.
    shortened = costs.incomplete & (
        costs.seconds < (costs.end_s - costs.start_s - costs.slept_s) / costs.calls
    )
    cut = units.notna() & ((costs.start_s > from_s) | (costs.end_s < to_s) | shortened)
    done = units.where(~cut & (costs.damage == "") & (units > 0))
    return costs.assign(
        units=units,
        units_cut=cut,
        energy_per_unit_j=costs.energy_j / done,
        net_energy_per_unit_j=costs.net_energy_j / done,
        units_per_j=done / costs.energy_j.where(costs.energy_j > 0),
        units_per_s=done / costs.seconds.where(costs.seconds > 0),
    )


def uncounted(rows: pd.DataFrame, name: str) -> list[Notice]:
    """Why some of these runs have no cost for each unit. Runs of a name that never counts any pass unsaid."""
    counting = rows.units.notna()
    peers = rows.get("group", rows["name"].fillna(""))
    reasons = {
        "did not count any": ~(rows.units > 0)
        & (counting.groupby(peers).transform("any") | (not counting.any())),
        "lost a part to the selection or to a gap, while the count is for the whole": (
            rows.units_cut & (rows.damage == "")
        ),
    }
    return [
        Notice("no-count", f"--per {name} passes over a run that {why}: {listed(names)}.")
        for why, lacking in reasons.items()
        if len(names := run_names(rows, lacking))
    ]


def _own_count(name: str, counts: dict[str, float], settings: dict[str, Any], of_load: float) -> float:
    """What the run itself counted, or else a setting of it, such as the size that a scan varied."""
    if (count := value_in(counts, name)) is not None:
        return float(count)
    if name in _OF_LOADS and of_load > 0:
        return float(of_load)
    setting = as_number(str(value_in(settings, name)))
    return setting if setting is not None and 0 <= setting < np.inf else np.nan


def _given_count(recording: Input, name: str, runs: int) -> float | None:
    given = recording.given
    count = value_in(given.counts, name)
    if count is None and (text := value_in(given.factors, name)) is not None:
        raise CorewattError(f"{given.place}, {name}: {why_no_count(str(text))}")
    if count is None and name in given.empty:
        raise CorewattError(f"{given.place}: {name} is empty. Give the count, or remove the row.")
    if count is not None and runs > 1:
        raise CorewattError(
            f"{given.place}: {recording.name} holds {runs} runs, and one count of {name} cannot be shared "
            "among them. Choose one with --where, or with the columns `from` and `to`."
        )
    return None if count is None else float(count)
