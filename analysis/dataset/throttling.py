"""The search for throttling: a lasting fall in frequency, or in power, while the load holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd

from corewatt.analysis.dataset import wide
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.dataset.phases import read_speeds
from corewatt.analysis.dataset.residency import BUSY_PCT
from corewatt.analysis.stats.falls import FEWEST_SAMPLES, Fall, dipped, lasting_fall
from corewatt.analysis.stats.stretches import Columns, Flags, Floats, Integers, inside, known_values, rows_at

#: Drawing the screen can keep a GPU active for most of the time, at its lowest step and well under a watt.
GPU_BUSY_MW = 1000.0
_SHORTEST_STRETCH = 2 * FEWEST_SAMPLES
#: A fall counts from this share. A busy GPU holds one step exactly, and cores move between steps.
_CORES_FALL, _GPU_FALL, _POWER_FALL = 0.05, 0.02, 0.2
#: After a pause, other work may keep as many cores busy, at a frequency that is up to this much lower.
_OTHER_WORK = 0.15
#: A sample whose load is further than this from a stretch's usual one rightly has another frequency.
_OTHER_LOAD = 0.15
#: At a fall's two levels, the load may differ by this share, or by half of the fall's own.
_SAME_LOAD = 0.05
#: A pause of this many samples, or of this share of the work before it, does not let a chip cool.
_PAUSE_SAMPLES, _PAUSE_SHARE = 2, 0.2
#: Power that rises by this share shows that other work has begun.
_MORE_POWER = 0.15
#: Heat takes longer than this to bring power down.
_ABRUPT_S = 3.0


@dataclass(frozen=True, eq=False)
class Unit:
    """The fastest cores or the GPU. Each array has a value for each row of `samples`."""

    #: As in a sentence: `the GPU`.
    name: str
    #: Begins the names of its estimates.
    prefix: Literal["", "gpu_"]
    least_fall: float
    #: As `read_speeds` gives them.
    samples: Columns
    #: Whether it was busy throughout the sample, at a known frequency.
    busy: Flags
    freq_mhz: Floats
    load_pct: Floats
    power_mw: Floats


@dataclass(frozen=True, eq=False)
class Stretch:
    """Samples in which a unit had one load, and what was found in them."""

    unit: Unit
    #: Positions in the unit's samples. Those of `fall` are positions in these.
    rows: Integers
    fall: Fall | None = None
    #: Whether `fall` is one of power, at a constant reported frequency.
    in_power: bool = False
    #: Why a change in the work is the likelier cause of `fall`.
    doubt: str = ""

    @property
    def throttled(self) -> bool:
        return self.fall is not None and not self.in_power and not self.doubt

    @property
    def dipped(self) -> bool:
        load_pct = self.unit.load_pct[self.rows]
        alike = self.rows[np.abs(load_pct / np.median(load_pct) - 1) <= _SAME_LOAD]
        return len(alike) >= FEWEST_SAMPLES and dipped(self.unit.freq_mhz[alike], self.unit.least_fall)

    def levels(self, values: Floats) -> tuple[float, float]:
        """The medians of a value of each sample, before the fall and after it. NaN where it is unknown."""
        assert self.fall
        before, after = (known_values(values[self.rows[part]]) for part in (self.fall.high, self.fall.low))
        return _median(before), _median(after)


def _median(values: Floats) -> float:
    return float(np.median(values)) if len(values) else np.nan


def throttled(data: Dataset, spans: pd.DataFrame) -> "pd.Series[bool]":
    """Whether frequency made a lasting fall within each span: a row with `input`, `start_s` and `end_s`.

    False is no all-clear, since a span may be too short or too uneven to be searched.
    """
    fell = np.zeros(len(spans), bool)
    start_s, end_s = spans.start_s.to_numpy(float), spans.end_s.to_numpy(float)
    for number, positions in spans.groupby("input").indices.items():
        places = np.asarray(positions, int)
        recording = data[int(str(number))]
        if recording.count("samples") < _SHORTEST_STRETCH:
            continue
        units = read_units(recording, read_speeds(recording))
        first, stop = inside(recording.sample_columns, start_s[places], end_s[places])
        for span in np.flatnonzero(stop - first >= _SHORTEST_STRETCH):
            place, rows = places[span], np.arange(first[span], stop[span])
            fell[place] = any(stretch.throttled for unit in units for stretch in search(unit, rows))
    return pd.Series(fell, spans.index, dtype=bool)


def read_units(recording: Input, samples: Columns) -> list[Unit]:
    """The fastest cores, or all those of an Intel Mac, and the GPU. `samples` are those of `read_speeds`."""
    if kinds := list(recording.kinds.values()):
        name, freq_mhz, load_pct = f"the {kinds[0]} cores", samples["freq_mhz"], samples["busy_pct"]
    else:
        name, (freq_mhz, load_pct) = (
            "the CPU",
            _without_clusters(recording, pd.Index(samples["sample"], dtype=int)),
        )
    cores = [freq_mhz, load_pct, samples["cpu_power_mw"]]
    gpu = [samples[column] for column in ("gpu_freq_mhz", "gpu_active_pct", "gpu_power_mw")]
    gpu_busy = (gpu[0] > 0) & (gpu[1] >= BUSY_PCT) & ~(gpu[2] < GPU_BUSY_MW)
    return [
        Unit(name, "", _CORES_FALL, samples, (cores[0] > 0) & (cores[1] >= BUSY_PCT), *cores),
        Unit("the GPU", "gpu_", _GPU_FALL, samples, gpu_busy, *gpu),
    ]


def _without_clusters(recording: Input, numbers: "pd.Index[int]") -> tuple[Floats, Floats]:
    """The mean frequency of all CPUs, and 100 for each busy core."""
    reported = recording.read("samples", ["sample", "cpu_freq_mhz"]).set_index("sample")
    awake_pct = wide.by_core(recording, "active_pct", numbers)
    one_for_each_core = awake_pct.loc[:, awake_pct.columns.isin(wide.cpu_for_each_core(recording).values())]
    busy_pct = wide.busy_pct(recording, one_for_each_core)
    return np.asarray(reported.cpu_freq_mhz.reindex(numbers), float), np.asarray(busy_pct, float)


def search(unit: Unit, rows: Integers) -> list[Stretch]:
    """The stretches of one load among those samples, in order of time.

    Heat outlasts a pause, so those of one load become one where that shows a further fall.
    """
    stretches = []
    for alike in _by_load(unit, rows):
        parts = [
            _judged(unit, part) for part in _unbroken(unit.samples, alike) if len(part) >= _SHORTEST_STRETCH
        ]
        if not parts or len(parts[0].rows) < len(alike):
            whole, least_share = _judged(unit, alike), unit.least_fall if unit.prefix else _OTHER_WORK
            parts = [whole] if _falls_further(whole, parts, least_share) else parts
        stretches += parts
    return sorted(stretches, key=lambda stretch: stretch.rows[0])


def search_repeats(unit: Unit, repeats: Sequence[Integers]) -> list[Stretch]:
    """Each run of one workload, and then all of them in a row, since heat builds up from run to run."""
    within = [stretch for rows in repeats for stretch in search(unit, rows)]
    if len(repeats) < 2:
        return within
    for rows in _by_load(unit, np.unique(np.concatenate(repeats))):
        whole = _judged(unit, rows)
        has_load = np.isin([stretch.rows[0] for stretch in within], rows)
        parts = list(compress(within, has_load))
        if not parts or _falls_further(whole, parts, unit.least_fall):
            within = [*compress(within, ~has_load), whole]
    return within


def _falls_further(whole: Stretch, parts: Sequence[Stretch], least_share: float) -> bool:
    furthest = max((part.fall.share for part in parts if part.fall and part.throttled), default=0)
    least_share = max(least_share, furthest + whole.unit.least_fall)
    return bool(whole.fall and whole.throttled and whole.fall.share >= least_share)


def _by_load(unit: Unit, rows: Integers) -> Iterator[Integers]:
    """The busy samples at the commonest load, then at the commonest of the rest, and so on."""
    rows = rows[unit.busy[rows]]
    while len(rows) >= _SHORTEST_STRETCH:
        load_pct = unit.load_pct[rows]
        ordered = np.sort(load_pct)
        least, most = (np.searchsorted(ordered, ordered * (1 + side * _SAME_LOAD)) for side in (-1, 1))
        alike = np.abs(load_pct / ordered[np.argmax(most - least)] - 1) <= _OTHER_LOAD
        if alike.sum() >= _SHORTEST_STRETCH:
            yield rows[alike]
        rows = rows[~alike]


def _unbroken(samples: Columns, rows: Integers) -> Iterator[Integers]:
    """Split at every gap in the recording, and at every pause that is long enough to let a chip cool."""
    missed = np.diff(samples["sample"][rows]) - 1
    is_gap = np.diff(samples["segment"][rows]) != 0
    first = 0
    for last in np.flatnonzero(is_gap | (missed > _PAUSE_SAMPLES)):
        if is_gap[last] or missed[last] > _PAUSE_SHARE * (last + 1 - first):
            yield rows[first : last + 1]
            first = int(last) + 1
    yield rows[first:]


def _judged(unit: Unit, rows: Integers) -> Stretch:
    elapsed_s = unit.samples["elapsed_s"]
    if fall := lasting_fall(unit.freq_mhz[rows], elapsed_s[rows], unit.least_fall):
        stretch = Stretch(unit, rows, fall)
        if _holds(stretch, unit.load_pct, max(_SAME_LOAD, fall.share / 2)):
            heavier = _rose(stretch, fall, unit.power_mw)
            return replace(
                stretch, doubt="power rose with it, as it does for heavier work" if heavier else ""
            )
    powered = rows[unit.power_mw[rows] > 0]
    if fall := lasting_fall(unit.power_mw[powered], elapsed_s[powered], _POWER_FALL):
        stretch = Stretch(unit, powered, fall, in_power=True)
        if _holds(stretch, unit.load_pct, _SAME_LOAD) and _holds(stretch, unit.freq_mhz, unit.least_fall):
            return replace(stretch, doubt=_why_other_work(stretch, fall))
    return Stretch(unit, rows)


def _holds(stretch: Stretch, values: Floats, within: float) -> bool:
    before, after = stretch.levels(values)
    return abs(after / before - 1) <= within


def _rose(stretch: Stretch, fall: Fall, power_mw: Floats, least_mw: float = 0.0) -> bool:
    """Against the last samples before the fall, since a chip draws more and more as it warms."""
    before, after = replace(stretch, fall=replace(fall, high=fall.high[-FEWEST_SAMPLES:])).levels(power_mw)
    return after - before > max(_MORE_POWER * before, least_mw)


def _why_other_work(stretch: Stretch, fall: Fall) -> str:
    """Lighter work lowers power just as hidden throttling does, so any sign of it counts."""
    unit, samples = stretch.unit, rows_at(stretch.unit.samples, stretch.rows)
    if is_hot(samples)[fall.onset :].any():
        return ""
    if _rose(stretch, fall, unit.samples["power_mw"] - unit.power_mw, _MORE_POWER * fall.size):
        return "the rest of the chip drew more from then on"
    # The last sample in the top quarter of the fall, and the first in its bottom quarter.
    fallen = (fall.before - unit.power_mw[stretch.rows]) / fall.size
    landed = fall.onset + int(np.argmax(fallen[fall.onset :] >= 0.75))
    left = np.flatnonzero(fallen[:landed] <= 0.25).max(initial=0)
    return "it fell at once" if samples["start_s"][landed] - samples["start_s"][left] < _ABRUPT_S else ""


def is_hot(samples: Columns) -> Flags:
    """Whether macOS reported thermal pressure, for rows of `read_speeds`."""
    levels = samples["thermal_pressure"]
    return np.isin(levels, [level for level in set(levels) - {None} if level.lower() != "nominal"])
