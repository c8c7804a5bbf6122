"""`recording.json`, and the format version.

Format 1 is the only one so far. A later format adds its reader or migration here.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from corewatt.collector import installation
from corewatt.collector.errors import CorewattError, Notice

FORMAT_VERSION = 1
FILE_NAME = "recording.json"

Status = Literal["recording", "complete", "interrupted"]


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
    name: str
    tier: int
    cpus: tuple[int, ...]
    steps_mhz: tuple[float, ...] = ()

    @property
    def kind(self) -> str:
        """The name without its number: `P` for `P0`. Only a label; `tier` says how fast it is."""
        return self.name.rstrip("0123456789") or self.name


@dataclass
class Manifest:
    id: str
    #: `powermetrics`, `linux`, `none`, `simulate:CHIP` or `import`.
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

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def write(self, folder: Path) -> None:
        draft = folder / f".{FILE_NAME}.draft"
        draft.write_text(json.dumps(self.to_dict(), indent=2) + "\n", encoding="utf-8")
        draft.replace(folder / FILE_NAME)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / FILE_NAME
        try:
            stored = json.loads(path.read_bytes())
            if (found := stored["format_version"]) != FORMAT_VERSION:
                raise CorewattError(
                    f"{folder} has format version {found!r}, and this corewatt reads version "
                    f"{FORMAT_VERSION}. Upgrade corewatt."
                )
            return cls(
                id=stored["id"],
                source=stored["source"],
                simulated=stored["simulated"],
                status=stored["status"],
                machine=MachineInfo(**_known(MachineInfo, stored["machine"])),
                clusters=[
                    Cluster(each["name"], each["tier"], tuple(each["cpus"]), tuple(each["steps_mhz"]))
                    for each in stored["clusters"]
                ],
                interval_s=stored["interval_s"],
                warnings=[Notice(each["code"], each["message"]) for each in stored["warnings"]],
                passed_over=stored["passed_over"],
                corewatt_version=stored["corewatt_version"],
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CorewattError(
                f"{path} is damaged ({type(error).__name__}: {error}). Restore it from a copy, "
                f"or import the log in {folder / 'raw'} again."
            ) from error


def _known(shape: type[MachineInfo], stored: dict[str, Any]) -> dict[str, Any]:
    """Later releases may add keys without a new format version."""
    return {key: value for key, value in stored.items() if key in shape.__dataclass_fields__}
