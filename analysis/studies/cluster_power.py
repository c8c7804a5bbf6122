"""Each kind of core's share of CPU energy."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corewatt.analysis.core import amounts, needs
from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.definition import Analysis
from corewatt.analysis.core.result import Estimate, GroupResult, Result, number
from corewatt.analysis.data.energy import joules
from corewatt.analysis.data.inputs import Inputs, Where, open_inputs
from corewatt.analysis.data.samples import read_samples, with_cpu_power
from corewatt.analysis.data.split import Split, inseparable, split_power
from corewatt.analysis.figures import style, time_panels
from corewatt.analysis.figures.bins import Bins
from corewatt.analysis.figures.grouped_bars import bar_chart
from corewatt.analysis.figures.words import pooled_note
from corewatt.analysis.stats.fitting import Floats
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


ANALYSIS = Analysis(
    "cluster-power",
    "Energy of each kind of core",
    needs=[needs.CPU_POWER, needs.CORE_RESIDENCY],
    record_with="corewatt sweep qos -o REC",
    method=(
        "As reported, by IOReport or on macOS 11 and 12. Otherwise estimated: CPU power is fitted, with no "
        "negative term, to each kind of core's active time weighted by f, f² and f³, and each sample's power "
        "is divided as the fit divides it. The interval spans the shares that fit nearly as well, under a "
        "broad prior."
    ),
    options={"estimate": "Estimate even where cluster power is reported."},
)


def cluster_power(*inputs: Inputs, estimate: bool = False, where: Where = None, pool: bool = False) -> Result:
    """CPU energy and its share for each kind of core, as reported or else estimated."""
    return ANALYSIS.run(_compute, open_inputs(inputs, where), pool, estimate)


def _compute(recordings: list[Recording], estimate: bool) -> Result:
    recordings, unsound = with_cpu_power(recordings)
    if not recordings:
        return Result([GroupResult("all", warnings=unsound)])
    parts = [read_samples(each) for each in recordings]
    split = split_power(recordings, parts, estimate)
    if isinstance(split, Notice):
        return Result([GroupResult("all", warnings=[split, *unsound])])
    samples = pd.concat(parts, ignore_index=True)
    known = np.isfinite(split.power_mw.sum(axis=(1, 2)))
    elapsed_s = samples.elapsed_s.to_numpy(dtype=float)[known]
    energy_j = joules(split.power_mw[known], elapsed_s[:, None, None]).sum(axis=0)
    source = "estimated" if split.estimated else "reported"

    def estimates(bounds_j: Floats) -> dict[str, Estimate]:
        scales = {
            "energy_j": (1, "J"),
            "share_pct": (100 / energy_j[:, 1].sum(), "%"),
            "mean_power_mw": (1000 / elapsed_s.sum(), "mW"),
        }
        low, high = (bounds_j.min(), bounds_j.max()) if split.estimated else (np.nan, np.nan)
        return {
            name: Estimate(bounds_j[1] * by, low * by, high * by, unit) for name, (by, unit) in scales.items()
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
    findings = [f"Of {number(energy_j[:, 1].sum())} J of CPU energy, as {source}: {', '.join(said)}."]
    left_out = samples[~known]
    if (left_out_j := np.nansum(joules(left_out.cpu_power_mw.to_numpy(), left_out.elapsed_s.to_numpy()))) > 0:
        findings.append(
            f"The CPU took {number(left_out_j, 3)} J more in {counted(len(left_out), 'sample')} that "
            "cannot be divided, because some core's figures are missing or wrong."
        )
    top = max(groups, key=lambda group: group.estimates["share_pct"].value)
    about = "an estimated " if split.estimated else ""
    share = amounts.percent(top.estimates["share_pct"].value / 100)
    mean_mw = top.estimates["mean_power_mw"].value
    titles = [
        f"The {top.group} cores took {about}{share} of the CPU's energy",
        f"The {top.group} cores drew {about}{amounts.watts(mean_mw)} on average",
    ]
    if inseparable(shares):
        titles = [f"CPU {each} by kind of core, roughly estimated" for each in ("energy", "power")]
    charts = bar_chart(
        "shares",
        titles[0],
        "Share of CPU energy (%)",
        [(f"{kind} cores", f"{kind} cores", each) for kind, each in zip(split.kinds, shares, strict=True)],
        colours={f"{kind} cores": style.kind_colour(kind) for kind in split.kinds},
    )
    notes = [pooled_note(len(recordings)), "Whiskers span the plausible shares." if split.estimated else ""]
    if any(notes):
        charts = [replace(chart, caption=" ".join(filter(None, notes))) for chart in charts]
    charts.append(_power_chart(split, samples, titles[1], len(recordings) > 1))
    return Result(groups, table, charts, findings)


def _power_chart(split: Split, samples: pd.DataFrame, title: str, pooled: bool) -> Chart:
    if pooled:
        samples = samples.assign(start_s=samples.elapsed_s.cumsum() - samples.elapsed_s, segment=0)
    bins = Bins(samples, "Recorded time, inputs end to end" if pooled else "Time")
    power = bins.thin(pd.DataFrame(split.power_mw[:, :, 1], columns=split.kinds))
    layers_w = power.mean.iloc[:, ::-1] / 1000
    looks = {kind: (f"{kind} cores", style.kind_colour(kind)) for kind in split.kinds}

    def draw(ax: "Axes") -> None:
        time_panels.stack(ax, bins, layers_w, looks)
        time_panels.from_zero(ax, layers_w.sum(axis=1).max(), "CPU power (W)")
        time_panels.name_at_right(ax, time_panels.middles(layers_w), looks)

    return time_panels.panelled_chart(
        "power", title, bins.table(("{}_mw", power)), [time_panels.Panel(draw)], bins
    )
