"""Drawing means with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def error_bars(ax: "Axes", x: Any, rows: pd.DataFrame, **look: Any) -> None:
    """`rows` has three columns: value, low and high. A mean without an interval gets no bar."""
    value, low, high = rows.to_numpy(dtype=float).T
    margins = np.abs([value - low, high - value]) if np.isfinite(low).any() else None
    ax.errorbar(x, value, margins, **{"marker": "o", "capsize": 2, "elinewidth": 0.9, **look})
