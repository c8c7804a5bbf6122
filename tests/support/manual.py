"""Follows the manual as a reader would, for the tests and for docs/refresh.py.

A `text` block straight after a block of code is what that printed last. `text lines=2,9-11` shows only those.
A block with `file=NAME` is saved under that name.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

from matplotlib import pyplot
from matplotlib.figure import Figure

from tests.support import readers_machine
from tests.support.figures import unseen
from tests.support.in_process import invoke

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
GUIDE = sorted((ROOT / "docs" / "guide").glob("*.md"))
PAGES = [README, *GUIDE, *sorted((ROOT / "docs").glob("*.md"))]

#: What the guide calls each input from a real study, and its place in the folder of studies.
REAL_INPUTS = {
    "language-models": "language-models",
    "measured_energy_powermetrics": "neural-networks/measured_energy_powermetrics",
    "measured_energy_trials.csv": "neural-networks/measured_energy_powermetrics/measured_energy_trials.csv",
    "Firefox-VP9.txt": "video-m2pro/Firefox-VP9.txt",
    "Chrome-Netflix-720p.txt": "video-m1/Chrome-Netflix-720p.txt",
    "Safari-Netflix-1080p.txt": "video-m1/Safari-Netflix-1080p.txt",
    "ctx2048.plist.gz": "gpu-sustained/ctx2048.plist.gz",
}
#: Lines that are not followed here. CI runs `make` itself, and the others need a Mac or an editor.
_NOT_FOLLOWED = ("make ", "source venv/", "sudo powermetrics ", "sudo visudo ")
_EXAMPLE = re.compile(
    r"^```(?P<language>\w+)(?: file=(?P<file>\S+))?\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```text(?: lines=(?P<lines>\S+))?\n(?P<shown>(?s:.*?))^```\n)?",
    re.M,
)


def command_lines(text):
    """The words of each line, up to any redirection."""
    lines = (re.split(r" (?:>>?|\|) ", line)[0] for line in text.replace("\\\n", "").splitlines())
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def images(page):
    """Each is the file of that name which one of the guide's commands writes."""
    return [page.parent / name for name in re.findall(r'<img src="(.*?)"', page.read_text(encoding="utf-8"))]


def excerpt(printed, chosen):
    lines = [line.rstrip() for line in printed.rstrip().splitlines()]
    spans = [[int(end) for end in span.split("-")] for span in (chosen or f"1-{len(lines)}").split(",")]
    return "\n...\n".join("\n".join(lines[span[0] - 1 : span[-1]]) for span in spans) + "\n"


@contextlib.contextmanager
def every_figure_seen():
    """Fails if a figure that is saved or left open does not show its data."""
    figures, save = {}, Figure.savefig

    def look_and_save(figure, *arguments, **keywords):
        save(figure, *arguments, **keywords)
        figures.setdefault(figure)

    with mock.patch.object(Figure, "savefig", look_and_save):
        yield
    figures.update(dict.fromkeys(map(pyplot.figure, pyplot.get_fignums())))
    faults = [fault for figure in figures for fault in unseen(figure)]
    pyplot.close("all")
    assert not faults, faults


class Reader:
    """Works in one folder, where a command that several pages show is run once."""

    def __init__(self, folder, studies):
        self.folder, self.has_studies, self.printed = folder, studies.is_dir(), {}
        for name, place in REAL_INPUTS.items():
            (folder / name).symlink_to(studies / place)
        self.machine = readers_machine.Machine(folder)

    def can_run(self, code):
        return self.has_studies or not any(name in code for name in REAL_INPUTS)

    def follow(self, page):
        """Runs the page's examples, and gives its text with what they printed in place of what it shows."""
        names = {}

        def run(example):
            if not self.can_run(example["code"]):
                return example[0]
            printed = self._run(example, names)
            if example["shown"] is None:
                return example[0]
            before = example.string[example.start() : example.start("shown")]
            return f"{before}{excerpt(printed, example['lines'])}```\n"

        with contextlib.chdir(self.folder), self.machine.in_use(), every_figure_seen():
            return _EXAMPLE.sub(run, page.read_text(encoding="utf-8"))

    def _run(self, example, names):
        code = example["code"]
        if example["file"]:
            return self.machine.save(example["file"], code)
        self.machine.provide_inputs_of(code)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            match example["language"]:
                case "sh":
                    print(self._shell(code), end="")
                case "yaml":
                    self._shell(code.partition("- run: |\n")[2])
                case "python":
                    exec(code, names)
                case "ipython":
                    self._cell(code)
                case language:
                    raise AssertionError(f"Nothing runs a block of {language}. Is it meant as a file=?")
        return printed.getvalue()

    def _cell(self, code):
        script = "from IPython.core.interactiveshell import InteractiveShell as Shell; import sys\n"
        script += "for cell in sys.argv[1:]: Shell.instance().run_cell(cell).raise_error()"
        first, rest = code.split("\n", 1)
        cell = f"{first} {shlex.join(self.machine.options['record'])}\n{rest}"
        self._process("-c", script, "%load_ext corewatt\nmodel, batch = sorted, range(10**6)", cell)

    def _shell(self, code):
        expected = re.search(r"# exits with (\d)", code)
        printed = ""
        for program, *words in command_lines(code):
            if program == "corewatt":
                printed = self._command(words, int(expected[1]) if expected else 0)
            elif program == "pytest":
                self._process("-m", "pytest", *self.machine.adapted(program, words))
            else:
                assert shlex.join([program, *words]).startswith(_NOT_FOLLOWED), f"Nothing runs {program}."
        return printed

    def _process(self, *arguments):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    def _command(self, words, status):
        name, *rest = words
        rest = self.machine.adapted(name, rest)
        key = (name, *sorted(rest))
        if key not in self.printed:
            self.printed[key] = invoke(name, *rest, status=status).stdout
        return self.printed[key]
