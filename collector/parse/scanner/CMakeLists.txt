# The log scanners.
