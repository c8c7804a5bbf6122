import subprocess
import sys

SWALLOWS_EXCEPTIONS = """
import signal
try:
    signal.raise_signal(signal.SIGTERM)
except BaseException:
    pass
"""

PROGRAM = """
import time
from corewatt.collector import interrupts
try:
    with interrupts.as_exceptions():
        import swallows
        time.sleep(20)
except interrupts.Terminated as ending:
    print(ending)
"""


def test_sigterm_is_not_lost_in_an_import_that_swallows_exceptions(tmp_path):
    (tmp_path / "swallows.py").write_text(SWALLOWS_EXCEPTIONS)
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True) == "SIGTERM\n"
