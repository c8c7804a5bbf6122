"""Which thread gets which core: the first three of the scheduler's rules."""

from collections.abc import Sequence

from corewatt.collector.sources.simulator.chip import Chip
from corewatt.collector.sources.simulator.threads import BACKGROUND, Thread


def place(chip: Chip, threads: Sequence[Thread]) -> list[Thread | None]:
    """Set each thread's slot, None if it must wait, and return each core's thread."""
    chosen = _chosen(chip, threads)
    if len(chosen) < len(threads):
        # Equals take turns on the P cores too, but a spilt thread stays put, as it would with nobody waiting.
        chosen.sort(key=lambda each: (each.load.qos == BACKGROUND, each.spilt, -each.load.qos, each.p_s))
    else:
        chosen.sort(key=lambda thread: (-thread.load.qos, (thread.slot or 0) < chip.e_cores))
    for_p = [thread for thread in chosen[: chip.p_cores] if thread.load.qos != BACKGROUND]

    cores: list[Thread | None] = [None] * (chip.e_cores + chip.p_cores)
    e_cluster, *p_clusters = chip.cluster_cpus
    _fill(cores, p_clusters, for_p)
    _fill(cores, [e_cluster], chosen[len(for_p) :])
    for thread in threads:
        thread.slot = None
    for slot, holder in enumerate(cores):
        if holder:
            holder.slot = slot
    return cores


def note_spills(chip: Chip, threads: Sequence[Thread]) -> None:
    """Once threads have their cores, say which threads are on E cores for good."""
    ranks = sorted((thread.load.qos for thread in threads), reverse=True)
    crowded_qos = max(ranks[chip.e_cores + chip.p_cores :], default=BACKGROUND)
    for thread in threads:
        on_e = thread.slot is not None and thread.slot < chip.e_cores
        thread.spilt = on_e and thread.load.qos > crowded_qos


def _chosen(chip: Chip, threads: Sequence[Thread]) -> list[Thread]:
    chosen: list[Thread] = []
    background = 0
    for thread in sorted(threads, key=lambda thread: (thread.served, -thread.load.qos)):
        background += thread.load.qos == BACKGROUND
        if thread.load.qos != BACKGROUND or background <= chip.e_cores:
            chosen.append(thread)
        if len(chosen) == chip.e_cores + chip.p_cores:
            break
    return chosen


def _fill(cores: list[Thread | None], clusters: Sequence[range], threads: Sequence[Thread]) -> None:
    """Those already here keep their cores, and newcomers join the fullest cluster with room."""
    newcomers = []
    for thread in threads:
        if thread.slot is not None and clusters[0].start <= thread.slot < clusters[-1].stop:
            cores[thread.slot] = thread
        else:
            newcomers.append(thread)
    vacancies = sorted(([slot for slot in cluster if not cores[slot]] for cluster in clusters), key=len)
    for slot, thread in zip((slot for free in vacancies for slot in free), newcomers, strict=False):
        cores[slot] = thread
