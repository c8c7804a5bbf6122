"""Running the command inside the test's own process."""

import inspect

from click.testing import CliRunner

from corewatt.cli import main

# click 8.1 mixes the two streams unless told not to. Later releases never do, and lack the keyword.
_STREAMS_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


def invoke(*arguments, status=0):
    done = CliRunner(**_STREAMS_APART).invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.stdout + done.stderr
    return done
