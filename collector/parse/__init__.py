"""Readers that turn a source's raw bytes into columns."""
