"""A plan: the keys of its file, and reading a built-in one or a TOML file.

Each key's description completes "It must be ..." in an error message.
"""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from corewatt.collector.experiments.plans import BUILTIN_FOLDER, builtin_names
from corewatt.collector.loads.catalogue import is_own_kernel
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.masking import masked_document, secret_values
from corewatt.collector.model.paths import expanded
from corewatt.collector.model.wording import closest, did_you_mean
from corewatt.collector.store.event_file import read_events

_DAY_S = 86_400
_SECONDS = f"a number of seconds from 0 to {_DAY_S:,}"

_Seconds = Annotated[float, Field(ge=0, le=_DAY_S)]
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

#: A load's keys are those of a SPEC, which `make_spec` checks.
Load = dict[str, object]

MAX_PLAN_BYTES = 16 << 20

_OF_A_KERNEL = """description = {description}
repeats = 3
warmup = 1

[[experiment]]
[[experiment.load]]
kernel = {kernel}
threads = "1..max(all, 3)"
seconds = 2
"""


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Wait(Table):
    """When a machine counts as quiet and cool."""

    #: The most CPU power that counts as quiet.
    power_mw: float = Field(default=300, gt=0, description="a CPU power above 0, in milliwatts")
    #: Where the source has no CPU power: the most active residency, averaged over the cores.
    busy_pct: float = Field(default=15, gt=0, le=100, description="a percentage above 0, up to 100")
    #: Whether thermal pressure must be `Nominal`.
    cool: bool = Field(default=True, description="true or false")
    #: After this the trial runs anyway, with a warning.
    timeout_s: _Seconds = Field(default=30, description=_SECONDS)


class MinCores(Table):
    fast: int = Field(default=0, ge=0, description="a whole number of cores")
    slow: int = Field(default=0, ge=0, description="a whole number of cores")
    all: int = Field(default=0, ge=0, description="a whole number of cores")


class Experiment(Table):
    #: Stored in the column `experiment` of `runs`. By default it is the file's name.
    name: str | None = Field(default=None, min_length=1, description="text in quotes")
    #: One or more `[[experiment.load]]` tables, which run together.
    load: Annotated[list[Load], _ONE_OR_MORE] = Field(
        min_length=1, description="one or more [[experiment.load]] tables"
    )
    #: Whether each load also runs by itself.
    alone: bool = Field(default=False, description="true or false")
    #: Rounds for this experiment, in place of the plan's.
    repeats: int | None = Field(default=None, ge=1, description="a whole number from 1 up")
    #: `low`, `automatic` or `high`, or a list of those.
    power_mode: Annotated[list[Literal["low", "automatic", "high"]], _ONE_OR_MORE] = Field(
        default=[], min_length=1, description='"low", "automatic" or "high", or a list of those'
    )
    #: With fewer cores, such as `{ fast = 3, slow = 1 }` or `{ all = 4 }`, the experiment is left out.
    min_cores: MinCores = Field(default=MinCores(), description="a table, such as { fast = 3, slow = 1 }")


class PlanFile(Table):
    #: The title of its report.
    description: str = Field(default="", description="text in quotes")
    #: Built-in plans or files to run first. Each keeps its own settings, except `seed`.
    include: Annotated[list[str], _ONE_OR_MORE] = Field(
        default=[], description="a list of built-in plans' names or of plan files"
    )
    #: Rounds. Each runs every trial once, so drift falls on all alike. Use three or more for intervals.
    repeats: int = Field(default=1, ge=1, description="a whole number from 1 up")
    #: Within each round: `random` or `listed`.
    order: Literal["random", "listed"] = Field(default="random", description='"random" or "listed"')
    #: Fixes the random order.
    seed: int = Field(default=0, ge=0, description="a whole number from 0 up")
    #: Extra runs of the first trial, which analyses ignore.
    warmup: int = Field(default=0, ge=0, description="a whole number of trials from 0 up")
    #: The idle baseline before each round and power mode, and at the end. 0 takes none.
    baseline_s: _Seconds = Field(default=2, description=_SECONDS)
    #: The rest after each trial. Energy needs at least three samples of it.
    gap_s: _Seconds = Field(default=1, description=_SECONDS)
    #: Whether to leave out trials whose kernel or power mode is missing, and not refuse the plan.
    skip_unavailable: bool = Field(default=False, description="true or false")
    #: With this table, each trial waits until the machine is quiet and cool.
    wait: Wait | None = Field(default=None, description="a [wait] table")
    #: One or more `[[experiment]]` tables.
    experiment: Annotated[list[Experiment], _ONE_OR_MORE] = Field(
        default=[], description="one or more [[experiment]] tables"
    )


#: The keys that hold tables of their own.
NESTED: dict[str, type[Table]] = {"wait": Wait, "experiment": Experiment, "min_cores": MinCores}


@dataclass(frozen=True, eq=False)
class Section:
    """One file of a plan. Its settings hold for its own experiments only."""

    name: str
    #: How messages name it.
    origin: str
    text: str
    settings: PlanFile
    is_builtin: bool = False
    #: Where the path of a kernel's file starts from.
    folder: Path = Path()

    @property
    def secrets(self) -> list[str]:
        """The values of its commands' factors that are secret, by their names or by where they stand."""
        loads = (load for experiment in self.settings.experiment for load in experiment.load)
        return [secret for load in loads for secret in _secrets_of(load)]

    @property
    def masked_text(self) -> str:
        return masked_document(self.text, self.secrets)


