"""A log's clusters, by vote of its samples, so that one damaged sample changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Cluster
from corewatt.collector.model.stream import Columns
from corewatt.collector.sources.powermetrics.identity import different_machines

#: Top frequencies this close are one kind of core. The closest unlike kinds, on M5 Pro, are 5% apart.
SAME_TIER = 0.02
#: This many samples with other frequency steps are another chip, not damage.
SAMPLES_OF_ANOTHER_CHIP = 3


class Layout(NamedTuple):
    cpus: tuple[int, ...]
    steps_mhz: tuple[float, ...]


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
            values = np.frombuffer(packed)
            name, (cpus, steps) = labels[int(values[0])], np.split(values[2:], [int(values[1])])
            layout = Layout(
                tuple(sorted(map(int, cpus[~np.isnan(cpus)]))), tuple(steps[~np.isnan(steps)].tolist())
            )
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
