"""The `%%corewatt` cell magic. `%load_ext corewatt` installs it."""

import ast
import inspect
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

import click

from corewatt.cli import options
from corewatt.collector.model.errors import CorewattError, UsageError, with_notes
from corewatt.collector.recorder.session import record

#: How IPython spells a cell that begins with the magic.
_CALL = "get_ipython().run_cell_magic('corewatt', "


@click.command(
    "%%corewatt", add_help_option=False, epilog=options.examples("%%corewatt -o inference.cw --as r")
)
@click.option("-o", "--output", "path", type=options.PATH, metavar="REC", help="Keep the recording here.")
@click.option("--as", "name", default="cw", show_default=True, help="Variable for the session.")
@click.option("--label", default="cell", show_default=True, help="Label of the cell's mark.")
@click.option("--idle", default=2.0, metavar="S", show_default=True, help="Idle baseline before the cell.")
@click.option("--askpass", type=options.PATH, help="Program through which sudo asks.")
@click.option("--tasks", is_flag=True, help="Also sample each process.")
@options.interval
@options.machine
@options.force
def _flags() -> None:
    """Record while the cell runs, and show its time and energy. The cell may use `await`."""


def _read_flags(line: str) -> dict[str, Any]:
    try:
        flags = _flags.make_context(_flags.name, shlex.split(line)).params
    except click.ClickException as error:
        raise UsageError(f"{error.format_message()} See %%corewatt? for the options.") from None
    except ValueError as error:
        raise UsageError(f"The options cannot be read: {error}.") from None
    if not flags["name"].isidentifier():
        raise UsageError(f"--as takes the name of a variable, not {flags['name']!r}.")
    return flags


def _compiled(shell: Any, cell: str) -> list[CodeType]:
    """The cell's statements, and then its last line if that is an expression, whose value is shown."""
    source = shell.transform_cell(cell)
    filename = shell.compile.cache(source)
    tree = shell.transform_ast(ast.parse(source, filename))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if shell.autoawait else 0):
        parts = [shell.compile(tree, filename, "exec")]
        if isinstance(last, ast.Expr):
            parts.append(shell.compile(ast.Expression(last.value), filename, "eval"))
    return parts


@contextmanager
def _recorded(shell: Any, line: str) -> Iterator[None]:
    from IPython.core.error import UsageError as ShownWithoutTraceback
    from IPython.display import display

    try:
        flags = _read_flags(line)
        name, label, idle_s = flags.pop("name"), flags.pop("label"), flags.pop("idle")
        with record(**flags) as session:
            shell.user_ns[name] = session
            if idle_s:
                session.idle(idle_s)
            with session.mark(label):
                yield

        from corewatt import analyze

        energy = analyze.energy(session.recording)
    except CorewattError as error:
        raise ShownWithoutTraceback(with_notes(str(error), error)) from None
    display(*([energy] if energy.supported else [session.recording, energy]))


def _record_cell(shell: Any, line: str, parts: list[CodeType]) -> object:
    with _recorded(shell, line):
        values = [eval(part, shell.user_ns) for part in parts]
    return values[-1]


async def _record_awaiting_cell(shell: Any, line: str, parts: list[CodeType]) -> object:
    with _recorded(shell, line):
        for part in parts:
            value = eval(part, shell.user_ns)
            if part.co_flags & inspect.CO_COROUTINE:
                value = await value
    return value


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext corewatt` calls."""

    def awaits(cell: str) -> bool:
        return bool(shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell)))

    def corewatt(line: str, cell: str) -> object:
        # Compiled first, so that a syntax error costs no password and no recording.
        parts = _compiled(shell, cell)
        return (_record_awaiting_cell if awaits(cell) else _record_cell)(shell, line, parts)

    def await_the_magic(lines: list[str]) -> list[str]:
        """A magic cannot await, but IPython can await what it returns, on the notebook's own loop."""
        if len(lines) == 1 and lines[0].startswith(_CALL):
            match ast.parse(lines[0]).body:
                case [ast.Expr(ast.Call(args=[_, _, ast.Constant(str(cell))]))] if awaits(cell):
                    return [f"await {lines[0]}"]
        return lines

    corewatt.__doc__ = _flags.get_help(click.Context(_flags, info_name=_flags.name))
    shell.register_magic_function(corewatt, "cell", "corewatt")
    shell.input_transformers_post.append(await_the_magic)
