"""A gate for CI: a result set against a baseline, and judged by limits such as `energy_j>+5%`."""
