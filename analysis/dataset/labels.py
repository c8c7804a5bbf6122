"""A run's load as typed values, and the names that are made from it. A name is never read back."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from corewatt.analysis.dataset.alike import map_alike
from corewatt.collector.loads.catalogue import is_load
from corewatt.collector.loads.spec import read_settings
from corewatt.collector.model.wording import spell


@dataclass(frozen=True)
class Load:
    kernel: str
    #: In the SPEC's order. `qos` is the class that held.
    settings: tuple[tuple[str, Any], ...] = ()

    def get(self, key: str, default: Any = None) -> Any:
        return dict(self.settings).get(key, default)

    def only(self, *keys: str) -> "Load":
        return Load(self.kernel, tuple(setting for setting in self.settings if setting[0] in keys))

    def changed(self, **values: Any) -> "Load":
        """With other values. A value of None takes its key away."""
        settings = dict(self.settings) | values
        return Load(self.kernel, tuple(each for each in settings.items() if each[1] is not None))


@lru_cache(maxsize=4096)
def read_load(spec: str, held_qos: int | None) -> Load:
    kernel, settings = read_settings(spec)
    if held_qos is not None and "qos" in settings:
        settings["qos"] = held_qos
    return Load(kernel, tuple(settings.items()))


WHOLE = "whole recording"
#: Those of a user's own kernel. A load has `source` and `cflags` only where they tell versions apart.
OF_OWN_CODE = ("settings", "source", "cflags")
#: The settings that change what a loop of work is.
_OF_THE_WORK = ("dispatch", "duty", "file", "tool", "matrix", "run", "shell", "output", *OF_OWN_CODE)
_USUAL_QOS = 33
#: A setting at its usual value tells nothing.
_USUAL = {"qos": _USUAL_QOS, "duty": 1, "dispatch": "pthread", "mode": "automatic"}
_AMOUNTS = ("loops", "seconds")


def describe(load: Load) -> str:
    """The one spelling of a load: `float ×4, loops=5e8`.

    A shorter name is that of a load with fewer settings.
    """
    title = load.kernel
    for position, (key, value) in enumerate(load.settings):
        if key == "threads" and position == 0:
            title += f" ×{value}"
        elif (key, value) != ("qos", _USUAL_QOS):
            is_round = key == "loops" and re.fullmatch(r"\d{1,4}0{5,}", str(value))
            text = f"{value:g}".replace("e+0", "e") if is_round else spell(value)
            title += f"{', ' if position else ':'}{key}={text}"
    return title


def describe_together(loads: Iterable[Load]) -> str:
    """Those of one trial."""
    return " + ".join(map(describe, loads))


def workload_of(load: Load) -> Load:
    """Without the threads, QoS, amount and timing. A loop of `memory` is other work at each size."""
    if load.kernel == "memory":
        return load.only(*_OF_THE_WORK, "size", "access")
    return load.only(*_OF_THE_WORK) if is_load(load.kernel) else Load(load.kernel)


def in_mode(name: str, power_mode: str) -> str:
    return f"{name} ({power_mode} power)"


def in_unusual_mode(name: str, power_mode: str) -> str:
    return name if power_mode == _USUAL["mode"] else in_mode(name, power_mode)


def amounts_of(loads: Sequence[Load]) -> tuple[Any, ...]:
    """How long each of a trial's loads ran, in loops or seconds."""
    return tuple(setting for load in loads for setting in load.only(*_AMOUNTS).settings)


def without_amounts(name: str, loads: Sequence[Load]) -> str:
    """A trial's name, less its loops and seconds. A name that is not made from its loads stays whole."""
    if name != describe_together(loads):
        return name
    return describe_together(load.changed(loops=None, seconds=None) for load in loads)


def where_distinct(short_names: Mapping[str, str]) -> dict[str, str]:
    """For each name, its short one, unless another has that too."""
    counts = Counter(short_names.values())
    return {name: short if counts[short] == 1 else name for name, short in short_names.items()}


def with_threads_and_qos(runs: pd.DataFrame) -> "pd.Series[str]":
    """`float ×4, qos=9`, for each of `finished_loads`. The power mode is added where they ran in several."""
    names = []
    for load, threads, qos, mode in zip(runs.load, runs.threads, runs.qos, runs.other_mode, strict=True):
        work = workload_of(load)
        counts = [("threads", int(threads))] if threads > 1 else []
        classes = [("qos", int(qos))] if qos > 0 else []
        name = describe(Load(work.kernel, (*counts, *work.settings, *classes)))
        names.append(f"{name} ({mode})" if mode else name)
    return pd.Series(names, runs.index, dtype=str)


def with_lowered_qos(trials: pd.DataFrame) -> list[str | None]:
    """`float`, `float, QoS 9` or `float, demoted`. A command or a mark goes by its series, or its label."""
    names = []
    for loads, label, qos, demoted in zip(
        trials.loads, trials.series.fillna(trials.label), trials.qos, trials.demoted, strict=True
    ):
        kernels = " + ".join(dict.fromkeys(describe(load.only(*OF_OWN_CODE)) for load in loads))
        name = label if kernels in ("", "command") else kernels
        names.append(
            f"{name}, demoted" if demoted else f"{name}, QoS {qos:.0f}" if qos < _USUAL_QOS else name
        )
    return names


def group_names(trials: pd.DataFrame, with_mode: Callable[[str, str], str] = in_mode) -> "pd.Series[str]":
    """Names that are equal only for repeats: the load or power mode is added where one name has several."""
    names = trials["name"].astype(object).fillna("unlabelled")
    for column, wording in [("title", "{} ({})".format), ("power_mode", with_mode)]:
        if trials[column].nunique() < 2:
            continue
        several = trials[column].groupby(names).transform("nunique") > 1
        names = map_alike(partial(_told_apart, wording), names, trials[column], several)
    return names


def _told_apart(wording: Callable[[str, str], str], name: str, value: object, varies: bool) -> str:
    return wording(name, value) if varies and isinstance(value, str) else name


def run_names(runs: pd.DataFrame, chosen: "pd.Series[bool]") -> "pd.Series[str]":
    """What a warning calls the chosen runs: their `run_name` in a study, and else their name."""
    return runs.run_name[chosen] if "run_name" in runs else runs["name"][chosen].fillna("unlabelled")


def series_names(series: Sequence[Load]) -> dict[Load, str]:
    """Each with the settings in which it differs from others of its kernel: `float` and `float:duty=0.5`.

    A setting at its usual value goes unsaid, so a plain name is the plain load's. So does the amount of work,
    unless nothing else tells two apart.
    """

    def telling(load: Load, *unsaid: str) -> Load:
        others = [other for other in series if other.kernel == load.kernel]
        varied = [key for key, value in load.settings if any(other.get(key) != value for other in others)]
        return load.only(*(key for key in varied if key not in unsaid and load.get(key) != _USUAL.get(key)))

    short = {load: telling(load, *_AMOUNTS) for load in series}
    counts = Counter(short.values())
    return {load: describe(name if counts[name] == 1 else telling(load)) for load, name in short.items()}


def usual_power_mode(modes: Sequence[str]) -> str | None:
    """The mode that others are set against."""
    return next((mode for mode in ("automatic", "high", "low") if mode in modes), None)


def other_power_modes(modes: "pd.Series[str]") -> "pd.Series[str]":
    """`low power` and the like. Empty for an unknown mode and the usual one."""
    seen = list(modes.dropna().unique())
    names = {mode: f"{mode} power" for mode in seen if mode not in (usual_power_mode(seen), "unknown")}
    return modes.astype(object).map(names).astype(object).fillna("")
