"""Memory bandwidth and latency against the size of the working set."""

from collections.abc import Iterator
from typing import NamedTuple, Unpack

import pandas as pd

from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.dataset.labels import other_power_modes
from corewatt.analysis.dataset.needs import Need
from corewatt.analysis.dataset.trials import read_threads
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.chart import Chart, runs_note
from corewatt.analysis.plot.lines import Lines, Scale, Series, looks
from corewatt.analysis.registry import MissingDataError, Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import as_columns
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import figures, listed
from corewatt.collector.loads.catalogue import MEMORY_LINE_BYTES
from corewatt.collector.loads.values import QOS_CLASSES, parse_size
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted


class _Measure(NamedTuple):
    name: str
    key: str
    unit: str
    #: Completes "One thread ...".
    wording: str


_MEASURES = {
    "stream": _Measure("bandwidth", "bandwidth_gb_per_s", "GB/s", "read {}"),
    "chase": _Measure("latency", "latency_ns", "ns", "waited {} for each read"),
}
_CAVEAT = (
    "Small buffers stay in a cache. These are reads alone, and latency in a "
    "large buffer includes translating "
    "the address."
)
_MIB = 2**20
#: With less of their time on a core than this, threads were timed waiting for one.
_LEAST_CPU_SHARE = 0.9


