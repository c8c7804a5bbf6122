"""Every table's columns, with their meanings."""

from typing import NamedTuple

import pyarrow as pa


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str


def _columns(arrow_type: pa.DataType, **meanings: str) -> list[Column]:
    return [Column(name, arrow_type, meaning) for name, meaning in meanings.items()]


def _real(**meanings: str) -> list[Column]:
    return _columns(pa.float64(), **meanings)


def _small(**meanings: str) -> list[Column]:
    return _columns(pa.int32(), **meanings)


def _large(**meanings: str) -> list[Column]:
    return _columns(pa.int64(), **meanings)


def _text(**meanings: str) -> list[Column]:
    return _columns(pa.string(), **meanings)


_SAMPLE = _small(sample="Number of the sample, from 0")
_RUN = _small(run="Number of the run, from 0")
_THREAD = _small(thread="Number of the thread within its run, from 0")
_SEGMENT = _small(segment="Stretch without a gap, from 0")
_SPAN = _real(start_s="Start, on the recording's time axis", end_s="End, on the same axis")
_CLUSTER = _text(cluster="Cluster name as reported, less `-Cluster`")
_TIER = _small(tier="Kind of core: 0 is the fastest")
_RESIDENCY = _real(
    freq_mhz="Mean frequency while active",
    active_pct="Share of the sample spent active",
    idle_pct="Share spent idle",
    down_pct="Share spent powered off",
)
_DISK = _real(disk_read_bytes_per_s="Bytes read from disk", disk_write_bytes_per_s="Bytes written to disk")
_NETWORK = _real(
    net_in_packets_per_s="Packets received",
    net_out_packets_per_s="Packets sent",
    net_in_bytes_per_s="Bytes received",
    net_out_bytes_per_s="Bytes sent",
)
_CPU_TIME = _real(
    cpu_ms_per_s="CPU time for each second that it was alive",
    window_cpu_ms_per_s="CPU time for each second of the whole sample (`samp ms/s`)",
)
_ACTIVITY = _real(
    gpu_ms_per_s="GPU time",
    energy_impact="Apple's energy impact score for each second; it has no unit",
    interrupt_wakeups_per_s="Wakeups by an interrupt",
    idle_wakeups_per_s="Wakeups that ended a package idle state",
    instructions_per_s="Instructions",
    cycles_per_s="Cycles",
    p_instructions_per_s="Instructions on P cores",
    p_cycles_per_s="Cycles on P cores",
)

