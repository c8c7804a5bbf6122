"""What the manual takes its reader to have: a Mac, some programs, and some recordings and logs."""

import contextlib
import json
import os
import re
from pathlib import Path
from unittest import mock

import zstandard

import corewatt
from corewatt.collector.model import installation
from corewatt.collector.sources.ioreport import machine as ioreport_machine
from tests.support import hdiutil_stand_in, logs, powermetrics_stand_in
from tests.support.ioreport import chip

_FILES = {
    "big.tar": "Some words to compress.\n" * 100,
    "Makefile": "all:\n\t@touch built\nclean:\n\t@rm -f built\n",
    "generate": "#!/bin/sh\nsleep 0.3; echo 512 tokens\n",
    "bin/llama-server": "#!/bin/sh\nexec sleep 200\n",
    # It opens no connection, and answers as that server would.
    "bin/curl": r"""#!/bin/sh
sleep 0.6
read_tokens=$(echo "$*" | wc -w) written=$(echo "$*" | sed -n 's/.*"n_predict": \([0-9]*\).*/\1/p')
printf '{"tokens_predicted":%s,"tokens_evaluated":%s}' "$written" $read_tokens
""",
    "pytest.ini": "[pytest]\npython_files = test_generate.py\n",
    "conftest.py": """import types, pytest
@pytest.fixture
def model():
    return types.SimpleNamespace(generate=lambda prompt, max_tokens: [prompt] * max_tokens)
""",
}


def _sweep(chip_name):
    return lambda path: corewatt.sweep("quick", path, source=f"simulate:{chip_name}")


def _log(path):
    with zstandard.open(_sweep("m1")("of-log.cw").path / "raw" / "000.zst") as raw:
        path.write_bytes(raw.read())


def _baseline(path):
    result = corewatt.measure("make -B", names="build", runs=3, powermetrics="./powermetrics")
    path.write_text(json.dumps(result.to_dict()))


def _runs_with_sidecars(folder):
    folder.mkdir()
    for number, model in enumerate(["q4", "q8"] * 3):
        (folder / f"{number}.power.txt").write_bytes(logs.log("text", logs.samples(seed=number)))
        (folder / f"{number}.json").write_text(json.dumps({"model": model, "usage": {"output_tokens": 512}}))


def _recordings(folder):
    folder.mkdir()
    for name in ("m1", "m4-pro"):
        _sweep(name)(folder / name)


#: How each input is made, when an example first names it.
_INPUTS = {
    "run.cw": _sweep("m4-pro"),
    "m1.cw": _sweep("m1"),
    "m4.cw": _sweep("m4-pro"),
    "log.txt": _log,
    "make.json": _baseline,
    "runs": _runs_with_sidecars,
    "recordings": _recordings,
}


class Machine:
    def __init__(self, folder):
        self.folder = folder
        for name, text in _FILES.items():
            self.save(name, text)
        self.hdiutil = hdiutil_stand_in.StandIn(folder / "hdiutil").install()
        self.sampler = chip.build_sampler(folder / "bin")
        powermetrics = os.fspath(powermetrics_stand_in.install(folder))
        stand_in = ["--powermetrics", powermetrics]
        #: What each command is also given, in place of a Mac and to save time.
        self.options = {
            "doctor": stand_in,
            "sweep": ["--source", "simulate:m4-pro"],
            "measure": [*stand_in, "--runs", "2", "--warmup", "0"],
            "record": stand_in,
            "storage": ["--files", "4", "--smallest", "64KB", "--largest", "1MB"],
            "watch": [*stand_in, "--duration", "0.5"],
            "pytest": [f"--corewatt-powermetrics={powermetrics}", "--corewatt-runs=3", "-p", "no:xdist"],
        }

    def save(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(0o755)

    def provide_inputs_of(self, code):
        for name, make in _INPUTS.items():
            if re.search(rf"""[ '"]{re.escape(name)}[ '"/\n]""", code) and not Path(name).exists():
                make(Path(name))

    def adapted(self, command, words):
        """A command's arguments for this machine."""
        if "--prometheus" in words:
            # Any free port.
            words = ["0" if word.isdigit() else word for word in words]
        if "--source" in words or (command == "storage" and "--dry-run" in words):
            return words
        # Other tests share these cores, so a real command's time wanders past any tight limit.
        words = [word.replace(">+5%", ">+5000%") for word in words]
        options = self.options.get(command, [])
        # The last of an option counts, but what follows `--` is the user's command.
        return [*options, *words] if "--" in words else [*words, *options]

    @contextlib.contextmanager
    def in_use(self):
        native_file = installation.native_file

        def with_sampler(name):
            return self.sampler if name == self.sampler.name else native_file(name)

        variables = {
            "PATH": os.pathsep.join(map(str, [self.folder / "bin", self.hdiutil.folder, os.environ["PATH"]])),
            "STAND_IN_IOREPORT": str(chip.made_up().write(self.folder / "chip")),
            # Figures are drawn in this process, where they can be looked at.
            "COREWATT_JOBS": "1",
            "IPYTHONDIR": str(self.folder / ".ipython"),
            "XDG_CACHE_HOME": str(self.folder / ".cache"),
        }
        with (
            mock.patch.dict(os.environ, variables),
            mock.patch.object(installation, "native_file", with_sampler),
            mock.patch.object(ioreport_machine, "require_macos", contextlib.nullcontext),
        ):
            yield
