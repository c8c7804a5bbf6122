"""Loads: what a SPEC says, how it is run, and what comes back."""
