"""Everything that a sweep does in turn: its trials, with warm-ups and idle baselines around them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from corewatt.collector.experiments.plans.cores import core_counts
from corewatt.collector.experiments.plans.trials import Trial
from corewatt.collector.loads.spec import QOS_CLASSES, LoadSpec

#: Howard Oakley's timings on an M4 Pro. They serve only to say how long a sweep will take.
_LOOPS_PER_S = {"float": 2.1e8, "neon": 1.4e9, "vdsp-mmul": 5.8e6}
_BYTES_PER_S = {"compress": 0.28e9, "hash": 2.5e9}
_SPILT_SLOWDOWN, _BACKGROUND_SLOWDOWN = 1.5, 4.0


@dataclass(frozen=True)
class Step:
    #: `load`, `warmup` or `idle`.
    role: str
    #: For a warm-up or a baseline, the trial that it stands beside.
    trial: Trial
    #: The rough length of its loads or its baseline, or None where that cannot be foreseen.
    seconds: float | None

    @property
    def description(self) -> str:
        return "idle baseline" if self.role == "idle" else " + ".join(map(str, self.trial.specs))

    @property
    def gap_s(self) -> float:
        """The rest that follows it."""
        return 0.0 if self.role == "idle" else self.trial.section.settings.gap_s

    @property
    def expected_s(self) -> float:
        return (self.seconds or 0.0) + self.gap_s


def steps(trials: Sequence[Trial], cores_by_tier: Sequence[int], baselines: bool) -> Iterator[Step]:
    """A baseline opens each repeat and power mode, and one more closes the section."""
    for section, found in groupby(trials, lambda trial: trial.section):
        own = list(found)
        baseline_s = section.settings.baseline_s if baselines else 0
        yield from [Step("warmup", own[0], _trial_seconds(own[0], cores_by_tier))] * section.settings.warmup
        for _, block in groupby(own, lambda trial: (trial.repeat, trial.power_mode)):
            for position, trial in enumerate(block):
                if baseline_s and not position:
                    yield Step("idle", trial, baseline_s)
                yield Step("load", trial, _trial_seconds(trial, cores_by_tier))
        if baseline_s:
            yield Step("idle", own[-1], baseline_s)


def _trial_seconds(trial: Trial, cores_by_tier: Sequence[int]) -> float | None:
    ends = []
    for spec in trial.specs:
        if (seconds := _load_seconds(spec, cores_by_tier)) is None:
            return None
        ends.append(spec.start_s + seconds)
    return max(ends)


def _load_seconds(spec: LoadSpec, cores_by_tier: Sequence[int]) -> float | None:
    if spec.seconds is not None:
        return spec.seconds
    if spec.loops and spec.kernel in _LOOPS_PER_S:
        each_thread_s = spec.loops / _LOOPS_PER_S[spec.kernel]
    elif spec.size_bytes and spec.kernel in _BYTES_PER_S:
        sharing = spec.threads if spec.kernel == "compress" else 1
        each_thread_s = spec.size_bytes * (spec.loops or 1) / sharing / _BYTES_PER_S[spec.kernel]
    else:
        return None
    cores = core_counts(cores_by_tier)
    if spec.qos == QOS_CLASSES["background"] and cores["slow"]:
        usable, slowdown = cores["slow"], _BACKGROUND_SLOWDOWN
    else:
        usable = cores["all"]
        slowdown = _SPILT_SLOWDOWN if cores["slow"] and spec.threads > cores["fast"] else 1.0
    return each_thread_s * slowdown * max(spec.threads / usable, 1) / spec.duty
