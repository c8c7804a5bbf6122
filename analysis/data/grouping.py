"""Putting runs in groups by their factors, and checking that a group's runs are repeats of one thing."""

from collections.abc import Sequence

import pandas as pd

from corewatt.analysis.core.definition import hardware, mixtures
from corewatt.analysis.core.wording import listed
from corewatt.analysis.data.factors import as_number, factor
from corewatt.analysis.data.runs import LOG
from corewatt.analysis.data.trials import outermost
from corewatt.collector.model.errors import CorewattError, Notice, UsageError
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording


def keys_in(by: str | Sequence[str] | None) -> tuple[str, ...]:
    keys = [key.strip() for key in (by.split(",") if isinstance(by, str) else by or [])]
    if not all(keys):
        raise UsageError(f"--by takes a factor, or several with commas, such as model,quant, not {by!r}.")
    return tuple(keys)


def spoken(name: str, keys: Sequence[str]) -> str:
    """A group's name within a sentence, where a bare number would be taken for a result: `threads=4`."""
    return f"{keys[0]}={name}" if len(keys) == 1 and as_number(name) is not None else name


def by_factors(
    recordings: Sequence[Recording], trials: pd.DataFrame, keys: Sequence[str]
) -> tuple[pd.DataFrame, "pd.Series[str]", list[Notice]]:
    """The factors and the group's name of each trial that is in a group, and a warning of the rest."""
    columns = [factor(recordings, trials, key) for key in keys]
    factors = pd.DataFrame({each.name: each for each in columns})
    wanted = " and ".join(map(str, factors.columns))
    if (known := factors.dropna()).empty:
        raise CorewattError(f"No run has all of {wanted}. Leave one out of --by.")
    names = pd.Series([", ".join(map(str, row)) for row in known.to_numpy()], known.index, object)
    # A mark within a run of its own group is a part of that run, and no repeat of it.
    names = names[outermost(trials.loc[known.index], names)]
    # Nor is anything amiss with a command that merely holds the marks that have the factors.
    lacking = trials[
        factors.isna().any(axis=1) & outermost(trials, trials.input) & ~_holds(trials, known.index)
    ]
    notices = []
    if len(lacking):
        places = [recordings[index].given.place for index in lacking.input]
        which = listed(place or name for place, name in zip(places, lacking.run_name, strict=True))
        message = f"Left out, for want of {wanted}: {counted(len(lacking), 'run')} ({which})."
        notices.append(Notice("no-such-factor", message))
    return known.loc[names.index], names, notices


def _holds(trials: pd.DataFrame, others: pd.Index) -> "pd.Series[bool]":
    """Whether one of the other trials begins within each."""
    starts = trials.loc[others, ["input", "start_s"]].sort_values("start_s")
    ordered = trials[["input", "start_s", "end_s"]].sort_values("start_s")
    following = pd.merge_asof(
        ordered, starts.assign(next_s=starts.start_s), on="start_s", by="input", direction="forward"
    ).set_axis(ordered.index)
    return (following.next_s < following.end_s).reindex(trials.index)


def unlike_runs(name: str, recordings: Sequence[Recording], rows: pd.DataFrame, pool: bool) -> list[Notice]:
    """What makes a group's runs less than repeats."""
    try:
        notices = mixtures([recordings[index] for index in rows.input.unique()], pool)
    except CorewattError as error:
        machines = dict.fromkeys(hardware(recordings[index]) for index in rows.input)
        raise CorewattError(
            f"The runs of {name} come from unlike machines: {'; '.join(machines)}. Add chip to --by, or "
            "add --pool (pool=True) to pool them all the same."
        ) from error
    notices = [Notice(each.code, f"{name}: {each.message}") for each in notices]
    if len(kinds := rows["name"][rows.role != LOG].dropna().unique()) > 1:
        message = (
            f"{name} pools runs of unlike names as repeats: {listed(kinds)}. If they are unlike work, add "
            "label to --by, or choose among them with --where."
        )
        notices.append(Notice("mixed-work", message))
    return notices
