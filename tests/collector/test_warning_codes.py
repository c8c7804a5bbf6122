"""The code and the catalogue of warnings agree."""

import ast
from pathlib import Path

import pytest

from corewatt.collector.model.warning_codes import BY_SUBJECT, MEANINGS

ROOT = Path(__file__).parents[2]
SOURCES = ["collector/**/*.py", "analysis/**/*.py", "corewatt/*.py", "corewatt/cli/**/*.py"]


def spelled(code):
    match code:
        case ast.Constant(value):
            return {value}
        case ast.IfExp(_, one, other):
            return spelled(one) | spelled(other)
        # Another warning's code, passed on.
        case ast.Attribute(_, "code") | ast.Subscript(_, ast.Constant("code")) | ast.Starred():
            return set()
    raise AssertionError(f"Spell the code out, so that it can be checked: Notice({ast.unparse(code)}, ...)")


def codes_in(text):
    if "Notice" not in text:
        return set()
    calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
    notices = (call for call in calls if ast.unparse(call.func).rpartition(".")[2] == "Notice")
    return {code for call in notices for code in spelled(call.args[0])}


def test_the_catalogue_has_every_code_in_use_and_no_other():
    paths = [path for pattern in SOURCES for path in ROOT.glob(pattern)]
    used = {code for path in paths for code in codes_in(path.read_text(encoding="utf-8"))}
    assert used - set(MEANINGS) == set(), "add these to collector/model/warning_codes.py"
    assert set(MEANINGS) - used == set(), "nothing gives these"


def test_a_code_cannot_hide_from_that_check():
    assert codes_in('Notice("a" if x else "b", m); errors.Notice("c", m)') == {"a", "b", "c"}
    with pytest.raises(AssertionError, match="Spell the code out"):
        codes_in('Notice(f"{step}-failed", m)')


def test_no_code_stands_under_two_subjects():
    assert sum(map(len, BY_SUBJECT.values())) == len(MEANINGS)
