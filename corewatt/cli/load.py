"""`corewatt load`: loads alone, with no telemetry and no root."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from corewatt.cli import completion, console, options
from corewatt.collector.loads import spec
from corewatt.collector.loads.values import QOS_CLASSES
from corewatt.collector.model.errors import CorewattError, UsageError

if TYPE_CHECKING:
    from corewatt.collector.model.events import RunResult, ThreadResult

_QOS_NAMES = ", ".join(f"{name} ({number})" for name, number in QOS_CLASSES.items())
_HELP = f"""Run loads together and time them, with no telemetry and no root.

A SPEC is KERNEL[:key=value,...]. A value that holds a comma goes in double quotes. KERNEL is a name from
--list, or the path of your own in C, assembly or Swift.

\b
  threads=N            1 (the default) to {spec.MAX_THREADS:,}
  qos=CLASS            {_QOS_NAMES};
                       {spec.LoadSpec.qos} by default
  loops=N, seconds=S   how long each thread works; given neither, a kernel has {spec.DEFAULT_SECONDS:g} s
  start=S              a delay from the common start
  duty=0.5             the share of the time spent working
  dispatch=gcd         queue the work on Grand Central Dispatch
  demote=S, restore=S  move the load to the background, and back, so long after its start
  label=TEXT           its name in results
  file=PATH, size=1GB  the input of compress or hash: your own, or a generated one ({spec.DEFAULT_SIZE})
  dir=PATH, tool=aa    where compress writes; compress with Apple Archive, not zstd
  access=chase         with memory, latency in place of bandwidth; size= is each thread's buffer
  matrix=N             the side of gpu's matrices
  settings=WORDS       what your own kernel's kernel_configure takes
  run=COMMAND          what command runs; output=show lets it use the terminal
  shell=yes|no         whether /bin/sh runs it; by default only if it needs a shell
