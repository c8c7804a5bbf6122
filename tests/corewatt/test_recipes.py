"""The recipes of docs/contributing.md, followed in a copy of the tree and put to the suite's own checks."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from corewatt.collector.model.installation import native_file

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
ANALYSIS, SOURCE, READER = re.findall(r"^```python file=\S+\n(.*?)^```", PAGE, re.M | re.S)

KERNEL = """
#include "../kernel.h"
double kernel_run(void *state, uint64_t loops) {
    volatile uint64_t *total = state;
    while (loops--) *total += 2;
    return (double)*total;
}
"""
PLAN = """
description = "One twice thread"
[[experiment]]
load = [{ kernel = "twice", seconds = 1 }]
"""
EXPORTER = """
from corewatt.collector.store import outputs

def export(recordings, path, tables, force, progress):
    with outputs.new_file(path, force) as draft:
        draft.write_text(" ".join(str(each.count("samples")) for each in recordings))
"""
RECORDED_SOURCE = """
def machine(request):
    from corewatt.collector.sources.meter.machine import LiveMeter

    return LiveMeter()

SOURCES.append(Source("live-meter", "recorded from a meter", reader, machine))
"""
MACHINE = """
from corewatt.collector.sources.machine import NativeMachine

class LiveMeter(NativeMachine):
    source = "live-meter"

    def start(self, sink, interval_s):
        sink.feed(b"# meter\\n", None)
        sink.feed(b"700\\n", self.now())
