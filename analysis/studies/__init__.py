"""One module for each analysis. It defines an `Analysis` of its own name, and that is all it takes."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from corewatt.collector.errors import UsageError

if TYPE_CHECKING:
    from corewatt.analysis.definition import Analysis


def names() -> list[str]:
    """As the command line spells them: `cluster-power`."""
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def find(name: str) -> "Analysis":
    module = name.replace("-", "_")
    if module.replace("_", "-") not in names():
        raise UsageError(f"There is no analysis {name!r}. The analyses are {', '.join(names())}.")
    found: Analysis = getattr(import_module(f"{__name__}.{module}"), module)
    return found
