"""What the Linux kernel says about its CPUs, in /proc and /sys."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from corewatt.collector.system import invoking_user

#: Favoured cores of one kind differ in capacity by a few percent; kinds differ by far more.
_SAME_KIND = 0.85


def _number(path: Path) -> int | None:
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return None


def _cpu_list(path: Path) -> list[int]:
    """The CPUs of a list such as `0-3,8`."""
    if not path.exists():
        return []
    spans = [span.split("-") for span in path.read_text().strip().split(",") if span]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


class Kernel:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._cpus = root / "sys/devices/system/cpu"

    def ticks(self) -> dict[int, tuple[int, int]]:
        """Busy and idle clock ticks since boot, for each CPU that is online."""
        counted = {}
        for line in (self._root / "proc/stat").read_bytes().splitlines():
            if line.startswith(b"cpu") and line[3:4].isdigit():
                name, *fields = line.split()
                # The fields after the eighth are guest time, which user time already holds.
                times = [int(field) for field in fields[:8]]
                idle = times[3] + times[4]
                counted[int(name[3:])] = (sum(times) - idle, idle)
        return counted

    def frequency_khz(self, cpu: int) -> int | None:
        return _number(self._cpus / f"cpu{cpu}/cpufreq/scaling_cur_freq")

    def kinds(self) -> dict[str, list[int]]:
        """The online CPUs by kind of core, fastest first."""
        online = sorted(self.ticks())
        atoms = set(_cpu_list(self._root / "sys/devices/cpu_atom/cpus")).intersection(online)
        if atoms and len(atoms) < len(online):
            return {"P": sorted(set(online) - atoms), "E": sorted(atoms)}
        capacity = {cpu: _number(self._cpus / f"cpu{cpu}/cpu_capacity") or 1024 for cpu in online}
        groups: list[list[int]] = []
        for cpu in sorted(online, key=lambda cpu: -capacity[cpu]):
            if not groups or capacity[cpu] < _SAME_KIND * capacity[groups[-1][0]]:
                groups.append([])
            groups[-1].append(cpu)
        names = ["CPU"] if len(groups) == 1 else ["P", *("M" * n for n in range(1, len(groups) - 1)), "E"]
        return {name: sorted(cpus) for name, cpus in zip(names, groups, strict=True)}

    def chip(self) -> str | None:
        for line in (self._root / "proc/cpuinfo").read_text(errors="replace").splitlines():
            key, _, value = line.partition(":")
            if key.strip() == "model name":
                return value.strip()
        return None

    def packages(self) -> list[Path]:
        """RAPL's package domains. The same packages under `intel-rapl-mmio` would count twice."""
        domains = sorted(self._root.glob("sys/class/powercap/intel-rapl:*"))
        return [each for each in domains if (each / "name").read_text().startswith("package")]


class PackageEnergy:
    """Energy counters, opened once: most kernels let only root open them."""

    def __init__(self, packages: list[Path]) -> None:
        self._ranges = [_number(package / "max_energy_range_uj") for package in packages]
        with invoking_user.as_root():
            self._files: list[BinaryIO] = [(each / "energy_uj").open("rb", buffering=0) for each in packages]
        self._last = self._read()

    def _read(self) -> list[int] | None:
        with suppress(OSError, ValueError):
            for file in self._files:
                file.seek(0)
            return [int(file.read()) for file in self._files]
        return None

    def used_uj(self) -> int | None:
        """Microjoules since the last call, or None unless every package gave a figure."""
        before, after = self._last, self._read()
        self._last = after
        if not before or not after:
            return None
        used = [
            new - old + (wraps_at or 0) * (new < old)
            for old, new, wraps_at in zip(before, after, self._ranges, strict=True)
        ]
        return sum(used) if min(used) >= 0 else None

    def close(self) -> None:
        for file in self._files:
            file.close()
