"""A column of numbers as compact text, which `unpack` in samples.js reads."""

import base64
import zlib

import numpy as np
from numpy.typing import ArrayLike

Packed = dict[str, str | float]


def exact(values: ArrayLike) -> Packed:
    return _packed(values, "<f8", 1)


def rounded(values: ArrayLike, step: float) -> Packed:
    """To the nearest `step`. Whole numbers leave most of a float's bits zero, which then cost nothing."""
    return _packed(np.round(np.asarray(values, float) / step), "<f4", step)


def _packed(values: ArrayLike, kind: str, step: float) -> Packed:
    numbers = np.ascontiguousarray(values, kind)
    # All the first bytes, then all the second: like bytes compress far better side by side.
    planes = numbers.view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()
    text = base64.b64encode(zlib.compress(planes, 1)).decode()
    return {"width": numbers.itemsize, "step": step, "bytes": text}