COLUMNS: dict[str, list[Column]] = {
    "samples": [
        *_SAMPLE,
        *_SEGMENT,
        *_real(start_s="Start of the sample, on the recording's time axis", elapsed_s="Measured length"),
        Column("time", pa.timestamp("us", tz="UTC"), "Start of the sample, UTC"),
        *_real(
            cpu_power_mw="CPU power",
            gpu_power_mw="GPU power",
            ane_power_mw="Neural Engine power",
            combined_power_mw="CPU + GPU + ANE, as reported from macOS 13",
            package_power_mw="Package power (macOS 11 and 12, Intel, Linux)",
            dram_power_mw="Memory power (macOS 11 and 12, IOReport, macmon)",
            gpu_freq_mhz="GPU frequency while active",
            gpu_active_pct="GPU active residency",
        ),
        *_text(thermal_pressure="Thermal pressure at the end of the sample, such as `Nominal`"),
        *_large(
            cpu_energy_mj="CPU energy in the sample, as a plist reports it",
            gpu_energy_mj="GPU energy, likewise",
            ane_energy_mj="Neural Engine energy, likewise",
        ),
        *_real(
            cpu_freq_mhz="Mean frequency of all CPUs while active (Intel)",
            package_idle_pct="C-state residency of package 0 (Intel)",
            cpu_die_c="CPU temperature at the end of the sample; of several sensors, the mean",
            gpu_die_c="GPU temperature, likewise",
            fan_rpm="Fan speed; on Apple silicon, the mean of the fans",
        ),
        *_small(cpu_thermal_level="CPU thermal level (Intel)", gpu_thermal_level="GPU thermal level (Intel)"),
        *_real(
            battery_pct="Battery charge",
            disk_reads_per_s="Read operations",
            disk_writes_per_s="Write operations",
        ),
        *_DISK,
        *_NETWORK,
        *_real(tasks_cpu_ms_per_s="CPU time of all processes together: the `ALL_TASKS` row"),
        *_real(
            system_power_mw=(
                "The whole machine's power, from a table, or from the SMC: late, and new once a second"
            )
        ),
        *_real(busy_cores="Mean number of physical cores at work (Intel)"),
    ],
    "clusters": [
        *_SAMPLE,
        *_CLUSTER,
        *_TIER,
        *_RESIDENCY,
        *_real(
            total_active_pct="Sum of `active_pct` over the cluster's cores; null if any is missing",
            power_mw="Cluster power, only where reported",
        ),
        Column("suspect", pa.bool_(), "The cluster, its cores and the power disagree; fits leave it out"),
        *_text(wrong="Where `suspect`, whose figures are wrong: `cluster`, `cores` or `both`"),
    ],
    "cores": [
        *_SAMPLE,
        *_CLUSTER,
        *_small(cpu="CPU number as reported"),
        *_RESIDENCY,
        *_small(core="Physical core (Intel), whose residency its CPUs share"),
        *_TIER,
    ],
    "dvfs": [
        *_SAMPLE,
        *_text(unit="A cluster's name, `cpu` and a CPU number (`cpu4`), or `GPU`"),
        *_small(step="Position in the unit's frequency table, from 0"),
        *_real(
            freq_mhz="Frequency of the step",
            time_pct="Share of the unit's reported time at this step; sums to 100, or is null",
        ),
    ],
    "tasks": [
        *_SAMPLE,
        *_large(pid="Process ID; -1 is `DEAD_TASKS`, the processes that ended in the sample"),
        *_text(name="Process name"),
        *_CPU_TIME,
        *_large(
            coalition="ID of its row in `coalitions`",
            parent_pid="Parent process",
            responsible_pid="Process that macOS holds responsible for it",
        ),
        *_real(user_pct="Share of its CPU time spent in user space"),
        *_ACTIVITY,
        *_DISK,
        *_NETWORK,
        *_real(
            pageins_per_s="Pages read in",
            deadlines_2ms_per_s="Timers with a deadline under 2 ms",
            deadlines_5ms_per_s="Timers with a deadline of 2 to 5 ms",
            p_core_ms_per_s="CPU time on P cores",
            p_core_pct="Share of its CPU time spent on P cores",
            switches_per_s="Moves between E and P cores",
            sfi_ms_per_s="Time held back by selective forced idle",
            qos_disabled_ms_per_s="CPU time with no QoS class",
            qos_maintenance_ms_per_s="CPU time at maintenance QoS",
            qos_background_ms_per_s="CPU time at background QoS",
            qos_utility_ms_per_s="CPU time at utility QoS",
            qos_default_ms_per_s="CPU time at default QoS",
            qos_user_initiated_ms_per_s="CPU time at user-initiated QoS",
            qos_user_interactive_ms_per_s="CPU time at user-interactive QoS",
        ),
    ],
    "coalitions": [
        *_SAMPLE,
        *_large(coalition="ID of the coalition: an app with its helpers"),
        *_text(name="Coalition name"),
        *_CPU_TIME,
        *_ACTIVITY,
        *_DISK,
    ],
    "runs": [
        *_RUN,
        *_SEGMENT,
        *_small(trial="Loads that were started together share this number"),
        *_text(
            role="`load`, `command`, `mark`, `idle` (a baseline), `warmup`, or `declared` (`import --run`)",
            experiment="Name of the plan's experiment",
            label="The user's label, else the command, or the SPEC with the QoS that held",
            kernel="Kernel or workload",
            spec="The whole SPEC, as it was asked for",
        ),
        *_small(
            threads="Number of threads", qos="QoS class that held: 9, 17, 21 (macOS's default), 25 or 33"
        ),
        *_large(loops="Loops done by all threads together", bytes="Bytes of input processed"),
        *_large(output_bytes="Bytes of output produced"),
        *_small(repeat="Which repeat of the same trial, from 0"),
        *_SPAN,
        *_text(variant="Implementation that ran, such as `aarch64`", power_mode="Power mode during the run"),
        *_small(exit_code="A command's exit status"),
        Column("interrupted", pa.bool_(), "Stopped before its end, or paused by sleep or a suspension"),
        *_real(cpu_s="CPU time of the process", p_core_s="Of that, time on P cores (macOS)"),
        *_large(cycles="CPU cycles of the process (macOS)"),
        *_real(process_energy_j="Energy that macOS bills to the process"),
        *_text(details="Anything else that the load reported, as a JSON object"),
        *_small(
            qos_requested="QoS class that the SPEC asked for",
            priority="Lowest base priority of the threads before the start (macOS), which gives `qos`",
        ),
        *_large(
            instructions="Instructions of the process (macOS)",
            p_cycles="Of `cycles`, those on P cores",
            p_instructions="Of `instructions`, those on P cores",
        ),
        *_real(
            p_energy_j="Of `process_energy_j`, that on P cores",
            children_cpu_s="CPU time of the processes that it started and waited for (macOS)",
        ),
    ],
    "threads": [
        *_RUN,
        *_THREAD,
        *_SPAN,
        *_large(loops="Loops done"),
        *_real(cpu_s="CPU time"),
    ],
    "counters": [
        *_RUN,
        *_THREAD,
        *_small(tier="Kind of core, as macOS numbers its performance levels: 0 is the fastest"),
        *_real(user_s="The thread's time in user space on that kind", system_s="Its time in the kernel"),
        *_large(cycles="Its cycles", instructions="Its instructions"),
        *_real(energy_j="Its CPU energy, as macOS estimates it"),
    ],
    "placements": [*_RUN, *_THREAD, *_small(cpu="CPU on which the thread found itself"), *_SPAN],
    "files": [
        *_RUN,
        *_text(
            volume="Folder under test, and the kind of any disk image made in it",
            test="`speed`, `sustained`, `probe-large` or `probe-small`",
            operation="`write` or `read`",
        ),
        *_large(bytes="Size of the file, or of one stretch of a sustained write"),
        *_SPAN,
    ],
}

