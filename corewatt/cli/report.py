"""`corewatt report`: the answers that the data holds, as one page."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corewatt.analysis.option_help import STUDY_OPTIONS
from corewatt.cli import completion, console, options
from corewatt.collector.model.errors import CorewattError, UsageError
from corewatt.collector.model.wording import counted

if TYPE_CHECKING:
    from corewatt.analysis.report.contents import Contents
    from corewatt.analysis.result import Result
    from corewatt.collector.store.recording import Recording

#: For the count of other answers, and the paths of the report and of the demo's recording.
_LINES_AFTER = 3


@click.command(
    "report",
    epilog=options.examples(
        "corewatt report run.cw -o report",
        "corewatt report log.txt --from 30 --to 60 --format pdf --size column -o paper",
        "corewatt report run.cw --all-figures -o everything",
        "corewatt report m1.cw m4.cw -o comparison",
        "corewatt report trials.csv --by model --per tokens -o study",
    ),
)
@options.inputs
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    metavar="DIR",
    help="The folder to write. - prints the page alone.",
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    default=["svg,png"],
    show_default=True,
    metavar="svg,pdf,png",
    help="Formats of the figures' files: any of svg, pdf and png, with commas.",
)
@options.size
@click.option(
    "--all-figures",
    is_flag=True,
    help="Draw every figure, not only those that answer a question. Also run the analyses that average over "
    "unlike loads.",
)
@click.option("--title", metavar="TEXT", help="The page's title, in place of one made from the data.")
@click.option("--by", metavar="KEY[,KEY]", help=STUDY_OPTIONS["by"])
@click.option("--against", metavar="VALUE", help=STUDY_OPTIONS["against"])
@click.option("--match", metavar="KEY[,KEY]", help=STUDY_OPTIONS["match"])
@click.option("--per", metavar="NAME", help=STUDY_OPTIONS["per"])
@click.option(
    "--idle", metavar="LOG|PATTERN|POWER", shell_complete=completion.files, help=STUDY_OPTIONS["idle"]
)
@click.option("--rail", metavar="NAME", shell_complete=completion.rails, help=STUDY_OPTIONS["rail"])
@click.option("--energy", metavar="COLUMN", help=STUDY_OPTIONS["energy"])
@options.reading
@options.selection
@click.option("--pool", is_flag=True, help="Analyse unlike machines together, not each kind apart.")
@options.as_json
@options.show_all
@options.force
def command(
    inputs: tuple[Path, ...],
    output: Path,
    as_json: bool,
    show_all: bool,
    force: bool,
    **chosen: Any,
) -> None:
    """Answer the questions that the data was recorded for, in DIR/index.html and DIR/figures/.

    The page's appendix has the analyses behind the answers, and the command that draws each further figure.
    Several recordings give a comparison.
    """
    spare_the_cpu()
    from corewatt.analysis.inputs.opening import open_inputs
    from corewatt.analysis.plot.chart import formats_among
    from corewatt.analysis.report import check_output
    from corewatt.analysis.report.commands import Origin
    from corewatt.collector.store.outputs import STDOUT

    if as_json and output == STDOUT:
        raise UsageError("--json and -o - would both go to standard output. Give -o a folder.")
    chosen["formats"] = formats_among(chosen["formats"])
    check_output(output, force)
    reading, selection = options.reading_in(chosen), options.selection_in(chosen)
    opened = open_inputs(inputs, **reading)
    origin = Origin(inputs, opened, selection, **reading)
    contents = write(selection.of(opened), output, force=force, origin=origin, **chosen)
    if as_json:
        console.print_json(_as_json(contents, output, chosen["formats"][0]))
    if as_json or output == STDOUT:
        from corewatt.cli.results import print_caveats

        print_caveats(_opening(contents, show_all), show_all)
    else:
        announce(contents, output, show_all)
    if any(warning.code == "analysis-failed" for warning in contents.warnings):
        raise CorewattError("The report is written, but lacks the parts that failed.")


def spare_the_cpu() -> None:
    """Switch off work that a report does not need. Call it before numpy is imported."""
    # The fits are small, and OpenBLAS's idle threads would spin on the cores that draw.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Python would search all the libraries' objects for garbage again and again, and once more as it exits.
    # That took a tenth of a report's time, and saved no memory.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def write(recordings: Sequence["Recording"], output: Path, **chosen: Any) -> "Contents":
    """Write the report, under a spinner if there is a terminal."""
    from corewatt.analysis.report import write_report

    if not sys.stderr.isatty():
        return write_report(recordings, output, **chosen)
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Reading") as status:
        return write_report(recordings, output, progress=lambda doing: status.update(Text(doing)), **chosen)


def _as_json(contents: "Contents", output: Path, ending: str) -> dict[str, Any]:
    """An answer's `figure` is the path of its file with that `ending`, or null."""
    from corewatt.analysis.report import PAGE
    from corewatt.analysis.result import SCHEMA_VERSION

    answers = []
    for entry in contents.entries:
        finding, figure = entry.answer.finding, Path("figures", f"{entry.figure}.{ending}")
        answers.append(
            {
                "question": finding.question,
                "headline": finding.headline,
                "more": list(entry.answer.more),
                "caveat": finding.caveat or None,
                "figure": str(output / figure) if figure in contents.files else None,
                "analysis": entry.answer.result.analysis,
                "machine": entry.scope or None,
            }
        )
    of_answers = (notice for entry in contents.entries for notice in entry.answer.result.warnings)
    return {
        "schema_version": SCHEMA_VERSION,
        "path": str(output),
        "page": str(output / PAGE),
        "title": contents.title,
        "simulated": contents.simulated,
        "files": [str(output / file) for file in contents.files],
        "answers": answers,
        "warnings": list(map(asdict, dict.fromkeys([*contents.all_warnings, *of_answers]))),
    }


def warn_about(recordings: Sequence["Recording"]) -> None:
    from corewatt.analysis.notices import own_warnings

    console.warn_once(own_warnings(recordings))


def _opening(contents: "Contents", show_all: bool) -> "Result":
    """The first answer, and throttling, which would bear on it."""
    if show_all:
        return contents.as_result(contents.entries, contents.all_warnings)
    throttling = [entry for entry in contents.entries[1:] if entry.answer.finding.topic == "throttling"]
    return contents.as_result([*contents.entries[:1], *throttling], contents.flaws)


def announce(contents: "Contents", output: Path, show_all: bool, before_path: Sequence[str] = ()) -> None:
    """Print the answer that the report opens with, and where the report is."""
    from corewatt.analysis import screen
    from corewatt.analysis.report import PAGE
    from corewatt.cli.results import print_screen, width

    result = _opening(contents, show_all)
    if show_all:
        tables = [entry.answer.table for entry in contents.entries if entry.answer.table]
        print_screen(replace(screen.whole(result), tables=tables))
    else:
        others = len(contents.entries) - len(result.answers)
        brief = screen.fitted(result, width(), screen.HEIGHT - _LINES_AFTER)
        cut = [counted(others, "more answer"), *brief.cut] if others else brief.cut
        print_screen(replace(brief, cut=cut, unlisted=0))
    for line in before_path:
        console.say(line)
    console.say(
        f"Report{' (SIMULATED data, not measured on a Mac)' if contents.simulated else ''}: {output / PAGE}"
    )
