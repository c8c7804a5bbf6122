"""How a recording shows the QoS that held, which may be lower than the one asked for."""

import math
import re

from corewatt.collector.model.errors import Notice

UNCHECKED = Notice(
    "qos-unchecked",
    "An earlier corewatt recorded the QoS that loads asked for, not the one that held. Loads labelled 25 or "
    "33 ran at 21 if it was started in a terminal, and at no more than 25 otherwise. Record them again to "
    "tell those classes apart. 9 and 17 are not affected.",
)


def spec_as_held(spec: str | None, qos: float | None) -> str | None:
    """A stored SPEC with the QoS that held, to name its run by. It is for reading: 21 does not parse."""
    if not isinstance(spec, str) or qos is None or math.isnan(qos):
        return spec
    return re.sub(r"^([\w-]+:(?:threads=\d+,)?qos=)\d+", rf"\g<1>{qos:.0f}", spec)
