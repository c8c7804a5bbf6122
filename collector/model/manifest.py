"""`recording.json`, and the format version.

Format 1 is the only one so far. A later format adds its reader or migration here.
"""

import json
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from corewatt.collector.model import installation
from corewatt.collector.model.errors import CorewattError, Notice

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT_VERSION = 1
FILE_NAME = "recording.json"

#: `damaged` is never stored: it is what opening a recording finds.
Status = Literal["recording", "complete", "interrupted", "damaged"]

#: The first release did not write these.
_LATER_KEYS = {"checksums", "utc_offset_s"}


@dataclass(frozen=True)
class MachineInfo:
    model: str | None = None
    chip: str | None = None
    os_build: str | None = None
    power_mode: str | None = None
    power_source: str | None = None

    def __str__(self) -> str:
        known = [self.chip, self.model, self.os_build and f"OS build {self.os_build}"]
        return ", ".join(filter(None, known)) or "unknown machine"


@dataclass(frozen=True)
class Cluster:
    """Cores of one kind that share a clock. A cluster that holds two kinds, as on M6, is listed as two."""

    name: str
    tier: int
    cpus: tuple[int, ...]
    steps_mhz: tuple[float, ...] = ()
    #: For each such part, the name of the whole: `S+P`.
    part_of: str | None = None

    @property
    def kind(self) -> str:
        """The name without its number: `P` for `P0`. Only a label; `tier` says how fast it is."""
        return self.name.rstrip("0123456789") or self.name


@dataclass(frozen=True)
class Checksum:
    size: int
    xxh3_64: str


@dataclass
class Manifest:
    id: str
    #: A name in the registry of sources, with any argument: `simulate:m4-pro`.
    source: str
    simulated: bool = False
    status: Status = "recording"
    machine: MachineInfo = field(default_factory=MachineInfo)
    clusters: list[Cluster] = field(default_factory=list)
    interval_s: float | None = None
    warnings: list[Notice] = field(default_factory=list)
    #: Sections and keys of the log that no table holds.
    passed_over: list[str] = field(default_factory=list)
    corewatt_version: str = field(default_factory=installation.version)
    #: The time zone in which a text log wrote its times.
    utc_offset_s: int | None = None
    #: By path within the folder. Empty until the recording is finished.
    checksums: dict[str, Checksum] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def write(self, folder: Path) -> None:
        draft = folder / f".{FILE_NAME}.draft"
        draft.write_text(json.dumps(self.to_dict(), indent=2) + "\n", encoding="utf-8")
        draft.replace(folder / FILE_NAME)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        from pydantic import ValidationError

        stored = _load(folder)
        if missing := cls.__dataclass_fields__.keys() - stored.keys() - _LATER_KEYS:
            raise _damaged(folder, f"it has no {min(missing)!r}")
        try:
            return _validated(stored)
        except ValidationError as error:
            first = error.errors()[0]
            raise _damaged(folder, f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from error


class LaterFormatError(CorewattError):
    """A later release wrote the recording, so this one must not try to mend it."""


def repair_command(folder: Path) -> str:
    return shlex.join(["corewatt", "repair", str(folder)])


def is_ours(folder: Path) -> bool:
    """Whether any release of corewatt wrote the folder's recording.json."""
    try:
        stored = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(stored, dict) and {"format_version", "corewatt_version"} <= stored.keys()


def salvage(folder: Path, known: dict[str, Any]) -> dict[str, Any]:
    """The fields that are sound in a damaged recording.json or, failing that, in `known`."""
    try:
        stored = _load(folder)
    except CorewattError:
        stored = {}
    sound = {}
    for name, value in [*known.items(), *stored.items()]:
        with suppress(ValueError):
            trial = _validated({"id": "", "source": "none", name: value})
            if name in Manifest.__dataclass_fields__:
                sound[name] = getattr(trial, name)
    return sound


def _load(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / FILE_NAME).read_bytes())
    except FileNotFoundError:
        raise CorewattError(f"{folder / FILE_NAME} is missing. Run: {repair_command(folder)}") from None
    except ValueError as error:
        raise _damaged(folder, str(error)) from error
    if (
        not isinstance(stored, dict)
        or type(version := stored.get("format_version")) is not int
        or version < 1
    ):
        raise _damaged(folder, "it has no whole number from 1 up as its format_version")
    if version != FORMAT_VERSION:
        raise LaterFormatError(
            f"{folder} has format version {version}, and this corewatt reads version {FORMAT_VERSION}. "
            "Upgrade corewatt."
        )
    return stored


def _validated(stored: dict[str, Any]) -> Manifest:
    """Unknown keys are ignored: later releases may add some without a new format version."""
    return _adapter().validate_json(
        json.dumps(stored, ensure_ascii=False).encode(errors="replace"), strict=True
    )


@cache
def _adapter() -> "TypeAdapter[Manifest]":
    from pydantic import TypeAdapter

    return TypeAdapter(Manifest)


def _damaged(folder: Path, reason: str) -> CorewattError:
    if not any((folder / name).exists() for name in ("raw/000.zst", "dvfs.parquet")) and not is_ours(folder):
        return CorewattError(f"{folder} is not a recording: corewatt did not write its {FILE_NAME}.")
    return CorewattError(f"{folder / FILE_NAME} is damaged ({reason}). Run: {repair_command(folder)}")