#: What one row of each table is.
ROWS = {
    "samples": "One row for each sample. Disk and network figures are for the whole machine.",
    "clusters": "One row for each sample and cluster. Intel Macs have none.",
    "cores": (
        "One row for each sample and CPU. On Apple silicon `freq_mhz` is what the core asked for, which may "
        "be above what its cluster delivered. An Intel CPU that is awake need not be working: `busy_cores` "
        "in `samples` counts those that are."
    ),
    "dvfs": (
        "One row for each sample, unit and frequency step. powermetrics scales its histograms differently "
        "from chip to chip, so each is normalised. Eight hours give over 50 million rows."
    ),
    "tasks": (
        "One row for each sample and process, with the `tasks` sampler. `ALL_TASKS` and coalitions are not "
        "rows here, so a sum counts nothing twice."
    ),
    "coalitions": "One row for each sample and coalition, with `--show-process-coalition`.",
    "runs": "One row for each load, command or mark. Its `details` hold your `factors` and `counts`.",
    "threads": "One row for each thread of a run.",
    "counters": "One row for each thread of a run on each kind of core, where macOS counts them.",
    "placements": "One row for each stay of a thread on one CPU. Stays under a millisecond are missed.",
    "files": "One row for each timed write or read of a storage test.",
}

RECORDING_ID = Column("recording_id", pa.string(), "The `id` in `recording.json`")

#: Parquet writes a column faster if it is declared never null, which counts in a table this long.
_REQUIRED = {"dvfs": ("sample", "unit", "step", RECORDING_ID.name)}

SCHEMAS: dict[str, pa.Schema] = {
    table: pa.schema(
        [
            pa.field(column.name, column.type, nullable=column.name not in _REQUIRED.get(table, ()))
            for column in [*columns, RECORDING_ID]
        ]
    )
    for table, columns in COLUMNS.items()
}