"""


@click.command(
    "load",
    help=_HELP,
    epilog=options.examples(
        "corewatt load float:threads=4,seconds=2",
        "corewatt load neon:qos=background,loops=1e9 float:threads=11,start=0.5 --json",
        "corewatt load compress:threads=4,size=1GB",
        "corewatt load 'command:run=\"make -j8\",demote=5,restore=10'",
        "corewatt load ./mine.c:threads=4",
        "corewatt load --list",
    ),
)
@click.argument("specs", metavar="SPEC...", nargs=-1, shell_complete=completion.kernels)
@click.option("--list", "list_loads", is_flag=True, help="List the loads, and say which can run here.")
@click.option(
    "--per-thread", is_flag=True, help="Also print a row for each thread, with the cores that it ran on."
)
@options.as_json
def command(specs: tuple[str, ...], list_loads: bool, per_thread: bool, as_json: bool) -> None:
    from corewatt.collector.loads.runner import LoadsInterrupted, run_loads

    if list_loads == bool(specs):
        raise UsageError("Give either SPECs, such as float:threads=4,seconds=2, or --list to see the loads.")
    if list_loads:
        _print_list(as_json)
        return
    loads = [spec.parse_spec(text) for text in specs]
    try:
        runs, interrupted = run_loads(loads), False
    except LoadsInterrupted as interruption:
        runs, interrupted = interruption.results, True
    began = [(run, load) for run, load in zip(runs, loads, strict=True) if run.end_ns > run.start_ns]
    zero_ns = min((run.start_ns - round(load.start_s * 1e9) for run, load in began), default=runs[0].start_ns)
    _print_runs(runs, zero_ns, per_thread, as_json)
    if interrupted:
        raise CorewattError("Interrupted. The results cover the work done until then.")
    for run in runs:
        if run.exit_code:
            raise CorewattError(
                f"`{run.label}` ended with status {run.exit_code}. output=show shows its output."
            )


def _print_list(as_json: bool) -> None:
    from corewatt.collector.loads.catalogue import KERNELS
    from corewatt.collector.loads.checks import availability

    found = availability()
    if as_json:
        console.print_json(
            {"schema_version": 1, "loads": [each._asdict() | {"work": KERNELS[each.name]} for each in found]}
        )
        return
    rows = [
        (each.name, each.variant or ("yes" if each.available else "no"), KERNELS[each.name]) for each in found
    ]
    console.print_table(("Load", "Runs here", "Work"), rows)
    reasons = [f"{each.name} is unavailable. {each.reason}" for each in found if not each.available]
    if reasons:
        console.say("\n" + "\n".join(reasons))


def _print_runs(runs: list["RunResult"], zero_ns: int, per_thread: bool, as_json: bool) -> None:
    if as_json:
        console.print_json({"schema_version": 1, "runs": [_run_json(run, zero_ns) for run in runs]})
    else:
        header = ("Load", "Variant", "Threads", "QoS", "Start, s", "Time, s", "CPU, s", "Work")
        console.print_table(header, [_run_row(run, zero_ns) for run in runs])
        for run in runs:
            if counted := _counters(run):
                console.say(f"{_name(run)}: {counted}")
        if per_thread:
            console.say()
            console.print_table(
                ("Load", "Thread", "Start, s", "Time, s", "CPU, s", "Loops", "Cores"),
                [
                    (_name(run), index, *_times(thread, zero_ns), _count(thread.loops), _cores(thread))
                    for run in runs
                    for index, thread in enumerate(run.threads)
                ],
            )
    console.warn(dict.fromkeys(notice for run in runs for notice in run.warnings))


def _run_json(run: "RunResult", zero_ns: int) -> dict[str, Any]:
    def in_seconds(timed: dict[str, Any]) -> dict[str, Any]:
        span = {f"{edge}_s": (timed.pop(f"{edge}_ns") - zero_ns) / 1e9 for edge in ("start", "end")}
        return span | timed

    described = in_seconds(asdict(run))
    del described["files"]
    described["threads"] = [in_seconds(thread) for thread in described["threads"]]
    for thread in described["threads"]:
        stays = thread.pop("stays")
        thread["placements"] = [
            {"start_s": (since_ns - zero_ns) / 1e9, "cpu": cpu} for since_ns, cpu in stays
        ]
    return {"kernel": run.kernel} | described


def _name(run: "RunResult") -> str | None:
    return run.label or run.kernel


def _times(timed: "RunResult | ThreadResult", zero_ns: int) -> list[str]:
    seconds = ((timed.start_ns - zero_ns) / 1e9, (timed.end_ns - timed.start_ns) / 1e9, timed.cpu_s)
    return ["" if each is None else f"{each:.3f}" for each in seconds]


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def _run_row(run: "RunResult", zero_ns: int) -> list[object]:
    qos = "" if run.qos is None else str(run.qos)
    if run.details.get("qos_applied_as") == "nice":
        values = "/".join(map(str, run.details.get("qos_read_back", ())))
        qos += f" as nice {values}".rstrip()
    elif run.qos not in (None, run.qos_requested):
        qos += f", not {run.qos_requested}"
    return [_name(run), run.variant, run.thread_count, qos, *_times(run, zero_ns), _work(run)]


def _work(run: "RunResult") -> str:
    seconds = (run.end_ns - run.start_ns) / 1e9
    if not seconds:
        return "not started"
    if run.bytes is not None:
        ratio = f", ratio {run.details['ratio']:.2f}" if run.details.get("ratio") else ""
        return f"{run.bytes:,} bytes, {run.bytes / seconds / 1e6:,.1f} MB/s{ratio}"
    if run.kernel == "memory" and run.loops:
        thread_ns = sum(each.end_ns - each.start_ns for each in run.threads)
        return f"{run.loops:,} reads, {thread_ns / run.loops:,.2f} ns each"
    if run.loops is not None:
        return f"{run.loops:,} loops, {run.loops / seconds:.4g}/s"
    return "stopped on time" if run.exit_code is None else f"exit status {run.exit_code}"


def _counters(run: "RunResult") -> str:
    forms = {"{:.3f} s on P cores": run.p_core_s, "{:,} cycles": run.cycles, "{:.3f} J": run.process_energy_j}
    return ", ".join(form.format(value) for form, value in forms.items() if value is not None)


def _cores(thread: "ThreadResult") -> str:
    """Each core's share of the thread's time, the largest first."""
    spent: Counter[int] = Counter()
    ends = [since_ns for since_ns, _ in thread.stays[1:]] + [thread.end_ns]
    for (since_ns, cpu), end_ns in zip(thread.stays, ends, strict=False):
        spent[cpu] += end_ns - since_ns
    return ", ".join(f"{cpu} ({time_ns / (spent.total() or 1):.0%})" for cpu, time_ns in spent.most_common())
