"""The parts of the manual that the code already holds, as Markdown.

A page asks for one with a line that ends in `<!-- generated: NAME -->`. GitHub shows the rest of that line.
"""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from unittest import mock

import click
from sphinx.pycode import ModuleAnalyzer

import corewatt
from corewatt import cli, magic, pytest_plugin
from corewatt.analysis import analyses, registry
from corewatt.collector.experiments.plans import builtin_names, plan
from corewatt.collector.loads.catalogue import KERNELS
from corewatt.collector.model import schema, warning_codes

#: The members of each public class that users may rely on. Any others are internal.
PUBLIC_MEMBERS = {
    "Recording": "samples clusters cores tasks runs threads placements files dvfs read batches count select "
    "explore id path name source simulated status machine warnings left_out topology kinds span_s duration_s",
    "Session": "mark run idle wait recording",
    "Mark": "count",
    "Result": "findings estimates results table warnings supported simulated plot charts chart to_dict "
    "to_markdown",
    "GroupResult": "group n r2 estimates warnings details model data predict",
    "Estimate": "value low high unit basis se df",
    "Chart": "name title table plot save edited names choices panels",
    "CorewattError": "",
}
#: A member without a docstring is still listed. Only corewatt makes these objects, so no constructor is.
_CLASS_OPTIONS = [":undoc-members:", ":exclude-members: __init__, __new__"]
_MARKER = re.compile(r"^.*<!-- generated: (.+) -->$", re.M)


def filled_in(page: str) -> str:
    if "<!-- generated: analyses -->" in page:
        page = _with_analyses(page)
    return _MARKER.sub(lambda marker: _PARTS[marker[1]](), page)


def _plain(text: str) -> str:
    """Help is not Markdown, apart from its backticks. An option that it names is shown as code."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([\\*_<>\[\]{}$%])", r"\\\1", part) for part in parts[::2]]
    parts[::2] = [re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", part) for part in parts[::2]]
    return "`".join(parts)


def _code(names: str) -> str:
    return ", ".join(f"`{name}`" for name in names.split(", "))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column holds names, and the others text."""
    body = [[_code(names), *map(_plain, cells)] for names, *cells in rows]
    lines = [headings, ["---"] * len(headings), *body] if body else []
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _command(*words: str) -> click.Command:
    command = cli.main
    for word in words:
        command = command.get_command(click.Context(command), word)
    return command


def _options(command: click.Command) -> list[tuple[str, str]]:
    context = click.Context(command, **command.context_settings)
    records = (option.get_help_record(context) for option in command.params)
    return [record for record in records if record]


def _help(text: str) -> list[str]:
    """click leaves a paragraph unwrapped if it begins with a backspace."""
    paragraphs = inspect.cleandoc(text).split("\n\n")
    return [f"```text\n{part[2:].rstrip()}\n```" if part[:1] == "\b" else _plain(part) for part in paragraphs]


def _shared_options() -> list[tuple[str, str]]:
    """Those that most analyses have in the same words. `--by` has other words in a few."""
    counts = Counter(option for name in analyses.names() for option in _options(_command("analyze", name)))
    return [option for option, count in counts.items() if count > len(analyses.names()) / 2]


def commands() -> str:
    sections = []
    for name in cli.COMMANDS:
        command = _command(name)
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        options = _shared_options() if name == "analyze" else _options(command)
        sections += [f"## {name}", f"```text\ncorewatt {name} {usage}\n```", *_help(command.help)]
        if name == "analyze":
            sections.append("Every analysis takes these options. [Analyses](analyses.md) has each one's own.")
        sections += [_table(["Option", "Meaning"], options), *_help(command.epilog)]
    return _joined(*sections)


def _with_analyses(page: str) -> str:
    """Each analysis's declaration, then whatever the page says of it, then its tables."""
    opening, *sections = re.split(r"^## (.+)\n", page, flags=re.M)
    written = dict(zip(sections[::2], sections[1::2], strict=True))
    general = [f"## {title}\n{text}" for title, text in written.items() if title not in analyses.names()]
    shared = _shared_options()
    described = [_analysis(registry.find(name), written.get(name, ""), shared) for name in analyses.names()]
    return _joined(opening, *general, *described)


