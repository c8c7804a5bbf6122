"""The QoS that macOS really gave a load. It lowers a request silently, and only the priority shows it."""

from collections.abc import Sequence

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.results import RunResult

#: The base priority of each class, from xnu's thread_policy.c. A SPEC cannot ask for 21, the default.
_PRIORITIES = {33: 46, 25: 37, 21: 31, 17: 20, 9: 4}
_HELD_DOWN = "corewatt itself was started at a lowered QoS, as by taskpolicy or a background launchd job."
_CAUSES = {
    25: "macOS allows no more to a process that descends from no application, as under ssh or launchd. "
    "For 33, start corewatt in a terminal on the Mac itself.",
    21: "macOS did not give the load an application's role, without which it allows no more.",
    17: _HELD_DOWN,
    9: _HELD_DOWN,
}


def note_held_qos(result: RunResult, spec: LoadSpec, priorities: Sequence[int]) -> None:
    """`priorities` has one for each thread, which is -1 where macOS would not say."""
    lowest = min(priorities)
    if lowest < 0:
        result.qos = None
        message = f"macOS did not report the priority of {spec.kernel}, so the QoS that held is unknown."
        result.warnings.append(Notice("qos-unknown", message))
        return
    reached = max((qos for qos, priority in _PRIORITIES.items() if priority <= lowest), default=9)
    # A priority above the request's is only lent, by a thread that waits for this one.
    result.qos, result.priority = min(reached, spec.qos), lowest
    if result.qos != spec.qos:
        message = f"{spec.kernel} asked for QoS {spec.qos} but ran at {result.qos}, and is labelled so."
        result.warnings.append(Notice("qos-differs", f"{message} {_CAUSES[result.qos]}"))
