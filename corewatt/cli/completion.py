"""What Tab offers. Each public function is the `shell_complete` of an option or an argument.

Every name is taken from its own home, which is imported only when Tab asks for it.
"""

import glob
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from corewatt.collector.loads.catalogue import KERNELS, LANGUAGES


def starting_with(typed: str, names: Iterable[str]) -> list[CompletionItem]:
    """The names that begin so. A mapping also gives their meanings, which zsh and fish show."""
    meanings = names if isinstance(names, Mapping) else {}
    return [CompletionItem(name, help=meanings.get(name)) for name in names if name.startswith(typed)]


def files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def folders(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="dir")]


def plans(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from corewatt.collector.experiments.plans import builtin_names

    return _names_or_files(typed, builtin_names(), (".toml", *LANGUAGES))


def kernels(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    """The start of a SPEC: a built-in kernel, or the file of the user's own."""
    return [] if ":" in typed else _names_or_files(typed, KERNELS, tuple(LANGUAGES))


def kernel_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return starting_with(typed, KERNELS)


def commands(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    """What `measure` compares: SPECs on the simulator, which runs no real command."""
    simulated = str(ctx.params.get("source")).startswith("simulate")
    return kernels(ctx, param, typed) if simulated else files(ctx, param, typed)


def sources(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from corewatt.collector.sources.registry import SOURCES

    spellings = []
    for source in SOURCES.values():
        if source.argument:
            spellings += [f"{source.name}:{choice}" for choice in source.argument_choices()]
        elif not source.imported:
            spellings.append(source.name)
    return starting_with(typed, spellings)


def real_sources(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [offer for offer in sources(ctx, param, typed) if not offer.value.startswith("simulate")]


def chips(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from corewatt.collector.sources.simulator import chip_names

    return starting_with(typed, chip_names())


def rails(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from corewatt.analysis.dataset.power import RAILS

    return starting_with(typed, list(RAILS))


def _names_or_files(typed: str, names: Iterable[str], endings: tuple[str, ...]) -> list[CompletionItem]:
    """Names, and the files with these endings.

    Only the shell can step into a folder or quote a file's name, and bash cannot mix its offers with
    these. So it takes over once no name fits, unless plain files are all that is left.
    """
    named = starting_with(typed, names)
    # Path.glob would drop a leading ./, and the offer must begin with what was typed.
    paths = sorted(glob.glob(glob.escape(typed) + "*"))  # noqa: PTH207
    wanted = [path for path in paths if path.endswith(endings) or Path(path).is_dir()]
    plain = [path for path in wanted if shlex.quote(path) == path and not Path(path).is_dir()]
    if named or (plain and plain == wanted):
        return [*named, *map(CompletionItem, plain)]
    return [CompletionItem(typed, type="file")]
