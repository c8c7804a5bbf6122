"""The public functions that import, sweep, measure and report, from a script or a notebook."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from corewatt.analysis.analyses.energy.study import By
from corewatt.analysis.analyses.measure import before, just_measured
from corewatt.analysis.analyses.measure.standing import standing
from corewatt.analysis.dataset.idle import Idle
from corewatt.analysis.dataset.selection import Selection, Where
from corewatt.analysis.gate.baseline import BaselineLike
from corewatt.analysis.gate.limits import FailIf
from corewatt.analysis.gate.outcome import GatedResult
from corewatt.analysis.inputs.opening import Inputs, flattened, open_inputs
from corewatt.analysis.inputs.sidecars import Sidecar
from corewatt.analysis.plot.chart import formats_among
from corewatt.analysis.report import PAGE, write_report
from corewatt.analysis.report.commands import Origin
from corewatt.collector.experiments.measure import record_measurement
from corewatt.collector.experiments.measure_commands import MAX_RUNS, candidates
from corewatt.collector.experiments.measure_counts import count_patterns
from corewatt.collector.experiments.plans.plan import load_plan
from corewatt.collector.experiments.plans.sweep import run_sweep
from corewatt.collector.ingest import importer
from corewatt.collector.ingest.inputs import PathLike, open_recording
from corewatt.collector.loads.spec import declared_run
from corewatt.collector.model.errors import UsageError
from corewatt.collector.model.paths import expanded
from corewatt.collector.model.schedule import Schedule
from corewatt.collector.model.table_files import ColumnChoice
from corewatt.collector.recorder.session import optional_path
from corewatt.collector.sources.choose import choose_machine
from corewatt.collector.store.outputs import protect_inputs
from corewatt.collector.store.recording import Recording
from corewatt.collector.system import interrupts


def import_log(
    log: PathLike,
    path: PathLike,
    *,
    run: str | None = None,
    columns: ColumnChoice = None,
    force: bool = False,
) -> Recording:
    """Store a log as a recording, and open it.

    `corewatt.open` reads a log too, but parses it each time. Import a large log once instead.

    Parameters
    ----------
    log
        A log of powermetrics (text or plist) or of macmon, or a table of power against time. It may be
        compressed with gzip or zstd.
    path
        The folder of the recording to make, such as `"run.cw"`.
    run
        What was running: a load, as in `"float:threads=4"`, or your own factors and counts of work, as in
        `"model=q4,tokens=512"`. Analyses can then group by those, and give the cost of each token.
    columns
        For a table of power whose header leaves a doubt, its columns and their units:
        `"time=t:ms,power=Load:W"`, or the same as a dict.
    force
        Replace an earlier recording at `path`. Nothing else is ever replaced.

    Returns
    -------
    Recording
        The new recording. Its `warnings` say what was wrong with the log.
    """
    folder = expanded(path)
    declared = None if run is None else declared_run(run)
    importer.import_log(expanded(log), folder, run=declared, columns=columns, force=force)
    return open_recording(folder)


def sweep(
    plan: PathLike,
    path: PathLike,
    *,
    source: str | None = None,
    interval_s: float = 0.1,
    seed: int | None = None,
    force: bool = False,
    resume: bool = False,
    change_power_mode: bool = False,
    askpass: PathLike | None = None,
) -> Recording:
    """Run a plan's loads while recording the machine, and open the recording.

    Parameters
    ----------
    plan
        The name of a built-in plan, such as `"quick"` or `"full"`, or the path of a TOML plan or of a
        kernel's source file. `corewatt sweep --list` names the built-in ones.
    path
        The folder of the recording to make, such as `"quick.cw"`.
    source
        Where the readings come from, such as `"powermetrics"` or `"ioreport"`. `"simulate:m4-pro"` makes
        simulated data on any machine, and `"none"` records only times. By default it is powermetrics on a
        Mac, and the kernel's counters on Linux.
    interval_s
        Seconds from one sample to the next.
    seed
        Fixes the shuffled order of the runs, and the simulator's noise.
    force
        Replace an earlier recording at `path`. Nothing else is ever replaced.
    resume
        Go on with the interrupted sweep at `path`.
    change_power_mode
        Also run the included plans that switch the Mac's power mode. They are otherwise skipped.
    askpass
        A program through which sudo asks for your password where there is no terminal, as in a notebook.

    Returns
    -------
    Recording
        The recording, to give to `corewatt.report` or to an analysis.
    """
    folder = expanded(path)
    run_sweep(
        load_plan(os.fspath(plan)),
        folder,
        choose_machine(source, seed=seed, askpass=expanded(askpass) if askpass else None),
        interval_s=interval_s,
        seed=seed,
        force=force,
        resume=resume,
        change_power_mode=change_power_mode,
    )
    return open_recording(folder)


def measure(
    *commands: str | Callable[[], object] | Sequence[str | Callable[[], object]],
    runs: int | None = None,
    min_runs: int | None = None,
    max_runs: int | None = None,
    max_time: float | str | None = None,
    precision: float | str | None = None,
    warmup: int = 1,
    names: Sequence[str] = (),
    prepare: str | Sequence[str] = (),
    cleanup: str | Sequence[str] = (),
    setup: str | None = None,
    teardown: str | None = None,
    input: PathLike | None = None,
    timeout: float | str | None = None,
    ignore_failure: bool = False,
    against: str | None = None,
    parameters: Mapping[str, object] | None = None,
    shell: bool = True,
    show_output: bool = False,
    counts: str | Sequence[str] | Mapping[str, str] = (),
    per: str | None = None,
    baseline: BaselineLike = None,
    fail_if: FailIf = None,
    path: PathLike | None = None,
    force: bool = False,
    source: str | None = None,
    interval_s: float = 0.1,
    seed: int | None = None,
    askpass: PathLike | None = None,
    powermetrics: PathLike | None = None,
    sudo: bool = False,
) -> GatedResult:
    """Run shell commands or functions in turn, and compare the time and energy of each with the first.

        corewatt.measure("make -j{jobs}", parameters={"jobs": [1, 4, 8]}, prepare="make clean")
        corewatt.measure(lambda: sorted(words), lambda: set(words), names=["sort", "set"])

    They take turns until each is shown to cost more than the first, less, or much the same. Energy is the
    whole machine's, so quit other programs.

    Parameters
    ----------
    *commands
        Shell commands, functions that take no arguments, or lists of those. A short one is repeated within
        each run, and the figures are for one call. On the simulator, each is a load such as
        `"float:loops=5e8"`.
    runs
        Make exactly this many runs of each, settled or not. It cannot go with the next four.
    min_runs
        The fewest runs of each. By default 5.
    max_runs
        The most runs of each. By default 30.
    max_time
        After the fewest runs, begin no round that would end later than this: seconds, or text such as
        `"10min"`. By default 3 minutes, but only once ten rounds are made.
    precision
        A difference, or a margin of error, that is too small to go on for: `0.02` or `"2%"`. By default 5%.
    warmup
        How many uncounted runs of each come first.
    names
        A name for each command, in order. Otherwise it is the command, with any secrets masked.
    prepare
        A shell command to run, unmeasured, before every run. A list gives one for each command.
    cleanup
        The same, after every run.
    setup
        A shell command to run once, first. A server that it starts with `&` lives until the end.
    teardown
        A shell command to run once, last, however measuring ends.
    input
        A file that is every run's standard input.
    timeout
        Stop a run that takes longer, and count it as failed: seconds, or text such as `"2min"`.
    ignore_failure
        Count the runs whose exit status is not 0. They are otherwise left out, with a warning.
    against
        The name of the command to compare the others with. By default the first.
    parameters
        For each name, a list of values or one value: `{"jobs": [1, 4, 8]}`. Each value takes the place of
        `{jobs}` in the commands, `names`, `prepare`, `cleanup` and `input`. Several names give every
        combination.
    shell
        If false, never use a shell. Otherwise a command with shell syntax runs in `/bin/sh`, whose start-up
        is counted.
    show_output
        Let the commands print.
    counts
        Regular expressions that read how much work a run did from what it prints:
        `{"tokens": "([0-9]+) tokens"}`, or texts of the form `"NAME=REGEX"`.
    per
        Also give the cost of one unit of this count or parameter. By default the only count.
    baseline
        An earlier result, its JSON file or its recording, to compare with. Commands are matched by name.
    fail_if
        A limit, or a list of them, such as `"energy_j>+5%"`. One fails only if the whole interval is past it.
    path
        Keep the recording in this folder. Otherwise it is deleted.
    force
        Replace an earlier recording at `path`. Nothing else is ever replaced.
    source
        Where the readings come from, such as `"powermetrics"` or `"ioreport"`. `"simulate:m4-pro"` makes
        simulated data on any machine, and `"none"` measures only time. By default it is powermetrics on a
        Mac, and the kernel's counters on Linux.
    interval_s
        Seconds from one sample to the next.
    seed
        Fixes the simulator's noise.
    askpass
        A program through which sudo asks for your password where there is no terminal, as in a notebook.
    powermetrics
        An executable to run in place of the system's powermetrics.
    sudo
        Run that executable through sudo.

    Returns
    -------
    Result
        A group for each command, with its time and energy and their 95% intervals. With `baseline` or
        `fail_if`, its `gate` has the outcome: `assert result.gate.ok, result.gate`.
    """
    works = [
        work
        for given in commands
        for work in ([given] if isinstance(given, str) or callable(given) else given)
    ]
    if not works or warmup < 0:
        raise UsageError("measure() needs at least one command, and warmup from 0 up.")
    schedule = Schedule.of(runs, min_runs, max_runs, max_time, precision)
    chosen = candidates(
        works,
        names=_listed(names),
        prepare=_listed(prepare),
        cleanup=_listed(cleanup),
        inputs=[os.fspath(expanded(input))] if input else [],
        parameters=[(name, _values(name, values)) for name, values in (parameters or {}).items()],
    )
    typed = (
        [f"{name}={each}" for name, each in counts.items()]
        if isinstance(counts, Mapping)
        else _listed(counts)
    )
    counted = list(count_patterns(typed))
    per = per or (counted[0] if len(counted) == 1 else None)
    machine = choose_machine(
        source, powermetrics=optional_path(powermetrics), sudo=sudo, seed=seed, askpass=optional_path(askpass)
    )
    gate = before.checked_gate(baseline, fail_if, per, machine, [each.name for each in chosen])
    earlier = baseline.path if isinstance(baseline, Recording) else baseline
    if (kept := optional_path(path)) and isinstance(earlier, str | os.PathLike):
        protect_inputs(kept, [Path(earlier)])
    with interrupts.passed_on(), tempfile.TemporaryDirectory(prefix="corewatt-") as scratch:
        folder = optional_path(path) or Path(scratch, "measurement")
        record_measurement(
            chosen,
            folder,
            machine,
            runs=schedule,
            judge=lambda so_far: standing(so_far(), schedule, per, gate),
            warmup=warmup,
            interval_s=interval_s,
            shell=shell,
            show_output=show_output,
            counts=typed,
            per=per,
            setup=setup,
            teardown=teardown,
            timeout=timeout,
            ignore_failure=ignore_failure,
            against=against,
            force=force,
            temporary=path is None,
        )
        return just_measured(folder, per, gate)[0]


def _values(name: str, given: object) -> list[str]:
    """A parameter's values. A text or a number is one value."""
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # One more than the limit, so that an endless iterator is refused with the rest.
    if not (texts := list(map(str, islice(values, MAX_RUNS + 1)))):
        raise UsageError(f"The parameter {name} has no values. Give it a list, such as [1, 4, 8].")
    return texts


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def report(
    inputs: Inputs,
    path: PathLike,
    *,
    by: By = None,
    against: str | float | None = None,
    match: By = None,
    per: str | None = None,
    idle: Idle | None = None,
    rail: str | None = None,
    energy: str | None = None,
    where: Where = None,
    sidecar: Sidecar = None,
    columns: ColumnChoice = None,
    formats: Sequence[str] = ("svg", "png"),
    size: Literal["blog", "column"] = "blog",
    title: str | None = None,
    pool: bool = False,
    all_figures: bool = False,
    force: bool = False,
) -> Path:
    """Write a page that answers the questions that the data was recorded for, with a folder of figures.

    Parameters
    ----------
    inputs
        A recording, or the path of a recording, a log, a folder of either or a run sheet; a pattern such as
        `"runs/{model}/trial-{repeat}.txt"`; a DataFrame with a row for each run; or a list of those. Several
        recordings are compared.
    path
        The folder to write. It gets `index.html`, `results.json`, `figures/` and a timeline that zooms.
    by
        Report on a study, with a group for each value of this factor or list of factors, such as `"model"`.
    against
        The group that the others are set against. By default the first.
    match
        Compare groups within each value of these factors, or `"none"`. By default all the others that were
        varied.
    per
        Also give the cost of one unit of this count of work, such as `"tokens"`.
    idle
        What to take off for net energy: an idle log or recording, a pattern with one for each group
        (`"{model}/idle.txt"`), or a power with its unit (`"680mW"`).
    rail
        What energy covers: `"cpu"`, `"gpu"`, `"ane"`, `"dram"`, `"package"` or `"system"`. By default the
        CPU, GPU and Neural Engine together.
    energy
        In a table of runs with no logs, the column of energy. By default the one in joules.
    where
        Use only some runs: `{"kernel": "float", "threads": [1, 2]}`, or `"threads>2"`.
    sidecar
        A JSON file beside each log, whose fields are its factors and counts: `"{name}.json"`.
    columns
        For a table of power whose header leaves a doubt, its columns and their units:
        `"time=t:ms,power=Load:W"`, or the same as a dict.
    formats
        Those of the figures' files: any of `"svg"`, `"pdf"` and `"png"`. Each figure also gets a CSV.
    size
        `"blog"` for figures 7 inches wide, or `"column"` for 3.5 inches.
    title
        The page's title, in place of one made from the data.
    pool
        Analyse unlike machines together. Otherwise each kind is analysed apart.
    all_figures
        Draw every figure, and also run the analyses that average over unlike loads. Otherwise only the
        figures that answer a question are drawn, and the page's appendix has a command for each other one.
    force
        Replace an earlier report at `path`. Your own files in that folder stay.

    Returns
    -------
    Path
        The page, `index.html`.
    """
    folder = expanded(path)
    given = list(flattened([inputs]))
    opened, selection = open_inputs(given, sidecar=sidecar, columns=columns), Selection(where)
    write_report(
        selection.of(opened),
        folder,
        formats=formats_among(formats),
        size=size,
        title=title,
        pool=pool,
        all_figures=all_figures,
        force=force,
        origin=Origin(given, opened, selection, sidecar, columns),
        by=by,
        against=against,
        match=match,
        per=per,
        idle=idle,
        rail=rail,
        energy=energy,
    )
    return folder / PAGE
