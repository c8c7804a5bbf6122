"""The figure of the `throttling` analysis."""

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.conditions import Condition
from corewatt.analysis.dataset.throttling import Stretch
from corewatt.analysis.plot import style
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.plot.lines import Guide, Lines, Scale, Series
from corewatt.analysis.text import gigahertz, time_unit, watts

_MOST_POINTS = 1500
#: The scale reaches this share of the highest value beyond the samples, so that noise does not fill it.
_ROOM = 0.04


def stretch_chart(name: str, stretch: Stretch, condition: Condition) -> Chart:
    """Frequency against time, or power where that is what fell. A fall has its two levels and its start."""
    unit, fall = stretch.unit, stretch.fall
    table = pd.DataFrame(
        {
            "start_s": unit.samples["start_s"][stretch.rows],
            "freq_mhz": unit.freq_mhz[stretch.rows],
            "power_mw": unit.power_mw[stretch.rows],
            "load_pct": unit.load_pct[stretch.rows],
        }
    )
    quantity, column, symbol, words = (
        ("Power", "power_mw", "W", watts) if stretch.in_power else ("Frequency", "freq_mhz", "GHz", gigahertz)
    )
    time_name, time_s = time_unit(table.start_s.iloc[-1])
    times, values = table.start_s.to_numpy() / time_s, table[column].to_numpy() / 1000
    step = len(table) // _MOST_POINTS + 1
    series = [
        Series("", times[::step], values[::step], style.GPU if unit.prefix else style.CPU, crowded=True)
    ]
    guides = []
    if fall:
        for when, level in [("Before", fall.before), ("After", fall.after)]:
            label = f"{when}: {words(level)}"
            series.append(Series(label, times[[0, -1]], [level / 1000] * 2, style.QUIET, "", joined=":"))
        guides.append(Guide(times[fall.onset], name="The fall begins"))
    room = max(_ROOM * values.max(), 0.15 * np.ptp(values))
    scale = Scale(f"{quantity} of {unit.name} ({symbol})", (max(values.min() - room, 0), values.max() + room))
    caption = f"{len(table):,} samples of {condition.name}, at one load." + (
        f" One in {step} is drawn." if step > 1 else ""
    )
    mark = Lines(series, Scale(f"Time ({time_name})"), scale, guides=guides)
    return Chart(name, f"{quantity} of {unit.name} under a constant load", table.iloc[::step], mark, caption)
