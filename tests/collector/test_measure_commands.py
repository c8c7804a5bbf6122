import pytest

from corewatt.collector.experiments.measure_commands import candidates, listed, scan
from corewatt.collector.model.errors import UsageError


def test_a_scan_steps_in_decimal_and_includes_its_end():
    assert scan("x", "0.1", "0.4", "0.1") == ("x", ["0.1", "0.2", "0.3", "0.4"])
    assert scan("x", "-10", "1e1", "10") == ("x", ["-10", "0", "10"])


@pytest.mark.parametrize(
    "bounds",
    [
        ("3", "1"),
        ("a", "2"),
        ("0,1", "2"),
        ("1", "2", "0"),
        ("1", "inf"),
        ("nan", "1"),
        ("1", "1e12"),
        ("1", "1e99"),
    ],
)
def test_a_scan_that_makes_no_sense_or_is_too_long_is_refused(bounds):
    with pytest.raises(UsageError):
        scan("x", *bounds)


def test_a_list_drops_spaces_and_keeps_escaped_commas():
    assert listed("x", r"a, b c,d\,e,") == ("x", ["a", "b c", "d,e", ""])


def test_parameters_multiply_only_the_commands_that_use_them():
    found = candidates(["cc -O{level} -j{n}", "awk '{print}'"], parameters=[("level", "02"), ("n", "14")])
    assert [each.command for each in found] == [
        "cc -O0 -j1",
        "cc -O0 -j4",
        "cc -O2 -j1",
        "cc -O2 -j4",
        "awk '{print}'",
    ]
    assert found[1].parameters == {"level": "0", "n": "4"}


def test_a_value_is_not_itself_substituted():
    [found] = candidates(["{a} {b}"], parameters=[("a", ["{b}"]), ("b", [r"\1"])])
    assert found.command == r"{b} \1"


def test_every_command_gets_a_name_of_its_own():
    assert [each.name for each in candidates(["x", "x", "x #2", "x"])] == ["x", "x #2", "x #2 #2", "x #3"]
    found = candidates(["make"], names=["build"], prepare=["git checkout {rev}"], parameters=[("rev", "ab")])
    assert [(each.name, each.prepare) for each in found] == [
        ("build (rev=a)", "git checkout a"),
        ("build (rev=b)", "git checkout b"),
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"parameters": [("n", "12")]}, "No command uses"),
        ({"parameters": [("{x}", "12")]}, "without braces"),
        ({"parameters": [("x", "12"), ("x", "3")]}, "twice"),
        ({"parameters": [("x", ["1"] * 1000), ("y", ["1"] * 1000)]}, "100,000"),
        ({"prepare": ["a", "b"]}, "once for each"),
        ({"names": ["\udcff"]}, "not UTF-8"),
        ({"names": ["a", "b"]}, "more names"),
    ],
)
def test_a_mistake_is_named(options, said):
    with pytest.raises(UsageError, match=said):
        candidates(["echo {x} {y}"], **options)
