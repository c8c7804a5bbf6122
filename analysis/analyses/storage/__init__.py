"""Each volume's speed, write cache and backup probe, whether it limits a task, and disk images."""

from collections.abc import Iterator
from typing import Annotated, Unpack

import numpy as np
import pandas as pd

from corewatt.analysis.analyses.storage import bands, estimators, space
from corewatt.analysis.analyses.storage.bands import QUESTION
from corewatt.analysis.analyses.storage.charts import charts
from corewatt.analysis.analyses.storage.estimators import TRUSTED_R2, has_sound_line
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset, Input
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.means import mean
from corewatt.analysis.text import number
from corewatt.collector.experiments.storage.settings import size_text
from corewatt.collector.model.errors import Notice, UsageError

#: Of the recording's warnings, those that bear on these figures.
_CAVEATS = (
    "cache-not-bypassed",
    "drive-not-flushed",
    "io-policy-mapped",
    "io-policy-not-set",
    "short-rest",
    "image-unproven",
)
#: A task both reads and writes on the volume, so half its write speed is enough to keep it busy.
_BUSY_SHARE_PCT = 50
#: A task within this much of its best rate on any volume was not held back.
_NEAR_BEST = 0.9
_VERDICTS = {
    "volume": "the volume probably limits it",
    "processor": "the processor probably limits it",
    "unexplained": "it is slower than on another volume, which the write speed does not explain",
}


def _has_tests(recording: Input) -> bool:
    if not recording.count("runs"):
        return False
    return (
        recording.count("files") > 0
        or not _tasks(recording.alone).empty
        or not _space_tests(recording.alone).empty
    )


@analysis(
    "Storage",
    needs=[needs.Need("storage tests", _has_tests)],
    record_with="corewatt storage DIR -o REC",
    method=(
        "Each file gives a rate. They are summed up by a 20% trimmed mean with the 20th and 80th centiles, "
        "and time is fitted to size by Theil-Sen and by least squares, whose intercept is the latency. A "
        "sustained write is split into two levels of rate, which gives the write cache's size. With three "
        "or more repeats, intervals come from the spread between them. Band sizes are compared with the "
        "quickest by Welch's test and Holm's correction. 1 GB is 10⁹ bytes."
    ),
    estimates={
        "trimmed_mean, centile_20, centile_80": "Of the files' rates",
        "rate, latency": "Of time = latency + size / rate, by least squares",
        "theil_sen_rate": "That rate by Theil-Sen",
        "cache_size, cache_rate, rate_after_cache": "The write cache, where a sustained write's rate fell",
        "sustained_rate": "That write's rate, where it did not",
        "write_time": "The time to write --gigabytes",
        "large_file_rate, small_files_rate": "The backup probe's rates",
        "task_rate, task_time": "Compression on the volume",
        "write_rate, task_share_pct": "The largest files' write rate, and the task's share of it",
        "space_STAGE": "The space that an image takes: new, full, emptied, compacted or remounted",
        "given_back": "What compacting freed",
    },
    charts={
        "speed": "Write and read speed",
        "files": "Each file's rate by its size",
        "sustained": "Rate during a sustained write",
        "task": "A task's rate beside write speed",
        "task-scatter": "The same, with a point for each volume",
        "probe": "The backup probe's write rates",
        "bands": "Time to compress, by band size",
        "bands-rate": "Compression rate, by band size",
        "space": "Space that a disk image takes, full and emptied",
    },
)
def storage(
    *inputs: Inputs,
    gigabytes: Annotated[float, "Predict the time to write this much without a pause."] = 100.0,
    **shared: Unpack[Shared],
) -> Result:
    """Write and read speed, the write cache, the backup probe, and a task's rate against write speed."""
    data = Dataset.of(inputs)
    if not 1e-6 <= gigabytes <= 1e9:
        raise UsageError(f"--gigabytes is {gigabytes:g}. Give an amount to write, such as 100.")
    every_file = _files(data)
    files = every_file[~every_file.paused]
    found: list[tuple[GroupResult, str]] = []
    for (volume, operation), own in files[files.test == "speed"].groupby(["volume", "operation"], sort=False):
        found.append(_speed(str(volume), str(operation), own))
    for volume, own in files[files.test == "sustained"].groupby("volume", sort=False):
        found.append(_sustained(str(volume), own, gigabytes))
    tasks = _tasks(data)
    sweeps = bands.sweeps(tasks)
    swept = tasks.index.isin([run for sweep in sweeps for run in sweep.runs])
    # A sweep tells of its own tasks, unless there is a write speed to set them against.
    found += _task_limits(tasks[~swept | tasks.folder.isin(files.folder[files.test == "speed"])], files)
    probes = files[files.test.str.startswith("probe") & ~files.interrupted]
    found += [_probe(str(volume), own) for volume, own in probes.groupby("volume", sort=False)]
    space_tests = _space_tests(data)
    found += space.space_taken(space_tests)
    groups = [group for group, _ in found]
    figures = [*bands.charts(sweeps), *charts(groups, files)]
    groups = [*(group for sweep in sweeps for group in sweep.groups), *groups]
    caveats = [each for recording in data for each in recording.warnings if each.code in _CAVEATS]
    if files.interrupted.any():
        caveats.append(
            Notice("unfinished-runs", "A test was cut short. Only the files that it finished count.")
        )
    for group in groups:
        group.warnings += dict.fromkeys(caveats)
        # A fitted latency may fall below zero. No rate, size or time can.
        group.estimates |= {
            name: each.bounded() for name, each in group.estimates.items() if name != "latency"
        }
    table = files[["volume", "test", "operation", "repeat", "bytes", "seconds"]].assign(
        gb_per_s=files.gb / files.seconds
    )
    if table.empty and (sweeps or not space_tests.empty):
        table = figures[0].table
    answers = [*(sweep.finding for sweep in sweeps), *_answers(found)]
    notes = []
    if every_file.paused.any() or tasks.paused[swept].any():
        notes.append("A test that was paused by sleep or Ctrl-Z is left out. Run it again.")
    return Result(groups, table, figures, answers, notes)


