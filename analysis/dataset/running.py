"""What was running in each sample."""

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.phases import steady_phases, steady_stretches
from corewatt.analysis.stats.stretches import Flags, Integers, covered, stretch_members, touching

#: A cluster or core that was active for this much of a sample ran at the frequency that it reports.
THROUGHOUT_PCT = 99.0
#: A cluster with this total active residency has a core's worth of work.
ONE_CORE_PCT = 95.0


def touched_by(samples: pd.DataFrame, trials: pd.DataFrame) -> Integers:
    """For each sample, the position of the last of the trials that overlaps it, or -1."""
    owner, position = stretch_members(*touching(samples, trials.start_s, trials.end_s))
    touched = np.full(len(samples), -1)
    touched[position] = owner
    return touched


def in_warm_up(recording: Input) -> Flags:
    if recording.is_plain_log:
        return np.zeros(len(recording.sound_samples), bool)
    samples, trials = recording.sound_samples, recording.alone.every_trial
    warm_ups = trials[trials.role == "warmup"]
    return covered(len(samples), touching(samples, warm_ups.start_s, warm_ups.end_s))


def is_steady(recording: Input) -> Flags:
    """Whether each sample lies well within a run or a phase."""
    samples = recording.sample_columns
    stretches = steady_phases(samples) if recording.is_plain_log else steady_stretches(recording)
    return covered(len(samples["sample"]), [np.asarray(stretches[end], int) for end in ("first", "stop")])
