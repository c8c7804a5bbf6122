"""`corewatt predict`: what the simulator's model expects of some loads."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from corewatt.cli import completion, console, options
from corewatt.collector.model.wording import CREDIT
from corewatt.collector.sources.simulator import chip_names

if TYPE_CHECKING:
    from corewatt.collector.sources.simulator.prediction import Prediction

SCHEMA_VERSION = 1


@click.command(
    "predict",
    epilog=options.examples(
        "corewatt predict --chip m4-pro float:threads=12,loops=5e8",
        "corewatt predict --chip m4-pro neon:qos=background,loops=1e9 float:threads=11,loops=3e9",
    ),
)
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True, shell_complete=completion.kernels)
@click.option(
    "--chip",
    "chip_name",
    metavar="CHIP",
    default="m4-pro",
    show_default=True,
    shell_complete=completion.chips,
    help=f"The chip to model: {', '.join(chip_names())}.",
)
@click.option(
    "--power-mode",
    type=click.Choice(["low", "automatic", "high"], case_sensitive=False),
    default="automatic",
    show_default=True,
    help="The Mac's power mode, as in System Settings.",
)
@options.as_json
def command(specs: tuple[str, ...], chip_name: str, power_mode: str, as_json: bool) -> None:
    """Model where loads that start together would run, how fast, and at what cost.

    Nothing runs and nothing is measured. Each figure behind the answer is listed as published or assumed.
    `corewatt load --help` explains a SPEC.
    """
    from corewatt.collector.loads.spec import parse_spec
    from corewatt.collector.sources.simulator.chip import load_chip
    from corewatt.collector.sources.simulator.prediction import predict

    chip = load_chip(chip_name)
    found = predict(chip, [parse_spec(text) for text in specs], power_mode)
    if as_json:
        heading = {"schema_version": SCHEMA_VERSION, "simulated": True, "chip": chip.name}
        console.print_json({**heading, "power_mode": power_mode, "credit": CREDIT, **asdict(found)})
        console.note(console.SIMULATED)
        return
    console.say(f"Prediction for {chip.title}, {power_mode} power mode\n{console.SIMULATED}\n")
    _print_outcome(found)
    console.say()
    console.print_table(
        ["input", "value", "basis"],
        [(each.name, f"{each.value:g}", each.basis) for each in sorted(found.figures, key=lambda f: f.basis)],
    )
    console.say(f"\nPublished: printed by powermetrics, or given by or worked out from\n{CREDIT}.")


def _print_outcome(found: "Prediction") -> None:
    def placement(threads: float, mhz: float | None) -> str:
        return f"{round(threads, 2):g} at {mhz:.0f} MHz" if mhz else "none"

    console.print_table(
        ["load", "threads on P", "on E", "waiting", "time, s", "work"],
        [
            (
                load.spec,
                placement(load.p_threads, load.p_mhz),
                placement(load.e_threads, load.e_mhz),
                f"{round(load.waiting_threads, 2):g}",
                f"{load.seconds:.2f}",
                f"{load.loops:.3g} loops" if load.bytes is None else f"{load.bytes / 1e9:.4g} GB",
            )
            for load in found.loads
        ],
    )
    console.say()
    console.print_table(
        ["cluster", "most busy cores", "MHz while busy", "net energy, J"],
        [
            (
                each.cluster,
                each.most_busy_cores,
                each.freq_mhz and round(each.freq_mhz),
                f"{each.energy_j:.2f}",
            )
            for each in found.clusters
        ],
    )
    on_gpu = f", of which the GPU takes {found.gpu_energy_j:.2f} J" if found.gpu_energy_j else ""
    console.say(
        f"\nTime:   {found.seconds:.2f} s"
        f"\nPower:  {found.mean_power_mw:.0f} mW on average, {found.peak_power_mw:.0f} mW at most"
        f"\nEnergy: {found.energy_j:.2f} J, or {found.net_energy_j:.2f} J net of idle{on_gpu}"
    )
