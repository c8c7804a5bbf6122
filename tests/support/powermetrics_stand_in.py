#!/usr/bin/env python3
"""Behaves as macOS's powermetrics does, on any Unix. Its numbers are made up, and its model says so.

Run it as it is, with `Settings` as JSON in $STAND_IN, or have `install` write a copy that holds them:
sudo passes on no environment. It needs only the standard library of Python 3.9.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple

BUILT_IN_SETTINGS = {}


class Settings(NamedTuple):
    idle_mw: float = 200.0
    busy_mw: float = 8000.0
    #: Busy for this many seconds, then idle for as many, on the uptime clock.
    square_s: float = 0.0
    #: Or: a file with the uptime in ns of each change, one a line; the first is to busy.
    edges_file: str = ""
    start_delay_s: float = 0.0
    #: Each window is longer by up to this.
    jitter_s: float = 0.0
    #: Each sample is written this long after its window ends, and `late_share` of them up to `late_s` more.
    delay_s: float = 0.0
    late_s: float = 0.0
    late_share: float = 0.1
    #: After `fault_after` samples: `exit`, `hang`, `hang-mid-sample`, or `hang-deaf`, which ignores signals.
    fault: str = ""
    fault_after: int = 0
    needs_root: bool = False
    virtual_machine: bool = False
    lacks_sampler: str = ""
    stderr_noise: bool = False
    #: Gets one JSON line at the start, and one for each sample once that is written.
    truth_file: str = ""


SAMPLERS = "tasks battery network disk interrupts cpu_power thermal sfi gpu_power ane_power"
E_STEPS = [1020, 1404, 1788, 2112, 2352, 2532, 2592]
P_STEPS = [1260, 1512, 1800, 2088, 2352, 2616, 2868, 3096, 3300, 3468]
P_STEPS += [3624, 3756, 3852, 3924, 3996, 4044, 4104, 4416, 4512]
GPU_STEPS = [338, 618, 796, 924, 952, 1056, 1062, 1182, 1182, 1312, 1242, 1380, 1326, 1470, 1578]
CLUSTERS = [("E", range(4), E_STEPS), ("P0", range(4, 9), P_STEPS), ("P1", range(9, 14), P_STEPS)]
HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" '
    '"http://www.apple.com/DTDs/PropertyList-1.0.dtd">\n<plist version="1.0">\n'
)


def install(folder, python=sys.executable, **settings):
    """Write `folder/powermetrics`, which keeps its truth in `folder/truth.jsonl`."""
    chosen = Settings(**{"truth_file": str(folder / "truth.jsonl"), **settings})._asdict()
    source = Path(__file__).read_text(encoding="utf-8")
    script = folder / "stand_in.py"
    script.write_text(source.replace("SETTINGS = {}", f"SETTINGS = {chosen!r}", 1), encoding="utf-8")
    path = folder / "powermetrics"
    path.write_text(f'#!/bin/sh\nexec "{python}" -IS "{script}" "$@"\n', encoding="utf-8")
    path.chmod(0o755)
    return path


def read_truth(folder):
    """What the stand-in in `folder` said of itself, and of each sample that it has written."""
    path = folder / "truth.jsonl"
    rows = [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    return [row for row in rows if "pid" in row], [row for row in rows if "pid" not in row]


def uptime_ns():
    return time.clock_gettime_ns(getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC))


def busy_ns_until(moment_ns, settings):
    if settings.square_s:
        half = round(settings.square_s * 1e9)
        cycles, rest = divmod(moment_ns, 2 * half)
        return cycles * half + min(rest, half)
    if not settings.edges_file or not Path(settings.edges_file).exists():
        return 0
    edges = [min(int(line), moment_ns) for line in Path(settings.edges_file).read_text().split("\n")[:-1]]
    edges += [moment_ns] * (len(edges) % 2)
    return sum(edges[1::2]) - sum(edges[::2])


def entry(key, value):
    if isinstance(value, bool):
        return f"<key>{key}</key><{str(value).lower()}/>\n"
    if isinstance(value, float):
        return f"<key>{key}</key><real>{value:.6g}</real>\n"
    kind = "integer" if isinstance(value, int) else "string"
    return f"<key>{key}</key><{kind}>{value}</{kind}>\n"


def entries(**values):
    return "".join(entry(key, value) for key, value in values.items())


def array(key, bodies):
    return f"<key>{key}</key>\n<array>\n" + "".join(f"<dict>\n{b}</dict>\n" for b in bodies) + "</array>\n"


def residency(steps, active, elapsed_ns, chance, hz=1e6):
    weights = [chance.random() if chance.random() < 0.4 else 0.0 for _ in steps[1:]] + [8.0]
    shares = [weight / sum(weights) for weight in weights]
    used = [(steps[i], share * active) for i, share in enumerate(shares)]
    return entries(
        freq_hz=sum(steps[i] * share for i, share in enumerate(shares)) * hz,
        idle_ns=round((1 - active) * elapsed_ns),
        idle_ratio=1 - active,
        down_ns=0,
        down_ratio=0.0,
    ) + array("dvfm_states", (entries(freq=f, used_ns=round(u * elapsed_ns), used_ratio=u) for f, u in used))


def processor(elapsed_ns, busy, power_mw, chance):
    """The load is on the first two P cores."""
    clusters = []
    for name, cpus, steps in CLUSTERS:
        active = {cpu: busy if cpu in (4, 5) else chance.uniform(0.001, 0.01) for cpu in cpus}
        clusters.append(
            entries(name=f"{name}-Cluster", hw_resid_counters=True)
            + residency(steps, max(active.values()), elapsed_ns, chance)
            + entry("online_ratio", 1.0)
            + array("cpus", (entry("cpu", c) + residency(steps, active[c], elapsed_ns, chance) for c in cpus))
        )
    energy = entries(cpu_energy=round(power_mw * elapsed_ns / 1e9), cpu_power=power_mw)
    others = entries(gpu_energy=0, gpu_power=0.0, ane_energy=0, ane_power=0.0, combined_power=power_mw)
    return f"<key>processor</key>\n<dict>\n{array('clusters', clusters)}{energy}{others}</dict>\n"


def gpu(elapsed_ns, chance):
    requested = (entries(sw_req_state=f"P{n}", used_ns=0, used_ratio=0.0) for n in range(1, 16))
    states = (entries(sw_state=f"SW_P{n}", used_ns=0, used_ratio=0.0) for n in range(1, 16))
    body = residency(GPU_STEPS, 0.002, elapsed_ns, chance, hz=1.0)
    body += array("sw_requested_state", requested) + array("sw_state", states) + entry("gpu_energy", 0)
    return f"<key>gpu</key>\n<dict>\n{body}</dict>\n"


def tasks(elapsed_ns, busy, flags):
    """`worker` keeps two P cores busy, and `helper` a hundredth of an E core."""

    def usage(cores):
        cpu_ns, seconds = round(cores * elapsed_ns), elapsed_ns / 1e9
        body = entries(
            cputime_ns=cpu_ns, cputime_ms_per_s=cores * 1e3, intr_wakeups=2, intr_wakeups_per_s=2 / seconds
        )
        body += entries(idle_wakeups=1, idle_wakeups_per_s=1 / seconds)
        if flags.show_process_energy:
            body += entries(energy_impact=cpu_ns / 1e6, energy_impact_per_s=cores * 1e3)
        return body

    def task(pid, name, cores, p_share):
        on_p = cores * p_share
        amp = entries(ptime_ns=round(on_p * elapsed_ns), ptime_ms_per_s=on_p * 1e3, ptime_ratio=p_share)
        body = entries(pid=pid, name=name, interval_ns=elapsed_ns) + usage(cores)
        return body + amp if flags.show_process_amp else body

    listed = array("tasks", [task(501, "worker", 2.0 * busy, 1.0), task(502, "helper", 0.01, 0.0)])
    if flags.show_process_coalition:
        return array("coalitions", [entries(id=7, name="org.example.app") + usage(2 * busy + 0.01) + listed])
    return listed


def plist_lines(elapsed_ns, busy, power_mw, flags, settings, chance):
    """Made as they are written, so that the first line follows the window's end at once."""
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    yield HEAD + "<dict>\n"
    yield entries(is_delta=True, elapsed_ns=elapsed_ns, hw_model="StandIn1,1", kern_osversion="24F74")
    yield (
        entries(kern_bootargs="corewatt-simulated", kern_boottime=1700000000)
        + f"<key>timestamp</key><date>{stamp}</date>\n"
    )
    if "tasks" in flags.samplers:
        yield tasks(elapsed_ns, busy, flags)
    if "cpu_power" in flags.samplers and not settings.virtual_machine:
        yield processor(elapsed_ns, busy, power_mw, chance)
    if "thermal" in flags.samplers:
        yield entry("thermal_pressure", "Nominal")
    if "gpu_power" in flags.samplers and not settings.virtual_machine:
        yield gpu(elapsed_ns, chance)
    yield "</dict>\n</plist>\n"


