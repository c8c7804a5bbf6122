"""Fuzz the scanners with libFuzzer, under the address and undefined-behaviour sanitizers.

    .venv/bin/python -m tests.fuzz.run FOLDER [libFuzzer options, such as -max_total_time=600]

FOLDER keeps the corpus and any failing input. $CLANG names a clang that has libFuzzer; Apple's has not.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import logs

HERE = Path(__file__).parent
SCANNER = HERE.parent.parent / "collector" / "sources" / "powermetrics" / "scanner"
FLAGS = ["-g", "-O1", "-fsanitize=fuzzer,address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


def find_clang():
    """The clang beside swiftc counts too: a Swift toolchain brings libFuzzer."""
    swiftc = shutil.which("swiftc")
    beside = swiftc and shutil.which("clang", path=Path(swiftc).resolve().parent)
    return os.environ.get("CLANG") or shutil.which("clang") or beside


def build(folder):
    sources = [HERE / "harness.c", *sorted(SCANNER.glob("*.c"))]
    command = [find_clang() or "clang", *FLAGS, "-I", SCANNER, *sources, "-o", folder / "fuzzer"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def fuzz(folder, options, **keywords):
    small = logs.samples(2, layout=(("E", (0,), (700, 1400)), ("P", (1, 2), (800, 3000))))
    seeds = [logs.log("text", small), logs.log("plist", small[:1]), logs.INTEL_TEXT, logs.INTEL_PLIST]
    (folder / "corpus").mkdir(exist_ok=True)
    for number, seed in enumerate([*seeds, logs.COALITIONS_TEXT, logs.COALITIONS_PLIST]):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    # Every word that the scanners look for is a string in their source.
    sources = "".join(path.read_text(encoding="utf-8") for path in SCANNER.glob("*.[ch]"))
    words = sorted(set(re.findall(r'"[^"\\\n]{2,60}"', sources)))
    (folder / "words.dict").write_text("\n".join(words), encoding="utf-8")
    command = [folder / "fuzzer", "-dict=words.dict", "-max_len=10000", "-timeout=20", *options, "corpus"]
    return subprocess.run(command, cwd=folder, check=False, **keywords)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    kept = Path(sys.argv[1]).resolve()
    kept.mkdir(parents=True, exist_ok=True)
    built = build(kept)
    sys.exit(built.stderr if built.returncode else fuzz(kept, sys.argv[2:]).returncode)
