"""Logs as people keep them: filtered, cut, prefixed, wrapped, overwritten or converted."""

import json
import plistlib
import re
import subprocess
from pathlib import Path

import pytest

import corewatt
from corewatt.collector.model.errors import CorewattError
from tests.collector.test_log_damage import both_forms, scanned
from tests.support import logs
from tests.support.logs import codes, opened

KEPT = Path(__file__).parent.parent / "fixtures" / "logs"


def joules(recording, rail="combined"):
    return (recording.samples[f"{rail}_power_mw"] * recording.samples.elapsed_s).sum() / 1000


def through(command, data):
    return subprocess.run(command, shell=True, input=data, capture_output=True, check=True).stdout


def test_a_log_of_only_power_lines_and_headings_loses_nothing():
    found = corewatt.open(KEPT / "grep-power-sampled.txt")
    assert (found.samples.segment.tolist(), codes(found)) == ([0] * 4, set())
    assert joules(found) == pytest.approx(8.4)


@pytest.mark.parametrize(
    ("grep", "rail"),
    [
        ("-E 'Sampled|CPU Power'", "cpu"),
        ("-E 'Sampled|GPU Power'", "gpu"),
        ("-E 'Sampled|Combined'", "combined"),
        ("-E 'Sampled|Power|residency'", "combined"),
        ("-E 'Sampled|Power|Cluster'", "combined"),
        ("-E 'Sampled|Power|Processor'", "gpu"),
        ("-E 'Sampled|GPU'", "gpu"),
        ("-A1 -E 'Sampled|Power'", "combined"),
        ("-n -B1 -E 'Sampled|Power'", "combined"),
        ("-H --color=always -E 'Sampled|Power'", "combined"),
        ("-v '^[*][*][*][*]'", "gpu"),
    ],
)
@pytest.mark.parametrize("count", [1, 4])
def test_any_grep_that_keeps_the_headings_keeps_every_sample(tmp_path, grep, rail, count):
    made = logs.samples(count)
    found = opened(tmp_path, through(f"grep {grep}", logs.log("text", made)))
    expected = [{"cpu": s.cpu_mw, "gpu": s.gpu_mw, "combined": s.cpu_mw + s.gpu_mw}[rail] for s in made]
    assert found.samples[f"{rail}_power_mw"].tolist() == expected
    assert not codes(found) & {"lost-samples", "gaps", "stray-text", "truncated", "incomplete-sample"}
    assert not any("virtual" in each.message for each in found.warnings)
    assert "--" not in found.manifest.passed_over


def test_cores_whose_cluster_was_filtered_out_do_not_join_another(tmp_path):
    found = opened(tmp_path, through("grep -E 'Sampled|E-Cluster|CPU'", logs.log("text")))
    assert [(each.name, list(each.cpus)) for each in found.topology] == [("E", [0, 1])]


def test_a_filtered_log_that_loses_a_heading_still_shows_the_loss(tmp_path):
    made = logs.samples()
    lines = through("grep -E 'Sampled|GPU Power'", logs.log("text", made)).splitlines(keepends=True)
    found = opened(tmp_path, b"".join(lines[:3] + lines[4:]))
    assert found.samples.gpu_power_mw.tolist() == [made[index].gpu_mw for index in (0, 2, 3)]
    assert "lost-samples" in codes(found)


@pytest.mark.parametrize("grep", ["Power", "-v Sampled", "-n Combined", "residency", "pressure"])
def test_readings_without_headings_are_refused_for_that_reason(tmp_path, grep):
    for data in (KEPT / "power-lines-only.txt").read_bytes(), through(f"grep {grep}", logs.log("text")):
        with pytest.raises(CorewattError, match="Sampled system activity` lines are missing"):
            opened(tmp_path, data)


def test_an_only_sample_cut_by_head_keeps_its_tasks():
    found = corewatt.open(KEPT / "tasks-head.txt")
    assert found.tasks.name.tolist() == ["alpha", "Beta Helper (GPU)", "gamma 2"]
    assert found.tasks.cpu_ms_per_s.tolist() == [500, 250, 10]
    assert (len(found.samples), "incomplete-sample" in codes(found)) == (1, True)


def test_an_only_sample_cut_among_its_cores_keeps_its_tasks_and_ranks_no_cluster(tmp_path):
    data = logs.log("text", logs.samples(1))
    found = opened(tmp_path, data[: data.index(b"CPU 3 freq")])
    assert (found.count("tasks"), found.count("cores"), found.topology) == (2, 0, [])
    assert "incomplete-sample" in codes(found)


def test_a_time_before_each_line_is_taken_off():
    found = corewatt.open(KEPT / "prefixed-time.txt")
    assert (len(found.samples), joules(found), codes(found)) == (3, pytest.approx(6.3), set())


PREFIXES = {
    "ts": lambda n, line: b"%b %2d 23:59:%02d %b" % (b"Mar" if n < 40 else b"Apr", n % 31, n % 60, line),
    "ci": lambda n, line: b"build\tRun (1)\t2025-03-13T12:00:01.%07dZ %b" % (n, line),
    "cat -n": lambda n, line: b"%6d\t%b" % (n, line),
    "grep -n": lambda n, line: b"%d:%b" % (n, line),
    "quoted": lambda n, line: (b"> " + line).rstrip(),
    "colour": lambda n, line: b"\x1b[1;32m%b\x1b[0m" % line,
    "coloured prefix and CR LF": lambda n, line: b"\x1b[36mmac-1  |\x1b[0m %b\r" % line,
}