"""

#: Each file's tests that go through every analysis, kernel, chip or plan, narrowed to the new ones.
CHECKS = {
    "analysis/test_every_analysis.py": "busiest or result_or_a_reason or can_be_pooled",
    "analysis/test_definition.py": "busiest",
    "analysis/test_one_finding.py": "busiest",
    "collector/test_load_spec.py": "manual",
    "collector/test_plan_trials.py": "lone or full_includes or only_when_asked",
    "collector/test_simulator_machine.py": "m9",
    "collector/test_simulator_model.py": "m9",
    "collector/test_warning_codes.py": "catalogue",
    "corewatt/test_manual.py": "busiest or loads_no",
    "corewatt/test_public_api.py": "every_analysis",
    "kernels/test_checksums.py": "twice or has_a_file",
}


class Tree:
    """A copy of the checkout, installed beside the real native code."""

    def __init__(self, path):
        self.path = path
        skipped = shutil.ignore_patterns("__pycache__", "native")
        for name in ("analysis", "collector", "corewatt", "docs", "kernels", "tests"):
            shutil.copytree(ROOT / name, path / name, symlinks=True, ignore=skipped)
        for name in ("README.md", "pyproject.toml"):
            shutil.copy(ROOT / name, path)
        shutil.copytree(native_file(""), path / "corewatt" / "native")
        self.write("corewatt-0.dist-info/METADATA", metadata.distribution("corewatt").read_text("METADATA"))

    def write(self, name, text):
        (self.path / name).parent.mkdir(exist_ok=True)
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(text)

    def insert(self, name, after, text):
        before, found, rest = (self.path / name).read_text(encoding="utf-8").partition(after)
        assert found, f"{name} has no {after!r}"
        (self.path / name).write_text(before + found + text + rest, encoding="utf-8")

    def python(self, *arguments):
        # Without -S, the editable install would lead every import back to the real checkout.
        paths = [self.path, *(each for each in sys.path if each.endswith("-packages"))]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        env.setdefault("COREWATT_CAPTURES", str(ROOT.parent / "shared" / "captures"))
        command = [sys.executable, "-S", *arguments]
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def corewatt(self, line):
        return self.python("-m", "corewatt", *line.split())


def add_an_analysis(tree):
    tree.write("analysis/analyses/busiest.py", ANALYSIS)
    line = re.search(r"`(from \S+ import busiest as busiest)`", PAGE)[1]
    stub = tree.path / "corewatt" / "analyze.pyi"
    lines = sorted([line, *stub.read_text(encoding="utf-8").splitlines()])
    stub.write_text("\n".join(lines), encoding="utf-8")


def add_a_kernel(tree):
    tree.write("kernels/assembly/twice.c", KERNEL)
    # What `make` would do with that file, without rebuilding all the others.
    library = "corewatt/native/kernels/assembly/twice.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "kernels/assembly/twice.c", "-o", library], cwd=tree.path, check=True
    )
    tree.insert("collector/loads/catalogue.py", "IN_CORE = {\n", '    "twice": "Counts in twos",\n')
    figures = "twice = { p_cycles = 1, e_cycles = 1, p_mw = 900, e_mw = 80 }\n"
    tree.insert("collector/sources/simulator/assumed.toml", "[kernels]\n", figures)
    tree.insert("tests/support/checksums.py", "CHECKSUMS = {\n", '    "twice": lambda loops: 2.0 * loops,\n')


def add_a_chip(tree):
    chips = tree.path / "collector/sources/simulator/chips"
    shutil.copy(chips / "m1.toml", chips / "m9.toml")


def add_a_plan(tree):
    tree.write("collector/experiments/plans/builtin/lone.toml", PLAN)
    tree.insert("collector/experiments/plans/builtin/full.toml", "include = [\n", '    "lone",\n')


def add_a_source(tree):
    tree.write("collector/sources/meter/__init__.py", SOURCE)
    tree.write("collector/sources/meter/reader.py", READER)
    tree.insert("collector/sources/registry.py", "_FOLDERS = [\n", '    "meter",\n')
    tree.write("collector/sources/meter/machine.py", MACHINE)
    tree.write("collector/sources/meter/__init__.py", RECORDED_SOURCE)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tree = Tree(tmp_path_factory.mktemp("recipes"))
    for follow in (add_an_analysis, add_a_kernel, add_a_chip, add_a_plan, add_a_source):
        follow(tree)
    tree.write("analysis/export/counts.py", EXPORTER)
    return tree


@pytest.mark.thorough
def test_the_additions_pass_the_checks_that_they_become_subject_to(tree):
    # The other analyses have been through these already, and would take minutes.
    every = "tests/analysis/test_every_analysis.py"
    tree.write(every, '\nANALYSES = [registry.find("busiest").function]\n')
    chosen = (f"({Path(name).name} and ({words}))" for name, words in CHECKS.items())
    said = tree.python("-m", "pytest", "-v", *(f"tests/{name}" for name in CHECKS), "-k", " or ".join(chosen))
    assert [name for name in CHECKS if not re.search(rf"{name}::.* PASSED", said)] == []


def test_the_new_plan_runs_the_new_kernel_on_the_new_chip_and_is_analysed_and_exported(tree):
    tree.corewatt("sweep lone --source simulate:m9 -o lone.cw")
    assert "The busiest core reached" in tree.corewatt("analyze busiest lone.cw")
    tree.corewatt("export lone.cw --format counts -o counts.txt")
    assert int((tree.path / "counts.txt").read_text()) > 0


@pytest.mark.thorough
def test_a_new_source_is_recognised_imported_repaired_and_captioned(tree):
    tree.write("meter.log", "# meter\n1000\n3000\n")
    tree.corewatt("import meter.log -o meter.cw")
    manifest = tree.path / "meter.cw" / "recording.json"
    before = json.loads(manifest.read_text())
    manifest.unlink()
    tree.corewatt("repair meter.cw")
    after = json.loads(manifest.read_text())
    assert (after["source"], after["id"]) == ("meter", before["id"])
    script = "import corewatt as c; print(c.open('meter.cw').samples.package_power_mw.tolist())"
    said = tree.python("-c", script + "; print(c.analyze.timeline('meter.log'))")
    assert said.startswith("[1000.0, 3000.0]")
    assert "imported meter log" in said


@pytest.mark.thorough
def test_a_new_source_is_offered_and_recorded_from(tree):
    assert re.search(r"--source SOURCE[^-]+live-meter,\s+powermetrics", tree.corewatt("record --help"))
    script = """
import corewatt
with corewatt.record("live.cw", source="live-meter"):
    pass
recording = corewatt.open("live.cw")
print(recording.source, recording.samples.package_power_mw.tolist())
"""
    assert tree.python("-c", script) == "live-meter [700.0]\n"
