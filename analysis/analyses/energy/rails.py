"""The figure of where each group's energy went: a bar stacked by rail."""

import pandas as pd

from corewatt.analysis.analyses.energy.study import Group, Study
from corewatt.analysis.dataset.alike import rows_of
from corewatt.analysis.dataset.power import CPU, DRAM, PACKAGE, PARTS
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.rows import Colour, row_chart
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.text import joined, percent, span

_REST = "Rest of the package"
_COLOURS: dict[str, Colour] = {
    **{rail.heading: style.RAILS[rail.name] for rail in PARTS},
    CPU.heading: (style.CPU, 0.75),
    DRAM.heading: style.LEFT_OUT,
    _REST: style.RAILS[PACKAGE.name],
}


def rails_chart(study: Study) -> list[Chart]:
    """None without two rails."""
    runs = {group.result.group: rails for group in study.groups if len(rails := _by_rail(study, group))}
    means = pd.DataFrame({name: rails.mean() for name, rails in runs.items()}).T
    if len(means.columns) < 2 or not means.sum().any():
        return []
    means = means[[rail for rail in _COLOURS if rail in means and means[rail].any()]]
    quantity = study.quantity
    bars = [
        (str(name), str(rail), Estimate(energy * quantity.scale, unit=quantity.unit))
        for name, energies in means.iterrows()
        for rail, energy in energies.dropna().items()
    ]
    notes = [
        f"Means of runs: {runs_note(map(len, runs.values()))}",
        *(
            f"No {rail} reading for {joined(means.index[means[rail].isna()], 'or')}."
            for rail in means.columns[means.isna().any()]
        ),
    ]
    if unbalanced := study.unbalanced:
        notes.append(f"The groups have unlike mixes of {joined(unbalanced)}, so the bars do not rank them.")
    return row_chart(
        "rails", _title(means), quantity.axis, bars, form="stacked", colours=_COLOURS, caption=" ".join(notes)
    )


def _by_rail(study: Study, group: Group) -> pd.DataFrame:
    """Each rail's joules, for each unit if that is counted, in the runs that have all the group's rails."""
    runs = rows_of(group.runs, group.runs[study.quantity.key].notna())
    # Memory is no part of the usual total, which the bars must add up to.
    rails = [*PARTS, DRAM] if {PACKAGE.title, DRAM.title} & set(study.scopes) else PARTS
    energies = runs.reindex(columns=[rail.energy for rail in rails]).set_axis(
        [rail.heading for rail in rails], axis=1
    )
    energies = energies.dropna(axis=1, how="all").dropna()
    if energies.empty:
        return pd.DataFrame()
    runs = runs.loc[energies.index]
    if study.scopes == [PACKAGE.title]:
        energies[_REST] = (runs.energy_j - energies.sum(axis=1)).clip(lower=0)
    return energies if study.quantity.key == "energy_j" else energies.div(runs.units, axis=0)


def _title(means: pd.DataFrame) -> str:
    """Names each rail that took the most in some group."""
    if len(whole := means[means.sum(axis=1) > 0].dropna()) < len(means):
        return "Energy by rail"
    shares = whole.div(whole.sum(axis=1), axis=0)
    (first, most), *others = [
        (rail.replace("Rest", "rest"), _range(shares[rail]))
        for rail in map(str, shares.idxmax(axis=1).value_counts().index)
    ]
    return f"The {first} took {most} of the energy" + "".join(
        f", the {rail} {share}" for rail, share in others
    )


def _range(shares: "pd.Series[float]") -> str:
    return span([percent(shares.min()), percent(shares.max())])