def _secrets_of(load: Load) -> Iterator[str]:
    texts = {key.lower(): list(map(str, _each(value))) for key, value in load.items()}
    commands = "\n".join(texts.pop("run", []))
    for key, values in texts.items():
        around = re.split(re.escape(f"{{{key}}}"), commands, flags=re.IGNORECASE)
        for value in values if around[1:] else ():
            yield from secret_values({key: value}, value.join(around))


def _each(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Plan:
    #: In the order in which they run: the included files, then the one that was named.
    sections: Sequence[Section]

    @property
    def main(self) -> Section:
        return self.sections[-1]

    @property
    def name(self) -> str:
        return self.main.name

    @property
    def description(self) -> str:
        return self.main.settings.description

    @property
    def fingerprint(self) -> str:
        """Equal for plans that differ only in comments, layout, description, secrets or waits."""
        secrets = [secret for section in self.sections for secret in section.secrets]
        return _digest(masked_document(self._meaning, secrets))

    def has_fingerprint(self, stored: str) -> bool:
        """Version 0.1.0 took its fingerprints before masking."""
        return stored in (self.fingerprint, _digest(self._meaning))

    @property
    def _meaning(self) -> str:
        ignored = {"description", "include", "wait", "skip_unavailable"}
        return "".join(each.settings.model_dump_json(exclude=ignored) for each in self.sections)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def load_plan(name_or_path: str | os.PathLike[str]) -> Plan:
    """Read a plan and those it includes. A built-in name wins over a file: `./quick` is the file.

    A kernel's file stands for a plan that runs it on each number of threads.
    """
    if is_own_kernel(path := os.fspath(name_or_path)):
        quoted = {"description": f"How does {Path(path).name} scale with threads?", "kernel": path}
        text = _OF_A_KERNEL.format_map(
            {key: json.dumps(each, ensure_ascii=False) for key, each in quoted.items()}
        )
        return Plan([Section(Path(path).name, f"The plan for {path}", text, _parse(text, path))])
    return Plan(list(_sections(name_or_path, Path(), set())))


def with_builtin_texts(plan: Plan, texts: Mapping[str, str]) -> Plan:
    """The plan, with these texts for the built-in plans of those names."""
    return Plan(
        [
            replace(each, text=texts[each.name], settings=_parse(texts[each.name], each.origin))
            if each.is_builtin and each.name in texts
            else each
            for each in plan.sections
        ]
    )


def own_description(recording: Path) -> str:
    """That of the plan which made a recording. Empty for a built-in plan."""
    events = read_events(recording) if recording.is_dir() else ()
    if (plan := next((event for event in events if event["event"] == "plan"), None)) is None:
        return ""
    with suppress(tomllib.TOMLDecodeError):
        description = str(tomllib.loads(plan["files"][-1]["text"]).get("description", ""))
        is_builtin = plan["name"] in builtin_names() and description == load_plan(plan["name"]).description
        return "" if is_builtin else " ".join(description.split())
    return ""


def key_path(*steps: str | int) -> str:
    """Where a key is, counting tables from 1: `experiment[2].load[1].qos`."""
    return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def _sections(name: str | os.PathLike[str], folder: Path, seen: set[Path]) -> Iterator[Section]:
    if is_builtin := name in builtin_names():
        path, origin = BUILTIN_FOLDER / f"{name}.toml", f"Plan {name}"
    else:
        path = folder / expanded(name)
        origin = str(path)
    if path.resolve() in seen:
        raise UsageError(f"`include` brings in {name} a second time. Name each plan once.")
    seen.add(path.resolve())
    text = _read(path)
    settings = _parse(text, origin)
    for included in settings.include:
        yield from _sections(included, path.parent, seen)
    yield Section(path.stem, origin, text, settings, is_builtin, path.parent.absolute())


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PLAN_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError):
        raise UsageError(
            f"{path} is neither a plan file nor a built-in plan.{did_you_mean(path.name, builtin_names())} "
            f"The built-in plans are {', '.join(builtin_names())}."
        ) from None
    except OSError as error:
        raise CorewattError(f"The plan {path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_PLAN_BYTES:
        raise UsageError(f"{path} is over {MAX_PLAN_BYTES >> 20} MiB, the limit for a plan.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from None


def _parse(text: str, origin: str) -> PlanFile:
    example = "For an example: corewatt sweep quick --print"
    try:
        settings = PlanFile.model_validate(tomllib.loads(text))
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise UsageError(f"{origin}: {_explain(first['type'], first['loc'], first['input'])}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid TOML: {error}. {example}") from None
    if not settings.experiment and not settings.include:
        raise UsageError(f"{origin} has no [[experiment]] and no `include`, so nothing would run. {example}")
    return settings


def _explain(fault: str, where: Sequence[str | int], value: object) -> str:
    *parents, key = (step for step in where if isinstance(step, str))
    table: type[Table] = NESTED[parents[-1]] if parents else PlanFile
    while isinstance(where[-1], int):
        where = where[:-1]
    if fault != "extra_forbidden":
        found = "is missing" if fault == "missing" else f"is {value!r:.60}"
        return f"`{key_path(*where)}` {found}. It must be {table.model_fields[key].description}."
    if parents and key in PlanFile.model_fields:
        hint = f" `{key}` belongs at the top of the file, above the first table."
    else:
        meant = closest(key, table.model_fields)
        hint = f" Did you mean `{meant}`?" if meant else ""
    return f"`{key_path(*where)}` is not a key.{hint} Allowed here: {', '.join(table.model_fields)}."
