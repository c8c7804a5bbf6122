"""What `Recording` offers but only analysis can make. `corewatt/__init__.py`, above both, fills it in."""

from collections.abc import Callable
from typing import Any

#: Gives a recording's zoomable timeline, as HTML.
timeline_page: Callable[[Any], str]
