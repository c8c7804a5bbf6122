"""Every analysis as a function: `corewatt.analyze.frequency(recording)`.

Each takes recordings, paths or lists of them. `where` keeps only some runs, as in
`where={"kernel": "float", "threads": [1, 2]}`, and `pool=True` allows inputs from unlike machines.
"""

from corewatt.analysis import analyses as _analyses

# Editors read analyze.pyi. At run time, an analysis is loaded when it is first used.
__all__ = [name.replace("-", "_") for name in _analyses.names()]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"There is no analysis {name!r}. The analyses are {', '.join(__all__)}.")
    from corewatt.analysis.registry import find

    return find(name).function
