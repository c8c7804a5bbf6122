"""A recording on disk: its manifest, raw bytes, events and tables."""
