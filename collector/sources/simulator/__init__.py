"""A model of how macOS runs threads on Apple silicon. Nothing that it produces is a measurement."""

from corewatt.collector.sources.simulator.chip import Chip, chip_names, load_chip
from corewatt.collector.sources.simulator.machine import simulated_machine
from corewatt.collector.sources.simulator.prediction import predict

__all__ = ["Chip", "chip_names", "load_chip", "predict", "simulated_machine"]
