"""Over every analysis, the terminal, the figure and the report state the same numbers and verdict."""

import html
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import corewatt
from corewatt.analysis import analyses, registry
from corewatt.analysis.report import write_report
from corewatt.cli.results import print_result
from tests.analysis import test_groups, test_memory, test_processes, test_storage_analysis
from tests.support import logs
from tests.support.simulated import plant, record_plan, record_trials


def plan(name):
    return lambda path: record_plan(path, name, seed=1)


def trials(*loads, **options):
    return lambda path: record_trials(path, loads, seed=1, repeats=3, **options)


def commands(path):
    loads = ["float:seconds=1", "float:threads=2,seconds=1"]
    corewatt.measure(*loads, names=["one", "two"], runs=4, source="simulate:m4-pro", seed=1, path=path)
    return corewatt.open(path)


def log_of_tasks(path):
    path.write_bytes(logs.log("text", logs.samples(20, seed=1)))
    return corewatt.open(path)


def storage(path):
    sizes_gb = test_storage_analysis.SIZES_GB
    speed = test_storage_analysis.timed(sizes_gb, 0.0004 + sizes_gb / 5.3)
    return test_storage_analysis.recording(speed, test_storage_analysis.sustained(50, 5.5, 1.4, 100))


def groups(**joules):
    return lambda path: test_groups.study(joules)


RECORDERS = {
    "quick": plan("quick"),
    "boost": plan("e-core-boost"),
    "demotion": plan("demotion"),
    "rivals": trials(
        "float:threads=8,loops=5e7",
        "neon:threads=8,qos=17,loops=5e7",
        ["float:threads=8,loops=5e7", "neon:threads=8,qos=17,loops=5e7"],
    ),
    "modes": trials("float:loops=2e8", "neon:threads=10,seconds=1", power_modes=("automatic", "low")),
    "threads": trials(*(f"float:threads={count},loops=2e8" for count in (1, 2, 3, 4))),
    "cores": trials(*(f"float:{setting},seconds=0.5" for setting in ("threads=1", "threads=10", "qos=9"))),
    "background": trials("float:loops=1e8", "float:loops=1e8,qos=9"),
    "long": trials("float:threads=2,seconds=6"),
    "hot": trials("neon:threads=4,seconds=5", chip=plant(throttle_after_s=2, throttle_mhz=3000)),
    "commands": commands,
    "tasks": log_of_tasks,
    "tasks by label": lambda path: test_processes.study([("a", 100), ("a", 110), ("b", 900), ("b", 920)]),
    "memory": lambda path: test_memory.recorded(*test_memory.LOADS),
    "storage": storage,
    "more": groups(a=[10, 11, 12], b=[14, 15, 16]),
    "less": groups(a=[20, 21, 22], b=[14, 15, 16]),
    "unclear": groups(a=[10, 14, 12], b=[11, 15, 13]),
    "single": groups(a=[10], b=[20]),
}
#: The data for each analysis that needs other than `quick`, with any factor to group it by.
DATA = {
    "compare": [("modes", None), *((name, "model") for name in ("more", "less", "unclear", "single"))],
    "contention": [("rivals", None), ("boost", None)],
    "demotion": [("demotion", None)],
    "energy": [("quick", None), ("background", None), ("more", "model")],
    "measure": [("commands", None)],
    "memory": [("memory", None)],
    "mobility": [("long", None)],
    "processes": [("tasks", None), ("tasks by label", "label")],
    "scaling": [("threads", None)],
    "storage": [("storage", None)],
    "throttling": [("hot", None)],
    "throughput": [("cores", None)],
}
CASES = [(name, *data) for name in analyses.ready_made() for data in DATA.get(name, [("quick", None)])]
every_case = pytest.mark.parametrize(("name", "data", "by"), CASES)

