"""A figure as a PNG. Pillow tries five filters on each row, which for flat colours takes five times as long
and saves nothing.
"""

import struct
import zlib
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INCHES_IN_A_METRE = 39.3701


def encode(figure: "Figure", dpi: int) -> bytes:
    """The figure must be opaque."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    own_dpi, figure.dpi = figure.dpi, dpi
    try:
        pixels, (width, height) = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    finally:
        figure.dpi = own_dpi
    colours = Image.frombuffer("RGBA", (width, height), pixels, "raw", "RGBA", 0, 1).tobytes("raw", "RGB")
    # Each row starts with the number of its filter, and 0 is none.
    rows = np.pad(np.frombuffer(colours, np.uint8).reshape(height, -1), [(0, 0), (1, 0)])
    per_metre = round(dpi * _INCHES_IN_A_METRE)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),  # 8-bit RGB, not interlaced
        b"pHYs": struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT": zlib.compress(rows.data, 3),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
