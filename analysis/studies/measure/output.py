"""A `measure` result as text for a terminal, JSON, CSV and Markdown."""

import io
import json
import math
import re
from collections.abc import Callable

import pandas as pd

from corewatt.analysis.core.csv_output import write_csv
from corewatt.analysis.core.result import Estimate, GroupResult, Result, caption
from corewatt.analysis.data.rails import scope_note
from corewatt.analysis.studies.measure import COMPARED
from corewatt.collector.model.wording import counted

_TITLES = {
    "seconds": "Time",
    "mean_power_mw": "Mean power",
    "energy_j": "Energy",
    "net_energy_j": "Net energy",
}
#: Units for people, largest first, with how many of the stored unit each is.
_UNITS: dict[str, dict[str, float]] = {
    "s": {"s": 1, "ms": 1e-3},
    "J": {"J": 1, "mJ": 1e-3},
    "mW": {"W": 1000, "mW": 1},
}


def _with_margin(estimate: Estimate) -> str:
    """`2.413 ± 0.021 s`: the margin has two digits, and the value as many decimals."""
    margin = None if estimate.high is None else estimate.high - estimate.value
    units = _UNITS.get(estimate.unit, {estimate.unit: 1})
    size = max(abs(estimate.value), margin or 0)
    unit = next((name for name, scale in units.items() if size >= scale), list(units)[-1])
    value, margin = estimate.value / units[unit], margin and margin / units[unit]
    finest = max(margin or 0, abs(value) / 1000) or 1
    decimals = min(max(1 - math.floor(math.log10(finest)), 0), 3)
    return f"{value:z.{decimals}f}{'' if margin is None else f' ± {margin:.{decimals}f}'} {unit}"


def _split(group: GroupResult) -> str:
    shares = [
        f"{key.removesuffix('_share_pct')} {share.value:.1f}%"
        + ("" if share.low is None else f" ({share.low:.1f} to {share.high:.1f})")
        for key, share in group.estimates.items()
        if key.endswith("_share_pct")
    ]
    return ", ".join(shares) + (", estimated" if shares and group.details["split_estimated"] else "")


def _figures(group: GroupResult) -> dict[str, str]:
    found = {
        title: _with_margin(group.estimates[key]) for key, title in _TITLES.items() if key in group.estimates
    }
    return found | ({"CPU energy split": split} if (split := _split(group)) else {})


def _ratios(group: GroupResult) -> dict[str, str]:
    found = {}
    for key, verdict in group.details.get("verdicts", {}).items():
        ratio = group.estimates.get(COMPARED[key][1])
        found[_TITLES[key]] = f"{ratio.as_ratio()}: {verdict}" if ratio else verdict
    return found


def _count(group: GroupResult) -> str:
    failed = group.details["failed_runs"]
    return counted(group.n, "run") + (f"; {failed} failed" if failed else "")


def _footnotes(result: Result) -> list[str]:
    notes = ["Margins and ranges are 95% intervals."]
    if idle := result.results[0].estimates.get("idle_power_mw"):
        notes.append(f"Net energy is less idle power, {_with_margin(idle)}.")
    return [" ".join(notes), *scope_note([result.results[0].details["power_scope"]])]


def as_text(result: Result) -> str:
    def block(heading: str, rows: dict[str, str]) -> str:
        return "\n".join([heading, *(f"  {title:<18}{text}" for title, text in rows.items())])

    groups = result.results
    blocks = [block(f"{each.group}  ({_count(each)})", _figures(each)) for each in groups]
    blocks += [
        block(f"{each.group}  against  {each.details['reference']}", ratios)
        for each in groups
        if (ratios := _ratios(each))
    ]
    return "\n\n".join([caption(result.inputs), *blocks, "\n".join(_footnotes(result))])


def as_json(result: Result) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"


def as_csv(result: Result) -> str:
    """A row for each command. Each estimate has its value, and `_low` and `_high` columns."""
    rows = []
    for group in result.results:
        details = group.details
        row = {"name": group.group, "command": details["command"]}
        row |= {f"parameter_{name}": _cell(value) for name, value in details["parameters"].items()}
        row |= {"runs": group.n, "failed_runs": details["failed_runs"]}
        for key, each in group.estimates.items():
            row |= {key: each.value, f"{key}_low": each.low, f"{key}_high": each.high}
        rows.append(row | {f"{key}_verdict": each for key, each in details.get("verdicts", {}).items()})
    table = pd.DataFrame(rows)
    for key in ("reference", "split_estimated", "power_scope"):
        table[key] = [group.details.get(key) for group in result.results]
    table["simulated"] = result.simulated
    table["warnings"] = [" ".join(dict.fromkeys(w.code for w in group.warnings)) for group in result.results]
    text = io.StringIO()
    write_csv(table, text)
    return text.getvalue()


def _cell(value: str) -> int | str:
    """As text, -1 would be taken for a formula and get an apostrophe."""
    return int(value) if re.fullmatch(r"-[1-9]\d{0,14}", value) else value


def as_markdown(result: Result) -> str:
    rows = [
        {"Command": _code(group.group), "Runs": str(group.n)}
        | _figures(group)
        | {f"{title} against the first": text for title, text in _ratios(group).items()}
        for group in result.results
    ]
    titles = list(dict.fromkeys(title for row in rows for title in row))
    cells = [
        titles,
        [":--", *["--:"] * (len(titles) - 1)],
        *([row.get(t, "") for t in titles] for row in rows),
    ]
    table = "\n".join(f"| {' | '.join(line)} |" for line in cells)
    notes = [f"{caption(result.inputs)}.", " ".join(_footnotes(result))]
    notes += [f"Warning ({each.code}): {each.message}" for each in result.warnings]
    return "\n\n".join([table, *map(_escaped, notes)]) + "\n"


def _code(text: str) -> str:
    """A code span for a table cell, whatever backticks, bars and line breaks the text holds."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    line = " ".join(text.splitlines()).replace("|", "\\|")
    return f"{fence} {line} {fence}" if "`" in text else f"`{line}`"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&|~$])", r"\\\1", " ".join(text.split()))


FORMATS: dict[str, Callable[[Result], str]] = {"json": as_json, "csv": as_csv, "markdown": as_markdown}
