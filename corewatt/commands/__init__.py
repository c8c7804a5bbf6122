"""One thin module for each command; its click command is named `command`. Only these print."""
