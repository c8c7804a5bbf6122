"""Cluster power that a second source added, in the rows that have `power_is_added`."""

import numpy as np

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.stream import Columns

_LEAST_SHARE = 0.9
#: The first sample never has any, and one late reading costs two more.
_SPARE_SAMPLES = 3


class AddedPower:
    """Analyses prefer reported power to their estimate, so a few samples of it would cost them the rest."""

    def __init__(self) -> None:
        self._samples = self._covered = 0

    def note(self, samples: Columns, clusters: Columns) -> None:
        self._samples += len(samples["sample"])
        if "power_is_added" in clusters:
            self._covered += len(np.unique(clusters["sample"][clusters["power_is_added"]]))

    @property
    def _is_patchy(self) -> bool:
        return 0 < self._covered < _LEAST_SHARE * (self._samples - _SPARE_SAMPLES)

    def settled(self, clusters: Columns) -> Columns:
        if not self._is_patchy or "power_is_added" not in clusters:
            return clusters
        return clusters | {"power_mw": np.where(clusters["power_is_added"], np.nan, clusters["power_mw"])}

    def warnings(self) -> list[Notice]:
        message = (
            f"IOReport gave each cluster's power for only {self._covered:,} of {self._samples:,} samples. "
            "That is kept in the raw log alone, and analyses estimate it, as they do without IOReport."
        )
        return [Notice("patchy-cluster-power", message)] if self._is_patchy else []