@analysis(
    "Memory bandwidth and latency",
    needs=[
        Need(
            "runs of the memory kernel",
            lambda each: bool((each.read("runs", ["kernel"]).kernel == "memory").any()),
        )
    ],
    record_with="corewatt sweep memory -o REC",
    method=(
        "Each thread has a buffer of its own, filled before the clock starts. Bandwidth is the bytes that "
        "all threads read in order, over the run's time. Latency is a thread's time for each read of a chase "
        "in random order, where each read gives the place of the next; it includes translating the address. "
        "Intervals are over repeats."
    ),
    estimates={
        "bandwidth_gb_per_s": "The bytes that all threads read in order, over the run's time",
        "latency_ns": "A thread's time for each read of a chase",
    },
    charts={
        "bandwidth": "Bandwidth by the size of the buffer",
        "latency": "Latency by the size of the buffer",
    },
)
def memory(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """Read bandwidth in GB/s and latency in ns, at each size of working set."""
    data = Dataset.of(inputs)
    runs = _runs(data)
    if runs.empty:
        raise MissingDataError("No memory load ran to its end alone, with no duty cycle and no demotion.")
    runs = runs.sort_values(["access", "qos", "threads", "size_bytes"], ascending=[False, False, True, True])
    groups = [_group(own) for _, own in runs.groupby(["access", "setting", "size_bytes"], sort=False)]
    _warn_of_waiting([each for each in groups if each.details["cpu_share"] < _LEAST_CPU_SHARE])
    rows = [
        {**group.details, "runs": group.n, **as_columns(key, estimate)}
        for group in groups
        for key, estimate in group.estimates.items()
    ]
    table = pd.DataFrame(rows)
    by_measure = [(_MEASURES[str(access)], own) for access, own in table.groupby("access", sort=False)]
    colours = looks(table.setting.tolist())
    return Result(
        groups,
        table,
        [_chart(measure, own, colours) for measure, own in by_measure],
        [finding for measure, own in by_measure for finding in _findings(measure, own)],
    )


def _warn_of_waiting(groups: list[GroupResult]) -> None:
    for group in groups:
        message = (
            f"Threads spent over {1 - _LEAST_CPU_SHARE:.0%} of their time waiting for a core, so memory "
            f"looks slower than it is. That affects the {listed([each.group for each in groups])}. "
            "Quit other programs, or use fewer threads."
        )
        group.warnings.append(Notice("kept-waiting", message))


def _runs(data: Dataset) -> pd.DataFrame:
    runs = data.finished_loads
    runs = runs[(runs.kernel == "memory") & runs.alone & (runs.duty == 1) & runs.demote_s.isna()]
    runs = runs[runs.loops > 0]
    thread_s = read_threads(data, runs).groupby(["input", "run"]).seconds.sum().rename("thread_s")
    runs = runs.join(thread_s, on=["input", "run"])
    return runs.assign(
        access=[load.get("access") for load in runs.load],
        size_bytes=[parse_size(load.get("size")) for load in runs.load],
        setting=list(map(_setting, runs.threads, runs.qos, other_power_modes(runs.power_mode))),
        bandwidth_gb_per_s=runs.loops * MEMORY_LINE_BYTES / runs.seconds / 1e9,
        latency_ns=1e9 * runs.thread_s / runs.loops,
    )


def _setting(threads: float, qos: float, power_mode: str) -> str:
    lowered = f" at QoS {qos:.0f}" if qos < QOS_CLASSES["user-interactive"] else ""
    return counted(int(threads), "thread") + lowered + (f" in {power_mode}" if power_mode else "")


def _size(size_bytes: float) -> str:
    """In the unit that it was most likely typed in: `64 KiB` or `200 MB`."""
    units = {"GB": 10**9, "GiB": 2**30, "MB": 10**6, "MiB": _MIB, "kB": 1000, "KiB": 1024, "bytes": 1}
    unit = next(name for name, length in units.items() if size_bytes % length == 0 or length == 1)
    return f"{size_bytes / units[unit]:,.0f} {unit}"


def _group(runs: pd.DataFrame) -> GroupResult:
    first = runs.iloc[0]
    measure = _MEASURES[first.access]
    details = {
        "access": first.access,
        "setting": first.setting,
        "threads": int(first.threads),
        "qos": int(first.qos),
        "size_bytes": int(first.size_bytes),
        "cpu_share": float(runs.cpu_s.sum() / runs.thread_s.sum()),
    }
    level = mean(runs[measure.key], measure.unit).bounded()
    name = f"{measure.name} of {_size(first.size_bytes)}, {first.setting}"
    return GroupResult(name, len(runs), estimates={measure.key: level}, details=details)


def _findings(measure: _Measure, table: pd.DataFrame) -> Iterator[Finding]:
    for setting, own in table.groupby("setting", sort=False):
        smallest, largest = (
            (f"{figures(row[measure.key])} {measure.unit}", _size(row.size_bytes))
            for row in (own.iloc[0], own.iloc[-1])
        )
        each = " each" if own.threads.iloc[0] > 1 else ""
        text = f"{setting} {measure.wording.format(smallest[0])} with a buffer of {smallest[1]}{each}"
        text += f", and {largest[0]} with {largest[1]}." if len(own) > 1 else "."
        yield Finding(text, measure.name, [], _CAVEAT, "How fast can cores read memory?", "memory")


def _chart(measure: _Measure, table: pd.DataFrame, colours: dict[str, tuple[str, str]]) -> Chart:
    series = [
        Series(
            str(setting),
            own.size_bytes,
            own[measure.key],
            *colours[str(setting)],
            intervals=own[[f"{measure.key}_low", f"{measure.key}_high"]],
            joined="-",
        )
        for setting, own in table.groupby("setting", sort=False)
    ]

    # One wide interval must not flatten the line.
    top = min(table[[measure.key, f"{measure.key}_high"]].max().max(), 1.5 * table[measure.key].max())

    axis = f"{measure.name.capitalize()} ({measure.unit})"
    amounts = Scale(axis, log=10) if measure.name == "latency" else Scale(axis, (0, 1.1 * top))
    return Chart(
        measure.name,
        f"{measure.name.capitalize()}, by the size of the buffer",
        table.dropna(axis=1, how="all"),
        Lines(series, Scale("Buffer of each thread", log=2, wording=_size), amounts),
        runs_note(table.runs) + (" Whiskers are 95% intervals." if table.runs.max() > 1 else ""),
    )
