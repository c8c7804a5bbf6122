"""A chip for the stand-in library, and the real sampler built against that library."""

import struct
import subprocess
from pathlib import Path

from tests.support import powermetrics_stand_in as powermetrics

HERE = Path(__file__).parent
SAMPLER_SOURCES = sorted((HERE.parents[2] / "collector/sources/ioreport/sampler").glob("*.c"))
CORES = "CPU Stats", "CPU Core Performance States"
CLUSTERS = "CPU Stats", "CPU Complex Performance States"
ENERGY = "Energy Model", ""
#: A driver's period, for a counter that does not move.
NEVER = 1e6


def build_sampler(folder):
    """`folder/ioreport-sampler`, which reads the chip that $STAND_IN_IOREPORT names."""
    strict = ["cc", "-std=gnu11", "-O2", "-pthread", "-Wall", "-Wextra", "-Werror"]
    library, program = folder / "libIOReport.so", folder / "ioreport-sampler"
    program.unlink(missing_ok=True)
    for arguments in (
        ["-shared", "-fPIC", "-Wno-unused-parameter", HERE / "library.c", "-o", library],
        ["-Ddlopen=stand_in_dlopen", *SAMPLER_SOURCES, library, "-o", program],
    ):
        done = subprocess.run([*strict, *arguments, "-ldl"], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    return program


class Chip:
    def __init__(self):
        self.rows = [("entry", "AppleSMC", "AppleSMC"), ("entry", "AppleSMC", "AppleSMCKeysEndpoint")]

    def add(self, *row):
        self.rows.append(row)
        return self

    def counter(self, where, name, unit, per_s, period_s=0):
        return self.add("channel", *where, name, unit, period_s, per_s)

    def states(self, where, name, per_s, unit="24Mticks"):
        return self.add("channel", *where, name, unit, 0, 0, *(x for pair in per_s.items() for x in pair))

    def busy(self, where, name, steps, active=0.0, step=-1):
        """Active for that share of the time, all at one step."""
        names = [f"V{each}P{steps - 1 - each}" for each in range(steps)]
        ticks = {"IDLE": 24e6 * (1 - active)} | dict.fromkeys(names, 0) | {names[step]: 24e6 * active}
        return self.states(where, name, ticks)

    def cpus(self, *clusters):
        """Each cluster is a letter for each of its cores."""
        cores = [(number, kind) for number, kinds in enumerate(clusters) for kind in kinds]
        for cpu, (cluster, kind) in enumerate(cores):
            numbers = "logical-cpu-id", f"={cpu}", "logical-cluster-id", f"={cluster}"
            self.add("entry", "IODeviceTree", f"cpu{cpu}", *numbers, "cluster-type", f"{ord(kind):x}00")
        return self

    def tables(self, first_words, node="pmgr"):
        packed = {
            key: b"".join(struct.pack("<II", each, 800) for each in words)
            for key, words in first_words.items()
        }
        return self.add(
            "entry", "AppleARMIODevice", node, *(x for key in packed for x in (key, packed[key].hex()))
        )

    def sensors(self, **values):
        for key, value in values.items():
            self.add("key", key, "flt ", struct.pack("<f", value).hex())
        return self

    def write(self, path):
        path.write_text("".join("\t".join(map(str, row)) + "\n" for row in self.rows))
        return path


def made_up(period_s=0):
    """With the layout of the stand-in for powermetrics. Two cores of P1 ask for 4,512 MHz, and get 3,852."""
    steps = {"E": powermetrics.E_STEPS, "P": powermetrics.P_STEPS}
    chip = Chip().cpus("EEEE", "PPPPP", "PPPPP")
    chip.tables(
        {f"voltage-states{n}-sram": [1000 * mhz for mhz in steps[kind]] for n, kind in ((1, "E"), (5, "P"))}
        | {"voltage-states9": [0, *(10**6 * mhz for mhz in powermetrics.GPU_STEPS)]}
    )
    for kind, suffix, supply, active, step, power_mw in [
        ("E", "", "EACC", [0.25, 0, 0, 0], 0, 100),
        ("P", "", "PACC0", [0] * 5, 0, 0),
        ("P", "1", "PACC1", [0, 1, 0, 1, 0], 12, 7900),
    ]:
        count = len(steps[kind])
        for core, share in enumerate(active):
            chip.busy(CORES, f"{kind}CPU{suffix or 0}{core}0", count, share)
            chip.counter(ENERGY, f"{supply}_CPU{core}", "mJ", power_mw * share / 4, period_s)
        chip.busy(CLUSTERS, f"{kind}CPU{suffix}", count, max(active))
        chip.busy(CLUSTERS, f"{kind}CPM{suffix}", count, 1, step)
        chip.counter(ENERGY, f"{supply}_CPU", "mJ", power_mw, period_s)
    for name, power_mw in {"CPU Energy": 8000, "ANE": 0, "DRAM": 600}.items():
        chip.counter(ENERGY, name, "mJ ", power_mw, period_s)
    chip.counter(ENERGY, "GPU Energy", "nJ", 250e6)
    gpu = {"OFF": 18e6} | {f"P{step}": 6e6 if step == 2 else 0 for step in range(1, 17)}
    chip.states(("GPU Stats", "GPU Performance States"), "GPUPH", gpu)
    chip.sensors(Tp01=60, Tp05=70, Te05=50, Tp09=0, Tg0G=45, TB0T=30, F0Ac=1000, F1Ac=1200, PSTR=21.5)
    return chip.add("key", "RSSN", "ch8*", b"serial".hex()).add("pressure", 2)
