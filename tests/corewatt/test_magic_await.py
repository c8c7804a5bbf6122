"""`%%corewatt` around a cell that awaits."""

import subprocess
import sys

import pytest

AWAITING_CELLS = [
    """
%load_ext corewatt
import asyncio, contextlib
async def numbers():
    yield 1
    yield await later
""",
    "await asyncio.sleep(0)\nloop = asyncio.get_running_loop()\nlater = loop.create_future()",
    """%%corewatt --source none --idle 0
loop.call_later(0.05, later.set_result, 41)
async with contextlib.aclosing(numbers()) as each:
    total = 0
    async for number in each:
        total += number
await asyncio.sleep(0, total)
""",
    "%%corewatt --source none --idle 0 --as failed\nawait asyncio.sleep(0)\n1 / 0",
    "[run] = cw.recording.runs.itertuples()\n"
    "print('found', _, run.end_s - run.start_s >= 0.04, failed.recording.status)",
]


@pytest.mark.thorough
def test_the_magic_awaits_on_the_loop_of_a_real_kernel(tmp_path, monkeypatch):
    from jupyter_client.manager import start_new_kernel

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    manager, client = start_new_kernel()
    said = []
    try:
        replies = [
            client.execute_interactive(cell, timeout=60, output_hook=said.append, stop_on_error=False)
            for cell in AWAITING_CELLS
        ]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [each["content"].get("ename") for each in replies] == [None, None, None, "ZeroDivisionError", None]
    assert "found 42 True interrupted" in "".join(each["content"].get("text", "") for each in said)


def test_the_magic_awaits_in_terminal_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    program = (
        "from IPython.terminal.interactiveshell import TerminalInteractiveShell as Shell\n"
        "shell = Shell.instance(simple_prompt=True)\n"
        f"for cell in {AWAITING_CELLS!r}: shell.run_cell(cell, store_history=True)"
    )
    assert "found 42 True interrupted" in subprocess.check_output([sys.executable, "-c", program], text=True)
