"""The SPEC syntax, `KERNEL[:key=value,...]`."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from corewatt.collector.loads import values as read
from corewatt.collector.loads.catalogue import COMPILED as COMPILED
from corewatt.collector.loads.catalogue import IN_CORE as IN_CORE
from corewatt.collector.loads.catalogue import KERNELS as KERNELS
from corewatt.collector.loads.catalogue import LANGUAGES, is_compiled, is_own_kernel
from corewatt.collector.loads.values import QOS_CLASSES as QOS_CLASSES
from corewatt.collector.loads.values import parse_size as parse_size
from corewatt.collector.model.errors import UsageError
from corewatt.collector.model.factors import NAME, read_count, read_factor
from corewatt.collector.model.masking import Masker, masked, secret_values
from corewatt.collector.model.paths import expanded
from corewatt.collector.model.wording import did_you_mean, unescaped
from corewatt.collector.model.wording import spell as spell

MAX_THREADS = 1024
MAX_LOOPS = 10**15
DEFAULT_SECONDS = 2.0
DEFAULT_SIZE = "200MB"
LEAST_WORKING_SET = 1000

_READERS: dict[str, Callable[[str], Any]] = {
    "threads": read.whole_number(1, MAX_THREADS),
    "qos": read.parse_qos,
    "loops": read.whole_number(1, MAX_LOOPS),
    "seconds": read.duration,
    "start": read.delay,
    "dispatch": lambda text: read.one_of("pthread", "gcd")(text.lower().replace("pthreads", "pthread")),
    "duty": read.share,
    "demote": read.delay,
    "restore": read.delay,
    "label": read.any_text,
    "file": read.any_text,
    "size": read.size_text,
    "access": read.one_of("stream", "chase"),
    "dir": read.any_text,
    "tool": read.one_of("zstd", "aa"),
    "matrix": read.whole_number(16, 16_384),
    "run": read.any_text,
    "shell": read.one_of("yes", "no"),
    "output": read.one_of("hide", "show"),
    "settings": read.any_text,
}
#: The keys that are fields of LoadSpec. The others go into its `options`.
_FIELDS = {key: key for key in ("threads", "qos", "loops", "seconds", "dispatch", "duty", "label")} | {
    key: f"{key}_s" for key in ("start", "demote", "restore")
}
_DEFAULTS = {"threads": 1, "start": 0, "dispatch": "pthread", "duty": 1}
_EVERY_LOAD = ("qos", "seconds", "start", "demote", "restore", "label")
_IN_CORE_KEYS = ("threads", "loops", "dispatch", "duty")
_OWN_KEYS = {
    "memory": (*_IN_CORE_KEYS, "size", "access"),
    "compress": ("threads", "loops", "file", "size", "dir", "tool"),
    "hash": ("threads", "loops", "file", "size", "dir"),
    "gpu": ("loops", "matrix"),
    "command": ("run", "shell", "output"),
}
#: The keys of `import --run` that fill columns of `runs`, whatever was running.
_DECLARED_COLUMNS = ("threads", "qos", "loops", "label")
#: `thread` and `secs` are this like a key, and so are slips. `batch` is less like `dispatch`.
_SLIP_LIKENESS = 0.7

_PAIR = re.compile(r'([^=,"]*+)=\s*+(?:"((?:[^"\\]|\\.)*)"\s*|([^,"]*+))(?:,|\Z)', re.DOTALL)
_EXAMPLE = "A SPEC looks like float:threads=4,qos=background,seconds=2."


@dataclass(frozen=True)
class Build:
    library: Path
    #: What a run's `details` say of the code that ran.
    details: Mapping[str, str]


@dataclass
class KernelFile:
    """The source of a kernel of the user's own. Loads that share one also share its build."""

    path: Path
    build: Build | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class LoadSpec:
    """One load. `start_s` counts from the beginning of its trial, `demote_s` and `restore_s` from there."""

    kernel: str
    threads: int = 1
    qos: int = 33
    loops: int | None = None
    seconds: float | None = None
    start_s: float = 0.0
    dispatch: str = "pthread"
    duty: float = 1.0
    demote_s: float | None = None
    restore_s: float | None = None
    label: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    #: For a kernel of the user's own, whose `kernel` is the path as it was typed.
    source: KernelFile | None = None
    #: What a plan filled into a command. Once `shown_apart`, they hold no secret.
    factors: Mapping[str, str] = field(default_factory=dict)
    #: For a command, and no part of a SPEC: what `$COREWATT_MARKS` names, and the descriptors that take its
    #: standard output and error.
    marks_path: str | None = field(default=None, compare=False, repr=False)
    output_files: tuple[int, int] | None = field(default=None, compare=False, repr=False)
    #: The descriptor from which a command reads its standard input.
    input_file: int | None = field(default=None, compare=False, repr=False)
    #: The command as it is stored and shown, where masking it alone would not do: see `shown_apart`.
    shown_run: str | None = field(default=None, compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(frozenset(self.values().items()))

    @property
    def size_bytes(self) -> int | None:
        """The size of the generated input or of each thread's buffer, if there is one."""
        return parse_size(self.options["size"]) if "size" in self.options else None

    def values(self) -> dict[str, object]:
        """The keys and values from which `make_spec` makes this load again."""
        defaults = dict(_DEFAULTS)
        if "threads" in keys_of(self.kernel):
            del defaults["threads"]
        if self.kernel == "command":
            defaults["qos"] = 33
        given = {key: getattr(self, name) for key, name in _FIELDS.items()} | dict(self.options)
        return {key: given[key] for key in _READERS if given.get(key) not in (None, defaults.get(key))}

    @property
    def name(self) -> str:
        """What its run is called: the label, or else the command, or else the SPEC."""
        text = self.label or self.shown_run or self.options.get("run")
        return masked(text) if text else str(self)

    def in_full(self) -> str:
        """The SPEC with nothing masked, for the process that runs it."""
        return _spelt(self.kernel, self.values())

    def __str__(self) -> str:
        shown = {"run": self.shown_run} if self.shown_run else {}
        return _spelt(self.kernel, _masked_values(self.values() | shown))


def shown_apart(specs: Iterable[LoadSpec], mask: Masker) -> list[LoadSpec]:
    """The loads, such that no two commands or labels look alike once their secrets are masked."""

    def shown(spec: LoadSpec) -> LoadSpec:
        # The command holds each value as it is quoted for the shell.
        quoted = {name: shlex.quote(value) for name, value in spec.factors.items()}
        secrets = [*secret_values(spec.factors), *secret_values(quoted, spec.options.get("run", ""))]
        secrets += [spec.factors[name] for name in quoted if quoted[name] in secrets]
        return replace(
            spec,
            label=spec.label and mask(spec.label, secrets),
            shown_run=mask(spec.options["run"], secrets) if "run" in spec.options else None,
            factors=mask.values(spec.factors, secrets),
        )

    return list(map(shown, specs))


def _masked_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: masked(value) if isinstance(value, str) else value for key, value in values.items()}


