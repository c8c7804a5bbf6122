"""Helpers for tests that run real loads."""

import os
import sys
from pathlib import Path

import pytest

from corewatt.collector.loads.runner import run_loads
from corewatt.collector.loads.spec import parse_spec

ROOT = Path(__file__).parents[2]
ON_MAC = sys.platform == "darwin"
#: The magic number and CPU type with which a Mach-O file begins.
MACH_O = {"aarch64": bytes.fromhex("cffaedfe0c000001"), "x86_64": bytes.fromhex("cffaedfe07000001")}


def require(present, what):
    """Skip without a tool, but not under .ci/run, whose machine must have it."""
    if not present:
        (pytest.fail if os.environ.get("COREWATT_CI") else pytest.skip)(f"needs {what}")


def run(*texts, cancel=None):
    return run_loads([parse_spec(text) for text in texts], cancel)


def seconds(timed):
    return (timed.end_ns - timed.start_ns) / 1e9


def install_tool(monkeypatch, folder, name, script):
    """Put a shell script first on the PATH."""
    tool = folder / "bin" / name
    tool.parent.mkdir(exist_ok=True)
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
