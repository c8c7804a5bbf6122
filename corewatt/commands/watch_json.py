"""What `corewatt watch --json` prints: a line for each sample, under the names of the tables' columns."""

import json
from datetime import datetime
from typing import Any

from corewatt.collector.recorder.frames import Frame, Row

SCHEMA_VERSION = 1


def json_line(frame: Frame, source: str, simulated: bool) -> str:
    line = {
        "schema_version": SCHEMA_VERSION,
        "source": source,
        "simulated": simulated,
        **_without(frame.sample, "recording_id"),
        "clusters": [_without(row, "sample", "recording_id") for row in frame.clusters],
        "cores": [_without(row, "sample", "recording_id") for row in frame.cores],
    }
    return json.dumps(line, separators=(",", ":"), allow_nan=False, default=_iso_time)


def _without(row: Row, *names: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in names}


def _iso_time(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")