def input_files(specs: Iterable[LoadSpec]) -> list[Path]:
    return [
        spec.source.path if spec.source else Path(spec.options["file"])
        for spec in specs
        if spec.source or "file" in spec.options
    ]


def keys_of(kernel: str) -> list[str]:
    """The SPEC keys that a kernel takes."""
    own = (*_IN_CORE_KEYS, "settings") if is_own_kernel(kernel) else _OWN_KEYS.get(kernel, _IN_CORE_KEYS)
    return [key for key in _READERS if key in own or key in _EVERY_LOAD]


def parse_spec(text: str) -> LoadSpec:
    return _checked(*_split(text))


def make_spec(kernel: str, values: Mapping[str, object], folder: Path = Path()) -> LoadSpec:
    """Check SPEC keys and values, given as text or as numbers. A value of None is left out.

    The path of a kernel's file starts from `folder`.
    """
    return _checked(kernel, [(key, str(value)) for key, value in values.items() if value is not None], folder)


def names_kernel_file(text: str) -> bool:
    """Whether it is the SPEC of a user's kernel. `cc mine.c` and an executable Swift script are commands."""
    kernel, has_keys, _ = text.strip().partition(":")
    if not is_own_kernel(kernel) or not os.path.isfile(path := expanded(kernel).absolute()):  # noqa: PTH113
        return False
    return bool(has_keys) or not shutil.which(path)


