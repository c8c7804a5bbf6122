"""Which Mac wrote a log: its chip and its clusters. Runs from two different Macs in one file are refused.

The chip's name is only a label: nothing else depends on it. The clusters are found by vote of the samples, so
that one damaged sample changes nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from corewatt.collector.model.errors import CorewattError, Notice
from corewatt.collector.model.manifest import Cluster, MachineInfo
from corewatt.collector.model.stream import Columns

_MODELS = {
    "M1": "Macmini9,1 MacBookAir10,1 MacBookPro17,1 iMac21,1 iMac21,2",
    "M1 Pro": "MacBookPro18,1 MacBookPro18,3",
    "M1 Max": "MacBookPro18,2 MacBookPro18,4 Mac13,1",
    "M1 Ultra": "Mac13,2",
    "M2": "Mac14,2 Mac14,3 Mac14,7 Mac14,15",
    "M2 Pro": "Mac14,9 Mac14,10 Mac14,12",
    "M2 Max": "Mac14,5 Mac14,6 Mac14,13",
    "M2 Ultra": "Mac14,8 Mac14,14",
    "M3": "Mac15,3 Mac15,4 Mac15,5 Mac15,12 Mac15,13",
    "M3 Pro": "Mac15,6 Mac15,7",
    "M3 Max": "Mac15,8 Mac15,9 Mac15,10 Mac15,11",
    "M3 Ultra": "Mac15,14",
    "M4": "Mac16,1 Mac16,2 Mac16,3 Mac16,10 Mac16,12 Mac16,13",
    "M4 Pro": "Mac16,7 Mac16,8 Mac16,11",
    "M4 Max": "Mac16,5 Mac16,6 Mac16,9",
    "M5": "Mac17,2 Mac17,3 Mac17,4",
    "M5 Pro": "Mac17,8 Mac17,9",
    "M5 Max": "Mac17,6 Mac17,7",
    "A18 Pro": "Mac17,5",
}
_CHIPS = {model: chip for chip, models in _MODELS.items() for model in models.split()}

#: Top frequencies this close are one kind of core. The closest unlike kinds, on M5 Pro, are 5% apart.
SAME_TIER = 0.02
#: This many samples with other frequency steps are another chip, not damage.
SAMPLES_OF_ANOTHER_CHIP = 3


def chip_name(model: str | None) -> str | None:
    """`M4 Pro` for `Mac16,11`; None for an Intel Mac or a model newer than this table."""
    return _CHIPS.get(model or "")


def different_machines(evidence: str) -> CorewattError:
    return CorewattError(
        f"The log holds runs from different machines ({evidence}), and a recording describes one. "
        "Split the file where the machine changes, and import each part."
    )


class Identity:
    def __init__(self) -> None:
        self._models: Counter[str] = Counter()
        self._builds: Counter[str] = Counter()
        #: When each model was first said to have booted. A text header gives NaN.
        self._boots: dict[str, float] = {}

    def add(self, mentions: Columns, labels: list[str]) -> None:
        for column, counter in (("model", self._models), ("os_build", self._builds)):
            codes = mentions.get(column, np.empty(0))
            for code, count in Counter(codes[~np.isnan(codes)].tolist()).items():
                counter[labels[int(code)]] += count
                if column == "model":
                    boot_s = mentions["boot_s"][np.argmax(codes == code)] if "boot_s" in mentions else np.nan
                    self._boots.setdefault(labels[int(code)], boot_s)
        self._refuse_a_second_machine()

    @property
    def os_build(self) -> str | None:
        return _commonest(self._builds)

    def machine(self) -> MachineInfo:
        if len(self._models) == self._models.total() == 2 and all(map(chip_name, self._models)):
            # With a sample each, neither can outvote the other.
            raise different_machines(" and ".join(map(_describe, self._models)))
        model = _commonest(self._models)
        return MachineInfo(model, chip_name(model), self.os_build)

    def warnings(self) -> list[Notice]:
        if len(self._models) < 2 and len(self._builds) < 2:
            return []
        named = ", ".join([*self._models, *self._builds][:8])
        message = f"The log names more than one model or OS build ({named}). The commonest is recorded."
        return [Notice("mixed-system", message)]

    def _refuse_a_second_machine(self) -> None:
        usual = _commonest(self._models)
        for model, count in self._models.items():
            # One odd name in one plist, from the same boot, is a damaged sample.
            if usual and model != usual and (count > 1 or self._boots[model] != self._boots[usual]):
                pair = [each for each in self._models if each in (usual, model)]
                raise different_machines(" and ".join(map(_describe, pair)))


def _commonest(counter: Counter[str]) -> str | None:
    return max(counter, key=counter.__getitem__, default=None)


def _describe(model: str) -> str:
    chip = chip_name(model)
    return f"{model} with {chip}" if chip else model


class Layout(NamedTuple):
    cpus: tuple[int, ...]
    steps_mhz: tuple[float, ...]


@lru_cache(maxsize=256)
def _unpacked(packed: bytes) -> tuple[int, Layout]:
    """The position of a cluster's name, and its layout. A study's logs all have the same few."""
    values = np.frombuffer(packed)
    cpus, steps = np.split(values[2:], [int(values[1])])
    layout = Layout(tuple(sorted(map(int, cpus[~np.isnan(cpus)]))), tuple(steps[~np.isnan(steps)].tolist()))
    return int(values[0]), layout


def beside_a_missing_cpu(cpus: Mapping[str, Sequence[int]]) -> list[str]:
    """The clusters that may lack a core in every sample. macOS numbers its CPUs without a break."""
    listed = {-1}.union(*cpus.values())
    missing = set(range(max(listed))) - listed
    return [name for name, own in cpus.items() if any({cpu - 1, cpu + 1} & missing for cpu in own)]


class Topology:
    def __init__(self) -> None:
        self._votes: defaultdict[str, Counter[Layout]] = defaultdict(Counter)
        self._highest_mhz: defaultdict[str, float] = defaultdict(float)

    def add(self, clusters: Columns, layouts: list[bytes], labels: list[str]) -> None:
        """`layouts` are packed as add_layout in sample.c says."""
        codes = clusters["layout"].astype(np.intp)
        highest = np.zeros(len(layouts))
        np.fmax.at(highest, codes, clusters.get("freq_mhz", 0.0))
        for packed, votes, mhz in zip(layouts, np.bincount(codes), highest, strict=True):
            label, layout = _unpacked(packed)
            name = labels[label]
            self._votes[name][layout] += int(votes)
            self._highest_mhz[name] = max(self._highest_mhz[name], mhz)

    def clusters(self) -> list[Cluster]:
        usual = self._usual()
        self._refuse_a_second_chip(usual)
        tops = {name: max(each.steps_mhz, default=self._highest_mhz[name]) for name, each in usual.items()}
        leaders: list[float] = []
        tiers = {}
        for name in sorted(tops, key=tops.__getitem__, reverse=True):
            if not leaders or tops[name] < leaders[-1] * (1 - SAME_TIER):
                leaders.append(tops[name])
            tiers[name] = len(leaders) - 1
        return [Cluster(name, tiers[name], *layout) for name, layout in usual.items()]

    def warnings(self) -> list[Notice]:
        usual = self._usual()
        notices = []
        if odd := sum(
            votes.total() - votes[usual[name]] if name in usual else 1 for name, votes in self._votes.items()
        ):
            message = (
                f"In {odd:,} of the cluster rows, the name, cores or frequency steps are not those of the "
                "other samples. Where cores are missing, total_active_pct is null."
            )
            notices.append(Notice("irregular-clusters", message))
        if partial := beside_a_missing_cpu({name: layout.cpus for name, layout in usual.items()}):
            message = (
                f"The log skips a CPU number, so cluster {' or '.join(partial[:8])} lacks a core. "
                "Its total_active_pct is null."
            )
            notices.append(Notice("irregular-clusters", message))
        if len(usual) > 1 and (bare := [name for name, layout in usual.items() if not layout.steps_mhz]):
            message = (
                f"The log lists no frequency steps for cluster {', '.join(bare[:8])}, so its tier comes from "
                "the highest frequency it reached. Import the log as powermetrics wrote it."
            )
            notices.append(Notice("no-steps", message))
        return notices

    def _usual(self) -> dict[str, Layout]:
        owners = Counter(
            cpu for votes in self._votes.values() for cpu in {cpu for layout in votes for cpu in layout.cpus}
        )

        def merit(vote: tuple[Layout, int]) -> tuple[int, ...]:
            # Damage may lose cores, or hand a cluster those of the next.
            layout, count = vote
            shared = sum(owners[cpu] > 1 for cpu in layout.cpus)
            return count, len(layout.cpus) - shared, not 0 < shared < len(layout.cpus), *map(len, layout)

        usual = {name: max(votes.items(), key=merit)[0] for name, votes in self._votes.items()}
        established = [layout for name, layout in usual.items() if self._votes[name].total() > 1]
        claimed = {cpu for layout in established for cpu in layout.cpus}
        # A name seen once, with no cores but those of other clusters, is a damaged one.
        return {
            name: layout
            for name, layout in usual.items()
            if not established or self._votes[name].total() > 1 or not claimed.issuperset(layout.cpus)
        }

    def _refuse_a_second_chip(self, usual: dict[str, Layout]) -> None:
        """A log that lost its headers names no model, and one model may come with more or fewer cores."""
        for name, layout in usual.items():
            for other, votes in self._votes[name].items():
                if votes < SAMPLES_OF_ANOTHER_CHIP:
                    continue
                ours, theirs = set(layout.cpus), set(other.cpus)
                # Damage loses cores; it does not renumber them.
                if ours - theirs and theirs - ours:
                    raise different_machines(f"cluster {name} has CPUs {layout.cpus} and {other.cpus}")
                if other.steps_mhz and layout.steps_mhz:
                    low, high = sorted([max(other.steps_mhz), max(layout.steps_mhz)])
                    if low < high * (1 - SAME_TIER):
                        raise different_machines(f"cluster {name} ends at {low:g} MHz and at {high:g} MHz")
