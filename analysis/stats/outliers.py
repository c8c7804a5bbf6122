"""Runs that lie far from their repeats. They are named, and never dropped."""

import numpy as np
import pandas as pd

#: Iglewicz and Hoaglin's modified z-score of 3.5, in median absolute deviations.
_DEVIATIONS = 3.5 / 0.6745
_FEWEST, _FEWEST_FOR_A_SPREAD = 3, 5
#: The least distance, as a share of the median. Three or four runs may agree closely by chance.
_SHARE, _SHARE_AMONG_FEW = 0.2, 0.5


def outlying(values: "pd.Series[float]", groups: "pd.Series[str]") -> "pd.Series[bool]":
    alike = values.groupby(groups)
    median, count = alike.transform("median"), alike.transform("count")
    distance = (values - median).abs()
    least = median * np.where(count >= _FEWEST_FOR_A_SPREAD, _SHARE, _SHARE_AMONG_FEW)
    spread = distance.groupby(groups).transform("median")
    return (count >= _FEWEST) & (distance > _DEVIATIONS * spread) & (distance > least)
