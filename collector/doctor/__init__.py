"""What works on this machine, and the self-test that goes with a bug report."""
