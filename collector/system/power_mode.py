"""Changing a Mac's power mode, in a way that always changes it back."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.system import macos, sudo
from corewatt.collector.system.child import FORCEFUL_S, Child, with_password

# One root shell lasts the whole sweep, so it does not matter that sudo's ticket expires. It takes
# nothing but a mode's number, and restores the first mode when its input ends, however corewatt ended.
_KEEPER = """
trap '' HUP INT TERM PIPE
echo ready
while read -r mode; do
  case $mode in 0|1|2) "$1" "$2" "$3" "$mode" >&2;; esac
  echo done
done
"$1" "$2" "$3" "$4" >&2
"""
#: Each power source has a mode of its own, and only the one in use is touched.
_SOURCE_FLAGS = {"battery": "-b", "ups": "-u"}
_REMEDY = "run corewatt itself with sudo"


def available_modes() -> list[str]:
    if (setting := macos.power_setting() if macos.IS_MAC else None) is None:
        return []
    return ["low", "automatic", "high"] if setting.key == "powermode" else ["low", "automatic"]


def check_modes(modes: Iterable[str]) -> None:
    available = available_modes()
    for mode in modes:
        if mode not in macos.POWER_MODES:
            raise UsageError(f"There is no power mode {mode!r}. The modes are low, automatic and high.")
        if mode not in available:
            raise CorewattError(
                f"This machine has no {mode} power mode. It has {' and '.join(available) or 'none'}. "
                "Take that mode out of the plan."
            )


class PowerModeSwitch:
    def __init__(self, askpass: Path | None) -> None:
        if (original := macos.power_setting()) is None:
            raise CorewattError("pmset reports no power mode. Take the modes out of the plan.")
        self.mode = original.mode
        flag = _SOURCE_FLAGS.get(macos.power_source() or "", "-c")
        self._restore = [str(macos.PMSET), flag, original.key, str(macos.POWER_MODES.index(original.mode))]
        with_password(self._start, "Changing the power mode", askpass, _REMEDY)

    def _start(self) -> None:
        command = ["/bin/sh", "-c", _KEEPER, "corewatt-power-mode", *self._restore]
        self._keeper = Child(command, through_sudo=os.getuid() != 0)
        if not self._keeper.output.readline():
            self._keeper.how_it_ended()
            said = self._keeper.said()
            self._keeper.stop()
            kind = sudo.PasswordNeeded if sudo.wants_password(said) else CorewattError
            raise kind(f"Changing the power mode needs root, and sudo refused ({said}). To go on, {_REMEDY}.")

    def switch(self, mode: str) -> None:
        with suppress(BrokenPipeError):
            self._keeper.input.write(b"%d\n" % macos.POWER_MODES.index(mode))
        self._keeper.output.readline()
        if (setting := macos.power_setting()) is None or setting.mode != mode:
            raise CorewattError(
                f"pmset did not switch to the {mode} power mode ({self._keeper.said() or 'no reason given'})"
                ". Keep the Mac on one power source, or take that mode out of the plan. "
                f"To restore the mode by hand: sudo {' '.join(self._restore)}"
            )
        self.mode = mode

    def close(self) -> None:
        self._keeper.input.close()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.process.wait(FORCEFUL_S)
        self._keeper.stop()