#: For a unit in a sentence, how many of it a stored or drawn value may be.
SCALES = {
    **dict.fromkeys(["W", "GHz"], (1, 1e-3)),
    **dict.fromkeys(["mJ", "ms"], (1, 1e3)),
    **dict.fromkeys(["GB", "MB"], (1, 1e-6, 1e-9)),
    "%": (1, 100),
    # A ratio, or a number of busy cores.
    None: (1, 0.01),
    "minutes": (1, 1 / 60),
}
#: For a unit in a sentence, those of the estimates that it may come from.
STORED_AS = {
    "W": "mW",
    "GHz": "MHz",
    "J": "J",
    "mJ": "J",
    "s": "s",
    "ms": "m?s",
    "%": "%|×|$",
    None: "%|×|GB/s|$",
}
_NUMBER = r"(?<![\w.=×])\d+(?:,\d{3})*(?:\.\d+)?"
_UNITS = r"%|(?:[mµ]?[WJ]|[GM]Hz|[mn]?s|minutes|[GM]B(?:/s)?)\b"
#: One number, a span or a value with its margin, then any unit, then any interval.
_AMOUNT = re.compile(rf"{_NUMBER}(?: (?:to|±) {_NUMBER})? ?({_UNITS})?(?: \(95%[^)]*\))?")
#: What a headline says for each verdict.
VERDICTS = {
    "more": r"\bmore\b|higher|times as much",
    "less": r"\bless\b|lower",
    "no clear difference": "no clear difference",
    "too few runs": "too few runs",
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return cache(lambda data: RECORDERS[data](tmp_path_factory.mktemp("data") / "input"))


@pytest.fixture(scope="module")
def analysed(recorded):
    @cache
    def result_of(name, data, by):
        result = registry.find(name).function(recorded(data), **({"by": by} if by else {}))
        assert result.answers, f"{data} gives {name} nothing to say: name other data for it in DATA"
        return result

    return result_of


def spaced(text):
    return " ".join(text.split())


def known_values(result, finding, unit):
    """Those of the estimates that suit the unit, and of the table of the finding's figure."""
    values = []
    for group in result.results:
        for key, estimate in group.estimates.items():
            if not re.match(STORED_AS.get(unit, ""), estimate.unit):
                continue
            values += [estimate.value, estimate.low, estimate.high, (estimate.high or 0) - estimate.value]
            values += [estimate.value - 1] if key.endswith("ratio") else []
    # The clusters of a kind, such as P0 and P1, are told together.
    residency = result.estimates.query("estimate == 'mean_total_active_pct'")
    values += list(residency.groupby(residency.group.str[0]).value.sum())
    if finding.chart:
        values += list(result.chart(finding.chart).table.select_dtypes("number").to_numpy(float).ravel())
    return pd.Series(values, dtype=float).dropna().abs().to_numpy()


def unfounded_numbers(result, finding):
    """The headline's numbers that no known value rounds to.

    A bare whole number is a count, or part of a name.
    """
    unfounded = []
    for amount in _AMOUNT.finditer(finding.headline):
        known = known_values(result, finding, amount[1])
        for number in re.findall(_NUMBER, amount[0].replace("(95%", "")):
            rounding = 0.5001 * 10.0 ** -len(number.partition(".")[2])
            distances = np.abs(np.outer(known, SCALES.get(amount[1], 1)) - float(number.replace(",", "")))
            if (amount[1] or "." in number) and not (distances <= rounding).any():
                unfounded.append(number)
    return unfounded


def stated_verdicts(headline):
    return {verdict for verdict, wording in VERDICTS.items() if re.search(wording, headline)}


@every_case
def test_the_terminal_and_the_json_give_each_headline(analysed, capsys, name, data, by):
    result = analysed(name, data, by)
    print_result(result)
    printed = spaced(capsys.readouterr().out)
    assert result.to_dict()["findings"][0] == result.answers[0].headline
    for finding in result.answers:
        assert spaced(finding.headline) in printed


@every_case
def test_a_figure_is_titled_with_the_headline_of_its_first_finding(analysed, name, data, by):
    result = analysed(name, data, by)
    headlines = {finding.chart: finding.headline for finding in reversed(result.answers) if finding.chart}
    assert headlines or not result.charts
    assert {chart: f"{result.chart(chart).title}." for chart in headlines} == headlines


@every_case
def test_a_headlines_numbers_are_those_of_its_figure_or_the_estimates(analysed, name, data, by):
    result = analysed(name, data, by)
    unfounded = {finding.headline: unfounded_numbers(result, finding) for finding in result.answers}
    assert not {headline: numbers for headline, numbers in unfounded.items() if numbers}


@every_case
@pytest.mark.usefixtures("undrawn")
def test_the_report_shows_the_same_headlines_titles_and_numbers(
    recorded, analysed, tmp_path, monkeypatch, name, data, by
):
    result = analysed(name, data, by)
    if name != "published" and not by:
        # Only to save time. A study's report and `published` need the others.
        monkeypatch.setattr(analyses, "names", lambda: [name])
    contents = write_report([recorded(data)], tmp_path, formats=["svg"], all_figures=True, by=by)
    source = (tmp_path / "index.html").read_text(encoding="utf-8")
    page = spaced(html.unescape(re.sub("</?code>", "", source)))
    assert not contents.warnings
    assert json.loads(json.dumps(result.to_dict())) in json.loads((tmp_path / "results.json").read_bytes())
    for finding in result.answers:
        assert spaced(finding.headline) in page
    for answer in (entry.answer for entry in contents.entries if entry.answer.result.analysis == name):
        assert f'<p class="lead">{spaced(answer.finding.headline)}</p>' in page
        assert not unfounded_numbers(answer.result, answer.finding)
    for chart in result.charts:
        assert spaced(chart.title) in page


@pytest.mark.parametrize(
    ("case", "chart", "group", "key", "verdict"),
    [
        (("compare", "more", "model"), None, "b", "energy_j", "more"),
        (("compare", "less", "model"), None, "b", "energy_j", "less"),
        (("compare", "unclear", "model"), None, "b", "energy_j", "no clear difference"),
        (("compare", "single", "model"), None, "b", "energy_j", "too few runs"),
        (("measure", "commands", None), "energy", "two", "energy_j", "more"),
        (("measure", "commands", None), "time", "two", "seconds", "no clear difference"),
        (("processes", "tasks by label", "label"), None, "b: app", "cpu_s", "more"),
    ],
)
def test_a_figures_title_states_the_verdict_of_the_json(analysed, case, chart, group, key, verdict):
    result = analysed(*case)
    assert result[group].details["verdicts"][key] == verdict
    assert stated_verdicts(result.chart(chart).title) == {verdict}


def test_power_modes_are_said_to_differ_just_when_a_verdict_shows_it(analysed):
    result = analysed("compare", "modes", None)
    verdicts = {group.verdict(key) for group in result.results for key in ("rate", "power_mw")}
    assert "less" in verdicts and not stated_verdicts(result.chart().title)


@pytest.mark.parametrize(
    "case", [("per-thread", "quick", None), ("measure", "commands", None), ("scaling", "threads", None)]
)
def test_a_headline_that_is_wrong_by_a_third_is_caught(analysed, case):
    result = analysed(*case)
    finding = result.answers[0]
    right = re.search(r"\d+\.(\d+)", finding.headline)
    wrong = f"{4 / 3 * float(right[0]):.{len(right[1])}f}"
    mistold = replace(finding, headline=finding.headline.replace(right[0], wrong))
    assert unfounded_numbers(result, mistold) == [wrong]
