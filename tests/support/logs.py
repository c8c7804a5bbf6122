"""Small powermetrics logs of an invented Mac, as text and as plists, written from known values."""

import random
import time
from dataclasses import dataclass, field

from corewatt.collector.ingest.importer import scan_log
from corewatt.collector.store.recording import Recording
from corewatt.collector.store.tables import MemoryTables

START = 1_750_000_000
BOOT = START - 86_400
SLOW, FAST = (700, 1400, 2100), (800, 1900, 3000, 4100)
LAYOUT = (("E", (0, 1), SLOW), ("P0", (2, 3, 4), FAST), ("P1", (5, 6, 7), FAST))
GPU_STEPS = (400, 900, 900, 700)


@dataclass
class Unit:
    name: object
    freq: float
    idle: float
    down: float
    steps: list
    cores: list = field(default_factory=list)

    @property
    def active(self):
        return 100 - self.idle - self.down


@dataclass
class Sample:
    stamp: int
    elapsed_ms: float
    cpu_mw: int
    gpu_mw: int
    clusters: list
    gpu: Unit
    tasks: list


def samples(count=4, layout=LAYOUT, window_s=1.0, start=START, seed=0):
    rng = random.Random(seed)

    def unit(name, steps, idle):
        times = [(mhz, rng.randint(1, 9)) for mhz in steps]
        return Unit(name, rng.randint(min(steps), max(steps)), idle, rng.randint(0, 500) / 100, times)

    made, now = [], start + 0.25
    for _ in range(count):
        clusters = []
        for name, cpus, steps in layout:
            clusters.append(unit(name, steps, 20.25))
            clusters[-1].cores = [unit(cpu, steps, rng.randint(3000, 4500) / 100) for cpu in cpus]
        elapsed_ms = round(window_s * 1000 + rng.uniform(5, 9), 2)
        now += elapsed_ms / 1000
        tasks = [
            (100 + n, name, rng.randint(1000, 99999) / 100) for n, name in enumerate(["Mail", "Python 3"])
        ]
        gpu = unit("GPU", GPU_STEPS, 75.5)
        gpu.down = 0
        made.append(
            Sample(int(now), elapsed_ms, rng.randint(1000, 9999), rng.randint(100, 999), clusters, gpu, tasks)
        )
    return made


def header(model="Mac16,11"):
    boot = time.strftime("%a %b %d %H:%M:%S %Y", time.gmtime(BOOT + 7200))
    return f"Machine model: {model}\nOS version: 24F74\nBoot arguments: \nBoot time: {boot}\n\n\n".encode()


def heading(stamp=START, elapsed_ms=1000.0, kind="Sampled"):
    when = time.strftime("%a %b %e %H:%M:%S %Y +0200", time.gmtime(stamp + 7200))
    return f"\n*** {kind} system activity ({when}) ({elapsed_ms:.2f}ms elapsed) ***\n\n"


def text_sample(sample, kind="Sampled"):
    def lines(label, unit, hw=""):
        steps = " ".join(f"{mhz} MHz: {share:3}%" for mhz, share in unit.steps)
        return [
            f"{label} {hw and 'HW active '}frequency: {unit.freq} MHz",
            f"{label} {hw}active residency: {unit.active:6.2f}% ({steps})",
            f"{label} idle residency: {unit.idle:6.2f}%",
            *([] if label == "GPU" else [f"{label} down residency: {unit.down:6.2f}%"]),
        ]

    out = ["*** Running tasks ***", "", f"{'Name':35}{'ID':7}{'CPU ms/s':10}User%"]
    for pid, name, ms in [*sample.tasks, (-2, "ALL_TASKS", 2000.5)]:
        out.append(f"{name:35}{pid:<7}{ms:<10.2f}{'61.25':7}")
    out += ["", "**** Processor usage ****", ""]
    for cluster in sample.clusters:
        out += lines(f"{cluster.name}-Cluster", cluster, "HW ")
        out += [line for core in cluster.cores for line in lines(f"CPU {core.name}", core)] + [""]
    out += [f"CPU Power: {sample.cpu_mw} mW", f"GPU Power: {sample.gpu_mw} mW", "ANE Power: 0 mW"]
    out += [f"Combined Power (CPU + GPU + ANE): {sample.cpu_mw + sample.gpu_mw} mW", ""]
    out += [
        "**** Thermal pressure ****",
        "",
        "Current pressure level: Nominal",
        "",
        "**** GPU usage ****",
        "",
    ]
    out += [*lines("GPU", sample.gpu, "HW "), f"GPU Power: {sample.gpu_mw + 1} mW", "", ""]
    return (heading(sample.stamp, sample.elapsed_ms, kind) + "\n".join(out)).encode()