def _answers(found: list[tuple[GroupResult, str]]) -> Iterator[Finding]:
    """Each test's chart has its name."""
    caveat = "1 GB is 10⁹ bytes. A drive's speed depends on how full and how hot it is."
    for group, sentence in found:
        yield Finding(sentence, group.details["test"], [], caveat, QUESTION, "storage")
    if any(group.details.get("limit") == "unexplained" for group, _ in found):
        yield Finding("Write speed alone does not explain how fast compression ran.", "task-scatter")


def _runs(data: Dataset) -> pd.DataFrame:
    """The runs of storage tests, with `task`, `folder`, and any special `conditions` as a suffix."""
    runs = data.runs
    runs = runs[runs.kernel.isin(["storage", "compress"])].reset_index(drop=True)
    details = list(runs.details)
    conditions = [
        [
            each.get("policy"),
            each.get("together") and "at once",
            each.get("flush") == "system" and "system flush",
        ]
        for each in details
    ]
    return runs.assign(
        task=np.array([each.get("test") == "task" for each in details], bool),
        folder=pd.Series([each.get("volume") for each in details], dtype=object),
        conditions=pd.Series(
            [f" ({', '.join(filter(None, each))})" if any(each) else "" for each in conditions], dtype=str
        ),
        paused=np.array(["paused_by" in each for each in details], bool),
        band_bytes=np.array([each.get("band_bytes") or 0 for each in details], int),
    )


def _files(data: Dataset) -> pd.DataFrame:
    files = pd.concat([each.files.assign(input=number) for number, each in enumerate(data)])
    files = files.merge(
        _runs(data)[["input", "run", "repeat", "interrupted", "paused", "conditions", "band_bytes"]]
    )
    # Band sizes are tested in random order.
    files = files.sort_values("band_bytes", kind="stable")
    files = files.assign(
        folder=files.volume,
        volume=files.volume + files.conditions,
        test_run=files.groupby(["input", "run"]).ngroup(),
        gb=files["bytes"] / 1e9,
        seconds=files.end_s - files.start_s,
    )
    return files[(files.seconds > 0) & (files.gb > 0)]


