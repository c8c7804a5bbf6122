"""Figures: one style, and the charts that need no analysis."""
