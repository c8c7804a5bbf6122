"""Recording a plan: letting the machine settle, running each step, and resuming after an interruption."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from corewatt.collector.experiments import OnProgress, Progress
from corewatt.collector.experiments.plans.plan import Plan, with_builtin_texts
from corewatt.collector.experiments.plans.trials import Step, Trial, plan_trials, steps
from corewatt.collector.experiments.settling import Rest, Settler
from corewatt.collector.ingest.noted import read_noted
from corewatt.collector.ingest.run_tables import interrupt_paused_runs
from corewatt.collector.ingest.stored_sources import read_manifest
from corewatt.collector.loads.spec import input_files
from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.events import Event
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.recorder.recorder import Recorder
from corewatt.collector.sources.machine import Machine
from corewatt.collector.store import folder
from corewatt.collector.store.event_file import read_events
from corewatt.collector.store.outputs import protect_inputs

_TRUST_S = 10.0
_REMEDIES = {
    "not-quiet": "Quit other programs, or raise `power_mw` or `busy_pct` under [wait] in the plan.",
    "thermal-pressure": "Raise `timeout_s` under [wait], or `gap_s`, in the plan.",
}


@dataclass(frozen=True)
class Begun:
    """A sweep as its recording holds it."""

    plan: Plan
    seed: int
    change_power_mode: bool
    interval_s: float | None
    #: The numbers of the trials that ran to their end.
    finished: frozenset[int]
    #: Each kernel of the user's own that ran, with the digest of its source and any flags.
    sources: frozenset[tuple[str, ...]]


def plan_event(plan: Plan, machine: Machine, seed: int, change_power_mode: bool) -> Event:
    return {
        "event": "plan",
        "name": plan.name,
        "fingerprint": plan.fingerprint,
        "seed": seed,
        "change_power_mode": change_power_mode,
        "machine": _identity(machine),
        "files": [{"name": section.name, "text": section.masked_text} for section in plan.sections],
    }


def _identity(machine: Machine) -> dict[str, object]:
    return {"source": machine.source, **asdict(machine.describe()), "cores": list(machine.cores_by_tier())}


def read_begun(path: Path, plan: Plan, machine: Machine) -> Begun:
    """Refuse a recording that this plan on this machine did not begin."""
    if not folder.is_recording(path):
        raise CorewattError(f"{path} is not a recording, so there is nothing to resume. Leave out --resume.")
    if folder.is_locked(path):
        raise CorewattError(f"{path} is still being recorded. Let that sweep finish, or stop it first.")
    noted = read_noted(read_events(path))
    interrupt_paused_runs(noted)
    finished, sources = set(), set()
    for trial in noted.trials:
        if "plan_trial" in trial[0].fields and not any(run.interrupted for run in trial):
            finished.add(trial[0].fields["plan_trial"])
            sources |= {
                _version(run.fields["kernel"], run.details) for run in trial if "source_sha256" in run.details
            }
    stored = next((event for event in reversed(noted.events) if event["event"] == "plan"), None)
    if stored is None:
        raise CorewattError(
            f"{path} holds no sweep to resume. Choose another name, or replace it with --force."
        )
    if not plan.has_fingerprint(stored["fingerprint"]):
        # An update of corewatt may change a built-in plan, and the user cannot change that back.
        plan = with_builtin_texts(plan, {each["name"]: each["text"] for each in stored["files"]})
    if not plan.has_fingerprint(stored["fingerprint"]):
        which = (
            "an earlier version of this plan" if stored["name"] == plan.name else f"the plan {stored['name']}"
        )
        raise CorewattError(
            f"{path} was begun with {which}. Resume it with that plan (its text is in "
            f"{path / 'events.jsonl'}), or record this one under another name."
        )
    for key, now in _identity(machine).items():
        if (then := stored["machine"].get(key)) != now:
            raise CorewattError(
                f"{path} was begun with {key.replace('_', ' ')} {then}, and now it is {now}. One recording "
                "holds one machine in one state: resume it as it was, or record under another name."
            )
    interval_s = read_manifest(path).interval_s
    return Begun(
        plan, stored["seed"], stored["change_power_mode"], interval_s, frozenset(finished), frozenset(sources)
    )


def _version(kernel: str, details: Mapping[str, str]) -> tuple[str, ...]:
    return kernel, details["source_sha256"], details.get("cflags", "")


def _require_same_sources(path: Path, begun: Begun, trials: Sequence[Trial]) -> None:
    specs = (spec for trial in trials for spec in trial.specs)
    now = {
        _version(spec.kernel, spec.source.build.details)
        for spec in specs
        if spec.source and spec.source.build
    }
    for kernel, *_ in sorted(begun.sources - now):
        raise CorewattError(
            f"{path} was begun with another version of {kernel}. Restore its source and CFLAGS, or record "
            "under another name."
        )


def holds_sweep(path: Path) -> bool:
    return folder.is_recording(path) and any(event["event"] == "plan" for event in read_events(path))


@dataclass(frozen=True)
class Sweep:
    """What is left to do of a plan on one machine. Making one starts nothing and writes nothing."""

    plan: Plan
    machine: Machine
    seed: int
    interval_s: float
    change_power_mode: bool
    steps: Sequence[Step]
    #: What is left out, and why.
    notices: Sequence[Notice]
    #: How many trials an earlier call finished, or None for a new recording.
    finished: int | None = None

    @property
    def expected_s(self) -> float:
        return sum(step.expected_s for step in self.steps)

    def run(self, path: Path, *, force: bool = False, progress: OnProgress | None = None) -> Manifest:
        resume = self.finished is not None
        if not self.steps and (manifest := read_manifest(path)).status == "complete":
            return manifest
        if not resume:
            protect_inputs(path, set(input_files(spec for step in self.steps for spec in step.trial.specs)))
        modes = sorted({step.trial.power_mode for step in self.steps if step.trial.power_mode})
        recorder = Recorder(
            path, self.machine, interval_s=self.interval_s, force=force, resume=resume, power_modes=modes
        )
        recorder.check_trials(step.trial.specs for step in self.steps if step.role == "load")
        with recorder:
            recorder.note(plan_event(self.plan, self.machine, self.seed, self.change_power_mode))
            for notice in self.notices:
                recorder.warn(notice)
            _Session(self, recorder, Settler(recorder), progress).run()
        return recorder.manifest


def prepare_sweep(
    plan: Plan,
    machine: Machine,
    *,
    interval_s: float = 0.1,
    seed: int | None = None,
    change_power_mode: bool = False,
    resume: Path | None = None,
) -> Sweep:
    """Expand and check a plan. With `resume`, that recording's seed, interval and built-in plans hold."""
    begun = read_begun(resume, plan, machine) if resume else None
    if begun:
        if seed not in (None, begun.seed):
            raise CorewattError(f"{resume} was begun with seed {begun.seed}. Leave out --seed to resume it.")
        plan, seed, interval_s = begun.plan, begun.seed, begun.interval_s or interval_s
        change_power_mode |= begun.change_power_mode
    elif seed is None:
        seed = plan.main.settings.seed
    trials, notices = plan_trials(plan, machine, seed, change_power_mode)
    if begun and resume:
        _require_same_sources(resume, begun, trials)
    left = [trial for trial in trials if not (begun and trial.number in begun.finished)]
    to_do = list(steps(left, machine.cores_by_tier(), baselines=machine.source != "none"))
    finished = len(begun.finished) if begun else None
    return Sweep(plan, machine, seed, interval_s, change_power_mode, to_do, notices, finished)


