"""A run as the events tell of it, held compactly: a recording may have a million marks."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class NotedRun:
    """Its times are on the uptime clock of its stream."""

    start_ns: int
    end_ns: int
    label: str | None
    interrupted: bool
    #: `details` as the `runs` table holds them.
    details_json: str | None
    #: Its trial's labels and its own other fields. Runs that are alike share them, so never change them.
    fields: Mapping[str, Any]
    serial: int | None = None

    @property
    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = json.loads(self.details_json or "{}")
        return details

    def add_details(self, more: Mapping[str, Any]) -> None:
        self.details_json = as_json(self.details | dict(more))


#: Runs that began together.
Trial = tuple[NotedRun, ...]


def as_json(details: Mapping[str, Any]) -> str | None:
    return sys.intern(json.dumps(details)) if details else None
