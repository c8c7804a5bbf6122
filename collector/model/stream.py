"""What a reader of raw streams gives the build: chunks of bytes in, batches of columns out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Cluster, MachineInfo

Floats = NDArray[np.float64]


class Coded(NamedTuple):
    """A text column: for each row a position in `names`, or NaN for null."""

    codes: NDArray[Any]
    names: list[str]


#: Column name to a numpy array (NaN is null) or a `Coded`. A column that is left out is all null.
Columns = dict[str, Any]

#: Table name to its columns, for some whole samples. Every table has `sample`.
#:
#: `samples` also has `offset` (of the sample's first byte in its stream), and may have `stamp_s` (Unix
#: seconds) and `after_gap`. The build adds `segment`, `start_s` and `time`, and the clusters' `tier`.
#: If `clusters` has `core_count`, a total over another number of cores than the topology's becomes null.
Batch = dict[str, Columns]


@dataclass
class Findings:
    machine: MachineInfo = field(default_factory=MachineInfo)
    clusters: list[Cluster] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    simulated: bool = False
    utc_offset_s: int | None = None
    #: False if nothing in the bytes came from the reader's source.
    recognised: bool = True


class StreamReader(Protocol):
    def read(self, chunks: Iterable[bytes], first_sample: int) -> Iterator[Batch]:
        """Called for each stream of a recording in turn. A chunk may end anywhere."""

    def findings(self) -> Findings:
        """About all the streams read."""
