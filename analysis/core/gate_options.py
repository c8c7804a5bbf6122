"""Help for the flags that `measure` and `compare` share. It imports nothing, for `--help`."""

GATE_OPTIONS = {
    "baseline": "An earlier recording or JSON result. Commands and groups are matched by name.",
    "fail_if": "Exit with 3 if a whole interval is past this limit: 'energy_j>+5%'. May be repeated.",
}
