import base64
import html
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import corewatt
from corewatt.analysis import analyses, registry
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.plot.chart import Chart
from corewatt.analysis.report import write_report
from corewatt.analysis.report.contents import gather
from corewatt.collector.model.errors import Notice
from tests.support import planted
from tests.support.histories import AWKWARD, ULTRA, awkward, history
from tests.support.simulated import record_trials


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.source = (folder / "index.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gathered(*recordings, pool=False):
    return gather(Dataset(recordings), pool, lambda doing: None, {})


def power_only():
    return planted.planted(topology=[], samples=planted.samples(5, cpu_power_mw=1000.0))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, recording = tmp_path_factory.mktemp("report"), replace(awkward(), path=Path("<script>\udcff.cw"))
    recording.manifest.warnings.append(Notice("cut-off", "<b>The end is missing.</b>"))
    return folder, write_report([recording], folder, formats=["svg"], all_figures=True), Page(folder)


@pytest.fixture(scope="module")
def macs(tmp_path_factory):
    folder, trials = tmp_path_factory.mktemp("macs"), [f"float:threads={n},seconds=1" for n in (1, 2, 3)]
    chips = {"a.cw": "m1", "b.cw": "m4-pro", "c.cw": "m1"}
    return [
        record_trials(folder / name, trials, chip, seed=ord(name[0]), idle_s=1)
        for name, chip in chips.items()
    ]


def test_warnings_and_answers_come_first_and_every_analysis_is_folded_into_the_appendix(report):
    _, contents, page = report
    landmarks = [
        "SIMULATED DATA",
        "The end is missing.",
        html.escape(contents.entries[0].answer.finding.question),
        "<img",
        "<h2>Appendix",
        html.escape(contents.sections[-1].result.findings[0][:30]),
    ]
    places = [page.source.index(each) for each in landmarks]
    assert places == sorted(places)
    assert all(each.result.method[:40] in page.text for each in contents.sections)
    folds = [attributes for _, attributes in page.tags if attributes.get("class") == "analysis"]
    assert len(folds) > len(contents.sections) and not any("open" in each for each in folds)


def test_every_analysis_either_ran_or_is_listed_with_the_command_that_records_its_data(report):
    folder, contents, page = report
    ran = {result["analysis"] for result in json.loads((folder / "results.json").read_text())}
    assert "timeline" in ran and "storage" not in ran
    for name in set(analyses.ready_made()) - ran:
        assert registry.find(name).record_with in page.text.partition("What this data cannot show")[2]
    assert ran == {section.result.analysis for section in contents.sections}


def test_the_page_holds_every_figure_and_fetches_nothing(report):
    folder, _, page = report
    embedded = {
        base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in page.values("src")
    }
    assert embedded == {path.read_bytes() for path in folder.glob("figures/*.svg")}
    assert all(b"SIMULATED" in svg for svg in embedded)
    anchors = page.values("id")
    assert len(anchors) == len(set(anchors))
    for link in page.values("href"):
        assert link[1:] in anchors if link.startswith("#") else (folder / link).is_file()
    assert not re.search(r"url\(|@import", page.source)


def test_every_figure_has_its_numbers_beside_it(report):
    figures = list(report[0].glob("figures/*.svg"))
    assert len(figures) >= 7
    assert all(len(pd.read_csv(path.with_suffix(".csv"))) for path in figures)


def test_labels_and_names_stay_text_in_the_page_and_the_csv(report):
    folder, _, page = report
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    assert all(text in page.text for text in AWKWARD)
    assert "'=1+1" in pd.read_csv(folder / "figures/timeline-processes.csv").name.tolist()


def test_the_same_input_gives_the_same_files_and_a_failure_leaves_them_whole(tmp_path, monkeypatch, request):
    recording = power_only()
    for name in "ab":
        write_report([recording], tmp_path / name, formats=["svg", "pdf", "png"])
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert {path.suffix for path in tmp_path.glob("a/figures/*")} == {".svg", ".pdf", ".png", ".csv"}

    def full_disk(*arguments):
        raise OSError("No space left on device")

    request.getfixturevalue("undrawn")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(corewatt.CorewattError, match="No space"):
        write_report([history(3)], tmp_path / "a", force=True)
    assert files(tmp_path / "a") == files(tmp_path / "b")


def replace_analysis(monkeypatch, name, function):
    monkeypatch.setitem(registry._DECLARED, name, replace(registry.find(name), function=function))


def test_a_fault_in_one_analysis_or_figure_is_reported_and_spares_the_rest(tmp_path, monkeypatch):
    replace_analysis(monkeypatch, "storage", lambda *inputs, **options: 1 / 0)
    monkeypatch.setattr(Chart, "render", lambda *arguments: 1 / 0)
    contents = write_report([power_only()], tmp_path)
    assert {warning.code for warning in contents.warnings} == {"analysis-failed"}
    for part in [
        "The storage analysis is left out",
        "The figure timeline-power is left out",
        "The CPU took",
    ]:
        assert part in Page(tmp_path).text


def test_a_recording_with_nothing_in_it_gives_a_page_that_says_so(tmp_path):
    write_report([planted.planted(topology=[])], tmp_path)
    assert "The data supports no analysis" in Page(tmp_path).text


@pytest.fixture
def few_analyses(monkeypatch):
    monkeypatch.setattr(analyses, "names", lambda: ["compare", "throttling", "timeline", "frequency"])


def test_published_finds_the_same_in_a_report_as_alone(macs, monkeypatch):
    monkeypatch.setattr(analyses, "names", lambda: ["per-thread", "published"])
    assert gathered(macs[0]).sections[-1].result.to_dict() == corewatt.analyze.published(macs[0]).to_dict()


def test_unlike_machines_are_compared_and_analysed_apart(macs, few_analyses):
    contents = gathered(*macs)
    assert contents.sections[0].result.analysis == "compare" and not contents.warnings
    fits = [section for section in contents.sections if section.result.analysis == "frequency"]
    assert [fit.scope for fit in fits] == ["Pools a.cw, c.cw", "b.cw"]
    names = [name for section in contents.sections for name in section.figures]
    assert len(names) == len(set(names))
    assert contents.parts[1].sections[0].result.chart().title.startswith("a.cw: ")


def test_unlike_machines_are_pooled_only_when_asked_and_then_with_a_warning(macs, few_analyses):
    (fit,) = [
        each.result for each in gathered(*macs, pool=True).sections if each.result.analysis == "frequency"
    ]
    assert "unlike-machines" in [warning.code for warning in fit.warnings]


def test_a_comparison_page_names_each_machine(tmp_path, monkeypatch, few_analyses):
    monkeypatch.setattr(Chart, "render", lambda *arguments: {"svg": b"<svg/>"})
    write_report([history(20), history(20, ULTRA)], tmp_path, formats=["svg"])
    text = Page(tmp_path).text
    assert "planted #1 against planted #2" in text and "(4E+4P)" in text and "analysed apart" in text


def test_an_analysis_that_cannot_run_gives_its_own_reason_before_any_doubt_about_the_recording():
    recording = power_only()
    recording.manifest.warnings += [Notice("unproven-source", "Unproven."), Notice("stale-energy", "Stale.")]
    (storage,) = [each for each in gathered(recording).parts[0].not_run if each.title == "Storage"]
    assert len(storage.reasons) == 1 and "corewatt storage" in storage.reasons[0]


def test_the_same_recording_twice_counts_once():
    contents = gathered(*[power_only()] * 2)
    assert len(contents.data) == 1 and contents.warnings[0].code == "duplicate-input"


@pytest.mark.parametrize(
    "name",
    [
        "m1-macos11-text-1000ms-geekbench.txt",
        "m3ultra-macos26-text-1000ms-gpu-busy.txt",
        "intel-macos15-text-1000ms-all-samplers.txt",
    ],
)
def test_a_real_log_gives_a_report_that_is_not_called_simulated(captures, tmp_path, name):
    assert not write_report([corewatt.open(captures / name)], tmp_path, formats=["svg"]).warnings
    assert "SIMULATED" not in Page(tmp_path).text
    assert (tmp_path / "figures/timeline-core-history.svg").is_file()
