"""docs/format.md says what the code does."""

import re
from pathlib import Path

from corewatt.collector.model.manifest import Manifest
from corewatt.collector.model.schema import COLUMNS, ROWS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "format.md").read_text(encoding="utf-8")


def rows_under(heading):
    section = PAGE.split(f"\n{heading}\n")[1].split("\n#")[0]
    return [
        (name, *rest.split(" | ")) for name, rest in re.findall(r"^\| `(.+?)` \| (.*) \|$", section, re.M)
    ]


def source(*patterns):
    paths = [path for pattern in patterns for path in (ROOT / "collector").glob(pattern)]
    return "".join(path.read_text(encoding="utf-8") for path in paths)


def test_every_table_says_what_its_rows_are():
    assert ROWS.keys() == COLUMNS.keys()


def test_every_key_of_the_manifest_is_documented():
    assert [row[0] for row in rows_under("## `recording.json`")] == list(Manifest("a", "import").to_dict())


def test_every_kind_of_event_is_documented():
    kinds = set(re.findall(r'"event": "(\w+)"', source("**/*.py")))
    assert {row[0] for row in rows_under("## `events.jsonl`")} == kinds
