"""What can make a measurement of commands misleading."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.energy import spans_of
from corewatt.analysis.dataset.idle import IdlePower, idle_baseline
from corewatt.analysis.dataset.power import PACKAGE
from corewatt.analysis.dataset.rest import RESTING_TOTAL_PCT
from corewatt.analysis.stats.compare import outlying
from corewatt.analysis.stats.regression import polynomial
from corewatt.analysis.stats.stretches import Floats
from corewatt.analysis.text import listed, number
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import counted

_FEWEST_SAMPLES = 5
_FEWEST_RUNS_TO_JUDGE = 5
#: An Apple silicon Mac at rest draws a tenth of this.
_NOISY_IDLE_MW = 1000
_DRIFT_SHARE = 0.05
#: Beyond the usual, other work must keep this much of a core busy, and for longer than the clock can be off.
_DISTURBING_CORES, _DISTURBING_S = 0.25, 0.1


def machine_warnings(recording: Input, baseline: IdlePower | None) -> Iterator[Notice]:
    remedy = "Its other work is counted against the commands. Quit other programs, and measure again."
    samples = recording.whole.sample_columns
    activity = idle_baseline(samples, spans_of(recording.alone.every_trial), samples["total_active_pct"])
    if baseline and baseline.power_mw.value > _NOISY_IDLE_MW and recording.whole.power.scope != PACKAGE.title:
        drawn = f"between runs it drew {baseline.power_mw.value:,.0f} mW"
        yield Notice("not-quiet", f"The machine was not quiet: {drawn}. {remedy}")
    elif activity and activity.power_mw.value > RESTING_TOTAL_PCT:
        busy = f"between runs its total active residency was {activity.power_mw.value:.0f}%"
        yield Notice("not-quiet", f"The machine was not quiet: {busy}. {remedy}")
    pressure = recording.read("samples", ["thermal_pressure"]).thermal_pressure.dropna()
    if (raised := pressure[pressure != "Nominal"]).size:
        yield Notice(
            "thermal-pressure",
            f"Thermal pressure was {raised.iloc[-1]}, so the cores may have been slowed. Let the machine "
            "rest before each run, as with --prepare 'sleep 30'.",
        )


def usage_of(recording: Input, runs: pd.DataFrame) -> pd.DataFrame:
    """For each run: the CPU time of a call, its peak memory, and the CPU time of all other work meanwhile."""
    cpu_s = runs.run.map(recording.whole.read("runs", ["run", "cpu_s"]).set_index("run").cpu_s)
    told = pd.DataFrame(runs.details.tolist(), runs.index, ["peak_memory_bytes", "other_cpu_s"], dtype=object)
    return told.assign(cpu_s=cpu_s / runs.calls).astype(float)


def _other_cores(runs: pd.DataFrame) -> "pd.Series[float]":
    return runs.other_cpu_s / (runs.seconds * runs.calls)


def disturbed(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Which of a command's runs had far more other work beside them than is usual. A server's is usual."""
    cores = _other_cores(runs)
    usual = float(cores.quantile(0.25, interpolation="lower"))
    extra = cores - usual
    return (extra > max(_DISTURBING_CORES, usual / 2)) & (extra * runs.seconds * runs.calls > _DISTURBING_S)


def disturbance_warnings(name: str, runs: pd.DataFrame, is_disturbed: "pd.Series[bool]") -> Iterator[Notice]:
    if is_disturbed.any():
        told = [
            f"{cpu_s:.2f} s in round {repeat + 1:.0f}"
            for repeat, cpu_s in zip(
                runs["repeat"][is_disturbed], runs.other_cpu_s[is_disturbed], strict=True
            )
        ]
        yield Notice(
            "not-quiet",
            f"{name}: other work disturbed {counted(len(told), 'run')}. Its CPU time was {listed(told)}, "
            f"against a usual {runs.other_cpu_s[~is_disturbed].median():.2f} s. Such runs are still counted: "
            "quit other programs, and measure again.",
        )


def failure_warnings(name: str, runs: pd.DataFrame) -> Iterator[Notice]:
    if not len(failed := runs[runs.failed]):
        return
    fate = "The figures are those of the failing runs" if len(failed) == len(runs) else "Those are left out"
    if failed.details.iloc[0].get("stopped_on_time"):
        how, remedy = "by running past --timeout", "Raise it, or add --show-output to see where it waits"
    else:
        how = f"with status {failed.exit_code.iloc[0]:.0f}"
        remedy = "Add --show-output to see why, or --ignore-failure if that is expected"
    yield Notice(
        "run-failed", f"{name}: {len(failed)} of {len(runs)} runs failed, the first {how}. {fate}. {remedy}."
    )


def run_warnings(name: str, seconds: "pd.Series[float]", calls: int, elapsed_s: Floats) -> Iterator[Notice]:
    typical_s = seconds.median()
    if len(elapsed_s) and typical_s * calls < _FEWEST_SAMPLES * (sample_s := float(np.median(elapsed_s))):
        yield Notice(
            "too-short",
            f"{name}: a run takes {number(typical_s * calls, 3)} s, too short for the sampling interval "
            f"({number(sample_s, 3)} s), so any energy is rough. Give it more work, or lower -i.",
        )
    if len(seconds) < 2:
        yield Notice("one-run", f"{name}: one run gives no interval. Measure it with --runs 5 or more.")
    if len(seconds) < _FEWEST_RUNS_TO_JUDGE:
        return
    distance = (seconds - typical_s).abs()
    if outlying(seconds, pd.Series("", seconds.index)).any():
        yield Notice(
            "outlier-run",
            f"{name}: one run took {number(seconds.iloc[int(distance.argmax())], 3)} s, against a typical "
            f"{number(typical_s, 3)} s, and is counted. A cold cache or another program may be the cause: "
            "raise --warmup, or measure again.",
        )
        return
    runs = pd.DataFrame({"seconds": seconds, "progress": np.linspace(0, 1, len(seconds))})
    change = polynomial(runs, "seconds", "progress").combination([0, 1])
    if change.excludes() and abs(change.value) > _DRIFT_SHARE * typical_s:
        yield Notice(
            "run-drift",
            f"{name}: its time changed by {change.value / typical_s:+.0%} from the first run to the last, "
            "so the mean depends on how long it was measured. Raise --warmup, or reset its state with "
            "--prepare.",
        )
