"""Every analysis as a function: `corewatt.analyze.frequency(recording)`."""

from typing import TYPE_CHECKING

from corewatt.analysis import studies

if TYPE_CHECKING:
    from corewatt.analysis.definition import Analysis


def __dir__() -> list[str]:
    return [name.replace("-", "_") for name in studies.names()]


def __getattr__(name: str) -> "Analysis":
    if name not in __dir__():
        raise AttributeError(f"There is no analysis {name!r}. The analyses are {', '.join(__dir__())}.")
    return studies.find(name)
