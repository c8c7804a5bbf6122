"""The `corewatt` command. Each subcommand is a module here, loaded when it is called.

Its click command is named `command`. Only these modules print.
"""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from corewatt.cli.groups import LazyGroup
from corewatt.collector.model.errors import CorewattError, Notice, UsageError, with_notes

COMMANDS = {
    "demo": "Run the quick experiment and write its report.",
    "doctor": "Say what works on this machine, and how to fix what does not.",
    "record": "Record telemetry, alone or around loads or a command.",
    "import": "Turn a powermetrics or macmon log into a recording.",
    "load": "Run loads alone, with no telemetry and no root.",
    "sweep": "Record a whole experiment from a plan.",
    "measure": "Compare the time and energy of commands.",
    "storage": "Time writes and reads on one or more volumes.",
    "predict": "Model where loads would run, and at what cost.",
    "info": "Describe recordings or logs, and their data quality.",
    "repair": "Mend a damaged or killed recording.",
    "analyze": "Run one analysis.",
    "report": "Write an HTML report with its figures.",
    "explore": "Write a timeline that zooms, as one offline page.",
    "export": "Write a recording as CSV or as a Perfetto trace.",
    "watch": "Show clusters, cores and power live in the terminal.",
}


class _Commands(LazyGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_log" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"corewatt.cli.{module}").command
        return command

    def summary(self, name: str) -> str:
        return COMMANDS[name]

    def unknown(self, typed: str) -> str:
        from corewatt.analysis import analyses
        from corewatt.collector.model.wording import closest

        meanings = {name: f"analyze {name}" for name in analyses.names()} | {name: name for name in COMMANDS}
        meant = closest(typed, meanings)
        return f"No such command {typed!r}." + (
            f" Did you mean `corewatt {meanings[meant]}`?" if meant else ""
        )

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if "_COREWATT_COMPLETE" in os.environ:
            from corewatt.cli import shells

            shells.register()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        from corewatt.cli import console
        from corewatt.collector.system import interrupts, invoking_user

        if isinstance(sys.stdout, io.TextIOWrapper):
            # A terminal that lacks a character, such as ², still gets the numbers.
            sys.stdout.reconfigure(errors="replace")
        if not invoking_user.become():
            message = (
                "This installation is not readable by the user who ran sudo, "
                "so files other than recordings will belong to root."
            )
            console.warn([Notice("files-as-root", message)])
        try:
            with interrupts.as_exceptions():
                return super().invoke(ctx)
        except CorewattError as error:
            failure = click.ClickException(console.plain(with_notes(str(error), error)))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from error
        except KeyboardInterrupt as error:
            console.note(with_notes("\nInterrupted.", error))
            ctx.exit(1)
        except BrokenPipeError:
            raise  # click ends quietly, as a command in a pipeline should.
        except OSError as error:
            named = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(console.plain(named)) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  corewatt demo",
)
@click.version_option(package_name="corewatt", message="corewatt %(version)s")
def main() -> None:
    """What a Mac's cores do under load, and what that costs.

    The exit status is 0 for success, 1 for a failure, 2 for a wrong call, and 3 for a broken --fail-if limit.
    """
