"""The parts of the `frequency` analysis."""