def run_sweep(
    plan: Plan,
    path: str | os.PathLike[str],
    machine: Machine,
    *,
    interval_s: float = 0.1,
    seed: int | None = None,
    force: bool = False,
    resume: bool = False,
    change_power_mode: bool = False,
    progress: OnProgress | None = None,
) -> Manifest:
    """Record a plan. The manifest's warnings say what was left out."""
    sweep = prepare_sweep(
        plan,
        machine,
        interval_s=interval_s,
        seed=seed,
        change_power_mode=change_power_mode,
        resume=Path(path) if resume else None,
    )
    return sweep.run(Path(path), force=force, progress=progress)


@dataclass
class _Session:
    sweep: Sweep
    recorder: Recorder
    settler: Settler
    progress: OnProgress | None

    def run(self) -> None:
        recorder, to_do = self.recorder, self.sweep.steps
        total_s, passed_s, began_s = self.sweep.expected_s, 0.0, time.monotonic()
        try:
            for mode, block in groupby(enumerate(to_do), lambda pair: pair[1].trial.power_mode):
                with recorder.power_mode(mode) if mode else nullcontext():
                    for position, (done, step) in enumerate(block):
                        if self.progress:
                            # The forecast holds at first, and gives way to this machine's own pace.
                            pace = (time.monotonic() - began_s + _TRUST_S) / (passed_s + _TRUST_S)
                            left_s = None if recorder.machine.simulated else pace * (total_s - passed_s)
                            self.progress(Progress(done, len(to_do), step.description, left_s))
                        if not position:
                            # Starting the source, or switching the mode, is itself a load.
                            recorder.wait(step.trial.section.settings.gap_s)
                        self._take(step)
                        passed_s += step.expected_s
        finally:
            self.settler.warn_of_unrest("trials and baselines", _REMEDIES)

    def _take(self, step: Step) -> None:
        recorder, trial = self.recorder, step.trial
        settings = trial.section.settings
        if (wait := settings.wait) and step.role != "warmup":
            self.settler.settle(Rest(wait.power_mw, wait.busy_pct, wait.cool, wait.timeout_s))
        labels: dict[str, Any] = {"experiment": trial.experiment, "repeat": trial.repeat}
        if step.role == "idle":
            recorder.idle(settings.baseline_s, **labels)
        else:
            labels |= {"plan_trial": trial.number} if step.role == "load" else {}
            recorder.run(trial.specs, role=step.role, **labels)
            recorder.wait(step.gap_s)