def command_spec(
    command: str | Sequence[str], *, label: str | None = None, show_output: bool = False
) -> LoadSpec:
    """A string is a shell command. A sequence is a program and its arguments, which no shell sees."""
    line = command if isinstance(command, str) else shlex.join(command)
    if not line.strip():
        raise UsageError("The command is empty. Give one, such as 'sleep 1'.")
    shell = None if isinstance(command, str) else "no"
    output = "show" if show_output else None
    return make_spec("command", {"run": line, "shell": shell, "output": output, "label": label})


def declared_run(text: str) -> dict[str, Any]:
    """The `runs` columns for `import --run`. The kernel may be any name, or none. Nothing is assumed."""
    unnamed = "=" in text.partition(":")[0]
    name, pairs = ("", _pairs(text, text)) if unnamed else _split(text)
    kernel = name.lower() if name.lower() in KERNELS else name
    own = [pair for pair in pairs if _is_own(kernel, *pair)]
    given = _read_pairs(kernel or text, [pair for pair in pairs if pair not in own], list(_READERS))
    given = _masked_values(given)
    spec = _spelt(kernel, given) if kernel else None
    details = _own_details(text, own)
    # With no name, those that cannot be counts say best what it was.
    words = [f"{key}={value}" for key, value in details["factors"].items() if key not in details["counts"]]
    return ({"details": json.dumps(details)} if own else {}) | {
        "kernel": kernel or None,
        "spec": spec,
        "label": given.get("label", spec or ", ".join(words) or None),
        "threads": given.get("threads"),
        "qos": given.get("qos"),
        "loops": given["loops"] * given.get("threads", 1) if "loops" in given else None,
    }


def _is_own(kernel: str, typed: str, text: str) -> bool:
    """Whether a pair of `import --run` is the user's own, and no key of a SPEC, even a misspelt one."""
    from difflib import get_close_matches

    key = typed.strip().lower()
    if key not in _READERS:
        known = keys_of(kernel) if kernel in KERNELS else []
        swapped = any(sorted(key) == sorted(each) for each in known)
        return not swapped and not get_close_matches(key[:100], known, n=1, cutoff=_SLIP_LIKENESS)
    if kernel in KERNELS or key in _DECLARED_COLUMNS:
        return False
    try:
        _READERS[key](text)
    except UsageError:
        # Such as size=large, of work that is not corewatt's.
        return True
    return not kernel


