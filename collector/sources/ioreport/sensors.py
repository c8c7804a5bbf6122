"""Temperatures, fans and system power, from the SMC's keys."""

import re

import numpy as np

from corewatt.collector.model.stream import Floats
from corewatt.collector.sources.ioreport.lines import Windows

#: A sensor that is absent or asleep reads 0, or nonsense.
_COOLEST_C, _HOTTEST_C = 10.0, 130.0
_FASTEST_RPM, _MOST_W = 20_000.0, 2_000.0


def sensor_columns(windows: Windows) -> dict[str, Floats]:
    """Keys change with each chip and name no core, so each figure is the mean of its kind."""

    def mean(pattern: str, least: float, most: float) -> Floats:
        chosen = [at for at, key in enumerate(windows.header.sensors) if re.fullmatch(pattern, key)]
        values = windows.sensors[:, chosen]
        sound = (values >= least) & (values <= most)
        return np.asarray(
            np.where(sound, values, 0).sum(axis=1) / np.where(sound.any(axis=1), sound.sum(axis=1), np.nan)
        )

    system_w = mean("PSTR", 0, _MOST_W)
    return {
        "cpu_die_c": mean("T[pe]..", _COOLEST_C, _HOTTEST_C),
        "gpu_die_c": mean("Tg..", _COOLEST_C, _HOTTEST_C),
        "fan_rpm": mean(r"F\dAc", 0, _FASTEST_RPM),
        "system_power_mw": np.where(system_w > 0, 1000 * system_w, np.nan),
    }
