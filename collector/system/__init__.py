"""Calls to macOS and Linux: sudo, signals, clocks and child processes."""
