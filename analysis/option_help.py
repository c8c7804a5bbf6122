"""Help for the options that several commands share. It imports nothing, so that `--help` is quick."""

BY_VALUE = "Give a result for each value of this factor, such as chip, and figures that hold them all."

STUDY_OPTIONS = {
    "by": "Make a group for each value of this factor, or of several: model,quant. Any key of --where will "
    "do.",
    "against": "The group that the others are set against. Default: the first.",
    "match": "Compare within each value of these factors, or none. Default: all others that were varied.",
    "energy": "In a table of runs with no logs, the column of energy. Default: the one in joules.",
    "per": "Also give the cost of one unit of this count of work: loops, bytes, or your own, such as tokens.",
    "idle": "The baseline for net energy: an idle log, one for each group ('{model}/idle.txt'), or 680mW.",
    "rail": "What energy_j covers: cpu, gpu, ane, dram, package or system. Default: CPU + GPU + ANE.",
}


INPUT_OPTIONS = {
    "sidecar": "A JSON file beside each log, whose fields are its factors and counts: '{name}.json'.",
    "columns": "The columns of a table of power against time, with any unit: time=t:ms,power=Load:W. For a "
    "run sheet, log=NAME picks the column of logs and sheet=NAME the worksheet.",
}


GATE_OPTIONS = {
    "baseline": "Compare with this earlier recording or JSON result. Commands and groups are matched by "
    "name.",
    "fail_if": "Exit with 3 if a whole interval is past this limit: 'energy_j>+5%'. May be repeated.",
}
