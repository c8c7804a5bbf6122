"""Runs, samples, energy, idle power, phases and placements, each worked out in one place."""
