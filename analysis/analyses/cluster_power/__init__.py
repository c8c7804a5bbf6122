"""Each kind of core's share of CPU energy."""

from dataclasses import replace
from typing import Annotated, Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.cluster_power.split import Split, inseparable, split_power
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.energy import integrated
from corewatt.analysis.dataset.samples import with_cpu_power
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot import style
from corewatt.analysis.plot.bins import Bins
from corewatt.analysis.plot.chart import Chart, pooled_note
from corewatt.analysis.plot.rows import row_chart
from corewatt.analysis.plot.time_panels import StackPanel, TimePanels, Trace
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.stretches import Floats
from corewatt.analysis.text import number, percent, watts
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted


@analysis(
    "Energy of each kind of core",
    needs=[needs.CPU_POWER, needs.CORE_RESIDENCY, needs.CLUSTER_POWER_OR_CORE_STEPS],
    record_with="corewatt sweep qos -o REC",
    method=(
        "As reported, by IOReport or on macOS 11 and 12. Otherwise estimated: CPU power is fitted, with no "
        "negative term, to each kind of core's active time weighted by f, f² and f³, and each sample's power "
        "is divided as the fit divides it. The interval spans the shares that fit nearly as well, under a "
        "broad prior."
    ),
    estimates={
        "energy_j, mean_power_mw": "The CPU energy and power of a kind of core",
        "share_pct": "Its share of all the CPU's energy",
    },
    charts={
        "shares": "Each kind of core's share of CPU energy",
        "power": "Each kind's power against time",
    },
)
def cluster_power(
    *inputs: Inputs,
    estimate: Annotated[bool, "Estimate even where cluster power is reported."] = False,
    **shared: Unpack[Shared],
) -> Result:
    """CPU energy and its share for each kind of core, as reported or else estimated."""
    data = Dataset.of(inputs)
    data, unsound = with_cpu_power(data)
    if not data:
        return Result.without_estimates(unsound)
    parts = [each.sound_samples for each in data]
    split = split_power(data, parts, estimate)
    if isinstance(split, Notice):
        return Result.without_estimates([split, *unsound])
    samples = pd.concat(parts, ignore_index=True)
    known = np.isfinite(split.power_mw.sum(axis=(1, 2)))
    elapsed_s = samples.elapsed_s.to_numpy(dtype=float)[known]
    energy_j = integrated(split.power_mw[known], elapsed_s[:, None, None]).sum(axis=0)
    source = "estimated" if split.estimated else "reported"

    def estimates(bounds_j: Floats) -> dict[str, Estimate]:
        scales = {
            "energy_j": (1, "J"),
            "share_pct": (100 / energy_j[:, 1].sum(), "%"),
            "mean_power_mw": (1000 / elapsed_s.sum(), "mW"),
        }
        low, high = (bounds_j.min(), bounds_j.max()) if split.estimated else (np.nan, np.nan)
        return {
            name: Estimate.between(bounds_j[1] * by, low * by, high * by, unit)
            for name, (by, unit) in scales.items()
        }

    details = {"source": source, "windows_left_out": int((~known).sum())}
    groups = [
        GroupResult(kind, known.sum(), split.r2, estimates(bounds_j), details=dict(details))
        for kind, bounds_j in zip(split.kinds, energy_j, strict=True)
    ]
    shares = [group.estimates["share_pct"] for group in groups]
    for group in groups:
        group.warnings = [*split.warnings, *inseparable(shares), *unsound]
    table = pd.DataFrame(
        {
            "kind": split.kinds,
            "source": source,
            "energy_j": energy_j[:, 1],
            "share_pct": [each.value for each in shares],
            "low_pct": [each.low for each in shares],
            "high_pct": [each.high for each in shares],
        }
    )
    said = [
        f"{kind} cores {share.value:.1f}%"
        + ("" if share.low is None else f" (plausibly {share.low:.1f} to {share.high:.1f})")
        for kind, share in zip(split.kinds, shares, strict=True)
    ]
    more = [f"Of {number(energy_j[:, 1].sum())} J of CPU energy, as {source}: {', '.join(said)}."]
    left_out = samples[~known]
    if (
        left_out_j := np.nansum(integrated(left_out.cpu_power_mw.to_numpy(), left_out.elapsed_s.to_numpy()))
    ) > 0:
        more.append(
            f"The CPU took {number(left_out_j, 3)} J more in {counted(len(left_out), 'sample')} that "
            "cannot be divided, because some core's figures are missing or wrong."
        )
    top = max(groups, key=lambda group: group.estimates["share_pct"].value)
    about = "an estimated " if split.estimated else ""
    share = percent(top.estimates["share_pct"].value / 100)
    mean_mw = top.estimates["mean_power_mw"].value
    answers = [
        Finding(
            f"The {top.group} cores took {about}{share} of the CPU's energy.", "shares", more, topic="share"
        ),
        Finding(f"The {top.group} cores drew {about}{watts(mean_mw)} on average.", "power"),
    ]
    if inseparable(shares):
        answers = [
            Finding(
                "This data can divide the CPU's energy between kinds of core only roughly.", "shares", more
            )
        ]
    charts = row_chart(
        "shares",
        "CPU energy by kind of core",
        "Share of CPU energy (%)",
        [(f"{kind} cores", f"{kind} cores", each) for kind, each in zip(split.kinds, shares, strict=True)],
        form="bars",
        colours={f"{kind} cores": style.kind_colour(kind) for kind in split.kinds},
    )
    notes = [pooled_note(len(data)), "Whiskers span the plausible shares." if split.estimated else ""]
    if any(notes):
        charts = [replace(chart, caption=" ".join(filter(None, notes))) for chart in charts]
    charts.append(
        _power_chart(
            split,
            samples,
            "CPU power by kind of core" + (", estimated" if split.estimated else ""),
            len(data) > 1,
        )
    )
    return Result(groups, table, charts, answers)


def _power_chart(split: Split, samples: pd.DataFrame, title: str, pooled: bool) -> Chart:
    if pooled:
        samples = samples.assign(start_s=samples.elapsed_s.cumsum() - samples.elapsed_s, segment=0)
    bins = Bins(samples, "Recorded time, inputs end to end" if pooled else "Time")
    power = bins.thin(pd.DataFrame(split.power_mw[:, :, 1], columns=split.kinds))
    traces = [
        Trace(f"{kind} cores", style.kind_colour(kind), power.mean[kind] / 1000) for kind in split.kinds
    ]
    mark = TimePanels([StackPanel("power", "CPU power (W)", traces[::-1])], bins)
    return mark.chart("power", title, bins.table(("{}_mw", power)))