def text_lines(elapsed_ns, busy, power_mw, flags, settings, chance):
    stamp = time.strftime("%a %b %e %H:%M:%S %Y %z")
    yield f"\n*** Sampled system activity ({stamp}) ({elapsed_ns / 1e6:.2f}ms elapsed) ***\n\n"
    yield f"\n**** Processor usage ****\n\nCPU Power: {power_mw:.0f} mW\n"


def quit_with(status, message):
    print(message, file=sys.stderr, flush=True)
    sys.exit(status)


def read_flags(settings):
    parser = argparse.ArgumentParser(prog="powermetrics", add_help=False)
    parser.error = lambda message: quit_with(64, f"powermetrics: {message}")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-i", "--sample-rate", type=int, default=5000)
    parser.add_argument("-n", "--sample-count", type=int, default=0)
    parser.add_argument("-s", "--samplers", default="default")
    parser.add_argument("-f", "--format", choices=["text", "plist"], default="text")
    parser.add_argument("-o", "--output-file")
    parser.add_argument("-b", "--buffer-size", type=int, default=1 << 16)
    parser.add_argument("-a", "--poweravg", type=int, default=10)
    parser.add_argument("--show-initial-usage", action="store_true")
    parser.add_argument("--show-usage-summary", action="store_true")
    for detail in ("energy", "coalition", "amp"):
        parser.add_argument(f"--show-process-{detail}", action="store_true")
    flags = parser.parse_args()
    known = [name for name in SAMPLERS.split() if name != settings.lacks_sampler]
    if flags.help:
        print(parser.format_usage() + "\nThe following samplers are supported by --samplers:\n")
        print("".join(f"    {name:<18}stand-in\n" for name in known))
        sys.exit(0)
    groups = {"all": known, "default": [name for name in known if name not in ("thermal", "sfi")]}
    flags.samplers = [name for word in flags.samplers.split(",") for name in groups.get(word, [word])]
    for name in flags.samplers:
        if name not in known:
            quit_with(64, f"powermetrics: unrecognized sampler: {name}")
    if settings.needs_root and os.geteuid():
        quit_with(1, "powermetrics must be invoked as the superuser")
    return flags


