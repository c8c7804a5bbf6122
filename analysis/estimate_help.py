"""The meanings of estimates and charts that several analyses give. A word in capitals stands for any name."""

COST = {
    "seconds, mean_power_mw": "A run's time and power, as a mean over the runs",
    "energy_j": "Its energy: CPU + GPU + ANE, or --rail",
    "net_energy_j": "The same, less idle power",
}

RAILS = {
    "RAIL_energy_j": "The energy of each rail that is reported",
}

PER_UNIT = {
    "energy_per_unit_j, net_energy_per_unit_j": "With a count: the cost of one unit of work",
    "units_per_j, units_per_s": "Its units a joule, and a second",
}

WORK = {
    "loops_per_j, bytes_per_j": "A load's work over its gross energy",
}

COMPARED = {
    "NAME_typical_ratio": "The typical run over the reference's, which goes with the verdict",
    "NAME_ratio, NAME_difference": "The mean over the reference's, and less it",
}

OWN = {
    "own_energy_j": "On a Mac: the CPU energy of the load's own process",
    "own_on_KIND_pct": "The share of it on each kind of core",
    "instructions_per_cycle, instructions_per_cycle_on_KIND": "Few, for work that waits for memory",
    "children_cpu_pct": "The share of CPU time in child processes, which those leave out",
}

THROTTLING = {
    "freq_before_mhz, freq_after_mhz, frequency_fall_mhz": "The largest fall's two levels, and its size",
    "lowest_freq_mhz, fall_at_s": "Its lowest sample, and when it began",
    "power_before_mw, power_after_mw": "Power at those two levels",
    "speed_lost_pct": "What the fall cost in speed",
    "power_fall_mw, power_fall_at_s": "A fall in power while the frequency held",
    "throttled_stretches": "The stretches in which frequency fell",
    "gpu_NAME": "Any of those, for the GPU",
    "thermal_pressure_pct, thermal_pressure_at_s": "The share of time above Nominal, and its start",
    "lowest_busy_freq_pct": "The fastest cores' lowest steady sample, against their top step",
    "power_cap_mw": "The power at which unlike loads stopped",
}

STUDY_CHARTS = {
    "runs": "With --by, each group's runs as points",
    "curve": "With --by a number, the cost against it",
    "bars": "With --by two factors, grouped bars",
    "rails": "With --by, each group's energy, stacked by rail",
    "energy-time": "With --by, each group's typical energy against its time",
}
