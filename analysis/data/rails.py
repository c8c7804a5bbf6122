"""The power rails: which a recording reports, which of those are sound, and what their total covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corewatt.analysis.stats.fitting import Floats
from corewatt.collector.model.errors import Notice
from corewatt.collector.store.recording import Recording


@dataclass(frozen=True)
class Rail:
    name: str
    title: str

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def column(self) -> str:
        return f"{self.name}_power_mw"

    @property
    def energy(self) -> str:
        return f"{self.name}_energy_j"


CPU, GPU, ANE = Rail("cpu", "CPU"), Rail("gpu", "GPU"), Rail("ane", "ANE")
COMBINED, PACKAGE, DRAM = Rail("combined", "combined"), Rail("package", "package"), Rail("dram", "DRAM")
RAILS = {each.name: each for each in (CPU, GPU, ANE, COMBINED, PACKAGE, DRAM)}
#: What `combined` adds up.
PARTS = (CPU, GPU, ANE)

_UNSOUND = ("zero-power", "bursty-power")


@dataclass(frozen=True)
class Power:
    #: By sample, for each rail that is reported and sound.
    rails: dict[Rail, Floats]
    #: The sum that `scope` names. All NaN if there is none.
    total_mw: Floats
    #: `CPU + GPU + ANE`, those of them that were sampled, or `package`.
    scope: str | None
    #: Why there is no total.
    problem: Notice | None

    @property
    def cpu_mw(self) -> Floats:
        """Package power, where that is all there is."""
        stand_in = self.total_mw if self.scope == PACKAGE.title else np.full(len(self.total_mw), np.nan)
        return self.rails.get(CPU, stand_in)


def judge_power(recording: Recording, stored: Mapping[str, Floats]) -> Power:
    """`stored` holds the rails' columns of `samples`."""
    rails = {rail: stored[rail.column] for rail in RAILS.values() if np.isfinite(stored[rail.column]).any()}
    unknown = np.full(len(stored[CPU.column]), np.nan)
    for warning in recording.manifest.warnings:
        if warning.code in _UNSOUND:
            message = f"The power figures of {recording.name} are not used. {warning.message}"
            return Power({}, unknown, None, Notice(warning.code, message))
    if CPU in rails or COMBINED in rails:
        parts = [rail for rail in PARTS if rail in rails or rail == CPU]
        summed = np.sum([stored[rail.column] for rail in parts], axis=0)
        combined = stored[COMBINED.column]
        scope = " + ".join(rail.title for rail in (PARTS if COMBINED in rails else parts))
        return Power(rails, np.where(np.isnan(combined), summed, combined), scope, None)
    if PACKAGE in rails:
        return Power(rails, rails[PACKAGE], PACKAGE.title, None)
    message = (
        f"{recording.name} reports neither CPU nor package power. On a Mac, record with "
        "`corewatt record`, or give powermetrics the cpu_power sampler."
    )
    return Power(rails, unknown, None, Notice("no-power", message))


def scope_note(scopes: Sequence[str | None]) -> list[str]:
    """What energy covers and leaves out, as a finding."""
    known = list(dict.fromkeys(filter(None, scopes)))
    if known == [PACKAGE.title]:
        return ["Energy is that of the whole processor package, for every process: no disk or display."]
    left_out = "disk or display" if PACKAGE.title in known else "memory, disk or display"
    covered = " or ".join(known)
    return [f"Energy is {covered} as reported, for the whole machine: no {left_out}."] if known else []
