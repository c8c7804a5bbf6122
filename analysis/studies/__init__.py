"""One module or folder for each analysis. It has an `ANALYSIS`, and a function of its own name."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from corewatt.analysis.core.definition import Analysis
    from corewatt.analysis.core.result import Result


def names() -> list[str]:
    """As the command line spells them: `cluster-power`."""
    return list(_names())


@cache
def _names() -> tuple[str, ...]:
    return tuple(sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)))


def find(name: str) -> "Callable[..., Result]":
    function: Callable[..., Result] = getattr(_module(name), name.replace("-", "_"))
    return function


def definition(name: str) -> "Analysis":
    found: Analysis = _module(name).ANALYSIS
    return found


def _module(name: str) -> ModuleType:
    if name.replace("_", "-") not in names():
        raise UsageError(f"There is no analysis {name!r}. The analyses are {', '.join(names())}.")
    return import_module(f"{__name__}.{name.replace('-', '_')}")
