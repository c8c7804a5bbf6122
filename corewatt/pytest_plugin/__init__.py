"""The pytest plugin: its options, and the fixture `corewatt`.

pytest loads this in every session. Until a test or an option asks for more, it imports nothing but pytest.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from corewatt.pytest_plugin.fixture import Meter
    from corewatt.pytest_plugin.session import MeasuringSession

#: Options that ask for a result, and so are checked before any test runs.
_OF_THE_RESULT = ["compare", "fail_if", "save", "csv", "markdown", "recording"]
_SESSION = "corewatt-session"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("corewatt", "time and energy of callables (corewatt)")

    def add(names: str, meaning: str, **settings: Any) -> None:
        group.addoption(*(f"--corewatt-{name}" for name in names.split()), help=meaning, **settings)

    add("save", "Save the result as JSON, to serve as a baseline. - prints it.", metavar="FILE")
    add("compare baseline", "Set each test against this saved result or recording.", metavar="JSON|REC")
    add(
        "fail-if", "Fail past this limit: 'energy_j>+5%%'. May be repeated.", action="append", metavar="LIMIT"
    )
    add("markdown", "Write a Markdown summary. - prints it.", metavar="FILE")
    add("csv", "Write CSV, a row for each test. - prints it.", metavar="FILE")
    add("recording", "Keep the recording.", metavar="REC")
    add("force", "Replace outputs that exist. The baseline is never replaced.", action="store_true")
    add("disable", "Call each callable once, and measure nothing.", action="store_true")
    add("runs", "Exactly this many runs of each test. Default: until it is settled.", type=int, metavar="N")
    add("min-runs", "The fewest runs of each test. Default: 5.", type=int, metavar="N")
    add("max-runs", "The most runs of each test. Default: 30.", type=int, metavar="N")
    add("max-time", "The time for each test. Default: 3min, or ten runs if longer.", metavar="TIME")
    add("precision", "The margin that is narrow enough. Default: 5%%.", metavar="PERCENT")
    add("warmup", "Uncounted runs before those. Default: 1.", type=int, default=1, metavar="N")
    add("per", "The count to give the cost of. Default: a test's only count.", metavar="NAME")
    add("source", "As for record. none gives times alone. Default: this machine's.", metavar="SOURCE")
    add("interval", "Sampling interval. Default: 0.1.", type=float, default=0.1, metavar="SECONDS")
    add("powermetrics", "Run this executable as powermetrics.", metavar="PATH")
    add("sudo", "Run that executable through sudo.", action="store_true")


def pytest_sessionstart(session: pytest.Session) -> None:
    if any(session.config.getoption(f"corewatt_{name}") for name in _OF_THE_RESULT):
        _session(session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under xdist, only a worker knows that a test wanted to be measured."""
    if getattr(node, "workeroutput", {}).get(_SESSION):
        _session(node.config).was_wanted = True


@pytest.fixture
def corewatt(request: pytest.FixtureRequest) -> "Iterator[Meter]":
    """Measure the time and energy of a callable: `result = corewatt(function, *args, **kwargs)`."""
    if hasattr(request.config, "workeroutput"):
        request.config.workeroutput[_SESSION] = True
    with _session(request.config).meter_for(request.node.nodeid) as meter:
        yield meter


def _session(config: pytest.Config) -> "MeasuringSession":
    from corewatt.pytest_plugin.session import MeasuringSession

    found: MeasuringSession | None = config.pluginmanager.get_plugin(_SESSION)
    if found is None:
        config.pluginmanager.register(found := MeasuringSession(config), _SESSION)
    return found
