"""The figures that are given for a process, and how they read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corewatt.analysis.core.result import number
from corewatt.analysis.data.processes import RATES


@dataclass(frozen=True)
class Measure:
    key: str
    unit: str
    heading: str
    #: Its name in a sentence, and on an axis.
    noun: str = ""
    axis: str = ""

    def cell(self, value: float | None) -> str:
        if value is None or pd.isna(value):
            return ""
        if self.unit == "%":
            return f"{value:.1f}"
        return "<0.001" if 0 < value < 0.001 else number(value, 3)

    def told(self, value: float) -> str:
        return self.cell(value) + {"s": " s", "1/s": " a second"}.get(self.unit, self.unit)


CPU = Measure("cpu_s", "s", "CPU s", "CPU time", "CPU time (s)")
IMPACT = Measure("energy_impact", "", "impact", "energy impact", "Energy impact (Apple's score, no unit)")
WAKEUPS = Measure("interrupt_wakeups_per_s", "1/s", "wakeups/s", "rate of wakeups", "Wakeups a second")
MEASURES = [
    CPU,
    Measure("cpu_pct", "%", "CPU %"),
    IMPACT,
    WAKEUPS,
    Measure("idle_wakeups_per_s", "1/s", "from idle/s"),
    Measure("p_core_pct", "%", "P-core %"),
]
SORTS = {"cpu": CPU, "impact": IMPACT, "wakeups": WAKEUPS}


def figures(amounts: pd.DataFrame, seconds: "pd.DataFrame | pd.Series[float]") -> pd.DataFrame:
    """A column for each measure. `seconds` has the same rows as `amounts`, or is one row for them all."""
    seconds = seconds.replace(0, np.nan)
    return pd.DataFrame(
        {
            "cpu_s": amounts.cpu_s,
            "cpu_pct": 100 * amounts.cpu_s / seconds["cpu_s"],
            **{name: amounts[name] / seconds[name] for name in RATES},
            "p_core_pct": 100 * amounts.p_core_s / amounts.p_known_s.where(amounts.p_known_s > 0),
        }
    )
