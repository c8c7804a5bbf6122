"""What do the collector and its sampler burn while they record from IOReport at 0.1 s?

The stand-in library has as many channels as an M1 Ultra. The little that it burns is counted in; what
Apple's own libraries burn cannot be measured without a Mac.

Usage: python benchmarks/ioreport_cost.py [--seconds 40]
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))
from corewatt.collector.ingest.inputs import open_recording
from tests.support.ioreport import chip as stand_in
from tests.support.macos import native
from tests.support.macos.python import as_on_a_mac

TARGET_PCT = 1.0
SETTLE_S = 10


def large_chip() -> stand_in.Chip:
    """Every total moves at a rate of its own, so that the lines compress no better than real ones."""
    chip = stand_in.Chip().cpus(*["EE", "PPPP", "PPPP"] * 2)
    for number in range(32):
        where = stand_in.CORES if number < 20 else stand_in.CLUSTERS
        states = {f"V{step}P{14 - step}": 1e6 + 7919 * step * (number + 1) for step in range(15)}
        chip.states(where, f"{'E' if number < 4 else 'P'}CPU{number}", {"IDLE": 9e6, **states})
    for number in range(321):
        chip.counter(stand_in.ENERGY, f"PART{number}", "mJ", 37.3 * number)
    return chip.sensors(**{f"Tp{number:02x}": 40 + number / 7 for number in range(150)})


def cpu_s(process: psutil.Process) -> float:
    used = process.cpu_times()
    return float(used.user + used.system)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = as_on_a_mac(folder / "mac")
        sampler = stand_in.build_sampler(native.build(folder / "mac/native"))
        environment["STAND_IN_IOREPORT"] = str(large_chip().write(folder / "chip"))
        command = [sys.executable, "-m", "corewatt", "record", "--source", "ioreport", "-o", folder / "rec"]
        recorder = psutil.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            time.sleep(SETTLE_S)
            both = [recorder, next(each for each in recorder.children() if each.exe() == str(sampler))]
            before = list(map(cpu_s, both))
            time.sleep(seconds)
            after = list(map(cpu_s, both))
        finally:
            recorder.send_signal(signal.SIGTERM)
            recorder.wait()
        # By the sample, at ten a second: a busy machine takes fewer, which would flatter it.
        samples = seconds / open_recording(folder / "rec").samples.elapsed_s.mean()
    python_pct, sampler_pct = (
        100 * 10 * (new - old) / samples for old, new in zip(before, after, strict=True)
    )
    is_met = python_pct + sampler_pct < TARGET_PCT
    print(f"{samples:,.0f} samples in {seconds:g} s. At ten a second, of one core:")
    print(f"  corewatt record: {python_pct:.2f}%; the sampler: {sampler_pct:.2f}%")
    print(
        f"  together {python_pct + sampler_pct:.2f}%; under {TARGET_PCT:g}%: {'met' if is_met else 'MISSED'}"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
