"""The catalogue of warnings: every code that a `Notice` may carry, and what it means."""

#: Each code stands once, under the place or the analysis where a user is most likely to meet it.
BY_SUBJECT = {
    "Logs": {
        "truncated": "An imported log ends within a sample, which is left out.",
        "truncated-archive": "The gzip or zstd file is cut off. What can be unpacked before the cut is read.",
        "lost-samples": "Samples before the end were too damaged to keep. Each loss is a gap.",
        "incomplete-sample": "A run's only sample stops early, and what came before the cut is kept.",
        "stray-text": (
            "Remains of a sample follow the last whole one, and are left out. As when a log overwrites a "
            "longer one. There is no gap."
        ),
        "nul-bytes": "The log has runs of NUL bytes, as when two processes write one file.",
        "damaged-values": "Values were cut short, unreadable or missing, and are null.",
        "implausible-values": (
            "Impossible values are null. Such as `nan`, a frequency outside the chip's steps, or a dead "
            "sensor's temperature."
        ),
        "invalid-values": "powermetrics marked values `invalid`. They are stored as reported.",
        "summary-skipped": "A summary, or the usage since boot, was left out.",
        "appended-runs": "The file holds several runs of powermetrics.",
        "repeated-samples": (
            "The log holds some of its time twice. Its samples last longer than their time stamps allow."
        ),
        "gaps": "There is more than one segment. Nothing is integrated over a gap.",
        "mixed-system": "The OS build changes within the log, or one damaged sample names another model.",
        "irregular-clusters": "Some samples disagree with the rest about a cluster.",
        "no-steps": "The log lists no frequency steps, so tiers come from the highest frequency reached.",
        "suspect-clusters": (
            "Some cluster rows contradict their cores. They are marked `suspect`, and fits leave them out."
        ),
        "suspect-cores": (
            "Some cores' residency contradicts their cluster and the power. Analyses leave them out."
        ),
        "phantom-residency": "Sleeping cores are reported as active. Analyses count them as asleep.",
        "no-samples": "An imported log holds no whole sample.",
        "no-cpu": (
            "The log has no processor section. The `cpu_power` sampler was off, or the Mac is a virtual "
            "machine."
        ),
        "no-power": "No CPU or package power was reported.",
        "zero-power": "CPU power is 0 mW under load, so it is withheld.",
        "bursty-power": "Energy arrives in bursts, so power is not fitted.",
        "estimated-length": "In a macmon log, the length of each segment's first sample is an estimate.",
        "no-time-zone": (
            "A table's times name no zone, and are stored as if they were UTC. A stretch of it can be chosen"
            " only by its own clock, or by seconds."
        ),
        "unreported-power": "macmon wrote a figure for power that it had not read, which is null.",
    },
    "Recording": {
        "recording-failed": "The source or the disk failed; the message says how.",
        "interrupted": "The recorder was killed, or could not write the tables.",
        "load-stopped": "`--duration` or `--samples` cut a load short.",
        "slept": "The machine slept, for the time given.",
        "suspended": "corewatt was suspended. That time may be one long sample.",
        "paused-runs": "Sleep or a suspension fell in a run or mark. It counts as interrupted.",
        "run-not-covered": "The samples end before a finished run does, by the time given.",
        "clock-drift": "Samples and runs are out of step by over 0.1 s.",
        "unproven-source": "The data comes from IOReport, a source that is unproven on a Mac.",
        "stale-energy": (
            "IOReport's energy counters did not cover some samples, whose power is null. From macOS 27, most"
            " move only while powermetrics runs."
        ),
        "histogram-power": (
            "CPU power is worked out from IOReport's histograms. Only on a chip with no counter of CPU "
            "energy, such as the M6."
        ),
        "shared-cluster": "Two kinds of core share one cluster.",
        "unknown-channels": (
            "Some of IOReport's channels could not be matched to a core or cluster. Their figures are null, "
            "and the raw log keeps them."
        ),
        "ioreport-failed": "IOReport failed beside powermetrics, which recorded on.",
        "patchy-cluster-power": "IOReport gave cluster power for too few samples, so it is left out.",
        "sleep-not-held": "`caffeinate` could not be started.",
        "power-changed": "The power source or mode at the end differs from that at the start.",
        "mark-not-simulated": "A mark on a simulated machine held only Python code, so it has no length.",
        "marks-unread": (
            "Lines written to `$COREWATT_MARKS` were left out. They were not understood, ended no open mark,"
            " or were too many."
        ),
        "marks-unended": "A command ended with marks still open. They count as interrupted.",
        "marks-untimed": (
            "Every mark of a command began and ended at one moment. The program probably buffers its lines."
        ),
        "marks-lost": "`$COREWATT_MARKS` could not be made, or its reader was killed. The program runs on.",
        "count-not-found": (
            "`measure --count` found no number in a run's output, so that run has no count. Also where the "
            "pattern takes part of a number that cannot be read surely, such as `12k`."
        ),
        "count-ambiguous": (
            "A measured run gave unlike values for one count, and one of them was used. Of several matches "
            "of `--count`, the last is used. A count outside marks comes before the sum of those in marks."
        ),
        "files-as-root": (
            "Files other than recordings will belong to root. Under `sudo corewatt`, you cannot read the "
            "installation."
        ),
        "energy-needs-root": (
            "Only root may read this Linux machine's package energy. Run `sudo corewatt` to record it."
        ),
    },
    "Stored recordings": {
        "table-rebuilt": (
            "A table is missing or has changed, and was rebuilt in memory. Nothing is lost. `corewatt "
            "repair` stores it again."
        ),
        "source-damaged": (
            "The raw log or the events are missing or have changed. The tables are used as they are."
        ),
        "data-lost": "Some data could be neither read nor rebuilt. The tables hold what could be recovered.",
        "status-inferred": "A repair had to infer the recording's status from its events.",
    },
    "Loads": {
        "qos-as-nice": "On Linux, a QoS below 33 became a nice value. That does not choose a kind of core.",
        "qos-differs": "On macOS, the threads ran at a lower class than was asked for.",
        "qos-unknown": "macOS did not report the threads' priority, so `qos` is null.",
        "qos-unchecked": "An earlier release recorded QoS 25 or 33 on a Mac. A lower class may have held.",
        "not-on-gpu": "`gpu` ran on the CPU.",
        "left-running": "A command left processes behind. They were ended, and not timed.",
        "still-running": (
            "A command left processes behind that could not be ended. They add to whatever is measured next."
        ),
        "demote-failed": (
            "A load was not demoted or restored as asked. The system refused, or the load ended first."
        ),
        "placements-cut-short": "A thread moved too often for all its stays to be kept.",
    },
    "Plans": {
        "trials-left-out": "Some trials cannot run here, or would change the power mode unasked.",
        "not-quiet": "Other work was going on.",
    },
    "Disk tests": {
        "cache-not-bypassed": "The volume is in memory, or refused to bypass the cache.",
        "drive-not-flushed": "The volume refused `F_FULLFSYNC`, so `fsync` stood in.",
        "io-policy-mapped": (
            "The I/O policy became a Linux I/O priority. Only some disk schedulers honour that."
        ),
        "io-policy-not-set": "The policy was refused, and the default applied.",
        "short-rest": "A sustained write follows other writes by less than 240 s.",
        "leftover-files": (
            "Another test's folder is there. It is never deleted for you. If a disk image in it is still "
            "attached, the message gives the command that detaches it."
        ),
        "image-unproven": (
            "The test ran in a disk image, which has not been tried on a Mac. macOS may also cache the "
            "image's own file."
        ),
    },
    "measure": {
        "too-short": "A run lasts under five samples.",
        "run-failed": "A run ended with a status other than 0.",
        "outlier-run": (
            "A run's time, or in a group its energy, is far from the others'. It is still counted."
        ),
        "children-not-counted": "A command started other processes, which its own counters leave out.",
        "run-drift": "Time rose or fell by over 5% from the first run to the last.",
        "baseline-differs": (
            "The baseline was measured under other conditions, or does not name its machine. The gate still "
            "judges, but a change may not be the work's."
        ),
    },
    "Reports": {
        "analysis-failed": (
            "A fault in corewatt stopped one analysis or figure. The rest of the report is sound."
        ),
        "timelines-left-out": "A recording has no timeline, or none that zooms; the message says why.",
    },
    "Any analysis": {
        "missing-data": "An input or a run lacks what an estimate needs, and is left out of it.",
        "duplicate-input": "The same data was given twice, and counts once.",
        "unlike-machines": (
            "The inputs come from unlike machines. They were pooled, as `--pool` asked. In `compare`, power "
            "is compared across devices, which Apple advises against."
        ),
        "mixed-inputs": "Pooled inputs differ in model, OS build or power mode, or in a sheet's spelling.",
        "empty-input": "An input has no sample and no run, and is left out.",
        "unread-input": (
            "Something that may be a run was not read: a file in a folder, a sheet's log, or a sidecar."
        ),
        "not-a-log": "A file beside the logs, such as notes or a program's output, was passed over.",
        "many-groups": (
            "There are over 200 groups, and only the largest get estimates. The table has every run."
        ),
        "no-topology": (
            "The kinds of core are unknown, as when there is no telemetry. In `throughput`, only single "
            "threads then count."
        ),
    },
    "phases": {
        "few-steady-windows": (
            "Some runs or phases have too few steady samples. Run for longer, or record with a shorter "
            "interval."
        ),
        "no-steady-phase": "The machine was quiet, or its load never held a level for long enough.",
        "unsteady": "Power held no level.",
    },
    "frequency": {
        "too-few-windows": "Too few samples pass the filters to carry a curve.",
        "narrow-range": "Residency varies too little to carry a line.",
        "too-few-levels": "There are too few different loads for a quadratic.",
        "few-windows": "Under a quarter of the loaded samples pass the filters, or under ten.",
        "staircase": "The curve misses one level by over 1.5% and by more than the scatter.",
        "inputs-disagree": "The inputs run at different frequencies.",
        "workloads-differ": "The workloads run at different frequencies.",
        "outlier-sensitive": "The Huber fit is over 3% away.",
        "mixed-qos": (
            "The slowest cores ran at several QoS classes, which their frequency follows. Each QoS gets its "
            "own group, such as `E, QoS 9`."
        ),
        "unknown-qos": "The QoS is unknown, and the slowest cores' frequency follows it.",
        "no-interval": "The curve rests on one block of samples.",
    },
    "per-thread": {
        "fixed-time": "A load ran for a set time, so its time and energy say nothing of its work.",
        "shared-work": "The threads share one input, so an added thread adds no work.",
        "oversubscribed": "Runs with more threads than there are cores are left out.",
        "inferred-time": (
            "An imported log times no threads, so their time comes from residency. That needs rest on both "
            "sides of the load."
        ),
    },
    "energy": {
        "no-idle-baseline": (
            "An input has no idle baseline, so it gives no net energy. The samples at a run's edges are "
            "split by time."
        ),
        "idle-above-runs": (
            "The idle power that was given is above that of a run. Net energy is then given as 0."
        ),
        "no-such-rail": "An input lacks the rail that `--rail` names, and is left out.",
        "below-resolution": "Runs are too short for the sampling, and have no energy.",
        "shared-window": "A sample at a run's edge is split by time.",
        "energy-gap": (
            "A run spans a gap or a missing reading. A timed run is left out; a mark or a whole log counts "
            "its measured seconds."
        ),
        "damaged-run": (
            "An input lacks a real part of a run, or holds it twice. That run has no cost for each unit, and"
            " no part in a verdict."
        ),
        "unfinished-runs": (
            "Failed or interrupted runs are left out, unless they are all there is. Of a disk test that was "
            "cut short, the finished files count."
        ),
        "no-such-factor": "Runs lack a factor that `--by` names, and are left out.",
        "stretch-differs": (
            "A row's stretch is over a tenth longer or shorter than its `from` and `to` say. A stretch holds"
            " whole samples, and ends with its log."
        ),
        "stretches-overlap": "Rows of a run sheet cut the same samples out of one log.",
        "no-count": (
            "Runs have no usable count for `--per`, and so no cost for each unit. It is missing or 0, or "
            "only a part of the run was selected or measured."
        ),
        "mixed-work": "A group pools runs of unlike names. Add `label` to `--by`, or choose with `--where`.",
        "idle-as-input": "An idle log was also among the inputs, and is not counted as a run.",
    },
    "processes": {
        "tasks-miss-total": (
            "The listed processes' CPU time is over 5% from powermetrics' own total. If it is lower, the "
            "list was cut or filtered. If it is higher, add `--show-process-samp-norm` to powermetrics."
        ),
        "p-cores-unclear": (
            "The fastest cores are not P cores, so what the P-core share counts is unknown. Check it against"
            " each cluster's residency in `timeline`."
        ),
    },
    "cluster-power": {
        "estimated": (
            "The split of power between kinds of core is estimated, not reported. The estimate is validated "
            "only on the M1 family."
        ),
        "clusters-inseparable": "The data cannot separate the kinds of core.",
    },
    "throughput": {
        "no-empty-loop": "`empty` did not run in that setting: only `gross_rate`.",
        "as-fast-as-empty": "The kernel reached 90% of the empty loop's rate: only `gross_rate`.",
        "uneven-threads": (
            "In every run, spilt threads outlasted the rest. They may have moved to faster cores. Where some"
            " runs ended evenly, only they count."
        ),
        "no-added-work": "Spilt threads added nothing to the total.",
        "reference-unmatched": "The reference ran none of the kernels.",
        "simulated-reference": "The reference is simulated.",
    },
    "mobility": {
        "interval-too-coarse": "The samples are too long to show every move.",
        "swaps-unseen": "Residency cannot show several threads swapping cores. `core_dwell` then reads high.",
    },
    "memory": {
        "kept-waiting": "Threads of `memory` were timed while they waited for a core.",
    },
    "contention": {
        "never-alone": "A load never ran alone, so its slow-down is unknown.",
        "not-oversubscribed": "Every thread had a core, so QoS had nothing to decide.",
        "partial-overlap": "A rival of equal or higher QoS ran for under 80% of the load's time.",
    },
    "steps": {
        "partly-idle": "Many of the steps are those that the cores asked for, and may lean high.",
    },
    "scaling": {
        "outside-fitted-range": "A prediction lies outside what was measured.",
        "slower-cores-left-out": "Runs that spilt to slower cores were left out of the fit.",
        "spans-core-kinds": "Runs that spilt to slower cores are in the fit.",
        "poor-fit": "The fitted curve misses the data.",
        "few-thread-counts": "A series with under three thread counts in range was not fitted.",
        "option-not-used": "`--gigabytes` was given without a CSV.",
    },
    "storage": {
        "no-rate-line": "There are too few files or sizes for a line.",
        "no-cache-found": "The rate fell in no sustained write.",
        "cache-varies": "The rate fell in only some of the sustained writes.",
    },
    "throttling": {
        "thermal-pressure": "Thermal pressure was above `Nominal`.",
        "throttling": "Frequency fell and stayed down while the load held.",
        "frequency-held": "A cluster's worth of work ran under 80% of the top step.",
        "power-cap": "Power seems to be capped.",
    },
    "compare": {
        "one-run": "Something ran only once, so run-to-run variation is unknown.",
        "unmatched-work": (
            "The conditions did not share all their workloads. Those were left out, or wholes were compared."
        ),
        "unlike-power": "The conditions' power covers different parts, so totals are not compared.",
    },
    "published": {
        "proves-nothing": "The data is simulated, by a model built from the published figures.",
        "no-published-figures": "There are no published figures for this chip.",
        "figures-not-recorded": "The data has no counterpart to some published figures.",
        "unlike-method": "The work is unknown, or the tool or the number of P cores is not Howard Oakley's.",
    },
}
MEANINGS = {code: meaning for codes in BY_SUBJECT.values() for code, meaning in codes.items()}


#: These change no answer, or the answer says as much. They are in JSON and in `info`, and are printed only
#: with `--all`.
WITHOUT_BEARING = {
    *("not-a-log", "summary-skipped", "stray-text", "sleep-not-held", "leftover-files", "status-inferred"),
    *("mixed-qos", "staircase"),
}
#: A recording's doubts about its cores and clusters, which do not touch its times or its power.
OF_RESIDENCY = {"suspect-clusters", "suspect-cores", "phantom-residency", "irregular-clusters", "no-steps"}

#: Codes that stored recordings may hold, with those that they are read as.
MERGED = {
    "not-a-number": "implausible-values",
    "not-cool": "thermal-pressure",
    "restore-failed": "demote-failed",
    "demotion-missed": "demote-failed",
    "marks-dropped": "marks-unread",
}
