"""Help for the flags that `energy`, `compare` and `report` share. It imports nothing, for `--help`."""

STUDY_OPTIONS = {
    "by": "Make a group for each value of this factor, or of several: model,quant.",
    "against": "The group that the others are set against. Default: the first.",
    "per": "Also give the cost of one unit of this count of work, such as tokens.",
    "idle": "The baseline for net energy: an idle log, one for each group ('{model}/idle.txt'), or 680mW.",
    "rail": "What energy_j covers: cpu, gpu, ane, dram or package. Default: CPU + GPU + ANE.",
}
