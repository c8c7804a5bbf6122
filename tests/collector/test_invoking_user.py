import os
import subprocess
import sys

import pytest

from tests.support.macos.python import as_on_a_mac

UNREADABLE = """
import os
from corewatt.collector.system import invoking_user
os.access = lambda *_, **__: False
print(invoking_user.become(), os.geteuid(), os.getegid())
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_can_be_taken_back_though_macos_lists_more_groups_than_it_sets(tmp_path):
    environment = as_on_a_mac(tmp_path / "mac") | {"SUDO_UID": "54321", "SUDO_GID": "54321"}
    said = subprocess.check_output([sys.executable, "-c", UNREADABLE], env=environment, text=True)
    assert said.split() == ["False", "0", str(os.getegid())]
