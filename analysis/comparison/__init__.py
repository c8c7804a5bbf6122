"""The parts of the `compare` and `published` analyses."""
