"""`corewatt doctor`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.cli import console, options
from corewatt.collector.model.errors import CorewattError, UsageError

if TYPE_CHECKING:
    from corewatt.collector.sources.machine import Machine

_SELF_TEST_FILE = Path("corewatt-self-test.json")


@click.command(
    "doctor",
    epilog=options.examples("corewatt doctor", "corewatt doctor --sudoers", "corewatt doctor --self-test"),
)
@click.option(
    "--sudoers",
    is_flag=True,
    help="Print a sudoers rule that lets you record without a password, at the interval -i.",
)
@click.option(
    "--self-test",
    is_flag=True,
    help="On a Mac, test powermetrics against IOReport, and write a file for a bug report.",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help=f"The file that --self-test writes.  [default: {_SELF_TEST_FILE}]",
)
@options.interval
@options.machine
@options.as_json
@options.force
def command(
    sudoers: bool,
    self_test: bool,
    output: Path | None,
    interval_s: float,
    as_json: bool,
    force: bool,
    **source: Any,
) -> None:
    """Say what works on this machine, and how to fix what does not."""
    from corewatt.collector.sources.choose import choose_machine

    if sudoers and self_test:
        raise UsageError("--sudoers and --self-test are separate jobs. Give one of them.")
    if output and not self_test:
        raise UsageError("-o names the file that --self-test writes. Add --self-test, or leave -o out.")
    if sudoers:
        _print_rule(source["powermetrics"], interval_s, as_json)
    elif self_test:
        _self_test(choose_machine(**source), output or _SELF_TEST_FILE, force, as_json)
    else:
        _print_checks(choose_machine(**source), interval_s, as_json)


def _print_rule(powermetrics: Path | None, interval_s: float, as_json: bool) -> None:
    from corewatt.collector.doctor.checks import sudoers_rule

    rule = sudoers_rule(powermetrics, interval_s)
    if as_json:
        console.print_json({"schema_version": 1, "rule": rule})
        return
    console.say(rule)
    console.note(
        "\nPaste that line into: sudo visudo -f /etc/sudoers.d/corewatt\n"
        f"It covers the interval {interval_s:g} s; for another, add -i and paste that line too. Keep the "
        "arguments: without them, powermetrics -o could overwrite any file as root."
    )


def _print_checks(machine: "Machine", interval_s: float, as_json: bool) -> None:
    from corewatt.collector.doctor.checks import run_checks

    checks = list(run_checks(machine, interval_s))
    if as_json:
        console.print_json({"schema_version": 1, "checks": [asdict(each) for each in checks]})
    else:
        console.print_table(("Check", "Status", "Detail"), [(c.name, c.status, c.detail) for c in checks])
    if failed := [each.name for each in checks if each.status == "failed"]:
        raise CorewattError(f"Recording will not work until this is fixed: {', '.join(failed)}.")


def _self_test(machine: "Machine", output: Path, force: bool, as_json: bool) -> None:
    from corewatt.collector.doctor.self_test import self_test
    from corewatt.collector.sources.powermetrics.machine import PowermetricsMachine
    from corewatt.collector.store import output_kinds, outputs

    if "ioreport" in machine.source:
        raise UsageError(
            "The self-test runs both powermetrics and IOReport, to compare them. Leave --source out."
        )
    if not isinstance(machine, PowermetricsMachine):
        raise CorewattError(
            f"The self-test examines powermetrics, and the source here is {machine.source}. Run it on a Mac."
        )
    if output.is_dir():
        raise CorewattError(f"{output} is a folder. Name a file, such as {output / _SELF_TEST_FILE}.")
    outputs.check_file(output, force, output_kinds.SELF_TEST)
    console.note("Testing powermetrics and IOReport for about 40 s. Leave the machine alone meanwhile.")
    report = self_test(machine)
    with outputs.new_file(output, force) as draft:
        draft.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    if output == outputs.STDOUT:
        return
    if as_json:
        console.print_json(report)
    else:
        shown = [each for each in report.items() if each[0] not in ("raw_sample", "clusters", "ioreport")]
        shown += [(f"ioreport: {key}", value) for key, value in report["ioreport"].items()]
        console.print_table(("Finding", "Value"), [(key, _words(value)) for key, value in shown])
    console.note(f"Attach {output} to a bug report. It names no process and no user.")


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_words(each)}" for key, each in value.items())
    if isinstance(value, list):
        return " ".join(map(_words, value)) or "none"
    return "unknown" if value is None else str(value)