def plist(content):
    """Laid out as powermetrics does it, which escapes nothing."""

    def value(item):
        if isinstance(item, dict):
            return "\n<dict>\n" + "".join(f"<key>{k}</key>{value(v)}\n" for k, v in item.items()) + "</dict>"
        if isinstance(item, list):
            return "\n<array>" + "".join(map(value, item)) + "\n</array>"
        if isinstance(item, bool):
            return f"<{str(item).lower()}/>"
        if isinstance(item, time.struct_time):
            return time.strftime("<date>%Y-%m-%dT%H:%M:%SZ</date>", item)
        tag = {int: "integer", float: "real", str: "string"}[type(item)]
        return f"<{tag}>{f'{item:g}' if tag == 'real' else item}</{tag}>"

    prologue = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "">'
    )
    return f'{prologue}\n<plist version="1.0">{value(content)}\n</plist>\n'.encode()


def plist_head(stamp=START, elapsed_ms=1000.0, model="Mac16,11"):
    return {
        "is_delta": True,
        "elapsed_ns": round(elapsed_ms * 1e6),
        "hw_model": model,
        "kern_osversion": "24F74",
        "kern_bootargs": "",
        "kern_boottime": BOOT,
        "timestamp": time.gmtime(stamp),
    }


def plist_content(sample, model="Mac16,11"):
    def keys(unit, hz=1e6):
        steps = [
            {"freq": mhz, "used_ns": share * 10**7, "used_ratio": share / 100} for mhz, share in unit.steps
        ]
        down = {"down_ns": 1, "down_ratio": unit.down / 100} if hz > 1 else {}
        return {"freq_hz": unit.freq * hz, "idle_ratio": unit.idle / 100, **down, "dvfm_states": steps}

    clusters = [
        {
            "name": f"{each.name}-Cluster",
            **keys(each),
            "cpus": [{"cpu": c.name, **keys(c)} for c in each.cores],
        }
        for each in sample.clusters
    ]
    tasks = [
        {"pid": pid, "name": name, "cputime_ms_per_s": ms, "cputime_userland_ratio": 0.6125}
        for pid, name, ms in sample.tasks
    ]
    power = {"cpu": sample.cpu_mw, "gpu": sample.gpu_mw, "ane": 0, "combined": sample.cpu_mw + sample.gpu_mw}
    return plist_head(sample.stamp, sample.elapsed_ms, model) | {
        "tasks": tasks,
        "all_tasks": {"pid": -2, "name": "ALL_TASKS", "cputime_ms_per_s": 2000.5},
        "processor": {"clusters": clusters, **{f"{rail}_power": float(mw) for rail, mw in power.items()}},
        "thermal_pressure": "Nominal",
        "gpu": keys(sample.gpu, 1.0),
    }


def pieces(form, made, model="Mac16,11"):
    """The log as a header and then each sample's bytes."""
    if form == "text":
        return [header(model), *map(text_sample, made)]
    return [b"", *(b"\0"[:index] + plist(plist_content(each, model)) for index, each in enumerate(made))]


def log(form, made=None, model="Mac16,11"):
    return b"".join(pieces(form, samples() if made is None else made, model))


def opened(folder, data):
    path = folder / "log"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    tables = MemoryTables()
    return Recording(path, scan_log(path, tables), tables)


def codes(recording):
    return {each.code for each in recording.warnings}


