"""When one input's trials ran, as arrays."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corewatt.analysis.stats.fitting import Flags, Floats

#: Samples and runs are aligned to about this.
ALIGNMENT_S = 0.02


@dataclass(frozen=True)
class Spans:
    """Columns of the table of trials."""

    start_s: Floats
    end_s: Floats
    whole_start_s: Floats
    whole_end_s: Floats
    slept_s: Floats
    role: NDArray[Any]
    timed: Flags

    @classmethod
    def of(cls, trials: pd.DataFrame) -> "Spans":
        kinds = {"role": object, "timed": bool}
        return cls(*(np.asarray(trials[each.name], kinds.get(each.name, float)) for each in fields(cls)))

    def __getitem__(self, rows: Any) -> "Spans":
        return Spans(*(getattr(self, each.name)[rows] for each in fields(self)))
