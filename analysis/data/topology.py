"""The kinds of core in one or more recordings."""

from collections.abc import Sequence

from corewatt.collector.store.recording import Recording


def pooled_kinds(recordings: Sequence[Recording]) -> dict[int, str]:
    """A label for each tier, fastest first. An OS update may rename a tier, which then reads `P/S`."""
    tiers = sorted({tier for recording in recordings for tier in recording.kinds})
    return {
        tier: "/".join(sorted({each.kinds[tier] for each in recordings if tier in each.kinds}))
        for tier in tiers
    }


def cores_by_tier(recording: Recording) -> dict[int, int]:
    """Fastest first. Empty where there was no telemetry."""
    return {
        tier: sum(len(cluster.cpus) for cluster in recording.topology if cluster.tier == tier)
        for tier in recording.kinds
    }
