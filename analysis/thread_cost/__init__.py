"""The parts of the `per-thread` analysis."""
