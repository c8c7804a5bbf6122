"""Real machines: each supplies telemetry of one kind and runs native loads."""