def _tasks(data: Dataset) -> pd.DataFrame:
    runs = _runs(data)
    tasks = runs[runs.task & ~runs.interrupted & (runs["bytes"] > 0) & (runs.end_s > runs.start_s)]
    tasks = tasks.sort_values("band_bytes", kind="stable")
    return tasks.assign(rate=tasks["bytes"] / 1e9 / (tasks.end_s - tasks.start_s))


def _space_tests(data: Dataset) -> pd.DataFrame:
    runs = _runs(data).sort_values("band_bytes", kind="stable")
    return runs[np.array(["taken_bytes" in each for each in runs.details], bool)]


def _speed(volume: str, operation: str, files: pd.DataFrame) -> tuple[GroupResult, str]:
    estimates, independent = estimators.over_repeats(files, estimators.speed)
    details = {"volume": volume, "test": "speed", "operation": operation, "independent": independent}
    group = GroupResult(f"{volume} {operation}", len(files), None, estimates, details=details)
    value = {name: number(estimate.value, 3) for name, estimate in estimates.items()}
    finding = (
        f"{volume} {operation}s at {value['trimmed_mean']} GB/s (trimmed mean of {len(files)} files; 20th to "
        f"80th centile {value['centile_20']} to {value['centile_80']})."
    )
    if "rate" in estimates:
        group.r2 = float(np.corrcoef(files.gb, files.seconds)[0, 1] ** 2)
        if has_sound_line(group):
            finding += f" The line gives {value['rate']} GB/s and a latency of {value['latency']} ms."
        elif group.r2 < TRUSTED_R2:
            message = (
                f"The {operation} times of {volume} stray far from a line (R² {group.r2:.2f}). Quote the "
                "trimmed mean or the Theil-Sen rate, not rate and latency."
            )
            group.warnings.append(Notice("poor-fit", message))
    else:
        message = (
            f"The {operation} times of {volume} give no rate and latency: they need five files of three "
            "sizes, and times that grow with size. Raise --files and --largest."
        )
        group.warnings.append(Notice("no-rate-line", message))
    return group, finding


def _sustained(volume: str, stretches: pd.DataFrame, gigabytes: float) -> tuple[GroupResult, str]:
    writes = [own.sort_values("start_s") for _, own in stretches.groupby("test_run")]
    caches = [cache for own in writes if (cache := estimators.write_cache(own))]
    written_gb = max(own.gb.sum() for own in writes)
    group = GroupResult(f"{volume} sustained", len(stretches))
    group.details = {"volume": volume, "test": "sustained", "written_gb": written_gb, "gigabytes": gigabytes}
    if not caches:
        rate = mean([own.gb.sum() / own.seconds.sum() for own in writes], "GB/s")
        group.estimates["sustained_rate"] = rate
        message = (
            f"The rate of {volume} showed no lasting fall within {size_text(written_gb * 1e9)}: any write "
            "cache is larger, or was already full. Raise --sustained-size, and let the drive rest first."
        )
        group.warnings.append(Notice("no-cache-found", message))
        return group, f"{volume} sustained {number(rate.value, 3)} GB/s over {size_text(written_gb * 1e9)}."
    sizes, within, after = zip(*caches, strict=True)
    group.estimates = {
        "cache_size": mean(sizes, "GB"),
        "cache_rate": mean(within, "GB/s"),
        "rate_after_cache": mean(after, "GB/s"),
        "write_time": mean([cache.seconds_for(gigabytes) for cache in caches], "s"),
    }
    group.details["write_times"] = [
        {"gigabytes": size, "seconds": float(np.mean([cache.seconds_for(size) for cache in caches]))}
        for size in (1, 10, 25, 50, 100, 250, 500)
    ]
    if len(caches) < len(writes):
        message = (
            f"The rate of {volume} fell in only {len(caches)} of {len(writes)} sustained writes, and only "
            "those count. The cache may not have emptied between them: raise --rest."
        )
        group.warnings.append(Notice("cache-varies", message))
    if gigabytes > 1.05 * written_gb:
        message = (
            f"The time for {gigabytes:g} GB on {volume} assumes that the last rate holds beyond the "
            f"{size_text(written_gb * 1e9)} written. A drive may slow again as it heats or fills."
        )
        group.warnings.append(Notice("outside-fitted-range", message))
    value = {name: number(estimate.value, 3) for name, estimate in group.estimates.items()}
    return group, (
        f"{volume} writes {value['cache_size']} GB at {value['cache_rate']} GB/s, then falls to "
        f"{value['rate_after_cache']} GB/s, so {gigabytes:g} GB takes {value['write_time']} s."
    )