def misbehave(fault, output):
    if fault == "exit":
        quit_with(70, "powermetrics: the stand-in was told to fail")
    if fault == "hang-mid-sample":
        output.write(("\0" + HEAD + "<dict>\n<key>elapsed_ns</key><integer>10").encode())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN if fault == "hang-deaf" else signal.SIG_DFL)
    # Not for ever, in case the test that asked for this fails.
    time.sleep(120)
    sys.exit(1)


def sample(flags, settings, output, tell):
    chance = random.Random(0)
    lines = plist_lines if flags.format == "plist" else text_lines
    count = 0

    def write(elapsed_ns, busy, power_mw):
        if count and flags.format == "plist":
            output.write(b"\0")
        for part in lines(elapsed_ns, busy, power_mw, flags, settings, chance):
            for line in part.encode().splitlines(keepends=True):
                output.write(line)

    start_ns = uptime_ns()
    if flags.show_initial_usage:
        write(start_ns, 0.0, settings.idle_mw)
        count += 1
    while flags.sample_count <= 0 or count < flags.sample_count:
        if settings.fault and count == settings.fault_after:
            misbehave(settings.fault, output)
        # A whole interval after the work, as the real one waits: windows are longer than asked.
        time.sleep(flags.sample_rate / 1000 + chance.uniform(0, settings.jitter_s))
        end_ns = uptime_ns()
        late_s = chance.uniform(0, settings.late_s) if chance.random() < settings.late_share else 0.0
        time.sleep(settings.delay_s + late_s)
        busy = (busy_ns_until(end_ns, settings) - busy_ns_until(start_ns, settings)) / (end_ns - start_ns)
        power_mw = settings.idle_mw + busy * (settings.busy_mw - settings.idle_mw)
        write(end_ns - start_ns, busy, power_mw)
        tell(start_ns=start_ns, end_ns=end_ns, power_mw=power_mw, written_ns=uptime_ns())
        if settings.stderr_noise:
            print("Second underflow occured.", file=sys.stderr, flush=True)
        start_ns, count = end_ns, count + 1


def main():
    settings = Settings(**{**BUILT_IN_SETTINGS, **json.loads(os.environ.get("STAND_IN", "{}"))})
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    flags = read_flags(settings)
    with contextlib.ExitStack() as stack:
        target = flags.output_file or sys.stdout.fileno()
        buffering = 0 if flags.buffer_size <= 1 else flags.buffer_size
        output = stack.enter_context(open(target, "wb", buffering))  # noqa: PTH123
        signal.signal(signal.SIGIO, lambda *_: output.flush())
        truth = stack.enter_context(Path(settings.truth_file or os.devnull).open("a", buffering=1))

        def tell(**row):
            truth.write(json.dumps(row) + "\n")

        tell(pid=os.getpid(), euid=os.geteuid(), arguments=sys.argv[1:], lc_all=os.environ.get("LC_ALL"))
        if settings.virtual_machine:
            print("ERROR: cannot find the IO registry entry for IODeviceTree:/arm-io/pmgr", file=sys.stderr)
        time.sleep(settings.start_delay_s)
        sample(flags, settings, output, tell)


if __name__ == "__main__":
    main()
