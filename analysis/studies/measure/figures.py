"""Bars for each command, and curves for a scan."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

import pandas as pd

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.core.wording import told_apart
from corewatt.analysis.data.quantities import Quantity, in_joules
from corewatt.analysis.figures import style
from corewatt.analysis.figures.grouped_bars import Bar
from corewatt.analysis.figures.rows import row_chart
from corewatt.analysis.figures.study import curve_chart
from corewatt.analysis.figures.words import widest_gap
from corewatt.analysis.stats import fitting
from corewatt.analysis.studies.measure.ratios import titles

_COLOURS = {"Gross": style.PAIRS[0], "Net of idle": style.PAIRS[1], "Time": style.PAIRS[0]}


def charts(groups: Sequence[GroupResult]) -> list[Chart]:
    energies = _bars(groups, {"energy_j": "Gross", "net_energy_j": "Net of idle"})
    times = _bars(groups, {"seconds": "Time"})
    # A command that fails is quick and cheap for the wrong reason.
    working = [each for each in groups if not each.details["always_failed"]]
    energy_title = widest_gap("Energy", working, "energy_j") or "Energy of each command"
    time_title = widest_gap("Time", working, "seconds") or "Time of each command"
    found = [
        *row_chart("energy", energy_title, "Energy for one run (J)", energies, colours=_COLOURS),
        *row_chart("time", time_title, "Time for one run (s)", times, colours=_COLOURS),
    ]
    quantities = [
        *_in_joules(groups, "energy_j", "energy for one run"),
        Quantity("seconds", "time for one run", "s"),
    ]
    counting = [each for each in groups if "energy_per_unit_j" in each.estimates]
    if len({each.details["per"] for each in counting}) == 1:
        [unit] = _in_joules(groups, "energy_per_unit_j", titles(counting[0])["energy_per_unit_j"])
        bars = [
            (name, series, fitting.scaled(mean, unit.scale, unit.unit))
            for name, series, mean in _bars(groups, {unit.key: "Gross", f"net_{unit.key}": "Net of idle"})
        ]
        title = widest_gap(unit.heading, working, unit.key) or unit.heading
        found += row_chart("per-unit", title, unit.axis, bars, colours=_COLOURS)
        quantities.insert(0, unit)
    for place, quantity in enumerate(quantities):
        name = {"energy_j": "energy-curve", "seconds": "time-curve"}[quantity.key] if place else "curve"
        found += _curve(groups, quantity, name)
    return found


def _bars(groups: Sequence[GroupResult], series: Mapping[str, str]) -> list[Bar]:
    return [
        (f"{group.group} (n = {group.n})", label, group.estimates[key])
        for group in groups
        for key, label in series.items()
        if key in group.estimates
    ]


def _in_joules(groups: Sequence[GroupResult], key: str, title: str) -> list[Quantity]:
    values = [each.estimates[key].value for each in groups if key in each.estimates]
    return [in_joules(key, title, pd.Series(values))] if values else []


def _curve(groups: Sequence[GroupResult], quantity: Quantity, name: str) -> list[Chart]:
    """Of the commands that worked, and that have the parameters which most have."""
    kinds = [tuple(each.details["parameters"]) for each in groups]
    if not (usual := max(dict.fromkeys(filter(None, kinds)), key=kinds.count, default=())):
        return []
    groups = [each for each, kind in zip(groups, kinds, strict=True) if kind == usual]
    factors = pd.DataFrame([each.details["parameters"] for each in groups], dtype=object)
    if factors.duplicated().any():
        # Several commands were scanned. Each has every combination once, and they come in order.
        turn = factors.groupby(list(usual), sort=False).cumcount()
        shared = pd.Series([each.group for each in groups]).groupby(turn).agg(_shared_name)
        factors.insert(0, "command:", turn.map(dict(enumerate(told_apart(shared.tolist())))))
    drawn = [quantity.key in each.estimates and not each.details["always_failed"] for each in groups]
    means = [each.estimates[quantity.key] for each in compress(groups, drawn)]
    return curve_chart(quantity, factors[drawn].reset_index(drop=True), means, name) if means else []


def _shared_name(names: "pd.Series[str]") -> str:
    """`make -j…` for `make -j1` and `make -j16`."""
    pieces = [re.split(r"(\d+(?:\.\d+)?)", each) for each in names]
    same = "".join(each[0] if len(set(each)) == 1 else "…" for each in zip(*pieces, strict=False))
    return re.sub("…+", "…", same)
