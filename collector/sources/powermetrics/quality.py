"""What is wrong with a log, as warnings."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import MachineInfo
from corewatt.collector.model.plausibility import TEMPERATURE_COLUMNS, without_dead_sensors
from corewatt.collector.model.stream import Batch, Columns
from corewatt.collector.model.wording import counted
from corewatt.collector.sources.powermetrics.scanning import Count, Flag

#: Cluster and core counters are read a moment apart, so they may disagree a little.
CONTRADICTION_PCT = 10
#: Cores this active in sum cannot be in a cluster that never ran.
SOME_ACTIVITY_PCT = 1
#: One busy core draws more than the smallest power that a sample can report.
BUSY_PCT = 100
#: Fewer zero readings than this, among the busy samples, do not amount to bursts.
BURSTY_SHARE = 0.05
#: Closing NUL bytes stand for lost samples if they are more than this share, and than a block's padding.
UNWRITTEN_SHARE, PADDING_BYTES = 0.02, 4096

_FLAGGED = {
    Flag.DAMAGED: Notice(
        "damaged-values", "Values are cut short, unreadable or missing in {}. They are null."
    ),
    Flag.NAN: Notice("implausible-values", "powermetrics wrote nan or inf in {}. Those values are null."),
    Flag.IMPLAUSIBLE: Notice(
        "implausible-values",
        "There are impossible values in {}, such as a frequency outside its unit's own steps, a dead "
        "sensor's temperature or a battery charge in mAh. They are null.",
    ),
    Flag.INCOMPLETE: Notice(
        "incomplete-sample",
        "The output stops early in {}, as when `head` cuts it. Tasks and sections after the cut are missing, "
        "and so are the cores if the cut fell among them.",
    ),
    Flag.INVALID: Notice(
        "invalid-values",
        "powermetrics marked values invalid in {}. They are stored as reported.",
    ),
}


def contradicts_cores(clusters: Columns) -> NDArray[np.bool_]:
    """A cluster is active while any core is: no less than its busiest, nor much more than their sum."""
    null = np.full(len(clusters["sample"]), np.nan)
    active, busiest, total, freq = (
        clusters.get(name, null)
        for name in ("active_pct", "busiest_core_pct", "total_active_pct", "freq_mhz")
    )
    stopped = (freq == 0) & (total >= SOME_ACTIVITY_PCT)
    below = active < busiest - CONTRADICTION_PCT
    stuck = (active >= 99) & (total < 100 - CONTRADICTION_PCT)
    # A sound cluster stays awake somewhat longer than its cores do: 85% beside 60% is usual on M4 Pro.
    far_above = active > 2 * total + CONTRADICTION_PCT
    return np.asarray(stopped | below | stuck | far_above)


def with_dead_sensors_flagged(samples: Columns) -> Columns:
    """Their temperatures become null."""
    sound, flags = without_dead_sensors(samples), samples["flags"].astype(np.int32)
    for name in samples.keys() & TEMPERATURE_COLUMNS:
        flags[np.isnan(sound[name]) & ~np.isnan(samples[name])] |= Flag.IMPLAUSIBLE.value
    return sound | {"flags": flags}


class Quality:
    def __init__(self, imported: bool) -> None:
        self.counts: Counter[Count] = Counter()
        self._imported = imported
        self._rows: Counter[str] = Counter()
        self._flagged: Counter[Flag] = Counter()
        self._first_flagged: dict[Flag, int] = {}
        self._busy = self._busy_at_zero = 0
        self._has_cpu_power = self._has_other_power = False
        self._bytes = self._closing_nuls = 0

    def add_bytes(self, chunk: bytes) -> None:
        written = len(chunk.rstrip(b"\0"))
        self._closing_nuls = len(chunk) - written + (0 if written else self._closing_nuls)
        self._bytes += len(chunk)

    def add(self, batch: Batch) -> None:
        self._rows.update({table: len(columns["sample"]) for table, columns in batch.items()})
        if not (samples := batch.get("samples")):
            return
        flags = samples["flags"].astype(np.int32)
        for flag in Flag:
            if len(flagged := samples["sample"][flags & flag.value > 0]):
                self._flagged[flag] += len(flagged)
                self._first_flagged.setdefault(flag, int(flagged[0]))
        power = samples.get("cpu_power_mw", samples.get("package_power_mw"))
        self._has_cpu_power |= power is not None
        self._has_other_power |= any(name.endswith("_power_mw") for name in samples)
        if power is not None and "all_cores_pct" in samples:
            while_busy = power[(samples["all_cores_pct"] >= BUSY_PCT) & ~np.isnan(power)]
            self._busy += len(while_busy)
            self._busy_at_zero += int((while_busy == 0).sum())

    def warnings(self, machine: MachineInfo) -> list[Notice]:
        return [*self._losses(), *self._absences(machine), *self._doubts()]

    def _losses(self) -> Iterator[Notice]:
        if lost := self.counts[Count.LOST]:
            message = f"Damage cost at least {counted(lost, 'sample')}. Each loss is marked as a gap."
            yield Notice("lost-samples", message)
        if self.counts[Count.CUT_TAIL] and self._imported:
            yield Notice("truncated", "The log ends in the middle of a sample. That 1 sample is left out.")
        if self.counts[Count.STRAY_TAIL]:
            message = (
                "Stray text follows the last sample, and is left out. It may be the end of an older log that "
                "was overwritten, or a sample that lost its beginning."
            )
            yield Notice("stray-text", message)
        if holes := self.counts[Count.HOLES]:
            message = (
                f"The log has {counted(holes, 'run')} of NUL bytes, as when two processes write one file. "
                "Whatever stood there is lost."
            )
            yield Notice("nul-bytes", message)
        if self._closing_nuls > max(UNWRITTEN_SHARE * self._bytes, PADDING_BYTES):
            message = (
                f"The last {self._closing_nuls / self._bytes:.0%} of the log is NUL bytes, as after a copy "
                "that did not finish. Copy it again."
            )
            yield Notice("data-lost", message)
        for flag, template in _FLAGGED.items():
            if count := self._flagged[flag]:
                where = f"{counted(count, 'sample')} (first in sample {self._first_flagged[flag]})"
                yield Notice(template.code, template.message.format(where))
        if summaries := self.counts[Count.SUMMARIES]:
            message = (
                f"{counted(summaries, 'block')} of totals (a summary, or usage since boot) "
                f"{'is' if summaries == 1 else 'are'} left out: totals are not samples."
            )
            yield Notice("summary-skipped", message)
        if restarts := self.counts[Count.RESTARTS]:
            message = f"The log holds {restarts + 1:,} runs of powermetrics. Each starts a new segment."
            yield Notice("appended-runs", message)

    def _absences(self, machine: MachineInfo) -> Iterator[Notice]:
        if not self._rows["samples"]:
            if self._imported:
                message = "The log holds no whole sample. Record again with an interval, such as -i 100."
                yield Notice("no-samples", message)
        elif not (self._rows["clusters"] or self._rows["cores"] or self._has_cpu_power):
            if (machine.model or "").startswith(("VirtualMac", "VMware", "Parallels")):
                remedy = f"{machine.model} is a virtual machine, which gives none. Record on the host."
            elif self._flagged[Flag.INCOMPLETE] or self._has_other_power:
                remedy = "Record with the cpu_power sampler, and keep its lines if you cut or filter the log."
            else:
                remedy = "Record with the cpu_power sampler, and not in a virtual machine, which gives none."
            yield Notice("no-cpu", f"The log has no processor section, so CPU figures are null. {remedy}")
        elif not self._has_cpu_power:
            message = (
                "The log gives no CPU or package power, so power and energy are null. A virtual machine or "
                "an old processor reports none; otherwise import the log as powermetrics wrote it."
            )
            yield Notice("no-power", message)

    def _doubts(self) -> Iterator[Notice]:
        zeros = f"CPU power is 0 mW in {self._busy_at_zero:,} of the {self._busy:,} samples with busy cores"
        if self._busy and self._busy_at_zero == self._busy:
            message = (
                f"{zeros}, as on some macOS 27 betas. Power is not fitted. Update macOS and record again."
            )
            yield Notice("zero-power", message)
        elif self._busy_at_zero > 1 and self._busy_at_zero >= BURSTY_SHARE * self._busy:
            message = (
                f"{zeros}: energy arrives in bursts, so a sample's power is not its own and is not fitted. "
                "Record with a longer interval, or update macOS."
            )
            yield Notice("bursty-power", message)
