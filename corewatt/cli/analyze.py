"""`corewatt analyze NAME`: a subcommand for each analysis, made from its definition."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

from corewatt.analysis import analyses
from corewatt.analysis.option_help import BY_VALUE
from corewatt.cli import completion, console, figure_options, options
from corewatt.cli.groups import LazyGroup
from corewatt.collector.model.errors import UsageError

if TYPE_CHECKING:
    from corewatt.analysis.registry import Analysis

#: Keywords that several analyses have, and of which an annotation does not say enough.
_SETTINGS: dict[str, dict[str, Any]] = {
    "against": {"metavar": "NAME"},
    "baseline": {"metavar": "REC|JSON", "type": options.PATH},
    "by": {"metavar": "KEY[,KEY]"},
    "energy": {"metavar": "COLUMN"},
    "fail_if": {"metavar": "LIMIT", "type": str, "multiple": True, "default": ()},
    "idle": {"metavar": "LOG|PATTERN|POWER", "shell_complete": completion.files},
    "match": {"metavar": "KEY[,KEY]"},
    "per": {"metavar": "NAME"},
    "rail": {"metavar": "NAME", "shell_complete": completion.rails},
    "workload": {"metavar": "NAME", "shell_complete": completion.kernel_names},
}


class _Analyses(LazyGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return analyses.names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name.replace("_", "-") not in analyses.names():
            return None
        from corewatt.analysis.registry import find

        return _subcommand(find(cmd_name))

    def summary(self, name: str) -> str:
        return analyses.title(name)

    def unknown(self, typed: str) -> str:
        return analyses.no_such(typed)


@click.group(
    "analyze",
    cls=_Analyses,
    subcommand_metavar="NAME INPUT... [OPTIONS]",
    epilog=options.examples(
        "corewatt analyze frequency run.cw --degree 1",
        "corewatt analyze energy log.txt --from 30 --to 60 --plot energy.svg",
        "corewatt analyze compare trials.csv --by model --per tokens",
        "corewatt analyze compare trials.csv --by model --plot a.pdf --title Energy --rename 'q4=4-bit'",
        "corewatt analyze energy 'runs/{model}/trial-{repeat}.txt' --by model",
    ),
)
def command() -> None:
    """Run one analysis on recordings, raw logs, folders of either, run sheets or patterns.

    `corewatt analyze NAME --help` gives an analysis's method, options, estimates and charts.
    """


def _flag(parameter: inspect.Parameter) -> click.Option:
    """A keyword of an analysis's function as an option, by its annotation."""
    annotation, meaning = get_args(parameter.annotation)
    names = ["--" + parameter.name.replace("_", "-")]
    if annotation is bool:
        return click.Option(names, is_flag=True, help=meaning)
    first, *_ = get_args(annotation) or [annotation]
    kind: Any = first if first in (int, float, str) else options.PATH
    if get_origin(first) is Literal:
        # click 8.1 chooses only among strings.
        choices = {str(each): each for each in get_args(first)}
        return click.Option(
            names,
            type=click.Choice(list(choices)),
            default=None if parameter.default is None else str(parameter.default),
            callback=lambda _context, _option, typed: choices.get(typed),
            show_default=True,
            help=meaning,
        )
    settings: dict[str, Any] = {
        "type": kind,
        "default": parameter.default,
        "show_default": True,
        "help": meaning,
    }
    return click.Option(names, **settings | _SETTINGS.get(parameter.name, {}))


