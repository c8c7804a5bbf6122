"""Moving a running load to the background and back: by taskpolicy, or without it by nice."""

import os
import subprocess
from contextlib import suppress

from corewatt.collector.loads.spawn import spawn, system_tool
from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.results import RunResult
from corewatt.collector.system import clock
from corewatt.collector.system.invoking_user import as_root

_NICEST = 19


class Demotion:
    """The `demote` and `restore` of one load. They apply to its process and all that descend from it."""

    def __init__(self, spec: LoadSpec, pid: int) -> None:
        # Here, so that only loads that are demoted pay for the import, and pay before they start.
        import psutil

        self._process = psutil.Process(pid)
        self._gone = (psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError)
        self._taskpolicy = system_tool("taskpolicy")
        steps = {"demote": spec.demote_s, "restore": spec.restore_s}
        self._pending = [(step, after_s) for step, after_s in steps.items() if after_s is not None]
        self._taken_ns: dict[str, int] = {}
        self._nice_before: dict[int, int] = {}
        self._warnings: list[Notice] = []

    @property
    def next_s(self) -> float | None:
        """When the next step is due, in seconds after the load's start."""
        return self._pending[0][1] if self._pending else None

    def step(self) -> None:
        step, _ = self._pending.pop(0)
        try:
            with suppress(*self._gone):
                if self._taskpolicy:
                    self._set_policy(self._taskpolicy, "-b" if step == "demote" else "-B")
                else:
                    self._set_nice(step == "demote")
            self._taken_ns[step] = clock.uptime_ns()
        except OSError as error:
            why = f"{error}." if self._taskpolicy else "on Linux only root may raise a priority again."
            message = f"Could not {step} the load: {why}"
            self._warnings.append(Notice("demote-failed" if step == "demote" else "restore-failed", message))

    def _set_policy(self, taskpolicy: str, flag: str) -> None:
        def apply(pid: int) -> str | None:
            with spawn([taskpolicy, flag, "-p", str(pid)], stderr=subprocess.PIPE) as tool:
                said = tool.communicate()[1].decode(errors="replace").strip()
            return f"taskpolicy ended with status {tool.returncode} ({said})" if tool.returncode else None

        # The parent first: children that it starts from then on inherit its policy.
        complaint = apply(self._process.pid)
        if complaint and self._process.is_running():
            raise OSError(complaint)
        for child in self._process.children(recursive=True):
            apply(child.pid)

    def _set_nice(self, demote: bool) -> None:
        for process in [self._process, *self._process.children(recursive=True)]:
            with suppress(*self._gone):
                for thread in process.threads():
                    with suppress(*self._gone):
                        self._renice(thread.id, demote)

    def _renice(self, thread: int, demote: bool) -> None:
        if demote:
            self._nice_before[thread] = os.getpriority(os.PRIO_PROCESS, thread)
            os.setpriority(os.PRIO_PROCESS, thread, _NICEST)
        else:
            inherited = self._nice_before.get(self._process.pid, 0)
            with as_root():
                os.setpriority(os.PRIO_PROCESS, thread, self._nice_before.get(thread, inherited))

    def add_to(self, result: RunResult) -> None:
        result.details["demotion"] = "taskpolicy" if self._taskpolicy else "nice"
        for step, taken_ns in self._taken_ns.items():
            result.details[f"{step}d_s"] = max(0.0, (taken_ns - result.start_ns) / 1e9)
        result.warnings += self._warnings
        if self._pending and not result.interrupted:
            step, after_s = self._pending[0]
            message = f"A load ended before its {step}={after_s:g} was due. Lengthen it, or {step} it sooner."
            result.warnings.append(Notice("demotion-missed", message))
