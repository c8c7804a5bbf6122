"""The `corewatt analyze` commands that give what a report leaves out."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from corewatt.analysis.dataset.selection import Condition, Selection, conditions_in
from corewatt.analysis.inputs.names import file_names
from corewatt.analysis.inputs.sheets import POWER
from corewatt.analysis.inputs.sidecars import Sidecar
from corewatt.analysis.plot.lettering import printable
from corewatt.analysis.report.jobs import Job
from corewatt.collector.model.masking import masked, with_tilde
from corewatt.collector.model.paths import expanded
from corewatt.collector.model.table_files import ColumnChoice
from corewatt.collector.store.outputs import STDOUT
from corewatt.collector.store.recording import Recording


@dataclass(frozen=True)
class Origin:
    """How a report's recordings were named, opened and selected."""

    #: Paths, patterns, recordings or DataFrames, as the user gave them.
    inputs: Sequence[object]
    #: What they held, before `selection`.
    opened: Sequence[Recording]
    selection: Selection = field(default_factory=Selection)
    sidecar: Sidecar = None
    columns: ColumnChoice = None


@dataclass(frozen=True)
class Commands:
    """Writes them for a shell. Each is empty where no command could name the same data.

    The page is for sharing, so paths start from the folder that holds the inputs wherever they can.
    """

    origin: Origin
    idle: object
    pool: bool
    #: Of the figures' files, as `--plot` takes them.
    ending: str
    size: str

    def printing(self, job: Job, *more: str) -> str:
        if not self._inputs or ("idle" in job.options and not self._idle):
            return ""
        command = shlex.join(["corewatt", "analyze", job.analysis.name, *self._arguments(job), *more])
        # The page could not show a control character as it is.
        return command if printable(command) == command else ""

    def drawing(self, job: Job, name: str, chart: str = "") -> str:
        """Writes that chart, or else the main one, to a file called `name`."""
        chosen = ["--chart", chart] if chart else []
        size = [] if self.size == "blog" else ["--size", self.size]
        return self.printing(job, *chosen, *size, "--plot", f"{name}.{self.ending}")

    @property
    def are_possible(self) -> bool:
        return bool(self._inputs)

    @property
    def first_input(self) -> str:
        """By which a reader finds the folder to run them in. Empty if that is the report's working folder."""
        return self._spelt(self._inputs[0]) if self._inputs and self._holder else ""

    def _arguments(self, job: Job) -> Iterator[str]:
        origin, selection = self.origin, self.origin.selection
        paths, narrowed = self._inputs, {"experiment": list(job.experiments)}
        if len(job.data) < len(origin.opened):
            # A condition may name a value that only other inputs have, and a sheet's rows need the sheet.
            if selection.where or origin.sidecar or any(recording.given.name for recording in job.data):
                narrowed["input"] = [self._names[log.path, log.given.name] for log in job.data]
            else:
                paths = [_absolute(recording.path) for recording in job.data]
        yield from map(self._spelt, paths)
        # A key that is given twice with = means either value, so the narrower one must stand alone.
        conditions = [
            condition
            for condition in conditions_in(selection.where)
            if condition.sign != "=" or not narrowed.get(condition.key.strip())
        ]
        for condition in [*conditions, *(Condition(key, "=", values) for key, values in narrowed.items())]:
            for text in _conditions_as_typed(condition):
                yield from ["--where", masked(text)]
        options = {
            "from": selection.start,
            "to": selection.end,
            "label": selection.label,
            "sidecar": origin.sidecar,
            "columns": origin.columns,
            **job.options,
        }
        for name, value in options.items():
            if value is not None:
                yield from [f"--{name}", self._idle_as_typed if name == "idle" else masked(_as_typed(value))]
        yield from ["--pool"] if self.pool else []

    @cached_property
    def _inputs(self) -> list[Path]:
        paths = [path for given in self.origin.inputs if (path := _path_of(given))]
        return paths if len(paths) == len(self.origin.inputs) else []

    @cached_property
    def _idle(self) -> Path | str | None:
        """A log or a pattern, or else a power."""
        return self.idle if isinstance(self.idle, str) and POWER.fullmatch(self.idle) else _path_of(self.idle)

    @property
    def _idle_as_typed(self) -> str:
        return self._spelt(self._idle) if isinstance(self._idle, Path) else str(self._idle)

    @cached_property
    def _names(self) -> dict[tuple[Path, str], str]:
        """What `--where input=` calls each recording."""
        opened = self.origin.opened
        return dict(zip(((log.path, log.given.name) for log in opened), file_names(opened), strict=True))

    @cached_property
    def _holder(self) -> Path | None:
        """The folder that holds all that was read. None if a path may start from the working one."""
        named = [*self._inputs, *([self._idle] if isinstance(self._idle, Path) else [])]
        # A pattern's own folders do not exist.
        folders = (next(filter(Path.is_dir, path.parents), path) for path in named)
        holder = Path(os.path.commonpath(list(folders)))
        read = [path for log in self.origin.opened for path in (log.path, log.given.sidecar) if path]
        if (
            holder in Path.home().parents
            or "/" in str(self.origin.sidecar)
            or not all(_absolute(path).is_relative_to(holder) for path in read)
        ):
            return None
        return holder

    def _spelt(self, path: Path) -> str:
        folder = self._holder or Path.cwd()
        # From above the home folder, a path would hold the user's name.
        if not path.is_relative_to(folder) or folder in Path.home().parents:
            return with_tilde(str(path))
        text = str(path.relative_to(folder))
        # Such a name would pass for an option, or zsh would expand it.
        return f"./{text}" if text.startswith(("-", "=")) else text


def _path_of(given: object) -> Path | None:
    """None for what no path stands for: a pipe, a DataFrame, or a recording that is not all of its file."""
    if isinstance(given, Recording):
        told = given.given
        is_plain = not (given.selection or told.name or told.sidecar or told.columns)
        return _path_of(given.path) if is_plain and given.path.exists() else None
    if not isinstance(given, str | os.PathLike) or (path := expanded(given)) == STDOUT or path.is_fifo():
        return None
    return _absolute(path)


def _absolute(path: Path | str) -> Path:
    # Path.resolve would follow a link, and so change the input's name.
    return Path(os.path.abspath(path))  # noqa: PTH100


def _conditions_as_typed(condition: Condition) -> list[str]:
    """One for each value of a list, since a value may hold commas of its own."""
    key, sign, value = condition
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [f"{key}{sign}{one}" for one in values]


def _as_typed(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={name}" for key, name in value.items())
    return ",".join(value) if isinstance(value, list | tuple) else str(value)
