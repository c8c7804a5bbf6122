"""Where samples come from: the registry, and a folder for each source with its machine and its reader."""
