"""What every analysis does before and after its own work: open inputs, check them, label the result."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from corewatt.analysis.needs import Need
from corewatt.analysis.result import GroupResult, InputInfo, Result, caption
from corewatt.analysis.wording import listed
from corewatt.collector.errors import CorewattError, Notice
from corewatt.collector.loads.held_qos import UNCHECKED
from corewatt.collector.store.inputs import Input, open_all
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.recovery import DAMAGE_CODES


@dataclass(frozen=True)
class Option:
    """A keyword argument of an analysis that is also a flag: `min_busy` is `--min-busy`."""

    name: str
    type: type
    help: str
    choices: Sequence[object] | None = None


@dataclass(frozen=True)
class Analysis:
    """Call it with recordings, paths or lists of them, and its options as keywords."""

    name: str
    title: str
    compute: Callable[..., Result]
    needs: Sequence[Need]
    #: The command that records what it needs.
    record_with: str
    #: One paragraph for reports. docs/analyses.md has the formulas.
    method: str
    options: Sequence[Option] = ()
    #: False where inputs are kept apart, so that they may come from unlike machines.
    pools: bool = True
    opener: Callable[..., list[Recording]] = open_all

    def __call__(self, *inputs: Input | Iterable[Input], pool: bool = False, **options: Any) -> Result:
        recordings = self.opener(*inputs)
        if not recordings:
            raise CorewattError(f"The {self.name} analysis needs at least one recording or log.")
        notices = [
            Notice(warning.code, f"{each.name}: {warning.message}")
            for each in recordings
            for warning in each.warnings
            if warning.code in DAMAGE_CODES
        ]
        if self.pools:
            recordings, of_pooling = _poolable(recordings, pool)
            notices += of_pooling
        by_lack: dict[str, list[Recording]] = {}
        for recording in recordings:
            missing = " and no ".join(need.description for need in self.needs if not need.met(recording))
            by_lack.setdefault(missing, []).append(recording)
        usable = by_lack.pop("", [])
        for missing, alike in by_lack.items():
            names = listed(each.name for each in alike)
            notices.append(self.lacking(f"{names} {'has' if len(alike) == 1 else 'have'} no {missing}."))
        result = self.compute(usable, **options) if usable else Result([])
        if not result.results and not by_lack:
            notices.append(self.lacking("The data holds nothing that this analysis can use."))
        if any(UNCHECKED in recording.warnings for recording in usable):
            notices.append(UNCHECKED)
        groups = result.results or [GroupResult("all")]
        described = [InputInfo.of(recording) for recording in usable or recordings]
        return replace(
            result,
            results=[replace(group, warnings=[*group.warnings, *notices]) for group in groups],
            charts=[chart.captioned(caption(described)) for chart in result.charts],
            analysis=self.name,
            title=self.title,
            method=self.method,
            inputs=described,
        )

    def lacking(self, what: str) -> Notice:
        return Notice("missing-data", f"{what} To record it: {self.record_with}")

    @property
    def defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self.compute).parameters
        return {option.name: parameters[option.name].default for option in self.options}


def analysis(
    name: str, title: str, *, needs: Sequence[Need], record_with: str, method: str, **more: Any
) -> Callable[[Callable[..., Result]], Analysis]:
    """Make an analysis of a function that takes a list of recordings, and keyword options."""

    def define(compute: Callable[..., Result]) -> Analysis:
        defined = Analysis(name, title, compute, needs, record_with, method, **more)
        object.__setattr__(defined, "__doc__", compute.__doc__)
        return defined

    return define


def hardware(recording: Recording) -> str:
    """What must be equal for recordings to be pooled."""
    layout = "+".join(f"{len(cluster.cpus)}{cluster.kind}" for cluster in recording.topology)
    chip = recording.machine.chip or recording.machine.model or "an unknown machine"
    return f"{'simulated ' if recording.simulated else ''}{chip}{f' ({layout})' if layout else ''}"


def without_duplicates(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Notice]]:
    # Two selections from one recording share its id, and are not the same data.
    distinct = list({(each.id, each.span_s): each for each in recordings}.values())
    doubled = Notice("duplicate-input", "The same data was given more than once, and counts once.")
    return distinct, [doubled] if len(distinct) < len(recordings) else []


def _poolable(recordings: list[Recording], allow_unlike: bool) -> tuple[list[Recording], list[Notice]]:
    recordings, notices = without_duplicates(recordings)
    if len(kinds := dict.fromkeys(map(hardware, recordings))) > 1:
        unlike = f"The inputs come from unlike machines: {'; '.join(kinds)}."
        if not allow_unlike:
            raise CorewattError(
                f"{unlike} Set them side by side with `corewatt analyze compare`, or add --pool "
                "(pool=True) to pool them all the same."
            )
        notices.append(Notice("unlike-machines", f"{unlike} They are pooled, as asked."))
    for label, key in [("models", "model"), ("OS builds", "os_build"), ("power modes", "power_mode")]:
        seen = sorted({getattr(recording.machine, key) for recording in recordings} - {None})
        if len(seen) > 1:
            notices.append(Notice("mixed-inputs", f"The pooled inputs mix {label}: {', '.join(seen)}."))
    return recordings, notices
