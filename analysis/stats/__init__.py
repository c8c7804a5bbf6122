"""Fits, intervals and change points. Nothing here knows of Macs."""