INTEL_TEXT = (
    heading()
    + """**** Battery and backlight usage ****

Battery: percent_charge: 81

**** Network activity ****

out: 12.50 packets/s, 3400.25 bytes/s
in:  7.00 packets/s, 990.75 bytes/s

**** Disk activity ****

read: 2.00 ops/s 8.19 KBytes/s
write: 30.50 ops/s 1200.00 KBytes/s

**** Processor usage ****

Intel energy model derived package power (CPUs+GT+SA): 9.25W

System Average frequency as fraction of nominal: 120.00% (2400.00 Mhz)
Package 0 C-state residency: 31.50% (C2: 11.50% C3: 20.00% )

Core 0 C-state residency: 60.00% (C3: 0.00% C7: 60.00% )

CPU 0 duty cycles/s: active/idle [< 16 us: 10.00/5.00]
CPU Average frequency as fraction of nominal: 110.00% (2200.00 Mhz)

CPU 1 duty cycles/s: active/idle [< 16 us: 10.00/5.00]
CPU Average frequency as fraction of nominal: 125.00% (2500.00 Mhz)

Core 1 C-state residency: 85.00% (C3: 0.00% C7: 85.00% )
CPU Average frequency as fraction of nominal: 90.00% (1800.00 Mhz)
CPU Average frequency as fraction of nominal: 95.00% (1900.00 Mhz)

**** SMC sensors ****

CPU Thermal level: 33
Fan: 1834.5 rpm
CPU die temperature: 71.25 C (fan)
GPU die temperature: -127.00 C

"""
).encode()

INTEL_PLIST = plist(
    plist_head(model="MacBookPro15,1")
    | {
        "battery": {"percent_charge": 81},
        "network": {"opacket_rate": 12.5, "obyte_rate": 3400.25, "ipacket_rate": 7.0, "ibyte_rate": 990.75},
        "disk": {"rops_per_s": 2.0, "rbytes_per_s": 8190.0, "wops_per_s": 30.5, "wbytes_per_s": 1.2e6},
        "processor": {
            "package_watts": 9.25,
            "freq_hz": 2.4e9,
            "packages": [
                {
                    "package": 0,
                    "c_state_ratio": 0.315,
                    "cores": [
                        {"cpus": [{"cpu": 0, "freq_hz": 2.2e9}, {"cpu": 1, "freq_hz": 2.5e9}]}
                        | {"core": 0, "c_state_ratio": 0.6},
                        {"core": 1, "c_state_ratio": 0.85}
                        | {"cpus": [{"cpu": 2, "freq_hz": 1.8e9}, {"cpu": 3, "freq_hz": 1.9e9}]},
                    ],
                }
            ],
        },
        "smc": {"cpu_thermal_level": 33, "fan": 1834.5, "cpu_die": 71.25, "gpu_die": -127.0},
    }
)

COALITIONS_TEXT = (
    heading()
    + """*** Running tasks ***

Name                               ID     CPU ms/s  User%  Deadlines (<2 ms, 2-5 ms)  Wakeups (Intr, Pkg idle)  GPU ms/s
org.example.editor                 900    55.50                                       14.00   3.00              2.50
  Editor Helper (GPU) 2            31     50.25     70.00  1.00    2.00               10.00   1.00              2.50
  Editor                           32     5.25      40.00  0.00    0.00               4.00    2.00              0.00
DEAD_TASKS_COALITION                      8.00                                        0.00    0.00
  DEAD_TASKS                       -1     8.00      20.00  0.00    0.00               0.00    0.00
ALL_TASKS                          -2     63.50     60.00  1.00    2.00               14.00   3.00              2.50

"""  # noqa: E501
).encode()


def _task(pid, name, ms, user, timers, wakeups, **more):
    deadlines = [
        {"interval_ns": ns, "wakeups_per_s": rate} for ns, rate in zip((2e6, 5e6), timers, strict=True)
    ]
    return {"pid": pid, "name": name, "cputime_ms_per_s": ms, "cputime_userland_ratio": user} | {
        "timer_wakeups": deadlines,
        "intr_wakeups_per_s": wakeups[0],
        "idle_wakeups_per_s": wakeups[1],
        **more,
    }


COALITIONS_PLIST = plist(
    plist_head()
    | {
        "coalitions": [
            {
                "name": "org.example.editor",
                "tasks": [
                    _task(31, "Editor Helper (GPU) 2", 50.25, 0.7, (1, 2), (10, 1), gputime_ms_per_s=2.5),
                    _task(32, "Editor", 5.25, 0.4, (0, 0), (4, 2), gputime_ms_per_s=0.0),
                ],
                "id": 900,
                "cputime_ms_per_s": 55.5,
                "gputime_ms_per_s": 2.5,
            },
            {
                "name": "DEAD_TASKS_COALITION",
                "cputime_ms_per_s": 8.0,
                "tasks": [_task(-1, "DEAD_TASKS", 8.0, 0.2, (0, 0), (0, 0))],
            },
        ],
        "all_tasks": {"cputime_ms_per_s": 63.5},
    }
)
