"""`corewatt info`: what a recording or log holds, and how sound it is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.commands import console, options

if TYPE_CHECKING:
    from corewatt.collector.store.recording import Recording

SCHEMA_VERSION = 1
_RAILS = {
    "cpu": "CPU",
    "gpu": "GPU",
    "ane": "ANE",
    "combined": "combined",
    "package": "package",
    "dram": "DRAM",
}


@click.command(
    "info", epilog=options.examples("corewatt info run.cw", "corewatt info powermetrics.txt --json")
)
@options.inputs
@options.as_json
def command(inputs: tuple[Path, ...], as_json: bool) -> None:
    """Describe recordings, folders of recordings or raw logs, and their data quality."""
    from corewatt.collector.store.inputs import open_all

    described: list[dict[str, Any]] = []
    for path in inputs:
        for recording in open_all(path):
            facts = _facts(recording)
            if not as_json:
                console.say(("\n" if described else "") + "\n".join(_lines(recording, facts)))
            described.append(facts)
    if as_json:
        console.print_json({"schema_version": SCHEMA_VERSION, "inputs": described})


def _facts(recording: "Recording") -> dict[str, Any]:
    from corewatt.collector.store.schema import SCHEMAS

    columns = ["segment", "elapsed_s", "time", *(f"{rail}_power_mw" for rail in _RAILS)]
    samples = recording.read("samples", columns)
    elapsed, times = samples.elapsed_s.dropna(), samples.time.dropna()
    rails = {}
    for rail in _RAILS:
        energy_mj = (samples[f"{rail}_power_mw"] * samples.elapsed_s).dropna()
        if len(energy_mj):
            mean_mw = energy_mj.sum() / elapsed[energy_mj.index].sum()
            rails[rail] = {"energy_j": energy_mj.sum() / 1000, "mean_mw": mean_mw, "samples": len(energy_mj)}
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


def _lines(recording: "Recording", facts: dict[str, Any]) -> list[str]:
    summary = recording.summary()
    rows = [(key, summary[key]) for key in ("Machine", "Source", "Status", "Samples")]
    if facts["start_time"]:
        rows.append(("Start", facts["start_time"][:19].replace("T", " ") + " UTC"))
    if facts["median_window_s"]:
        gaps = f"; {facts['segments']:,} segments, {facts['sampled_s']:,.1f} s sampled"
        rows.append(
            ("Window", f"median {facts['median_window_s'] * 1000:,.1f} ms{gaps * (facts['segments'] > 1)}")
        )
    clusters = [
        f"{each.name}: tier {each.tier}, {len(each.cpus)} cores"
        + (f", {min(each.steps_mhz):g} to {max(each.steps_mhz):g} MHz" if each.steps_mhz else "")
        for each in recording.topology
    ]
    rows += _listed("Clusters", clusters or ["none reported"])
    rails = [
        f"{_RAILS[rail]}: mean {each['mean_mw']:,.0f} mW, {each['energy_j']:,.3f} J"
        + (f" (in {each['samples']:,} of the samples)" if each["samples"] < facts["rows"]["samples"] else "")
        for rail, each in facts["power"].items()
    ]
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
