"""Waiting for a machine to go quiet and cool."""

from statistics import fmean

import pyarrow as pa

from corewatt.collector.experiments.plans.model import Wait
from corewatt.collector.model.errors import Notice
from corewatt.collector.recorder.recorder import Recorder

#: How much of the recent past is judged, and how often.
_LOOK_S = 0.5
#: A machine that stays busy would otherwise cost the whole time limit before every trial.
_TIMEOUTS_BEFORE_GIVING_UP = 3


class Settler:
    """Waits before each trial, and remembers how often that was in vain."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._timeouts_in_a_row = 0

    def settle(self, wait: Wait) -> Notice | None:
        """Return once the machine is quiet and cool, or with what it still was when time ran out."""
        clock = self._recorder.machine.now
        patience_s = wait.timeout_s if self._timeouts_in_a_row < _TIMEOUTS_BEFORE_GIVING_UP else 0
        deadline_ns = clock().uptime_ns + patience_s * 1e9
        while (unrest := self._unrest(wait)) and clock().uptime_ns < deadline_ns:
            self._recorder.wait(min(_LOOK_S, patience_s))
        # Heat passes if it is waited for; another program's work may not.
        self._timeouts_in_a_row = self._timeouts_in_a_row + 1 if unrest and unrest.code == "not-quiet" else 0
        return unrest

    def _unrest(self, wait: Wait) -> Notice | None:
        recent = self._recorder.recent(max(round(_LOOK_S / self._recorder.interval_s), 1))
        if recent is None:
            return None
        if power := _known(recent.samples, "cpu_power_mw"):
            if fmean(power) > wait.power_mw:
                return Notice("not-quiet", f"CPU power was {fmean(power):,.0f} mW, over {wait.power_mw:g} mW")
        elif (active := _known(recent.cores, "active_pct")) and fmean(active) > wait.busy_pct:
            return Notice("not-quiet", f"the cores were {fmean(active):.0f}% busy, over {wait.busy_pct:g}%")
        pressures = recent.samples["thermal_pressure"].drop_null().to_pylist()
        if wait.cool and pressures and pressures[-1] != "Nominal":
            return Notice("not-cool", f"thermal pressure was {pressures[-1]}")
        return None


def _known(table: pa.Table, column: str) -> list[float]:
    values: list[float] = table[column].drop_null().to_pylist()
    return values
