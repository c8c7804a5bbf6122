"""`corewatt sweep`: record a plan, or list, print or preview one."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from corewatt.cli import completion, console, options, progress, recorded
from corewatt.collector.model.errors import CorewattError, UsageError

if TYPE_CHECKING:
    from corewatt.collector.experiments.plans.sweep import Sweep


@click.command(
    "sweep",
    epilog=options.examples(
        "corewatt sweep quick -o quick.cw",
        "corewatt sweep full --dry-run",
        "corewatt sweep threads --print > mine.toml",
        "corewatt sweep ./mine.c -o mine.cw",
        "corewatt sweep mine.toml -o mine.cw --resume",
    ),
)
@click.argument("plan_name", metavar="PLAN", required=False, shell_complete=completion.plans)
@click.option("-o", "--output", type=options.PATH, metavar="REC", help="The recording to make, a folder.")
@click.option("--list", "list_plans", is_flag=True, help="List the built-in plans.")
@click.option("--print", "print_plan", is_flag=True, help="Print the plan's TOML, to copy and edit.")
@click.option("--dry-run", is_flag=True, help="List the runs and the time they take, and run nothing.")
@click.option(
    "--resume", is_flag=True, help="Continue the interrupted sweep in REC, with its seed and interval."
)
@click.option(
    "--change-power-mode",
    is_flag=True,
    help="Also run included plans that switch the Mac's power mode, as `full` has. It is restored "
    "afterwards.",
)
@options.interval
@options.machine
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the recording's path, status, counts of rows and warnings as JSON, or else what --list, "
    "--print or --dry-run gives. All else goes to standard error.",
)
@options.force
def command(
    plan_name: str | None,
    output: Path | None,
    list_plans: bool,
    print_plan: bool,
    dry_run: bool,
    resume: bool,
    change_power_mode: bool,
    interval_s: float,
    source: str | None,
    powermetrics: Path | None,
    sudo: bool,
    seed: int | None,
    as_json: bool,
    force: bool,
) -> None:
    """Record a whole experiment. PLAN is a built-in name, a TOML file, or a kernel's file.

    A kernel's file is run on each number of threads. --seed overrides the plan's own seed. After Ctrl-C the
    finished trials are kept, and --resume goes on from there.
    """
    from corewatt.collector.experiments.plans import builtin_names
    from corewatt.collector.experiments.plans.plan import load_plan

    if list_plans:
        _list_plans({name: load_plan(name).description for name in builtin_names()}, as_json)
        return
    if plan_name is None:
        raise UsageError(f"Name a PLAN: a TOML file, or one of {', '.join(builtin_names())}.")
    plan = load_plan(plan_name)
    if print_plan:
        if as_json:
            _print_json(plan=plan.name, toml=plan.main.text)
        else:
            console.say("\n".join(plan.main.text.splitlines()))
        return
    if output is None and (resume or not dry_run):
        raise UsageError(f"Name the recording with -o, as in: corewatt sweep {plan_name} -o {plan.name}.cw")
    if resume and force:
        raise UsageError("--resume continues a recording and --force replaces it. Give only one.")

    from corewatt.collector.experiments.plans.sweep import prepare_sweep
    from corewatt.collector.sources.choose import choose_machine

    sweep = prepare_sweep(
        plan,
        choose_machine(source, powermetrics=powermetrics, sudo=sudo, seed=seed),
        interval_s=interval_s,
        seed=seed,
        change_power_mode=change_power_mode,
        resume=output if resume else None,
    )
    if sweep.plan.fingerprint != plan.fingerprint:
        console.note(
            f"{output} was begun with another version of the plan {plan.name}, and goes on with that one. "
            "To run the present version, record under another name."
        )
    if output is not None and not dry_run:
        _record(sweep, output, force, as_json)
    elif as_json:
        _steps_as_json(sweep)
    else:
        _list_steps(sweep)


def _print_json(**keys: object) -> None:
    console.print_json({"schema_version": recorded.SCHEMA_VERSION, **keys})


def _list_plans(descriptions: dict[str, str], as_json: bool) -> None:
    if as_json:
        _print_json(plans=[{"name": name, "description": text} for name, text in descriptions.items()])
    else:
        console.print_table(["plan", "records"], descriptions.items())


def _summary(sweep: "Sweep") -> str:
    from corewatt.collector.experiments.plans.trials import core_counts

    trials = [step.trial for step in sweep.steps if step.role == "load"]
    cores = core_counts(sweep.machine.cores_by_tier())
    unknown = any(step.seconds is None for step in sweep.steps)
    waits = any(trial.section.settings.wait for trial in trials) and sweep.machine.source != "none"
    modes = dict.fromkeys(trial.power_mode for trial in trials if trial.power_mode)
    lines = [
        f"Plan {sweep.plan.name}, seed {sweep.seed}, on {cores['fast']} fast and {cores['slow']} slow cores.",
        f"Trials to run: {len(trials):,}"
        + ("." if sweep.finished is None else f" ({sweep.finished:,} already finished)."),
        f"Time: {'at least' if unknown else 'about'} {progress.clock_time(sweep.expected_s)} at an M4's speed"
        + (", plus any waiting for quiet." if waits else "."),
    ]
    if modes:
        lines.append(f"It switches the power mode ({', '.join(modes)}), and restores it.")
    return "\n".join([*lines, console.SIMULATED] if sweep.machine.simulated else lines)


def _list_steps(sweep: "Sweep") -> None:
    # Not print_table, which lays out every row before it prints one: a plan may have 100,000.
    width = max([len("experiment"), *(len(step.trial.experiment) for step in sweep.steps)])
    line = f"{{:>6}}  {{:<{width}}}  {{:>6}}  {{:<6}}  {{:>7}}  {{}}".format
    lines = [line("step", "experiment", "repeat", "role", "seconds", "what")]
    for number, step in enumerate(sweep.steps, 1):
        trial, seconds = step.trial, "?" if step.seconds is None else f"{step.seconds:.1f}"
        what = step.description + (f" [{trial.power_mode} power]" if trial.power_mode else "")
        lines.append(line(number, trial.experiment, trial.repeat, step.role, seconds, what))
    console.say("\n".join([*lines, "", _summary(sweep)]))
    console.warn_once(sweep.notices)


def _steps_as_json(sweep: "Sweep") -> None:
    steps = [
        {
            "experiment": step.trial.experiment,
            "repeat": step.trial.repeat,
            "role": step.role,
            "seconds": step.seconds,
            "what": step.description,
            "power_mode": step.trial.power_mode,
        }
        for step in sweep.steps
    ]
    _print_json(
        plan=sweep.plan.name,
        seed=sweep.seed,
        source=sweep.machine.source,
        simulated=sweep.machine.simulated,
        finished_trials=sweep.finished or 0,
        expected_s=sweep.expected_s,
        steps=steps,
        warnings=list(map(asdict, sweep.notices)),
    )
    console.note(_summary(sweep))
    console.warn_once(sweep.notices)


def _record(sweep: "Sweep", output: Path, force: bool, as_json: bool) -> None:
    from corewatt.collector.experiments.plans.sweep import holds_sweep
    from corewatt.collector.store import outputs

    if sweep.finished is None:
        if not force and holds_sweep(output):
            raise CorewattError(
                f"{output} already exists. Choose another name, add --resume to continue its sweep, "
                "or add --force to replace it."
            )
        outputs.check_recording(output, force)
    console.note(_summary(sweep) if sweep.steps else "Every trial was already finished.")
    console.warn_once(sweep.notices)
    with recorded.described(output, as_json) as added, progress.shown() as show:
        added.update(plan=sweep.plan.name, seed=sweep.seed)
        try:
            manifest = sweep.run(output, force=force, progress=show)
        except (KeyboardInterrupt, CorewattError) as error:
            if not show.began:
                raise
            cause = str(error) if isinstance(error, CorewattError) else "Interrupted."
            raise CorewattError(
                f"{cause} The finished trials are in {output}. To go on, run the same command with --resume"
                f"{' in place of --force' if force else ''}."
            ) from None
    console.warn_once(notice for notice in manifest.warnings if notice not in sweep.notices)
    (console.note if as_json else console.say)(
        f"Recorded {output}. Next: corewatt report {shlex.quote(str(output))} -o report"
    )
    if any(spec.kernel == "command" for step in sweep.steps for spec in step.trial.specs):
        _require_a_success(output)


def _require_a_success(output: Path) -> None:
    """A command that failed every time was not measured."""
    from corewatt.collector.ingest.inputs import open_recording

    runs = open_recording(output).runs
    ended = runs[(runs.role == "load") & runs.exit_code.notna()]
    for label, statuses in ended.groupby(ended.label.fillna(ended.spec)).exit_code:
        if statuses.all():
            raise CorewattError(
                f"Every run of `{label}` failed, the last with status {statuses.iloc[-1]:.0f}. "
                "output=show shows its output."
            )
