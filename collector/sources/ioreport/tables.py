"""The rows of `samples`, `clusters`, `cores` and `dvfs`, for the windows between readings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.stream import Batch, Coded, Columns, Floats
from corewatt.collector.sources.ioreport.chip import Chip
from corewatt.collector.sources.ioreport.lines import Windows
from corewatt.collector.sources.ioreport.power import Meters, Staleness
from corewatt.collector.sources.ioreport.residency import Residency, cpu_residency, gpu_residency
from corewatt.collector.sources.ioreport.sensors import sensor_columns
from corewatt.collector.sources.powermetrics.quality import contradicts_cores

#: In the order of macOS's numbers, and in powermetrics' words.
_PRESSURES = ["Nominal", "Moderate", "Heavy", "Trapping", "Sleeping"]
_FIGURES = ("freq_mhz", "active_pct", "idle_pct", "down_pct")

#: A unit's name, its frequency steps, and the share of its time at each.
_Unit = tuple[str, tuple[float, ...], Floats]


def batch_of(
    windows: Windows, numbers: NDArray[Any], chip: Chip, meters: Meters, staleness: Staleness
) -> Batch:
    cores = {
        core.cpu: cpu_residency(windows, core.residency, part.steps_mhz)
        for part in chip.complexes
        for core in part.cores
    }
    cores_pct = np.nansum([np.zeros(len(numbers)), *(each.active_pct for each in cores.values())], axis=0)
    gpu = gpu_residency(windows, chip.gpu, chip.gpu_steps_mhz)
    is_named = np.isin(windows.pressure, range(len(_PRESSURES)))
    samples = {
        "sample": numbers,
        "elapsed_s": windows.elapsed_s,
        "gpu_freq_mhz": gpu.freq_mhz,
        "gpu_active_pct": gpu.active_pct,
        "thermal_pressure": Coded(np.where(is_named, windows.pressure, np.nan), _PRESSURES),
        **meters.rails_mw(windows, cores_pct, gpu.active_pct, staleness),
        **sensor_columns(windows),
    }
    if not cores:
        return {"samples": samples}
    names = [each.name for each in chip.clusters]
    cluster_rows: list[dict[str, Any]] = []
    core_rows: list[dict[str, Any]] = []
    units: list[_Unit] = []
    for part, power_mw in zip(chip.complexes, meters.complexes_mw(windows, cores_pct), strict=True):
        delivered = cpu_residency(windows, part.delivered, part.steps_mhz)
        for cluster in part.clusters:
            own, code = [cores[cpu] for cpu in cluster.cpus], names.index(cluster.name)
            # What is counted for a whole cluster says nothing of one kind of core in it.
            together = None if cluster.part_of else part.requested
            row = _cluster_row(own, cpu_residency(windows, together, ()) if together else None)
            row |= {"freq_mhz": delivered.freq_mhz, "power_mw": np.nan if cluster.part_of else power_mw}
            cluster_rows.append(row | {"cluster": code})
            core_rows += [_figures(cores[cpu]) | {"cluster": code, "cpu": cpu} for cpu in cluster.cpus]
            units += [(cluster.name, part.steps_mhz, delivered.time_pct)] if part.delivered else []
            units += [(f"cpu{cpu}", part.steps_mhz, cores[cpu].time_pct) for cpu in cluster.cpus]
    units += [("GPU", chip.gpu_steps_mhz, gpu.time_pct)] if chip.gpu else []
    batch = {
        "samples": samples,
        "clusters": _by_sample(numbers, cluster_rows),
        "cores": _by_sample(numbers, core_rows),
    }
    for table in ("clusters", "cores"):
        batch[table]["cluster"] = Coded(batch[table]["cluster"], names)
    batch["clusters"]["suspect"] = contradicts_cores(batch["clusters"])
    return batch | {"dvfs": _dvfs(numbers, units)}


def _figures(residency: Residency) -> dict[str, Any]:
    return {name: getattr(residency, name) for name in _FIGURES}


def _cluster_row(cores: Sequence[Residency], together: Residency | None) -> dict[str, Any]:
    """Activity never comes from the channel of delivered frequency, which on some chips is never idle."""
    active = np.array([each.active_pct for each in cores])
    busiest = active.max(axis=0)
    # Without a channel of its own, a cluster was active at least as long as its busiest core.
    row = _figures(together) if together else dict.fromkeys(_FIGURES, np.nan) | {"active_pct": busiest}
    return row | {"total_active_pct": active.sum(axis=0), "busiest_core_pct": busiest}


def _by_sample(numbers: NDArray[Any], rows: Sequence[Mapping[str, Any]]) -> Columns:
    """Each of `rows` has, for each column, one value or one for each sample."""
    columns = {
        name: np.column_stack([np.broadcast_to(row[name], len(numbers)) for row in rows]).ravel()
        for name in rows[0]
    }
    return {"sample": numbers.repeat(len(rows)), **columns}


def _dvfs(numbers: NDArray[Any], units: Sequence[_Unit]) -> Columns:
    names, steps_mhz, time_pct = zip(*units, strict=True)
    sizes = list(map(len, steps_mhz))
    return {
        "sample": numbers.repeat(sum(sizes)),
        "unit": Coded(np.tile(np.arange(len(units)).repeat(sizes), len(numbers)), list(names)),
        "step": np.tile(np.concatenate([np.arange(size) for size in sizes]), len(numbers)),
        "freq_mhz": np.tile(np.concatenate(steps_mhz), len(numbers)),
        "time_pct": np.hstack(time_pct).ravel(),
    }
