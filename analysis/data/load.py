"""A stored SPEC as typed values."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from corewatt.collector.loads.spec import read_settings


@dataclass(frozen=True)
class Load:
    kernel: str
    #: In the SPEC's order. `qos` is the class that held.
    settings: tuple[tuple[str, Any], ...] = ()

    def get(self, key: str, default: Any = None) -> Any:
        return dict(self.settings).get(key, default)

    def changed(self, **values: Any) -> "Load":
        """With other values. A value of None takes its key away."""
        settings = dict(self.settings) | values
        return Load(self.kernel, tuple(each for each in settings.items() if each[1] is not None))


@lru_cache(maxsize=4096)
def read_load(spec: str, held_qos: int | None) -> Load:
    kernel, settings = read_settings(spec)
    if held_qos is not None and "qos" in settings:
        settings["qos"] = held_qos
    return Load(kernel, tuple(settings.items()))
