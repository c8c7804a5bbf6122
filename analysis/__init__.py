"""Recordings in; results, figures and reports out."""
