"""Estimated against reported cluster power, for every log that reports it (macOS 11 and 12).

Every log is listed. The target judges those for which corewatt does not warn `clusters-inseparable`.

Usage: python benchmarks/cluster_power.py FOLDER_OF_LOGS   (or set COREWATT_CAPTURES)
"""

import argparse
import os
import sys
from pathlib import Path

import corewatt
from corewatt.collector.store.recording import Recording

TARGET_POINTS = 5
STRETCH_S = (15, 50)


def compare(recording: Recording) -> tuple[float, float, float, float, bool]:
    """The slowest cores' share as reported; as estimated, with its bounds; and whether corewatt doubts it."""
    reported, estimated = (
        corewatt.analyze.cluster_power(recording, estimate=hidden).results[-1] for hidden in (False, True)
    )
    share = estimated.estimates["share_pct"]
    warns = any(each.code == "clusters-inseparable" for each in estimated.warnings)
    return reported.estimates["share_pct"].value, share.value, share.low, share.high, warns


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "captures"
    parser.add_argument(
        "folder", nargs="?", type=Path, default=os.environ.get("COREWATT_CAPTURES", beside_checkout)
    )
    folder = parser.parse_args().folder
    logs = [corewatt.open(path) for path in sorted(folder.glob("*")) if path.suffix in (".txt", ".plist")]
    logs = [each for each in logs if each.count("clusters", "power_mw")]
    if not logs:
        parser.error(f"{folder} holds no .txt or .plist log that reports cluster power.")

    print("| Log | Windows | E share, reported | Estimated | Error | Interval | Width | Warns |")
    print("|---|---|---|---|---|---|---|---|")
    judged, misses = 0, []
    for log in logs:
        truth, value, low, high, warns = compare(log)
        print(
            f"| `{log.name}` | {log.count('samples')} | {truth:.1f}% | {value:.1f}% | {value - truth:+.1f} | "
            f"{low:.1f} to {high:.1f} | {high - low:.1f} | {'yes' if warns else 'no'} |"
        )
        judged += not warns
        misses += [log.name] * (not warns and abs(value - truth) > TARGET_POINTS)

    print("\n| Stretch | Count | Within 5 points | Interval covers the truth |\n|---|---|---|---|")
    for length in STRETCH_S:
        found = [
            compare(log.select(start, start + length))
            for log in logs
            for start in range(0, int(log.duration_s) - length, length)
        ]
        close = sum(abs(value - truth) <= TARGET_POINTS for truth, value, *_ in found)
        covering = sum(low <= truth <= high for truth, _, low, high, _ in found)
        print(f"| {length} s | {len(found)} | {close} | {covering} |")
    verdict = "NOT met by " + ", ".join(misses) if misses else "met" if judged else "not judged"
    print(f"\nTarget, within {TARGET_POINTS} points, on {judged} of {len(logs)} logs: {verdict}")
    return 0 if verdict == "met" else 1


if __name__ == "__main__":
    sys.exit(main())
