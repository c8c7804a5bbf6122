"""`corewatt info`: what a recording or log holds, and how sound it is."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.cli import console, options

if TYPE_CHECKING:
    from corewatt.analysis.dataset.dataset import Input

SCHEMA_VERSION = 1


@click.command(
    "info", epilog=options.examples("corewatt info run.cw", "corewatt info powermetrics.txt --json")
)
@options.inputs
@options.columns
@options.as_json
def command(inputs: tuple[Path, ...], columns: str | None, as_json: bool) -> None:
    """Describe recordings, raw logs or folders of either, and their data quality."""
    from corewatt.analysis.dataset.dataset import Dataset
    from corewatt.analysis.inputs.opening import open_all
    from corewatt.collector.ingest.inputs import left_out_of

    described: list[dict[str, Any]] = []
    recordings = open_all(inputs, columns=columns)
    for opened in recordings:
        # One at a time, so that its tables can be let go.
        recording = Dataset([opened])[0]
        facts = _facts(recording)
        if not as_json:
            console.say(("\n" if described else "") + "\n".join(_lines(recording, facts)))
        described.append(facts)
    left_out = left_out_of(recordings)
    console.warn(left_out)
    if as_json:
        console.print_json(
            {"schema_version": SCHEMA_VERSION, "inputs": described, "left_out": list(map(asdict, left_out))}
        )


def _facts(recording: "Input") -> dict[str, Any]:
    """The keys of recording.json, and what the samples add up to. A window is a sample's measured length."""
    from corewatt.analysis.dataset.energy import total
    from corewatt.analysis.dataset.samples import timed_columns
    from corewatt.collector.model.schema import SCHEMAS

    samples = recording.read("samples", ["segment", "elapsed_s", "time"])
    elapsed, times = samples.elapsed_s.dropna(), samples.time.dropna()
    lengths_s, rails = timed_columns(recording, [])["elapsed_s"], {}
    for rail, power_mw in recording.power.rails.items():
        summed = total(power_mw, lengths_s)
        rails[rail.name] = {"energy_j": summed.energy_j, "mean_mw": summed.mean_mw, "samples": summed.samples}
    return {
        "path": str(recording.path),
        **recording.manifest.to_dict(),
        "start_time": times.iloc[0].isoformat() if len(times) else None,
        "sampled_s": float(elapsed.sum()),
        "median_window_s": float(elapsed.median()) if len(elapsed) else None,
        "segments": samples.segment.nunique(),
        "rows": {table: recording.count(table) for table in SCHEMAS},
        "power": rails,
    }


def _lines(recording: "Input", facts: dict[str, Any]) -> list[str]:
    from corewatt.analysis.dataset.power import RAILS

    summary = recording.summary()
    rows = [(key, summary[key]) for key in ("Machine", "Source", "Status", "Samples")]
    if facts["start_time"]:
        rows.append(("Start", facts["start_time"][:19].replace("T", " ") + " UTC"))
    if facts["median_window_s"]:
        gaps = f"; {facts['segments']:,} segments, {facts['sampled_s']:,.1f} s sampled"
        median = f"median {facts['median_window_s'] * 1000:,.1f} ms"
        rows.append(("Interval", median + gaps if facts["segments"] > 1 else median))
    clusters = [
        f"{each.name}: tier {each.tier}, {len(each.cpus)} cores"
        + (f", {min(each.steps_mhz):g} to {max(each.steps_mhz):g} MHz" if each.steps_mhz else "")
        for each in recording.topology
    ]
    rows += _listed("Clusters", clusters or ["none reported"])
    rails = [
        f"{RAILS[rail].title}: mean {each['mean_mw']:,.0f} mW, {each['energy_j']:,.3f} J"
        + (f" (in {each['samples']:,} of the samples)" if each["samples"] < facts["rows"]["samples"] else "")
        for rail, each in facts["power"].items()
    ]
    problem = recording.power.problem
    if problem and problem.code == "zero-power":
        rails.append("CPU: withheld as unsound (see the warning zero-power)")
    elif problem and problem.code == "bursty-power":
        rails.append("These totals are good only to one burst (see the warning bursty-power)")
    rows += _listed("Power", rails or ["none reported"])
    rows.append(
        ("Rows", ", ".join(f"{name} {count:,}" for name, count in facts["rows"].items() if count) or "none")
    )
    rows.append(("Passed over", "; ".join(recording.manifest.passed_over) or "nothing"))
    rows += _listed("Warnings", [f"{each.code}: {each.message}" for each in recording.warnings] or ["none"])
    return [str(recording.path), *(_wrapped(key, value) for key, value in rows)]


def _listed(key: str, values: list[str]) -> list[tuple[str, str]]:
    return [(key if index == 0 else "", value) for index, value in enumerate(values)]


def _wrapped(key: str, value: str) -> str:
    import shutil
    import sys
    import textwrap

    lead = f"  {key:<13}"
    if not sys.stdout.isatty():
        return lead + value
    width = max(shutil.get_terminal_size().columns, 40)
    return textwrap.fill(value, width, initial_indent=lead, subsequent_indent=" " * (len(lead) + 2))