@both_forms
@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_on_every_line_changes_no_value(form, prefix):
    data = logs.log(form)
    changed = b"".join(PREFIXES[prefix](*each) + b"\n" for each in enumerate(data.splitlines()))
    assert scanned(changed) == scanned(data)


def test_a_long_log_is_read_whole_when_its_prefix_changes_and_chunks_end_anywhere():
    pieces = logs.pieces("text", logs.samples(120))
    named = b"".join(re.sub(rb"(?m)^(?=.)", b"b.txt:" if n > 90 else b"a:", p) for n, p in enumerate(pieces))
    assert len(named) > 1 << 18
    assert scanned(named, 997) == scanned(b"".join(pieces))


def test_a_prefix_with_no_pattern_is_refused_by_name(tmp_path):
    lines = logs.log("text").splitlines(keepends=True)
    with pytest.raises(CorewattError, match="lines have a prefix, such as 'x"):
        opened(tmp_path, b"".join(b"x" * (1 + n % 17) + b" " + line for n, line in enumerate(lines)))


def test_an_import_keeps_the_prefixes_in_its_raw_log_and_rebuilds_from_them(tmp_path):
    corewatt.import_log(KEPT / "prefixed-time.txt", tmp_path / "run.cw")
    (tmp_path / "run.cw" / "samples.parquet").unlink()
    assert joules(corewatt.open(tmp_path / "run.cw")) == pytest.approx(6.3)


@pytest.mark.parametrize(
    "fold", ["-w 80", "-w 88", "-s -w 72", "-s -w 90", "-w 40", "-w 80 | cat -n", "-w 999 | cat -n | fold"]
)
@pytest.mark.parametrize("count", [1, 4])
def test_wrapped_lines_are_refused_for_that_reason(tmp_path, fold, count):
    with pytest.raises(CorewattError, match="wrapped at about"):
        opened(tmp_path, through(f"fold {fold}", logs.log("text", logs.samples(count))))


@pytest.mark.parametrize("options", ["-w", "-s -w"])
def test_a_real_log_wrapped_at_any_width_is_refused_or_unchanged(captures, options):
    data = (captures / "m1max-macos13-text-1000ms-tasks.txt").read_bytes()[:60_000]
    whole = scanned(data)[0]
    for width in (72, 80, 100, 120, 132, 160, 200, 250):
        try:
            assert scanned(through(f"fold {options} {width}", data))[0] == whole, width
        except CorewattError as error:
            assert "wrapped" in str(error)


def test_stray_lines_after_the_last_sample_are_no_gap():
    found = corewatt.open(KEPT / "stale-tail.txt")
    assert (len(found.samples), joules(found), codes(found)) == (3, pytest.approx(6.3), {"stray-text"})


@both_forms
def test_the_end_of_an_overwritten_log_changes_no_value(form):
    data, older = logs.log(form), logs.pieces(form, logs.samples(1, seed=5))[1]
    for start in range(200, len(older) - 100, 97):
        assert scanned(data + older[start:]) == (scanned(data)[0], {"stray-text"}), start


def test_a_frequency_in_the_wrong_unit_is_null():
    found = corewatt.open(KEPT / "khz.plist")
    assert found.clusters.freq_mhz.isna().all() and found.cores.freq_mhz.isna().all()
    assert "implausible-values" in codes(found)


@both_forms
@pytest.mark.parametrize(("mhz", "kept"), [(3, False), (5000, False), (0, True), (800, True)])
def test_a_frequency_must_lie_within_its_own_steps_or_be_zero(tmp_path, form, mhz, kept):
    made = logs.samples(2)
    made[0].gpu.freq = made[0].clusters[1].freq = made[0].clusters[0].cores[0].freq = mhz
    found = opened(tmp_path, logs.log(form, made))
    nulls = [found.samples.gpu_freq_mhz.isna(), found.clusters.freq_mhz.isna(), found.cores.freq_mhz.isna()]
    assert [each.sum() for each in nulls] == [not kept] * 3
    assert ("implausible-values" in codes(found)) != kept


def as_json(content, **options):
    return json.dumps(content, default=str, **options).encode()


CONVERSIONS = {
    "array": plistlib.dumps,
    "array on one line": lambda samples: re.sub(rb">\s+<", b"><", plistlib.dumps(samples)),
    "JSON array": lambda samples: as_json(samples, indent=2),
    "JSON lines": lambda samples: b"\n".join(map(as_json, samples)),
    "JSON object": lambda samples: as_json({"note": None, "samples": samples}),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_converted_plists_give_the_same_values(tmp_path, conversion):
    data = logs.log("plist", logs.samples(40))
    converted = CONVERSIONS[conversion](list(map(plistlib.loads, data.split(b"\0"))))
    assert scanned(converted, 9973) == scanned(data)
    assert opened(tmp_path, converted).samples.time.equals(opened(tmp_path, data).samples.time)


def test_a_cut_conversion_is_reported(tmp_path):
    samples = list(map(plistlib.loads, logs.log("plist").split(b"\0")))
    found = opened(tmp_path, plistlib.dumps(samples)[:-500])
    assert (len(found.samples), codes(found)) == (3, {"truncated"})
    with pytest.raises(CorewattError, match="saved as JSON, but is cut off"):
        opened(tmp_path, as_json(samples)[:-500])
