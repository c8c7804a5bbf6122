"""Running corewatt's Python down its macOS branches."""

import os
import shutil
import sys
from pathlib import Path

from tests.support.macos.tools import install_tools


def install(folder, state):
    """A Python with `folder` on its path takes itself for a Mac's, whose tools are in `folder/bin`."""
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
    return install_tools(folder / "bin", state)


def as_on_a_mac(folder):
    """An environment for a subprocess. A real Mac needs no model."""
    if sys.platform == "darwin":
        return dict(os.environ)
    folder.mkdir()
    install(folder, state=folder)
    return {**os.environ, "PYTHONPATH": str(folder)}
