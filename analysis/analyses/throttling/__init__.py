"""Whether heat or a power cap held the chip back, from when, and what that cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from corewatt.analysis import estimate_help
from corewatt.analysis.analyses.throttling import findings
from corewatt.analysis.analyses.throttling.charts import stretch_chart
from corewatt.analysis.analyses.throttling.limits import Limits, limits
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.conditions import Condition, read_conditions
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Result
from corewatt.collector.model.errors import Notice

_COLUMNS = [
    "side",
    "unit",
    "start_s",
    "end_s",
    "samples",
    "load_pct",
    "freq_mhz",
    "fell_in",
    "fall_at_s",
    "fall_pct",
]
#: The largest falls are worded. The table has them all.
_MOST_FALLS = 4


@analysis(
    "Throttling",
    needs=[needs.SAMPLES],
    record_with="corewatt record --load neon:threads=8,seconds=300 -o REC",
    method=(
        "The fastest cores and the GPU are searched in every stretch of one load, and across the repeats of "
        "a workload. A fall is a running median of frequency, or else of power, that leaves its first level "
        "by more than the noise, and stays down. Thermal pressure, and unlike loads that stop at one power, "
        "are signs too."
    ),
    estimates={
        **estimate_help.THROTTLING,
    },
    pools=False,
    charts={
        "fall": "The largest fall; fall-2 and so on for further ones",
        "longest": "Without a fall, the longest stretch that was searched",
    },
)
def throttling(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """A lasting fall in frequency or power under a constant load, thermal pressure, and power caps."""
    conditions = read_conditions(Dataset.of(inputs))
    limited = list(filter(None, map(limits, conditions)))
    if (result := _result(limited, drawn=True)).supported:
        return result
    if not all(findings.was_too_brief(of_one.group) for of_one in limited):
        raise MissingDataError(" ".join(result.notes))
    # That answers the question for this work, and a recording of another load would not.
    answer = findings.nothing_busy([condition.name for condition in conditions])
    return replace(Result.without_estimates([Notice("missing-data", answer)]), notes=[answer])


def held_back(conditions: Sequence[Condition]) -> Result:
    return _result(list(filter(None, map(limits, conditions))), drawn=False)


def _result(limited: Sequence[Limits], drawn: bool) -> Result:
    """A group for each condition that has an estimate. The notes also name those that have none."""
    slowdowns = [largest for of_one in limited for largest in of_one.slowdowns]
    slowdowns.sort(key=lambda largest: (largest.stretch.in_power, -largest.fall.share))
    falls = [largest for largest in slowdowns if not largest.stretch.doubt]
    shown = {
        f"fall-{place}".removesuffix("-1"): largest for place, largest in enumerate(falls[:_MOST_FALLS], 1)
    }
    answers = [findings.fall_finding(largest, name if drawn else "") for name, largest in shown.items()]
    charts = [
        stretch_chart(name, largest.stretch, largest.condition) for name, largest in shown.items() if drawn
    ]
    if drawn and not falls:
        charts = _longest_chart(limited)
    notes = [
        *([f"The table has {len(falls) - _MOST_FALLS:,} more falls."] if len(falls) > _MOST_FALLS else []),
        *[findings.doubted(largest) for largest in slowdowns if largest.stretch.doubt][:_MOST_FALLS],
        *findings.all_clear(
            [of_one.group for of_one in limited if not of_one.slowdowns and not of_one.signs]
        ),
        *findings.unsearched([of_one.group for of_one in limited]),
    ]
    signs = [sign for of_one in limited for sign in of_one.signs]
    groups = [of_one.group for of_one in limited if of_one.group.estimates]
    return Result(groups, _table(limited), charts, [*answers, *signs], notes)


def _longest_chart(limited: Sequence[Limits]) -> list[Chart]:
    searched = [(stretch, of_one.condition) for of_one in limited for stretch in of_one.stretches]
    if not searched:
        return []
    longest, condition = max(searched, key=lambda pair: len(pair[0].rows))
    return [stretch_chart("longest", longest, condition)]


def _table(limited: Sequence[Limits]) -> pd.DataFrame:
    """A row for each stretch that was searched."""
    rows = []
    for of_one in limited:
        for stretch in of_one.stretches:
            unit, fall = stretch.unit, None if stretch.doubt else stretch.fall
            start_s, end_s = (unit.samples[name][stretch.rows] for name in ("start_s", "end_s"))
            medians = [np.median(values[stretch.rows]) for values in (unit.load_pct, unit.freq_mhz)]
            quantity = "power" if stretch.in_power else "frequency"
            fell = [quantity, start_s[fall.onset], 100 * fall.share] if fall else [None, np.nan, np.nan]
            side = of_one.condition.name
            rows.append([side, unit.name, start_s[0], end_s[-1], len(start_s), *medians, *fell])
    return pd.DataFrame(rows, columns=_COLUMNS)
