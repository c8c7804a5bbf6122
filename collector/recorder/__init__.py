"""Recording a machine: its raw bytes, its events and its pauses."""
