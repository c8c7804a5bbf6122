import getpass
import json
import plistlib
import socket

import numpy as np
import pytest

from corewatt.collector.doctor import self_test
from corewatt.collector.sources.choose import choose_machine
from tests.support.powermetrics_stand_in import install, uptime_ns


def statuses(done):
    return {
        each["name"]: each["status"] for each in json.loads(done.stdout)["checks"] if each["name"] != "loads"
    }


def test_doctor_makes_a_real_recording_and_keeps_none_of_it(tmp_path, cli):
    stand_in = install(tmp_path)
    done = cli("doctor", "--powermetrics", stand_in, "--json")
    found = statuses(done)
    assert [found[name] for name in ("powermetrics", "recording", "power readings")] == ["ok"] * 3
    assert "P0 (5 cores)" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["powermetrics", "stand_in.py", "truth.jsonl"]


@pytest.mark.parametrize(
    ("settings", "check", "cause"),
    [
        ({"lacks_sampler": "thermal"}, "powermetrics", "lacks the sampler thermal"),
        ({"virtual_machine": True}, "recording", "virtual machine"),
    ],
)
def test_doctor_names_what_fails_and_exits_with_1(tmp_path, cli, settings, check, cause):
    done = cli("doctor", "--powermetrics", install(tmp_path, **settings), "--json", status=1)
    assert statuses(done)[check] == "failed"
    assert cause in done.stdout


def test_the_sudoers_rule_lists_exact_arguments(cli):
    assert cli("doctor", "--sudoers", "-i", "0.5").stdout.partition(" ")[2] == (
        "ALL = (root) NOPASSWD: /usr/bin/powermetrics "
        "-f plist -b 0 -i 500 -s cpu_power\\,gpu_power\\,thermal\n"
    )


def test_no_rule_is_given_for_a_program_that_others_can_change(tmp_path, cli):
    stand_in = install(tmp_path)
    stand_in.chmod(0o777)
    done = cli("doctor", "--sudoers", "--powermetrics", stand_in, status=1)
    assert (done.stdout, "would give root away" in done.stderr) == ("", True)


def test_the_self_test_overwrites_nothing(tmp_path, cli):
    (tmp_path / "corewatt-self-test.json").write_text("mine")
    done = cli("doctor", "--self-test", "--powermetrics", install(tmp_path), status=1)
    assert "--force" in done.stderr
    assert (tmp_path / "corewatt-self-test.json").read_text() == "mine"


@pytest.mark.parametrize("delay_s", [0, 0.007, 0.04])
def test_edges_give_back_a_planted_delay(delay_s):
    edges = np.cumsum(np.random.default_rng(0).uniform(0.103, 0.112, 80))
    starts, ends = edges[:-1], edges[1:]
    spans = [(1.2 * n + 0.7, 1.2 * n + 1.3) for n in range(6)]
    busy_s = sum(np.clip(np.minimum(ends, end) - np.maximum(starts, start), 0, None) for start, end in spans)
    level = 15 + 200 * busy_s / (ends - starts)

    found = self_test.edge_delays_s(starts + delay_s, ends + delay_s, level, spans)

    assert found == pytest.approx([delay_s] * 12, abs=1e-9)
    assert len(self_test.edge_delays_s(starts, ends, np.full(79, 15.0), spans)) == 0


def test_the_self_test_finds_out_how_the_stand_in_behaves(tmp_path, monkeypatch):
    edges = tmp_path / "edges"
    machine = choose_machine(powermetrics=install(tmp_path, edges_file=str(edges)))
    run = machine.run

    def run_and_draw_power(specs):
        with edges.open("a", buffering=1) as file:
            print(uptime_ns(), file=file)
            results = run(specs)
            print(uptime_ns(), file=file)
        return results

    monkeypatch.setattr(machine, "run", run_and_draw_power)
    monkeypatch.setattr(self_test, "BURSTS", 3)
    report = self_test.self_test(machine)

    assert report["nul_is_written"] == "with the next sample"
    assert (report["nul_follows_last_sample"], report["count_0_is_endless"]) == (False, True)
    assert report["poweravg_adds"] == {
        "exit_status": 0,
        "documents": 0,
        "keys": [],
        "bytes_between_documents": 0,
    }
    assert all(median > int(asked) for asked, median in report["median_window_ms_by_interval"].items())
    assert report["timestamp_marks"]["end"] > report["timestamp_marks"]["start"]
    assert report["delivery_delay_ms"]["edges"] == 6
    assert report["power_under_load"]["mean_mw"] == pytest.approx(8000, rel=0.1)
    assert plistlib.loads(report["raw_sample"].encode())["hw_model"] == "StandIn1,1"
    text = json.dumps(report, allow_nan=False)
    assert str(tmp_path) not in text
    assert not {getpass.getuser(), socket.gethostname()} & set(
        text.replace('"', " ").replace("/", " ").split()
    )


def test_a_raw_sample_loses_its_boot_details_and_is_withheld_if_it_lists_processes():
    sample = {"kern_bootargs": "owner=jo", "kern_boottime": 1234, "hw_model": "Mac16,8"}
    kept = plistlib.loads(self_test.anonymous_sample(plistlib.dumps(sample) * 2).encode())
    assert kept == {"kern_bootargs": "", "kern_boottime": 0, "hw_model": "Mac16,8"}
    assert self_test.anonymous_sample(plistlib.dumps({"tasks": [{"name": "Diary"}]})) is None


def test_text_output_stays_out_of_the_self_test_since_it_may_name_processes():
    assert self_test.anonymous_sample(b"*** Running tasks ***\n\nsecret-project  412  3.1\n") is None
