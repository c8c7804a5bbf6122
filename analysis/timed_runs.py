"""One row for each load that ran to its end, with its rate of work."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corewatt.analysis.needs import Need
from corewatt.collector.errors import UsageError
from corewatt.collector.loads.spec import IN_CORE, QOS_CLASSES, LoadSpec, parse_spec
from corewatt.collector.store.recording import Recording

BACKGROUND = QOS_CLASSES["background"]
TIMED_LOADS = Need("timed loads", lambda recording: bool(_finished(recording.runs).any()))


def timed_runs(recordings: Sequence[Recording]) -> pd.DataFrame:
    """The rows of `runs` for finished loads and commands, with these columns added:

    `input` (the recording's position), `seconds`, `loads` (in its trial), `alone`, `work` in `work_unit`
    (bytes, loops, or 1 run), the SPEC's `delay_s`, `demote_s`, `restore_s` and `duty`, and `workload`:
    the SPEC less its threads, QoS, amount and timing, with the power mode where there are several.
    """
    runs = pd.concat(
        [
            each.runs.assign(input=number, loads=each.runs.trial.map(each.runs.trial.value_counts()))[
                _finished(each.runs)
            ]
            for number, each in enumerate(recordings)
        ],
        ignore_index=True,
    )
    specs = runs.spec.fillna(runs.kernel).fillna("")
    distinct = specs.unique()
    timing = ["delay_s", "demote_s", "restore_s", "duty"]
    read = pd.DataFrame(map(_read_spec, distinct), distinct, ["workload", *timing])
    read = read.astype({"workload": str, **dict.fromkeys(timing, float)})
    in_bytes, in_loops = runs["bytes"] > 0, runs.loops > 0
    runs = runs.join(read.loc[specs].reset_index(drop=True)).assign(
        alone=runs.loads == 1,
        seconds=runs.end_s - runs.start_s,
        work=np.select([in_bytes, in_loops], [runs["bytes"], runs.loops], 1.0),
        work_unit=np.select([in_bytes, in_loops], ["bytes", "loops"], "runs"),
        power_mode=runs.power_mode.fillna("unknown"),
    )
    if runs.power_mode.nunique() > 1:
        runs["workload"] += " (" + runs.power_mode + " power)"
    return runs


def cores_by_tier(recording: Recording) -> dict[int, int]:
    """Fastest first. Empty where there was no telemetry."""
    return {
        tier: sum(len(cluster.cpus) for cluster in recording.topology if cluster.tier == tier)
        for tier in recording.kinds
    }


def load_name(runs: pd.DataFrame) -> "pd.Series[str]":
    """`float ×4 at QoS 33`, for each of `timed_runs`."""
    names = [
        workload + (f" ×{threads:.0f}" if threads > 1 else "") + (f" at QoS {qos:.0f}" if qos > 0 else "")
        for workload, threads, qos in zip(runs.workload, runs.threads, runs.qos, strict=True)
    ]
    return pd.Series(names, runs.index, dtype=str)


def other_power_modes(modes: "pd.Series[str]") -> "pd.Series[str]":
    """`low power` and the like. Empty for an unknown mode and the usual one: Automatic, if it is there."""
    usual = next((mode for mode in ("automatic", "high", "low") if (modes == mode).any()), None)
    names = {mode: f"{mode} power" for mode in modes.dropna().unique() if mode not in (usual, "unknown")}
    return modes.astype(object).map(names).astype(object).fillna("")


def steady_kernels(runs: pd.DataFrame) -> pd.DataFrame:
    """Of `timed_runs`, those whose threads were always busy and had the machine to themselves."""
    return runs[runs.alone & runs.kernel.isin(list(IN_CORE)) & (runs.duty == 1) & runs.demote_s.isna()]


def _finished(runs: pd.DataFrame) -> "pd.Series[bool]":
    ended_well = ~runs.interrupted.eq(True) & (runs.exit_code.fillna(0) == 0)
    return runs.role.isin(["load", "command"]) & ended_well & (runs.end_s > runs.start_s)


def _read_spec(text: str) -> tuple[str, float | None, float | None, float | None, float]:
    try:
        spec = parse_spec(text)
    except UsageError:
        # Not a SPEC of this release: a storage test, a CSV's row or a later kernel.
        return text.partition(":")[0], None, None, None, 1.0
    options = {key: value for key, value in spec.options.items() if key not in ("size", "dir")}
    keys = LoadSpec(spec.kernel, dispatch=spec.dispatch, duty=spec.duty, options=options).values()
    kept = ",".join(f"{key}={value}" for key, value in keys.items() if key not in ("threads", "qos"))
    return (
        f"{spec.kernel}:{kept}" if kept else spec.kernel,
        spec.start_s,
        spec.demote_s,
        spec.restore_s,
        spec.duty,
    )
