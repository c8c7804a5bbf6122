import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewatt.collector.loads.catalogue import KERNELS
from corewatt.collector.loads.spec import LoadSpec, command_spec, declared_run, keys_of, make_spec, parse_spec
from corewatt.collector.loads.values import parse_size
from corewatt.collector.model.errors import UsageError
from tests.support.loads import ROOT

TEXT = st.text(st.sampled_from("a ,\"\\=:\n'é$"), min_size=1).filter(str.strip)


def test_a_spec_gives_its_values():
    assert parse_spec("neon:threads=4,qos=background,loops=1e9,start=1.5") == LoadSpec(
        "neon", threads=4, qos=9, loops=10**9, start_s=1.5
    )


@pytest.mark.parametrize(
    "typed",
    [
        "Simd_Dot:THREADS=2,QoS=User-Initiated,Seconds=1.5,duty=0.5,dispatch=GCD",
        " simd-dot: threads = 2 , qos = 25, seconds = 1500ms, duty = 50%, dispatch = gcd,\r\n",
        'simd-dot:threads="2",qos=userInitiated,seconds=1.5s,duty=.5,dispatch=gcd',
        "simd-dot:threads=2.0,qos=QOS_CLASS_USER_INITIATED,seconds=0.025min,duty=5e-1,dispatch=gcd",
    ],
)
def test_case_spaces_quotes_and_units_do_not_change_the_meaning(typed):
    assert parse_spec(typed) == LoadSpec("simd-dot", 2, 25, seconds=1.5, duty=0.5, dispatch="gcd")


def test_only_loads_that_would_never_end_get_a_default_length():
    lengths = [parse_spec(text).seconds for text in ("float", "gpu", "int:loops=5", "hash", "command:run=ls")]
    assert lengths == [2, 2, None, None, None]


def test_large_loop_counts_are_exact():
    assert parse_spec("int:loops=999999999999999").loops == 999_999_999_999_999
    assert parse_spec("int:loops=3.5e9").loops == parse_spec("int:loops=3_500_000_000").loops == 3_500_000_000


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "begin with a kernel"),
        ("threads=4", "begin with a kernel"),
        ("float,threads=4", "begin with a kernel"),
        ("flaot", "Did you mean float"),
        ("float:thread=2", "Did you mean threads"),
        ("float:4", "key=value"),
        ("float:threads=0", "1 to 1,024"),
        ("float:threads=1025", "1 to 1,024"),
        ("float:threads=1.5", "whole number"),
        ("float:threads=2,THREADS=3", "twice"),
        ("float:threads=2;qos=9", "whole number"),
        ("float:loops=1,000", "key=value"),
        ("float:seconds=1,5", "key=value"),
        ("float:loops=1e999", "whole number"),
        ("float:seconds=nan", "a time"),
        ("float:seconds=0", "a time"),
        ("float:seconds=5mn", "5min"),
        ("float:start=-1", "a time"),
        ("float:qos=21", "background"),
        ("float:duty=50", "100%"),
        ("float:dispatch=omp", "pthread or gcd"),
        ("float:loops=1,seconds=1", "not both"),
        ("float:restore=1", "earlier demote"),
        ("float:demote=1,restore=1", "earlier demote"),
        ("float:demote=3", "not within its 2 s"),
        ("float:size=1MB", "does not apply"),
        ("gpu:threads=2", "does not apply"),
        ("hash:file=a,size=1MB", "not both"),
        ("hash:size=big", "200MB"),
        ('float:label="open', "double quotes"),
        ("float:label=", "not empty"),
        ("command", "needs the command"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(text, said):
    with pytest.raises(UsageError, match=said):
        parse_spec(text)


def test_a_huge_spec_is_refused_at_once():
    began = time.process_time()
    for text in (
        "float:" + " " * 200_000 + "x",
        'float:label="' + "\\" * 200_001,
        "float:loops=" + "1" * 200_000,
    ):
        with pytest.raises(UsageError):
            parse_spec(text)
    assert time.process_time() - began < 5


@given(label=TEXT, run=TEXT, start=st.floats(0, 1e6), qos=st.sampled_from([9, 17, 25, 33]))
def test_any_spec_survives_being_written_and_read(label, run, start, qos):
    spec = make_spec("command", {"run": run, "label": label, "start": start, "qos": qos, "demote": 0})
    assert (spec.label, spec.options["run"], spec.start_s, spec.demote_s) == (label, run, start, 0)
    assert parse_spec(str(spec)) == make_spec("command", spec.values()) == spec


@given(st.text(st.sampled_from('a:,="\\ 1\0')))
def test_no_text_gives_anything_but_a_spec_or_a_usage_error(text):
    try:
        spec = parse_spec("float:label" + text)
    except UsageError:
        return
    assert parse_spec(str(spec)) == spec


@pytest.mark.parametrize(
    ("text", "size"), [("200MB", 2 * 10**8), ("1.5 gib", 3 * 2**29), ("4k", 4000), ("17", 17), ("1e3B", 1000)]
)
def test_sizes_count_in_thousands_unless_they_say_otherwise(text, size):
    assert parse_size(text) == make_spec("hash", {"size": text}).size_bytes == size


def test_specs_hash_by_all_that_they_say():
    assert hash(parse_spec("hash:dir=a,size=1")) == hash(parse_spec("hash:size=1,dir=a"))
    assert len({hash(command_spec(f"sleep {number}")) for number in range(50)}) == 50


def test_an_empty_command_is_refused():
    for command in ("", " ", []):
        with pytest.raises(UsageError, match="empty"):
            command_spec(command)


def test_a_declared_run_assumes_nothing():
    assert declared_run("Geekbench") == dict.fromkeys(("threads", "qos", "loops")) | dict.fromkeys(
        ("kernel", "spec", "label"), "Geekbench"
    )
    declared = declared_run("FLOAT:threads=4,loops=10")
    assert (declared["spec"], declared["loops"], declared["qos"]) == ("float:threads=4,loops=10", 40, None)


def test_reading_a_spec_imports_nothing_heavy():
    code = (
        "import sys, corewatt.collector.loads.spec; print({'numpy', 'psutil', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_manual_covers_every_key():
    manual = (ROOT / "docs/loads.md").read_text(encoding="utf-8")
    names = {key for kernel in KERNELS for key in keys_of(kernel)}
    assert {name for name in names if f"`{name}`" not in manual} == set()