class _Subcommand(click.Command):
    """Its help also lists the analysis's estimates and charts."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from corewatt.analysis.registry import find

        analysis = find(str(self.name))
        for heading, meanings in {"Estimates": analysis.estimates, "Charts": analysis.charts}.items():
            if meanings:
                with formatter.section(f"{heading}, where the data supports them"):
                    formatter.write_dl(list(meanings.items()))
        super().format_epilog(ctx, formatter)


def _subcommand(analysis: "Analysis") -> click.Command:
    flags = list(map(_flag, analysis.options))
    if not any(option.name == "by" for option in analysis.options):
        flags.append(click.Option(["--by"], metavar="KEY[,KEY]", help=BY_VALUE))

    @click.command(
        analysis.name,
        params=flags,
        short_help=analysis.title,
        help=f"{analysis.title}.\n\n{analysis.method}",
        epilog=options.examples(analysis.record_with, f"corewatt analyze {analysis.name} REC"),
        cls=_Subcommand,
    )
    @options.inputs
    @options.reading
    @options.selection
    @click.option(
        "--pool",
        is_flag=True,
        help="Pool inputs from unlike machines, where they would otherwise be refused.",
    )
    @options.as_json
    @options.show_all
    @click.option(
        "--csv",
        "table",
        type=options.PATH,
        metavar="FILE",
        help="Write the result's table as CSV. - prints it.",
    )
    @click.option(
        "--export-markdown",
        "page",
        type=options.PATH,
        metavar="FILE",
        help="Write the table and the findings as Markdown. - prints it.",
    )
    @click.option(
        "--plot",
        type=options.PATH,
        metavar="FILE",
        help="Write a figure as .svg, .pdf or .png, by the file's ending. - prints SVG.",
    )
    @click.option(
        "--chart",
        metavar="NAME",
        shell_complete=lambda _context, _option, typed: completion.starting_with(typed, analysis.charts),
        help="Which chart --plot writes. Default: the main one.",
    )
    @options.size
    @figure_options.declared
    @options.force
    def run(
        inputs: tuple[Path, ...],
        as_json: bool,
        show_all: bool,
        plot: Path | None,
        chart: str | None,
        size: str,
        table: Path | None,
        force: bool,
        page: Path | None,
        **chosen: Any,
    ) -> None:
        from corewatt.analysis.gate.baseline import is_json, open_baseline
        from corewatt.analysis.gate.outcome import GatedResult
        from corewatt.analysis.inputs.opening import files_read, open_inputs
        from corewatt.analysis.plot.chart import format_of
        from corewatt.analysis.tables import write_csv
        from corewatt.cli import exports
        from corewatt.cli.results import print_caveats, print_result
        from corewatt.collector.store import output_kinds
        from corewatt.collector.store.outputs import (
            STDOUT,
            check_file,
            new_file,
            protect_inputs,
            require_separate,
        )

        if chart and not plot:
            raise UsageError("--chart picks the figure that --plot writes. Add --plot FILE.")
        edit = figure_options.editor_in(chosen, plot)
        ending = format_of(plot) if plot and plot != STDOUT else "svg"
        if as_json and STDOUT in (plot, table, page):
            raise UsageError("--json and - would both go to standard output. Write one of them to a file.")
        selection, reading = options.selection_in(chosen), options.reading_in(chosen)
        if analysis.chooses_rows:
            selection, chosen["where"] = replace(selection, where=None), selection.where
        named = [Path(each) for each in chosen.values() if isinstance(each, Path | str)]
        wanted = {output_kinds.FIGURE: plot, output_kinds.CSV: table, output_kinds.MARKDOWN: page}
        written = {kind: output for kind, output in wanted.items() if output}
        require_separate(written.values())
        for output in written.values():
            protect_inputs(output, files_read([*inputs, *named], []))
            check_file(output, exports.may_replace(output, force) if output == page else force)
        recordings = open_inputs(inputs, timings=analysis.takes_timings, **reading)
        earlier = []
        if (baseline := chosen.get("baseline")) and not is_json(baseline):
            earlier = open_baseline(baseline, **reading)
            chosen["baseline"] = selection.of(earlier)
        # Only now is it known which logs a run sheet names.
        read = files_read([*inputs, *named], [*recordings, *earlier]) if written else []
        for kind, output in written.items():
            protect_inputs(output, read)
            check_file(output, True, kind)
        result = analysis.function(selection.of(recordings), **chosen)
        # Before anything is written, since a name or a limit may yet be refused.
        picture = edit(result.chart(chart)).render([ending], size) if plot and result.charts else {}
        if STDOUT in (plot, table, page):
            print_caveats(result, show_all)
        else:
            print_result(result, as_json, show_all)
        if page:
            exports.write(page, _markdown(result), force, read)
        if table:
            with new_file(table, force, read) as draft:
                write_csv(result.table, draft)
            if table != STDOUT:
                console.note(f"Table: {table}")
        if plot:
            chosen_chart = result.chart(chart)
            with new_file(plot, force, read) as draft:
                draft.write_bytes(picture[ending])
            others = ", ".join(each.name for each in result.charts if each is not chosen_chart)
            if plot != STDOUT:
                console.note(f"Figure: {plot}" + (f" (--chart also offers {others})" if others else ""))
        if isinstance(result, GatedResult):
            exports.end_with(result.gate, shown=not as_json and STDOUT not in (plot, table, page))

    return run


def _markdown(result: Any) -> str:
    from corewatt.analysis.analyses.measure import output

    is_measurement = result.analysis == "measure" and result.supported
    return output.as_markdown(result) if is_measurement else str(result.to_markdown())
