"""A group of commands that are listed, completed and suggested without being loaded."""

from abc import ABC, abstractmethod

import click
from click.shell_completion import CompletionItem


class LazyGroup(click.Group, ABC):
    """A subclass also gives click's `list_commands` and `get_command`."""

    @abstractmethod
    def summary(self, name: str) -> str:
        """A command's line in the list."""

    @abstractmethod
    def unknown(self, typed: str) -> str:
        """The error for a name that is no command, with what may have been meant."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, self.summary(name)) for name in self.list_commands(ctx)])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        offers = [CompletionItem(name, help=self.summary(name)) for name in names]
        return offers + click.Command.shell_complete(self, ctx, incomplete)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            raise click.UsageError(self.unknown(args[0]), ctx)
        return super().resolve_command(ctx, args)