def _analysis(analysis: registry.Analysis, remarks: str, shared: list[tuple[str, str]]) -> str:
    options = [option for option in _options(_command("analyze", analysis.name)) if option not in shared]
    source = Path(inspect.getsourcefile(inspect.unwrap(analysis.function))).resolve()
    link = source.relative_to(Path(__file__).resolve().parents[2])
    return _joined(
        f"## {analysis.name}",
        f"**{_plain(analysis.title)}.** To record its data: `{analysis.record_with}`",
        f"{_plain(analysis.method)} [The code](../{link}) has its thresholds.",
        remarks.strip(),
        _table(["Estimate", "Meaning"], analysis.estimates.items()),
        _table(["Chart", "Shows"], analysis.charts.items()),
        _table(["Option", "Meaning"], options),
    )


def analysis_list() -> str:
    links = (f"- [{name}](#{name}): {_plain(registry.find(name).title)}" for name in analyses.names())
    return "\n".join(links)


def warnings() -> str:
    return _joined(
        *(
            f"## {subject}\n\n{_table(['Code', 'Meaning'], codes.items())}"
            for subject, codes in warning_codes.BY_SUBJECT.items()
        )
    )


def columns() -> str:
    sections = []
    for table, described in schema.COLUMNS.items():
        rows = [(column.name, str(column.type).partition("[")[0], column.meaning) for column in described]
        sections += [f"### `{table}`", schema.ROWS[table], _table(["Column", "Type", "Meaning"], rows)]
    return _joined(*sections)


def loads() -> str:
    return _table(["Load", "Work"], KERNELS.items())


def plans() -> str:
    return _table(["Plan", "Records"], ((name, plan.load_plan(name).description) for name in builtin_names()))


def plan_keys() -> str:
    comments = ModuleAnalyzer.for_module(plan.__name__).find_attr_docs()
    places = {"At the top": plan.PlanFile, "In `[[experiment]]`": plan.Experiment, "In `[wait]`": plan.Wait}
    tables = []
    for place, model in places.items():
        rows = [
            (key, _as_toml(field.default), " ".join(comments[model.__name__, key]))
            for key, field in model.model_fields.items()
        ]
        tables.append(_table([place, "Default", "Meaning"], rows))
    return _joined(*tables)


def _as_toml(default: object) -> str:
    return str(default).lower() if isinstance(default, int | float | str) else ""


def pytest_options() -> str:
    parser = mock.Mock()
    pytest_plugin.pytest_addoption(parser)
    rows = [
        (f"{', '.join(names)}={keywords.get('metavar', '')}".rstrip("="), keywords["help"] % ())
        for names, keywords in parser.getgroup().addoption.call_args_list
    ]
    return _table(["Option", "Meaning"], rows)


def _autodoc(kind: str, name: str, *options: str) -> str:
    lines = [f".. auto{kind}:: corewatt.{name}", *(f"   {option}" for option in options)]
    return "\n".join(["```{eval-rst}", *lines, "```"])


def python() -> str:
    names = [name for name in corewatt.__all__ if name != "load_ipython_extension"]
    sections = ["## Functions"]
    sections += [_autodoc("function", name) for name in names if inspect.isfunction(getattr(corewatt, name))]
    for name in names:
        if inspect.isclass(getattr(corewatt, name)):
            members = ", ".join(PUBLIC_MEMBERS[name].split())
            sections += [f"## {name}", _autodoc("class", name, f":members: {members}", *_CLASS_OPTIONS)]
    sections += ["## The analyses", _plain(corewatt.analyze.__doc__.partition("\n")[2])]
    sections += [_autodoc("function", f"analyze.{name}") for name in corewatt.analyze.__all__]
    sections += ["## Style", _autodoc("module", "style", ":members:")]
    sections += ["## The cell magic", "`%load_ext corewatt` adds `%%corewatt` to Jupyter.", magic._flags.help]
    return _joined(*sections, _table(["Option", "Meaning"], _options(magic._flags)))


_PARTS = {
    "analyses": analysis_list,
    "columns": columns,
    "commands": commands,
    "loads": loads,
    "plan keys": plan_keys,
    "plans": plans,
    "pytest options": pytest_options,
    "python": python,
    "warnings": warnings,
}
