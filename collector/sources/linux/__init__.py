"""Linux's own counters: sampling them, and reading those samples."""
