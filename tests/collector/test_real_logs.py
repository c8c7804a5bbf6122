"""The real logs, against EXPECTED.tsv, against plistlib, and against plain regular expressions."""

import csv
import plistlib
import re

import numpy as np
import pandas as pd
import pytest

import corewatt


def test_a_real_log_agrees_with_the_separate_reader(capture):
    with (capture.parent / "EXPECTED.tsv").open(encoding="utf-8") as file:
        expected = next(
            row for row in csv.DictReader(file, delimiter="\t") if row.pop("file") == capture.name
        )
    recording = corewatt.open(capture)
    samples, clusters = recording.read("samples"), recording.read("clusters")
    found = {
        "samples": len(samples),
        "cluster_rows": len(clusters),
        "core_rows": recording.count("cores"),
        "duration_s": samples.elapsed_s.sum(),
        "cpu_energy_j": (samples.cpu_power_mw * samples.elapsed_s).sum() / 1000,
        "sum_cluster_freq_mhz": clusters.freq_mhz.sum(),
        "sum_total_active_pct": clusters.total_active_pct.sum(),
    }
    given = {name: float(value) for name, value in expected.items() if value}
    assert {name: found[name] for name in given} == pytest.approx(given, abs=1e-3)
    damaged = {
        "damaged-values",
        "lost-samples",
        "truncated",
        "irregular-clusters",
        "zero-power",
        "bursty-power",
    }
    two_writers = capture.name.startswith(
        ("m3pro-macos15-text-100ms", "m4-macos26-text-100ms-codecarbon-load")
    )
    assert damaged & {each.code for each in recording.warnings} == (
        {"damaged-values"} if two_writers else set()
    )


def residency(unit):
    idle, down = unit["idle_ratio"], unit.get("down_ratio", np.nan)
    return unit["freq_hz"] / 1e6, max(100 * (1 - idle - unit.get("down_ratio", 0)), 0), 100 * idle, 100 * down


def rows_by_plistlib(documents):
    rows = {table: [] for table in ("samples", "clusters", "cores", "dvfs", "tasks", "coalitions")}
    for document in documents:
        processor, gpu = document.get("processor", {}), document.get("gpu", {})
        rows["samples"].append(
            (
                document["elapsed_ns"] / 1e9,
                *(processor.get(key) for key in ("cpu_power", "ane_power", "combined_power", "cpu_energy")),
                gpu.get("freq_hz", document.get("GPU", [{}])[0].get("freq_hz", np.nan) / 1e6),
                document.get("disk", {}).get("wbytes_per_s"),
                document.get("network", {}).get("ibyte_rate"),
                document.get("battery", {}).get("percent_charge"),
            )
        )
        stepped = []
        for cluster in processor.get("clusters", []):
            rows["clusters"].append((cluster["name"].removesuffix("-Cluster"), *residency(cluster)))
            rows["cores"] += [(cpu["cpu"], *residency(cpu)) for cpu in cluster["cpus"]]
            stepped += [(rows["clusters"][-1][0], cluster), *((f"cpu{c['cpu']}", c) for c in cluster["cpus"])]
        for core in (core for package in processor.get("packages", []) for core in package["cores"]):
            idle = 100 * core["c_state_ratio"]
            rows["cores"] += [
                (c["cpu"], c.get("freq_hz", np.nan) / 1e6, 100 - idle, idle, None) for c in core["cpus"]
            ]
        for name, unit in [*stepped, ("GPU", gpu)]:
            total = sum(step["used_ratio"] for step in unit.get("dvfm_states", [])) or np.nan
            rows["dvfs"] += [
                (name, s["freq"], 100 * s["used_ratio"] / total) for s in unit.get("dvfm_states", [])
            ]
        for group in document.get("coalitions", []):
            rows["coalitions"].append((group.get("id"), group["name"], group["cputime_ms_per_s"]))
        for group in [document, *document.get("coalitions", [])]:
            keys = ("pid", "name", "cputime_ms_per_s", "energy_impact_per_s", "qos_utility_ms_per_s")
            for task in group.get("tasks", []):
                rows["tasks"].append((*map(task.get, keys), group.get("id")))
    return rows


def test_the_plist_scanner_agrees_with_plistlib_on_every_value(captures):
    residencies = "freq_mhz active_pct idle_pct down_pct"
    columns = {
        "samples": "elapsed_s cpu_power_mw ane_power_mw combined_power_mw cpu_energy_mj gpu_freq_mhz "
        "disk_write_bytes_per_s net_in_bytes_per_s battery_pct",
        "clusters": f"cluster {residencies}",
        "cores": f"cpu {residencies}",
        "dvfs": "unit freq_mhz time_pct",
        "tasks": "pid name cpu_ms_per_s energy_impact qos_utility_ms_per_s coalition",
        "coalitions": "coalition name cpu_ms_per_s",
    }
    paths = sorted(captures.glob("*.plist"))
    assert paths
    for path in paths:
        recording = corewatt.open(path)
        for table, rows in rows_by_plistlib(map(plistlib.loads, path.read_bytes().split(b"\0"))).items():
            found = recording.read(table, columns[table].split())
            expected = pd.DataFrame(rows, columns=found.columns).astype(found.dtypes)
            pd.testing.assert_frame_equal(found, expected, rtol=1e-12, atol=1e-10, obj=f"{path.name} {table}")


def test_real_text_logs_give_the_steps_sensors_and_tasks_that_their_lines_hold(captures):
    paths = sorted(captures.glob("*.txt"))
    assert paths
    for path in paths:
        text, recording = path.read_text(encoding="utf-8").split("*** Summary")[0], corewatt.open(path)
        histograms = "".join(re.findall(r"active residency:.*", text))
        assert recording.dvfs.freq_mhz.tolist() == [
            float(mhz) for mhz in re.findall(r"(\d+) MHz", histograms)
        ]
        fans = [float(rpm) for rpm in re.findall(r"Fan: (\S+)", text)]
        assert recording.read("samples").fan_rpm.dropna().tolist() == fans
        if intel := re.findall(r"^CPU Average.*\((\S+) Mhz", text, re.M):
            assert recording.read("cores").freq_mhz.tolist() == [float(mhz) for mhz in intel]
        tables = re.findall(r"^Name  .*?\n(.*?)\nALL_TASKS", text, re.M | re.S)
        cpu_times = [float(row[42:52]) for table in tables for row in table.splitlines()]
        stored = [*recording.read("tasks").cpu_ms_per_s, *recording.read("coalitions").cpu_ms_per_s]
        assert sorted(stored) == sorted(cpu_times), path.name


@pytest.mark.parametrize(
    ("pattern", "windows"),
    [
        ("m1-macos11-*-geekbench.txt", 32),
        ("m4-macos26-plist-*", 64),
        ("m4pro-macos26-text-1000ms-*", 42),
        ("m1pro-*-heavy-cpu.txt", 102),
    ],
)
def test_no_fully_busy_window_of_the_reference_fits_is_suspect(captures, pattern, windows):
    rows = pd.concat(corewatt.open(path).read("clusters") for path in captures.glob(pattern))
    busy = "tier == 0 and active_pct >= 99 and freq_mhz > 0 and total_active_pct >= 95 and not suspect"
    assert len(rows.query(busy)) == windows
