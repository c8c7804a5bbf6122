"""Apple's powermetrics: running it, and reading what it writes."""
