"""The `%%corewatt` cell magic. `%load_ext corewatt` installs it."""

import ast
import shlex
from typing import Any

import click

from corewatt.collector.model.errors import CorewattError, UsageError, with_notes
from corewatt.commands import options
from corewatt.recording_api import record


@click.command(
    "%%corewatt", add_help_option=False, epilog=options.examples("%%corewatt -o inference.cw --as r")
)
@click.option("-o", "--output", "path", type=options.PATH, metavar="REC", help="Keep the recording here.")
@click.option("--as", "name", default="cw", show_default=True, help="Variable for the session.")
@click.option("--label", default="cell", show_default=True, help="Label of the cell's mark.")
@click.option("--idle", default=2.0, metavar="S", show_default=True, help="Idle baseline before the cell.")
@click.option("--askpass", type=options.PATH, help="Program through which sudo asks.")
@options.interval
@options.machine
@options.force
def _flags() -> None:
    """Record while the cell runs, and show its time and energy."""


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


def _record_cell(shell: Any, line: str, cell: str) -> object:
    from IPython.display import display

    flags = _read_flags(line)
    name, label, idle_s = flags.pop("name"), flags.pop("label"), flags.pop("idle")
    # Compiled first, so that a syntax error costs no password and no recording.
    source = shell.transform_cell(cell)
    filename = shell.compile.cache(source)
    tree = shell.transform_ast(ast.parse(source, filename))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    statements = shell.compile(tree, filename, "exec")
    answer = (
        shell.compile(ast.Expression(last.value), filename, "eval") if isinstance(last, ast.Expr) else None
    )
    with record(**flags) as session:
        shell.user_ns[name] = session
        if idle_s:
            session.idle(idle_s)
        with session.mark(label):
            exec(statements, shell.user_ns)
            value = eval(answer, shell.user_ns) if answer else None

    from corewatt import analyze

    energy = analyze.energy(session.recording)
    display(*([energy] if energy.supported else [session.recording, energy]))
    return value


def load_ipython_extension(shell: Any) -> None:
    from IPython.core.error import UsageError as ShownWithoutTraceback

    def corewatt(line: str, cell: str) -> object:
        try:
            return _record_cell(shell, line, cell)
        except CorewattError as error:
            raise ShownWithoutTraceback(with_notes(str(error), error)) from None

    corewatt.__doc__ = _flags.get_help(click.Context(_flags, info_name=_flags.name))
    shell.register_magic_function(corewatt, "cell", "corewatt")
