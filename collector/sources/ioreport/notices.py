"""What a recording from IOReport says of itself."""

from corewatt.collector.model.errors import Notice

UNPROVEN = Notice(
    "unproven-source",
    "The source ioreport is unproven on a Mac: it has been tested only against dumps from other people's "
    "machines. `corewatt doctor --self-test` compares it with powermetrics on yours.",
)
UNPROVEN_BESIDE = Notice(
    "unproven-source",
    "Temperatures, fans, system power and any cluster power that powermetrics lacks come from IOReport and "
    "the SMC. That source is unproven on a Mac: it has been tested only against other people's dumps.",
)
FROM_HISTOGRAMS = Notice(
    "histogram-power",
    "This chip lists no counter of CPU energy, so the power that IOReport gives for its CPU is worked out "
    "from histograms of each cluster's power.",
)
IF_STALE = (
    "From macOS 27 most of them move only while powermetrics runs: leave --source out to record with it."
)
IF_STALE_BESIDE = "Only the power of those clusters is lost: what powermetrics reported is not affected."


def stale_energy(parts: list[str], stale: int, samples: int, advice: str) -> Notice:
    # A live view reads one sample at a time.
    where = f"In {stale:,} of {samples:,} samples" if samples > 1 else "In at least one sample"
    return Notice(
        "stale-energy",
        f"{where}, IOReport's energy counters ({', '.join(parts)}) stood still or "
        f"covered another stretch of time, so that power is null. {advice}",
    )
