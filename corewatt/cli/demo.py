"""`corewatt demo`: the `quick` plan, from loads to a report."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from corewatt.analysis.text import number
from corewatt.cli import console, options, progress, report

if TYPE_CHECKING:
    from corewatt.analysis.report.contents import Contents

_SIMULATED_SOURCE = "simulate:m4-pro"


@click.command(
    "demo", epilog=options.examples("corewatt demo", "corewatt demo --source simulate:m1 -o m1-demo")
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="corewatt-demo",
    show_default=True,
    metavar="DIR",
    help="The folder for the recording and its report.",
)
@options.machine
@options.show_all
@options.force
def command(
    output: Path,
    source: str | None,
    powermetrics: Path | None,
    sudo: bool,
    seed: int | None,
    show_all: bool,
    force: bool,
) -> None:
    """Run one to all threads, fit frequency against residency, and write a report.

    On an Apple silicon Mac this measures the machine, which takes about a minute and asks for sudo.
    Elsewhere it simulates an M4 Pro.
    """
    report.spare_the_cpu()
    from corewatt.collector.experiments.plans.plan import load_plan
    from corewatt.collector.experiments.plans.sweep import run_sweep
    from corewatt.collector.ingest.inputs import open_recording
    from corewatt.collector.sources import choose
    from corewatt.collector.store.outputs import check_folder

    check_folder(output, "report", force)
    if not (source or powermetrics) and (reason := choose.why_not_recordable()):
        console.note(f"The demo is simulated, because {reason}.")
        source = _SIMULATED_SOURCE
    machine = choose.choose_machine(source, powermetrics=powermetrics, sudo=sudo, seed=seed)
    if not machine.simulated:
        console.note("Recording for about a minute. Leave the machine alone until it is done.")
    path = output / "quick.cw"
    with progress.shown() as show:
        run_sweep(
            load_plan("quick"),
            path,
            machine,
            seed=seed,
            force=force,
            progress=None if machine.simulated else show,
        )
    recording = open_recording(path)
    # The demo prints this fit.
    contents = report.write([recording], output, force=force, also_drawn=["frequency-fit"])
    report.announce(contents, output, show_all, [*_fits(contents), f"Recording: {path}"])


def _fits(contents: "Contents") -> Iterator[str]:
    for section in contents.sections:
        fitted = (
            group for group in section.result.results if section.result.analysis == "frequency" and group.fit
        )
        for group in fitted:
            terms = ", ".join(
                f"{name} {number(estimate.value)} {estimate.unit}"
                for name, estimate in group.estimates.items()
            )
            yield f"Fit for {group.group} cores: {terms}"