def _probe(volume: str, files: pd.DataFrame) -> tuple[GroupResult, str]:
    # The small files overlap in time, so a run's rate is over its whole span.
    runs = files.groupby(["test", "test_run"]).agg(
        gb=("gb", "sum"), start=("start_s", "min"), end=("end_s", "max")
    )
    rates = runs.gb * 1000 / (runs.end - runs.start)
    group = GroupResult(
        f"{volume} probe", rates.groupby("test").size().max(), details={"volume": volume, "test": "probe"}
    )
    parts = []
    for test, name, what in (
        ("probe-large", "large_file_rate", "one large file"),
        ("probe-small", "small_files_rate", "small files at once"),
    ):
        if test in rates.index:
            group.estimates[name] = mean(rates[test], "MB/s")
            parts.append(f"{what} at {number(group.estimates[name].value, 3)} MB/s")
    return group, f"The backup probe on {volume} wrote {' and '.join(parts)}."


def _task_limits(tasks: pd.DataFrame, files: pd.DataFrame) -> list[tuple[GroupResult, str]]:
    writes = files[(files.test == "speed") & (files.operation == "write")]
    groups = [
        _task(str(folder), own.rate, writes[writes.folder == folder])
        for folder, own in tasks.groupby("folder", sort=False)
    ]
    found = []
    for group in groups:
        rate, share = group.estimates["task_rate"].value, group.estimates.get("task_share_pct")
        finding = f"Compression on {group.details['volume']} ran at {number(rate, 3)} GB/s"
        if share:
            group.details["limit"] = limit = _limit(group, groups)
            finding += f", {share.value:.0f}% of its write speed: {_VERDICTS[limit]}"
        found.append((group, f"{finding}."))
    return found


def _task(folder: str, rates: "pd.Series[float]", writes: pd.DataFrame) -> GroupResult:
    rate = mean(rates, "GB/s")
    group = GroupResult(f"{folder} task", len(rates), None, {"task_rate": rate})
    group.details = {"volume": folder, "test": "task"}
    if writes.empty:
        message = f"{folder} has no write speed to set the task against. Add --test speed."
        group.warnings.append(Notice("missing-data", message))
        return group
    # The plainest conditions under which it was timed, and the files that come nearest to a stream.
    writes = writes[writes.conditions == min(writes.conditions, key=len)]
    largest = writes[writes.gb > 0.6 * writes.gb.max()]
    speed = estimators.trimmed_mean((largest.gb / largest.seconds).to_numpy())
    share = rate.over(speed).scaled(100, "%")
    group.estimates |= {"write_rate": speed, "task_share_pct": share}
    return group


def _limit(group: GroupResult, groups: list[GroupResult]) -> str:
    def has_room(each: GroupResult) -> bool:
        share = each.estimates.get("task_share_pct")
        return share is not None and share.value < _BUSY_SHARE_PCT

    best = max(groups, key=lambda each: each.estimates["task_rate"].value)
    near_best = group.estimates["task_rate"].value >= _NEAR_BEST * best.estimates["task_rate"].value
    if near_best and (has_room(group) or has_room(best)):
        return "processor"
    return "unexplained" if has_room(group) else "volume"
