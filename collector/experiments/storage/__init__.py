"""Storage tests: timed writes and reads in a scratch folder on each volume."""