def _own_details(text: str, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Each is a factor, and a number is a count too, as in a run sheet."""
    values: dict[str, str] = {}
    for typed, value in pairs:
        name = typed.strip()
        if not re.fullmatch(NAME, name) or not value:
            raise UsageError(
                f"Bad run {text!r}: {name}={value} needs one word as its name, and a value. "
                "Write it like model=q4,tokens=512 or decode:model=q4,tokens=512."
            )
        if name.casefold() in map(str.casefold, values):
            raise UsageError(f"Bad run {text!r}: {name} is given twice. Give it once.")
        values[name] = value
    secrets = secret_values(values)
    values = {name: masked(value, secrets) for name, value in values.items()}
    counts = {name: count for name, value in values.items() if (count := read_count(value)) is not None}
    return {"factors": {name: read_factor(value) for name, value in values.items()}, "counts": counts}


def read_settings(text: str) -> tuple[str, dict[str, Any]]:
    """A stored SPEC's kernel and typed values. It may be another release's, so nothing is refused."""
    try:
        kernel, pairs = _split(text)
    except UsageError:
        return text.partition(":")[0], {}
    settings: dict[str, Any] = dict(pairs)
    for key in settings.keys() & _READERS.keys():
        with suppress(UsageError):
            settings[key] = _READERS[key](settings[key])
    return kernel, settings


def _split(text: str) -> tuple[str, list[tuple[str, str]]]:
    kernel, _, rest = text.partition(":")
    if not kernel.strip() or ("=" in kernel and not is_own_kernel(kernel)):
        raise UsageError(f"Bad load {text!r}: it must begin with a kernel's name and a colon. {_EXAMPLE}")
    return kernel.strip(), _pairs(text, rest)


def _pairs(text: str, rest: str) -> list[tuple[str, str]]:
    """Those in `rest`, which is the end of `text`."""
    pairs, position, rest = [], 0, rest.rstrip()
    while position < len(rest):
        found = _PAIR.match(rest, position)
        if not found:
            raise UsageError(
                f"Bad load {text!r}: {rest[position:]!r} does not begin with key=value. {_EXAMPLE} "
                'Put a value that holds a comma or a quote in double quotes, and write a quote in it as \\".'
            )
        key, quoted, bare = found.groups()
        pairs.append((key, bare.strip() if quoted is None else unescaped(quoted)))
        position = found.end()
    return pairs


def _spelt(kernel: str, values: Mapping[str, object]) -> str:
    pairs = ",".join(f"{key}={spell(value)}" for key, value in values.items())
    return f"{kernel}:{pairs}" if pairs else kernel


def _unknown(what: str, name: str, known: Sequence[str]) -> str:
    return f"there is no {what} {name!r}.{did_you_mean(name, known)} Choose from {', '.join(known)}."


def _read_pairs(kernel: str, pairs: Iterable[tuple[str, str]], allowed: Sequence[str]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for typed, text in pairs:
        key = typed.strip().lower()
        if key in given:
            raise UsageError(f"Bad load {kernel!r}: {key} is given twice. Give it once.")
        if key not in _READERS:
            raise UsageError(f"Bad load {kernel!r}: {_unknown('key', key, allowed)}")
        try:
            given[key] = _READERS[key](text)
        except UsageError as error:
            raise UsageError(f"Bad load {kernel!r}: {key}={text} is not allowed. {error}") from None
        # A plan may give threads=1 to every load, also to those that have no such choice.
        if key not in allowed and given[key] != _DEFAULTS.get(key):
            raise UsageError(f"Bad load {kernel!r}: {key} does not apply. It takes {', '.join(allowed)}.")
    return given


def _conflict(kernel: str, given: Mapping[str, Any]) -> str | None:
    if "loops" in given and "seconds" in given:
        return "give loops or seconds, not both."
    if "file" in given and "size" in given:
        return "give file (your own input) or size (a generated one), not both."
    if "restore" in given and given["restore"] <= given.get("demote", float("inf")):
        return "restore needs an earlier demote, as in demote=1,restore=2."
    for key in ("demote", "restore"):
        if given.get(key, 0) >= given.get("seconds", float("inf")):
            return f"{key}={given[key]:g} is not within its {given['seconds']:g} s. Raise seconds."
    if kernel == "memory" and parse_size(given["size"]) < LEAST_WORKING_SET:
        return f"size={given['size']} is under the least, 1kB. Write it with a unit, like 64MiB."
    if kernel == "command" and "run" not in given:
        return 'it needs the command, as in command:run="sleep 1".'
    return None


def _kernel_named(name: str, folder: Path) -> tuple[str, KernelFile | None]:
    if not is_own_kernel(name):
        if (kernel := name.lower().replace("_", "-")) not in KERNELS:
            raise UsageError(
                f"Bad load: {_unknown('kernel', kernel, list(KERNELS))} Or give the path of your own, which "
                f"ends in one of {', '.join(LANGUAGES)}."
            )
        return kernel, None
    if re.search("[:\0\ud800-\udfff]", name) or not Path(name).suffix:
        raise UsageError(
            f"Bad load: {name!r} cannot name a kernel. Give it a path like mine.c, in UTF-8 and "
            "without a colon."
        )
    return masked(str(Path(name))), KernelFile((folder / expanded(name)).absolute())


def _checked(name: str, pairs: Iterable[tuple[str, str]], folder: Path = Path()) -> LoadSpec:
    kernel, source = _kernel_named(name.strip(), folder)
    given = _read_pairs(kernel, pairs, keys_of(kernel))
    if (is_compiled(kernel) or kernel == "gpu") and "loops" not in given:
        given.setdefault("seconds", DEFAULT_SECONDS)
    if "size" in keys_of(kernel) and "file" not in given:
        given.setdefault("size", DEFAULT_SIZE)
    if kernel == "memory":
        given.setdefault("access", "stream")
    if conflict := _conflict(kernel, given):
        raise UsageError(f"Bad load {kernel!r}: {conflict}")
    fields = {_FIELDS[key]: value for key, value in given.items() if key in _FIELDS}
    options = {key: str(value) for key, value in given.items() if key not in _FIELDS}
    return LoadSpec(kernel, **fields, options=options, source=source)
